"""The leaderboard of Blum and Hardt (2015)."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skholdout._holdout._guess import TIE_SLACK
from skholdout._intervals import Floats
from skholdout._rows import Rows
from skholdout._withheld import hides_locals
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError
from skholdout.mechanisms._accountant import Call, Mechanism, optional_scale
from skholdout.mechanisms._answer import Answer, in_shape, query_failure
from skholdout.mechanisms._guess_and_check import usable_step
from skholdout.mechanisms._query import (
    Query,
    QueryLike,
    StatisticalQuery,
    as_query,
    sealed_rows,
    sealed_values,
    shape_of,
)


@dataclass(frozen=True, repr=False, eq=False)
class _Best:
    """The score on the board and, for the parameter-free form, the secret losses behind it."""

    score: float = math.inf
    losses: Any = 0.0


def _standard_error(differences: Floats, span: float) -> float:
    # Squares of a very wide range would overflow.
    return span * float(np.std(differences / span, ddof=1)) / math.sqrt(differences.size)


class Ladder(Mechanism):
    """A leaderboard that shows a new loss only when it is clearly the best so far.

    The answer's ``value`` is the board's score. A submission that improves it (``wrong`` is True)
    gets a two-sided interval for its own loss. Any other gets a lower bound alone, since the
    Ladder does not say how bad it is. Lower is better; for accuracy, submit the error.

    Parameters
    ----------
    holdout : table or Accountant
        The rows to protect.
    step : float, optional
        A loss must beat the score by more than this, and is rounded to a multiple of it. By default
        the Ladder is parameter-free: the margin is one standard error of the paired difference
        from the best submission, and scores are rounded to ``1 / n_rows`` of the range.

    References
    ----------
    Blum and Hardt, "The Ladder: A Reliable Leaderboard for Machine Learning Competitions", 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import CountingQuery, Ladder
    >>> board = Ladder(np.arange(10_000), step=0.05)
    >>> errors = CountingQuery(lambda rows: rows[:, None] < [4000, 3900, 2000])
    >>> board.ask(errors, size=3).value
    array([0.4, 0.4, 0.2])
    """

    _shown = ("step",)

    def __init__(self, holdout: Any, *, step: float | None = None) -> None:
        self._step = optional_scale("step", step)
        super().__init__(holdout)
        if step is None and self._n_rows < 2:
            raise InvalidParameterError("The parameter-free Ladder needs at least 2 rows.")
        self._best = _Best()
        self._value_range: tuple[float, float] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_best": vars(self._best)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state["_best"], dict):
            self._best = _Best(**state["_best"])

    @hides_locals
    def ask(self, query: QueryLike, *, size: int | None = None) -> Answer:
        """Submit a loss, or a vector of losses in order.

        Parameters
        ----------
        query : StatisticalQuery, SensitiveQuery or callable
            The loss. The parameter-free form needs a ``StatisticalQuery``. All submissions must
            have the same range.
        size : int, optional
            The length of a vector.

        Returns
        -------
        Answer
            The board's score, and an interval for the submission's loss.

        Raises
        ------
        HoldoutScoringError
            If the query fails on the holdout. Answers finished before are in its ``answers``.
        """
        query, shape = as_query(query), shape_of(size)
        (low, high), n_rows = query.value_range, self._n_rows
        if self._step is not None:
            unit = largest_margin = usable_step("step", self._step, query)
            submit = functools.partial(sealed_values, query, shape, None)
        elif isinstance(query, StatisticalQuery):
            unit, largest_margin = (high - low) / n_rows, (high - low) / math.sqrt(n_rows - 1)
            submit = functools.partial(sealed_rows, query, shape)
        else:
            raise InvalidParameterError(
                "The parameter-free Ladder needs each row's loss: give it "
                "StatisticalQuery(function), or make the Ladder with a step."
            )
        best = self._best

        def measure(rows: Rows) -> tuple[_Best, Floats]:
            submissions = submit(rows)
            # A floating-point error would turn a tiny loss into a failure.
            with np.errstate(all="ignore"):
                return self._climb(submissions, query, unit)

        def reveal(call: Call, climbed: tuple[_Best, Floats] | None) -> None:
            nonlocal best
            best, scores = climbed or (self._best, np.empty(0))
            previous = np.concatenate([[self._best.score], scores])[:-1]
            improved = scores < previous
            # A new score is one of the grid's points below the old one.
            choices = np.rint((np.minimum(previous[improved], high + 2 * unit) - low) / unit)
            after = call.transcript.after_guesses(improved, -float(np.log(choices).sum()))
            margins = np.where(improved, unit / 2, max(largest_margin, unit / 2))
            highest = np.where(improved, scores + unit / 2 * TIE_SLACK, high)
            call.answer(after, scores, (scores - margins * TIE_SLACK, highest), improved)
            if len(scores) < call.size:
                call.fail()

        with self._lock:
            if self._value_range not in (None, query.value_range):
                raise HoldoutMisuseError(
                    f"This Ladder ranks losses with value_range={self._value_range}; got "
                    f"{query.value_range}. Nothing was charged."
                )
            answers, failed = self._ask(query, math.prod(shape), measure, reveal)
            self._best, self._value_range = best, query.value_range
        if failed:
            raise query_failure(answers)
        return in_shape(answers, shape)

    def _climb(self, submissions: Any, query: Query, unit: float) -> tuple[_Best, Floats]:
        """Return the best submission afterwards, and the board's score after each."""
        low, high = query.value_range
        best, scores = self._best, np.empty(len(submissions))
        for position, submission in enumerate(submissions):
            losses = np.array(submission, dtype=np.float64)
            loss = min(max(float(losses.mean()), low), high)
            margin = self._step or _standard_error(losses - best.losses, high - low)
            score = min(low + unit * round((loss - low) / unit), high)
            if loss < best.score - margin and score < best.score:
                best = _Best(score, losses)
            scores[position] = best.score
        return best, scores
