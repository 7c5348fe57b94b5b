"""Guess-and-check with a guesser that can be wrong only so often.

A guesser learns the holdout from the answers alone. It takes a query as its value on each row of
the universe, scaled to [0, 1].
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skholdout._holdout._guess import answers_of, symbols_of
from skholdout._holdout._hashing import labelled_hashes
from skholdout._holdout._rows._leakage import is_copy
from skholdout._intervals import Floats
from skholdout._rows import Rows
from skholdout._validation import positive_number, whole_number
from skholdout._withheld import hides_locals
from skholdout.bounds import median_oracle_tolerance, subsample_size
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError
from skholdout.mechanisms._accountant import Call, Mechanism
from skholdout.mechanisms._answer import Answer, in_shape, query_failure
from skholdout.mechanisms._guess_and_check import check_at_tolerance, usable_step
from skholdout.mechanisms._query import StatisticalQuery, sealed_values, span_of, universe_rows
from skholdout.mechanisms._tables import as_rows, parts_of

MAX_VERSION_SPACE_CELLS = 10**7
"""The limit on candidates times rows of the universe."""


@dataclass(frozen=True, eq=False)
class VersionSpace:
    """The small tables that no answer has ruled out, each as its shares of the universe's rows."""

    everything: Floats
    candidates: Floats

    @classmethod
    def of_multisets(cls, universe_size: int, n_rows: int) -> Self:
        slots = n_rows + universe_size - 1
        log_count = math.lgamma(slots + 1) - math.lgamma(n_rows + 1) - math.lgamma(universe_size)
        if log_count + math.log(universe_size) > math.log(MAX_VERSION_SPACE_CELLS):
            raise InvalidParameterError(
                f"The version space would hold about 10^{log_count / math.log(10):.1f} tables of "
                f"{n_rows:,} rows from a universe of {universe_size:,}; tables times universe may "
                f"be at most {MAX_VERSION_SPACE_CELLS:,}. Use method='multiplicative_weights', "
                "which needs one weight per row of the universe, or a larger tolerance."
            )
        # Stars and bars: the gaps between the bars are the counts of the rows.
        places = itertools.combinations(range(slots), universe_size - 1)
        bars = np.fromiter(itertools.chain.from_iterable(places), dtype=np.int32)
        counts = np.diff(bars.reshape(-1, universe_size - 1), prepend=-1, append=slots) - 1
        shares: Floats = counts / n_rows
        return cls(shares, shares)

    def guess(self, query: Floats) -> float:
        return float(np.median(self.candidates @ query))

    def corrected(self, query: Floats, guess: float, answer: float, tolerance: float) -> Self:
        values = self.candidates @ query
        median = np.median(values)
        on_right_side: NDArray[np.bool_] = values > median if answer > guess else values < median
        kept = on_right_side & (np.abs(values - answer) <= 2 * tolerance + 1e-8)
        # Only queries past the promised number, or rows outside the universe, can leave nothing.
        return replace(self, candidates=self.candidates[kept] if kept.any() else self.everything)


@dataclass(frozen=True, eq=False)
class MultiplicativeWeights:
    """One distribution over the universe, tilted towards each correction."""

    log_weights: Floats
    weights: Floats

    @classmethod
    def uniform(cls, universe_size: int) -> Self:
        return cls(np.zeros(universe_size), np.full(universe_size, 1 / universe_size))

    def guess(self, query: Floats) -> float:
        return float(self.weights @ query)

    def corrected(self, query: Floats, guess: float, answer: float, tolerance: float) -> Self:
        # The guess is known to be off by at least this, and four times it is the best step.
        error = max(tolerance, abs(answer - guess) - tolerance)
        log_weights = self.log_weights + math.copysign(4 * error, answer - guess) * query
        return type(self)(log_weights, softmax(log_weights))


Guesser = VersionSpace | MultiplicativeWeights


