"""A typical Fusion index script in `javascript_index`, against the same script on Nashorn."""

from harness import arguments, find_peer, pipeline, race, report, scratch, write_lines
from script_stages import SCRIPTS, orders

if __name__ == "__main__":
    options = arguments(__doc__, 500_000, ["index-script"])
    script = str(SCRIPTS / "fusion_index.nashorn")
    with scratch():
        write_lines("in.jsonl", orders(options.records))
        commands = {"stageline": pipeline([{"type": "javascript_index", "file": script}])}
        if jjs := find_peer("jjs"):
            commands["nashorn"] = [jjs, SCRIPTS / "fusion_loop.js", "--", "in.jsonl", script]
        report("index-script", race(commands, options.repeat))
