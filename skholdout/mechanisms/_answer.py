"""What a mechanism returns."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from skholdout._pickling import StablePickle
from skholdout.exceptions import HoldoutScoringError
from skholdout.mechanisms._query import Shape


@dataclass(frozen=True)
class Answer(StablePickle):
    """The answer to a query. For a vector, ``value``, ``low``, ``high`` and ``wrong`` are arrays.

    Attributes
    ----------
    value : float
        The answer. From ``AboveThreshold`` it is a bool, and from ``Ladder`` the best loss so far.
    low, high : float
        An interval for the query's value on the population. All intervals of one account hold
        together at its confidence level.
    wrong : bool
        Whether the holdout overruled the guess. For ``AboveThreshold``, the query was above; for
        ``Ladder``, it improved on the best.
    guaranteed : bool
        Whether the interval is known to hold. That takes a ledger, a query whose kind is declared,
        and rows that no other account has used.
    reason : str or None
        Why the interval is not guaranteed, and what to do about it.
    """

    value: Any
    low: Any
    high: Any
    wrong: Any
    guaranteed: bool = True
    reason: str | None = None

    def __bool__(self) -> NoReturn:
        raise TypeError("An Answer is neither true nor false. Test its .value or its .wrong.")


def in_shape(vector: Answer, shape: Shape) -> Answer:
    """Return plain numbers if the query was a single one."""
    if shape:
        return vector
    columns = (vector.value, vector.low, vector.high, vector.wrong)
    value, low, high, wrong = (column[0].item() for column in columns)
    return replace(vector, value=value, low=low, high=high, wrong=wrong)


def keeping(error: Exception, finished: Answer | None = None) -> Exception:
    """Attach the answers that a vector got before it was cut short: by default none."""
    if finished is None:
        none = np.empty(0)
        finished = Answer(none, none, none, np.empty(0, dtype=bool), False, "Nothing was answered.")
    vars(error)["answers"] = finished
    if count := len(finished.value):
        error.add_note(f"The first {count:,} answers of the vector are in this error's .answers.")
    return error


def query_failure(finished: Answer) -> Exception:
    error = HoldoutScoringError(
        "The query failed on the holdout, and was charged as a wrong guess. It raised an error, "
        "or its result was NaN, outside its value_range, or not of the expected shape and "
        "labels (those of the guess, or size). Details are withheld, because they may quote "
        "holdout values. The usual causes are a missing value, an unseen category, writing to "
        "the table, and a function that returns one value per row without being wrapped in "
        "StatisticalQuery. Try the query on other rows first."
    )
    return keeping(error, finished)
