"""The examples in the manual's main pages run, and print what the pages show."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stageline.config.loader import load


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def without_times(text):
    return re.sub(r"\d+\.\d+( m?s\b| *$)", "TIME", text.strip(), flags=re.MULTILINE)


@pytest.mark.parametrize("page, example", [("docs/debugging.md", "debugging"), ("README.md", "debugging")])
def test_sessions(p, repository, page, example):
    shutil.copytree(repository / "examples" / example, p.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    steps = [
        step for block in blocks(repository / page, "console") for step in re.split(r"^\$ ", block, flags=re.M)[1:]
    ]
    assert steps
    for step in steps:
        command, _, expected = step.partition("\n")
        done = subprocess.run(
            command, shell=True, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert without_times(done.stdout) == without_times(expected), command


def test_the_sample_test_file(p, repository):
    shutil.copytree(repository / "examples/orders", p.root, dirs_exist_ok=True)
    assert "2 passed" in p.cli("test").stdout
    p.write("orders.test.yaml", *blocks(repository / "docs/debugging.md", "yaml"))
    assert "2 passed" in p.cli("test").stdout


def test_the_sample_pipeline_and_python(p, repository):
    page = repository / "docs/pipelines.md"
    p.write("p.yaml", *blocks(page, "yaml"))
    p.write("orders/a.csv", "subtotal\n10\n2000\n")
    assert (load("p.yaml").name, p.run().written, len(p.read("out/orders.jsonl"))) == ("orders", 2, 2)
    for code in blocks(page, "python"):
        exec(code, {})


def test_every_link_leads_somewhere(repository):
    pages = [*repository.glob("*.md"), *repository.glob("docs/**/*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!\w+:)([\w./-]+)(?:#[\w-]*)?\)", page.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