class MedianOracle(Mechanism):
    """Answer statistical queries with no guesses from the analyst and no training rows.

    It makes its own guesses, and learns so much from each wrong one that at most
    :attr:`mistake_bound` are wrong, whatever the queries. It never halts. The bound needs every
    holdout row to be in the universe, and leaves out failures; the intervals need neither.

    Parameters
    ----------
    holdout : table or Accountant
        The rows to protect.
    universe : table
        Every possible row, once, in the holdout's format. List it without looking at the holdout.
    method : {"exact", "multiplicative_weights"}, default="exact"
        "exact" guesses the median over all small tables that agree with the answers so far. Their
        number times the size of the universe may be at most ten million, which suits a universe of
        a few rows. "multiplicative_weights" keeps one weight for each row of the universe.
    n_queries : int, optional
        The number of queries that the exact form's mistake bound must cover. The other form's
        covers any number, and ignores this.
    tolerance : float, optional
        As a share of each query's range, since the mistake bound depends on that share. By default
        the one that makes the bound about ``n_rows * tolerance**2``.

    Attributes
    ----------
    mistake_bound : int
        The most guesses that can be wrong.
    n_candidates : int or None
        The number of tables left in the exact form's version space.

    See Also
    --------
    skholdout.bounds.median_oracle_width : The worst-case width of the exact form.

    References
    ----------
    Goebels, "Description Length Bounds III", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import CountingQuery, MedianOracle
    >>> ratings = np.repeat([0, 1, 2], [8000, 1000, 1000])
    >>> oracle = MedianOracle(ratings, universe=[0, 1, 2], n_queries=10, tolerance=0.1)
    >>> [oracle.ask(CountingQuery(lambda rows: rows == 0)).wrong for _ in range(3)]
    [True, False, False]
    """

    _shown = ("method", "tolerance")
    _tables = ("_universe",)

    def __init__(
        self,
        holdout: Any,
        *,
        universe: Any,
        method: Literal["exact", "multiplicative_weights"] = "exact",
        n_queries: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        if method not in ("exact", "multiplicative_weights"):
            raise InvalidParameterError(
                f"method must be 'exact' or 'multiplicative_weights'; got {method!r}."
            )
        if tolerance is not None and not 1e-8 <= positive_number("tolerance", tolerance) <= 1:
            raise InvalidParameterError(
                f"tolerance is a share of the range, 1e-8 to 1; got {tolerance}."
            )
        if universe is holdout:
            raise InvalidParameterError(
                "The universe lists all possible rows; it cannot be the holdout."
            )
        super().__init__(holdout)
        self._method = method
        self._universe = as_rows(universe, "universe")
        if len(self._universe) == self._n_rows and is_copy(
            labelled_hashes(*parts_of(self._universe)), self._accountant._holdout.hashes()
        ):
            raise HoldoutMisuseError(
                "The universe lists all possible rows; it cannot be the holdout. List it without "
                "looking at the holdout."
            )
        size = whole_number("The universe's number of rows", len(self._universe), at_least=2)
        n_rows = self._n_rows
        self._guesser: Guesser
        if method == "multiplicative_weights":
            self._tolerance = float(tolerance or (math.log(size) / (2 * n_rows)) ** 0.25)
            self._guesser = MultiplicativeWeights.uniform(size)
            self._mistake_bound = int(math.log(size) / (2 * self._tolerance**2))
        elif n_queries is None:
            raise InvalidParameterError(
                "method='exact' needs n_queries, the number of queries to plan for. "
                "method='multiplicative_weights' does not, and suits larger universes."
            )
        else:
            self._tolerance = float(tolerance or median_oracle_tolerance(n_rows, n_queries, size))
            # At the holdout's own size, the holdout itself is a candidate.
            n_small = min(n_rows, subsample_size(n_queries, tolerance=self._tolerance))
            self._guesser = VersionSpace.of_multisets(size, n_small)
            self._mistake_bound = len(self._guesser.candidates).bit_length() - 1

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_guesser": vars(self._guesser)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state["_guesser"], dict):
            guesser = VersionSpace if self._method == "exact" else MultiplicativeWeights
            self._guesser = guesser(**state["_guesser"])

    @property
    def mistake_bound(self) -> int:
        return self._mistake_bound

    @property
    def n_candidates(self) -> int | None:
        return len(self._guesser.candidates) if isinstance(self._guesser, VersionSpace) else None

    @hides_locals
    def ask(self, query: StatisticalQuery) -> Answer:
        """Answer a statistical query, or a vector of them in order.

        Parameters
        ----------
        query : StatisticalQuery
            It runs on the universe first. An error there is raised as it is, free of charge.

        Returns
        -------
        Answer
            The value and its interval.

        Raises
        ------
        HoldoutScoringError
            If the query fails on the holdout. Answers finished before are in its ``answers``.
        """
        if not isinstance(query, StatisticalQuery):
            raise InvalidParameterError(
                "MedianOracle needs a query's value on each row: give it "
                "StatisticalQuery(function), where the function returns one value per row."
            )
        low, span = query.value_range[0], span_of(query)
        tolerance = usable_step("tolerance", self._tolerance * span, query)
        on_universe, labels = universe_rows(query, self._universe)
        shape = on_universe.shape[1:]
        columns = on_universe.reshape(len(on_universe), -1).T
        guesser = self._guesser

        def measure(rows: Rows) -> tuple[Floats, Floats, Guesser]:
            values = sealed_values(query, shape, labels, rows)
            learner, guesses = self._guesser, np.zeros(len(columns))
            for position, value in enumerate(values):
                scaled = (columns[position].astype(np.float64) - low) / span
                share = learner.guess(scaled)
                guesses[position] = guess = low + span * share
                if symbol := symbols_of(value, guess, tolerance):
                    answer = answers_of(symbol, guess, tolerance, (-math.inf, math.inf))
                    corrected = (float(answer) - low) / span
                    learner = learner.corrected(scaled, share, corrected, self._tolerance)
            return values, guesses, learner

        def reveal(call: Call, measured: tuple[Floats, Floats, Guesser] | None) -> None:
            nonlocal guesser
            values, guesses, guesser = measured or (np.empty(0), np.zeros(1), self._guesser)
            check_at_tolerance(call, values, guesses, tolerance)

        with self._lock:
            answers, failed = self._ask(query, len(columns), measure, reveal)
            # Until the commit, what the guesser has learnt is not paid for.
            self._guesser = guesser
        if failed:
            raise query_failure(answers)
        return in_shape(answers, shape)
