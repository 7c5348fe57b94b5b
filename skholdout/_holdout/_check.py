"""The code and the power of a check: a test that a score is above a threshold."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtr, ndtri, ndtri_exp

from skholdout._holdout._account import AccountState, Part
from skholdout._holdout._claim import Claim
from skholdout._holdout._step import remembered

_FAILURE = 1 / 512
_CHANCES = expit(np.linspace(-7, 7, 57))
# How many later passes one bit of wealth is worth.
_PASSES_PER_BIT = 0.3
_SURPRISE = 0.01
_POWER = 0.8


@dataclass(frozen=True)
class Check:
    """Planned from the history and the development rows alone. A fail claims nothing."""

    chance: float
    """The probability that the code gives to a pass."""
    detectable: float
    """The true gain that the check has an 80% chance to confirm."""

    @classmethod
    def plan(
        cls,
        claim: Claim,
        threshold: float,
        state: AccountState,
        part: Part,
        n_rows: float,
        log_delta: float,
    ) -> Self:
        """Choose the code. A low chance makes a fail cheap, but raises the bar for a pass."""
        forecast, guess = remembered(claim, state)
        error = forecast.error_on(n_rows)
        is_sign_test = threshold == 0 and claim.interval.gains is not None
        # A count moves in whole rows.
        reach, slack = (error, 1 / n_rows) if is_sign_test else (forecast.below * error, 0.0)
        log_level = log_delta + state.wealth(part).log_value
        bars = slack - reach * ndtri_exp(log_level + np.log(_CHANCES))
        # A score on development rows may be a training score.
        spread = forecast.spread(n_rows) * (2 if forecast.basis == "development rows" else 1)
        guesses = np.array([guess, *(each.score for each in claim.forecasts[1:])])
        passes = ndtr((guesses[:, None] - threshold - bars) / (spread * error)).mean(axis=0)
        surprise = 0.1 if forecast.basis == "development rows" else _SURPRISE
        passes = surprise + (1 - 2 * surprise) * passes
        bits = -passes * np.log2(_CHANCES) - (1 - passes) * np.log2(1 - _CHANCES)
        best = np.argmax(passes - _PASSES_PER_BIT * bits)
        gain = bars[best] + ndtri(_POWER) * error + (threshold if claim.is_paired else 0.0)
        return cls(float(_CHANCES[best]), float(gain))

    def log_probability(self, passed: bool | None) -> float:
        """Return the code of a pass, a fail, or None for a model that cannot be scored."""
        if passed is None:
            return math.log(_FAILURE)
        return math.log((1 - _FAILURE) * (self.chance if passed else 1 - self.chance))
