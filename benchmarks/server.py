"""The server: from an edit to its preview, one-record calls against an empty FastAPI route, and steady load."""

import argparse
import asyncio
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

import httpx
import psutil
from harness import STAGELINE, Command, scratch, write_lines

CASES = ("preview", "process", "load")
TOKEN = "benchmark"
ROUTE = "/api/pipelines/orders/process"
RECORD = {"id": "A-1", "customer": "Ann Lee", "subtotal": 100, "address": {"city": " Oslo", "zip": "0150"}}
PIPELINE = "source: {type: file, path: in.jsonl}\nstages: [{id: tax, type: javascript, file: tax.js}]\n"
EMPTY_APP = f"""
from fastapi import FastAPI
app = FastAPI()
@app.post("{ROUTE}")
async def empty():
    return None
"""


def script(edit: int) -> str:
    """A transform that marks its records with the number of the edit."""
    return f"""function transform(order, emitter) {{
  order.total = Math.round(order.subtotal * 109.75) / 100;
  order.city = order.address.city.trim();
  order.edit = {edit};
  emitter.emit(order);
}}"""


class Server(NamedTuple):
    """A server that answers, and a client of it."""

    port: int
    process: psutil.Process
    client: httpx.Client

    def usage(self) -> tuple[float, float]:
        """The CPU seconds and the megabytes of its processes. Shared pages count once."""
        seconds = megabytes = 0.0
        for each in [self.process, *self.process.children(recursive=True)]:
            with suppress(psutil.Error):
                seconds += sum(each.cpu_times()[:2])
                megabytes += each.memory_full_info().pss / 1e6
        return seconds, megabytes


@contextmanager
def started(command: Command) -> Iterator[Server]:
    """Run a server on a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = psutil.Popen(
        [*command, "--port", str(port)], env=os.environ | {"STAGELINE_TOKEN": TOKEN}, stdout=subprocess.DEVNULL
    )
    headers = {"authorization": f"Bearer {TOKEN}"}
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False) as client:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    client.post(ROUTE, json=[RECORD]).raise_for_status()
                    break
                time.sleep(0.1)
            yield Server(port, process, client)
    finally:
        process.terminate()
        process.wait()


class Caller(asyncio.Protocol):
    """One connection that sends the next request as soon as it has an answer. It is light, to leave the server room."""

    def __init__(self, expected: bytes, until: float, outcomes: Counter[bool]) -> None:
        body = json.dumps([RECORD])
        head = f"POST {ROUTE} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\n"
        self.request = f"{head}content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        self.expected, self.until, self.outcomes, self.received = expected, until, outcomes, b""
        self.ended = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.write(self.request)

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        if gap and len(body) >= int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            self.outcomes[head.startswith(b"HTTP/1.1 200") and self.expected in body] += 1
            self.received = b""
            if time.monotonic() < self.until:
                self.transport.write(self.request)
            else:
                self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        self.outcomes[False] += time.monotonic() < self.until
        self.ended.set()


async def hammer(
    server: Server, seconds: float, connections: int, expected: bytes = b'"total":109.75'
) -> Counter[bool]:
    """How many answers were right, and how many were not."""
    outcomes, until = Counter[bool](), time.monotonic() + seconds
    callers = [Caller(expected, until, outcomes) for _ in range(connections)]
    for caller in callers:
        await asyncio.get_running_loop().create_connection(lambda: caller, "127.0.0.1", server.port)  # noqa: B023
    await asyncio.gather(*(caller.ended.wait() for caller in callers))
    return outcomes


def preview_edit(server: Server, edit: int, *, save: bool) -> float:
    """The milliseconds from sending an edit to having its preview of 100 records."""
    began = time.perf_counter()
    if save:
        server.client.put("/api/files/tax.js", content=script(edit)).raise_for_status()
    asked = {"limit": 100, "files": {} if save else {"tax.js": script(edit)}}
    answer = server.client.post("/api/pipelines/orders/preview", json=asked).raise_for_status()
    elapsed = time.perf_counter() - began
    if [record["edit"] for record in answer.json()["output"]] != [edit] * 100:
        sys.exit("the preview is not of the edit")
    return elapsed * 1000


def preview(server: Server) -> None:
    """An edit in the workbench, which is previewed unsaved; and one that is saved and put live first."""
    for name, save in (("unsaved", False), ("saved first", True)):
        times = sorted(preview_edit(server, edit, save=save) for edit in range(40))
        print(f"preview, {name}: median {statistics.median(times):.0f} ms, 95th percentile {times[37]:.0f} ms")


def process(server: Server, repeat: int) -> None:
    """The two servers take turns, under the same client."""
    Path("empty.py").write_text(EMPTY_APP)
    with started([sys.executable, "-m", "uvicorn", "empty:app", "--log-level", "warning"]) as empty:
        for connections in (32, 1):
            rates: dict[str, list[tuple[float, float]]] = {"stageline": [], "empty route": []}
            for _, name in itertools.product(range(repeat + 1), rates):
                target, expected = (server, b'"total":109.75') if name == "stageline" else (empty, b"null")
                before, began = target.usage()[0], time.monotonic()
                outcomes = asyncio.run(hammer(target, 3, connections, expected))
                elapsed = time.monotonic() - began
                if outcomes[False]:
                    sys.exit(f"{name} gave {outcomes[False]} wrong answers")
                rates[name].append((outcomes[True] / elapsed, (target.usage()[0] - before) / outcomes[True] * 1e6))
            # The first round only warms up.
            (ours, our_cpu), (theirs, their_cpu) = (statistics.median_low(rounds[1:]) for rounds in rates.values())
            print(
                f"process, {connections:2} connections: stageline {ours:,.0f}/s ({our_cpu:.0f} µs of CPU each),"
                f" empty route {theirs:,.0f}/s ({their_cpu:.0f} µs): {ours / theirs:.2f} of its rate"
            )


def load(server: Server, seconds: float) -> None:
    """Ten periods of calls. In each, an edit goes live and is previewed."""
    total, memory = Counter[bool](), []

    async def period(edit: int) -> Counter[bool]:
        editing = asyncio.to_thread(preview_edit, server, edit, save=True)
        return (await asyncio.gather(hammer(server, seconds / 10, 32), editing))[0]

    for edit in range(10):
        total += asyncio.run(period(edit))
        memory.append(f"{server.usage()[1]:.0f}")
    print(f"load, {seconds:g} s: {total[True]:,} right answers, {total[False]} errors; MB: {' '.join(memory)}")
    if total[False]:
        sys.exit(1)


def main() -> None:
    """Run the cases that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"which of {', '.join(CASES)}; the default is all")
    parser.add_argument("--repeat", type=int, default=3, help="rounds of `process`; the median is reported")
    parser.add_argument("--duration", type=float, default=20, help="seconds of `load`")
    asked = parser.parse_args()
    if unknown := set(asked.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}")
    with scratch():
        write_lines("in.jsonl", [RECORD] * 1000)
        Path("orders.yaml").write_text(PIPELINE)
        Path("tax.js").write_text(script(0))
        with started([STAGELINE, "serve"]) as server:
            runs = {
                "preview": lambda: preview(server),
                "process": lambda: process(server, asked.repeat),
                "load": lambda: load(server, asked.duration),
            }
            for case in asked.cases or CASES:
                runs[case]()


if __name__ == "__main__":
    main()
