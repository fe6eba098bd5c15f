"""Any pipeline of built-ins gives the same result for any batch size and worker count."""

from hypothesis import given, settings
from hypothesis import strategies as st

STAGES = [
    {"type": "set_fields", "fields": {"twice": "{{ record.n * 2 }}", "box.tags": ["x"], "line": "{{ meta.line }}"}},
    {"type": "add_values", "field": "tags", "values": ["{{ record.text.length }}", "z"]},
    {"type": "map_fields", "rules": [{"op": "move", "source": "text", "target": "box.text"}]},
    {"type": "map_fields", "rules": [{"op": "copy", "source": "/(t.*)/", "target": "$1_copy"}]},
    {"type": "short_field_filter", "rules": [{"field": "tags", "min_length": 2}]},
    {"type": "regex_filter", "rules": [{"field": "text", "pattern": "^3"}]},
    {"type": "regex_extract", "rules": [{"field": "text", "pattern": r"(?<number>\d+)"}]},
    {"type": "find_replace", "rules": [{"field": "tags", "find": "a", "replace": "b"}]},
    {"type": "filter", "keep": "record.n % 5 && record.text.length"},
    {"type": "split", "field": "tags"},
    {"type": "convert", "fields": {"text": "int"}},
    {"type": "parse_json", "field": "text"},
    {"type": "flatten"},
    {"type": "dedupe", "fields": ["text"]},
]
RECORDS = [{"n": n, "text": [str(n % 9), f"a{n}", None][n % 3], "tags": ["a", "ab"][: n % 4]} for n in range(30)]

keys = st.fixed_dictionaries({}, optional={"when": st.just("record.n % 4"), "on_error": st.just("pass")})
stages = st.lists(st.builds(dict.__or__, st.sampled_from(STAGES), keys), min_size=2, max_size=6)


@settings(max_examples=20)
@given(stages, st.sampled_from([1, 200]), st.sampled_from([1, 2]))
def test_batch_size_and_workers_change_nothing(p, chosen, split_bytes, workers):
    def outcome(**options):
        summary = p.run(small_input=0, **options)
        assert summary.error is None
        counts = [(counts.in_, counts.out, counts.dropped, counts.failed) for counts in summary.stages]
        return p.read(), counts, [(e["stage"], e["origin"], e["record"], e["replay"]) for e in p.letters()]

    p.pipeline(chosen, RECORDS)
    assert outcome(split_bytes=split_bytes, workers=workers) == outcome(split_bytes=10**6, workers=1)
