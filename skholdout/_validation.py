"""Checks of the numbers that users give."""

import math
import numbers
from typing import Any

import numpy as np

from skholdout.exceptions import InvalidParameterError


def is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def whole_number(name: str, value: Any, at_least: int = 1) -> int:
    if not is_whole(value):
        raise InvalidParameterError(f"{name} must be an integer; got {value!r}.")
    if int(value) < at_least:
        raise InvalidParameterError(f"{name} must be at least {at_least}; got {value}.")
    return int(value)


def finite_number(name: str, value: Any) -> float:
    if not is_number(value):
        raise InvalidParameterError(f"{name} must be a number; got {value!r}.")
    if not math.isfinite(value):
        raise InvalidParameterError(f"{name} must be finite; got {value}.")
    return float(value)


def positive_number(name: str, value: Any, *, or_zero: bool = False) -> float:
    number = finite_number(name, value)
    if number < 0 or (number == 0 and not or_zero):
        raise InvalidParameterError(f"{name} must be positive{' or zero' * or_zero}; got {value}.")
    return number


def tolerance_value(name: str, value: Any) -> float:
    """Refuse a tolerance with which counting steps would overflow."""
    if not 1e-200 <= positive_number(name, value) <= 1e200:
        raise InvalidParameterError(
            f"{name} must be between 1e-200 and 1e200; got {value}. Give it in the score's units, "
            "such as 0.01."
        )
    return float(value)


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InvalidParameterError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def reserve_share(reserve: Any, n_units: int) -> float:
    """Return the share of a new holdout of this many rows or groups that searches never see."""
    if isinstance(reserve, str) and reserve == "auto":
        return 0.5 if n_units >= 200 else 0.0
    if not is_number(reserve) or not 0 <= reserve < 1:
        raise InvalidParameterError(
            f"reserve must be 'auto', or a share of at least 0 and below 1; got {reserve!r}."
        )
    return float(reserve)


def log_error_rate(confidence_level: Any) -> float:
    if not 0 < finite_number("confidence_level", confidence_level) < 1:
        raise InvalidParameterError(
            f"confidence_level must be between 0 and 1, such as 0.95; got {confidence_level}."
        )
    return math.log1p(-confidence_level)


def number_range(name: str, given: Any, *, finite: bool) -> tuple[float, float]:
    try:
        low, high = given
    except (TypeError, ValueError):
        low = high = None
    if not (is_number(low) and is_number(high)):
        raise InvalidParameterError(f"{name} must be two numbers (low, high), not {given!r}.")
    if not low < high or (finite and not -1e75 < float(low) < float(high) < 1e75):
        rule = "be finite, with" if finite else "have"
        raise InvalidParameterError(f"{name} must {rule} low below high, not {given!r}.")
    return float(low), float(high)
