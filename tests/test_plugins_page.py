import re


def test_the_code_on_the_page_runs(repository, p):
    page = (repository / "docs/plugins.md").read_text("utf-8")
    blocks, names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {"__name__": "page"}
    for block in blocks:
        exec(compile(block, "plugins.md", "exec"), names)
    names["TestFileSink"]().test_recover_returns_to_the_last_commit(p.root)

    p.write("mine.py", blocks[0])
    p.write("p.yaml", re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0])
    p.write("in.jsonl", [{"name": "Ada"}])
    p.cli("run", "p.yaml", "--input", "in.jsonl", "--output", "out.jsonl")
    assert p.read() == [{"name": "Ada", "greeting": "hi Ada"}]
