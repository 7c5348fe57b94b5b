"""What users ask of a summary, and what they get back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import nan
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from skholdout._pickling import StablePickle
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arrays import Ints
from skholdout.marginals._data import as_container
from skholdout.marginals._domain import ColumnDomain, Profile
from skholdout.marginals._inference import Mask, Selection
from skholdout.marginals._measure import Release, group_rows
from skholdout.marginals._summary._cell_sets import Between, Not, cells_of, is_collection, mask_of

Number = TypeVar("Number", float, NDArray[np.float64])


@dataclass(frozen=True)
class Estimate(StablePickle, Generic[Number]):
    """A share, a mean or a quantile, or an array of them. It unpacks as ``value, low, high``.

    Attributes
    ----------
    value : float or ndarray
        The best estimate. It lies between `low` and `high`.
    low, high : float or ndarray
        An interval that holds the true value: for all queries at once, unless it was asked for
        with ``simultaneous=False``.
    linear : float or ndarray
        The raw estimate, which may lie outside 0 to 1. Up to the release's degree its noise
        averages zero, so this is the one to average over several releases.
    standard_error : float or ndarray
        The standard deviation of the noise in `linear`. It leaves out the bias of a query beyond
        the degree. It is nan for a rate beyond the degree and for numbers that are read from bins.

    See Also
    --------
    MarginalSummary.query : Returns an estimate.

    Examples
    --------
    >>> from skholdout import PrivateMarginalsTransformer
    >>> summary = PrivateMarginalsTransformer(domain=[0, 1]).fit([[0], [1]] * 5_000).summary_
    >>> value, low, high = summary.query({0: 1})
    >>> low <= value <= high
    True
    """

    value: Number
    low: Number
    high: Number
    linear: Number
    standard_error: Number = nan  # type: ignore[assignment]  # Old pickles have none.

    def __iter__(self) -> Iterator[Number]:
        return iter((self.value, self.low, self.high))


def complement(share: Estimate) -> Estimate:
    """Return the estimate of all the other rows."""
    value, low, high = share
    return Estimate(1 - value, 1 - high, 1 - low, 1 - share.linear, share.standard_error)


@dataclass(frozen=True)
class Queries:
    """Queries of equal length, one a row, each with its literals in ascending column order."""

    sets: Ints
    cells: Ints
    negated: NDArray[np.bool_]

    def take(self, rows: Any) -> "Queries":
        return Queries(self.sets[rows], self.cells[rows], self.negated[rows])


def column_names(release: Release) -> tuple[Any, ...]:
    """Return the names of the features, and then of the target if there is one."""
    target = () if release.target_name is None else (release.target_name,)
    return (*release.domain.names, *target)


def position_of(release: Release, name: Any) -> int:
    """Return a column's position. The target also answers to "y", unless a feature does."""
    domain = release.domain
    is_target = isinstance(name, str) and name in (release.target_name, "y")
    if is_target and domain.target is not None and name not in domain.names:
        return len(domain.names)
    return domain.position(name)


def read_columns(release: Release, columns: Any) -> Ints:
    """Return the positions of a table's columns, in the order given."""
    if isinstance(columns, str | int | np.integer):
        columns = [columns]
    if isinstance(columns, Mapping | set | frozenset) or not hasattr(columns, "__len__"):
        raise InvalidParameterError(f"`columns` must be a list of column names, not {columns!r}.")
    if len(columns) == 0:
        raise InvalidParameterError("`columns` is empty. Name at least one column.")
    positions = np.array([position_of(release, name) for name in columns])
    require_answerable(release, np.sort(positions)[None])
    return positions


def read_selection(release: Release, literals: Any, what: str = "A query") -> dict[int, Mask]:
    """Return the cells that a mapping from columns to values names, for ascending columns."""
    if not isinstance(literals, Mapping) or not literals:
        raise InvalidParameterError(
            f"{what} maps at least one column to a value, like {{'sex': 'F', 'smoker': 1}}, "
            f"not {literals!r}."
        )
    positions = [position_of(release, name) for name in literals]
    require_answerable(release, np.sort(positions)[None])
    selection = {}
    for column, value in sorted(zip(positions, literals.values(), strict=True)):
        with _naming_column(release, column):
            selection[column] = mask_of(*_described(release, column), value)
    return selection


def nest(release: Release, event: Selection, given: Selection) -> tuple[Selection, Selection]:
    """Return the rows that meet both, and those that meet ``given``, on all their columns."""
    columns = sorted({*event, *given})
    require_answerable(release, np.array([columns]))
    inner, outer = {}, {}
    for column in columns:
        every = np.ones(release.plan.workload.sizes[column], dtype=bool)
        asked, outer[column] = event.get(column, every), given.get(column, every)
        among = outer[column]
        if among is not None and not among.any():
            name = column_names(release)[column]
            raise InvalidParameterError(f"`given` leaves no cell of {name!r}, so it has no rows.")
        inner[column] = None if asked is None or among is None else asked & among
    return inner, outer


