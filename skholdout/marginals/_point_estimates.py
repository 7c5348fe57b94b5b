"""Tables estimated from a release. This is post-processing: no guarantee rests on it."""

from itertools import combinations
from math import prod

import numpy as np

from skholdout.marginals._fitting import match_margins, maximum_entropy
from skholdout.marginals._lattice import Ints, Shape, block_positions
from skholdout.marginals._polynomial import Floats
from skholdout.marginals._release import Release
from skholdout.marginals._shrinkage import shrink


class TableEstimator:
    """Estimates tables on demand, each from those of its subsets, and keeps the measured ones."""

    def __init__(self, release: Release) -> None:
        self._release = release
        self._lattice = lattice = release.plan.lattice
        self._rows = max(release.noisy_rows, float(np.sqrt(release.plan.residual_variance[0])), 1)
        self._cells = np.zeros(lattice.offsets[-1])
        self._known = np.zeros(len(lattice), dtype=bool)
        self._cells[0], self._known[0] = 1.0, True

    def tables(self, sets: Ints) -> Floats:
        """Return positive tables that sum to 1, for sets of ascending columns and one shape."""
        shape = self._shape(sets)
        plan = self._release.plan
        if plan.workload.count_features(sets[0]) > plan.degree:
            margins = {axes: self.tables(sets[:, axes]) for axes in self.measured_parts(sets[0])}
            return maximum_entropy(shape, margins)
        numbers = self._lattice.index(sets)
        unknown = np.flatnonzero(~self._known[numbers])
        if len(unknown):
            new, first = np.unique(numbers[unknown], return_index=True)
            positions = block_positions(self._lattice.offsets[new], shape)
            self._cells[positions] = self._estimate(sets[unknown[first]], new, positions)
            self._known[new] = True
        return self._cells[block_positions(self._lattice.offsets[numbers], shape)]

    def measured_parts(self, columns: Ints) -> list[tuple[int, ...]]:
        """Return the axes of the largest measured subsets of one set."""
        plan = self._release.plan
        features = plan.workload.count_features(columns)
        target = tuple(range(features, len(columns)))
        return [(*axes, *target) for axes in combinations(range(features), plan.degree)]

    def _shape(self, sets: Ints) -> Shape:
        return tuple(self._lattice.sizes[sets[0]].tolist())

    def _estimate(self, sets: Ints, numbers: Ints, positions: Ints) -> Floats:
        level, shape = sets.shape[1], self._shape(sets)
        parts = combinations(range(level), level - 1)
        margins = {axes: self.tables(sets[:, axes]) for axes in parts}
        prior = (
            maximum_entropy(shape, margins)
            if level > 1
            else np.full(positions.shape, 1 / prod(shape))
        )
        if 1 in shape:
            return prior
        residual = self._release.residuals[positions] / self._rows
        variance = self._release.plan.residual_variance[numbers] / self._rows**2
        return match_margins(shrink(prior, residual, variance), margins, 10)
