"""Guess-and-check, with guesses from the training rows."""

import os
from typing import Any, Literal

import numpy as np

from skholdout._holdout._hashing import labelled_hashes
from skholdout._holdout._rows._leakage import refuse_overlap
from skholdout._withheld import hides_locals
from skholdout.exceptions import InvalidParameterError
from skholdout.mechanisms._accountant import Accountant
from skholdout.mechanisms._answer import Answer
from skholdout.mechanisms._guess_and_check import BaseGuessAndCheck
from skholdout.mechanisms._query import QueryLike, as_query, training_values
from skholdout.mechanisms._tables import as_rows, as_table, parts_of, split_table


class ReusableHoldout(BaseGuessAndCheck):
    """Answer from the training rows for as long as the holdout agrees.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, Series, or a tuple of these
        The rows to split, or the training rows if ``holdout`` is given. After a split, look only
        at :attr:`train`, since ``data`` contains the holdout.
    holdout : table or Accountant, optional
        A holdout that you already have. It must share no rows with ``data``.
    holdout_size : float or int, default=0.5
        The fraction, or the number, of rows to hold out if no ``holdout`` is given.
    random_state : int, default=0
        The seed of the split. It is fixed, because a holdout that is drawn again is no holdout.
    max_wrong : int, None or "auto", default="auto"
        Halt once the account has this many wrong guesses; see :class:`GuessAndCheck`.
    tolerance : float, optional
        In the query's units. By default ``sqrt(max_wrong / holdout rows)`` of the query's range.
    width : float, optional
        The half-width wanted, in place of a tolerance.
    confidence_level : float, optional
        By default 0.95. This and the next two are passed to a new :class:`Accountant`, so they
        cannot be given with an existing one.
    ledger : str or path-like, optional
        A SQLite file or a PostgreSQL URL. Without one, no answer is guaranteed.
    name : str, optional
        The account's name in the ledger, by default "default".

    See Also
    --------
    GuessAndCheck : The same, with your own guesses.
    skholdout.ReusableHoldoutCV : The same idea inside a scikit-learn search.

    References
    ----------
    Goebels, "Description Length Bounds III", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import ReusableHoldout, StatisticalQuery
    >>> mechanism = ReusableHoldout(np.arange(20_000))
    >>> answer = mechanism.ask(StatisticalQuery(lambda rows: rows % 4 == 0))
    >>> answer.low < 0.25 < answer.high, answer.wrong
    (True, False)
    """

    _tables = ("_train",)

    def __init__(
        self,
        data: Any,
        *,
        holdout: Any = None,
        holdout_size: float = 0.5,
        random_state: int = 0,
        max_wrong: int | Literal["auto"] | None = "auto",
        tolerance: float | None = None,
        width: float | None = None,
        confidence_level: float | None = None,
        ledger: str | os.PathLike[str] | None = None,
        name: str | None = None,
    ) -> None:
        self._set_limits(max_wrong, tolerance, width)
        options = {"confidence_level": confidence_level, "ledger": ledger, "name": name}
        given: dict[str, Any] = {key: item for key, item in options.items() if item is not None}
        if given and isinstance(holdout, Accountant):
            raise InvalidParameterError(
                f"The Accountant already fixes {', '.join(given)}; set it there."
            )
        if isinstance(data, Accountant):
            raise InvalidParameterError(
                "Give the training rows first: ReusableHoldout(train, holdout=...)."
            )
        is_drawn = holdout is None
        if is_drawn:
            self._train, holdout, whole = split_table(data, holdout_size, random_state)
            pieces = [whole]
        elif holdout is data:
            raise InvalidParameterError(
                "The training rows are the holdout itself. Leave out holdout to split."
            )
        else:
            self._train = as_rows(data, "training table")
            # A ledger's account is opened only once the rows have passed.
            sealed = (holdout if isinstance(holdout, Accountant) else Accountant(holdout))._holdout
            refuse_overlap(labelled_hashes(*parts_of(self._train)), sealed.hashes())
            pieces = [(parts_of(self._train), np.zeros(len(self._train), bool)), sealed.piece()]
        super().__init__(
            holdout if isinstance(holdout, Accountant) else Accountant(holdout, **given)
        )
        self._accountant._note_training(pieces, is_drawn)

    @property
    def train(self) -> Any:
        """The training rows, which you may study freely. Arrays are read-only."""
        return as_table(self._train)

    @hides_locals
    def ask(self, query: QueryLike) -> Answer:
        """Answer a query, or a vector of queries in order.

        The query runs on the training rows first. An error there is raised as it is, and nothing
        is charged.

        Parameters
        ----------
        query : StatisticalQuery, SensitiveQuery or callable
            A plain function is a ``SensitiveQuery`` with values in [0, 1], not guaranteed.

        Returns
        -------
        Answer
            The training value, unless the holdout overrules it, and its interval.

        Raises
        ------
        HoldoutHaltedError
            If the mechanism has halted. Answers finished before are in the error's ``answers``.
        HoldoutScoringError
            If the query fails on the holdout. It has ``answers`` too.
        """
        query = as_query(query)
        return self._check(query, *training_values(query, self._train))