def read_batch(release: Release, columns: Any, values: Any, negated: Any) -> Queries:
    """Return many queries, given as arrays with one row each."""
    labels = [label for label in getattr(values, "columns", ()) if isinstance(label, str)]
    columns, values, negated = _as_array(columns), _as_array(values), np.asarray(negated)
    names = columns.tolist() if columns.ndim == 1 else labels
    if names != labels and sorted(map(repr, names)) == sorted(map(repr, labels)):
        raise InvalidParameterError(
            f"`values` is read by position, but has the columns {labels} where `columns` has "
            f"{names}. Put them in the same order."
        )
    if values.ndim != 2 or values.shape[1] == 0:
        raise InvalidParameterError(
            "`values` must have one row per query and one column per literal, but its shape is "
            f"{values.shape}. Send queries of different lengths in separate batches."
        )
    kinds = set(map(type, values.ravel().tolist())) if values.dtype.kind == "O" else set()
    if Not in kinds:
        raise InvalidParameterError(
            "In a batch, mark literals in `negated` instead of wrapping them in Not."
        )
    if any(issubclass(kind, Between) or is_collection(kind) for kind in kinds):
        raise InvalidParameterError("A batch takes single values. Use `query` for sets and ranges.")
    if negated.dtype != bool:
        raise InvalidParameterError(f"`negated` must hold booleans, not {negated.dtype}.")
    if columns.dtype.kind == "O":
        names = columns.ravel().tolist()
        if not all(issubclass(kind, str | int | np.integer) for kind in set(map(type, names))):
            raise InvalidParameterError(
                "`columns` must hold column names or positions, as many in each row."
            )
        known = {name: position_of(release, name) for name in set(names)}
        positions = np.fromiter(map(known.__getitem__, names), np.int64, len(names))
    else:
        distinct, places = np.unique(columns, return_inverse=True)
        positions = np.array([position_of(release, name) for name in distinct.tolist()], np.int64)
        positions = positions[places]
    try:
        sets = np.broadcast_to(positions.reshape(columns.shape), values.shape)
        negated = np.broadcast_to(negated, values.shape)
    except ValueError:
        raise InvalidParameterError(
            f"`columns` has shape {columns.shape} and `negated` {negated.shape}. Each must match "
            f"`values`, {values.shape}, or be one row that serves for all queries."
        ) from None
    return _sorted_queries(release, sets, values, negated)


def _as_array(items: Any) -> np.ndarray:
    if len(getattr(items, "columns", ())):
        # A frame would cast its columns to one type, and a float32 could then cross a bin's edge.
        table = as_container(items)
        columns = table.columns(range(table.width))
        if len({c.values.dtype for c in columns}) == 1 and all(c.index is None for c in columns):
            return np.column_stack([column.values for column in columns])
        return np.column_stack([c.by_row(np.fromiter(c.values, object), None) for c in columns])
    # Left to itself, numpy would turn [1, "a"] into two strings.
    return np.asarray(items, dtype=None if hasattr(items, "__array__") else object)


def _sorted_queries(release: Release, sets: Ints, values: np.ndarray, negated: Any) -> Queries:
    order = np.argsort(sets, axis=1)
    require_answerable(release, np.take_along_axis(sets, order, axis=1))
    cells = _cells(release, sets.ravel(), values.ravel()).reshape(sets.shape)
    rows = np.arange(len(sets))[:, None]
    return Queries(sets[rows, order], cells[rows, order], negated[rows, order])


def _cells(release: Release, columns: Ints, values: np.ndarray) -> Ints:
    cells = np.empty(len(values), dtype=np.int64)
    for (column,), rows in group_rows(columns[:, None]):
        with _naming_column(release, column):
            cells[rows] = cells_of(*_described(release, column), values[rows])
    return cells


def _described(release: Release, column: int) -> tuple[ColumnDomain, Profile]:
    return release.domain.with_target[column], release.domain.profile(column)


@contextmanager
def _naming_column(release: Release, column: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidParameterError(f"Column {column_names(release)[column]!r}: {error}") from None


def require_answerable(release: Release, sets: Ints) -> None:
    """Refuse rows of ascending columns that the release does not cover."""
    workload, names = release.plan.workload, column_names(release)
    repeated = (sets[:, 1:] == sets[:, :-1]).any(axis=1)
    wrong = repeated | ~workload.answers(sets)
    if not wrong.any():
        return
    first = wrong.argmax()
    columns = [names[column] for column in sets[first]]
    if repeated[first]:
        raise InvalidParameterError(f"A column may be named only once, but got {columns}.")
    if workload.named is not None:
        raise InvalidParameterError(
            f"The columns {columns} lie in none of the released `marginals`. Add them there and "
            "fit again."
        )
    raise InvalidParameterError(
        f"This summary answers at most {workload.order} columns at a time, but got {columns}. "
        "Fit again with a higher `order`."
    )
