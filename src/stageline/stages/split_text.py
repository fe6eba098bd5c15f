"""The `split_text` stage."""

from typing import Any, Self

from pydantic import Field, model_validator

from stageline.core import codec, patterns
from stageline.core.columns import Store, text_of
from stageline.core.records import Record
from stageline.core.value_stage import ValueConfig, ValueStage


class SplitText(ValueStage):
    """Cut text into a list of parts. The parts of several values make one list."""

    tags = ("text", "multi-valued")
    example = """
        stage: {field: tags, separator: ";"}
        input: [{tags: "red; green;;blue"}]
        output: [{tags: [red, green, blue]}]
    """
    mutates = "on_success"

    class Config(ValueConfig):
        separator: str = Field(",", min_length=1, description="The exact text between parts.")
        pattern: patterns.Regex | None = Field(None, description="In place of `separator`: a regular expression.")
        limit: int | None = Field(None, ge=1, description="The most parts of one value; the last has all the rest.")
        trim: bool = Field(True, description="Remove the white space around each part.")
        keep_empty: bool = Field(False, description="Keep parts that are empty.")

        @model_validator(mode="after")
        def _has_one_separator(self) -> Self:
            if self.pattern is not None and "separator" in self.model_fields_set:
                raise ValueError('give either "separator" or "pattern"')
            return self

    config: Config

    def change(self, value: Any) -> list[str]:
        config, text = self.config, text_of(value) if type(value) in (bytes, dict, list) else codec.to_text(value)
        if config.pattern is None:
            parts = text.split(config.separator, (config.limit or 0) - 1)
        else:
            parts = patterns.compile(config.pattern).split(text, config.limit or 0)
        if config.trim:
            parts = list(map(str.strip, parts))
        return parts if config.keep_empty else list(filter(None, parts))

    def store(self) -> Store:
        write = super().store()

        def write_joined(record: Record, parts: list[Any]) -> None:
            several = parts and type(parts[0]) is not str
            write(record, [part for some in parts for part in some or ()] if several else parts)

        return write_joined
