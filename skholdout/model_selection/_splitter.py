"""The splitter that owns a holdout and its account."""

import copy
import inspect
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.metadata_routing import MetadataRequest

from skholdout._display import html_table
from skholdout._holdout._account import HoldoutAccount
from skholdout._holdout._inputs import checked_rows
from skholdout._holdout._rows._opening import find_account
from skholdout._pickling import StablePickle
from skholdout._rows import Rows, take_rows
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError, LedgerError
from skholdout.ledger import Ledger, open_ledger, redact
from skholdout.model_selection._account_views import AccountViews
from skholdout.model_selection._sealed._build import Settings, seal_table
from skholdout.model_selection._sealed._folds import Fold
from skholdout.model_selection._sealed._recognition import check_row_count, check_unchanged
from skholdout.model_selection._sealed._seal import Seal
from skholdout.model_selection._sealed._shared import LOCK, Shared
from skholdout.model_selection._sealed._transport import offer_to_workers


class ReusableHoldoutCV(AccountViews, StablePickle, BaseCrossValidator):  # type: ignore[misc,unused-ignore]
    """Cross-validation on development rows, beside a sealed holdout.

    The splitter owns the holdout and the account of what it has revealed. Any number of
    :class:`GuessAndCheckScorer` objects share them, as do all copies of the splitter. It never
    yields a holdout row.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds of the development rows. Ignored if ``inner_cv`` is given.
    holdout_size : float or int, default=0.2
        The share of the rows to hold out, or their number.
    reserve : "auto" or float, default="auto"
        The share of the holdout that searches never touch, so that none can ruin it. It is fixed
        when the account is opened: "auto" is then a half, or none for a holdout of fewer than
        200 rows or groups. On a later seal "auto" follows the account. With 0, searches are
        checked against all of the holdout.
    inner_cv : splitter, optional
        How to fold the development rows, in at most 1,000 folds. By default K-fold, stratified
        for classes and grouped when there are groups.
    shuffle : bool, default=True
        If False, the rows are taken to be ordered and the last ones are held out. Intervals are
        then approximate.
    stratify : bool, default=False
        Whether the holdout has the table's class shares; with your own holdout, whether it was
        made so. Only metrics that are conditional on the class, such as recall, balanced
        accuracy and ROC AUC, are then guaranteed.
    random_state : int, default=0
        Fixes the holdout and the default folds. It cannot be None, because a holdout that is
        drawn again is no holdout. If the rows are sorted, pick it at random, once.
    ledger : str or path-like, optional
        A SQLite file or a ``postgresql://`` URL that keeps the account. Without one nothing is
        guaranteed, since a rerun would forget what this run has revealed.
    name : str, default="default"
        The account's name within the ledger. A holdout that already has an account there keeps
        it under any name.
    create : bool, default=True
        If False, ``seal`` refuses to open a new ledger or account. Use it in scheduled jobs, where
        a wrong path would otherwise start afresh.

    See Also
    --------
    GuessAndCheckScorer : Checks scores against this splitter's holdout, and certifies models.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skholdout import ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV(holdout_size=0.25)
    >>> X_dev, y_dev = cv.seal(*load_digits(return_X_y=True))
    >>> len(X_dev), cv.status().n_queries
    (1347, 0)
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        holdout_size: float = 0.2,
        reserve: float | str = "auto",
        inner_cv: Any = None,
        shuffle: bool = True,
        stratify: bool = False,
        random_state: int = 0,
        ledger: Any = None,
        name: str = "default",
        create: bool = True,
    ) -> None:
        self.n_splits = n_splits
        self.holdout_size = holdout_size
        self.reserve = reserve
        self.inner_cv = inner_cv
        self.shuffle = shuffle
        self.stratify = stratify
        self.random_state = random_state
        self.ledger = redact(ledger)
        self.name = name
        self.create = create
        self._shared = Shared()
        self._settings()
        if ledger is None and not create:
            raise InvalidParameterError("create=False continues an account, so it needs a ledger=.")
        if ledger is not None:
            open_ledger(self.ledger)  # checks the address; touches no store

    def seal(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        holdout: tuple[Any, ...] | None = None,
        ids: Any = None,
    ) -> tuple[Any, ...]:
        """Put the holdout out of reach, and return the development rows.

        Sealing the same rows again continues the account. Features and labels may change, and
        rows may be appended. Each feature must come from its own row alone: statistics of the
        table belong in the pipeline.

        If the rows are sorted, say by label, a fixed seed draws no random sample of them. Pick
        ``random_state`` at random, once, and keep it.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            All rows; or, with ``holdout``, the development rows.
        y : array-like, optional
            Their labels.
        groups : array-like, optional
            Whole groups are held out, and no fold splits one.
        sample_weight : array-like, optional
            Weights for every score, on folds and holdout alike.
        holdout : tuple, optional
            A holdout that you already have: ``(X_test, y_test)``, then its groups and its
            weights if ``X`` has them.
        ids : array-like, optional
            A lasting id for each row. A hash of it decides the row's side, so rows may later be
            added, dropped or reordered. Rows that share an id form a group.

        Returns
        -------
        tuple
            The development parts of ``X`` and ``y``, then of ``groups`` and ``sample_weight``
            if they were given, each in the container it came in.
        """
        rows = checked_rows(X, y, groups, sample_weight)
        contents = self._put_away(rows, holdout=holdout, groups=groups, ids=ids).contents()
        development, positions = contents.development, contents.development_positions
        extras = [part for part in (groups, sample_weight) if part is not None]
        return development.X, development.y, *(take_rows(part, positions) for part in extras)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Return the folds of the development rows.

        Parameters
        ----------
        X, y : array-like
            What :meth:`seal` returned. If it was never called, all rows: the first call then
            seals them, but certificates are not guaranteed, since ``refit`` sees the holdout.
        groups : array-like, optional
            Needed only if :meth:`seal` was never called.

        Returns
        -------
        iterator of (train, validation)
            Positions in ``X``.
        """
        seal = self._seal_for(X, y, groups)
        contents = seal.contents()
        check_unchanged(seal, X, y, groups)
        limit = self._shared.highest_max_wrong
        if 0 < limit < math.inf and not (state := seal.account.state()).closed:
            state.refuse_if_halted(int(limit))
        offer_to_workers(seal.held)
        positions = contents.development_positions if seal.drop_in else np.arange(seal.n_given)
        return iter([(positions[train], positions[rest]) for train, rest in contents.folds])

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : array-like, optional
            As for :meth:`split`.

        Returns
        -------
        int
            The number of folds.
        """
        seal = self._shared.seal
        if seal is None and self.inner_cv is None:
            return self.n_splits
        if seal is None and X is None:
            return int(self.inner_cv.get_n_splits())
        seal = self._seal_for(X, y, groups)
        if X is not None:
            # OptunaSearchCV swallows what split raises, but asks this first.
            check_row_count(seal, X)
        return len(seal.contents().folds)

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for ``groups`` when metadata routing is on.

        Returns
        -------
        MetadataRequest
            The request of :meth:`split`.
        """
        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(ReusableHoldoutCV).parameters.items()
            if getattr(self, name) != parameter.default
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        seal = self._shared.seal
        if seal is None:
            return html_table(repr(self), [("Holdout", "not sealed yet")])
        way = "sealed at the first split; not guaranteed" if seal.drop_in else "sealed"
        try:
            state = seal.account.state()
        except LedgerError as error:
            return html_table(repr(self), [("Holdout", way), ("Ledger", str(error))])
        rows = [("Holdout", f"{way}; closed" if state.closed else way)]
        return html_table(repr(self), rows) + state.status()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": self._shared.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        later = {"reserve": "auto", "create": True}  # than the first release
        self.__dict__.update(later | state, _shared=Shared.from_state(state["_shared"]))

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        copied.__dict__.update(vars(self))
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Unlike a pickle, a copy needs no spill file.
        copied, memo[id(self._shared)] = copy.copy(self), self._shared
        copied.__dict__.update(copy.deepcopy(vars(self), memo))
        return copied

    def _settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.__dataclass_fields__})

    def _seal_for(self, X: Any, y: Any, groups: Any) -> Seal:
        with LOCK:
            return self._shared.seal or self._put_away(checked_rows(X, y, groups), drop_in=True)

    def _put_away(self, rows: Rows, **way: Any) -> Seal:
        with LOCK:
            settings, earlier, ledger = self._settings(), self._shared.seal, self._ledger()
            # Earlier searches refer to this splitter, and would pass for searches of the new seal.
            if earlier is not None and earlier.drop_in:
                raise HoldoutMisuseError(
                    "This splitter was already used without seal, so models may have been "
                    "trained on its holdout, and sealing the same rows cannot undo that. For a "
                    "guarantee, make a new ReusableHoldoutCV with a new name=, and give its seal "
                    "rows that no search has seen as holdout=."
                )
            if earlier is not None and not self._is_own(earlier.account, ledger):
                raise HoldoutMisuseError(
                    "This splitter is sealed on another account. Make a new ReusableHoldoutCV."
                )
            generation = earlier.generation + 1 if earlier else 1
            seal = self._shared.seal = seal_table(rows, settings, ledger, generation, **way)
            return seal

    def _is_own(self, account: HoldoutAccount, ledger: Ledger) -> bool:
        return account.ledger == ledger and (
            account.name == self.name or account == find_account(ledger, self.name)
        )

    def _ledger(self) -> Ledger:
        seal = self._shared.seal
        return seal.account.ledger if seal and self.ledger is None else open_ledger(self.ledger)

    def _account(self) -> HoldoutAccount | None:
        seal = self._shared.seal
        return seal.account if seal else find_account(self._ledger(), self.name)
