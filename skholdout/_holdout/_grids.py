"""Candidate intervals, fixed before the holdout is consulted and named by whole numbers.

A grid picks a candidate that contains the holdout's own bounds. Only its name is revealed.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from skholdout._holdout._account import normal_quantile
from skholdout._holdout._claim import Forecast
from skholdout._intervals import Span, binomial_bounds
from skholdout._metrics._approximate import Scale
from skholdout._metrics._metric import Evaluation

_MOST_DOUBLINGS = 400
_TRIM, _MOST_TRIMS = 0.8, 6


class Cell(NamedTuple):
    shift: int = 0
    """Steps from the guess."""
    widening: int = 0
    trim: int = 0
    """How often the lower side (if negative, the upper) is shortened by a fifth."""


class Shown(NamedTuple):
    score: float
    low: float
    high: float

    def contains(self, bounds: Span) -> bool:
        return self.low <= bounds[0] and bounds[1] <= self.high


@dataclass(frozen=True)
class Grid:
    """The guessed interval, shifted by whole steps and widened by powers of a ratio.

    Distances are in standard errors, on a scale where those are constant.
    """

    forecast: Forecast
    guess: float
    scale: Scale
    error: float
    score_range: Span
    step: float
    margin: float
    """How far from the guess a score may be, and the cell not shift."""
    widenings_per_doubling: int

    def show(self, cell: Cell, log_alpha: float) -> Shown:
        error, quantile = self._error(cell.widening), normal_quantile(log_alpha)
        centre = self.scale(self.guess) + cell.shift * self.step * error
        margin = self.step / 2 if cell.shift else self.margin
        below = (margin + quantile * self.forecast.below) * _TRIM ** max(cell.trim, 0)
        above = (margin + quantile * self.forecast.above) * _TRIM ** max(-cell.trim, 0)
        shown = (
            self.scale.inverse(centre) if cell.shift else self.guess,
            self.scale.inverse(centre - below * error),
            self.scale.inverse(centre + above * error),
        )
        return Shown(
            *(min(max(value, self.score_range[0]), self.score_range[1]) for value in shown)
        )

    def choose(self, secret: Evaluation, log_alpha: float, least: Cell | None) -> Cell:
        """Return the narrowest candidate, from ``least`` on, that contains the bounds."""
        bounds = secret.bounds(log_alpha)
        if least is None:
            guessed = (
                self.error
                * normal_quantile(log_alpha)
                * (self.forecast.below + self.forecast.above)
            )
            ratio = max((self.scale(bounds[1]) - self.scale(bounds[0])) / guessed, 2**-10)
            least = Cell(0, math.floor(self.widenings_per_doubling * math.log2(ratio)) - 1)
        for widening in range(least.widening, _MOST_DOUBLINGS * self.widenings_per_doubling):
            distance = (self.scale(secret.score) - self.scale(self.guess)) / self._error(widening)
            # A cell that has shifted stays so, or a search for the level might never settle.
            has_shifted = least.shift and widening == least.widening
            is_near = abs(distance) <= self.margin and not has_shifted
            for shift in (*[0] * is_near, round(distance / self.step)):
                if self.show(Cell(shift, widening), log_alpha).contains(bounds):
                    return Cell(shift, widening)
        raise ArithmeticError("No candidate contains the bounds.")

    def trimmed(self, cell: Cell, secret: Evaluation, log_alpha: float) -> Cell:
        """Shorten the side that the other one's widening has made too long."""
        trims = sorted(range(-_MOST_TRIMS, _MOST_TRIMS + 1), key=abs, reverse=True)
        cells = (cell._replace(trim=trim) for trim in trims)
        return next(c for c in cells if self.show(c, log_alpha).contains(secret.bounds(log_alpha)))

    def _error(self, widening: int) -> float:
        return float(self.error * 2 ** (widening / self.widenings_per_doubling))


@dataclass(frozen=True)
class BinomialGrid:
    """Ranges of counts, equally long on the arcsine scale. A count fixes its own bounds."""

    forecast: Forecast
    guess: float
    step: float
    n_rows: int

    def show(self, cell: Cell, log_alpha: float) -> Shown:
        counts = range(self.n_rows + 1)
        fewest = min(bisect_left(counts, cell.shift, key=self._shift), self.n_rows)
        most = max(bisect_left(counts, cell.shift + 1, key=self._shift) - 1, fewest)
        angle = self._centre + cell.shift * self.step / (2 * math.sqrt(self.n_rows))
        score = math.sin(min(max(angle, 0.0), math.pi / 2)) ** 2
        return Shown(
            min(max(score, fewest / self.n_rows), most / self.n_rows),
            binomial_bounds(fewest, self.n_rows, log_alpha)[0],
            binomial_bounds(most, self.n_rows, log_alpha)[1],
        )

    def choose(self, secret: Evaluation, log_alpha: float, least: Cell | None) -> Cell:
        return Cell(self._shift(round(secret.score * self.n_rows)))

    def _shift(self, count: int) -> int:
        angle = math.asin(math.sqrt(count / self.n_rows))
        return round(2 * math.sqrt(self.n_rows) * (angle - self._centre) / self.step)

    @property
    def _centre(self) -> float:
        return math.asin(math.sqrt(self.guess))
