"""The noisy reusable holdout of Dwork et al. (2015)."""

import functools
import math
from dataclasses import replace
from typing import Any, Literal, NoReturn

import numpy as np

from skholdout._intervals import Floats
from skholdout._validation import whole_number
from skholdout._withheld import hides_locals
from skholdout.accounting import Status
from skholdout.exceptions import HoldoutHaltedError, InvalidParameterError
from skholdout.mechanisms._accountant import Accountant, Call, NeverCopied, optional_scale
from skholdout.mechanisms._answer import Answer, in_shape, keeping, query_failure
from skholdout.mechanisms._query import QueryLike, as_query, sealed_values, span_of, training_values
from skholdout.mechanisms._tables import as_rows, as_table, split_table


class Thresholdout(NeverCopied):
    """Answer from the training rows, or with a noisy holdout value when the two differ.

    It is here for comparison, and **guarantees nothing**: its theorem needs far more rows than
    its usual settings assume. Each answer has ``guaranteed=False``, and the query's whole range as
    its interval. Its answers are real numbers that no code can price, so it takes no
    :class:`Accountant`; never use its holdout for another mechanism.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, Series, or a tuple of these
        The rows to split, or the training rows if ``holdout`` is given.
    holdout : table, optional
        A holdout that you already have.
    holdout_size : float or int, default=0.5
        The fraction, or the number, of rows to hold out if no ``holdout`` is given.
    random_state : int, default=0
        The seed of the split.
    threshold : float, optional
        In the query's units. By default ``4 / sqrt(holdout rows)`` of the query's range.
    noise_scale : float, optional
        In the query's units. By default ``1 / sqrt(holdout rows)`` of the query's range.
    noise : {"laplace", "gaussian"}, default="laplace"
        "laplace" is the algorithm as analysed, with 2, 4 and 1 times the scale on the threshold,
        the comparison and the answer. "gaussian" is the form of the experiments in Science, with
        the scale itself on the comparison and the answer.
    max_wrong : int, optional
        The budget: halt after this many answers from the holdout. By default it never halts.
    noise_seed : int, optional
        Makes the noise reproducible, and so removable. By default it is fresh.

    See Also
    --------
    ReusableHoldout : The same idea without noise, and with intervals.

    References
    ----------
    Dwork, Feldman, Hardt, Pitassi, Reingold and Roth, "The reusable holdout: Preserving validity
    in adaptive data analysis", Science, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import CountingQuery, Thresholdout
    >>> mechanism = Thresholdout(np.arange(20_000), noise="gaussian", noise_seed=0)
    >>> answer = mechanism.ask(CountingQuery(lambda rows: rows % 4 == 0))
    >>> round(answer.value, 2), answer.guaranteed
    (0.25, False)
    """

    def __init__(
        self,
        data: Any,
        *,
        holdout: Any = None,
        holdout_size: float = 0.5,
        random_state: int = 0,
        threshold: float | None = None,
        noise_scale: float | None = None,
        noise: Literal["laplace", "gaussian"] = "laplace",
        max_wrong: int | None = None,
        noise_seed: int | None = None,
    ) -> None:
        super().__init__()
        if isinstance(data, Accountant) or isinstance(holdout, Accountant):
            raise InvalidParameterError(
                "Thresholdout cannot share an Accountant: its answers are real numbers, which "
                "would void every interval of the account. Give it rows of its own."
            )
        if noise not in ("laplace", "gaussian"):
            raise InvalidParameterError(f"noise must be 'laplace' or 'gaussian'; got {noise!r}.")
        self._noise = noise
        self._threshold = optional_scale("threshold", threshold)
        self._scale = optional_scale("noise_scale", noise_scale)
        self._max_wrong = math.inf if max_wrong is None else whole_number("max_wrong", max_wrong)
        if holdout is None:
            self._train, rows, _ = split_table(data, holdout_size, random_state)
        else:
            self._train, rows = as_rows(data, "training table"), as_rows(holdout, "holdout")
        # Its account only counts, so it is shown to no one.
        self._accountant = Accountant(rows)
        self._generator = np.random.default_rng(noise_seed)
        self._draw_threshold_noise()

    def __repr__(self) -> str:
        return f"Thresholdout(<{self._accountant.n_rows} holdout rows>, noise={self._noise!r})"

    def __getstate__(self) -> NoReturn:
        raise TypeError("Thresholdout cannot be pickled: the copy would have a second budget.")

    @property
    def train(self) -> Any:
        """The training rows, which you may study freely. Arrays are read-only."""
        return as_table(self._train)

    def status(self) -> Status:
        """Return how much of the holdout has been used.

        Returns
        -------
        Status
            The counts so far. The bits are infinite, since no code covers the answers.
        """
        status = self._accountant.status()
        return replace(status, bits=math.inf) if status.n_queries else status

    @hides_locals
    def ask(self, query: QueryLike) -> Answer:
        """Answer a query, or a vector of queries in order.

        Parameters
        ----------
        query : StatisticalQuery, SensitiveQuery or callable
            A plain function is a ``SensitiveQuery`` with values in [0, 1].

        Returns
        -------
        Answer
            The value, with ``guaranteed=False``.

        Raises
        ------
        HoldoutHaltedError
            If the budget is spent. Answers finished before are in the error's ``answers``.
        HoldoutScoringError
            If the query fails on the holdout. It has ``answers`` too.
        """
        query = as_query(query)
        guess, labels = training_values(query, self._train)
        n_rows = self._accountant.n_rows
        unit = span_of(query) / math.sqrt(n_rows)

        # Drawing noise here is safe, because an account in memory never retries a charge.
        def reveal(call: Call, values: Floats | None) -> None:
            mistakes_left = self._max_wrong - call.state.n_wrong
            noisy, wrong = self._compare(
                np.empty(0) if values is None else values, guess.ravel(), unit, mistakes_left
            )
            low, high = (np.full(len(noisy), end) for end in query.value_range)
            flags = np.array(wrong, dtype=bool)
            after = call.transcript.after_guesses(flags)
            call.answer(after, np.clip(noisy, low, high), (low, high), flags)
            if len(noisy) < call.size and sum(wrong) < mistakes_left:
                call.fail()

        measure = functools.partial(sealed_values, query, guess.shape, labels)
        about = {"mechanism": "Thresholdout", "confidence_level": 0.95}
        answers, failed = self._accountant._holdout.ask(query, guess.size, measure, reveal, about)
        answers = replace(answers, reason="Thresholdout has no intervals. Use ReusableHoldout.")
        if failed:
            raise query_failure(answers)
        if len(answers.value) < guess.size:
            halt = HoldoutHaltedError(
                f"Thresholdout has spent its budget (max_wrong={self._max_wrong}). To go on, it "
                "needs a fresh holdout."
            )
            raise keeping(halt, answers)
        return in_shape(answers, guess.shape)

    def _compare(
        self, values: Floats, guesses: Floats, unit: float, mistakes_left: float
    ) -> tuple[list[float], list[bool]]:
        threshold, scale = self._threshold or 4 * unit, self._scale or unit
        answers: list[float] = []
        wrong: list[bool] = []
        for value, guess in zip(values.tolist(), guesses.tolist(), strict=False):
            if mistakes_left <= 0:
                break
            jitter = self._draw() * (4 if self._noise == "laplace" else 1)
            wrong.append(abs(value - guess) > threshold + scale * (self._threshold_noise + jitter))
            answers.append(value + scale * self._draw() if wrong[-1] else guess)
            if wrong[-1]:
                mistakes_left -= 1
                self._draw_threshold_noise()
        return answers, wrong

    def _draw(self) -> float:
        return self._generator.laplace() if self._noise == "laplace" else self._generator.normal()

    def _draw_threshold_noise(self) -> None:
        self._threshold_noise = 2 * self._draw() if self._noise == "laplace" else 0.0
