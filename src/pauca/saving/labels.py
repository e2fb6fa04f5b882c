"""Dates and other such values, which may name a frame's columns, as plain values and back."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import pandas as pd


class _Form(NamedTuple):
    type: type
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _in_iso(kind: Any) -> _Form:
    return _Form(kind, lambda value: [value.isoformat()], kind.fromisoformat)


_FORMS = {
    "Timestamp": _Form(
        pd.Timestamp, lambda value: [value.isoformat(), getattr(value.tz, "key", None)], _timestamp
    ),
    "Timedelta": _Form(pd.Timedelta, lambda value: [str(value)], pd.Timedelta),
    "Period": _Form(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "Interval": _Form(
        pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval
    ),
    "datetime": _in_iso(datetime.datetime),
    "date": _in_iso(datetime.date),
    "time": _in_iso(datetime.time),
    "timedelta": _Form(
        datetime.timedelta,
        lambda value: [value.days, value.seconds, value.microseconds],
        datetime.timedelta,
    ),
    "Decimal": _Form(Decimal, lambda value: [str(value)], Decimal),
}


def as_parts(value: object) -> list[Any] | None:
    """Return the name of the value's type and what builds it again, or None for other types."""
    for name, form in _FORMS.items():
        if type(value) is form.type:
            return [name, *form.parts(value)]
    return None


def from_parts(name: str, *parts: Any) -> Any:
    """Build a value from what `as_parts` returned."""
    return _FORMS[name].build(*parts)
