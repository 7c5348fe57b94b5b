"""Ids and groups, and the ways in which a file respells them."""

import datetime as dt
import numbers
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import has_missing
from skholdout._ids import nanoseconds
from skholdout._rows import Indices, as_wide_integers

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_Spellings = dict[str, Callable[[NDArray[Any]], Any]]
_SPELLINGS: dict[str, _Spellings] = {
    "M": {
        "nanoseconds": lambda times: times.view(np.int64).tolist(),
        "datetime": lambda times: times.astype("M8[us]").tolist(),
        "date": lambda times: times.astype("M8[D]").tolist(),
        "iso": lambda times: [time.isoformat() for time in times.astype("M8[us]").tolist()],
    },
    "m": {
        "nanoseconds": lambda spans: spans.view(np.int64).tolist(),
        "timedelta": lambda spans: spans.astype("m8[us]").tolist(),
        "days": lambda spans: map(_days_and_clock, spans.astype("m8[us]").tolist()),
    },
}


def keys_as_text(name: str, keys: Any) -> list[str]:
    """Spell ids or groups so that 7, 7.0 and "7" agree, since files blur them."""
    if _dtype_kind(keys) in "iu" and np.ndim(keys) == 1:
        return list(map(str, keys.tolist()))
    array = np.asarray(as_wide_integers(keys) or keys, dtype=object)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column. Join several into one text key.")
    spelt = [
        str(int(key)) if isinstance(key, numbers.Real) and float(key).is_integer() else str(key)  # type: ignore[call-overload]
        for key in array
    ]
    if has_missing(array[[not isinstance(key, str) for key in array]]):
        raise ValueError(f"{name} has missing values. Give every row one, or drop those rows.")
    return spelt


def group_codes(groups: Any) -> Indices:
    """Number the groups in order of first appearance."""
    if _dtype_kind(groups) in "iu" and np.ndim(groups) == 1:
        _, firsts, places = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[places]
    codes: dict[str, int] = {}
    keys = keys_as_text("groups", groups)
    return np.array([codes.setdefault(key, len(codes)) for key in keys], dtype=np.intp)


def spelling_of(ids: Any, keys: list[str]) -> str | None:
    """Name the way in which these ids are written, if there are other ways to write them."""
    times = _as_times(ids, keys)
    if times is not None:
        zone = getattr(next(iter(ids)), "tzinfo", None)
        names = [*_SPELLINGS[times.dtype.kind], *[f"zone:{zone}"] * (zone is not None)]
        return next((name for name in names if _spelt(times, name) == keys), None)
    if not all(map(str.isdecimal, keys)):
        return None
    width = max((len(key) for key in keys if key[0] == "0" and key != "0"), default=1)
    is_regular = width == 1 or min(map(len, keys)) == width
    return f"digits:{width}" if is_regular else None


def respelt(ids: Any, keys: list[str], spelling: str | None) -> list[str]:
    """Write ids as an account first saw them, so that each stays on its side."""
    if spelling is None:
        return keys
    if not spelling.startswith("digits:"):
        times = _as_times(ids, keys)
        spelt = keys if times is None else _spelt(times, spelling) or keys
    else:
        width = int(spelling.partition(":")[2])
        spelt = [(key.lstrip("0") or "0").zfill(width) if key.isdecimal() else key for key in keys]
    return spelt if spelt == keys or len(set(spelt)) == len(set(keys)) else keys


def whole_numbers(keys: list[str]) -> NDArray[np.int64] | None:
    with suppress(ValueError, OverflowError):
        return np.fromiter(map(int, keys), np.int64, len(keys))
    return None


def _spelt(times: NDArray[Any], spelling: str) -> list[str] | None:
    if spelling in _SPELLINGS[times.dtype.kind]:
        return list(map(str, _SPELLINGS[times.dtype.kind][spelling](times)))
    if times.dtype.kind != "M" or not spelling.startswith("zone:"):
        return None
    name = spelling.removeprefix("zone:")
    try:
        is_offset = name.startswith(("UTC+", "UTC-"))
        zone = dt.datetime.strptime(name[3:], "%z").tzinfo if is_offset else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
    instants = times.astype("M8[us]").tolist()
    return [str(time.replace(tzinfo=dt.UTC).astimezone(zone)) for time in instants]


def _days_and_clock(span: dt.timedelta) -> str:
    """Write a duration as pandas does."""
    clock = (dt.datetime.min + (span - dt.timedelta(span.days))).time()
    return f"{span.days} days {'+' * (span.days < 0)}{clock}"


def _as_times(ids: Any, keys: list[str]) -> NDArray[Any] | None:
    """Return ids that are times in UTC, or durations, in nanoseconds."""
    first = next(iter(ids))
    is_duration = isinstance(first, dt.timedelta | np.timedelta64)
    if is_duration or getattr(first, "tzinfo", None):
        with suppress(TypeError, AttributeError, OverflowError):
            return np.array(list(map(nanoseconds, ids)), "m8[ns]" if is_duration else "M8[ns]")
    if keys[0].lstrip("-").isdecimal() and "datetime" in str(getattr(ids, "dtype", "")).lower():
        return np.asarray(ids).astype("M8[ns]")
    if all(map(_DATE.fullmatch, keys)):
        with suppress(ValueError):
            return np.array(keys, "M8[ns]")
    return None


def _dtype_kind(keys: Any) -> str:
    dtype = getattr(keys, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) else "O"
