"""The kinds of query, and how one is run on open or on sealed rows."""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from narwhals.dependencies import (
    get_pandas,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
)
from scipy import sparse

from skholdout._intervals import (
    Floats,
    count_interval,
    count_radius,
    relative_entropy_interval,
    sensitive_interval,
    sensitive_radius,
)
from skholdout._pickling import StablePickle
from skholdout._rows import Rows
from skholdout._validation import finite_number, whole_number
from skholdout._withheld import run_withheld
from skholdout.exceptions import HoldoutMisuseError, HoldoutWarning, InvalidParameterError
from skholdout.mechanisms._tables import as_rows, as_table

MAX_VECTOR_SIZE = 10**7

Shape = tuple[int, ...]
Labels = list[str] | None
"""The names of a vector's members, where it has any."""

# Enough for a mean of single-precision values that lands just past the end of its range.
_ROUNDING = 1e-6

_BOTH_ENDS = math.log(2)
_known_count_radius = functools.lru_cache(maxsize=4096)(count_radius)

# Small enough to be clipped and summed without leaving the processor's cache.
_BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class _Query(StablePickle):
    function: Callable[[Any], Any]
    _: KW_ONLY
    value_range: tuple[float, float] = (0.0, 1.0)
    _is_declared: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InvalidParameterError(
                f"A query must be a function of a table; got {type(self.function).__name__}."
            )
        if np.shape(self.value_range) != (2,):
            raise InvalidParameterError(
                f"value_range must be a pair (low, high); got {self.value_range!r}."
            )
        low, high = (finite_number("Each end of value_range", end) for end in self.value_range)
        if not 0 < high - low < math.inf:
            raise InvalidParameterError(
                f"value_range must have low < high; got {self.value_range!r}."
            )
        object.__setattr__(self, "value_range", (low, high))

    def _radius(self, n_rows: int, log_level: float) -> float:
        """Return the most that ``_interval`` adds on either side."""
        return (self.value_range[1] - self.value_range[0]) * sensitive_radius(
            n_rows, log_level + _BOTH_ENDS
        )

    def _interval(
        self, lowest: Floats, highest: Floats, n_rows: int, log_level: float
    ) -> tuple[Floats, Floats]:
        """Bound the population's value from bounds on the holdout's, each end at this level."""
        return sensitive_interval(lowest, highest, self.value_range, n_rows, log_level + _BOTH_ENDS)


class SensitiveQuery(_Query):
    """A function of a table that no single row can move by more than 1/n of its range.

    The sensitivity is **your promise**, and cannot be checked: a median, or a mean within a group,
    breaks it. A plain function is answered as one of these with values in [0, 1], but with
    ``guaranteed=False``, since nothing was promised. For a mean over rows, prefer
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

    See Also
    --------
    StatisticalQuery : A mean over rows, whose sensitivity needs no promise.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import SensitiveQuery
    >>> distinct = SensitiveQuery(lambda rows: len(set(rows)) / len(rows))
    >>> float(distinct(np.array([3, 3, 5, 8])))
    0.75
    """

    def __call__(self, table: Any) -> Any:
        """Return the query's value on a table that you hold.

        Parameters
        ----------
        table : array, sparse matrix, DataFrame, Series, or a tuple of these
            Rows that are no secret. Nothing is charged.

        Returns
        -------
        float or ndarray
            One number, or one for each member of a vector.
        """
        return as_numbers(self.function(table)).astype(np.float64)[()]


