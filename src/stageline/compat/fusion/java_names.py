"""The Java classes that scripts can use, and how a script names one."""

from tree_sitter import Node

from stageline.scripting.javascript.syntax import field, literal_text, parts_of, text_of

ROOTS = ("java", "javax", "org", "com", "net", "edu")

_BY_MODULE = {
    "document": {"com.lucidworks.apollo.common.pipeline": "PipelineDocument PipelineField Command Annotation"},
    "query": {
        "com.lucidworks.apollo.pipeline.query": "QueryRequestAndResponse Request Response",
        "com.lucidworks.apollo.solr.response": "JSONResponse RawResponse ResponseDocument",
        "javax.ws.rs.core": "MultivaluedMap MultivaluedHashMap",
        "org.apache.solr.client.solrj.util": "ClientUtils",
    },
    "java/exceptions": {
        "java.lang": "Throwable Exception RuntimeException IllegalArgumentException IllegalStateException"
        " NumberFormatException NullPointerException IndexOutOfBoundsException UnsupportedOperationException"
        " ArithmeticException InterruptedException",
        "java.util": "NoSuchElementException",
        "java.util.regex": "PatternSyntaxException",
        "java.io": "IOException UnsupportedEncodingException",
        "java.net": "MalformedURLException URISyntaxException",
        "java.security": "NoSuchAlgorithmException",
        "java.text": "ParseException",
        "java.time.format": "DateTimeParseException",
        "javax.xml.xpath": "XPathExpressionException",
        "org.json": "JSONException",
        "org.xml.sax": "SAXException",
    },
    "java/lang": {
        "java.lang": "Object String CharSequence StringBuilder StringBuffer Number Integer Long Double Float Boolean"
        " Character Math System Thread",
    },
    "java/collections": {
        "java.lang": "Iterable",
        "java.util": "Collection List ArrayList LinkedList Vector Set HashSet LinkedHashSet TreeSet Iterator",
    },
    "java/maps": {
        "java.util": "Map HashMap LinkedHashMap TreeMap Hashtable",
        "java.util.concurrent": "ConcurrentHashMap",
    },
    "java/streams": {
        "java.lang": "Runnable",
        "java.util": "Optional Comparator",
        "java.util.function": "Function Predicate Consumer BiConsumer Supplier",
        "java.util.stream": "Stream Collectors",
    },
    "java/util": {
        "java.util": "Arrays Collections Objects UUID Locale StringTokenizer",
        "java.text": "Normalizer",
        "org.apache.commons.lang": "StringUtils",
        "org.apache.commons.lang3": "StringUtils",
    },
    "java/regex": {"java.util.regex": "Pattern Matcher"},
    "java/encodings": {
        "java.util": "Base64",
        "java.nio.charset": "Charset StandardCharsets",
        "java.net": "URLEncoder URLDecoder",
        "java.security": "MessageDigest",
        "javax.xml.bind": "DatatypeConverter",
        "org.apache.commons.codec.digest": "DigestUtils",
    },
    "java/dates": {
        "java.util": "Date TimeZone Calendar",
        "java.text": "SimpleDateFormat",
        "java.time": "Instant",
    },
    "java/io": {
        "java.io": "InputStream ByteArrayInputStream StringBufferInputStream BufferedInputStream InputStreamReader"
        " StringReader BufferedReader ByteArrayOutputStream DataOutputStream OutputStreamWriter BufferedWriter"
        " StringWriter PrintWriter",
        "org.apache.commons.io": "IOUtils",
    },
    "java/json": {
        "org.json": "JSONObject JSONArray",
        "org.codehaus.jackson.map": "ObjectMapper",
        "com.fasterxml.jackson.databind": "ObjectMapper",
        "sun.org.mozilla.javascript.internal.json": "JsonParser",
    },
    "java/net": {"java.net": "URL URI URLConnection HttpURLConnection"},
    "java/http_client": {
        "org.apache.http": "HttpHeaders HttpStatus HttpResponse HttpEntity Header",
        "org.apache.http.auth": "AuthScope UsernamePasswordCredentials",
        "org.apache.http.client": "HttpClient",
        "org.apache.http.client.entity": "UrlEncodedFormEntity",
        "org.apache.http.client.methods": "HttpGet HttpPost HttpPut HttpDelete HttpHead",
        "org.apache.http.entity": "StringEntity ContentType",
        "org.apache.http.impl.client": "HttpClientBuilder HttpClients DefaultHttpClient BasicCredentialsProvider"
        " BasicResponseHandler",
        "org.apache.http.message": "BasicHeader BasicNameValuePair",
        "org.apache.http.util": "EntityUtils",
    },
    "java/jsoup": {
        "org.jsoup": "Jsoup",
        "org.jsoup.nodes": "Document Element TextNode",
        "org.jsoup.select": "Elements",
        "org.jsoup.parser": "Parser",
        "org.jsoup.safety": "Whitelist Safelist",
    },
    "java/xml": {
        "javax.xml.parsers": "DocumentBuilderFactory DocumentBuilder",
        "javax.xml.xpath": "XPathFactory XPath XPathConstants",
        "org.w3c.dom": "Node NodeList Element Document",
        "org.xml.sax": "InputSource",
    },
}

CLASSES = {
    f"{package}.{name}": module
    for module, packages in _BY_MODULE.items()
    for package, names in packages.items()
    for name in names.split()
}
"""Each class, with the module of the runtime that defines it."""


def java_name(node: Node | None) -> str | None:
    """The dotted name that an expression gives, if it is `java.util.List`, `Packages.a.B` or `Java.type("a.B")`."""
    if node and node.type == "call_expression" and text_of(field(node, "function")) == "Java.type":
        return literal_text(next(iter(parts_of(field(node, "arguments"))), None))
    parts = []
    while node and node.type == "member_expression":
        parts.append(text_of(field(node, "property")))
        node = field(node, "object")
    if not parts or text_of(node) not in (*ROOTS, "Packages"):
        return None
    return ".".join([text_of(node), *reversed(parts)]).removeprefix("Packages.")
