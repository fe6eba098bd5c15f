from stageline.compat.datahub.starters import starter


def test_flows_run_and_their_envelopes_are_read(api, p):
    for name, text in starter("Product", "sjs", "json").items():
        p.write(f"hub/{name}", text)
    flows = {flow["kind"]: flow for flow in api.get("/api/flows").json()}
    store = {"store": flows["input"]["store"]}
    assert api.get("/api/store", params=store).json() == []
    for kind, asked in [("input", {"input": "hub/input/Product"}), ("harmonize", {})]:
        name = flows[kind]["name"]
        assert api.finished(name, api.post(f"/api/pipelines/{name}/runs", json=asked))["status"] == "succeeded"
    assert {one["name"] for one in api.get("/api/store", params=store).json()} >= {"staging", "final"}
    (listed,) = api.get("/api/store/final/documents", params=store | {"collection": "Product"}).json()["documents"]
    assert (
        "instance"
        in api.get("/api/store/final/document", params=store | {"uri": listed["uri"]}).json()["content"]["envelope"]
    )
    assert api.get("/api/store/final/document", params=store | {"uri": "/none"}).status_code == 404
