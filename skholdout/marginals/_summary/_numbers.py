"""Means, sums and quantiles of a column of numbers. docs/proofs/questions.md has the proof."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations, pairwise
from math import log, prod
from typing import Any

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arrays import Floats
from skholdout.marginals._inference import (
    Mask,
    RatioNoise,
    Selection,
    simultaneous_nats,
    sum_within,
)
from skholdout.marginals._measure import SET_SHARE, SUM_STEPS, Release
from skholdout.marginals._summary._queries import Estimate, column_names, nest
from skholdout.marginals._summary._whole_table import WholeTable, widened

_MOST_THRESHOLDS = 64


class Numbers:
    """One column's numbers among the rows of a selection, clipped to the column's bounds.

    A result has an axis for each column that the selection takes cell by cell.
    """

    def __init__(self, answers: WholeTable, column: int, given: Selection) -> None:
        release = answers.release
        name, scale = column_names(release)[column], release.domain.scale(column)
        if scale is None:
            raise InvalidParameterError(
                f"The cells of {name!r} are not numbers or dates with a finite range. Fit again "
                "with Bins or PrivateBins() for it, or use `to_frame` for its categories."
            )
        if column in given and given[column] is None:
            raise InvalidParameterError(
                f"{name!r} cannot be grouped by itself. Use another column."
            )
        self._answers, self._column, self._given, self.scale = answers, column, given, scale
        self._present = scale.present
        _, self._outer = nest(release, {column: scale.present}, given)
        self._counted: Any = self._present & self._outer[column]
        self._outer = {**self._outer, column: self._counted}
        self._shares: dict[bytes, Estimate] = {}

    def count(self) -> Estimate:
        """Estimate the number of rows that have a number."""
        counted, other = (
            self._answers.count(self._outer),
            getattr(self.scale.cells, "other_cell", None),
        )
        if other is not None and self.scale.profile.type.kind not in (
            "boolean",
            "integer",
            "float",
        ):
            sure = self._counted & (np.arange(len(self._counted)) != other)  # The rest may be text.
            fewest = self._answers.count({**self._outer, self._column: sure}).low
            counted = replace(counted, low=np.minimum(fewest, counted.low))
        if self._measured is None:
            return counted
        (rows, margin, error), _ = self._measured
        most = rows + margin + self._answers.rates.n_left_out
        return _within(Estimate(rows, rows - margin, most, rows, error), counted)

    def mean(self) -> Estimate:
        from_cells = self._mean_of_cells()
        if self._measured is None:
            return from_cells
        (rows, rows_margin, rows_error), (total, margin, error) = self._measured
        low, high = self.scale.bounds
        centre, half = low / 2 + high / 2, high / 2 - low / 2
        fewest, most = np.maximum(rows - rows_margin, 1), np.maximum(rows + rows_margin, 1)
        ends = [(total + side * margin) / n for side in (-1, 1) for n in (fewest, most)]
        rounding = 1 / SUM_STEPS
        # The cells' mean is the prior, which matters only where the group is small.
        prior = (from_cells.value - centre) / half
        spread = np.maximum((from_cells.high - from_cells.low) / half / 8, rounding)
        variance, size = error**2 + (prior * rows_error) ** 2, np.maximum(rows, 1)
        value = prior + (total - prior * rows) * size / (size**2 + variance / spread**2)
        parts = value, np.min(ends, 0) - rounding, np.max(ends, 0) + rounding, total / size
        value, least, greatest, linear = (centre + half * part for part in parts)
        measured = Estimate(value, least, greatest, linear, half * np.sqrt(variance) / size)
        unseen = self._answers.unseen_among(rows - rows_margin)
        return _within(widened(measured, unseen, low, high), from_cells)

    def sum(self) -> Estimate:
        mean, count = self.mean(), self.count()
        with np.errstate(invalid="ignore"):
            ends = [
                np.nan_to_num(m * n, nan=0, posinf=np.inf, neginf=-np.inf)
                for m in (mean.low, mean.high)
                for n in (count.low, count.high)
            ]
        value, linear = mean.value * count.value, mean.linear * count.linear
        product = Estimate(value, np.min(ends, 0), np.max(ends, 0), linear, np.nan * value)
        if self._measured is None:
            return product
        (rows, rows_margin, rows_error), (total, margin, error) = self._measured
        (low, high), unseen = self.scale.bounds, self._answers.rates.n_left_out
        centre, half = low / 2 + high / 2, high / 2 - low / 2
        linear = centre * rows + half * total
        rounding = np.maximum(rows + rows_margin, 0) / SUM_STEPS
        reach = abs(centre) * rows_margin + half * (margin + rounding)
        least, most = linear - reach + unseen * min(low, 0), linear + reach + unseen * max(high, 0)
        error = np.hypot(centre * rows_error, half * error)
        return _within(Estimate(value, least, most, linear, error), product)

    def quantile(self, q: float) -> Estimate:
        lows, highs, (least, greatest) = self.scale.lows, self.scale.highs, self.scale.bounds
        shape = self._cell_shares.shape[:-1]
        low, high = np.full(shape, least), np.full(shape, greatest)
        for start in _thresholds(lows)[1:]:
            low = np.where(self._share(lows >= start).low > 1 - q, start, low)
        for end in _thresholds(highs)[-2::-1]:
            high = np.where(self._share(highs > end).high < 1 - q, end, high)
        # Rare numbers have no place in the order, and so are taken to be like the others.
        is_placed = self._present & (
            (lows > least) | (highs < greatest) | (self._present.sum() == 1)
        )
        order = np.flatnonzero(is_placed if is_placed.any() else self._present)
        order = order[np.argsort(lows[order], kind="stable")]
        value = np.empty(shape)
        for group in np.ndindex(shape):
            shares = self._cell_shares[group][order] + 1e-12
            ends = np.cumsum(shares / shares.sum())
            place = min(int(np.searchsorted(ends, q)), len(order) - 1)
            level = 1 - (ends[place] - q) * shares.sum() / shares[place]
            value[group] = self.scale.within(order[place], np.clip([level], 0, 1))[0]
        low, high = np.minimum(low, high), np.maximum(low, high)
        return Estimate(value.clip(low, high), low, high, value, np.nan * value)

    def _mean_of_cells(self) -> Estimate:
        """A mean is the least value, plus each further stretch times the share that reaches it."""
        lows, highs = self.scale.lows, self.scale.highs
        starts, ends = _thresholds(lows), _thresholds(highs)
        low: Any = starts[0]
        high: Any = ends[0]
        for before, start in pairwise(starts):
            low = low + (start - before) * self._share(lows >= start).low
        for before, end in pairwise(ends):
            high = high + (end - before) * self._share(highs > before).high
        value = self._cell_shares @ self.scale.means
        low, high = np.minimum(low, high) + 0 * value, np.maximum(low, high) + 0 * value
        return Estimate(np.clip(value, low, high), low, high, value, np.nan * value)

    def _share(self, cells: Mask) -> Estimate:
        """Estimate the share of the numbers that lie in some cells."""
        cells = cells & self._counted
        if (key := cells.tobytes()) not in self._shares:
            inner = {**self._outer, self._column: cells}
            self._shares[key] = self._answers.rate(inner, self._outer)
        return self._shares[key]

    @cached_property
    def _cell_shares(self) -> Floats:
        """The share of the numbers in each cell, along a last axis."""
        inner = {**self._outer, self._column: None}
        axis = [c for c, mask in inner.items() if mask is None].index(self._column)
        table = np.moveaxis(self._answers.kept.share(inner).value, axis, -1)
        table = (table + 1e-12) * self._counted
        return table / np.maximum(table.sum(axis=-1, keepdims=True), 1e-300)

    @cached_property
    def _measured(self) -> list[tuple[Floats, float, float]] | None:
        """The measured count and sum, each with its margin and its standard error.

        The sum is of numbers that run from -1 to 1.
        """
        release = self._answers.release
        if self._column not in release.sums or self._column in self._given:
            return None
        selection = {c: mask for c, mask in self._outer.items() if c != self._column}
        if any(mask is not None and not mask.any() for mask in selection.values()):
            return None
        # The codes of questions share out SET_SHARE of a rate, and here they have all of one.
        log_rate = self._answers.rates.log_sums - log(2 * len(release.sums) * SET_SHARE)
        parts = []
        for part in release.sums[self._column]:
            assert part.plan.summed is not None
            nats = simultaneous_nats(part.plan.workload, log_rate, selection)
            noise, reach = RatioNoise(part.plan, selection, selection, nats), part.plan.summed.reach
            total = _linear_total(part, selection)
            parts.append(
                (total / reach, noise.margin() / reach, np.sqrt(noise.variance(0)) / reach)
            )
        return parts


def _linear_total(release: Release, selection: Selection) -> Floats:
    """Add up the residuals of all subsets of the columns, and then the cells that are selected."""
    lattice, columns = release.plan.lattice, np.array(list(selection), np.int64)
    sizes = lattice.sizes[columns].tolist()
    table = np.zeros(sizes)
    for length in range(len(columns) + 1):
        for axes in combinations(range(len(columns)), length):
            number = int(lattice.index(columns[None, list(axes)])[0])
            shape = [size if axis in axes else 1 for axis, size in enumerate(sizes)]
            residual = release.residuals[lattice.offsets[number] : lattice.offsets[number + 1]]
            table = table + residual.reshape(shape) * (prod(shape) / prod(sizes))
    return sum_within(table, list(selection.values()))


def _thresholds(values: Floats) -> Floats:
    """Return the distinct values, or if they are many, evenly spaced ones with both ends."""
    distinct = np.unique(values[~np.isnan(values)])
    places = np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_THRESHOLDS))
    return distinct[places.round().astype(int)]


def _within(answer: Estimate, other: Estimate) -> Estimate:
    """Intersect two intervals. They are apart only if one has failed, and then ``other`` wins."""
    low, high = (np.clip(end, other.low, other.high) for end in (answer.low, answer.high))
    error = answer.standard_error + 0 * low
    return Estimate(np.clip(answer.value, low, high), low, high, answer.linear, error)
