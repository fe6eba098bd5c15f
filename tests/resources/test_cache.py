from stageline.engine.session import Session
from stageline.testing.runner import plan_of


def test_it_forgets_what_is_old_or_least_used(tmp_path, monkeypatch):
    now = [0]
    monkeypatch.setattr("stageline.resources.cache.monotonic", lambda: now[0])
    with Session(plan_of({"resources": {"c": {"type": "cache", "size": 2, "ttl": 10}}}, tmp_path)) as session:
        cache = session.environment.context("test").resource("c")
        cache.set("a", [1])
        cache.set("b", 2)
        cache.get("a").append("only in the copy")
        cache.set(3, None)
        assert cache.lookup(["a", "b", "3"]) == {"a": [1], "3": None}
        now[0] = 10
        assert cache.get("a") is None


def test_scripts_share_it_in_one_worker(p):
    resources = {"c": {"type": "cache"}}
    stage = p.js('const c = context.getResource("c"); emitter.emit({last: c.get("k")}); c.set("k", input.n);')
    assert p.process([stage], [{"n": 1}, {"n": 2}], resources=resources) == ([{"last": None}, {"last": 1}], [])
    assert plan_of({"resources": resources}, p.root).keeps_state
    assert not plan_of({"resources": {"c": {"type": "cache", "parallel": True}}}, p.root).keeps_state
