"""Tables estimated from a release. This is post-processing: no guarantee rests on it."""

from functools import cache, cached_property
from itertools import combinations, starmap
from math import comb, prod
from typing import Any

import numpy as np

from skholdout.marginals._arrays import Floats, Ints, Shape
from skholdout.marginals._inference._binary_interactions import BinaryInteractions
from skholdout.marginals._inference._latent_classes import LatentClasses
from skholdout.marginals._inference._proportional_fitting import (
    Margins,
    affordable_sweeps,
    match_margins,
    maximum_entropy,
)
from skholdout.marginals._inference._shrinkage import (
    pool_column,
    shrink_column,
    shrink_toward,
    with_unit_sum,
)
from skholdout.marginals._inference._smoothing import (
    Kernel,
    Spectrum,
    add_interaction,
    centred,
    kernels_for,
    shrink_interaction,
    spectrum,
)
from skholdout.marginals._measure import Release, block_positions

_TABLES_TO_LEARN_FROM = 2_000
_LONGEST_BUILT_UP = 6
_MOST_MARGINS = 128
_MOST_CELL_UPDATES = 2**22
_MOST_PAIRS = 24
_CELLS_TO_POOL = range(5, 2**12)


class TableEstimator:
    """Estimates tables on demand, each from those of its subsets, and keeps the measured ones."""

    pools = False

    def __init__(self, release: Release) -> None:
        self._release = release
        self._lattice = lattice = release.plan.lattice
        self._rows = max(release.noisy_rows, float(np.sqrt(release.plan.residual_variance[0])), 1)
        self._cells = np.zeros(lattice.offsets[-1])
        self._known = np.zeros(len(lattice), dtype=bool)
        self._spectra: dict[tuple[int, Kernel], Spectrum] = {}
        self._first_guesses: dict[int, Floats] = {}
        self._binary_priors: dict[tuple[int, bool], Floats] = {}

    def tables(self, sets: Ints) -> Floats:
        """Return positive tables that sum to 1, for sets of ascending columns and one shape."""
        shape = self._shape(sets)
        plan = self._release.plan
        if not shape:
            return np.ones(len(sets))
        if 1 in shape:
            return self.tables(sets[:, np.array(shape) > 1]).reshape(*shape, len(sets))
        features = plan.workload.count_features(sets[0])
        if features > plan.degree:
            margins = {axes: self.tables(sets[:, axes]) for axes in self.measured_parts(sets[0])}
            return self._baseline(sets, margins)
        numbers = self._lattice.index(sets)
        unknown = np.flatnonzero(~self._known[numbers])
        if len(unknown):
            new, first = np.unique(numbers[unknown], return_index=True)
            positions = block_positions(self._lattice.offsets[new], shape)
            self._cells[positions] = self._estimate(sets[unknown[first]])
            self._known[new] = True
        return self._cells[block_positions(self._lattice.offsets[numbers], shape)]

    def measured_parts(self, columns: Ints) -> list[tuple[int, ...]]:
        """Return the axes of the largest measured subsets of one set, unless they are too many."""
        plan = self._release.plan
        features = plan.workload.count_features(columns)
        target = tuple(range(features, len(columns)))
        most = max(_MOST_MARGINS, _MOST_CELL_UPDATES // prod(self._shape(columns[None])))
        length = plan.degree
        while length > 1 and comb(features, length) > most:
            length -= 1
        return [(*axes, *target) for axes in combinations(range(features), length)]

    def _shape(self, sets: Ints) -> Shape:
        return tuple(self._lattice.sizes[sets[0]].tolist())

    def _estimate(self, sets: Ints) -> Floats:
        shape = self._shape(sets)
        if len(shape) == 1 and not (shape == (2,) and self._latent_classes.is_fitted):
            return np.column_stack([self._column(column) for column in sets[:, 0].tolist()])
        if len(shape) > _LONGEST_BUILT_UP and max(shape) == 2:
            return self._long_binary_tables(sets)
        residual, deviation = self._observe(sets)
        margins = self._margins(sets)
        baseline = self._baseline(sets, margins)
        if max(shape) == 2:
            prior = self._binary_prior(len(shape), self._has_target(sets[0]))
            return BinaryInteractions(baseline, residual, deviation).tables(prior)
        # Before centring, the noise was this large in every direction.
        noise_variance = deviation**2 / prod(1 - 1 / size for size in shape)
        spectra = cache(lambda axis, kernel: self._batch_spectrum(sets[:, axis], kernel))
        priors = [list(starmap(spectra, enumerate(kernels))) for kernels in kernels_for(shape)]
        interaction = shrink_interaction(residual - centred(baseline), noise_variance, priors)
        if self._has_target(sets[0]):
            # Features are ratios within a cell, which mean nothing if the noise outweighs it.
            mass = baseline.sum(axis=-2, keepdims=True) ** 2
            interaction *= mass / (mass + deviation**2)
        return match_margins(add_interaction(baseline, interaction, deviation), margins, 10)

    def _column(self, column: int) -> Floats:
        """Estimate one column's shares, with help from its pairs.

        If another column has most rows in a few cells, their pair's residual is nearly this
        column's residual times that one's, and so measures it again.
        """
        size, pairs = self._lattice.sizes[column], self._lattice.levels[2:3]
        if size not in _CELLS_TO_POOL or not pairs or self._release.plan.basis == "tables":
            return self._first_guess(column)
        pairs = pairs[0][(pairs[0] == column).any(axis=1)]
        partners = self._lattice.sizes[pairs.sum(axis=1) - column]
        readings = []
        for pair in pairs[np.argsort(partners, kind="stable")][:_MOST_PAIRS]:
            other = self._first_guess(int(pair.sum()) - column)
            other = other - other.mean()
            if (norm := other @ other) > 1e-6:
                residual, (deviation,) = self._observe(pair[None])
                reading = np.tensordot(other, residual[..., 0], (0, int(pair[0] == column))) / norm
                readings.append(
                    (reading, deviation**2 / (1 - 1 / size) / (1 - 1 / len(other)) / norm)
                )
        residual, (deviation,) = self._observe(np.array([[column]]))
        variance, shares = deviation**2 / (1 - 1 / size), self._first_guess(column)
        pooled, deviations = pool_column(residual[:, 0], variance, shares, readings)
        return shrink_column(pooled + 1 / size, deviations)

    def _first_guess(self, column: int) -> Floats:
        """Estimate one column's shares from its own measurement alone."""
        if self._lattice.sizes[column] == 1:
            return np.ones(1)
        if column not in self._first_guesses:
            residual, (deviation,) = self._observe(np.array([[column]]))
            observed = residual[:, 0] + 1 / len(residual)
            self._first_guesses[column] = shrink_column(observed, deviation)
        return self._first_guesses[column]

    def _long_binary_tables(self, sets: Ints) -> Floats:
        """Shrink long tables' linear estimates cell by cell, since their subsets are too many."""
        count, length = sets.shape
        members = (np.arange(2**length)[:, None] >> np.arange(length)[::-1]) & 1 == 1
        parities, variance = np.empty((2**length, count)), np.zeros(count)
        for level in range(length + 1):
            rows = np.flatnonzero(members.sum(axis=1) == level)
            subsets = np.nonzero(members[rows])[1].reshape(len(rows), level)
            numbers = self._lattice.index(sets[:, subsets]).T
            weight = 2.0 ** (level - length) / self._rows
            parities[rows] = (
                self._release.residuals[self._lattice.offsets[numbers + 1] - 1] * weight
            )
            variance += self._release.plan.residual_variance[numbers].sum(axis=0) * weight**2
        for axis in range(length):
            without, within = np.moveaxis(parities.reshape(2**axis, 2, -1), 1, 0)
            parities = np.stack([without - within, without + within], axis=1)
        margins = self._margins(sets, 2)
        tables = self._baseline(sets, margins).reshape(-1, count)
        observed = parities.reshape(-1, count)
        for table, linear, deviation in zip(tables.T, observed.T, np.sqrt(variance), strict=True):
            expected = np.maximum(table, 1e-4 * deviation)
            table[:] = with_unit_sum(shrink_toward(expected, linear, deviation, 2).mean, deviation)
        shape = self._shape(sets)
        return match_margins(
            tables.reshape(*shape, count), margins, affordable_sweeps(shape, margins)
        )

    @cached_property
    def _latent_classes(self) -> LatentClasses:
        return LatentClasses(self._release, self._rows)

    def _baseline(self, sets: Ints, margins: Margins) -> Floats:
        """Return the best guess at tables that has no help from their own measurements."""
        shape = self._shape(sets)
        if max(shape) == 2 and self._latent_classes.is_fitted:
            sweeps = affordable_sweeps(shape, margins)
            return match_margins(self._latent_classes.tables(sets), margins, sweeps)
        return maximum_entropy(shape, margins)

    def _observe(self, sets: Ints) -> tuple[Floats, Floats]:
        """Return the noisy residuals, and the deviation of their noise, as shares of the rows."""
        numbers = self._lattice.index(sets)
        positions = block_positions(self._lattice.offsets[numbers], self._shape(sets))
        deviation = np.sqrt(self._release.plan.residual_variance[numbers])
        return self._release.residuals[positions] / self._rows, deviation / self._rows

    def _margins(self, sets: Ints, length: int | None = None) -> Margins:
        """Return the tables of the subsets of one length, by default one less than the sets'."""
        level = sets.shape[1]
        subsets = combinations(range(level), level - 1 if length is None else length)
        return {axes: self.tables(sets[:, axes]) for axes in subsets}

    def _has_target(self, sets: Ints) -> Any:
        return sets[..., -1] >= self._release.plan.workload.n_features

    def _binary_prior(self, level: int, has_target: bool) -> Floats:
        """Learn from evenly spaced sets of a kind, so that no answer depends on earlier ones."""
        if (level, has_target) not in self._binary_priors:
            sets = self._lattice.levels[level]
            is_binary = (self._lattice.sizes[sets] == 2).all(axis=1)
            sets = sets[is_binary & (self._has_target(sets) == has_target)]
            sets = sets[:: 1 + len(sets) // _TABLES_TO_LEARN_FROM]
            baseline = self._baseline(sets, self._margins(sets))
            interactions = BinaryInteractions(baseline, *self._observe(sets))
            self._binary_priors[level, has_target] = interactions.learn_prior()
        return self._binary_priors[level, has_target]

    def _batch_spectrum(self, columns: Ints, kernel: Kernel) -> Spectrum:
        for column in set(columns.tolist()):
            if (column, kernel) not in self._spectra:
                shares = self.tables(np.array([[column]]))[:, 0]
                self._spectra[column, kernel] = spectrum(shares, kernel)
        variances, vectors = zip(*(self._spectra[c, kernel] for c in columns.tolist()), strict=True)
        return Spectrum(np.array(variances), None if vectors[0] is None else np.array(vectors))
