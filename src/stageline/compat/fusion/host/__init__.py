"""The parts of the Java classes that run in Python, as host functions. Each module is imported when first called."""

import pkgutil
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from stageline.compat.fusion.java_names import CLASSES
from stageline.core.context import Context
from stageline.core.errors import RecordError
from stageline.core.resource import Resource
from stageline.scripting.javascript.host_calls import HostFunction

_FUNCTIONS = {
    "text": ("regex_matches", "encode_text", "decode_text", "digest", "random_bytes"),
    "dates": ("format_date", "parse_date", "zone_offset"),
    "markup": ("parse_html", "parse_xml", "xpath"),
}


def http_resources(resources: Mapping[str, Resource]) -> list[str]:
    """The names of the declared resources of type `http`."""
    return [name for name, resource in resources.items() if resource.type_name == "http"]


def host_functions(context: Context, http: str | None = None) -> dict[str, HostFunction]:
    """What `runtime/java` may call. `http` names the resource for requests, if the stage has chosen one."""

    def http_resource() -> str:
        names = [http] if http else http_resources(context.environment.resources)
        if not names:
            raise RecordError("a request needs a resource of type http, and the pipeline declares none")
        if len(names) > 1:
            raise RecordError(f"set the stage's `http` to the resource that requests should use: {', '.join(names)}")
        return names[0]

    lazy = {
        name: partial(_call, f"{__name__}.{module}:{name}") for module, names in _FUNCTIONS.items() for name in names
    }
    return {**lazy, "java_classes": lambda: CLASSES, "http_resource": http_resource}


def _call(name: str, *arguments: Any) -> Any:
    return _function(name)(*arguments)


_function = cache(pkgutil.resolve_name)
