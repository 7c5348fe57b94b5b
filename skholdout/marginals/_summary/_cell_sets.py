"""The ways to name cells of a column in a query: values, lists, ranges and negations."""

import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skholdout._pickling import StablePickle
from skholdout._validation import is_number
from skholdout.marginals._arrays import Ints
from skholdout.marginals._data import Column, ColumnDiscretiser
from skholdout.marginals._domain import (
    OTHER,
    Bins,
    Categories,
    ColumnDomain,
    Profile,
    plain,
    spelled,
)
from skholdout.marginals._inference import Mask


@dataclass(frozen=True)
class Not(StablePickle):
    """A negated literal: ``{"race": Not("White")}`` asks for the rows in any other cell.

    Parameters
    ----------
    value : object
        A value, a list of values or a :class:`Between`. The other cells include the one for
        missing values.

    See Also
    --------
    Between : A range of values.

    Examples
    --------
    >>> from skholdout import Not, PrivateMarginalsTransformer
    >>> X = [["a"], ["b"], ["c"], ["c"], ["c"]] * 4_000
    >>> summary = PrivateMarginalsTransformer(domain=["a", "b", "c"]).fit(X).summary_
    >>> round(summary.query({0: Not("a")}).value, 1)
    0.8
    """

    value: Any


@dataclass(frozen=True)
class Between(StablePickle):
    """A range in a query: the values from `low` up to, but not including, `high`.

    On :class:`Bins` both ends must be edges, and the last bin holds its right edge too. On
    categories that are numbers, the ends may be any numbers. The outer bins also hold the values
    beyond their edges. A cell for missing or unlisted values is in no range.

    Parameters
    ----------
    low, high : float, date or None
        The ends of the range. ``None`` leaves that side open.

    See Also
    --------
    Not : Every cell but some.

    Examples
    --------
    >>> from skholdout import Between, Bins, PrivateMarginalsTransformer
    >>> X = [[25], [35], [45], [55], [65]] * 4_000
    >>> bins = Bins([20, 30, 40, 50, 60, 70])
    >>> summary = PrivateMarginalsTransformer(domain=bins).fit(X).summary_
    >>> round(summary.query({0: Between(30, 50)}).value, 1)
    0.4
    """

    low: Any
    high: Any


def is_collection(kind: type) -> bool:
    return issubclass(kind, Collection) and not issubclass(kind, str | bytes | bytearray)


