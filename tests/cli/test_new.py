import subprocess
import sys

import pytest


def test_the_starter_pipeline_checks_tests_and_runs(p):
    p.cli("new", "orders")
    p.cli("check", "orders/orders.yaml")
    p.cli("test", "orders")
    p.cli("run", "orders/orders.yaml")
    assert [record["total"] for record in p.read("orders/output.jsonl")] == [10.8, 7.2]


def test_nothing_is_overwritten(p):
    p.write("starter/total.js", "mine")
    assert "exists already" in p.cli("new", status=2).stderr
    assert [path.read_text() for path in (p.root / "starter").iterdir()] == ["mine"]


def test_a_new_plugin_passes_its_own_tests(p):
    p.cli("new", "plugin", "say-hello")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "say-hello"], capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("name, reason", [("split", "built-in"), ("9lives", "cannot name")])
def test_a_plugin_needs_a_name_that_can_work(p, name, reason):
    assert reason in p.cli("new", "plugin", name, status=2).stderr
