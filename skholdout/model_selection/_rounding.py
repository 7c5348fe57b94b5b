"""Reduce a certificate's secret evidence to a few symbols, and price them.

What is shown is computed from the symbols alone, and contains the exact interval.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

from scipy.special import ndtri_exp

from skholdout.accounting import log_grid_symbol
from skholdout.bounds._binomial import binomial_interval
from skholdout.model_selection._metrics import Evidence

# The grid's step as a share of the half-width. Rounding widens an interval by half of it; a
# finer grid would cost bits, which widen all later ones.
_STEP = 0.14
_WIDTHS_PER_DOUBLING = 8
_WIDTH_DOUBT = 4.0
_SKEW_DOUBT = 1.5


class Expectation(NamedTuple):
    """What is known of a certificate before the holdout is consulted."""

    score: float
    doubt: float
    """How far the holdout's score may be from it, in standard errors."""
    standard_error: float


class Shown(NamedTuple):
    score: float
    low: float
    high: float
    symbols: list[int]
    log_probability: float


def show_proportion(score: float, n_rows: int, guess: Expectation, log_delta: float) -> Shown:
    """Reveal one cell of a grid on the arcsine scale, where the standard error is constant."""
    step = _STEP * _normal_quantile(log_delta)
    centre = math.asin(math.sqrt(min(max(guess.score, 0.0), 1.0)))

    def symbol_of(count: int) -> int:
        return round(2 * math.sqrt(n_rows) * (math.asin(math.sqrt(count / n_rows)) - centre) / step)

    symbol = symbol_of(round(score * n_rows))
    counts = range(n_rows + 1)
    fewest = bisect_left(counts, symbol, key=symbol_of)
    most = bisect_left(counts, symbol + 1, key=symbol_of) - 1
    return Shown(
        (fewest + most) / (2 * n_rows),
        binomial_interval(fewest, n_rows, log_delta)[0],
        binomial_interval(most, n_rows, log_delta)[1],
        [symbol],
        log_grid_symbol(symbol, guess.doubt / step),
    )


def show_interval(evidence: Evidence, guess: Expectation, log_delta: float) -> Shown:
    """Reveal both half-widths on a geometric grid, then the score on a grid that suits them."""
    quantile = _normal_quantile(log_delta)
    expected = quantile * guess.standard_error
    low, high = evidence.interval(log_delta)
    reaches = (evidence.score - low, high - evidence.score)
    if not all(map(math.isfinite, reaches)):
        raise ArithmeticError("The interval is not finite.")
    least = max(max(reaches) / 8, expected / 1024)
    down, up = (
        math.ceil(_WIDTHS_PER_DOUBLING * math.log2(max(reach, least) / expected) + 1e-9)
        for reach in reaches
    )
    below, above = (expected * 2 ** (symbol / _WIDTHS_PER_DOUBLING) for symbol in (down, up))
    step = _STEP * (below + above) / 2
    symbol = round((evidence.score - guess.score) / step)
    score = guess.score + step * symbol
    return Shown(
        score,
        score - step / 2 - below,
        score + step / 2 + above,
        [down, up, symbol],
        log_grid_symbol(down, _WIDTH_DOUBT)
        + log_grid_symbol(up - down, _SKEW_DOUBT)
        + log_grid_symbol(symbol, guess.doubt / (_STEP * quantile)),
    )


def _normal_quantile(log_delta: float) -> float:
    return float(-ndtri_exp(log_delta - math.log(2)))
