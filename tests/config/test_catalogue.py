import json
import textwrap
from pathlib import Path

import jsonschema_rs
import pytest

from stageline.config.catalogue import pipeline_schema
from stageline.config.document import Document
from stageline.core import registry
from stageline.testing import check_declarations, check_example

BUILT_IN = [(kind, name) for kind in registry.KINDS for name in registry.types(kind, plugins=False)]


@pytest.fixture(scope="module")
def validator():
    return jsonschema_rs.validator_for(pipeline_schema())


@pytest.mark.parametrize("kind, name", BUILT_IN)
def test_each_component_is_described_and_its_example_is_true(kind, name, validator):
    component = registry.find(kind, name)
    check_declarations(component)
    check_example(component)
    example = Document.read(Path("example.yaml"), textwrap.dedent(component.example)).data
    made = json.loads(json.dumps({**(example[kind] or {}), "type": name}, default=str))
    validator.validate(
        {"source": {"source": made}, "resource": {"resources": {"r": made}}}.get(kind, {f"{kind}s": [made]})
    )


@pytest.mark.parametrize(
    "stage, valid",
    [
        ({"type": "split", "field": "a", "id": "s", "when": "record.a"}, True),
        ({"type": "short_field_filter", "rules": [{"field": "a", "min_length": "${least}"}]}, True),
        ({"type": "short_field_filter", "rules": [{"field": "a", "min_length": "three"}]}, False),
        ({"type": "split", "feild": "a"}, False),
        ({"type": "splitt", "field": "a"}, False),
        ({"type": "switch", "branches": [{"stages": [{"type": "split", "field": "a"}]}]}, True),
        ({"type": "switch", "branches": [{"stages": [{"type": "split"}]}]}, False),
    ],
)
def test_the_schema_tells_good_stages_from_bad(validator, stage, valid):
    assert validator.is_valid({"stages": [stage]}) == valid


def test_components_lists_describes_and_writes_pages(p):
    assert "| `min_length` | integer | required |" in p.cli("components", "short_field_filter").stdout
    assert 'did you mean "split"' in p.cli("components", "splitt", status=2).stderr
    p.write("pages/mine.md", "kept")
    p.cli("components", "regex", "--pages", "pages")
    assert "`move`: Rename the field." not in (p.root / "pages/stages/regex_filter.md").read_text()
    assert "(stages/regex_filter.md)" in (p.root / "pages/README.md").read_text()
    assert (p.root / "pages/mine.md").read_text() == "kept"


def test_a_broken_plugin_is_listed_and_breaks_nothing_else(p, monkeypatch):
    p.write("site/bad-1.dist-info/METADATA", "Name: bad\nVersion: 1\n")
    p.write("site/bad-1.dist-info/entry_points.txt", "[stageline.components]\nbad = bad\ngood = good\n")
    p.write("site/bad.py", "import no_such_library")
    p.write("site/good.py", 'from stageline import Stage\nclass Fine(Stage):\n    "Do nothing."\n')
    monkeypatch.setenv("PYTHONPATH", str(p.root / "site"))
    done = p.cli("components", "--json")
    assert {"fine", "split"} <= {entry["type"] for entry in json.loads(done.stdout)}
    assert "no_such_library" in done.stderr
