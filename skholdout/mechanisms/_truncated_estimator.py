"""Answer every query, with few bits."""

import math
from typing import Any

import numpy as np

from skholdout._intervals import Floats
from skholdout._validation import whole_number
from skholdout._withheld import hides_locals
from skholdout.exceptions import InvalidParameterError
from skholdout.mechanisms._accountant import Call, Mechanism
from skholdout.mechanisms._answer import Answer, in_shape, query_failure
from skholdout.mechanisms._query import QueryLike, as_query, shape_of, span_of

_MAX_BITS = 30


class TruncatedEstimator(Mechanism):
    """Return the holdout's value, cut to a few binary digits. Every answer costs all of them.

    Parameters
    ----------
    holdout : table or Accountant
        The rows to protect.
    bits : int, optional
        The query's range is cut into ``2**bits`` cells, and the answer is the lower end of one.
        From 1 to 30; by default ``log2(sqrt(n_rows))``, rounded up.

    See Also
    --------
    GuessAndCheck : Costs almost nothing when you can guess the answer.

    References
    ----------
    Goebels, "Description Length Bounds III", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import CountingQuery, TruncatedEstimator
    >>> mechanism = TruncatedEstimator(np.arange(10_000), bits=4)
    >>> mechanism.ask(CountingQuery(lambda rows: rows < 3000)).value
    0.25
    """

    _shown = ("bits",)

    def __init__(self, holdout: Any, *, bits: int | None = None) -> None:
        if bits is not None and whole_number("bits", bits) > _MAX_BITS:
            raise InvalidParameterError(f"bits must be at most {_MAX_BITS}; got {bits}.")
        super().__init__(holdout)
        self._bits = int(bits or max(1, math.ceil(math.log2(self._n_rows) / 2)))

    @hides_locals
    def ask(self, query: QueryLike, *, size: int | None = None) -> Answer:
        """Answer a query, or a vector of queries.

        Parameters
        ----------
        query : StatisticalQuery, SensitiveQuery or callable
            A plain function is a ``SensitiveQuery`` with values in [0, 1], not guaranteed.
        size : int, optional
            The length of a vector.

        Returns
        -------
        Answer
            The truncated value and its interval.

        Raises
        ------
        HoldoutScoringError
            If the query fails on the holdout. Answers finished before are in its ``answers``.
        """
        query, shape = as_query(query), shape_of(size)
        low, cell = query.value_range[0], span_of(query) / 2**self._bits

        def reveal(call: Call, values: Floats) -> None:
            # The top of the range joins the last cell, or there would be one answer too many.
            truncated = low + cell * np.minimum((values - low) // cell, 2**self._bits - 1)
            after = call.transcript.after_estimates(len(values), self._bits, failed=False)
            wrong = np.zeros(len(values), dtype=bool)
            call.answer(after, truncated, (truncated, truncated + cell), wrong)
            if len(values) < call.size:
                call.fail(after.after_estimates(0, self._bits, failed=True))

        answers, failed = self._ask_values(query, shape, reveal)
        if failed:
            raise query_failure(answers)
        return in_shape(answers, shape)
