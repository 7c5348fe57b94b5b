"""Guess-and-check, with guesses from the analyst."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from skholdout._holdout._account import AccountState
from skholdout._holdout._guess import TIE_SLACK, answers_of, symbols_of
from skholdout._intervals import Floats
from skholdout._validation import whole_number
from skholdout._withheld import hides_locals
from skholdout.accounting import Transcript, log_sizes
from skholdout.bounds import default_tolerance
from skholdout.exceptions import HoldoutHaltedError, HoldoutMisuseError, InvalidParameterError
from skholdout.mechanisms._accountant import Call, Mechanism, optional_scale
from skholdout.mechanisms._answer import Answer, in_shape, keeping, query_failure
from skholdout.mechanisms._query import (
    Labels,
    Query,
    QueryLike,
    as_query,
    checked_shape,
    count_leading,
    in_range,
    index_labels,
    span_of,
)

DEFAULT_MAX_WRONG = 10
# As a share of the range. A finer grid would be lost in floating-point rounding.
_SMALLEST_TOLERANCE = 1e-9


class BaseGuessAndCheck(Mechanism):
    """Guess-and-check, wherever the guesses come from."""

    _shown: tuple[str, ...] = ("max_wrong", "tolerance", "width")
    _out_of_width = False

    def _set_limits(self, max_wrong: Any, tolerance: float | None, width: float | None) -> None:
        if tolerance is not None and width is not None:
            raise InvalidParameterError(
                "Give tolerance or width, not both: the width fixes the tolerance."
            )
        if isinstance(max_wrong, str) and max_wrong == "auto":
            max_wrong = DEFAULT_MAX_WRONG if width is None else None
        self._max_wrong = None if max_wrong is None else whole_number("max_wrong", max_wrong)
        self._tolerance = optional_scale("tolerance", tolerance)
        self._width = optional_scale("width", width)

    def _mistakes_left(self, state: AccountState) -> float:
        """Return how many more guesses may be wrong, or raise if none may."""
        state.refuse_if_halted(self._max_wrong)
        return math.inf if self._max_wrong is None else self._max_wrong - state.n_wrong

    def _count_wrong_guess(self) -> None:
        """Let a mechanism that counts its own wrong guesses do so."""

    def _check(self, query: Query, guess: Floats, labels: Labels) -> Answer:
        guesses, answers = guess.ravel(), None

        def reveal(call: Call, values: Floats) -> None:
            mistakes_left = self._mistakes_left(call.state)
            if self._width is None:
                check_at_tolerance(call, values, guesses, self._tolerance_for(query), mistakes_left)
            else:
                _check_within_width(call, values, guesses, self._width, mistakes_left)

        try:
            # This only spares running the query. What counts is checked when the account is locked.
            self._mistakes_left(self._accountant._holdout.latest_state)
            if self._out_of_width:
                raise _out_of_width_error(self._width, self._n_rows, "This call was not charged.")
            answers, failed = self._ask_values(query, guess.shape, reveal, labels)
            if failed or answers.wrong.any():
                self._count_wrong_guess()
            if failed:
                raise query_failure(answers)
            if len(answers.value) < guess.size:
                # Only max_wrong and the width cut a call short.
                self._mistakes_left(self._accountant._state())
                self._out_of_width = True
                raise _out_of_width_error(self._width, self._n_rows, "A wrong guess was charged.")
        except HoldoutHaltedError as halt:
            keeping(halt, answers)
            raise
        return in_shape(answers, guess.shape)

    def _tolerance_for(self, query: Query) -> float:
        if self._tolerance is not None:
            return usable_step("tolerance", self._tolerance, query)
        max_wrong = self._max_wrong or DEFAULT_MAX_WRONG
        return span_of(query) * default_tolerance(self._n_rows, max_wrong)


class GuessAndCheck(BaseGuessAndCheck):
    """Confirm the analyst's guesses almost for free, and correct the wrong ones at a price.

    A guess within the tolerance of the holdout's value is returned as it is. Any other is moved
    by a whole number of steps of twice the tolerance, so every answer is within the tolerance.

    Parameters
    ----------
    holdout : table or Accountant
        The rows to protect. An :class:`Accountant` sets the confidence level and the ledger, and
        shares them with other mechanisms.
    max_wrong : int, None or "auto", default="auto"
        Halt once the *account* has this many wrong guesses; None never does. "auto" is 10, or
        None if a ``width`` is given. The intervals are valid whatever it is.
    tolerance : float, optional
        In the query's units. By default ``sqrt(max_wrong / n_rows)`` of the query's range, with
        10 for a ``max_wrong`` of None.
    width : float, optional
        The half-width wanted, in the query's units, in place of a tolerance. The tolerance is then
        what sampling error leaves of it. The mechanism halts when nothing is left, or at a wrong
        guess that it cannot correct within the width.

    See Also
    --------
    ReusableHoldout : The same, with guesses from training rows.

    References
    ----------
    Goebels, "Description Length Bounds III", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import GuessAndCheck, StatisticalQuery
    >>> mechanism = GuessAndCheck(np.arange(10_000), tolerance=0.02)
    >>> mechanism.ask(StatisticalQuery(lambda rows: rows % 2 == 0), 0.51).value
    0.51
    """

    def __init__(
        self,
        holdout: Any,
        *,
        max_wrong: int | Literal["auto"] | None = "auto",
        tolerance: float | None = None,
        width: float | None = None,
    ) -> None:
        self._set_limits(max_wrong, tolerance, width)
        super().__init__(holdout)

    @hides_locals
    def ask(self, query: QueryLike, guess: ArrayLike) -> Answer:
        """Check a guess, or a vector of guesses in order.

        Parameters
        ----------
        query : StatisticalQuery, SensitiveQuery or callable
            A plain function is a ``SensitiveQuery`` with values in [0, 1], not guaranteed.
        guess : float or array-like of shape (k,)
            Made without the holdout. The query's result must have the same shape. A pandas Series
            is matched to a labelled result by its index.

        Returns
        -------
        Answer
            The value and its interval.

        Raises
        ------
        HoldoutHaltedError
            If the mechanism has halted. Answers finished before are in the error's ``answers``.
        HoldoutScoringError
            If the query fails on the holdout. It has ``answers`` too.
        """
        query = as_query(query)
        try:
            guesses = np.asarray(guess, dtype=np.float64)
        except (TypeError, ValueError):
            raise HoldoutMisuseError(
                f"The guess must be a number or a vector of numbers; got {type(guess).__name__}."
            ) from None
        checked_shape(guesses.shape, "guess")
        return self._check(query, in_range(guesses, query, "guess"), index_labels(guess))


class OneWrongGuess(GuessAndCheck):
    """Confirm guesses until the first wrong one, correct it, and halt.

    Only its own wrong guess halts it, so ``m`` of these in turn on one accountant are
    :class:`GuessAndCheck` with ``max_wrong=m``.

    Parameters
    ----------
    holdout : table or Accountant
        The rows to protect.
    tolerance : float, optional
        In the query's units. By default ``sqrt(1 / n_rows)`` of the query's range.
    width : float, optional
        The half-width wanted, in place of a tolerance.

    See Also
    --------
    GuessAndCheck : Goes on after a wrong guess.

    References
    ----------
    Goebels, "Description Length Bounds III", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import CountingQuery, OneWrongGuess
    >>> mechanism = OneWrongGuess(np.arange(10_000), tolerance=0.125)
    >>> answer = mechanism.ask(CountingQuery(lambda rows: rows < 7000), 0.5)
    >>> answer.value, answer.wrong
    (0.75, True)
    """

    _shown = ("tolerance", "width")

    def __init__(
        self, holdout: Any, *, tolerance: float | None = None, width: float | None = None
    ) -> None:
        super().__init__(holdout, max_wrong=1, tolerance=tolerance, width=width)
        self._halted = False

    def _mistakes_left(self, state: AccountState) -> float:
        if self._halted:
            raise HoldoutHaltedError(
                "OneWrongGuess has halted at its wrong guess. Earlier answers still hold. To go "
                "on, make another mechanism on its accountant."
            )
        return 1

    def _count_wrong_guess(self) -> None:
        self._halted = True

    def _check(self, query: Query, guess: Floats, labels: Labels) -> Answer:
        with self._lock:
            return super()._check(query, guess, labels)


def usable_step(name: str, step: float, query: Query) -> float:
    if step < _SMALLEST_TOLERANCE * span_of(query):
        raise HoldoutMisuseError(
            f"{name}={step} is too small for value_range={query.value_range}: it must be at "
            f"least {_SMALLEST_TOLERANCE} of the range. Nothing was charged."
        )
    return step


def check_at_tolerance(
    call: Call, values: Floats, guesses: Floats, tolerance: float, mistakes_left: float = math.inf
) -> None:
    """Answer until ``mistakes_left`` guesses are wrong. Fail if the values end too soon."""
    symbols = symbols_of(values, guesses[: len(values)], tolerance)
    wrong_at = np.flatnonzero(symbols)
    halts = len(wrong_at) >= mistakes_left
    if halts:
        symbols = symbols[: wrong_at[int(mistakes_left) - 1] + 1]
    wrong = symbols != 0
    after = call.transcript.after_guesses(wrong, log_sizes(symbols[wrong]) if len(wrong_at) else 0)
    answers = answers_of(symbols, guesses[: len(symbols)], tolerance, call.query.value_range)
    call.answer(after, answers, _around(answers, tolerance), wrong)
    if len(values) < len(guesses) and not halts:
        call.fail()


def _check_within_width(
    call: Call, values: Floats, guesses: Floats, width: float, mistakes_left: float = math.inf
) -> None:
    """Answer while the width can be kept, with each tolerance chosen before its guess is checked.

    Each round takes a run of right guesses and the wrong one that ends it. The rounds are few,
    since a wrong guess costs two bits or more and the level soon settles.
    """
    while mistakes_left and (done := call.n_answered) < call.size:
        all_right = call.transcript.after_guesses(np.zeros(call.size - done, dtype=bool))
        tolerance = _tolerance_within(width, call, all_right)
        if tolerance is None and not done:
            raise _out_of_width_error(width, call.n_rows, "This call was not charged.")
        if tolerance is None:
            return
        if call.level_is_settled:
            check_at_tolerance(call, values[done:], guesses[done:], tolerance, mistakes_left)
            return
        right = symbols_of(values[done:], guesses[done : len(values)], tolerance) == 0
        end = done + count_leading(right)
        if end > done:
            check_at_tolerance(call, values[done:end], guesses[done:end], tolerance)
        if end == call.size:
            return
        if end == len(values):
            call.fail()
            return
        if not _correct(call, values[end], guesses[end], tolerance, width):
            return
        mistakes_left -= 1


def _out_of_width_error(width: float | None, n_rows: int, price: str) -> HoldoutHaltedError:
    return HoldoutHaltedError(
        f"The holdout has halted: on {n_rows:,} rows, after what has been revealed, sampling error "
        f"leaves too little of width={width}. {price} Earlier answers still hold. To go on, make a "
        "mechanism with a larger width on the same accountant, or ask a shorter vector."
    )


def _correct(call: Call, value: float, guess: float, tolerance: float, width: float) -> bool:
    """Answer a wrong guess from a row of cells beyond its tolerance, if the width allows any."""
    low, high = call.query.value_range
    half_cell = _half_cell(call, max(guess - low, high - guess), width)
    if half_cell is None:
        # There is no answer to count, but the analyst learns that the guess was wrong.
        wealth, wrong = call.transcript.whole, call.transcript.after_guesses(np.array([True]))
        price = wrong.whole.log_value - wealth.log_value
        call.transcript = replace(call.transcript, whole=wealth.pay(price))
        return False
    steps = max(1, math.ceil((abs(value - guess) - tolerance) / (2 * half_cell)))
    shift = math.copysign(tolerance + (2 * steps - 1) * half_cell, value - guess)
    answer = np.clip([guess + shift], low, high)
    after = call.transcript.after_answer(steps)
    call.answer(after, answer, _around(answer, half_cell), np.array([True]))
    return True


def _half_cell(call: Call, farthest: float, width: float) -> float | None:
    """Return a size of cell that keeps the width even in the farthest cell, which costs most."""
    steps = 1
    while half_cell := _tolerance_within(width, call, call.transcript.after_answer(steps)):
        needed = farthest / (2 * half_cell)
        if needed <= steps:
            break
        steps = math.ceil(1.2 * needed)
    return half_cell


def _tolerance_within(width: float, call: Call, after: Transcript) -> float | None:
    left = width - call.radius(after)
    return left / TIE_SLACK**2 if left >= _SMALLEST_TOLERANCE * span_of(call.query) else None


def _around(answers: Floats, tolerance: float) -> tuple[Floats, Floats]:
    return answers - tolerance * TIE_SLACK, answers + tolerance * TIE_SLACK
