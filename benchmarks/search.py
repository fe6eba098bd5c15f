"""Indexing against posting to Solr, and what a scripted query pipeline adds to a search.

Solr comes from conda-forge's apache-solr: set SOLR to its bin/solr, and SOLR_JAVA_HOME to the Java beside it. It is
started and warmed up before it is timed, and its client only posts bytes that are ready, on one connection for each
processor. Stageline is timed as a whole process, from JSON lines on disk to the last commit.
"""

import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import harness
import httpx

from stageline.config.loader import load
from stageline.engine.query import answer
from stageline.engine.session import Session

QUERIES = 2000
POSTED_AT_ONCE = 2000
CHECK = {"q": "body_txt:baba", "rows": 0, "facet": "true", "facet.field": "brand_s", "facet.sort": "index"}

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = [a + b + c for c in ("", "n", "ter", "ling") for b in SYLLABLES for a in SYLLABLES]

BEFORE = """function (request, response, ctx) {
  var q = request.getFirstParam('q');
  request.putSingleParam('q', q.trim().toLowerCase());
  if (!request.hasParam('all')) request.addParam('fq', 'in_stock_b:true');
}"""
AFTER = """function (request, response, ctx) {
  var documents = response.getInnerResponse().getDocuments();
  for each (var document in documents) document.putField('url_s', '/products/' + document.getField('id'));
  response.getInnerResponse().updateDocuments(documents);
}"""


def documents(count: int) -> Iterator[dict[str, Any]]:
    """Products with a 50-word description, whose words follow Zipf's law."""
    draw, weights = random.Random(1), list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    for number in range(count):
        words = draw.choices(WORDS, cum_weights=weights, k=55)
        sentences = (" ".join(words[start : start + 10]).capitalize() + "." for start in range(5, 55, 10))
        yield {
            "id": f"product-{number}",
            "title_t": " ".join(words[:5]).title(),
            "body_txt": " ".join(sentences),
            "brand_s": WORDS[draw.randrange(200)],
            "tags_ss": draw.sample(WORDS[:50], 3),
            "price_d": draw.randrange(100, 100_000) / 100,
            "stock_i": draw.randrange(500),
            "in_stock_b": draw.random() < 0.8,
            "added_dt": f"202{draw.randrange(5)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}T12:00:00Z",
        }


@contextmanager
def running_solr(program: str) -> Iterator[str]:
    """Solr on loopback, with an empty home. Gives its address."""
    shutil.copytree(Path(program).resolve().parents[1] / "server/solr/configsets", "solr/configsets")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    home, url = os.path.abspath("solr"), f"http://127.0.0.1:{port}/solr"
    settings = {"SOLR_HOST_BIND": "127.0.0.1", "SOLR_LOGS_DIR": home, "SOLR_PID_DIR": home, "STOP_PORT": "0"}
    command = [program, "start", "-f", "--user-managed", "--force", "-m", "1g", "-p", str(port), "--solr-home", home]
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    ) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"{url}/admin/info/system", timeout=60).is_success:
                        break
                time.sleep(0.2)
            yield url
        finally:
            process.kill()


def post_to_solr(url: str, core: str, lines: list[bytes]) -> tuple[float, Any]:
    """The seconds to post to a new core and commit, and its answer to the check."""
    bodies = [b"[%b]" % b",".join(lines[at : at + POSTED_AT_ONCE]) for at in range(0, len(lines), POSTED_AT_ONCE)]
    with httpx.Client(base_url=url, timeout=600, headers={"Content-Type": "application/json"}) as client:
        client.get("admin/cores", params={"action": "CREATE", "name": core, "configSet": "_default"}).raise_for_status()
        started = time.perf_counter()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda body: client.post(f"{core}/update", content=body).raise_for_status(), bodies))
        client.post(f"{core}/update", content=b'{"commit": {}}').raise_for_status()
        elapsed, found = time.perf_counter() - started, client.post(f"{core}/select", json={"params": CHECK}).json()
        client.get("admin/cores", params={"action": "UNLOAD", "core": core, "deleteInstanceDir": "true"})
    return elapsed, found


def index() -> float:
    """The seconds to build a new embedded index."""
    for folder in ("products.index", ".stageline"):
        shutil.rmtree(folder, ignore_errors=True)
    os.sync()
    return harness.seconds(harness.pipeline([], sinks=[{"type": "index", "path": "products.index"}]), statuses=[0])


def query_pipeline(before: list[Any], after: list[Any]) -> Session:
    """A warm pipeline, with these stages around the search."""
    stages = [*before, {"type": "search", "index": "products.index"}, *after]
    Path("query.yaml").write_text(json.dumps({"kind": "query", "stages": stages}))
    return Session(load("query.yaml"))


def indexing(repeat: int) -> None:
    """Both must then give the same matches and facet counts."""
    program, lines = harness.find_peer("solr"), Path("in.jsonl").read_bytes().splitlines()
    times: dict[str, list[float]] = {"stageline": []}
    with running_solr(program) if program else nullcontext() as url:
        if url:
            post_to_solr(url, "warm", lines[: len(lines) // 10])
        for number in range(repeat):
            if url:
                elapsed, theirs = post_to_solr(url, f"round{number}", lines)
                times.setdefault("solr", []).append(elapsed)
            times["stageline"].append(index())
    with query_pipeline([], []) as session:
        ours = answer(session, CHECK).body
    if url and any(ours[part] != theirs[part] for part in ("response", "facet_counts")):
        sys.exit("Solr and the embedded index give different answers")
    harness.report("index", {name: statistics.median(values) for name, values in times.items()})


def querying() -> None:
    """The same searches with and without stages around them, in turn. Reports the median of the differences."""
    if not os.path.exists("products.index"):
        index()
    fields = {"type": "search_fields", "query_fields": ["title_t^3", "body_txt"]}
    facet = {"type": "facet", "fields": [{"field": "brand_s", "limit": 10}]}
    before = [{"type": "javascript_query", "script": BEFORE}, fields, facet]
    cases = {"script before": [], "and one after": [{"type": "javascript_query", "script": AFTER}]}
    for case, after in cases.items():
        with query_pipeline([], []) as bare, query_pipeline(before, after) as scripted:
            alone, added = [], []
            for word in WORDS[100 : 100 + QUERIES]:
                started = time.perf_counter()
                status, body, _ = answer(scripted, {"q": f" {word.upper()} "})
                between = time.perf_counter()
                plain = answer(bare, body["responseHeader"]["params"]).body
                alone.append(time.perf_counter() - between)
                added.append(between - started - alone[-1])
                if status != 200 or body["facet_counts"] != plain["facet_counts"]:
                    sys.exit(f"the answers for {word} differ")
        search, more = (statistics.median(values) * 1000 for values in (alone, added))
        print(f"{case:14} search alone {search:.2f} ms   the pipeline adds {more:.2f} ms", flush=True)


def main() -> None:
    """Run the chosen cases."""
    arguments = harness.arguments(__doc__, 200_000, ["index", "query"])
    with harness.scratch():
        harness.write_lines("in.jsonl", documents(arguments.records))
        if "index" in arguments.cases:
            indexing(arguments.repeat)
        if "query" in arguments.cases:
            querying()


if __name__ == "__main__":
    main()
