"""One step of guess-and-check, shared by the scorer and the bare mechanisms."""

import math
from dataclasses import dataclass

from skholdout.accounting import Transcript
from skholdout.bounds._binomial import chernoff_interval
from skholdout.exceptions import HoldoutHaltedError

# Lets 0.8 against 0.7 at tolerance 0.1 be the tie that it is on paper.
_TIE_SLACK = 1 + 1e-9


@dataclass(frozen=True)
class Guess:
    """A guess and its tolerance, both made without the holdout."""

    value: float
    tolerance: float
    value_range: tuple[float, float] = (-math.inf, math.inf)

    def symbol(self, holdout_value: float) -> int | None:
        """Return all that the holdout reveals: a whole number of steps, or None for a failure."""
        distance = (holdout_value - self.value) / self.tolerance
        if not math.isfinite(distance):
            return None
        return 0 if abs(distance) <= _TIE_SLACK else round(distance / 2)

    def answer(self, symbol: int) -> float:
        """Return a value within the tolerance of the holdout's."""
        low, high = self.value_range
        return min(max(self.value + 2 * self.tolerance * symbol, low), high)


def refuse_if_halted(transcript: Transcript, max_wrong: int | None) -> None:
    """Raise once ``max_wrong`` guesses were wrong. Call it whatever the next symbol is."""
    if max_wrong is not None and transcript.n_wrong >= max_wrong:
        raise HoldoutHaltedError(
            f"The holdout has halted after {transcript.n_wrong} wrong guesses "
            f"(max_wrong={max_wrong}). The usual causes are leakage into the development rows "
            "(duplicated rows, or features chosen on all of them), which makes guesses too "
            "optimistic, and too small a tolerance. Earlier answers still hold. To go on, mend "
            "the leak or widen the tolerance, and ask again with a larger max_wrong, or with "
            "max_wrong=None; intervals stay valid, and widen with each wrong guess."
        )


def mean_answer_interval(
    answer: float, tolerance: float, value_range: tuple[float, float], n_rows: int, log_delta: float
) -> tuple[float, float]:
    """Return the interval of an answer to a mean over rows of values in ``value_range``."""
    low, high = value_range
    span = high - low
    reach = tolerance * _TIE_SLACK
    lowest, highest = (min(max((answer + d - low) / span, 0.0), 1.0) for d in (-reach, reach))
    return (
        low + span * chernoff_interval(lowest, n_rows, log_delta)[0],
        low + span * chernoff_interval(highest, n_rows, log_delta)[1],
    )
