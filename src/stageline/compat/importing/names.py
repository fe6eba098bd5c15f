"""Makes names from an imported file safe as file names, ids and identifiers."""

import re
import unicodedata
from collections.abc import Iterable

_LONGEST = 64


def slug(name: str, fallback: str = "unnamed") -> str:
    """Letters, digits, `_` and `-` only, so that it can hold no path."""
    words = re.findall(r"[\w-]+", unicodedata.normalize("NFC", name))
    return "_".join(words).strip("-_").encode()[:_LONGEST].decode(errors="ignore") or fallback


def snake_case(name: str, fallback: str = "unnamed") -> str:
    """An ASCII identifier in lower case."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKD", name))
    spaced = "".join(char for char in spaced if not unicodedata.combining(char))
    made = "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))[:_LONGEST].rstrip("_")
    return f"{fallback}_{made}" if made[:1].isdigit() else made or fallback


class Names:
    """Gives out each name once, whatever its case."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._last = dict.fromkeys(reserved, 1)

    def take(self, wanted: str) -> str:
        """`wanted`, or else `wanted_2` and so on."""
        name, key = wanted, wanted.casefold()
        while name.casefold() in self._last:
            self._last[key] += 1
            name = f"{wanted}_{self._last[key]}"
        self._last[name.casefold()] = 1
        return name
