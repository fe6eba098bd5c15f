"""How long `stageline test` takes for a hundred cases, with and without state in the script."""

import json
import statistics
from pathlib import Path

from harness import STAGELINE, arguments, pipeline, scratch, seconds

SCRIPTS = {
    "stateless": "function transform(r, out) { out.emit({n: r.n + 1}); }",
    "stateful": "var seen = 0; function transform(r, out) { out.emit({n: r.n + ++seen}); }",
}

if __name__ == "__main__":
    options = arguments(__doc__, 100, list(SCRIPTS))
    for name in options.cases:
        with scratch():
            pipeline([{"type": "javascript", "script": SCRIPTS[name]}])
            cases = [
                {"name": f"case {n}", "input": [{"n": n}], "expect": [{"n": n + 1}]} for n in range(options.records)
            ]
            Path("pipeline.test.yaml").write_text(json.dumps({"tests": cases}))
            median = statistics.median(seconds([STAGELINE, "test"], (0,)) for _ in range(options.repeat))
            print(f"{name:14} {options.records} cases in {median:.2f} s")
