"""The kinds of query, and how their results are read."""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from skholdout.bounds._arguments import finite_number, whole_number
from skholdout.bounds._concentration import (
    Floats,
    count_interval,
    count_radius,
    mean_interval,
    sensitive_interval,
    sensitive_radius,
)
from skholdout.exceptions import HoldoutMisuseError, HoldoutWarning
from skholdout.mechanisms._table import Table
from skholdout.mechanisms._withheld import run_withheld

MAX_VECTOR_SIZE = 10**7

Shape = tuple[int, ...]

# Enough for a mean of single-precision values that lands just past the end of its range.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Query:
    function: Callable[[Any], Any]
    _: KW_ONLY
    value_range: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(
                f"A query must be a function of a table; got {type(self.function).__name__}."
            )
        if np.shape(self.value_range) != (2,):
            raise ValueError(f"value_range must be a pair (low, high); got {self.value_range!r}.")
        low, high = (finite_number("Each end of value_range", end) for end in self.value_range)
        if not 0 < high - low < math.inf:
            raise ValueError(f"value_range must have low < high; got {self.value_range!r}.")
        object.__setattr__(self, "value_range", (low, high))

    def _radius(self, n_rows: int, log_delta: float) -> float:
        """Return the most that ``_interval`` adds on either side."""
        return (self.value_range[1] - self.value_range[0]) * sensitive_radius(n_rows, log_delta)

    def _interval(
        self, lowest: Floats, highest: Floats, n_rows: int, log_delta: float
    ) -> tuple[Floats, Floats]:
        """Return the population's interval, when the holdout's value is between two bounds."""
        return sensitive_interval(lowest, highest, self.value_range, n_rows, log_delta)


class SensitiveQuery(_Query):
    """A function of a table that no single row can move by more than 1/n of its range.

    A plain function given to a mechanism is taken as one of these, with values in [0, 1]. The
    sensitivity is **your promise**, and cannot be checked. For a mean over rows, prefer
    :class:`StatisticalQuery`, which enforces it and gets narrower intervals. An interval is for
    the function's expected value on a fresh table of the holdout's size.

    Parameters
    ----------
    function : callable
        From a table to a number, or to a vector of numbers that are each such a query.
    value_range : (float, float), default=(0.0, 1.0)
        Bounds on the result. Replacing one of ``n`` rows may move it by ``(high - low) / n``, so
        a wider range declares a larger sensitivity. On the holdout, a result that is outside the
        range or not finite is a failure.
    """

    def __call__(self, table: Any) -> Any:
        """Return the query's value on a table that you hold."""
        return _numbers(self.function(table)).astype(np.float64)[()]


class StatisticalQuery(_Query):
    """The mean of a function of one row.

    Parameters
    ----------
    function : callable
        From a table of ``n`` rows to ``n`` values, or to an array of shape ``(n, k)`` for a vector
        of ``k`` queries. Each row's value must depend on that row alone.
    value_range : (float, float), default=(0.0, 1.0)
        Each row's value is clipped to this range, infinities too, and the interval is for the
        mean of the clipped values. On the holdout, a NaN is a failure.
    """

    def __call__(self, table: Any) -> Any:
        """Return the mean of the clipped values on a table that you hold."""
        return _mean(self._confined(_numbers(self.function(table)))[0])[()]

    def _confined(self, rows: Any) -> tuple[Any, bool]:
        """Return the rows within the range, and whether any was outside it or NaN."""
        low, high = self.value_range
        # Two passes that allocate nothing are quicker than clipping.
        if not rows.size or (rows.min() >= low and rows.max() <= high):
            return rows, False
        return np.clip(rows, low, high), True

    def _interval(
        self, lowest: Floats, highest: Floats, n_rows: int, log_delta: float
    ) -> tuple[Floats, Floats]:
        return mean_interval(lowest, highest, self.value_range, n_rows, log_delta)


