"""Regular expressions, character sets and digests for the Java classes."""

import hashlib
import os
from bisect import bisect_left
from typing import Any

from stageline.core import patterns
from stageline.core.errors import RecordError

_FLAGS = {1: "d", 2: "i", 4: "x", 8: "m", 32: "s", 64: "u", 256: "U"}
_LITERAL = 16


def regex_matches(source: str, flags: int, text: str, start: int, mode: str) -> tuple[dict[str, int], list[Any]]:
    """The numbers of the named groups, and each match's spans. Offsets count UTF-16 units, as Java's do."""
    if flags & _LITERAL:
        source = "\\Q" + source.replace("\\E", "\\E\\\\E\\Q") + "\\E"
    letters = "".join(letter for bit, letter in _FLAGS.items() if flags & bit)
    try:
        pattern = patterns.compile(f"(?{letters}){source}" if letters else source)
    except ValueError as error:
        raise RecordError(str(error)) from None
    found = pattern.matches(text) if mode == "find" else list(filter(None, [pattern.finder(mode)(text)]))
    wide = [] if text.isascii() else [at for at, letter in enumerate(text) if letter > "\uffff"]
    spans = [
        [[at + bisect_left(wide, at) for at in match.span(group)] for group in range(match.re.groups + 1)]
        for match in found
    ]
    return dict(found[0].re.groupindex) if found else {}, [each for each in spans if each[0][0] >= start]


def encode_text(text: str, charset: str) -> bytes:
    """As `String.getBytes`."""
    return ("\ufeff" + text).encode("utf-16-be") if charset == "UTF-16" else text.encode(charset, "replace")


def decode_text(data: bytes, charset: str) -> str:
    """As `new String(bytes, charset)`."""
    is_unmarked = charset == "UTF-16" and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16-be" if is_unmarked else charset, "replace")


def digest(algorithm: str, data: bytes) -> bytes:
    """As `MessageDigest`, with Java's name for the algorithm."""
    name = algorithm.lower().replace("sha3-", "sha3_").replace("-", "").replace("/", "_")
    try:
        return hashlib.new("sha1" if name == "sha" else name, data).digest()
    except ValueError:
        raise RecordError(f"{algorithm} MessageDigest not available") from None


def random_bytes(count: int) -> bytes:
    """For random UUIDs."""
    return os.urandom(count)
