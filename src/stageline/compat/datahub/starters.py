"""The files of a new entity."""

from textwrap import dedent

_SAMPLES = {
    "json": '{"name": "Ada Lovelace", "city": "London"}\n',
    "xml": "<person>\n  <name>Ada Lovelace</name>\n  <city>London</city>\n</person>\n",
}
_XQUERY = 'xquery version "1.0-ml";\nmodule namespace plugin = "http://marklogic.com/data-hub/plugins";\n\n'
_PLUGINS = {
    "sjs": {
        "collector": """
            function collect(options) {
              return cts.uris(null, null, cts.collectionQuery(options.entity));
            }

            module.exports = { collect };
        """,
        "content": """
            function createContent(id, options) {
              const doc = cts.doc(id);
              return {
                $type: options.entity,
                $version: "0.0.1",
                name: xs.string(fn.head(doc.xpath("//name"))),
                city: xs.string(fn.head(doc.xpath("//city"))),
              };
            }

            module.exports = { createContent };
        """,
        "headers": """
            function createHeaders(id, content, options) {
              return { source: id };
            }

            module.exports = { createHeaders };
        """,
        "triples": """
            function createTriples(id, content, headers, options) {
              if (!content.name) return [];
              return [sem.triple(sem.iri("urn:doc:" + id), sem.iri("https://schema.org/name"), content.name)];
            }

            module.exports = { createTriples };
        """,
        "writer": """
            function write(id, envelope, options) {
              xdmp.documentInsert(id, envelope, { collections: [options.entity] });
            }

            module.exports = write;
        """,
    },
    "xqy": {
        "collector": """
            declare function plugin:collect($options as map:map) as xs:string* {
              cts:uris((), (), cts:collection-query(map:get($options, "entity")))
            };
        """,
        "content": """
            declare function plugin:create-content($id as xs:string, $options as map:map) as map:map {
              let $doc := fn:doc($id)
              return json:object()
                => map:with("$type", map:get($options, "entity"))
                => map:with("$version", "0.0.1")
                => map:with("name", xs:string(($doc//name)[1]))
                => map:with("city", xs:string(($doc//city)[1]))
            };
        """,
        "headers": """
            declare function plugin:create-headers($id as xs:string, $content, $options as map:map) as node()* {
              object-node { "source": $id }
            };
        """,
        "triples": """
            declare function plugin:create-triples($id as xs:string, $content, $headers, $options) as sem:triple* {
              for $name in map:get($content, "name")
              return sem:triple(sem:iri("urn:doc:" || $id), sem:iri("https://schema.org/name"), $name)
            };
        """,
        "writer": """
            declare function plugin:write($id as xs:string, $envelope as node(), $options as map:map) {
              xdmp:document-insert($id, $envelope, (), map:get($options, "entity"))
            };
        """,
    },
    "py": {
        "collector": """
            from datahub import cts


            def collect(options):
                return cts.uris(None, None, cts.collection_query(options["entity"]))
        """,
        "content": """
            from datahub import cts, xpath


            def create_content(id, options):
                doc = cts.doc(id)
                fields = {name: next(iter(xpath(doc, f"//{name}/string()")), None) for name in ("name", "city")}
                return {"$type": options["entity"], "$version": "0.0.1", **fields}
        """,
        "headers": """
            def create_headers(id, content, options):
                return {"source": id}
        """,
        "triples": """
            from datahub import sem


            def create_triples(id, content, headers, options):
                if not content["name"]:
                    return []
                return [sem.triple(sem.iri("urn:doc:" + id), sem.iri("https://schema.org/name"), content["name"])]
        """,
        "writer": """
            from datahub import xdmp


            def write(id, envelope, options):
                xdmp.document_insert(id, envelope, {"collections": [options["entity"]]})
        """,
    },
}


def starter(entity: str, language: str, data_format: str) -> dict[str, str]:
    """Each file's text, by its path in the project. The input flow needs no plugin: it wraps what it is given."""
    flows, properties = f"plugins/entities/{entity}", f"codeFormat={language}\ndataFormat={data_format}\n"
    head = _XQUERY if language == "xqy" else ""
    return {
        f"input/{entity}/sample.{data_format}": _SAMPLES[data_format],
        f"{flows}/input/Load/Load.properties": properties,
        f"{flows}/harmonize/Harmonize/Harmonize.properties": properties,
    } | {
        f"{flows}/harmonize/Harmonize/{role}.{language}": head + dedent(code).lstrip()
        for role, code in _PLUGINS[language].items()
    }