class _PlainFunction(SensitiveQuery):
    _is_declared = False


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

    See Also
    --------
    CountingQuery : The same for truth values, with narrower intervals.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import StatisticalQuery
    >>> age = StatisticalQuery(lambda rows: rows, value_range=(0, 100))
    >>> float(age(np.array([20, 30, 130])))
    50.0
    """

    def __call__(self, table: Any) -> Any:
        """Return the mean of the clipped values on a table that you hold.

        Parameters
        ----------
        table : array, sparse matrix, DataFrame, Series, or a tuple of these
            Rows that are no secret. Nothing is charged.

        Returns
        -------
        float or ndarray
            One number, or one for each member of a vector.
        """
        return self._mean(as_numbers(self.function(table)))[0][()]

    def _mean(self, rows: Any) -> tuple[Floats, bool]:
        """Return the mean of the confined rows, and whether any had to be confined."""
        if not rows.ndim:
            raise HoldoutMisuseError("A StatisticalQuery must return one value for each row.")
        by_columns = rows.ndim == 2 and rows.flags.f_contiguous
        lines = rows.T if by_columns else rows
        step = max(1, _BLOCK_CELLS * len(lines) // max(rows.size, 1))
        total, any_confined = np.zeros(rows.shape[1:]), False
        for start in range(0, len(lines), step):
            block, confined = self._confined(lines[start : start + step])
            any_confined |= confined
            if by_columns:
                total[start : start + step] = block.sum(axis=1, dtype=np.float64)
            else:
                total += block.sum(axis=0, dtype=np.float64)
        return np.asarray(total / len(rows)), any_confined

    def _confined(self, rows: Any) -> tuple[Any, bool]:
        """Return the rows within the range, and whether any was outside it or NaN."""
        low, high = self.value_range
        # Two passes that allocate nothing are quicker than clipping.
        if not rows.size or (rows.min() >= low and rows.max() <= high):
            return rows, False
        return np.clip(rows, low, high), True

    def _interval(
        self, lowest: Floats, highest: Floats, n_rows: int, log_level: float
    ) -> tuple[Floats, Floats]:
        return relative_entropy_interval(
            lowest, highest, self.value_range, n_rows, log_level + _BOTH_ENDS
        )


class CountingQuery(StatisticalQuery):
    """The share of rows that meet a condition, such as an accuracy.

    It is a :class:`StatisticalQuery` with the narrowest intervals: exact binomial ones.

    Parameters
    ----------
    function : callable
        From a table of ``n`` rows to ``n`` truth values, or to an array of shape ``(n, k)`` for a
        vector of ``k`` queries. Each row's value must depend on that row alone. On the holdout, a
        value other than True, False, 1 or 0 is a failure.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import CountingQuery
    >>> over = CountingQuery(lambda ages: ages[:, None] > [25, 50])
    >>> over(np.array([20, 30, 40, 60]))
    array([0.75, 0.25])
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__(function)

    def _confined(self, rows: Any) -> tuple[Any, bool]:
        if rows.dtype.kind == "b" or (is_binary := (rows == 0) | (rows == 1)).all():
            return rows, False
        return np.where(is_binary, rows, np.nan), True

    def _radius(self, n_rows: int, log_level: float) -> float:
        # A right guess hardly moves the level, so one that is rounded down is usually known.
        log_delta = math.floor(32 * log_level) / 32 + _BOTH_ENDS
        # At levels over a half, an exact bound would lie on the wrong side of its count.
        return _known_count_radius(n_rows, min(log_delta, 0.0))

    def _interval(
        self, lowest: Floats, highest: Floats, n_rows: int, log_level: float
    ) -> tuple[Floats, Floats]:
        return count_interval(lowest, highest, n_rows, log_level + _BOTH_ENDS)


Query = SensitiveQuery | StatisticalQuery
QueryLike = Query | Callable[[Any], Any]


def as_query(query: QueryLike) -> Query:
    return query if isinstance(query, Query) else _PlainFunction(query)


def span_of(query: Query) -> float:
    return query.value_range[1] - query.value_range[0]


def as_numbers(result: Any) -> Any:
    if isinstance(result, np.ma.MaskedArray):
        result = np.ma.filled(result.astype(np.float64), np.nan)
    array = np.asarray(result.toarray() if sparse.issparse(result) else result)
    if array.dtype.kind not in "biufO":
        raise HoldoutMisuseError(f"A query must return real numbers; got dtype {array.dtype}.")
    if array.dtype.kind != "O":
        return array
    if pandas := get_pandas():
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise HoldoutMisuseError(
            f"A query must return real numbers; got {type(result).__name__} ({error}). Compare "
            "text with a value, and evaluate an expression on the table, as in rows.select(...)."
        ) from None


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


def universe_rows(query: StatisticalQuery, universe: Rows) -> tuple[Any, Labels]:
    """Return the clipped value of each possible row, and the labels of a vector."""
    rows, labels = _evaluate(query, universe)
    rows, was_confined = query._confined(rows)
    checked_shape(rows.shape[1:], "query")
    if was_confined:
        _report_confined(rows, query, "universe")
    return rows, labels


