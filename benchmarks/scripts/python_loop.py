"""What one would write by hand: python python_loop.py INPUT SCRIPT"""

import json
import runpy
import sys

transform = runpy.run_path(sys.argv[2])["transform"]

with open(sys.argv[1], encoding="utf-8") as lines, open("out.jsonl", "w", encoding="utf-8") as output:

    class Emitter:
        def emit(self, record: object) -> None:
            output.write(json.dumps(record) + "\n")

    emitter = Emitter()
    for line in lines:
        transform(json.loads(line), emitter, None)
