"""One request through a query pipeline. A query is one record, and the engine treats it as any other."""

from typing import NamedTuple

from stageline.core.records import Record
from stageline.engine.ledger import Ledger
from stageline.engine.session import Session
from stageline.search.request import GivenParams, as_params


class Answer(NamedTuple):
    """An HTTP status, a body in Solr's shape, and the logs, counts and failures on the way."""

    status: int
    body: Record
    ledger: Ledger


def query_record(params: GivenParams, headers: GivenParams | None = None) -> Record:
    """The record that the first stage is given."""
    return {"request": {"params": as_params(params), "headers": as_params(headers or {})}, "response": None}


def as_query(record: Record) -> Record:
    """A query from what someone wrote in a test or for a preview: a whole record, or only its parameters."""
    request = record.get("request")
    if not isinstance(request, dict):
        return query_record(record)
    return query_record(request.get("params") or {}, request.get("headers")) | {"response": record.get("response")}


def answer(session: Session, params: GivenParams, headers: GivenParams | None = None) -> Answer:
    """The response that the last stage leaves. A pipeline that never searches echoes the parameters."""
    batch, ledger = session.process([query_record(params, headers)])
    if ledger.letters:
        letter = ledger.letters[0]
        status = letter.code if letter.code in range(400, 600) else 400 if letter.stage == "source" else 500
        return _refusal(
            status or 500, f"{letter.script}: {letter.message}" if letter.script else letter.message, ledger
        )
    if batch.size != 1:
        return _refusal(500, f"the pipeline must give one response, and gave {batch.size}", ledger)
    record = batch.records[0]
    if isinstance(response := record.get("response"), dict):
        return Answer(200, response, ledger)
    final = as_query(record)["request"]["params"]
    echoed = {name: values[0] if len(values) == 1 else values for name, values in final.items()}
    return Answer(200, {"responseHeader": {"status": 0, "QTime": 0, "params": echoed}}, ledger)


def _refusal(status: int, message: str, ledger: Ledger) -> Answer:
    error: Record = {"msg": message, "code": status} | ({"stage": ledger.letters[0].stage} if ledger.letters else {})
    return Answer(status, {"responseHeader": {"status": status, "QTime": 0}, "error": error}, ledger)