def training_values(query: Query, train: Rows) -> tuple[Floats, Labels]:
    """Return the query's value and labels on the training rows, where errors may speak freely."""
    values, labels = _evaluate(query, train)
    if isinstance(query, StatisticalQuery):
        values, was_confined = query._mean(values)
        checked_shape(values.shape, "query")
        if was_confined:
            _report_confined(values, query, "training rows")
    else:
        checked_shape(values.shape, "query")
        if values.shape == (len(train),) and _gives_one_value_per_row(query, train):
            raise HoldoutMisuseError(
                "The query returns one value per row, which would reveal the holdout's rows. To "
                "ask for their mean, wrap it in StatisticalQuery. Nothing was charged."
            )
    return in_range(values, query, "value on the training rows"), labels


def in_range(values: Floats, query: Query, role: str) -> Floats:
    """Return values that are no secret, clipped; refuse any that rounding does not explain."""
    if not (allowed := _allowed(values, query)).all():
        raise HoldoutMisuseError(
            f"The {role} is {values[~allowed].flat[0]}, which is not within the query's "
            f"value_range={query.value_range}. Declare the range with SensitiveQuery or "
            "StatisticalQuery. Nothing was charged."
        )
    return np.asarray(np.clip(values, *query.value_range))


def sealed_values(query: Query, shape: Shape, labels: Labels, holdout: Rows) -> Floats:
    """Return the holdout's values in order, up to the first that fails.

    The shape is fixed beforehand and any other is a failure, since a length can leak too.
    """
    values, found = _evaluate(query, holdout)
    if isinstance(query, StatisticalQuery):
        values = query._mean(values)[0]
    if values.shape != shape:
        return np.empty(0)
    values = values.ravel()
    if labels is not None and found is not None and found != labels:
        # value_counts and get_dummies take their members, and their order, from the rows.
        positions = {label: position for position, label in enumerate(found)}
        if len(positions) < len(found):
            return np.empty(0)
        values = values[[positions[label] for label in labels]]
    return np.asarray(np.clip(values[: count_leading(_allowed(values, query))], *query.value_range))


def sealed_rows(query: StatisticalQuery, shape: Shape, holdout: Rows) -> Any:
    """Return each query's clipped values on the holdout's rows, up to the first that fails."""
    rows = query._confined(_evaluate(query, holdout)[0])[0]
    if rows.shape[1:] != shape:
        return np.empty(0)
    columns = rows.reshape(len(rows), -1).T
    return columns[: count_leading(~np.isnan(columns).any(axis=1))]


def count_leading(flags: Any) -> int:
    """Return the number of true flags before the first false one."""
    return len(flags) if flags.all() else int(flags.argmin())


def index_labels(vector: Any) -> Labels:
    """Return the index of a pandas Series, unless it merely numbers the members."""
    if not is_pandas_series(vector):
        return None
    index = vector.index
    is_numbering = isinstance(index, get_pandas().RangeIndex)
    return None if is_numbering else [str(label) for label in index]


def _allowed(values: Floats, query: Query) -> Any:
    low, high = query.value_range
    slack = _ROUNDING * (high - low)
    return np.asarray((values >= low - slack) & (values <= high + slack))


def _gives_one_value_per_row(query: SensitiveQuery, train: Rows) -> bool:
    """Tell a vector that happens to be as long as the table from one that follows its length."""
    n_rows = min(len(train) - 1, 7)
    head = as_rows(as_table(train), "table", np.arange(n_rows))
    return n_rows > 0 and run_withheld(lambda: query(as_table(head)).shape) == (n_rows,)


def _evaluate(query: Query, table: Rows) -> tuple[Any, Labels]:
    """Return the function's result as numbers, a statistical query's not yet averaged."""
    result, n_rows = query.function(as_table(table)), len(table)
    rows = as_numbers(result)
    if isinstance(query, SensitiveQuery):
        return rows.astype(np.float64), index_labels(result)
    if rows.shape[:1] != (n_rows,):
        raise HoldoutMisuseError(
            f"A StatisticalQuery must return one value, or one vector, for each of the "
            f"{n_rows} rows; got shape {rows.shape}. Leave the averaging to it."
        )
    is_frame = is_pandas_dataframe(result) or is_polars_dataframe(result)
    return rows, [str(name) for name in result.columns] if is_frame else None


def _report_confined(values: Any, query: Query, role: str) -> None:
    if np.isnan(values).any():
        raise HoldoutMisuseError(
            f"The query gave NaN on the {role}, or a CountingQuery gave other values than 0 and "
            "1. Say in the query what such a row counts as. Nothing was charged."
        )
    warnings.warn(
        f"The query left value_range={query.value_range} on the {role}. Values are clipped, and "
        "the answer is for the clipped mean. Widen value_range, or clip in the query.",
        HoldoutWarning,
        stacklevel=5,
    )
