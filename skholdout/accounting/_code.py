"""The probabilities given to revealed symbols, as natural logarithms.

Any choice here is valid if, given the past, the probabilities of the next symbol sum to at most
one. A better choice only narrows the intervals.
"""

import math
from dataclasses import dataclass, replace

NEVER_WRONG_WEIGHT = 0.75
FAILURE_GIVEN_WRONG = 1 / 16
CERTIFICATE_FAILURE = 1 / 64
_BELL_WEIGHT = 0.9


@dataclass(frozen=True)
class Pattern:
    """A sequence of right and wrong guesses, reduced to what its probability depends on."""

    right_after_right: int = 0
    wrong_after_right: int = 0
    right_after_wrong: int = 0
    wrong_after_wrong: int = 0
    last_wrong: bool = False

    def after(self, wrong: bool) -> "Pattern":
        """Return the pattern with one more guess."""
        counter = ("wrong" if wrong else "right") + "_after_"
        counter += "wrong" if self.last_wrong else "right"
        return replace(self, last_wrong=wrong, **{counter: getattr(self, counter) + 1})

    @property
    def log_probability(self) -> float:
        """A mixture of "never wrong" and an adaptive model with the last guess as context."""
        adaptive = (
            math.log(1 - NEVER_WRONG_WEIGHT)
            + _log_krichevsky_trofimov(self.right_after_right, self.wrong_after_right)
            + _log_krichevsky_trofimov(self.right_after_wrong, self.wrong_after_wrong)
        )
        if self.wrong_after_right:
            return adaptive
        return min(0.0, math.log(NEVER_WRONG_WEIGHT + math.exp(adaptive)))


def log_wrong_symbol(symbol: int | None) -> float:
    """Return the log probability of a nonzero symbol, or of a failure, given a wrong guess."""
    if symbol is None:
        return math.log(FAILURE_GIVEN_WRONG)
    return math.log(1 - FAILURE_GIVEN_WRONG) + _log_heavy_tail(symbol)


def log_grid_symbol(symbol: int, scale: float) -> float:
    """Return the log probability of any integer that is expected within about ``scale`` of 0."""
    # The heavy tail keeps a bad guess affordable.
    tail = math.log((1 - _BELL_WEIGHT) / 2) + (_log_heavy_tail(symbol) if symbol else 0.0)
    if abs(symbol) > 10 * scale + 1:
        return tail
    unit = scale * math.sqrt(2)
    bell = (math.erfc((abs(symbol) - 0.5) / unit) - math.erfc((abs(symbol) + 0.5) / unit)) / 2
    return math.log(_BELL_WEIGHT * bell + math.exp(tail))


def _log_heavy_tail(symbol: int) -> float:
    return -math.log(2 * abs(symbol) * (abs(symbol) + 1))


def _log_krichevsky_trofimov(zeros: int, ones: int) -> float:
    return (
        math.lgamma(zeros + 0.5)
        + math.lgamma(ones + 0.5)
        - math.lgamma(zeros + ones + 1)
        - 2 * math.lgamma(0.5)
    )
