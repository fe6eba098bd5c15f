def test_from_a_failure_to_a_test_and_a_replay(api, p):
    ends = {"source": {"type": "file", "path": "in.jsonl"}, "sinks": [{"type": "file", "path": "out.jsonl"}]}
    p.write("in.jsonl", [{"n": 1}, {}, {}])
    p.write("fix.yaml", ends | {"stages": [p.py("emitter.emit({'n': record['n']})")]})
    run = api.finished("fix", api.post("/api/pipelines/fix/runs"))
    assert (run["status"], run["written"], run["stages"][0]["failed"]) == ("partial", 1, 2)
    assert "KeyError" in api.get(f"/api/pipelines/fix/runs/{run['id']}/log").text
    (cause,) = api.get("/api/pipelines/fix/causes").json()
    first, second = cause["ids"]

    api.put(
        "/api/pipelines/fix", json=ends | {"stages": [p.py("emitter.emit({'n': record.get('n', 0)})")]}
    ).raise_for_status()
    assert api.post("/api/pipelines/fix/preview", json={"letter": first}).json()["output"] == [{"n": 0}]
    assert api.post(f"/api/pipelines/fix/errors/{first}/test").json() == {"file": "fix.test.yaml", "passes": True}
    assert [case["faults"] for case in api.post("/api/pipelines/fix/test").json()["cases"]] == [[]]
    assert api.delete(f"/api/pipelines/fix/errors/{second}").status_code == 204
    assert api.finished("fix", api.post("/api/pipelines/fix/replay"))["status"] == "succeeded"
    assert p.read() == [{"n": 1}, {"n": 0}]
    assert api.get("/api/pipelines/fix/errors").json() == []


def test_a_run_is_watched_and_cancelled(api, p):
    p.write("in.jsonl", [{"pad": "x" * 2000}] * 5000)
    stages = [p.py("__import__('time').sleep(0.05)\nemitter.emit(record)")]
    p.write(
        "slow.yaml",
        {
            "source": {"type": "file", "path": "in.jsonl"},
            "stages": stages,
            "sinks": [{"type": "file", "path": "out.jsonl"}],
        },
    )
    started = api.post("/api/pipelines/slow/runs", json={"workers": 1})
    url = f"/api/pipelines/slow/runs/{started.json()['id']}"
    assert api.post("/api/pipelines/slow/runs").status_code == 409
    api.until(lambda: api.get(url).json()["progress"])
    assert api.post(f"{url}/cancel").status_code == 202
    run = api.finished("slow", started)
    assert (run["status"], run["can_resume"]) == ("stopped", True) and not (p.root / "out.jsonl").exists()


def test_a_run_that_cannot_start_says_why(api, p):
    p.write("p.yaml", "stages: []")
    answer = api.post("/api/pipelines/p/runs")
    assert answer.status_code == 422 and "no source" in answer.json()["error"]
    p.write("piped.yaml", "source: {type: file, path: '-'}")
    assert api.post("/api/pipelines/piped/runs").status_code == 409