class CountingQuery(StatisticalQuery):
    """The share of rows that meet a condition, such as an accuracy.

    It is a :class:`StatisticalQuery` with the narrowest intervals: exact binomial ones.

    Parameters
    ----------
    function : callable
        From a table of ``n`` rows to ``n`` truth values, or to an array of shape ``(n, k)`` for a
        vector of ``k`` queries. Each row's value must depend on that row alone. On the holdout, a
        value other than True, False, 1 or 0 is a failure.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__(function)

    def _confined(self, rows: Any) -> tuple[Any, bool]:
        if rows.dtype.kind == "b" or (is_binary := (rows == 0) | (rows == 1)).all():
            return rows, False
        return np.where(is_binary, rows, np.nan), True

    def _radius(self, n_rows: int, log_delta: float) -> float:
        return count_radius(n_rows, log_delta)

    def _interval(
        self, lowest: Floats, highest: Floats, n_rows: int, log_delta: float
    ) -> tuple[Floats, Floats]:
        return count_interval(lowest, highest, n_rows, log_delta)


Query = SensitiveQuery | StatisticalQuery
QueryLike = Query | Callable[[Any], Any]


def as_query(query: QueryLike) -> Query:
    return query if isinstance(query, Query) else SensitiveQuery(query)


def span_of(query: Query) -> float:
    return query.value_range[1] - query.value_range[0]


def shape_of(size: int | None) -> Shape:
    """Return the shape of a result that is declared by its size."""
    return () if size is None else checked_shape((whole_number("size", size),), "size")


def checked_shape(shape: Shape, origin: str) -> Shape:
    if len(shape) > 1 or not 0 < math.prod(shape) <= MAX_VECTOR_SIZE:
        raise HoldoutMisuseError(
            f"The {origin} must make one number or a vector of 1 to {MAX_VECTOR_SIZE:,} numbers; "
            f"got shape {shape}."
        )
    return shape


def open_rows(query: StatisticalQuery, table: Table, role: str) -> Any:
    """Return the clipped value of each row of a table that is no secret."""
    rows, was_clipped = _row_values(query, table)
    checked_shape(rows.shape[1:], "query")
    if was_clipped:
        if np.isnan(rows).any():
            raise HoldoutMisuseError(
                f"The query gave NaN on the {role}, or a CountingQuery gave other values than 0 "
                "and 1. Say in the query what such a row counts as. Nothing was charged."
            )
        warnings.warn(
            f"The query left value_range={query.value_range} on the {role}. Values are clipped, "
            "and the answer is for the clipped mean. Widen value_range, or clip in the query.",
            HoldoutWarning,
            stacklevel=4,
        )
    return rows


def training_values(query: Query, train: Table) -> Floats:
    """Return the query's value on the training rows, where errors may speak freely."""
    if isinstance(query, StatisticalQuery):
        values = _mean(open_rows(query, train, "training rows"))
    else:
        values = np.asarray(query(train.lend()))
        checked_shape(values.shape, "query")
        if values.shape == (train.n_rows,) and _gives_one_value_per_row(query, train):
            raise HoldoutMisuseError(
                "The query returns one value per row, which would reveal the holdout's rows. To "
                "ask for their mean, wrap it in StatisticalQuery. Nothing was charged."
            )
    return in_range(values, query, "value on the training rows")


def in_range(values: Floats, query: Query, role: str) -> Floats:
    """Return values that are no secret, clipped; refuse any that rounding does not explain."""
    if not (allowed := _allowed(values, query)).all():
        raise HoldoutMisuseError(
            f"The {role} is {values[~allowed].flat[0]}, which is not within the query's "
            f"value_range={query.value_range}. Declare the range with SensitiveQuery or "
            "StatisticalQuery. Nothing was charged."
        )
    return np.asarray(np.clip(values, *query.value_range))


def sealed_values(query: Query, holdout: Table, shape: Shape) -> Floats:
    """Return the holdout's values in order, up to the first that fails.

    The shape is fixed beforehand and any other is a failure, since a length can leak too.
    """

    def compute() -> Floats | None:
        if isinstance(query, StatisticalQuery):
            values = _mean(_row_values(query, holdout)[0])
        else:
            values = np.asarray(query(holdout.lend()))
        if values.shape != shape:
            return None
        values = values.ravel()
        return np.clip(values[: count_leading(_allowed(values, query))], *query.value_range)

    values = run_withheld(compute)
    return np.empty(0) if values is None else values


def sealed_rows(query: StatisticalQuery, holdout: Table, shape: Shape) -> Any:
    """Return each query's clipped values on the holdout's rows, up to the first that fails."""

    def compute() -> Any:
        rows = _row_values(query, holdout)[0]
        if rows.shape[1:] != shape:
            return None
        columns = rows.reshape(len(rows), -1).T
        return columns[: count_leading(~np.isnan(columns).any(axis=1))]

    columns = run_withheld(compute)
    return np.empty((0, holdout.n_rows)) if columns is None else columns


def count_leading(flags: Any) -> int:
    """Return the number of true flags before the first false one."""
    return len(flags) if flags.all() else int(flags.argmin())


def _allowed(values: Floats, query: Query) -> Any:
    low, high = query.value_range
    slack = _ROUNDING * (high - low)
    return np.asarray((values >= low - slack) & (values <= high + slack))


def _gives_one_value_per_row(query: SensitiveQuery, train: Table) -> bool:
    """Tell a vector that happens to be as long as the table from one that follows its length."""
    n_rows = min(train.n_rows - 1, 7)
    return n_rows > 0 and run_withheld(lambda: query(train.head(n_rows).lend()).shape) == (n_rows,)


def _row_values(query: StatisticalQuery, table: Table) -> tuple[Any, bool]:
    rows = _numbers(query.function(table.lend()))
    if rows.shape[:1] != (table.n_rows,):
        raise HoldoutMisuseError(
            f"A StatisticalQuery must return one value, or one vector, for each of the "
            f"{table.n_rows} rows; got shape {rows.shape}. Leave the averaging to it."
        )
    return query._confined(rows)


def _numbers(result: Any) -> Any:
    if isinstance(result, np.ma.MaskedArray):
        result = np.ma.filled(result.astype(np.float64), np.nan)
    array = np.asarray(result)
    if array.dtype.kind not in "biufO":
        raise HoldoutMisuseError(f"A query must return real numbers; got dtype {array.dtype}.")
    return array.astype(np.float64) if array.dtype.kind == "O" else array


def _mean(rows: Any) -> Floats:
    return np.asarray(rows.mean(axis=0, dtype=np.float64))
