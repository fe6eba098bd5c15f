"""The `base64` stage."""

import base64
from typing import Any, Literal

from pydantic import Field

from stageline.core.columns import quoted, text_of
from stageline.core.errors import RecordError
from stageline.core.value_stage import ValueConfig, ValueStage


class Base64(ValueStage):
    """Turn Base64 text into bytes, or bytes and text into Base64."""

    tags = ("bytes", "encoding")
    example = """
        stage: {field: greeting, op: encode}
        input: [{greeting: hi}]
        output: [{greeting: aGk=}]
    """
    mutates = "on_success"

    class Config(ValueConfig):
        op: Literal["decode", "encode"] = Field("decode", description="Which way to go. Text is encoded as UTF-8.")

    config: Config

    def change(self, value: Any) -> str | bytes:
        if self.config.op == "encode":
            return base64.b64encode(value if type(value) is bytes else text_of(value).encode()).decode()
        text = "".join(text_of(value).split())
        try:
            return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
        except ValueError:
            raise RecordError(f"{quoted(value)} is not Base64") from None
