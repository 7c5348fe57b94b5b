"""What a single value means, whatever dtype its neighbours gave to its column."""

import datetime
import math
import numbers
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

Plain = str | bool | int | float | None
"""A value as a domain stores it. ``None`` is a missing value."""

UNREADABLE = "<unreadable value>"
OTHER = "<other>"
"""The category that takes every value that is neither listed nor missing."""

_INTEGER = re.compile(r"[+-]?[0-9]{1,300}")
_REAL = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)")
_DURATION = re.compile(
    r"(?:(-?[0-9]{1,9}) days?, )?([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)"
)
_WORDS = {"true": True, "false": False, "nan": None}
_MISSING_TYPES = {"NAType", "NaTType", "MaskedConstant"}


def plain(value: Any) -> Plain:
    """Return the value as text, a number or ``None``. Never raises."""
    try:
        return _plain(value)
    except Exception:  # An error would reveal the row.
        return UNREADABLE


def _plain(value: Any) -> Plain:
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or type(value).__name__ in _MISSING_TYPES:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _numpy_time(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real | Decimal):
        return _real(value)
    if isinstance(value, datetime.datetime):
        if value.tzinfo is not None:
            value = value.astimezone(datetime.UTC).replace(tzinfo=None)
        # Without a pandas Timestamp's nanoseconds, which a typed column drops too.
        text = value.isoformat(sep=" ", timespec="microseconds")
        return text.removesuffix(".000000").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return str(datetime.timedelta(value.days, value.seconds, value.microseconds))
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="replace")
    return str(value)


def _real(value: Any) -> int | float | None:
    number = as_float(value)
    if math.isnan(number):
        return None
    if isinstance(value, float):
        return number
    if isinstance(value, np.floating):
        # A float32 stands for its shortest decimal: 0.1, not 0.10000000149.
        return number if number.is_integer() else float(np.format_float_scientific(value))
    return int(value) if number.is_integer() and value == int(value) else number


def _numpy_time(value: np.datetime64 | np.timedelta64) -> Plain:
    if np.isnat(value):
        return None
    standard = value.astype(f"{value.dtype.kind}8[us]").item()
    return str(value) if isinstance(standard, int) else _plain(standard)


def as_float(number: Any) -> float:
    """Return the nearest float, which is infinite for a number past the largest."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def spelled(value: Plain) -> Plain:
    """Return the number, boolean or date that a text spells, or else its Unicode NFC form.

    One "?" in a file makes a reader keep the whole column as text. Were "39" and 39 coded apart,
    that one row would move every other row.
    """
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if _INTEGER.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(text)
    if text[4:5] == "-":
        with suppress(ValueError, OverflowError):
            return _plain(datetime.datetime.fromisoformat(value.strip()))
    return _WORDS.get(text, unicodedata.normalize("NFC", value))


def duration_seconds(value: Plain) -> float | None:
    """Return the length of a duration as ``plain`` writes it, or else ``None``."""
    match = _DURATION.fullmatch(value) if isinstance(value, str) else None
    if match is None:
        return None
    days, hours, minutes, seconds = match.groups("0")
    whole = ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60
    return (whole * 10**6 + round(float(seconds) * 1e6)) / 1e6
