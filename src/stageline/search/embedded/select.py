"""Answers one request from the embedded index, as Solr's `/select` would."""

import re
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from tantivy import Query

from stageline.core.records import MISSING, FieldPath, Record
from stageline.search.embedded import sorting
from stageline.search.embedded.compiler import Compiler
from stageline.search.embedded.facets import facet_counts
from stageline.search.embedded.highlighting import highlighting
from stageline.search.embedded.reader import Snapshot, narrowed
from stageline.search.embedded.refusals import refuse_unsupported
from stageline.search.embedded.syntax import local_params
from stageline.search.request import BadQuery, Params, choice, first, integer, switch


def select(snapshot: Snapshot, params: Params) -> Record:
    """The response, in Solr's shape."""
    started = time.perf_counter()
    refuse_unsupported(params)
    compiler = Compiler(snapshot, params)
    scoring = compiler.main(first(params, "q"))
    sought = list(compiler.values.sought)
    filters = [
        (compiler.filter(text), set(filter(None, local_params(text)[0].get("tag", "").split(","))))
        for text in params.get("fq", ())
        if text.strip()
    ]

    def matches(without_tags: Sequence[str] = ()) -> Query:
        return narrowed(scoring, [query for query, tags in filters if tags.isdisjoint(without_tags)])

    query, start, rows = matches(), integer(params, "start", 0), integer(params, "rows", 10)
    names = " ".join(params.get("fl", ())).replace(",", " ").split()
    shape = _shaper(names)
    hits = sorting.page(snapshot, query, sorting.sort_keys(snapshot, first(params, "sort")), start, rows)
    records = [snapshot.record(address) for _, address in hits]
    found: Record = {"numFound": snapshot.count(query), "start": start}
    if "score" in names:
        found["maxScore"] = max((score for score, _ in snapshot.hits(query, 1)), default=0.0)
    documents = [shape(record, score) for record, (score, _) in zip(records, hits, strict=True)]
    answer: Record = {"response": found | {"numFoundExact": True, "docs": documents}}
    if switch(params, "facet"):
        answer["facet_counts"] = facet_counts(compiler, matches)
    if switch(params, "hl"):
        if text := first(params, "hl.q"):
            other = Compiler(snapshot, params)
            other.filter(text)
            sought = other.values.sought
        answer["highlighting"] = highlighting(snapshot, params, sought, records)
    if switch(params, "omitHeader"):
        return answer
    header: Record = {"status": 0, "QTime": int((time.perf_counter() - started) * 1000)}
    if choice(params, "echoParams", "explicit", "all", "none") != "none":
        header["params"] = {name: values[0] if len(values) == 1 else list(values) for name, values in params.items()}
    return {"responseHeader": header} | answer


def _shaper(names: Sequence[str]) -> Callable[[Record, float], Record]:
    """What `fl` makes of a document: names, globs, `score`, and `alias:name`."""
    for name in names:
        if re.search(r"""[\[\]()'"{}]""", name):
            raise BadQuery(f'the embedded index returns fields and score; it cannot honour "{name}" in fl')
    globs = [name for name in names if "*" in name or "?" in name] if names else ["*"]
    named = [(name.partition(":")[0], FieldPath(name.rpartition(":")[2])) for name in names if name not in globs]

    def shape(record: Record, score: float) -> Record:
        if "*" in globs:
            shaped = dict(record)
        else:
            shaped = {key: value for key, value in record.items() if any(fnmatchcase(key, glob) for glob in globs)}
        for alias, path in named:
            value: Any = score if path.name == "score" else path.get(record)
            if value is not MISSING:
                shaped[alias] = value
        return shaped

    return shape
