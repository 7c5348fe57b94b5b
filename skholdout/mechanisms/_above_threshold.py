"""Find the first query that reaches a threshold."""

from dataclasses import replace
from typing import Any

import numpy as np

from skholdout._intervals import Floats
from skholdout._validation import finite_number
from skholdout._withheld import hides_locals
from skholdout.exceptions import HoldoutHaltedError, HoldoutMisuseError
from skholdout.mechanisms._accountant import Call, Mechanism
from skholdout.mechanisms._answer import Answer, in_shape, keeping, query_failure
from skholdout.mechanisms._query import QueryLike, as_query, count_leading, shape_of


class AboveThreshold(Mechanism):
    """Say whether each query reaches a threshold on the holdout, and halt at the first that does.

    Parameters
    ----------
    holdout : table or Accountant
        The rows to protect.
    threshold : float
        A query is above if its value is at least this.

    See Also
    --------
    OneWrongGuess : Also says what the value is.

    References
    ----------
    Goebels, "Description Length Bounds III", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import AboveThreshold, CountingQuery
    >>> mechanism = AboveThreshold(np.arange(10_000), threshold=0.5)
    >>> below = CountingQuery(lambda rows: rows[:, None] < [2000, 4000, 6000, 8000])
    >>> mechanism.ask(below, size=4).value
    array([False, False,  True])
    """

    _shown = ("threshold",)

    def __init__(self, holdout: Any, *, threshold: float) -> None:
        self._threshold = finite_number("threshold", threshold)
        self._halted = False
        super().__init__(holdout)

    @hides_locals
    def ask(self, query: QueryLike, *, size: int | None = None) -> Answer:
        """Compare a query with the threshold.

        Parameters
        ----------
        query : StatisticalQuery, SensitiveQuery or callable
            A plain function is a ``SensitiveQuery`` with values in [0, 1], not guaranteed.
        size : int, optional
            The length of a vector. Its answers end with the first that is above.

        Returns
        -------
        Answer
            Its ``value`` is True if the query is above, and its interval is one-sided.

        Raises
        ------
        HoldoutHaltedError
            If an earlier query was above, or failed.
        HoldoutScoringError
            If the query fails on the holdout. Answers finished before are in its ``answers``.
        """
        query, shape = as_query(query), shape_of(size)
        low, high = query.value_range
        if not low <= self._threshold <= high:
            raise HoldoutMisuseError(
                f"threshold={self._threshold} is not within the query's value_range={low, high}. "
                "Declare the range with SensitiveQuery or StatisticalQuery. Nothing was charged."
            )

        def reveal(call: Call, values: Floats) -> None:
            above = values >= self._threshold
            above = above[: count_leading(~above) + 1]
            bounds = np.where(above, self._threshold, low), np.where(above, high, self._threshold)
            call.answer(call.transcript.after_guesses(above), above, bounds, above)
            if len(above) < call.size and not above.any():
                call.fail()

        with self._lock:
            if self._halted:
                halt = HoldoutHaltedError(
                    "AboveThreshold has halted, since a query was above or failed. Earlier "
                    "answers still hold. To go on, make another mechanism on its accountant."
                )
                raise keeping(halt)
            answers, failed = self._ask_values(query, shape, reveal)
            self._halted = failed or bool(answers.wrong.any())
        answers = replace(answers, value=answers.value.astype(bool))
        if failed:
            raise query_failure(answers)
        return in_shape(answers, shape)
