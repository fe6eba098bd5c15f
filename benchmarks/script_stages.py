"""The `javascript` and `python` stages against hand-written loops that run the same function."""

import random
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness import arguments, find_peer, peak_memory, pipeline, race, report, scratch, seconds, write_lines

SCRIPTS = Path(__file__).resolve().parent / "scripts"
ORDER_JS, ORDER_PY = str(SCRIPTS / "order.js"), str(SCRIPTS / "order.py")
WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper kestrel larch meadow north osprey pine".split()
RUSSIAN = "берёза ветер гора дорога ель жатва зима иней камень лето море небо осень поле река снег".split()


def orders(count: int, words: list[str] = WORDS, length: int = 8) -> Iterator[dict[str, Any]]:
    """Seeded records of about 256 bytes."""
    chance = random.Random(1)
    notes = [" ".join(chance.choices(words, k=length)) for _ in range(997)]
    for number in range(count):
        first, last = chance.choices(WORDS, k=2)
        yield {
            "id": f"order-{number:08}",
            "name": f"{first.title()} {last.title()}",
            "email": f"{first.title()}.{last}{number % 9973}@Example.com",
            "country": ("DE", "FR", "NO", "US")[number * 7 % 4],
            "subtotal": chance.randrange(100, 90_000) / 100,
            "quantity": number % 9 + 1,
            "placed": f"2026-{number % 12 + 1:02}-{number % 28 + 1:02}T10:{number % 60:02}:00Z",
            "tags": [first, last],
            "note": notes[number % 997],
        }


def against_node(
    name: str, repeat: int, scripts: list[str], source: Any = "in.jsonl", stage: Any = (), **more: Any
) -> None:
    """Race JavaScript stages against the Node loop."""
    commands = {
        "stageline": pipeline([{"type": "javascript", "file": s, **dict(stage)} for s in scripts], source, **more)
    }
    if node := find_peer("node"):
        path = source if isinstance(source, str) else source["path"]
        commands["node"] = [node, SCRIPTS / "node_loop.cjs", path, *scripts]
    if name == "javascript" and (jjs := find_peer("jjs")):
        commands["nashorn"] = [jjs, SCRIPTS / "jvm_loop.js", "--", "in.jsonl", ORDER_JS]
    if name == "javascript" and (rhino := find_peer("rhino")):
        commands["rhino"] = [rhino, SCRIPTS / "jvm_loop.js", "in.jsonl", ORDER_JS]
    report(name, race(commands, repeat))


def shaped(records: Callable[[int], Iterable[Any]], scripts: int = 1, **more: Any) -> Callable[[str, int, int], None]:
    """A case that differs from the first only in its records or its pipeline."""

    def case(name: str, count: int, repeat: int) -> None:
        write_lines("in.jsonl", records(count))
        against_node(name, repeat, [ORDER_JS] * scripts, **more)

    return case


def python(name: str, count: int, repeat: int) -> None:
    """The Python stage against a loop on the `json` module."""
    write_lines("in.jsonl", orders(count))
    loop = [sys.executable, SCRIPTS / "python_loop.py", "in.jsonl", ORDER_PY]
    report(name, race({"stageline": pipeline([{"type": "python", "file": ORDER_PY}]), "json loop": loop}, repeat))


def start_up(name: str, count: int, repeat: int) -> None:
    """Ten records, from start to exit."""
    write_lines("in.jsonl", orders(10))
    for kind, script in (("javascript", ORDER_JS), ("python", ORDER_PY)):
        command = pipeline([{"type": kind, "file": script}])
        print(f"{name:14} {kind} {statistics.median(seconds(command) for _ in range(5 * repeat)):.2f} s")


def memory(name: str, count: int, repeat: int) -> None:
    """The peak over all processes, at this size and at ten times it."""
    write_lines("in.jsonl", orders(count))
    for number in range(10):
        Path(f"part-{number}.jsonl").symlink_to("in.jsonl")
    for kind, script in (("javascript", ORDER_JS), ("python", ORDER_PY)):
        peaks = [peak_memory(pipeline([{"type": kind, "file": script}], path)) for path in ("in.jsonl", "part-*.jsonl")]
        print(f"{name:14} {kind} {peaks[0]:.0f} MB; {peaks[1]:.0f} MB at ten times the input")


def csv_input(name: str, count: int, repeat: int) -> None:
    """CSV with two typed columns. The Node loop only splits at commas."""
    names = [key for key in next(orders(1)) if key != "tags"]
    with open("in.csv", "w") as file:
        file.write(",".join(names) + "\n")
        file.writelines(",".join(str(order[key]) for key in names) + "\n" for order in orders(count))
    against_node(name, repeat, [ORDER_JS], {"path": "in.csv", "schema": {"subtotal": "double", "quantity": "int"}})


def lookups(name: str, count: int, repeat: int) -> None:
    """One lookup for each record, in a table with half as many keys as there are records."""
    write_lines("in.jsonl", orders(count))
    Path("table.csv").write_text("id,rep\n" + "".join(f"order-{n:08},rep {n % 811}\n" for n in range(0, count, 2)))
    script = "function transform(r, out, context) { r.rep = context.getLookup('reps').lookup(r.id); out.emit(r); }"
    Path("lookup.js").write_text(script)
    table = {"type": "lookup", "path": "table.csv", "key": "id", "value": "rep"}
    against_node(name, repeat, ["lookup.js"], resources={"reps": table})


TYPES = dict.fromkeys(["id", "name", "email", "country"], "string") | {"subtotal": "double", "quantity": "int"}
TYPES |= {"placed": "string", "tags": "string[]", "note": "string?", "country_name": "string", "tax": "double"}
EXTRA = {f"field_{n}": n * 1.25 if n % 3 else WORDS[n % 16] for n in range(190)}

CASES = {
    "javascript": shaped(orders),
    "python": python,
    "start-up": start_up,
    "memory": memory,
    "csv": csv_input,
    "wide": shaped(lambda count: (order | EXTRA for order in orders(count // 16))),
    "large": shaped(lambda count: orders(count // 400, length=16_000)),
    "non-ascii": shaped(lambda count: orders(count, RUSSIAN, 5)),
    "lookups": lookups,
    "schema": shaped(orders, stage={"schema": TYPES | {"large": "boolean"}}),
    "three-stages": shaped(orders, scripts=3),
    "failing": shaped(lambda count: (o | {"email": None} if n % 10 == 3 else o for n, o in enumerate(orders(count)))),
}

if __name__ == "__main__":
    options = arguments(__doc__, 2_000_000, list(CASES))
    for chosen in options.cases:
        with scratch():
            CASES[chosen](chosen, options.records, options.repeat)
