import asyncio
import urllib.error
import urllib.request

import pytest

from stageline.server.routes import page


@pytest.mark.parametrize(
    "path", ["/api/pipelines", "/api/files/p.yaml", "/metrics", "/openapi.json", "/smila/pipelets", "/x"]
)
def test_a_token_is_needed(api, path):
    assert api.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
    assert api.get(path, headers={"authorization": ""}).status_code == 401


def test_health_needs_no_token(api):
    assert api.get("/healthz", headers={"authorization": ""}).json() == {"status": "ok"}


def test_the_client_token_only_sends_records(api, p):
    p.write("p.yaml", "stages: []")
    client = {"authorization": f"Bearer {api.client_token}"}
    assert api.post("/api/pipelines/p/process", json=[{"a": 1}], headers=client).json()["records"] == [{"a": 1}]
    for method, path in [
        ("GET", ""),
        ("PUT", "/p"),
        ("GET", "/p"),
        ("POST", "/p/preview"),
        ("POST", "/p/runs"),
        ("PUT", "/process"),
    ]:
        assert api.request(method, f"/api/pipelines{path}", headers=client).status_code == 403


@pytest.mark.parametrize(
    "header",
    [
        {"host": "other.example"},
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_other_hosts_and_origins_are_refused(api, header):
    assert api.get("/api/pipelines", headers=header).status_code == 403
    assert api.get("/api/pipelines", headers={"origin": api.url}).status_code == 200


def test_bodies_have_a_limit(api, p):
    p.write("p.yaml", "stages: []")
    assert api.post("/api/pipelines/p/process", content=b" " * (2**20 + 1)).status_code == 413
    assert api.post("/api/pipelines/p/process", content=iter([b" " * 2**19] * 3)).status_code == 413


def test_files_stay_inside_the_folder(api, p, tmp_path):
    outside = tmp_path / "outside.js"
    outside.write_text("kept")
    (p.root / "link.js").symlink_to(outside)
    p.write("data.jsonl", [{}])
    for name in [
        "link.js",
        str(outside),
        f"%2E%2E/{tmp_path.name}/outside.js",
        ".hidden.js",
        ".stageline/x.js",
        "data.jsonl",
        "a%00.js",
    ]:
        for method in ("GET", "PUT", "DELETE"):
            assert api.request(method, f"/api/files/{name}", content="changed").status_code == 403, (method, name)
    assert outside.read_text() == "kept"
    assert api.get("/api/store", params={"store": str(outside)}).status_code == 403


def test_no_token_is_only_for_a_server_without_a_client_token(p, monkeypatch):
    monkeypatch.setenv("STAGELINE_CLIENT_TOKEN", "x")
    assert "would limit nothing" in p.cli("serve", "--no-token", status=2).stderr


def test_a_client_that_sends_all_before_it_listens_hears_the_refusal(api):
    request = urllib.request.Request(
        f"{api.url}/api/pipelines/p/process", b" " * 2**24, {"authorization": f"Bearer {api.token}"}
    )
    with pytest.raises(urllib.error.HTTPError, match="413"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)


def test_a_workbench_that_was_not_built_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "STATIC", tmp_path)
    (tmp_path / "failure.txt").write_text("no route to the registry")
    answer = asyncio.run(page.workbench())
    assert answer.status_code == 503 and b"NPM_CONFIG_REGISTRY" in answer.body and b"no route" in answer.body
