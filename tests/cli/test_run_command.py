import json
import os
import pty
import subprocess


def test_identical_failures_print_once_with_the_users_line(p):
    p.write("tax.js", "function transform(input, emitter) {\n  var city = input.adress.trim();\n}")
    p.pipeline([{"id": "tax", "type": "javascript", "file": "tax.js"}], [{"address": "x"}] * 5000)
    assert p.cli("run", "p.yaml", status=3).stderr.startswith(
        "tax.js:2:27: TypeError: Cannot read properties of undefined (reading 'trim')\n"
        "  2 |   var city = input.adress.trim();\n"
        "    |                    ^^^^^^\n"
        '  stage "tax", record in.jsonl:1. The record has "address".\n'
        "  5,000 records kept. See them with: stageline errors p.yaml\n"
    )


def test_an_inline_scripts_failure_points_into_the_pipeline_file(p):
    p.write("p.yaml", "stages:\n  - type: python\n    script: |\n      def transform(r, o, c):\n          r['x']\n")
    assert "p.yaml:5:11: KeyError: 'x'" in p.cli("run", "p.yaml", "-i", "-", stdin="{}", status=3).stderr


def test_only_records_reach_standard_output(p):
    p.write("t.py", "import sys\ndef transform(r, o, c):\n    print('\\x1b[2J'); sys.stdout.write('x'); o.emit(r)")
    done = p.cli("run", "t.py", stdin='{"a": 1}\n')
    assert json.loads(done.stdout) == {"a": 1} and "\\x1b[2J" in done.stderr


def test_standard_input_is_answered_as_it_comes(p):
    p.write("t.js", "function transform(r, out) { out.emit({n: r.n + 1}); }")
    with p.start("run", "t.js", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        for n in range(3):
            child.stdin.write(b'{"n": %d}\n' % n)
            assert json.loads(child.stdout.readline()) == {"n": n + 1}
    assert child.returncode == 0


def test_a_terminal_gets_a_progress_bar(p):
    p.pipeline([p.py("import time; time.sleep(0.002); emitter.emit(record)")], [{"pad": "x" * 200}] * 300)
    ours, theirs = pty.openpty()
    with p.start("run", "p.yaml", stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"written" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert "━" in shown.decode() and b"s left" in shown


def test_exit_statuses(p):
    p.pipeline(source="none.jsonl")
    assert "no file matches none.jsonl" in p.cli("run", "p.yaml", status=1).stderr
    assert "NAME=VALUE" in p.cli("run", "p.yaml", "--param", "x", status=2).stderr
    assert "No such file" in p.cli("check", "none.yaml", status=2).stderr
    assert "ok" in p.cli("check", "p.yaml").stderr


def test_the_bundled_example(p, repository):
    p.cli("run", repository / "examples/orders/orders.yaml", "--output", "out.jsonl", "--state", "state")
    assert p.read()[0] == {"id": "A-1001", "customer": "Ann Lee", "subtotal": 100.0, "tax": 9.75, "total": 109.75}
