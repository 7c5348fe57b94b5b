"""Dates on the scale of bins: seconds since 1970, with zoned times in UTC."""

import datetime

import numpy as np

from skholdout.marginals._arrays import Floats
from skholdout.marginals._domain._values import Plain, plain

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_UNITS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6}
FIRST_SECOND = (datetime.datetime.min - _EPOCH).total_seconds()
LAST_SECOND = (datetime.datetime.max.replace(microsecond=0) - _EPOCH).total_seconds()


def date_seconds(value: Plain) -> float | None:
    """Return the time that a text spells in ISO 8601, or else ``None``. Never raises."""
    if not isinstance(value, str) or (text := value.strip())[4:5] != "-":
        return None
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    offset = moment.utcoffset() or datetime.timedelta()
    return (moment.replace(tzinfo=None) - _EPOCH - offset) // _MICROSECOND / 1e6


def datetime64_seconds(values: np.ndarray) -> Floats:
    """The vectorised form of ``date_seconds``, with nan for ``None``."""
    if values.dtype == "M8[ns]":
        values = values.astype("M8[us]")
    unit, multiple = np.datetime_data(values.dtype)
    if multiple != 1 or unit not in ("D", *_UNITS_PER_SECOND):
        return np.array([date_seconds(plain(value)) for value in values], float)
    ticks = values.astype(np.int64)
    seconds = ticks * 86_400.0 if unit == "D" else ticks / _UNITS_PER_SECOND[unit]
    return np.where((seconds >= FIRST_SECOND) & (seconds < LAST_SECOND + 1), seconds, np.nan)


def timedelta64_seconds(values: np.ndarray) -> Floats:
    """Return the lengths of durations, to the microsecond, with nan for NaT."""
    unit, multiple = np.datetime_data(values.dtype)
    if multiple != 1 or unit not in _UNITS_PER_SECOND:
        values, unit = values.astype("m8[us]"), "us"
    return np.where(np.isnat(values), np.nan, values.astype(np.int64) / _UNITS_PER_SECOND[unit])


def seconds_datetime64(seconds: Floats) -> np.ndarray:
    """Return the dates of some seconds, with NaT for nan."""
    return np.round(np.clip(seconds, FIRST_SECOND, LAST_SECOND) * 1e6).astype("M8[us]")
