"""Two Dask workers against two local ones, and what each split costs the coordinator."""

import time
from functools import partial
from pathlib import Path

from distributed import LocalCluster
from harness import arguments, pipeline, race, report, scratch, write_lines
from script_stages import ORDER_JS, orders

from stageline.config.loader import load
from stageline.engine.cluster.executor import DaskExecutor
from stageline.engine.run import Observer, Run, RunOptions
from stageline.engine.summary import Summary
from stageline.engine.tuning import tune_process

STAGES = [{"type": "javascript", "file": ORDER_JS}]
SPLIT = 2**19


class Readings(Observer):
    """The share done, this process's processor time and the stages' time, once the start is behind."""

    def __init__(self) -> None:
        self.taken: list[tuple[float, float, float]] = []

    def progress(self, summary: Summary, done: float | None) -> None:
        if done and done > 0.1:
            self.taken.append((done, time.process_time(), sum(counts.seconds for counts in summary.stages)))


def coordinator_cost(name: str, address: str) -> None:
    """Be the coordinator of pipeline.yaml, and compare this process's processor time with the workers' time."""
    options = RunOptions(cluster=partial(DaskExecutor, address), split_bytes=SPLIT)
    readings = Readings()
    summary = Run(load("pipeline.yaml"), options, readings).execute()
    assert summary.status == "succeeded", summary.error
    share, own, work = (last - first for first, last in zip(readings.taken[0], readings.taken[-1], strict=True))
    splits = share * Path("in.jsonl").stat().st_size / SPLIT
    own, work = own / splits, work / splits
    print(
        f"{name:14} coordinator {own * 1e3:.2f} ms a split, stages {work * 1e3:.1f} ms: feeds {work / own:.0f} workers"
    )


if __name__ == "__main__":
    chosen = arguments(__doc__, 10_000_000, ["dask", "coordinator"])
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with scratch(), LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:  # type: ignore[no-untyped-call]
        if "dask" in chosen.cases:
            write_lines("in.jsonl", orders(chosen.records))
            command = pipeline(STAGES)
            commands = {
                "dask": [*command, "--cluster", cluster.scheduler_address],
                "local": [*command, "--workers", "2"],
            }
            report("two workers", race(commands, chosen.repeat), ours="dask")
        if "coordinator" in chosen.cases:
            # The scheduler runs in this process, so its share is counted too.
            write_lines("in.jsonl", orders(chosen.records // 5))
            tune_process()
            pipeline(STAGES)
            coordinator_cost("one file", cluster.scheduler_address)
            pipeline(STAGES, sinks=[{"type": "file", "path": "parts.jsonl", "roll": {}}])
            coordinator_cost("parts", cluster.scheduler_address)
