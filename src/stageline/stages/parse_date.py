"""The `parse_date` stage."""

import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from stageline.core import codec, java_dates
from stageline.core.columns import OnInvalid, quoted
from stageline.core.context import Context
from stageline.core.declarations import Meanings
from stageline.core.errors import RecordError
from stageline.core.schema.scalars import EPOCH
from stageline.core.value_stage import ValueConfig, ValueStage

_MICROSECONDS = {"epoch_seconds": 10**6, "epoch_millis": 10**3}
_is_count = re.compile(r"-?\d{1,18}(\.\d{1,9})?").fullmatch


def _format(*names: str) -> AfterValidator:
    return AfterValidator(lambda text: text if text in (*names, *_MICROSECONDS) else java_dates.compile(text).pattern)


class ParseDate(ValueStage):
    """Read dates and times from text, by Java's patterns or `strftime`'s. The host's zone and locale play no part.

    A date with no year is the latest one that is not more than a week ahead, so 29 February is in the last leap year.
    Empty text becomes null.
    """

    tags = ("dates", "parse", "types")
    example = """
        stage:
          field: seen
          formats: ["dd/MMM/yyyy:HH:mm:ss Z", d MMMM yyyy HH:mm]
          locale: fr
          zone: Europe/Paris
        input: [{seen: "10/Oct/2024:13:55:36 -0700"}, {seen: 1 août 2024 12:00}]
        output: [{seen: "2024-10-10T20:55:36Z"}, {seen: "2024-08-01T10:00:00Z"}]
    """
    mutates = "on_success"

    class Config(ValueConfig):
        formats: Annotated[
            list[Annotated[str, _format("iso")]],
            BeforeValidator(lambda one: [one] if isinstance(one, str) else one, json_schema_input_type=list[str] | str),
        ] = Field(["iso"], description="Tried in order: patterns, `iso`, `epoch_seconds` or `epoch_millis`.")
        zone: java_dates.Zone = Field("UTC", description="The zone of text that names none, such as `Europe/Paris`.")
        locale: java_dates.Locale = Field("en", description="The language of names. English ones are always read.")
        on_clock_change: Annotated[
            Literal["earlier", "later", "fail"],
            Meanings(
                earlier="A repeated time is the first of the two. A skipped one moves on by the gap.",
                later="A repeated time is the second. A skipped one moves on by the gap.",
                fail="Either is invalid.",
            ),
        ] = Field("earlier", description="What a time means when the clocks repeat it or skip it.")
        year: int | None = Field(None, ge=1, le=9999, description="The year of dates that have none.")
        output: Annotated[str, _format("timestamp", "date")] = Field(
            "timestamp", description="`timestamp`, `date`, `epoch_seconds`, `epoch_millis`, or a pattern for text."
        )
        output_zone: java_dates.Zone | None = Field(
            None, description="The zone of the output. The default is UTC; for a `date`, it is the zone of the text."
        )
        on_invalid: OnInvalid = Field("fail", description="What happens to a value that no format reads.")

    config: Config

    def open(self, context: Context) -> None:
        config, clock = self.config, context.environment.clock
        self._zone = java_dates.zone_of(config.zone)
        self._output_zone = java_dates.zone_of(config.output_zone or "UTC")
        self._now = None if clock is None else dt.datetime.fromtimestamp(clock, dt.UTC)
        self._readers = [self._reader(name) for name in config.formats]

    def _reader(self, name: str) -> Callable[[str], dt.datetime]:
        config = self.config
        if name == "iso":
            return self._from_iso
        if name in _MICROSECONDS:
            return partial(self._from_count, _MICROSECONDS[name])
        parse = java_dates.compile(name, config.locale).parse
        read = partial(parse, zone=self._zone, unclear=config.on_clock_change, year=config.year, now=self._now)
        # Logs and exports have the same time on many lines in a row.
        return lru_cache(4096)(read)

    def _from_iso(self, text: str) -> dt.datetime:
        # Python would read 1700000000000 as a date and a time.
        if len(text) > 8 and text[:9].isdigit():
            raise ValueError("it is not ISO 8601; for a count, set formats to epoch_seconds or epoch_millis")
        try:
            moment = dt.datetime.fromisoformat(text)
        except ValueError as error:
            raise ValueError("it is not ISO 8601; set formats" if "Invalid" in str(error) else error) from None
        return moment if moment.tzinfo else java_dates.in_zone(moment, self._zone, self.config.on_clock_change)

    def _from_count(self, unit: int, text: str) -> dt.datetime:
        if not _is_count(text):
            raise ValueError("it is not a number")
        return (EPOCH + dt.timedelta(microseconds=int(Decimal(text) * unit))).astimezone(self._zone)

    def change(self, value: Any) -> Any:
        text = codec.to_text(value).strip()
        if not text:
            return None
        reasons = []
        for read in [self._from_iso] if isinstance(value, dt.date) else self._readers:
            try:
                return self._written(read(text))
            except (ValueError, OverflowError) as error:
                reasons.append(str(error))
        if self.config.on_invalid == "fail":
            raise RecordError(f"{quoted(value)} is not a date: {'; '.join(reasons[:4])}")
        return value if self.config.on_invalid == "keep" else None

    def _written(self, moment: dt.datetime) -> Any:
        output = self.config.output
        if output == "timestamp":
            moment = moment.astimezone(self._output_zone)
            return moment.replace(tzinfo=dt.timezone(offset)) if (offset := moment.utcoffset()) else moment
        if output == "date":
            return (moment.astimezone(self._output_zone) if self.config.output_zone else moment).date()
        if output in _MICROSECONDS:
            return (moment - EPOCH) // dt.timedelta(microseconds=_MICROSECONDS[output])
        return java_dates.compile(output, self.config.locale).format(moment.astimezone(self._output_zone))
