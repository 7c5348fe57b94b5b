"""One step of guess-and-check: from the holdout's value to a symbol, and from that to an answer."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Lets 0.8 against 0.7 at tolerance 0.1 be the tie that it is on paper.
TIE_SLACK = 1 + 1e-9


def symbols_of(values: ArrayLike, guesses: ArrayLike, tolerance: float) -> NDArray[np.float64]:
    """Return all that the holdout's values reveal: whole numbers of steps, or non-finite ones."""
    with np.errstate(all="ignore"):
        distance = np.subtract(values, guesses, dtype=np.float64) / tolerance
        return np.where(np.abs(distance) <= TIE_SLACK, 0.0, np.rint(distance / 2))


def answers_of(
    symbols: ArrayLike, guesses: ArrayLike, tolerance: float, value_range: tuple[float, float]
) -> NDArray[np.float64]:
    """Return values within the tolerance of the holdout's."""
    steps = np.asarray(symbols, dtype=np.float64)
    return np.clip(np.add(guesses, 2 * tolerance * steps), *value_range)


@dataclass(frozen=True)
class Guess:
    """A score and its tolerance, both made without the holdout.

    A search compares an answer with other candidates' scores, so a wrong guess is corrected more
    finely than a bare mechanism's: to within a quarter of the tolerance.
    """

    value: float
    tolerance: float
    value_range: tuple[float, float] = (-math.inf, math.inf)

    def symbol(self, holdout_value: float) -> int | None:
        """Return all that the holdout reveals: 0, a cell beyond the tolerance, or None."""
        distance = (holdout_value - self.value) / self.tolerance
        if not math.isfinite(2 * distance + self.value + 2 * self.tolerance * distance):
            return None
        if abs(distance) <= TIE_SLACK:
            return 0
        return int(math.copysign(math.ceil(2 * (abs(distance) - 1)), distance))

    def answer(self, symbol: int) -> float:
        distance = symbol and math.copysign(0.75 + abs(symbol) / 2, symbol)
        return min(
            max(self.value + distance * self.tolerance, self.value_range[0]), self.value_range[1]
        )

    def precision(self, symbol: int) -> float:
        """Return how far the answer may be from the holdout's value."""
        return self.tolerance / 4 if symbol else self.tolerance
