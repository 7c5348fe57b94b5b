"""The account that mechanisms share, and the price of a call. See docs/proofs/mechanisms.md."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._account import MECHANISM_KIND, AccountState, HoldoutAccount, Part
from skholdout._holdout._bare import note_pieces, open_bare_account
from skholdout._holdout._hashing import Hashes, labelled_hashes
from skholdout._holdout._history import pack_vector, unpack_vector, vector_history_of
from skholdout._holdout._holdout import Holdout
from skholdout._holdout._rows._sketches import Piece
from skholdout._intervals import Floats
from skholdout._pickling import StablePickle
from skholdout._rows import Rows
from skholdout._validation import log_error_rate, tolerance_value
from skholdout.accounting import Status, Transcript, call_share
from skholdout.exceptions import HoldoutWarning, InvalidParameterError
from skholdout.ledger import MemoryLedger, Record, open_ledger
from skholdout.mechanisms._answer import Answer
from skholdout.mechanisms._query import Labels, Query, Shape, sealed_values
from skholdout.mechanisms._tables import as_rows, as_table, parts_of

Secret = TypeVar("Secret")

_NO_LEDGER = (
    'There is no ledger, so earlier runs are forgotten: pass a path, as ledger="study.db", to '
    "ReusableHoldout or Accountant."
)
_UNDECLARED = (
    "One row could move a plain function by any amount: ask a CountingQuery or a StatisticalQuery, "
    "or declare a SensitiveQuery."
)


class Call:
    """A vector of queries being answered, while the account is locked.

    It first spends a share of the wealth on all its queries, and then confirms its answers in
    order. An interval takes the better of the two levels. Confirming wins while guesses are right,
    and spending wins for a vector that reveals much.
    """

    def __init__(
        self, state: AccountState, query: Query, size: int, n_rows: int, log_delta: float
    ) -> None:
        self.state, self.query, self.size, self.n_rows = state, query, size, n_rows
        self.n_answered = 0
        self.failed = False
        self._log_delta = log_delta
        self._number = state.experience.get("calls", 0) + 1
        share, wealth = call_share(self._number), state.transcript.whole
        self._log_spent = wealth.log_value + math.log(share / (2 * size))
        self.transcript = replace(state.transcript, whole=wealth.spend(share))
        self._numbers = [np.empty((3, 0))]
        self._wrong = [np.empty(0, dtype=bool)]

    @property
    def level_is_settled(self) -> bool:
        """Whether all further answers get the level that was spent, whatever they reveal."""
        return self.transcript.whole.log_value <= self._log_spent

    def log_level(self, after: Transcript) -> float:
        """Return the level of each end of an answer that leaves this transcript."""
        return self._log_delta + max(self._log_spent, after.whole.log_value)

    def radius(self, after: Transcript) -> float:
        """Return the most that sampling error adds to either end of such an answer."""
        return self.query._radius(self.n_rows, self.log_level(after))

    def answer(
        self,
        after: Transcript,
        values: NDArray[Any],
        bounds: tuple[Floats, Floats],
        wrong: NDArray[np.bool_],
    ) -> None:
        """Give the next answers, whose values on the holdout lie within ``bounds``.

        Every argument must follow from the symbols that ``after`` pays for.
        """
        ends = self.query._interval(*bounds, self.n_rows, self.log_level(after))
        self._numbers.append(np.array([values, *ends]))
        self._wrong.append(wrong)
        self.transcript = after
        self.n_answered += len(values)

    def fail(self, after: Transcript | None = None) -> None:
        """End with a failure, by default at the price of a guess that fails."""
        self.transcript = after or self.transcript.after_answer(None)
        self.failed = True

    def finished(self) -> tuple[AccountState, Record]:
        """Return the account afterwards, and the call's entry."""
        experience = {**self.state.experience, "calls": self._number}
        entry = pack_vector(np.hstack(self._numbers), np.concatenate(self._wrong))
        after = replace(self.state, transcript=self.transcript, experience=experience)
        return after, {**entry, "failed": self.failed}


