"""Point estimates joined to their intervals, for batches of tables and of queries."""

from collections.abc import Callable, Iterator
from math import log, prod
from typing import Any

import numpy as np

from skholdout._validation import log_error_rate
from skholdout.marginals._arrays import Floats, Ints, Shape
from skholdout.marginals._inference import (
    Intervals,
    KnownParts,
    LinearInterval,
    Literals,
    RefinedIntervals,
    TableEstimator,
    confine,
    maximum_entropy,
)
from skholdout.marginals._measure import (
    ErrorModel,
    Release,
    distinct_rows,
    group_rows,
)
from skholdout.marginals._summary._queries import Estimate, Queries, complement

MAX_TABLE_CELLS = 2**23
_BATCH_CELLS = 2**18
# A query on a larger table is estimated from the table of its literals alone.
_MAX_CELLS_PER_QUERY = 2**20


class Answers:
    """Answers from one release, at one confidence level.

    Unless ``simultaneous``, an interval on a measured set has that level by itself.
    """

    def __init__(
        self,
        release: Release,
        estimator: TableEstimator,
        confidence_level: float,
        simultaneous: bool = True,
    ) -> None:
        self._release, self._estimator = release, estimator
        self._workload, self._sizes = release.plan.workload, release.plan.lattice.sizes
        self.model = ErrorModel(release.plan, release.planned_rows, confidence_level)
        self._known_parts, self._refined = KnownParts(), None
        if release.refinement is not None:
            self._refined = RefinedIntervals(release, self.model, confidence_level)
        self._single_nats = None if simultaneous else log(2) - log_error_rate(confidence_level)

    def single_nats(self, columns: Ints) -> float | None:
        """Return the level of one tail, if an interval on these columns stands by itself."""
        measured = self._workload.count_features(columns) <= self._release.plan.degree
        return self._single_nats if measured else None

    def error_bound(self, order: int, r: int | None = None, negated: bool = True) -> float:
        """Bound the values of queries, as ``ErrorModel.error_bound`` does, with the refinement."""
        rows, degree = self._release.noisy_rows, self._release.plan.degree
        bound = self.model.error_bound(rows, order, r, negated)
        if self._refined is None or order <= degree or r not in (None, 1):
            return bound
        # A disjunction is one less the conjunction of the negated literals.
        refined = self._refined.error_bound(order, negated or r == 1)
        return min(bound, max(refined, self.model.error_bound(rows, degree, r, negated)))

    def tables(self, sets: Ints) -> Estimate:
        """Estimate every cell of sets of one shape, with the batch on the last axis."""
        shape = tuple(self._sizes[sets[0]].tolist())
        if prod(shape) > MAX_TABLE_CELLS:
            raise ValueError(
                f"The table would have {prod(shape):,} cells, and the limit is "
                f"{MAX_TABLE_CELLS:,}. Ask for fewer columns, or `query` single cells."
            )
        cells = [grid[..., None] for grid in np.indices(shape, sparse=True)]
        interval = self._bound(len(shape), sets, cells, [False] * len(shape))
        bound = self.error_bound(self._workload.count_features(sets[0]), negated=False)
        value, low, high = self._estimator.tables(sets), interval.low, interval.high
        if not _is_allowed(value, interval, bound):
            value = confine(value, low, high)
            if not self._estimator.pools:  # The bound would pull those back into the noise.
                value = confine(value, *_allowed(interval, bound))
            # This widens an interval only if one has failed, since the true table sums to 1.
            low, high = np.minimum(low, value), np.maximum(high, value)
        return Estimate(value, low, high, interval.linear, interval.standard_error)

    def at_least(self, r: int, queries: Queries) -> Estimate:
        """Estimate the share of rows that meet ``r`` or more literals of each query."""
        count, k = queries.sets.shape
        if r == 1 < k:
            none = self.at_least(k, Queries(queries.sets, queries.cells, ~queries.negated))
            return complement(none)
        answer = Estimate(*np.empty((5, count)))
        has_target = queries.sets[:, -1:] >= self._workload.n_features
        for (target,), rows in group_rows(has_target.astype(np.int64)):
            batch = queries.take(rows)
            interval = self._intervals(r, batch)
            value = interval.linear.copy()
            if 2**k <= _MAX_CELLS_PER_QUERY:
                enough = np.bitwise_count(np.arange(2**k)) >= r
                for part, patterns in self._patterns(batch):
                    value[part] = patterns.reshape(2**k, -1)[enough].sum(axis=0)
            plain, negated = (
                self.error_bound(k - target, None if r == k else r, flag) for flag in (False, True)
            )
            # A negated literal on a binary column names its other cell.
            is_negated = (batch.negated & (self._sizes[batch.sets] != 2)).any(axis=1)
            value = np.clip(value, *_allowed(interval, np.where(is_negated, negated, plain)))
            answer.value[rows], answer.linear[rows] = value, interval.linear
            answer.low[rows], answer.high[rows] = interval.low, interval.high
            answer.standard_error[rows] = interval.standard_error
        return answer

    def _intervals(self, r: int, queries: Queries) -> LinearInterval:
        lattice, k = self._release.plan.lattice, queries.sets.shape[1]
        residuals_per_query = min(2**k, len(lattice))
        parts = []
        for rows in batches(np.arange(len(queries.sets)), residuals_per_query // 8):
            part = queries.take(rows)
            parts.append(self._bound(r, part.sets, list(part.cells.T), list(part.negated.T)))
        return LinearInterval(*np.concatenate(parts, axis=1))

    def _bound(self, r: int, sets: Ints, cells: list[Ints], negated: list[Any]) -> LinearInterval:
        literals, nats = Literals(self._release, sets, cells), self.single_nats(sets[0])
        known = self._known_parts if len(literals.shape) > 1 else None
        interval = Intervals(self._release, self.model, literals, nats, known).at_least(r, negated)
        measured = self._workload.count_features(sets[0]) <= self._release.plan.degree
        if self._refined is None or measured or r < len(cells):
            return interval
        return self._refined.narrow(interval, sets, cells, negated)

    def _patterns(self, queries: Queries) -> Iterator[tuple[Ints, Floats]]:
        """Yield some queries' positions, and the shares of rows that fail or meet each literal.

        Queries on a measured table past the size limit are left out, and keep their linear value.
        """
        k = queries.sets.shape[1]
        for shape, rows in group_rows(self._sizes[queries.sets]):
            features = self._workload.count_features(queries.sets[rows[0]])
            measured = features <= self._release.plan.degree
            if measured and prod(shape) > MAX_TABLE_CELLS:
                continue
            if measured or prod(shape) <= _MAX_CELLS_PER_QUERY:
                for part, patterns in _collapsed(self._values, queries.take(rows), shape):
                    yield rows[part], patterns
                continue
            for part in batches(rows, 2**k):
                yield part, self._patterns_from_parts(queries.take(part), shape)

    def _patterns_from_parts(self, queries: Queries, shape: Shape) -> Floats:
        margins = {}
        for axes in self._estimator.measured_parts(queries.sets[0]):
            short = queries.take((slice(None), list(axes)))
            margins[axes] = np.empty((*[2] * len(axes), len(short.sets)))
            part_shape = tuple(shape[axis] for axis in axes)
            for rows, patterns in _collapsed(self._estimator.tables, short, part_shape):
                margins[axes][..., rows] = patterns
        return maximum_entropy((2,) * len(shape), margins)

    def _values(self, sets: Ints) -> Floats:
        # A long table's intervals cost far more than its values, and the query has its own.
        return self.tables(sets).value if sets.shape[1] <= 6 else self._estimator.tables(sets)


def _allowed(interval: LinearInterval, bound: Floats | float) -> tuple[Floats, Floats]:
    """Return the values in the interval that are within the error bound of all of it."""
    high = np.minimum(interval.high, interval.low + bound)
    return np.minimum(np.maximum(interval.low, interval.high - bound), high), high


def _is_allowed(value: Floats, interval: LinearInterval, bound: float) -> bool:
    gaps = (value - interval.low, interval.high - value)
    return all(gap.min() >= 0 and gap.max() <= bound for gap in gaps)


def batches(rows: Ints, cells_per_row: int) -> Iterator[Ints]:
    """Split ``rows`` into runs whose tables fit in the cache."""
    step = max(1, _BATCH_CELLS // max(cells_per_row, 1))
    for start in range(0, len(rows), step):
        yield rows[start : start + step]


def _collapsed(
    tables_of: Callable[[Ints], Floats], queries: Queries, shape: Shape
) -> Iterator[tuple[Ints, Floats]]:
    """Sum each query's table to two cells an axis: the literal fails, or is met."""
    distinct, places = distinct_rows(queries.sets)
    by_set = np.argsort(places, kind="stable")
    firsts = np.searchsorted(places[by_set], np.arange(len(distinct) + 1))
    for chosen in batches(np.arange(len(distinct)), prod(shape)):
        tables = tables_of(distinct[chosen])
        # With a total appended to an axis, "any other cell" is the total less one cell.
        for axis, size in enumerate(shape):
            if size != 2:
                tables = np.concatenate([tables, tables.sum(axis, keepdims=True)], axis)
        for rows in batches(by_set[firsts[chosen[0]] : firsts[chosen[-1] + 1]], 2 ** len(shape)):
            yield rows, _look_up(tables, places[rows] - chosen[0], queries.take(rows), shape)


def _look_up(tables: Floats, which: Ints, queries: Queries, shape: Shape) -> Floats:
    position: Any = 0
    for axis, (size, cells) in enumerate(zip(shape, queries.cells.T, strict=True)):
        other = 1 - cells if size == 2 else np.full_like(cells, size)
        position = position * tables.shape[axis] + np.stack([other, cells])
        position = position[..., None, :]
    patterns = tables.ravel()[position[..., 0, :] * tables.shape[-1] + which]
    for axis, (size, negated) in enumerate(zip(shape, queries.negated.T, strict=True)):
        if size != 2:
            others, named = np.moveaxis(patterns, axis, 0)
            np.maximum(others - named, 0, out=others)
        if negated.any():
            patterns = np.where(negated, np.flip(patterns, axis), patterns)
    return patterns
