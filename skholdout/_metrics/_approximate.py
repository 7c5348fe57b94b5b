"""Standard errors, tolerances and approximate bounds, from how much each row moves a score."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from scipy.special import ndtr, ndtri, ndtri_exp, stdtrit

from skholdout._intervals import Floats, Span
from skholdout._metrics._predictions import Predictions
from skholdout._rows import Indices

Bounds = Callable[[float], Span]
"""From the log of the error rate of each end, which may be -1e5, to finite (low, high)."""

_TOLERANCE_IN_ERRORS = 4.0
_FEWEST_DEGREES_OF_FREEDOM = 3
# How much steeper than in a fold a trend may be on the way to the holdout.
_TREND_MARGIN = 6.0
_FEWEST_RUNS = 8
# Student's correction is taken at a level in this range. Further out it would be all but infinite.
_STUDENT_LEVELS = (0.01, 0.25)


@dataclass(frozen=True)
class Linearisation:
    """A value whose sampling error is about the sum of ``influence``, which has one entry a row."""

    value: float
    influence: Floats
    floor: float
    """The variance added by two rows of a kind that a lucky sample lacks."""
    tail: float = 0.0
    """How many more times a tolerance counts the most influential row, where rows have no bound."""
    is_defined: bool = True
    """False if the rows lack a class that the metric needs, so that the value is a stand-in."""
    blocks: Indices | None = None
    """Set if influence is known only as a total over each of these blocks of rows."""
    square: "Linearisation | None" = None
    """Set if the value is the root of a mean."""

    def __sub__(self, other: "Linearisation") -> "Linearisation":
        return Linearisation(
            self.value - other.value,
            self.influence - other.influence,
            max(self.floor, other.floor),
            max(self.tail, other.tail),
            blocks=self.blocks,
        )


@dataclass(frozen=True)
class Scale:
    """A variance-stabilising transform, on which a score's standard error is about constant.

    It is the arcsine between two limits, and the logarithm of the distance from a single one.
    """

    low: float
    high: float
    offset: float
    """Keeps the logarithm finite at the limit."""

    def __call__(self, score: float) -> float:
        score = min(max(score, self.low), self.high)
        if self.high - self.low < math.inf:
            return math.asin(math.sqrt((score - self.low) / (self.high - self.low)))
        if self.high < math.inf:
            return -math.log1p((self.high - score) / self.offset)
        return math.log1p((score - self.low) / self.offset) if self.low > -math.inf else score

    def inverse(self, place: float) -> float:
        if self.high - self.low < math.inf:
            share = math.sin(min(max(place, 0.0), math.pi / 2)) ** 2
            return self.high if share == 1 else self.low + (self.high - self.low) * share
        if self.high < math.inf:
            return self.high - self.offset * math.expm1(min(max(-place, 0.0), 500))
        if self.low > -math.inf:
            return self.low + self.offset * math.expm1(min(max(place, 0.0), 500))
        return place

    def error(self, score: float, error: float) -> float:
        """Return a standard error as it is on this scale."""
        return max((self(score + error) - self(score - error)) / 2, 1e-300)


def independent_units(seen: Predictions) -> Indices | None:
    """Number the groups, or runs of consecutive rows or groups; None if each row stands alone."""
    ordered, units = seen.sampling.ordered, np.arange(len(seen))
    if seen.groups is None and not ordered:
        return None
    if seen.groups is not None:
        _, first_rows, codes = np.unique(seen.groups, return_index=True, return_inverse=True)
        units = np.argsort(np.argsort(first_rows))[codes]
    n_units = int(units.max()) + 1
    n_runs = max(math.isqrt(n_units), min(n_units, _FEWEST_RUNS))
    return units * n_runs // n_units if ordered else units


def unseen_rows_variance(size: float) -> float:
    """Return what two unseen rows add to the variance of a mean of ``size`` values in [0, 1]."""
    return 2 / (size + 2) ** 2


def standard_error(linear: Linearisation, units: Indices | None) -> float:
    totals, floor = _independent_errors(linear, units)
    return math.sqrt(totals @ totals + floor)


def effective_rows(linear: Linearisation, units: Indices | None) -> float:
    """Return how many equally influential rows would leave the variance as uncertain as it is."""
    totals, floor = _independent_errors(linear, units)
    shares = totals**2 / (totals @ totals + floor)
    return 1 / float(shares @ shares + (1 - shares.sum()) ** 2 / 2)


def sampling_tolerance(
    linear: Linearisation, units: Indices | None, n_checked: int, value_range: Span
) -> float:
    """Return how far the score on ``n_checked`` other rows may be, by chance.

    It errs on the large side, most of all where it rests on few rows.
    """
    totals, floor = _independent_errors(linear, units)
    error = math.sqrt(totals @ totals + linear.tail * np.max(totals**2) + floor)
    errors = _TOLERANCE_IN_ERRORS
    if linear.tail or units is not None:
        freedom = max(len(totals) - 1, _FEWEST_DEGREES_OF_FREEDOM)
        errors = -float(stdtrit(freedom, ndtr(-errors)))
    errors *= math.sqrt(1 + len(linear.influence) / n_checked)
    if value_range[1] - value_range[0] == math.inf:
        return errors * error
    # A score that is near a limit by chance also has too small a standard error.
    scale, value = Scale(*value_range, error), linear.value
    centre, reach = scale(value), errors * scale.error(value, error)
    ends = value - scale.inverse(centre - reach), scale.inverse(centre + reach) - value
    return max(*ends, errors * error)


def drift_tolerance(linear: Linearisation, rows_ahead: float, *, quadratic: bool) -> float:
    """Return how far the trend within ordered rows may take the score, so many rows later."""
    n_rows = len(linear.influence)
    times = np.arange(n_rows) - (n_rows - 1) / 2
    slope = n_rows * float(times @ linear.influence) / max(float(times @ times), 1.0)
    drift = _TREND_MARGIN * abs(slope * rows_ahead)
    return drift * (1 + abs(rows_ahead) / n_rows) if quadratic and math.isfinite(drift) else drift


def approximate_bounds(linear: Linearisation, units: Indices | None) -> Bounds:
    """Return bounds near the bootstrap's, which reach further on the side of a heavy tail."""
    if linear.square is not None:
        return partial(root_bounds, approximate_bounds(linear.square, units))
    totals, floor = _independent_errors(linear, units)
    error = math.sqrt(totals @ totals + floor)

    def bounds(log_alpha: float) -> Span:
        level = float(np.clip(math.exp(log_alpha), *_STUDENT_LEVELS))
        student = float(stdtrit(max(len(totals) - 1, 1), level) / ndtri(level))
        quantile = max(-float(ndtri_exp(log_alpha)), 1e-3)
        below, above = (
            _reach(sign * totals / error, floor / error**2, quantile) for sign in (-1, 1)
        )
        return linear.value - below * student * error, linear.value + above * student * error

    return bounds