class QueriedHoldout(Holdout):
    """A holdout that takes queries in place of models."""

    def ask(
        self,
        query: Query,
        size: int,
        measure: Callable[[Rows], Secret],
        reveal: Callable[[Call, Secret | None], None],
        about: Record,
    ) -> tuple[Answer, bool]:
        """Commit one call, and read from its entry the answers and whether a failure ended them.

        ``measure`` makes a secret of the sealed rows, which is None if it fails. ``reveal`` turns
        that into symbols and pays for them. It runs under the lock, perhaps repeatedly.
        """
        secret, log_delta = self._look(Part.ALL, measure), log_error_rate(about["confidence_level"])

        def decide(state: AccountState) -> tuple[AccountState, list[Record]]:
            call = Call(state, query, size, self.n_rows[Part.ALL], log_delta)
            reveal(call, secret)
            after, entry = call.finished()
            reasons = [*state.breaches, *[_UNDECLARED] * (not query._is_declared)]
            reasons += [_NO_LEDGER] * (not self.account.ledger.durable)
            standing = {"guaranteed": not reasons, "reason": " ".join(reasons) or None}
            return after, [about | entry | standing]

        (entry,) = self._commit(Part.ALL, decide)
        (value, low, high), wrong = unpack_vector(entry)
        return Answer(value, low, high, wrong, entry["guaranteed"], entry["reason"]), entry[
            "failed"
        ]

    def hashes(self) -> Hashes:
        """For the checks of overlap, whose only outcome is a refusal."""
        return labelled_hashes(*parts_of(self._rows[Part.ALL]))

    def piece(self) -> Piece:
        """For the ledger to know these rows again."""
        return parts_of(self._rows[Part.ALL]), np.ones(self.n_rows[Part.ALL], dtype=bool)

    def pickled_table(self) -> Any:
        return as_table(self._rows[Part.ALL])


