"""Takes passwords out of imported settings, and leaves `${env:NAME}` in their place."""

import re
from collections.abc import Mapping
from typing import Any

from stageline.compat.importing.names import Names, snake_case
from stageline.compat.importing.values import Live, Text, joined

_WORDS = (
    r"pass(?:word|wd|phrase)?|pwd|secret(?:[._-]?(?:access[._-]?)?key)?|token|credentials?|authorization"
    r"|(?:api|access|private|account|shared[._-]?access|sas)[._-]?key|service[._-]?account[._-]?json"
)
_SECRET_NAME = re.compile(rf"(?:^|_)(?:{_WORDS})$|(?:password|passwd|secret)$")
_IN_TEXT = re.compile(
    r"(?<=\w://)[^/\s:@]*:(?P<url>[^/\s]+)(?=@)"
    rf"|(?:(?<![a-z])(?:{_WORDS})|password)\"?[ \t]*(?:=|(?<=\"):)[ \t]*"
    r"""(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)'|(?P<bare>[^\s;&,"']+))"""
    r"|\bauthorization[ \t]*:[ \t]*(?P<header>[^\r\n]+)",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"\$\{[^{}]*\}")
_NAME_KEYS = ("key", "name")


def is_secret(name: str) -> bool:
    """Whether a setting of this name holds a password or a key."""
    return _SECRET_NAME.search(snake_case(name)) is not None


class Passwords:
    """Names one environment variable for each password. The values are never written or shown."""

    def __init__(self) -> None:
        self._names = Names()
        self._variables: dict[tuple[str, str], str] = {}

    @property
    def variables(self) -> list[str]:
        """The variables that the imported pipelines read."""
        return list(self._variables.values())

    def reference(self, name: str, value: str) -> Live:
        """What stands for the password `value`, in a variable named after `name`."""
        key = snake_case(name, "secret").upper(), value
        if key not in self._variables:
            self._variables[key] = self._names.take(key[0])
        return Live(f"${{env:{self._variables[key]}}}")

    def in_text(self, given: Text, owner: str) -> Text:
        """A URL or a list of settings, without the passwords in it."""
        text, as_given = (given.text, Live) if isinstance(given, Live) else (given, str)
        parts: list[Text] = []
        start = 0
        for found in _IN_TEXT.finditer(text):
            group = str(found.lastgroup)
            if not found[group].startswith("${"):
                parts += [as_given(text[start : found.start(group)]), self.reference(f"{owner} password", found[group])]
                start = found.end(group)
        return joined(*parts, as_given(text[start:]))

    def removed(self, value: Any, owner: str, name: str = "") -> Any:
        """Settings of any shape, without their passwords."""
        if isinstance(value, Mapping):
            label = next((str(value[key]) for key in _NAME_KEYS if key in value), "")
            return {
                key: self.removed(item, owner, label if key == "value" and label else str(key))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.removed(item, owner, name) for item in value]
        if type(value) in (str, int) and value != "" and is_secret(name) and not _REFERENCE.fullmatch(str(value)):
            return self.reference(f"{owner} {name}", str(value))
        return self.in_text(value, owner) if isinstance(value, str | Live) else value
