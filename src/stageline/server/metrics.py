"""The server's Prometheus metrics. Counting is kept to plain dicts, as it is on every request's path."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    """Requests by route, and records by pipeline."""

    def __init__(self, workers: Callable[[], int]) -> None:
        self._workers = workers
        self._requests: Counter[tuple[str, int]] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(_BOUNDS) + 1))
        self._records: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def answered(self, route: str, status: int, seconds: float) -> None:
        """Count a request."""
        self._requests[route, status] += 1
        self._seconds[route] += seconds
        self._buckets[route][bisect_left(_BOUNDS, seconds)] += 1

    def processed(self, pipeline: str, read: int, out: int, failed: int) -> None:
        """Count a request's records."""
        counts = self._records[pipeline]
        counts[0] += read
        counts[1] += out
        counts[2] += failed

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("stageline_http_requests", "Requests answered.", labels=["route", "status"])
        for (route, status), count in self._requests.items():
            requests.add_metric([route, str(status)], count)
        seconds = HistogramMetricFamily("stageline_http_request_seconds", "Time to answer.", labels=["route"])
        for route, counts in self._buckets.items():
            buckets = list(zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True))
            seconds.add_metric([route], buckets, self._seconds[route])
        records = CounterMetricFamily("stageline_http_records", "Records of requests.", labels=["pipeline", "outcome"])
        for pipeline, counts in self._records.items():
            for outcome, count in zip(("read", "out", "failed"), counts, strict=True):
                records.add_metric([pipeline, outcome], count)
        workers = GaugeMetricFamily("stageline_http_workers", "Processes that run pipelines.", self._workers())
        yield from (requests, seconds, records, workers)

    def text(self) -> bytes:
        """Prometheus's text format."""
        return generate_latest(self._registry)
