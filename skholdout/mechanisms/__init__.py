"""Ask a holdout adaptive questions, and get intervals that survive it."""

from skholdout.mechanisms._above_threshold import AboveThreshold
from skholdout.mechanisms._accountant import Accountant
from skholdout.mechanisms._answer import Answer
from skholdout.mechanisms._guess_and_check import GuessAndCheck, OneWrongGuess
from skholdout.mechanisms._ladder import Ladder
from skholdout.mechanisms._median_oracle import MedianOracle
from skholdout.mechanisms._query import CountingQuery, SensitiveQuery, StatisticalQuery
from skholdout.mechanisms._reusable_holdout import ReusableHoldout
from skholdout.mechanisms._thresholdout import Thresholdout
from skholdout.mechanisms._truncated_estimator import TruncatedEstimator

__all__ = [
    "AboveThreshold",
    "Accountant",
    "Answer",
    "CountingQuery",
    "GuessAndCheck",
    "Ladder",
    "MedianOracle",
    "OneWrongGuess",
    "ReusableHoldout",
    "SensitiveQuery",
    "StatisticalQuery",
    "Thresholdout",
    "TruncatedEstimator",
]
