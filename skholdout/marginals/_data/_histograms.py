"""Histograms of single columns whose cells are not yet known. A row counts once in each."""

import datetime
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._data._columns import Column
from skholdout.marginals._data._schema import Chunk
from skholdout.marginals._domain import (
    Plain,
    bin_number,
    datetime64_seconds,
    plain,
    timedelta64_seconds,
)

SECONDS_PER_DAY = 86_400
ValueKey = tuple[str, Any]


def _rows_per_value(column: Column) -> tuple[list[Any], list[int]]:
    """Return some of a column's values, perhaps with repeats, and how many rows have each."""
    values = column.values
    if column.index is not None:
        counts = np.bincount(column.index.astype(np.intp) + 1, minlength=len(values) + 1)[1:]
        return list(values[counts > 0]), counts[counts > 0].tolist()
    if values.dtype.kind in "biufmM":
        distinct, counts = np.unique(values, return_counts=True)
        return list(distinct), counts.tolist()
    listed = values.tolist()
    # Values of other types can be equal and yet differ, like 1 and True, or fail to hash.
    if set(map(type, listed)) - {str, datetime.date, type(None)} not in (set(), {int}, {float}):
        return listed, [1] * len(listed)
    counted = Counter(listed)
    return list(counted), list(counted.values())


MISSING_KEY: ValueKey = ("NoneType", None)


@dataclass(frozen=True)
class ValueHistogram:
    """The number of rows with each value that occurs. Missing values always have a count."""

    def zeros(self) -> Counter[ValueKey]:
        return Counter({MISSING_KEY: 0})

    def count(self, column: Column) -> Counter[ValueKey]:
        counts = self.zeros()
        if column.index is not None:
            counts[MISSING_KEY] = int(np.count_nonzero(column.index < 0))
        for value, n_rows in zip(*_rows_per_value(column), strict=True):
            counts[_value_key(plain(value))] += n_rows
        return counts


def _value_key(value: Plain) -> ValueKey:
    """Return a key whose equals are identical to it, so that it shows no one row's spelling."""
    if isinstance(value, str):
        value = unicodedata.normalize("NFC", value)
    elif isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        value = int(value)
    return type(value).__name__, value


@dataclass(frozen=True)
class TypeHistogram:
    """The numbers of rows with a number, a date and anything else that is not missing."""

    reads_text: bool

    def zeros(self) -> Ints:
        return np.zeros(3, np.int64)

    def count(self, column: Column) -> Ints:
        counts, values = self.zeros(), column.values
        if not self.reads_text and column.index is None and set(map(type, values)) == {str}:
            return np.array([0, 0, len(values)])
        for value, n_rows in zip(*_rows_per_value(column), strict=True):
            if (meaning := plain(value)) is not None:
                counts[self._place(type(value), meaning)] += n_rows
        return counts

    def _place(self, kind: type, meaning: Plain) -> int:
        if self.reads_text:
            found = [bin_number(meaning, dates) is not None for dates in (False, True)]
        else:
            is_number = issubclass(kind, Real | Decimal) and kind is not bool
            is_number |= issubclass(kind, datetime.timedelta)
            found = [is_number, issubclass(kind, datetime.date | np.datetime64)]
        return [*found, True].index(True)


@dataclass(frozen=True, eq=False)
class GridHistogram:
    """The rows below the first point, at it, between it and the next, and so on.

    A last entry has the rows with no number. For dates, the points are days since 1970.
    """

    points: Floats
    dates: bool

    def zeros(self) -> Ints:
        return np.zeros(2 * len(self.points) + 2, np.int64)

    def count(self, column: Column) -> Ints:
        with np.errstate(all="ignore"):
            numbers = np.sort(_numbers(column, self.dates) / (SECONDS_PER_DAY if self.dates else 1))
            # A float32 stands for its shortest decimal, so the points are rounded as it was.
            points = self.points.astype(numbers.dtype)
        sides = [np.searchsorted(numbers, points, side) for side in ("left", "right")]
        ends = np.r_[np.column_stack(sides).ravel(), np.searchsorted(numbers, np.nan), len(numbers)]
        # Points that round to one number must not count its rows twice.
        return np.diff(np.maximum.accumulate(ends), prepend=0)


@dataclass(frozen=True)
class StepHistogram:
    """The rows by the first of some steps that their number is a multiple of, and all others."""

    steps: tuple[float, ...]
    dates: bool

    def zeros(self) -> Ints:
        return np.zeros(len(self.steps) + 1, np.int64)

    def count(self, column: Column) -> Ints:
        counts = self.zeros()
        with np.errstate(all="ignore"):
            numbers = _numbers(column, self.dates)
            numbers = numbers[np.isfinite(numbers)]
            for place, step in enumerate(self.steps):
                multiples = numbers / step
                slack = 4 * np.finfo(numbers.dtype).eps * abs(multiples)
                is_multiple = abs(multiples - np.rint(multiples)) <= slack
                counts[place], numbers = np.count_nonzero(is_multiple), numbers[~is_multiple]
        counts[-1] = len(numbers)
        return counts


def _numbers(column: Column, dates: bool) -> np.ndarray:
    """Return each row's number, or nan, in any order. Times are in seconds."""
    values = column.values
    if not dates and values.dtype.kind in "biuf":
        floats = values if values.dtype == np.float32 else values.astype(np.float64)
        return column.by_row(floats, np.nan)
    if values.dtype.kind == ("M" if dates else "m"):
        seconds = datetime64_seconds(values) if dates else timedelta64_seconds(values)
        return column.by_row(seconds, np.nan)
    distinct, counts = _rows_per_value(column)
    found = [v if type(v) is float and not dates else bin_number(plain(v), dates) for v in distinct]
    n_missing = 0 if column.index is None else int((column.index < 0).sum())
    return np.array([*found, None], float).repeat([*counts, n_missing])


Histogram = ValueHistogram | TypeHistogram | GridHistogram | StepHistogram


class _ByColumn(dict[int, Any]):
    def __iadd__(self, other: Mapping[int, Any]) -> Self:
        for position, counts in other.items():
            if isinstance(counts, Counter):  # Its own += walks all that it holds.
                self[position].update(counts)
            else:
                self[position] += counts
        return self


class ColumnHistograms:
    """One histogram for each of some columns, as a sum over rows."""

    def __init__(self, histograms: Mapping[int, Histogram]) -> None:
        self.positions = sorted(histograms)
        self._histograms = histograms
        self.work_per_row = 20.0 * len(histograms)

    def preferred_workers(self, n_rows: int) -> str:
        return "threads"

    def zeros(self) -> _ByColumn:
        return _ByColumn((p, self._histograms[p].zeros()) for p in self.positions)

    def count_chunks(self, chunks: Iterable[Chunk]) -> _ByColumn:
        total = self.zeros()
        for block in (block for chunk in chunks for block in chunk.blocks()):
            pairs = zip(self.positions, block.columns(self.positions), strict=True)
            total += {p: self._histograms[p].count(column) for p, column in pairs}
        return total
