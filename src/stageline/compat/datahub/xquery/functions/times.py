"""Functions on dates, times and durations. The implicit time zone is UTC."""

import datetime as dt

from stageline.compat.datahub.items import XSD, Item, Typed
from stageline.compat.datahub.xquery import dates
from stageline.compat.datahub.xquery.errors import Uncatchable
from stageline.compat.datahub.xquery.functions.registry import builtin, by_elementpath, define
from stageline.compat.datahub.xquery.model.function_items import request


def _now() -> list[str]:
    """The date and the time, which stand still during a call."""
    state = request()
    if "now" not in state:
        date, time = dt.datetime.now(dt.UTC).isoformat(timespec="microseconds")[:26].split("T")
        state["now"] = [date, time.rstrip("0").rstrip(".")]
    return state["now"]  # type: ignore[no-any-return]


def _format(
    value: Typed | None, picture: str, language: str | None = None, calendar: Item = None, place: Item = None
) -> Item:
    if (language or "en")[:2] != "en" or calendar not in (None, "AD", "ISO"):
        raise Uncatchable("", "formatting dates in another language or calendar than English and AD is not supported")
    return value and dates.format_datetime(picture, value)


define(
    {
        "fn:current-dateTime()": lambda: Typed("T".join(_now()) + "Z", XSD + "dateTime"),
        "fn:current-date()": lambda: Typed(_now()[0] + "Z", XSD + "date"),
        "fn:current-time()": lambda: Typed(_now()[1] + "Z", XSD + "time"),
        "fn:implicit-timezone()": lambda: Typed("PT0S", XSD + "dayTimeDuration"),
    }
)
for _kind, _parts in {
    "dateTime": "year month day hours minutes seconds timezone",
    "date": "year month day timezone",
    "time": "hours minutes seconds timezone",
    "duration": "years months days hours minutes seconds",
}.items():
    by_elementpath(*(f"fn:{part}-from-{_kind}(xs:{_kind}?)" for part in _parts.split()))
    if _kind != "duration":
        by_elementpath(f"fn:adjust-{_kind}-to-timezone(xs:{_kind}? | xs:dayTimeDuration?)")
        builtin(f"fn:format-{_kind}(xs:{_kind}?, xs:string, xs:string?, xs:string?, xs:string?)")(_format)
by_elementpath("fn:dateTime(xs:date?, xs:time?)")
