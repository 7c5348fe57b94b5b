"""When two ids, or two groups, are the same."""

import datetime as dt
import numbers
import re
from decimal import Decimal
from typing import Any

import numpy as np

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,3999}")
_MICROSECOND = dt.timedelta(microseconds=1)


def canonical_id(value: Any) -> int | str | None:
    """Return one form for all that a file or a library turns an id into, or None if it is missing.

    7, 7.0 and "7" agree, and "007" differs. A time is the same in any unit and zone, and a
    duration in any unit.
    """
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else str(value)
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, dt.date | np.datetime64):
        return f"time:{nanoseconds(value)}"
    if isinstance(value, dt.timedelta | np.timedelta64):
        return f"duration:{nanoseconds(value)}"
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real | Decimal) and float(value).is_integer():
        return int(value)  # type: ignore[arg-type,unused-ignore]
    return str(value)


def nanoseconds(value: Any) -> int:
    """Return a duration's length, or a time's distance from 1970. No zone means UTC."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        whole = value.astype(f"{value.dtype.kind}8[us]")
        rest = (value - whole).astype("m8[ns]")
        return 1000 * int(whole.astype(np.int64)) + int(rest.astype(np.int64))
    # Only pandas counts below a microsecond.
    rest = getattr(value, "nanosecond", getattr(value, "nanoseconds", 0))
    if isinstance(value, dt.datetime):
        value = dt.datetime.combine(value.date(), value.time(), dt.UTC) - (
            dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + (value.utcoffset() or dt.timedelta())
        )
    elif isinstance(value, dt.date):
        value = value - dt.date(1970, 1, 1)
    return (
        1000 * (dt.timedelta(value.days, value.seconds, value.microseconds) // _MICROSECOND) + rest
    )
