"""One interval for the average of several classes' rates, without a union bound over classes.

The proof is in docs/proofs/metrics.md.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, logsumexp

Floats = NDArray[np.float64]

# Guesses at the variance of one trial, and the share of the error rate spent on each.
_VARIANCES = np.array([0.16, 0.03, 0.004, 0.0004])
_SHARES = np.array([0.85, 0.09, 0.04, 0.02])
# These two limit the work. Both only widen the interval.
_LARGEST_TILT = 4000.0
_MOST_THINNED_COUNTS = 128


def class_average_interval(
    hits: Floats,
    misses: Floats,
    log_delta: float,
    *,
    planned_sizes: Floats,
    halve_hits: bool = False,
    halve_misses: bool = False,
) -> tuple[float, float]:
    """Bound the mean over classes of ``hit rate / (hit rate + miss rate)``.

    A row is a hit or a miss of one class; with ``halve_misses`` it may be a miss of two. A halved
    rate counts half. ``planned_sizes`` tunes the bound: it is each class's number of trials if
    nothing is halved, and otherwise a guess at it that must not use the sample.
    """
    log_goals = math.log(2) - log_delta - np.log(_SHARES)
    variances = _VARIANCES * np.sum(1 / np.maximum(planned_sizes, 1), where=planned_sizes > 0)
    if not variances.any():
        return 0.0, 1.0
    tilts = np.minimum(np.sqrt(2 * log_goals / variances), _LARGEST_TILT)

    def lowest(wins: Floats, halve_wins: bool, losses: Floats) -> float:
        evidence = sum(
            _mean_log_estimate(int(won), halve_wins, lost, tilts)
            for won, lost in zip(wins, losses, strict=True)
        )
        return max(0.0, float(np.max((evidence - log_goals) / tilts)) / len(wins))

    return (
        lowest(hits, halve_hits, misses / (1 + halve_misses)),
        1 - lowest(misses, halve_misses, hits / (1 + halve_hits)),
    )


def _mean_log_estimate(wins: int, halve: bool, losses: float, tilts: Floats) -> Floats:
    """Average the log estimate over the wins that fair coins would keep, rounding them down."""
    if not halve or wins == 0:
        return _log_estimates(np.array([wins]), losses, tilts)[:, 0]
    reach = 2.5 * math.sqrt(wins)
    ends = max(0.0, wins / 2 - reach), min(wins, wins / 2 + reach)
    kept = np.unique(np.linspace(*ends, _MOST_THINNED_COUNTS).round().astype(np.int64))
    below = np.where(kept > 0, bdtr(np.maximum(kept - 1, 0), wins, 0.5), 0.0)
    return _log_estimates(kept, losses, tilts) @ np.diff(below, append=1.0)


def _log_estimates(wins: NDArray[np.int64], losses: float, tilts: Floats) -> Floats:
    """Return the log of an estimate of ``exp(tilt * p)`` that is never too large on average.

    It is the exponential's series with each power of p replaced by its unbiased estimate.
    """
    lengths = np.minimum(wins.max(), tilts + 6 * np.sqrt(tilts) + 10).astype(np.intp)
    steps = np.arange(lengths.max())
    left = np.maximum(wins[:, None] - steps, 0)
    ratios = left / (np.maximum(left, 1) + losses) / (steps + 1)
    log_terms = np.zeros((len(wins), len(steps) + 1))
    with np.errstate(divide="ignore"):
        log_terms[:, 1:] = np.log(ratios).cumsum(axis=1)
    return np.array(
        [
            logsumexp(log_terms[:, : length + 1] + np.arange(length + 1) * math.log(tilt), axis=1)
            for tilt, length in zip(tilts, lengths, strict=True)
        ]
    )
