"""More that a `Config` can declare: described choices, field names, record values and dynamic properties."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from stageline.core import codec
from stageline.core.errors import RecordError
from stageline.core.stage import StageConfig


class Meanings:
    """Describes each allowed value: `Annotated[Literal["a", "b"], Meanings(a="...", b="...")]`."""

    def __init__(self, **meanings: str) -> None:
        self.meanings = meanings

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        values = handler.resolve_ref_schema(schema).get("enum", ())
        return schema | {"enumDescriptions": [self.meanings.get(value, "") for value in values]}


def _record_value(value: Any, info: ValidationInfo) -> Any:
    if (info.context or {}).get("of_record"):
        return value
    try:
        return codec.decode(codec.encode(value))
    except RecordError as error:
        raise ValueError(error.message.replace('field "" is', "it is")) from None


Value = Annotated[Any, AfterValidator(_record_value)]
"""Anything that a record can hold."""

Name = Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)]
"""A field: a dotted path unless the record has that exact key, or a list that is an exact path."""


class DynamicConfig(StageConfig):
    """A configuration that also takes keys which the user names. Their values are in `model_extra`, in file order.

    `dynamic` maps a regular expression to a type. A key has the type of the first expression that matches all of it.
    """

    model_config = ConfigDict(extra="allow")
    dynamic: ClassVar[Mapping[str, Any]] = {}

    @model_validator(mode="wrap")
    @classmethod
    def _with_dynamic_keys(cls, data: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        declared = {key for name, field in cls.model_fields.items() for key in (name, field.alias)}
        errors: list[InitErrorDetails] = []
        if isinstance(data, Mapping):
            data = dict(data)
            extra, keys = data, [key for key in data if key not in declared]
        else:
            # One property of a finished configuration is being set, for one record.
            made = validate(data)
            extra, keys = made.__pydantic_extra__ or {}, []
            keys = list(extra)
        for key in keys:
            pattern = next((pattern for pattern in cls.dynamic if re.fullmatch(pattern, str(key))), None)
            if pattern is None:
                errors.append(InitErrorDetails(type="extra_forbidden", loc=(key,), input=extra[key]))
                continue
            try:
                extra[key] = _adapter(cls, pattern).validate_python(extra[key], context=info.context)
            except ValidationError as error:
                errors += _details(error, key)
        try:
            made = validate(data) if extra is data else made
        except ValidationError as error:
            errors = _details(error) + errors
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return made

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        earlier = "".join(f"(?!{re.escape(name)}$)" for name in cls.model_fields)
        patterns = {}
        for pattern in cls.dynamic:
            patterns[f"^{earlier}(?:{pattern})$"] = _adapter(cls, pattern).json_schema() | {"title": pattern}
            earlier += f"(?!(?:{pattern})$)"
        handler.resolve_ref_schema(schema).update(patternProperties=patterns, additionalProperties=False)
        return schema


@cache
def _adapter(config: type[DynamicConfig], pattern: str) -> TypeAdapter[Any]:
    return TypeAdapter(config.dynamic[pattern])


def _details(error: ValidationError, *at: str) -> list[InitErrorDetails]:
    return [
        InitErrorDetails(
            type=PydanticCustomError(found["type"], "{message}", {"message": found["msg"]}),
            loc=(*at, *found["loc"]),
            input=found["input"],
        )
        for found in error.errors()
    ]
