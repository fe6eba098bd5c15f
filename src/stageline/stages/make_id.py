"""The `make_id` stage."""

import hashlib
import uuid
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stageline.core import codec
from stageline.core.columns import values_of
from stageline.core.context import Context
from stageline.core.declarations import Meanings, Name
from stageline.core.errors import RecordError
from stageline.core.identity import canonical
from stageline.core.records import FieldPath, Record
from stageline.core.stage import Stage, StageConfig


class MakeId(Stage):
    """Give each record an id. Made from its fields, the id is the same on every run, so that sinks can upsert."""

    tags = ("fields", "id", "hash")
    example = """
        stage: {method: join, fields: [shop, sku], prefix: item-}
        input: [{shop: leeds, sku: 42}]
        output: [{shop: leeds, sku: 42, id: "item-leeds:42"}]
    """
    mutates = "on_success"

    class Config(StageConfig):
        method: Annotated[
            Literal["hash", "uuid", "join", "random"],
            Meanings(
                hash="A digest of the values, in hexadecimal.",
                uuid="A UUID made from that digest.",
                join="The values as text.",
                random="A new UUID. It differs on a replay or a second run.",
            ),
        ] = Field("hash", description="How the id is made.")
        fields: list[Name] | None = Field(
            None, min_length=1, description="The fields that it is made from. The default is all but `target`."
        )
        target: Name = Field("id", description="The field to write.")
        prefix: str = Field("", description="Text to put before it.")
        algorithm: Literal["md5", "sha1", "sha224", "sha256", "sha384", "sha512"] = Field(
            "sha256", description="The digest."
        )
        separator: str | None = Field(
            None,
            description="What joins the values, as they are. By default different values cannot run together: "
            "`join` uses `:` and percent-encodes any inside them, and a digest is of their JSON.",
        )
        on_missing: Annotated[
            Literal["fail", "skip"], Meanings(fail="Fail the record.", skip="Make the id from the other fields.")
        ] = Field("fail", description="What happens when one of `fields` is absent or null.")
        on_conflict: Annotated[Literal["overwrite", "keep"], Meanings(overwrite="Replace it.", keep="Leave it.")] = (
            Field("overwrite", description="What to do with an id that the record has already.")
        )

        @model_validator(mode="after")
        def _has_fields_to_join(self) -> Self:
            if not self.fields and (self.method == "join" or self.separator is not None):
                raise ValueError('"fields" is required, to join them')
            return self

    config: Config

    def open(self, context: Context) -> None:
        self._paths = [FieldPath(name) for name in self.config.fields or ()]
        self._target, self._hash = FieldPath(self.config.target), getattr(hashlib, self.config.algorithm)

    def process(self, record: Record) -> Record:
        config = self.config
        if config.on_conflict == "overwrite" or self._target.get(record, None) in (None, ""):
            self._target.set(record, config.prefix + self._id_of(record))
        return record

    def _id_of(self, record: Record) -> str:
        config = self.config
        if config.method == "random":
            return str(uuid.uuid4())
        values = [path.get(record, None) for path in self._paths]
        if None in values and config.on_missing == "fail":
            raise RecordError(f'field "{self._paths[values.index(None)].name}" has no value to make an id from')
        if not values:
            rest = dict(record)
            self._target.pop(rest)
            content = canonical(rest)
        elif config.method == "join" or config.separator is not None:
            texts = [codec.to_text(item) for value in values for item in values_of(value)]
            if config.separator is None and len(values) + len(texts) > 2:
                texts = [text.replace("%", "%25").replace(":", "%3A") for text in texts]
            text = (":" if config.separator is None else config.separator).join(texts)
            if config.method == "join":
                return text
            content = text.encode()
        else:
            content = canonical(values)
        digest = self._hash(content, usedforsecurity=False)
        return str(
            digest.hexdigest() if config.method == "hash" else uuid.uuid5(uuid.NAMESPACE_OID, digest.hexdigest())
        )