def root_bounds(square: Bounds, log_alpha: float) -> Span:
    low, high = square(log_alpha)
    return math.sqrt(max(low, 0.0)), math.sqrt(high)


def _reach(totals: Floats, floor: float, quantile: float) -> float:
    """Return the saddlepoint quantile of a sum in which each term is drawn a Poisson(1) times."""

    def surplus(tilt: float) -> float:
        tilted = tilt * totals
        entropy = np.sum(tilted * np.exp(tilted) - np.expm1(tilted)) + floor * tilt**2 / 2
        return float(entropy) - quantile**2 / 2

    largest = 1.0
    while surplus(largest) < 0:
        largest *= 2
    tilt = scipy.optimize.brentq(surplus, 0, largest, rtol=1e-6)
    return float(totals @ np.expm1(tilt * totals) + floor * tilt)


def _independent_errors(linear: Linearisation, units: Indices | None) -> tuple[Floats, float]:
    """Return terms whose squares, with a floor, add up to a positive variance."""
    totals, floor = linear.influence, linear.floor
    if units is not None:
        floor *= len(units) / (units.max() + 1)
    pooled_by = units if linear.blocks is None else linear.blocks
    if pooled_by is not None:
        totals = np.bincount(pooled_by, totals).astype(float)
    totals = (totals - totals.mean()) * math.sqrt(len(totals) / max(len(totals) - 1, 1))
    if 0 < totals @ totals + floor < math.inf:
        return totals, floor
    size = abs(linear.value) if math.isfinite(linear.value) else 0.0
    return np.zeros(len(totals)), (size or 1.0) ** 2 * unseen_rows_variance(len(totals))
