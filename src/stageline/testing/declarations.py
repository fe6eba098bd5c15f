"""Checks that a component says all that its reference page needs, and that its example is true."""

import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stageline.config.catalogue import SHARED_KEYS, entry_of
from stageline.config.document import Document
from stageline.core import codec
from stageline.core.component import Component
from stageline.core.per_record import PerRecordStage
from stageline.core.stage import Stage
from stageline.testing.runner import StageRunner


def check_declarations(component: type[Component]) -> None:
    """Assert that it has a docstring, tags and an example, and a description for every property."""
    entry = entry_of(component)
    missing = [key for key in ("description", "tags", "example") if not entry[key]]
    for holder in (entry["schema"], *entry["schema"].get("$defs", {}).values()):
        properties = holder.get("properties", {})
        missing += [f'a description of "{name}"' for name in properties if not properties[name].get("description")]
    varies = any("x-per-record" in inner for inner in entry["schema"]["properties"].values())
    if varies and issubclass(component, Stage) and not issubclass(component, PerRecordStage):
        missing.append("the base class PerRecordStage, which fills in its per-record properties")
    assert not missing, f"{component.__name__} lacks {', '.join(missing)}"


def check_example(component: type[Component]) -> None:
    """Assert that a stage's example gives its `output`. Of one with no `input`, that its keys are right.

    A stage's example has `stage`, `input` and `output`. It may have `resources`, `params`, `files` (text by name) and
    `replies` (JSON by URL, for `http` resources).
    """
    example = Document.read(Path(f"{component.type_name}.yaml"), textwrap.dedent(component.example)).data
    assert component.kind in example, f'the example of {component.__name__} has no "{component.kind}"'
    properties = example[component.kind] or {}
    if not issubclass(component, Stage) or "input" not in example:
        schema, shared = entry_of(component)["schema"], SHARED_KEYS.get(component.kind)
        unknown = properties.keys() - {"type", *schema["properties"], *(shared.model_fields if shared else ())}
        absent = set(schema.get("required", ())) - properties.keys()
        assert not unknown and not absent, f"the example of {component.__name__} has {unknown} and lacks {absent}"
        return
    with TemporaryDirectory() as folder:
        for name, text in example.get("files", {}).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, "utf-8")
        keys = {key: example[key] for key in ("resources", "params", "kind") if key in example}
        transport = _answering(example.get("replies", {}))
        outcome = StageRunner(component, properties, folder=Path(folder), transport=transport, **keys).run(
            example["input"]
        )
    assert not outcome.errors, f"the example of {component.__name__} fails: {outcome.messages}"
    made, expected = codec.to_json(outcome.records), codec.to_json(example["output"])
    assert codec.parse_json(made) == codec.parse_json(expected), f"the example gives {made}, not {expected}"


def _answering(replies: dict[str, Any]) -> Any:
    import httpx

    def answer(request: httpx.Request) -> httpx.Response:
        url = str(request.url)
        return httpx.Response(200, json=replies[url]) if url in replies else httpx.Response(404)

    return httpx.MockTransport(answer)
