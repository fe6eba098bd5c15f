"""Refuses the parameters that mean something to Solr, and that the embedded index cannot honour.

Any other name is the pipeline's own, and is echoed as Solr would echo it.
"""

import re

from stageline.core.errors import nearest
from stageline.search.embedded.facets import FACET_PARAMS
from stageline.search.embedded.highlighting import HIGHLIGHT_PARAMS
from stageline.search.request import BadQuery, Params

_HONOURED = FACET_PARAMS | HIGHLIGHT_PARAMS | {"facet", "hl", "json.nl"}
_HINTS = {"facet.method", "facet.threads", "facet.range.method", "facet.enum.cache.minDf"}
"""These choose how Solr works, and never what it answers."""
_FAMILIES = set(
    "facet hl json group stats spellcheck mlt terms suggest expand tv clustering analytics elevate shards collapse"
    " debug stream mm".split()
)
_OTHERS = set(
    "bf boost rq rqq cursorMark debugQuery explainOther timeAllowed cpuAllowed memAllowed maxHitsAllowed minExactCount"
    " segmentTerminateEarly collection _route_ qs uf lowercaseOperators stopwords sfield pt d elevateIds excludeIds"
    " enableElevation forceElevation exclusive useParams ids expr tr".split()
)
_ONLY = {
    "wt": ("json",),
    "qt": ("select", "/select", "standard"),
    "TZ": ("UTC", "Z", "GMT"),
    "stopwords": ("true",),
    "hl.usePhraseHighlighter": ("true",),
    "hl.highlightMultiTerm": ("true",),
}
_SWITCHED_OFF = ("false", "off", "no", "")
_FOR_FIELD = re.compile(r"f\..+?\.((?:facet|hl|stats)\..+|qf)")


def refuse_unsupported(params: Params) -> None:
    """Raise `BadQuery` for the first such parameter. One that only switches a feature off is honoured."""
    for given, values in params.items():
        for_field = _FOR_FIELD.fullmatch(given)
        name = for_field[1] if for_field else given
        if name in _HONOURED or name in _HINTS or name == "mm":
            continue
        if name in _ONLY:
            if values[0] and values[0] not in _ONLY[name]:
                raise BadQuery(f'the embedded index takes only {name}={_ONLY[name][0]}, not "{values[0]}"')
        elif (for_field or name in _OTHERS or name.partition(".")[0] in _FAMILIES) and any(
            value.lower() not in _SWITCHED_OFF for value in values
        ):
            close = nearest(name, _HONOURED, cutoff=0.88)
            advice = f'did you mean "{close}"?' if close else "remove it, or search Solr"
            raise BadQuery(f'the embedded index cannot honour the parameter "{given}"; {advice}')
