import pytest

from stageline.config.loader import load

JS_STATEFUL = [
    "class C { static n = 0; static f() { return this.n++; } } function transform(r) { r.x = C.f(); }",
    "const S = {a: {n: 0}}; function transform(r) { Object.values(S)[0].n++; }",
    "var n = 0; function transform(r) { n++; }",
    "function transform(r) { previous = r; }",
    "var seen = {}; function transform(r) { seen[r.id] = 1; }",
    "const seen = new Set(); function transform(r) { seen.add(r.id); }",
    "const s = {a: {n: 0}}; function transform(r) { const a = s.a; a.n += 1; }",
    "const s = {n: 0}; function bump(o) { o.n++; } function transform(r) { bump(s); }",
    "const s = {n: 0}; const get = () => s; function transform(r) { get().n++; }",
    "const s = {n: 0}; function transform(r) { Object.assign(s, r); }",
    "const rows = [{n: 0}]; function transform(r) { rows.forEach(row => { row.n++; }); }",
    "const rows = [{n: 0}]; function transform(r) { for (const row of rows) row.n++; }",
    "const rows = [{n: 0}]; function transform(r) { rows.find(row => true).n++; }",
    "function transform(r) { transform.n = (transform.n || 0) + 1; }",
    "function transform(r) { this.n = 1; }",
    "function transform(r) { globalThis.n = 1; }",
    "var transform = (function () { var n = 0; return function (r) { n++; }; })();",
    "function make() { let n = 0; return () => n++; } const next = make(); function transform(r) { next(); }",
    "function* count() { yield 1; } const ids = count(); function transform(r) { ids.next(); }",
    "class C { n = 0; up() { this.n++; } } const c = new C(); function transform(r) { c.up(); }",
    "const o = {n: 0, up() { this.n++; }}; function transform(r) { o.up(); }",
    "const re = /a/g; function transform(r) { re.test(r.s); }",
    "let n = 0; function transform(r) { { let n = 1; } n++; }",
    "let a, b; function transform(r) { [a, b] = [b, r.n]; }",
    "const {next} = require('./counter.js'); function transform(r) { next(); }",
    "const box = require('./box.js'); function transform(r) { box.items.push(r); }",
    "function transform(r, out, context) { context.n = (context.n || 0) + 1; }",
    "function transform(r, out) { r.n = 1; var n = 0; Math.total = 1; }",
]
JS_STATELESS = [
    "function transform(r, out) { var n = 0; for (var i = 0; i < 3; i++) n += i; r.n = n; out.emit(r); }",
    "var RATE = 0.1, T = {a: 'x'}; function transform(r, out) { r.t = T[r.k]; r.n *= RATE; out.emit(r); }",
    "const S = new Set(['a']), M = new Map([['a', 1]]); function transform(r) { if (S.has(r.k)) r.v = M.get(r.k); }",
    "const RE = /a+/i, ALL = /b/g; function transform(r) { r.s = RE.test(r.s) ? r.s.replace(ALL, '') : ''; }",
    "function clean(s) { return s.trim(); } function transform(r) { r.all = r.all.map(clean); r.all.push(1); }",
    "const F = ['a', 'b']; function transform(r) { for (const f of F) delete r[f]; F.forEach(f => { r[f] = 1; }); }",
    "const T = {a: {rate: 1}}; function transform(r) { r.rate = T[r.k].rate; r.n = 1; }",
    "function transform(r) { let sum = 0; r.items.forEach(item => { sum += item; }); }",
    "const {clean} = require('./pure.js'); function transform(r) { r.s = clean(r.s); r.n = 1; }",
]
PY_STATEFUL = [
    "class C:\n    s = []\n    def f(self): self.s.append(1)\ndef transform(r, o, c): C().f()",
    "import functools\n@functools.cache\ndef f(): return []\ndef transform(r, o, c): f().append(1)",
    "g = iter(range(99))\ndef transform(r, o, c):\n    for x in g: break",
    "n = 0\ndef transform(r, o, c):\n    global n\n    n += 1",
    "seen = set()\ndef transform(r, o, c): seen.add(r['id'])",
    "s = {'a': {'n': 0}}\ndef transform(r, o, c):\n    a = s['a']\n    a['n'] += 1",
    "def transform(r, o, c, seen=[]): seen.append(r)",
    "import itertools\nids = itertools.count()\ndef transform(r, o, c): r['n'] = next(ids)",
    "def transform(r, o, c): transform.n = 1",
    "def transform(r, o, c): c.n = 1",
    "class S:\n    all = []\ndef transform(r, o, c): S.all.append(r)",
    "import random\nrandom.seed(1)\ndef transform(r, o, c): r['n'] = random.random()",
    "def make():\n    n = [0]\n    def inner(r, o, c): n[0] += 1\n    return inner\ntransform = make()",
    "s = {'n': 0}\ndef bump(o): o['n'] += 1\ndef transform(r, o, c): bump(s)",
    "import tally\ndef transform(r, o, c): tally.up()",
]
PY_STATELESS = [
    "RATE = 0.1\nT = {'a': 'x'}\ndef transform(r, o, c):\n    r['t'] = T.get(r['k'])\n    r['n'] *= RATE\n    o.emit(r)",
    "import re, json\nP = re.compile('a')\ndef transform(r, o, c): r['s'] = P.sub('', json.dumps(r))",
    "F = ['a', 'b']\ndef transform(r, o, c):\n    for f in F: r.pop(f, None)\n    r['all'].append(len(F))",
    "def clean(s): return s.strip()\ndef transform(r, o, c): r['s'] = clean(r['s'])",
]


@pytest.mark.parametrize(
    "kind, script, expected",
    [("javascript", script, script in JS_STATEFUL) for script in JS_STATEFUL + JS_STATELESS]
    + [("python", script, script in PY_STATEFUL) for script in PY_STATEFUL + PY_STATELESS],
)
def test_state_check(p, kind, script, expected):
    p.write("counter.js", "let n = 0; exports.next = () => n++;")
    p.write("box.js", "module.exports = {items: []};")
    p.write("pure.js", "module.exports = {clean: s => s.trim()};")
    p.write("tally.py", "calls = []\ndef up(): calls.append(1)")
    plan = load(p.pipeline([{"type": kind, "script": script}]))
    assert plan.keeps_state is expected, plan.problems
    assert any("one worker" in problem.message for problem in plan.problems) is expected


@pytest.mark.parametrize("script, parallel", [(JS_STATEFUL[0], True), (JS_STATELESS[0], False)])
def test_parallel_overrides(p, script, parallel):
    assert (
        load(p.pipeline([{"type": "javascript", "script": script, "parallel": parallel}])).keeps_state is not parallel
    )
