"""Every component's description and JSON Schema, and the schema of a whole pipeline file, from declarations alone."""

import inspect
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from stageline.config.model import PipelineFile, SinkKeys, StageKeys
from stageline.core import registry
from stageline.core.component import Component
from stageline.core.errors import describe

Schema = dict[str, Any]

SHARED_KEYS: dict[str, type[BaseModel]] = {"stage": StageKeys, "sink": SinkKeys}
"""The keys that the engine reads itself, beside a component's own."""
_FILLED_IN_LATER = {"type": "string", "pattern": r"\$\{|\{\{"}


class _Generator(GenerateJsonSchema):
    """Leaves out made-up titles, and lets a type that JSON Schema cannot describe be anything."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


class Survey(NamedTuple):
    """The entries that could be made, and for each plugin that cannot be used, the reason."""

    entries: list[dict[str, Any]]
    broken: dict[str, str]


def schema_of(config: type[BaseModel]) -> Schema:
    """A configuration's JSON Schema, with its properties in the order of their declaration."""
    schema = config.model_json_schema(schema_generator=_Generator)
    return {"properties": {}} | {key: value for key, value in schema.items() if key not in ("title", "description")}


def entry_of(component: type[Component]) -> dict[str, Any]:
    """All that the catalogue says about one component."""
    return {
        "type": component.type_name,
        "kind": component.kind,
        "description": inspect.cleandoc(component.__doc__ or ""),
        "tags": list(component.tags),
        "example": textwrap.dedent(component.example).strip(),
        "schema": schema_of(component.Config),
    }


def survey(plugins: Iterable[type[Component]] = ()) -> Survey:
    """The built-in and installed components, and those of a pipeline's own `plugins`."""
    installed, broken = registry.installed()
    found = {(kind, name): registry.find(kind, name) for kind in registry.KINDS for name in registry.types(kind)}
    made = Survey([], dict(broken))
    for (kind, name), component in installed.items():
        if found.get((kind, name), component) is not component:
            made.broken[name] = f'{component.__module__}: there is a built-in {kind} "{name}"; choose another type_name'
    found |= {(component.kind, component.type_name): component for component in plugins}
    for (_, name), component in sorted(found.items(), key=lambda item: (registry.KINDS.index(item[0][0]), item[0][1])):
        try:
            made.entries.append(entry_of(component) | {"type": name})
        except Exception as error:
            made.broken[name] = f"{component.__module__}: its Config is not usable: {describe(error)}"
    return made


def catalogue(plugins: Iterable[type[Component]] = ()) -> list[dict[str, Any]]:
    """`{type, kind, description, tags, example, schema}` for each component that can be used."""
    return survey(plugins).entries


def pipeline_schema(plugins: Iterable[type[Component]] = ()) -> Schema:
    """The JSON Schema of a pipeline file, for completion in editors."""
    definitions: Schema = {}
    entries = catalogue(plugins)
    for kind in registry.KINDS:
        own = [entry for entry in entries if entry["kind"] == kind]
        shared = _hoisted(schema_of(SHARED_KEYS[kind]), kind, definitions)["properties"] if kind in SHARED_KEYS else {}
        if "stages" in shared:
            shared["stages"] = _components("stage", shared["stages"], "items")
        for entry in own:
            name = f"{kind}.{entry['type']}"
            schema = definitions[name] = _hoisted(entry["schema"], name, definitions)
            schema["properties"] |= dict.fromkeys(["type", *shared], True)
        choice = {
            "description": f"Which {kind} this is.",
            "enum": [entry["type"] for entry in own],
            "enumDescriptions": [entry["description"].partition("\n")[0] for entry in own],
        }
        definitions[kind] = {
            "type": "object",
            "required": ["type"],
            "properties": {"type": {"anyOf": [choice, _FILLED_IN_LATER]}, **shared},
            "allOf": [
                {
                    "if": {"properties": {"type": {"const": entry["type"]}}, "required": ["type"]},
                    "then": {"$ref": f"#/$defs/{kind}.{entry['type']}"},
                }
                for entry in own
            ],
        }
    file = _hoisted(schema_of(PipelineFile), "pipeline", definitions)
    keys = file["properties"]
    keys["source"] = _components("source", keys["source"])
    keys["stages"] = _components("stage", keys["stages"], "items")
    keys["sinks"] = _components("sink", keys["sinks"], "items")
    keys["resources"] = _components("resource", keys["resources"], "additionalProperties")
    errors = definitions["pipeline.ErrorPolicy"]["properties"]
    errors["sink"] = _components("sink", errors["sink"])
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "Stageline pipeline", **file, "$defs": definitions}


def _components(kind: str, declared: Schema, under: str | None = None) -> Schema:
    reference = {"$ref": f"#/$defs/{kind}"}
    holder = {"type": ["array" if under == "items" else "object", "null"], under or "": reference}
    return {"description": declared.get("description", ""), **(holder if under else reference)}


def _hoisted(schema: Schema, prefix: str, definitions: Schema) -> Schema:
    """A schema to embed: its own definitions join the shared ones, and a param may stand for any of its values."""
    made = _embedded(schema, prefix)
    definitions.update((f"{prefix}.{name}", inner) for name, inner in made.pop("$defs", {}).items())
    return made


def _embedded(schema: Schema, prefix: str) -> Schema:
    made = dict(schema)
    if "$ref" in made:
        made["$ref"] = made["$ref"].replace("#/$defs/", f"#/$defs/{prefix}.")
    if "x-component" in made:
        return {"$ref": f"#/$defs/{made['x-component']}"}
    made.pop("discriminator", None)
    for keyword, key, inner in _subschemas(schema):
        embedded = _embedded(inner, prefix)
        if keyword not in ("$defs", "anyOf", "oneOf", "allOf") and not _takes_any_text(inner):
            notes = {name: embedded.pop(name) for name in ("description", "default") if name in embedded}
            # YAML reads `port: 80` as a number, and a property that is text takes it.
            numbers = [{"type": "number"}] if any(map(_takes_any_text, inner.get("anyOf", ()))) else []
            embedded = notes | {"anyOf": [embedded, _FILLED_IN_LATER, *numbers]}
        elif embedded.get("type") == "string" and keyword not in ("anyOf", "oneOf", "allOf", "$defs"):
            embedded["type"] = ["string", "number", "boolean"]
        if key is None:
            made[keyword] = embedded
        else:
            made[keyword] = made[keyword].copy()
            made[keyword][key] = embedded
    return made


def _subschemas(schema: Schema) -> Iterator[tuple[str, Any, Schema]]:
    for keyword, value in schema.items():
        if keyword in ("properties", "patternProperties", "$defs"):
            yield from ((keyword, name, inner) for name, inner in value.items())
        elif keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
            yield from ((keyword, index, inner) for index, inner in enumerate(value))
        elif keyword in ("items", "additionalProperties") and isinstance(value, dict):
            yield keyword, None, value


def _takes_any_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and not schema.keys() & {"enum", "const", "pattern", "format"}
