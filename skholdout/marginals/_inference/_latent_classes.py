"""One mixture of all binary columns, through which their tables lend each other strength."""

from itertools import combinations
from math import comb

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._inference._mixture import Mixture
from skholdout.marginals._inference._slices import slice_tables
from skholdout.marginals._inference._smoothing import centred
from skholdout.marginals._measure import Release, block_positions

_CLASSES = 128
_ROUNDS, _STEPS, _MOMENTUM = 5, 40, 0.9
# The cushion is in standard deviations of a cell's noise. A larger one would only slow the fit.
_CUSHION = 50
_PRIOR_OBSERVATIONS = 40
_FEWEST_COLUMNS = 8
# These keep a fit within a second.
_MOST_COLUMNS, _MOST_COLUMNS_FOR_TRIPLES = 240, 40
_CELLS_AT_ONCE = 2**20


class LatentClasses:
    """A mixture that is fitted to the noisy tables of up to three binary columns.

    It serves only as a first guess: each table then moves away from it as far as its own
    measurement warrants.
    """

    def __init__(self, release: Release, rows: float) -> None:
        self._release, self._rows, lattice = release, rows, release.plan.lattice
        levels = [np.zeros((0, length), np.int64) for length in (1, 2, 3)]
        for length, sets in enumerate(lattice.levels[1:4]):
            if length < 2 or len(levels[0]) <= _MOST_COLUMNS_FOR_TRIPLES:
                levels[length] = sets[(lattice.sizes[sets] == 2).all(axis=1)]
        self._columns = levels[0][:, 0]
        self.is_fitted = _FEWEST_COLUMNS <= len(levels[0]) <= _MOST_COLUMNS and len(levels[1]) > 0
        if self.is_fitted:
            self._fit(levels)

    def tables(self, sets: Ints) -> Floats:
        """Return the model's tables for sets of binary columns."""
        places = np.searchsorted(self._columns, sets)
        step = max(1, _CELLS_AT_ONCE // (_CLASSES << (sets.shape[1] + 1) // 2))
        parts = [self._model.tables(places[i : i + step]) for i in range(0, len(sets), step)]
        return np.maximum(np.concatenate(parts, axis=-1), 1e-100)

    def _fit(self, levels: list[Ints]) -> None:
        plan = self._release.plan
        measured = [sets for sets in levels if len(sets)]
        top, cells = len(measured), [np.arange(size) for size in plan.lattice.sizes]
        # Of the mean of a product of signs, for each number of columns.
        variances = [
            plan.residual_variance[plan.lattice.index(sets)].mean() * 4**length / self._rows**2
            for length, sets in enumerate(measured, start=1)
        ]
        noise = np.sqrt(variances) / 2.0 ** np.arange(1, top + 1)
        cushions = (_CUSHION * noise + 1e-9).astype(np.float32)
        # A short set's noise recurs in every table that holds it, so it has less weight in each.
        weights = [
            min(1, variances[-1] / variance * len(sets) / (len(measured[-1]) * comb(top, length)))
            for length, (sets, variance) in enumerate(zip(measured, variances, strict=True), 1)
        ]
        slices = slice_tables(self._noisy_tables, cells, levels, -np.inf).pairs()
        self._model = Mixture.near_independence(slices, _CLASSES)
        for done in range(_ROUNDS):
            if done:
                slices = slice_tables(
                    lambda s: self._noisy_tables(s, weights), cells, levels, -np.inf
                )
            lengths = (slices.given >= 0).sum(axis=1)
            pull = _PRIOR_OBSERVATIONS * noise[lengths[-1]] / _CUSHION
            self._model = self._model.fitted(
                slices, _STEPS, _MOMENTUM, cushions[lengths, None], pull
            )

    def _noisy_tables(self, sets: Ints, weights: list[float] | None = None) -> Floats:
        """Add up the residuals of all subsets. The model stands in where one has less weight."""
        lattice, level = self._release.plan.lattice, sets.shape[1]
        tables = np.full((*[2] * level, len(sets)), 1 / 2**level)
        for length in range(1, level + 1):
            for axes in combinations(range(level), length):
                starts = lattice.offsets[lattice.index(sets[:, axes])]
                residual = self._release.residuals[block_positions(starts, (2,) * length)]
                residual = residual / self._rows
                if weights and (weight := weights[length - 1]) < 1:
                    residual += (1 - weight) * (centred(self.tables(sets[:, axes])) - residual)
                shape = [2 if axis in axes else 1 for axis in range(level)]
                tables += residual.reshape(*shape, -1) / 2 ** (level - length)
        return tables
