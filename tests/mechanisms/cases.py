"""Every mechanism on an accountant, behind one way of asking."""

import numpy as np

from skholdout.mechanisms import (
    AboveThreshold,
    GuessAndCheck,
    Ladder,
    MedianOracle,
    OneWrongGuess,
    ReusableHoldout,
    TruncatedEstimator,
)

UNIVERSE = np.arange(3)
TRAIN = np.arange(30) % 3


def _with_guess(mechanism):
    return mechanism, lambda query, size=None: mechanism.ask(query, np.full(size or (), 0.4))


def _with_size(mechanism):
    return mechanism, lambda query, size=None: mechanism.ask(query, size=size)


def _plain(mechanism):
    return mechanism, lambda query, size=None: mechanism.ask(query)


CASES = {
    "GuessAndCheck": lambda rows: _with_guess(GuessAndCheck(rows, tolerance=0.1, max_wrong=3)),
    "OneWrongGuess": lambda rows: _with_guess(OneWrongGuess(rows, tolerance=0.1)),
    "ReusableHoldout": lambda rows: _plain(
        ReusableHoldout(TRAIN, holdout=rows, tolerance=0.1, max_wrong=3)
    ),
    "AboveThreshold": lambda rows: _with_size(AboveThreshold(rows, threshold=0.8)),
    "TruncatedEstimator": lambda rows: _with_size(TruncatedEstimator(rows, bits=2)),
    "MedianOracle": lambda rows: _plain(
        MedianOracle(rows, universe=UNIVERSE, n_queries=10, tolerance=0.25)
    ),
    "MedianOracle-weights": lambda rows: _plain(
        MedianOracle(rows, universe=UNIVERSE, method="multiplicative_weights", tolerance=0.1)
    ),
    "Ladder": lambda rows: _with_size(Ladder(rows, step=0.15)),
    "Ladder-parameter-free": lambda rows: _with_size(Ladder(rows)),
}
