"""The namespaces that need no declaration. An expanded name is `{namespace}local`, or `local`, as in lxml."""

PREDEFINED = {
    "xml": "http://www.w3.org/XML/1998/namespace",
    "xs": "http://www.w3.org/2001/XMLSchema",
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "fn": "http://www.w3.org/2005/xpath-functions",
    "local": "http://www.w3.org/2005/xquery-local-functions",
    "err": "http://www.w3.org/2005/xqt-errors",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    **{prefix: f"http://marklogic.com/{prefix}" for prefix in ("xdmp", "cts", "geospatial")},
    **{
        prefix: f"http://marklogic.com/xdmp/{prefix}"
        for prefix in ("map", "json", "math", "error", "temporal", "spell", "tde", "sql", "dbg", "prof")
    },
    "sem": "http://marklogic.com/semantics",
    "sec": "http://marklogic.com/xdmp/security",
    "prop": "http://marklogic.com/xdmp/property",
}
BUILT_IN = PREDEFINED | {
    "dhf": "http://marklogic.com/dhf",
    "flow": "http://marklogic.com/data-hub/flow-lib",
    "es": "http://marklogic.com/entity-services",
    "functx": "http://www.functx.com",
}
CONSTANTS = {
    "{http://marklogic.com/data-hub/config}STAGING-DATABASE": "data-hub-STAGING",
    "{http://marklogic.com/data-hub/config}FINAL-DATABASE": "data-hub-FINAL",
    "{http://marklogic.com/data-hub/consts}XML": "xml",
    "{http://marklogic.com/data-hub/consts}JSON": "json",
}
"""The variables of Data Hub's own modules that plugins read."""
_PREFIXES = {namespace: prefix for prefix, namespace in BUILT_IN.items() if prefix != "local"}


def expanded(namespace: str | None, local: str) -> str:
    return f"{{{namespace}}}{local}" if namespace else local


def split(name: str) -> tuple[str, str]:
    """The namespace and the local part of an expanded name."""
    namespace, _, local = name.rpartition("}")
    return namespace[1:], local


def conventional(name: str) -> str | None:
    """An expanded name as MarkLogic's manual writes it, such as `map:get`, if its namespace is one of MarkLogic's."""
    namespace, local = split(name)
    return f"{_PREFIXES[namespace]}:{local}" if namespace in _PREFIXES else None
