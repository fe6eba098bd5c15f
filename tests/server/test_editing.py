import base64
import json
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from stageline.server.masking import Masker

USES_SCRIPT = "stages: [{id: s, type: javascript, file: s.js}]"


def script(version):
    return f"function transform(input, emitter) {{\n  const v = {version};\n  emitter.emit({{v}});\n}}"


def version(api):
    return api.process("p", [{}])["records"][0]["v"]


def test_edits_on_disk_go_live_and_bad_ones_do_not(api, p):
    p.write("p.yaml", USES_SCRIPT)
    assert api.post("/api/pipelines/p/process", json=[{}]).status_code == 422
    p.write("s.js", script(1))
    assert version(api) == 1
    p.write("s.js", script(22))
    api.until(lambda: version(api) == 22)
    for name, bad in [("s.js", script("")), ("p.yaml", "")]:
        p.write(name, bad)
        api.until(lambda: name in (api.get("/api/pipelines").json()[0]["error"] or ""))  # noqa: B023
        assert version(api) == 22 and api.get("/api/pipelines").json()[0]["status"] == "outdated"


def test_no_request_is_dropped_while_edits_go_live(api, p):
    p.write("s.js", script(0))
    p.write("p.yaml", USES_SCRIPT)
    seen = []

    def keep_asking():
        while 3 not in seen:
            seen.append(version(api))

    with ThreadPoolExecutor() as threads:
        asking = [threads.submit(keep_asking) for _ in range(2)]
        try:
            for number in (1, 2, 3):
                api.put("/api/files/s.js", content=script(number)).raise_for_status()
                assert version(api) == number
        finally:
            seen.append(3)
    assert [one.exception() for one in asking] == [None, None]


def test_a_bad_script_is_not_saved(api, p):
    p.write("s.js", script(1))
    p.write("p.yaml", USES_SCRIPT)
    answer = api.put("/api/files/s.js", content=script(""))
    assert answer.status_code == 422
    assert [(problem["path"], problem["line"]) for problem in answer.json()["problems"]] == [("s.js", 2)]
    assert api.get("/api/files/s.js").text == script(1)
    assert api.delete("/api/files/s.js").status_code == 409


def test_a_change_on_disk_is_not_overwritten(api, p):
    etag = api.put("/api/pipelines/p", content="stages: []").headers["etag"]
    p.write("p.yaml", "stages: []  # theirs")
    assert api.put("/api/pipelines/p", content="stages: []  # mine", headers={"if-match": etag}).status_code == 412
    assert api.put("/api/pipelines/p", content="stages: []", headers={"if-none-match": "*"}).status_code == 412
    assert api.get("/api/pipelines/p").text == "stages: []  # theirs"
    assert api.delete("/api/pipelines/p").status_code == 204
    assert api.post("/api/pipelines/p/process", json=[]).status_code == 404


def test_files_are_saved_together_or_not_at_all(api, p):
    files = {"p.yaml": {"text": USES_SCRIPT}, "s.js": {"text": script("")}}
    assert api.post("/api/files", json={"files": files}).status_code == 422
    assert api.get("/api/files").json() == []
    api.post("/api/files", json={"files": files | {"s.js": {"text": script(4)}}}).raise_for_status()
    assert version(api) == 4


def test_secrets_are_hidden_and_survive_a_save(api, p):
    text = "stages: []\nsinks:\n  - {type: solr, url: 'http://u:in-the-url@127.0.0.1:1/solr/c', username: u, password: 'it''s #1'}\n"
    p.write("p.yaml", text)
    shown = api.get("/api/pipelines/p").text
    assert "in-the-url" not in shown and "#1" not in shown and shown == api.get("/api/files/p.yaml").text
    api.put("/api/pipelines/p", content=shown + "# more\n").raise_for_status()
    assert (p.root / "p.yaml").read_text() == text + "# more\n"


@given(st.text(min_size=3).filter(lambda text: "${" not in text), st.sampled_from(["", "\n[: broken"]))
def test_hiding_is_reversible(secret, ending):
    masker, text = Masker(), f"a:\n  password: {json.dumps(secret)}  # note\n  token: ${{env:T}}{ending}"
    hidden = masker.hide(text)
    assert json.dumps(secret) not in hidden and "${env:T}" in hidden and "# note" in hidden
    assert masker.restore(hidden) == text


def test_preview_of_unsaved_files_and_uploads(api, p):
    p.write("s.js", script(1))
    p.write("p.yaml", USES_SCRIPT)
    assert api.post("/api/pipelines/p/preview", json=[{}]).json()["stages"][0]["records"] == [{"v": 1}]
    upload = {"name": "a.csv", "base64": base64.b64encode(b"x\n7\n8\n").decode()}
    asked = {"files": {"s.js": script("input.x")}, "upload": upload, "trace": {"stage": "s", "record": 1}}
    stage = api.post("/api/pipelines/p/preview", json=asked).json()["stages"][0]
    assert stage["records"] == [{"v": "7"}, {"v": "8"}] and stage["origins"][1]["path"] == "a.csv"
    assert [(step["line"], step["variables"]["v"]) for step in stage["trace"]] == [(2, "8"), (3, "8")]
    assert version(api) == 1
