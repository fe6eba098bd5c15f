"""Replies that are hard to get from a real Solr, from a stand-in."""

import json
from functools import partial

import httpx
import pytest

SUCCESS = {"responseHeader": {"status": 0}}


def run(p, monkeypatch, status_for):
    """The summary, and the ids that were accepted. `status_for` is given each request's body."""
    accepted = []

    def reply(request):
        assert request.headers["authorization"] == "Basic dXNlcjpodW50ZXIyMg=="
        body = json.loads(request.content)
        status = status_for(body)
        if status == 200 and isinstance(body, list):
            accepted.extend(document["id"] for document in body)
        return httpx.Response(status, json=SUCCESS if status == 200 else {"error": {"msg": f"status {status}"}})

    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(reply)))
    sink = {"type": "solr", "url": "http://user:hunter22@127.0.0.1/solr/a"}
    p.pipeline(records=[{"id": name} for name in "abc"], sinks=[sink])
    return p.run(patience=0.3), accepted


@pytest.mark.parametrize("status", [404, 429, 503])
def test_a_passing_fault_is_retried(p, monkeypatch, status):
    statuses = iter([200, status])
    summary, accepted = run(p, monkeypatch, lambda body: next(statuses, 200))
    assert (summary.status, accepted) == ("succeeded", ["a", "b", "c"])


def test_a_request_that_is_too_large_is_halved(p, monkeypatch):
    summary, accepted = run(p, monkeypatch, lambda body: 413 if len(body) > 1 else 200)
    assert (summary.failed, accepted) == (0, ["a", "b", "c"])


def test_a_document_that_crashes_a_sound_core_is_to_blame(p, monkeypatch):
    _, accepted = run(p, monkeypatch, lambda body: 500 if {"id": "b"} in list(body) else 200)
    assert (accepted, [letter["record"] for letter in p.letters()]) == (["a", "c"], [{"id": "b"}])


@pytest.mark.parametrize("status", [401, 500])
def test_no_document_is_blamed_for_a_fault_of_the_server(p, monkeypatch, status):
    summary, _ = run(p, monkeypatch, lambda body: status if body else 200)
    assert (summary.status, p.letters()) == ("failed", [])
    assert f"status {status}" in summary.error and "hunter22" not in summary.error
