"""The `parse_json` stage."""

from typing import Any

from stageline.core import codec
from stageline.core.columns import text_of
from stageline.core.errors import RecordError
from stageline.core.value_stage import ParserStage


class ParseJson(ParserStage):
    """Read JSON from text or bytes. Every number stays exact, and empty text becomes null."""

    tags = ("parse", "json")
    example = """
        stage: {field: payload}
        input: [{payload: '{"user": {"id": 9007199254740993}}'}]
        output: [{payload: {user: {id: 9007199254740993}}}]
    """
    mutates = "on_success"

    def change(self, value: Any) -> Any:
        text, limits = text_of(value).lstrip("\ufeff"), self.context.limits
        if not text or text.isspace():
            return None
        if len(text) > 2 * limits.depth - 4:
            codec.check_limits(b"[%b]" % text.encode(), limits)
        try:
            made = codec.parse_json(text)
        except ValueError as error:
            raise RecordError(f"not valid JSON: {str(error).removeprefix('JSON is malformed: ').lower()}") from None
        if ("\x7f" in text or "\\u007" in text) and f'"{codec.TAG}":'.encode() in codec.encode_valid(made):
            raise RecordError(f"the key {codec.TAG!r} is reserved")
        return made
