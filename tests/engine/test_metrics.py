from contextlib import closing

import httpx
import pytest

from stageline.config.loader import load
from stageline.core.errors import UsageError
from stageline.engine.metrics import MetricsServer
from stageline.engine.run import Run, RunOptions


def test_counts_and_health(p):
    p.pipeline(
        [p.py("context.get_metrics().count('a \"b\"', 2)\nemitter.emit({'n': 1 / record['n']})")], [{"n": 1}, {"n": 0}]
    )
    with (
        closing(MetricsServer("p", "127.0.0.1", 0)) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        Run(load(p.root / "p.yaml"), RunOptions(), server).execute()
        text = client.get("/metrics").text
        assert 'stageline_stage_records_total{outcome="failed",pipeline="p",stage="python"} 1.0' in text
        assert 'stageline_stage_metric{name="a \\"b\\"",pipeline="p",stage="python"}' in text
        assert client.get("/healthz").status_code == 200
        server.stalled_after = 0
        assert client.get("/healthz").status_code == 503
        with pytest.raises(UsageError, match="in use"):
            MetricsServer("p", "127.0.0.1", client.base_url.port)
