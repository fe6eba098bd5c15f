import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from stageline import RecordError
from stageline.engine.session import Session
from stageline.testing import StageRunner
from stageline.testing.runner import plan_of

API = {"type": "http", "base_url": "https://api.test/v1", "headers": {"X-Key": "s3cret-key"}, "retries": 2}


def call(answer, properties, records, api=None, **resources):
    """Run the http stage against a function that stands in for the network. Gives the outcome and the requests."""
    requests = []
    transport = httpx.MockTransport(lambda request: requests.append(request) or answer(request))
    resources["api"] = API | (api or {})
    return StageRunner("http", {"resource": "api"} | properties, resources=resources, transport=transport).run(records), requests  # fmt: skip


def ok(request):
    return httpx.Response(200, json={"n": 1}, headers={"set-cookie": "a=b"})


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append(self.command)
            if self.path == "/slow":
                self.server.release.wait(30)
                return
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"path": self.path}).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.seen, made.release = [], threading.Event()
        made.resources = {"api": {"type": "http", "base_url": f"http://127.0.0.1:{made.server_port}", "retries": 0}}
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.release.set()
        made.shutdown()


def test_record_text_stays_text():
    text = "a/b?c=d&e#f\r\nX-More: é"
    properties = {"url": "/u/{{ record.t }}?k=1", "method": "POST", "params": {"q": "{{ record.t }}"}}
    properties |= {"headers": {"X-T": "{{ record.t }}"}, "json": {"t": "{{ record.t }}"}}
    outcome, (request, other) = call(ok, properties, [{"t": text, "_parameters": {"url": "/other"}}] * 2, {"concurrency": 1})  # fmt: skip
    assert request.url.raw_path.startswith(b"/v1/u/a%2Fb%3Fc%3Dd%26e%23f%0D%0AX-More%3A%20%C3%A9?")
    assert dict(request.url.params) == {"k": "1", "q": text} and json.loads(request.content) == {"t": text}
    assert request.headers["x-t"] == "a/b?c=d&e#f%0D%0AX-More: %C3%A9" and "cookie" not in other.headers
    assert outcome.records[0]["response"] == {"n": 1}


@pytest.mark.parametrize("value", ["..", ".", "", None])
def test_a_value_cannot_name_another_path(value):
    outcome, requests = call(ok, {"url": "/users/{{ record.id }}/orders"}, [{"id": value}])
    assert len(outcome.errors) == 1 and requests == []


def test_text_cannot_be_joined_into_a_body():
    runner = StageRunner("http", {"resource": "api", "body": '{"a": "{{ record.a }}"}'}, resources={"api": API})
    assert "unescaped" in runner.problems()[0]


def test_only_listed_hosts_are_called_and_secrets_stay_home():
    def answer(request):
        return httpx.Response(302, headers={"location": request.url.params["to"]}) if request.url.query else ok(request)

    urls = ["https://other.test/", "https://api.test:8443/", "https://xcdn.test/", "/?to=https://other.test/", "/?to=https://a.cdn.test/"]  # fmt: skip
    api = {"allow_hosts": ["*.cdn.test"], "concurrency": 1}
    outcome, requests = call(answer, {"url": "{{ record.url }}"}, [{"url": url} for url in urls], api)
    assert ["allow_hosts" in message for message in outcome.messages] == [True] * 4
    assert [(r.url.host, "x-key" in r.headers) for r in requests] == [("api.test", True)] * 2 + [("a.cdn.test", False)]


@pytest.mark.parametrize("method, status, sent", [("GET", 502, 3), ("POST", 502, 1), ("POST", 429, 3), ("GET", 404, 1)])
def test_only_what_is_safe_to_repeat_is_retried(method, status, sent):
    outcome, requests = call(lambda _: httpx.Response(status, headers={"retry-after": "0"}), {"method": method}, [{}])
    assert (len(requests), outcome.errors[0].code) == (sent, status)


def test_requests_overlap_up_to_the_bound_and_keep_their_order():
    together, active, most = threading.Barrier(3, timeout=30), [], []

    def answer(request):
        active.append(1)
        together.wait()
        most.append(len(active))
        time.sleep(0.01)
        active.pop()
        return httpx.Response(200, text=request.url.path)

    outcome, _ = call(answer, {"url": "/{{ record.n }}"}, [{"n": n} for n in range(9)], {"concurrency": 3})
    assert [record["response"] for record in outcome.records] == [f"/v1/{n}" for n in range(9)] and max(most) == 3


def test_a_cache_answers_repeated_requests():
    records = [{"n": n % 2} for n in range(1500)]
    outcome, requests = call(ok, {"url": "/{{ record.n }}", "cache": "c"}, records, c={"type": "cache"})
    assert (len(outcome.records), len(requests)) == (1500, 2)


def test_a_reply_that_is_too_large_or_malformed_fails_its_record():
    assert "max_size" in call(ok, {}, [{}], {"max_size": 3})[0].messages[0]
    broken = httpx.Response(200, content=b"{", headers={"content-type": "application/json"})
    assert "not valid" in call(lambda _: broken, {}, [{}])[0].messages[0]


def test_scripts_call_it(p, server):
    stage = p.js('emitter.emit(context.getResource("api").get("/a", {params: {q: [1, "é"]}}).json);')
    assert p.process([stage], [{}], resources=server.resources) == ([{"path": "/a?q=1&q=%C3%A9"}], [])


def test_a_timeout_costs_one_record(server):
    server.resources["api"]["timeout"] = 0.05
    outcome = StageRunner("http", {"resource": "api", "url": "/slow"}, resources=server.resources).run([{}])
    assert "timed out after 0.05 s" in outcome.messages[0]


def test_a_dry_run_sends_only_what_reads(tmp_path, server):
    with Session(plan_of({"resources": server.resources}, tmp_path), dry_run=True) as session:
        client = session.environment.context("test").resource("api")
        assert client.get("/")["status"] == 200
        with pytest.raises(RecordError, match="only GET and HEAD"):
            client.post("/")
    assert server.seen == ["GET"]
