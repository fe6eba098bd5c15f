"""The bodies of Fusion's and SMILA's routes, as jobs on a live pipeline."""

from typing import Any

from stageline.core import codec
from stageline.server.jobs import live
from stageline.server.jobs.inputs import as_json, json_of, records_of
from stageline.server.refusal import Refusal


def fusion_index(body: bytes, lines: bool, simulate: bool, echo: bool) -> live.Counted:
    """Ingest, or with `simulate` only process."""
    records = records_of(body, lines=lines)
    answer, *counts = (live.process_records if simulate else live.ingest_records)(records)
    return answer, counts[0], counts[1], counts[2]


def smila_process(body: bytes) -> live.Counted:
    """Process one record. A record that is dropped gives an empty one."""
    record = json_of(body)
    if not isinstance(record, dict) or not record:
        raise Refusal(400, "send one record, as a JSON object that is not empty")
    answer, read, out, failed = live.process_records([record])
    result: dict[str, Any] = codec.parse_json(answer)
    if failed and not out:
        raise Refusal(500, result["errors"][0]["message"], errors=result["errors"])
    return as_json(result["records"][0] if out else {}), read, out, failed
