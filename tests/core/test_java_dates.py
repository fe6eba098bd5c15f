import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stageline.core.java_dates import DatePattern, zone_of

NOW = dt.datetime(2027, 1, 2, tzinfo=dt.UTC)


def parsed(pattern, text, zone="UTC", locale="en", **options):
    return DatePattern(pattern, locale).parse(text, zone_of(zone), now=NOW, **options).isoformat()


@pytest.mark.parametrize(
    "pattern, text, moment",
    [
        ("EEE, dd MMM yyyy HH:mm:ss z", "Tue, 3 Jun 2008 11:05:30 PDT", "2008-06-03T11:05:30-07:00"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-03-01T01:02:03.450+05:30", "2024-03-01T01:02:03.450000+05:30"),
        ("yyyy-MM-dd'T'HH:mm:ssX", "2024-03-01T01:02:03Z", "2024-03-01T01:02:03+00:00"),
        ("yyyyMMddHHmmssZ", "20240301010203-0330", "2024-03-01T01:02:03-03:30"),
        ("M/d/yy h:mm a", "12/31/99 12:05 am", "1999-12-31T00:05:00+00:00"),
        ("yyyy-MM-dd[ HH:mm]", "2024-03-01", "2024-03-01T00:00:00+00:00"),
        ("yyyy-DDD VV", "2024-366 Asia/Tokyo", "2024-12-31T00:00:00+09:00"),
        ("%d %b %Y at %H:%M", "01 Sept 2024 at 10:00", "2024-09-01T10:00:00+00:00"),
        ("MMM dd HH:mm:ss", "Dec 31 23:59:59", "2026-12-31T23:59:59+00:00"),
        ("MMM dd HH:mm:ss", "Jan  1 00:00:00", "2027-01-01T00:00:00+00:00"),
        ("MMM dd", "Feb 29", "2024-02-29T00:00:00+00:00"),
    ],
)
def test_reading(pattern, text, moment):
    assert parsed(pattern, text) == moment


@pytest.mark.parametrize(
    "pattern, text",
    [("yyyy-MM-dd", "2023-02-29"), ("yyyy-MM-dd", "2023-02-01x"), ("dd/MM/yyyy", "01/02/23"), ("hh:mm", "13:00"),
     ("HH:mm a", "01:00 PM"), ("HH:mm z", "01:00 IST"), ("yyyy-DDD", "2023-366"), ("HH:mmZ", "01:00+2500")],
)  # fmt: skip
def test_what_is_wrong_or_ambiguous_is_refused(pattern, text):
    with pytest.raises(ValueError):
        parsed(pattern, text)


def test_the_hours_that_clocks_skip_and_repeat():
    at = lambda text, **options: parsed("yyyy-MM-dd HH:mm", text, "America/New_York", **options)  # noqa: E731
    assert at("2024-03-10 02:30") == "2024-03-10T03:30:00-04:00"
    assert at("2024-11-03 01:30") == "2024-11-03T01:30:00-04:00"
    assert at("2024-11-03 01:30", unclear="later") == "2024-11-03T01:30:00-05:00"
    with pytest.raises(ValueError, match="skipped"):
        at("2024-03-10 02:30", unclear="fail")


def test_an_abbreviation_means_what_it_does_in_the_given_zone():
    assert parsed("yyyy HH z", "2024 10 CST", "Asia/Shanghai").endswith("+08:00")
    assert parsed("yyyy HH z", "2024 10 CST").endswith("-06:00")


@given(
    st.datetimes(dt.datetime(1000, 1, 2), dt.datetime(9999, 1, 1)),
    st.integers(-720, 840),
    st.sampled_from(
        ["yyyyMMddHHmmssSSSSSSZ", "EEEE d MMMM yyyy h:m:s.SSSSSS a XXX", "EEE MMM d yyyy kk'h'mm ss,SSSSSS O"]
    ),
    st.sampled_from(["en", "de", "fr", "ru", "ja", "tr", "es", "pt-BR"]),
)
def test_what_is_written_is_read_back(local, minutes, pattern, locale):
    moment, compiled = local.replace(tzinfo=dt.timezone(dt.timedelta(minutes=minutes))), DatePattern(pattern, locale)
    assert compiled.parse(compiled.format(moment)) == moment
