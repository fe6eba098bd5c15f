"""Writes the Python stage that takes a custom Java class's place."""

import json
import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from stageline.compat.importing.names import Names, snake_case
from stageline.compat.importing.passwords import is_secret
from stageline.config.model import StageKeys
from stageline.core import registry
from stageline.core.stage import StageConfig

_DESCRIBED = {
    "string": "str",
    "long": "int",
    "double": "float",
    "number": "float",
    "boolean": "bool",
    "date": "date",
    "datetime": "datetime",
    "map": "dict[str, Any]",
}
_SEEN = {bool: "bool", int: "int", float: "float", date: "date", datetime: "datetime"}
_SEEN |= {list: "list[Any]", dict: "dict[str, Any]"}
_TAKEN = {"type", "str", "int", "float", "bool", "list", "dict", "date", "datetime", *StageKeys.model_fields}


@dataclass
class _Property:
    name: str
    annotation: str
    description: str
    required: bool = False
    described: bool = False


class Skeleton:
    """A stage class whose properties are those of its description, and those that any use of it sets.

    A description has SMILA's shape: `description`, and `parameters` with `name`, `type`, `multi` and `optional`.
    """

    def __init__(self, java_class: str, names: Names, description: Mapping[str, Any]) -> None:
        self.java_class = java_class
        stem = snake_case(re.split(r"[.$]", java_class)[-1], "custom")
        if stem in registry.types("stage") or stem in ("record", "stage", "stage_config", "field", "any", "none"):
            stem = f"custom_{stem}"
        self.file = f"{names.take(f'plugins/{stem}')}.py"
        self.type_name = self.file.removeprefix("plugins/").removesuffix(".py")
        self._summary = str(description.get("description") or "")
        self._names = Names()
        self._properties: dict[str, _Property] = {}
        parameters = description.get("parameters")
        for parameter in parameters if isinstance(parameters, list) else ():
            if isinstance(parameter, Mapping) and "name" in parameter and "<" not in str(parameter["name"]):
                self._describe(parameter)

    def declare(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Declare the properties that one use sets, and give them under their Python names."""
        named = {}
        for key, value in values.items():
            annotation = _SEEN.get(type(value), "str")
            known = self._properties.get(key) or self._add(key, annotation, "")
            if known.described and known.annotation.startswith("list") and not isinstance(value, list):
                value = [value]
            elif not known.described and known.annotation != annotation and not is_secret(key):
                known.annotation = "Any"
            named[known.name] = value
        for known in self._properties.values():
            known.required = known.required and known.name in named
        return named

    def text(self) -> str:
        """The plugin's source."""
        properties = self._properties.values()
        used = set(re.findall(r"\w+", " ".join(known.annotation for known in properties)))
        standard = (
            [f"from datetime import {', '.join(dates)}"] if (dates := sorted(used & {"date", "datetime"})) else []
        )
        standard += ["from typing import Any"] if "Any" in used else []
        pydantic = [f"from pydantic import Field{', SecretStr' if 'SecretStr' in used else ''}"] if properties else []
        imports = [standard, [*pydantic, "from stageline import Record, Stage, StageConfig"]]
        fields = [
            f"        {known.name}: {known.annotation}"
            f"{' = Field(' if known.required else ' | None = Field(None, '}description={_quoted(known.description)})"
            for known in properties
        ]
        name = self.type_name.title().replace("_", "")
        lines = [
            f'""{_quoted(f"Takes the place of the Java class {self.java_class}.")}""',
            *(line for group in imports if group for line in ("", *group)),
            "",
            "",
            f"class {name}{'Stage' if keyword.iskeyword(name) else ''}(Stage):",
            f'    ""{_quoted((self._summary or "Say here what it does to a record").rstrip(". ") + ".")}""',
            "",
            f'    type_name = "{self.type_name}"',
            "",
            "    class Config(StageConfig):",
            *(fields or ['        """It has no properties yet."""']),
            "",
            "    def process(self, record: Record) -> Record:",
            "        # Return the record, yield several, or return None to drop it. Raising fails this record alone.",
            f"        raise NotImplementedError({_quoted(f'{self.java_class} has not been rewritten in Python yet')})",
        ]
        return "\n".join(lines) + "\n"

    def _describe(self, parameter: Mapping[str, Any]) -> None:
        annotation = _DESCRIBED.get(str(parameter.get("type", "string")).lower(), "Any")
        if str(parameter.get("multi")).lower() == "true":
            annotation = f"list[{annotation}]"
        known = self._add(str(parameter["name"]), annotation, str(parameter.get("description") or ""))
        known.described, known.required = True, str(parameter.get("optional")).lower() != "true"

    def _add(self, key: str, annotation: str, description: str) -> _Property:
        name = snake_case(key, "setting")
        if keyword.iskeyword(name) or name in _TAKEN or name.startswith("model_") or hasattr(StageConfig, name):
            name = f"its_{name}"
        annotation = "SecretStr" if is_secret(key) and annotation in ("str", "int") else annotation
        self._properties[key] = _Property(self._names.take(name), annotation, description or f"Was {key}.")
        return self._properties[key]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
