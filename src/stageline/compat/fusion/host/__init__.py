"""The parts of the Java classes that run in Python, as host functions. Each module is imported when first called."""

import pkgutil
import time
from collections.abc import Mapping
from functools import cache, partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin

from stageline.compat.fusion.java_names import CLASSES
from stageline.core.context import Context
from stageline.core.errors import RecordError
from stageline.core.resource import Resource
from stageline.scripting.javascript.host_calls import HostFunction

_FUNCTIONS = {
    "text": ("regex_matches", "encode_text", "decode_text", "digest", "random_bytes"),
    "markup": ("parse_html", "parse_xml", "xpath"),
}


def http_resources(resources: Mapping[str, Resource]) -> list[str]:
    """The names of the declared resources of type `http`."""
    return [name for name, resource in resources.items() if resource.type_name == "http"]


def host_functions(context: Context, http: str | None = None) -> dict[str, HostFunction]:
    """What `runtime/java` may call. `http` names the resource for requests, if the stage has chosen one."""

    def http_resource(url: str) -> str:
        names = [http] if http else http_resources(context.environment.resources)
        if not names:
            raise RecordError("a request needs a resource of type http, and the pipeline declares none")
        if len(names) > 1:
            raise RecordError(f"set the stage's `http` to the resource that requests should use: {', '.join(names)}")
        if not context.resource(names[0]).allows(url):
            raise RecordError(f'the request is refused: its host is not in the allow_hosts of "{names[0]}"')
        return names[0]

    lazy = {
        name: partial(_call, f"{__name__}.{module}:{name}") for module, names in _FUNCTIONS.items() for name in names
    }
    return {
        **lazy,
        "java_classes": lambda: CLASSES,
        "http_resource": http_resource,
        "http_reason": lambda status: next((known.phrase for known in HTTPStatus if known == status), ""),
        "join_url": urljoin,
        # Short, since the script's timeout cannot end it while it waits for Python.
        "pause": lambda millis: time.sleep(max(min(millis, 50), 0) / 1000),
    }


def _call(name: str, *arguments: Any) -> Any:
    return _function(name)(*arguments)


_function = cache(pkgutil.resolve_name)
