import re

from stageline.compat.datahub.xquery.errors import Source
from stageline.compat.datahub.xquery.functions import BUILTINS
from stageline.compat.datahub.xquery.modules import Library


def test_the_page_lists_every_function(repository):
    rows = re.findall(r"^\| `(\w+)` \| ([\w, -]+) \|$", (repository / "docs/xquery.md").read_text(), re.MULTILINE)
    listed = {f"{prefix}:{name}" for prefix, found in rows for name in found.split(", ")}
    assert listed ^ BUILTINS.keys() == {
        "fn:position",
        "fn:last",
        "fn:function-lookup",
        "xdmp:set",
        "xdmp:rethrow",
        "xdmp:function",
    }


def test_its_example_compiles(repository):
    (example,) = re.findall(r"```xquery\n(.*?)```", (repository / "docs/xquery.md").read_text(), re.DOTALL)
    module = Library(None).load(Source("content.xqy", example))
    assert (len(module.functions), module.gaps) == (1, [])
