"""Shrinking noisy shares cell by cell: those of one column, or of a long table."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import correlate1d, uniform_filter1d
from scipy.special import softmax

from skholdout.marginals._arrays import Floats
from skholdout.marginals._inference._empirical_bayes import BinLikelihoods, Posterior

# A cell's share, as a multiple of what was expected there.
_RATIOS = np.array([0, 1e-3, 1 / 64, 1 / 12, 0.25, 0.5, 0.7, 0.85, 0.95, 1.05, 1.18, 1.4, 2, 3, 5])
_RATIOS = np.r_[_RATIOS, 10, 30, 100, 1e3, 1e4, 1e7]
_NEIGHBOURHOODS = (0.7, 2.0, 5.0)
_FEWEST_CELLS_TO_SMOOTH = 8
_MOST_CELLS_TO_SMOOTH = 2**14
_FEWEST_CELLS_TO_BE_SPARSE = 512
_DISTURBANCES = np.logspace(-6, 1, 22)


def shrink_column(observed: Floats, deviation: Floats | float) -> Floats:
    """Estimate one column's shares, taking its cells as alike, or as like their neighbours.

    Whichever explains the noisy shares best is used, so an arbitrary order of cells does no harm.
    """
    size = len(observed)
    deviation = np.broadcast_to(deviation, size)
    best = shrink_toward(np.full(size, 1 / size), observed, deviation, tail=1)
    if _FEWEST_CELLS_TO_SMOOTH <= size <= _MOST_CELLS_TO_SMOOTH:
        cushion = 0.3 * deviation
        logs = np.log(best.mean + cushion)
        for reach in _NEIGHBOURHOODS:
            distances = np.abs(np.arange(-int(3 * reach), int(3 * reach) + 1))
            weights = np.exp(-distances / reach) * (distances > 0)
            local = correlate1d(logs, weights, mode="constant")
            local /= correlate1d(np.ones(size), weights, mode="constant")
            expected = np.maximum(np.exp(local) - cushion, np.maximum(1e-3 * deviation, 1e-7))
            candidate = shrink_toward(expected, observed, deviation, tail=2)
            best = candidate if candidate.fit > best.fit else best
    if size >= _FEWEST_CELLS_TO_BE_SPARSE:
        fit, estimate = _shrink_sparse(observed, deviation)
        if fit > best.fit:
            return with_unit_sum(estimate, deviation)
    return with_unit_sum(best.mean, deviation)


def with_unit_sum(estimate: Floats, deviation: Floats | float) -> Floats:
    """Return positive shares near the estimate that sum to 1."""
    estimate = np.maximum(estimate, 1e-15)
    # Large cells are known well in relative terms, so they must not absorb the small ones' errors.
    errors = np.minimum(estimate, deviation)
    estimate = np.maximum(estimate + (1 - estimate.sum()) * errors / errors.sum(), 0.1 * estimate)
    return estimate / estimate.sum()


def shrink_toward(
    expected: Floats, observed: Floats, deviation: Floats | float, tail: int
) -> Posterior:
    """Learn how shares stray from ``expected``, as multiples of it, and return their posterior."""
    evidence = BinLikelihoods.of(observed, deviation, _RATIOS[:, None] * expected)
    possible = _RATIOS[:-1] * expected.min() < 1
    heights = evidence.fit_heights(np.minimum(1.4 / _RATIOS[1:], 1) ** tail * (possible + 1e-12))
    return evidence.posterior(heights)


def _shrink_sparse(observed: Floats, deviation: Floats) -> tuple[float, Floats]:
    """Estimate a long column as some busy stretches, and empty cells with a few exceptions."""
    expected = _stretches(observed, float(np.median(deviation)))
    busy, estimate, fit = expected > 0, np.zeros(len(observed)), 0.0
    if busy.mean() > 0.75:
        return -np.inf, estimate
    if busy.any():
        inside = shrink_toward(expected[busy], observed[busy], deviation[busy], tail=1)
        estimate[busy], fit = inside.mean, inside.fit
    least = min(deviation.min() / 2, 0.01)
    edges = np.r_[0, 1e-6 * least, np.geomspace(least, 1.5, 24)]
    evidence = BinLikelihoods.of(observed[~busy], deviation[~busy], edges[:, None])
    outside = evidence.posterior(evidence.fit_heights(np.r_[300, 1e-9, least / edges[2:-1]]))
    estimate[~busy] = outside.quantiles(1 - estimate.sum())
    return fit + outside.fit, estimate


def _stretches(observed: Floats, deviation: float) -> Floats:
    """Return the mean of each cell's neighbours, in the shortest window clear of the noise.

    This finds rows where no one cell would stand out. A cell that has no such window gets 0.
    """
    size = len(observed)
    expected, width = np.zeros(size), 17
    # Clipping keeps a lone large cell from speaking for its neighbours.
    unclaimed = np.minimum(observed, 3 * deviation)
    while width < size / 2:
        is_open = expected == 0
        sums, cells = (
            uniform_filter1d(part, width, mode="constant") * width - part
            for part in (unclaimed * is_open, is_open * 1.0)
        )
        cells = np.maximum(cells, 1)
        is_clear = is_open & (sums > 4.5 * deviation * np.sqrt(cells))
        expected[is_clear] = (sums / cells)[is_clear]
        width = 2 * width - 1
    return expected


def pool_column(
    residual: Floats, variance: float, shares: Floats, readings: Iterable[tuple[Floats, float]]
) -> tuple[Floats, Floats]:
    """Average a column's noisy residual with other readings, by inverse variance.

    Each cell's deviation is returned too. A reading is the same residual as read from a pair,
    with its noise's variance. The pair's interaction disturbs it as well, by an amount that is
    learned from how far the two disagree.
    """
    total, precision = residual / variance, np.full(len(residual), 1 / variance)
    disturbances = _DISTURBANCES[:, None] * shares**1.5
    for reading, noise in readings:
        apart = variance + noise + disturbances
        scores = -(np.log(apart) + (reading - residual) ** 2 / apart).sum(axis=1) / 2
        spread = noise + 2 * softmax(scores) @ disturbances
        total, precision = total + reading / spread, precision + 1 / spread
    return total / precision, precision**-0.5