def mask_of(domain: ColumnDomain, profile: Profile, value: Any) -> Mask:
    """Return the cells that one literal names."""
    if isinstance(value, Not):
        return ~mask_of(domain, profile, value.value)
    if isinstance(value, Between):
        return _bins_in(domain, value) if isinstance(domain, Bins) else _numbers_in(domain, value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(domain, Bins) and isinstance(value, tuple | range):
        # Each number would stand for its whole bin, which is not the range that was meant.
        raise ValueError(f"For a range of bins use Between(low, high), not {value!r}.")
    several = is_collection(type(value)) or hasattr(value, "to_list")
    items = list(value) if several else [value]
    if not items or isinstance(value, Mapping) or any(is_collection(type(i)) for i in items):
        raise ValueError(f"Give a value, a flat list of values or a Between, not {value!r}.")
    mask = np.zeros(domain.size, dtype=bool)
    for item in items:
        if isinstance(item, Not | Between):
            mask |= mask_of(domain, profile, item)
    values = [item for item in items if not isinstance(item, Not | Between)]
    if domain.missing_cell is None and profile.type.kind != "unknown":
        # Missing values are among the rows that were left out, which every interval allows for.
        values = [value for value in values if plain(value) is not None]
    mask[cells_of(domain, profile, np.fromiter(values, object))] = True
    return mask


def cells_of(domain: ColumnDomain, profile: Profile, values: np.ndarray) -> Ints:
    """Return the cell of each value or label, and refuse one that has none."""
    discretiser = ColumnDiscretiser(domain)
    cells = discretiser(Column(values)).astype(np.int64)
    # What is left is a cell's label, or a mistake.
    left = np.flatnonzero(cells == discretiser.no_cell)
    if isinstance(domain, Bins) and profile.found:
        _require_own_bins(domain, profile, values)
    elif isinstance(domain, Bins):
        _require_within_edges(domain, values[(cells == 0) | (cells == len(domain.edges) - 2)])
    _, firsts, places = np.unique(values[left].astype(str), return_index=True, return_inverse=True)
    found = [_labelled_cell(domain, value) for value in values[left[firsts]].tolist()]
    cells[left] = np.array(found, dtype=np.int64)[places]
    return cells


def _labelled_cell(domain: ColumnDomain, value: Any) -> int:
    if isinstance(value, str) and value in domain.labels:
        return domain.labels.index(value)
    return domain.cell(value)


def _require_own_bins(bins: Bins, profile: Profile, values: np.ndarray) -> None:
    """Refuse a number that shares a bin which the user never chose, and so cannot have meant."""
    for value in dict.fromkeys(map(plain, values)):
        if (number := bins._to_number(value)) is None:
            continue
        cell = bins.cell(value)
        left, right = bins.edges[cell : cell + 2]
        if not (profile.step and number == left and right - left <= 1.001 * profile.step):
            raise ValueError(
                f"{value!r} shares the privately found bin {bins.labels[cell]!r} with other "
                "values. Ask for that label, or for a Between on the edges. To choose the edges, "
                "fit with Bins."
            )


def _require_within_edges(bins: Bins, values: np.ndarray) -> None:
    if len(values) and values.dtype.kind in "iufM":
        values = np.array([values.min(), values.max()])
    for value in values:
        number = bins._to_number(value)
        if number is not None and not bins.edges[0] <= number <= bins.edges[-1]:
            raise ValueError(
                f"{plain(value)!r} is outside the bins, which run from {_edge_text(bins, 0)} to "
                f"{_edge_text(bins, len(bins.edges) - 1)}. Rows beyond them were counted in "
                f"{bins.labels[0]} or {bins.labels[len(bins.edges) - 2]}."
            )


def _bins_in(bins: Bins, between: Between) -> Mask:
    start = 0 if between.low is None else _edge_at(bins, between.low)
    stop = len(bins.edges) - 1 if between.high is None else _edge_at(bins, between.high)
    if start >= stop:
        raise ValueError(f"{between} holds no bin. `low` must be a lower edge than `high`.")
    return (start <= np.arange(bins.size)) & (np.arange(bins.size) < stop)


def _edge_at(bins: Bins, end: Any) -> int:
    """Return the position of an edge, which may be given as rounded in its bins' labels."""
    number = bins._to_number(end)
    if is_number(end) and math.isinf(end):
        return 0 if end < 0 else len(bins.edges) - 1
    if number is None:
        kind = "dates" if bins.dates else "numbers"
        raise ValueError(f"The ends of Between must be {kind} or None, not {end!r}.")
    above = int(np.searchsorted(bins.edges, number))
    nearest = [edge for edge in (above, above - 1) if 0 <= edge < len(bins.edges)]
    for edge in nearest:
        if number in (bins.edges[edge], bins._to_number(_edge_text(bins, edge))):
            return edge
    raise ValueError(
        f"Between must fall on the edges of bins, and {plain(end)!r} does not. The nearest: "
        f"{' and '.join(_edge_text(bins, edge) for edge in reversed(nearest))}."
    )


def _edge_text(bins: Bins, edge: int) -> str:
    return bins._edge_texts[edge]


def _numbers_in(categories: Categories, between: Between) -> Mask:
    low = -math.inf if between.low is None else between.low
    high = math.inf if between.high is None else between.high
    numbers: list[Any] = [None if value == OTHER else spelled(value) for value in categories.values]
    if any(isinstance(number, str) for number in numbers):
        raise ValueError("Between needs bins, or categories that are numbers. Use a list here.")
    if not (is_number(low) and is_number(high)):
        raise ValueError(f"The ends of {between} must be numbers or None.")
    mask = np.array([number is not None and low <= number < high for number in numbers])
    if not mask.any():
        raise ValueError(f"{between} holds no category. It includes `low`, but not `high`.")
    rest = OTHER if OTHER in categories.listed else None
    if rest in categories.listed:
        warnings.warn(
            f"{between} leaves out the cell {rest!r}, which holds the numbers that are not listed, "
            "such as the rare ones of a private domain. To choose for yourself, give a list of "
            f"values, with or without {rest!r}.",
            UserWarning,
            stacklevel=5,
        )
    return mask