class NeverCopied(StablePickle):
    """Copying returns the object itself, since a copy would forget what the original reveals."""

    _tables: tuple[str, ...] = ()
    """The attributes that are pickled in the user's own containers."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_lock"}
        return state | {name: as_table(state[name]) for name in self._tables}

    def __setstate__(self, state: dict[str, Any]) -> None:
        tables = {name: as_rows(state[name], "table") for name in self._tables}
        vars(self).update(state | tables, _lock=threading.RLock())


class Accountant(NeverCopied):
    """A holdout, and the one account that all mechanisms on it must share.

    Give it to any number of mechanisms in place of the table. All their intervals then hold
    together. Two accountants on the same rows know nothing of each other, unless they have the
    same ``ledger``.

    Parameters
    ----------
    holdout : array, sparse matrix, DataFrame, Series, or a tuple of these
        Independent rows that nothing else has looked at. They are copied.
    confidence_level : float, default=0.95
        The probability that all intervals of the account hold together. If an account is reopened
        at another level, the lowest applies to them all.
    ledger : str or path-like, optional
        A SQLite file or a PostgreSQL URL, which keeps the account across processes and restarts.
        Without one no answer is guaranteed, since a rerun would forget what this run revealed, and
        the accountant cannot be pickled. With one, a pickle holds the holdout's rows and charges
        the same account.
    name : str, default="default"
        The account's name in the ledger. It stays tied to the rows that it was opened with, and
        those rows continue it under any name.

    Attributes
    ----------
    n_rows : int
        The size of the holdout.

    Examples
    --------
    >>> import numpy as np
    >>> from skholdout.mechanisms import AboveThreshold, Accountant, CountingQuery, GuessAndCheck
    >>> account = Accountant(np.arange(10_000), confidence_level=0.99)
    >>> even = CountingQuery(lambda rows: rows % 2 == 0)
    >>> AboveThreshold(account, threshold=0.6).ask(even).value
    False
    >>> GuessAndCheck(account).ask(even, 0.5).wrong
    False
    >>> account.status().n_queries
    2
    """

    def __init__(
        self,
        holdout: Any,
        *,
        confidence_level: float = 0.95,
        ledger: str | os.PathLike[str] | None = None,
        name: str = "default",
    ) -> None:
        super().__init__()
        log_error_rate(confidence_level)
        if not isinstance(name, str):
            raise InvalidParameterError(f"name must be a string; got {name!r}.")
        self._confidence_level = float(confidence_level)
        rows = as_rows(holdout, "holdout")
        if ledger is None:  # nobody else can open this account, so its rows need no fingerprint
            store = MemoryLedger()
            opened = store.open_account(MECHANISM_KIND, name, {}, AccountState.new().to_record())
            self._holdout = QueriedHoldout(rows, HoldoutAccount.of(store, opened))
            return
        account = open_bare_account(open_ledger(ledger), name, parts_of(rows))
        self._holdout = QueriedHoldout(rows, account)
        note_pieces(account, [self._holdout.piece()])
        if account.name != name:
            message = f"These rows have the account {account.name!r}, which {name!r} continues."
            warnings.warn(message, HoldoutWarning, stacklevel=2)
        self._warn_if_compromised()

    def __repr__(self) -> str:
        account = self._holdout.account
        return (
            f"Accountant(<{self.n_rows} rows>, confidence_level={self._confidence_level}, "
            f"ledger=<{account.ledger.description}>, name={account.name!r})"
        )

    def __getstate__(self) -> dict[str, Any]:
        account = self._holdout.account
        return {
            "_holdout": self._holdout.pickled_table(),
            "_confidence_level": self._confidence_level,
            "_ledger": account.ledger,
            "_uid": account.uid,
            "_name": account.name,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__()
        self._confidence_level = state["_confidence_level"]
        account = HoldoutAccount(state["_ledger"], state["_uid"], state["_name"])
        self._holdout = QueriedHoldout(as_rows(state["_holdout"], "holdout"), account)

    @property
    def n_rows(self) -> int:
        return self._holdout.n_rows[Part.ALL]

    def status(self) -> Status:
        """Return how much of the holdout has been used.

        Returns
        -------
        Status
            The numbers of queries and wrong guesses so far, and the bits revealed.
        """
        return self._state().transcript.status()

    def history(self) -> dict[str, NDArray[Any]]:
        """Return every answer so far, as a dict of columns.

        Returns
        -------
        dict of arrays
            ``number``, ``call`` (shared by the answers of a vector), ``mechanism``,
            ``answer``, ``low``, ``high``, ``confidence_level``, ``wrong``, ``failed``, ``bits``
            (the account's total after the call) and ``guaranteed``.
        """
        return vector_history_of(self._holdout.account.entries())

    def _state(self) -> AccountState:
        state = self._holdout.latest_state = self._holdout.account.state()
        return state

    def _note_training(self, pieces: Sequence[Piece], drawn: bool) -> None:
        """Let the ledger's other accounts know which rows were open to the analyst."""
        if self._holdout.account.ledger.durable:
            has_warned = bool(self._state().breaches)
            note_pieces(self._holdout.account, pieces, drawn)
            if not has_warned:
                self._warn_if_compromised()

    def _warn_if_compromised(self) -> None:
        for reason in self._state().breaches:
            warnings.warn(f"No answer is guaranteed. {reason}", HoldoutWarning, stacklevel=3)


class Mechanism(NeverCopied):
    """A way of asking an accountant's holdout."""

    _shown: tuple[str, ...] = ()

    def __init__(self, holdout: Any) -> None:
        super().__init__()
        if isinstance(holdout, Mechanism):
            raise InvalidParameterError(
                f"To share a {type(holdout).__name__}'s holdout, pass its .accountant."
            )
        self._accountant = holdout if isinstance(holdout, Accountant) else Accountant(holdout)

    def __repr__(self) -> str:
        options = "".join(f", {name}={getattr(self, '_' + name)!r}" for name in self._shown)
        return f"{type(self).__name__}(<{self._n_rows} holdout rows>{options})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release kept the holdout's rows here too.
        super().__setstate__({name: item for name, item in state.items() if name != "_holdout"})

    @property
    def accountant(self) -> Accountant:
        """The holdout and its account, for further mechanisms to share."""
        return self._accountant

    @property
    def _n_rows(self) -> int:
        return self._accountant.n_rows

    def status(self) -> Status:
        """Return how much of the holdout has been used, by any mechanism.

        Returns
        -------
        Status
            The numbers of queries and wrong guesses so far, and the bits revealed.
        """
        return self._accountant.status()

    def history(self) -> dict[str, NDArray[Any]]:
        """Return the answers of the whole account.

        Returns
        -------
        dict of arrays
            The columns of :meth:`Accountant.history`.
        """
        return self._accountant.history()

    def _ask(
        self,
        query: Query,
        size: int,
        measure: Callable[[Rows], Secret],
        reveal: Callable[[Call, Secret | None], None],
    ) -> tuple[Answer, bool]:
        accountant = self._accountant
        about = {"mechanism": type(self).__name__, "confidence_level": accountant._confidence_level}
        return accountant._holdout.ask(query, size, measure, reveal, about)

    def _ask_values(
        self,
        query: Query,
        shape: Shape,
        reveal: Callable[[Call, Floats], None],
        labels: Labels = None,
    ) -> tuple[Answer, bool]:
        """Give ``reveal`` the query's values on the holdout, up to the first that fails."""
        return self._ask(
            query,
            math.prod(shape),
            partial(sealed_values, query, shape, labels),
            lambda call, values: reveal(call, np.empty(0) if values is None else values),
        )


def optional_scale(name: str, value: Any) -> float | None:
    """Check a distance in a query's units, such as a tolerance."""
    return None if value is None else tolerance_value(name, value)
