"""The `parse_user_agent` stage."""

from functools import lru_cache
from typing import Any

from stageline.core.columns import text_of
from stageline.core.context import Context
from stageline.core.records import Record
from stageline.core.value_stage import ParserStage

_LONGEST = 1024
_REMEMBERED = 20_000


class ParseUserAgent(ParserStage):
    """Name the browser, the operating system and the device in a User-Agent header, by the rules of uap-core.

    What is not known is null. Only the first 1,024 characters are read.
    """

    tags = ("parse", "web", "logs")
    example = """
        stage: {field: agent}
        input: [{agent: "Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:120.0) Gecko/20100101 Firefox/120.0"}]
        output:
          - agent:
              browser: Firefox
              browser_version: "120.0"
              os: Ubuntu
              os_version: null
              device: null
              device_brand: null
              is_bot: false
    """
    mutates = "on_success"

    def open(self, context: Context) -> None:
        import ua_parser

        self._parse = ua_parser.parse
        self._known = lru_cache(_REMEMBERED)(self._described)

    def change(self, value: Any) -> Record:
        return self._known(text_of(value)[:_LONGEST])

    def _described(self, header: str) -> Record:
        found = self._parse(header)
        browser, system, device = found.user_agent, found.os, found.device
        return {
            "browser": browser.family if browser else None,
            "browser_version": _version(browser),
            "os": system.family if system else None,
            "os_version": _version(system),
            "device": device.family if device else None,
            "device_brand": device.brand if device else None,
            "is_bot": device is not None and device.family == "Spider",
        }


def _version(named: Any) -> str | None:
    return ".".join(filter(None, (named.major, named.minor, named.patch))) or None if named else None
