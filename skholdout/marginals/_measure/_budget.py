"""One privacy account for every fit that reads the same rows."""

import datetime
import math
import os
from dataclasses import replace
from typing import Any, Literal, Self

from skholdout._pickling import StablePickle
from skholdout._validation import whole_number
from skholdout.accounting._privacy import PrivacyCost, PrivacyFilter, TightFilter
from skholdout.accounting._privacy_account import (
    PRIVACY_KIND,
    privacy_filter,
    privacy_history,
    privacy_state,
    privacy_status,
)
from skholdout.exceptions import BudgetExceededError, InvalidParameterError
from skholdout.ledger import Account, Charge, Record, open_ledger
from skholdout.marginals._data import ONE_ROW, PrivacyUnit


class PrivacyBudget(StablePickle):
    """A limit on the privacy that all fits on one table may spend together.

    Each fit is charged before it reads a row, and the fit that would overspend is refused. All
    fits together are (``epsilon``, ``delta``)-differentially private, even if each was chosen in
    view of the ones before. The first fit fixes the unit of privacy: a row, or a group of rows.
    Ids that have no name cannot be told apart, so give every fit the same groups.

    Clones, copies and pickles of a budget share its account, in any thread or worker process.

    Parameters
    ----------
    epsilon : float
        The epsilon of all fits together.
    delta : float, default=0.0
        The delta of all fits together. Each of them may have this same delta. With 0, only fits
        with ``delta=0`` are let in, so give 1e-9 for a transformer with its default delta.
    composition : {"additive", "tight"}, default="additive"
        Under "additive" the epsilons of the fits add up. "tight" charges what their noise costs
        together, which for many fits is far less: 21 fits at epsilon 1 cost about 5.
    ledger : str, path-like or None, default=None
        The path of a SQLite file, or a ``postgresql://`` URL for workers on other machines. With
        ``None`` the account is temporary, and ends with this process.
    name : str, default="default"
        The account within the ledger. Opening it again continues it, and needs the same limits.

    See Also
    --------
    PrivateMarginalsTransformer : Takes a budget as its parameter `budget`.

    Notes
    -----
    A fit whose delta is above the budget's is charged the larger epsilon that its noise gives at
    the budget's delta. Pure fits that follow one with a positive delta can be refused slightly
    before `remaining` runs out. A fit that finds categories privately uses up a millionth of its
    delta, and an account has room for hundreds of those unless its first fit was a tiny part of it.

    References
    ----------
    Canonne, Kamath and Steinke (2020), "The Discrete Gaussian for Differential Privacy".

    Examples
    --------
    >>> from skholdout import PrivacyBudget
    >>> budget = PrivacyBudget(6.0, 1e-9, composition="tight")
    >>> budget.remaining
    6.0
    >>> round(budget.cost_of(21, epsilon=1.0), 1)
    5.0
    """

    _composition = "additive"  # For the first release's pickles.

    def __init__(
        self,
        epsilon: float,
        delta: float = 0.0,
        *,
        composition: Literal["additive", "tight"] = "additive",
        ledger: str | os.PathLike[str] | None = None,
        name: str = "default",
    ) -> None:
        self._limit = PrivacyCost(epsilon, delta)
        if not isinstance(name, str) or not name:
            raise InvalidParameterError(f"name must be text that is not empty, not {name!r}.")
        if composition not in ("additive", "tight"):
            raise InvalidParameterError(
                f"composition must be 'additive' or 'tight', not {composition!r}."
            )
        self._name, self._composition = name, composition
        self._ledger = open_ledger(ledger)
        identity: Record = {"epsilon": self._limit.epsilon, "delta": self._limit.delta}
        unused: PrivacyFilter | TightFilter = PrivacyFilter(self._limit)
        if composition == "tight":
            identity["composition"], unused = composition, TightFilter(self._limit)
        # Copies keep the uid, so a worker that cannot see this account cannot start another.
        account = self._ledger.open_account(PRIVACY_KIND, name, identity, privacy_state(unused))
        self._uid = account.uid
        if account.identity != identity:
            stored = privacy_status(account)
            raise ValueError(
                f"The privacy account {name!r} ({self._ledger.description}) was opened with "
                f"epsilon={stored['epsilon']!r} and delta={stored['delta']!r}, under "
                f"composition={stored['composition']!r}, and these cannot change. Give those "
                "values, or another name for another table."
            )

    @property
    def epsilon(self) -> float:
        """The epsilon of all fits together."""
        return self._limit.epsilon

    @property
    def delta(self) -> float:
        """The delta of all fits together."""
        return self._limit.delta

    @property
    def name(self) -> str:
        """The name of the account."""
        return self._name

    @property
    def spent(self) -> float:
        """The epsilon charged so far, by every process that shares the account.

        Under tight composition it is a guarantee only if the fits were fixed in advance. If any
        was chosen after seeing another, the guarantee to publish is `epsilon`.
        """
        return privacy_status(self._ledger.read(self._uid))["spent"]

    @property
    def remaining(self) -> float:
        """The epsilon that is left."""
        return privacy_status(self._ledger.read(self._uid))["remaining"]

    @property
    def composition(self) -> str:
        """How the fits are charged together: "additive" or "tight"."""
        return self._composition

    @property
    def unit(self) -> str | None:
        """What the fits protect: "row" or "group". It is None before the first fit."""
        return privacy_status(self._ledger.read(self._uid))["unit"]

    def cost_of(self, n_fits: int = 1, *, epsilon: float = 1.0, delta: float = 1e-9) -> float:
        """Work out what some more fits would be charged. This spends nothing.

        Parameters
        ----------
        n_fits : int, default=1
            The number of fits. A search makes one for each candidate and fold, and one to refit.
        epsilon : float, default=1.0
            The epsilon of each fit.
        delta : float, default=1e-9
            The delta of each fit.

        Returns
        -------
        float
            The epsilon that they would add to `spent`. The budget covers them if this is at most
            `remaining`. It is infinite if they would be refused for another reason.
        """
        cost, times = PrivacyCost(epsilon, delta), whole_number("n_fits", n_fits)
        state = privacy_filter(self._ledger.read(self._uid))
        spent, after = min(state.spent, self.epsilon), state.after(cost, times)
        if after is not None:
            return min(after.spent, self.epsilon) - spent
        total = state.total(cost, times)
        return total - spent if total > self.epsilon else math.inf

    def history(self) -> list[dict[str, Any]]:
        """Return the fits that were charged, oldest first.

        Returns
        -------
        list of dict
            Each has the fit's ``time`` (UTC), its ``epsilon`` and ``delta``, the epsilon it was
            ``charged``, the total ``spent`` after it, and a ``note`` on what was fitted.
        """
        return privacy_history(self._ledger.entries(self._uid))

    def __repr__(self) -> str:
        where = f", ledger={self._ledger.description!r}" if self._ledger.durable else ""
        tight = ", composition='tight'" * (self._composition == "tight")
        name = "" if self._name == "default" else f", name={self._name!r}"
        return f"PrivacyBudget(epsilon={self.epsilon!r}, delta={self.delta!r}{tight}{where}{name})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PrivacyBudget) and self._uid == other._uid

    def __hash__(self) -> int:
        return hash(self._uid)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_limit": (self.epsilon, self.delta)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        limit = state["_limit"]  # The first release pickled the object itself.
        vars(self).update(state, _limit=PrivacyCost(*limit) if isinstance(limit, tuple) else limit)


def charge_fit(
    budget: PrivacyBudget,
    cost: PrivacyCost,
    *,
    seeded: bool,
    note: str = "",
    unit: PrivacyUnit = ONE_ROW,
) -> None:
    """Commit the cost of a fit that has read no row yet, or raise and spend nothing."""
    if not isinstance(budget, PrivacyBudget):
        raise InvalidParameterError(
            f"budget must be a PrivacyBudget or None, not {type(budget).__name__}."
        )
    if seeded:
        raise InvalidParameterError(
            "A seeded fit is not private, since whoever has the seed can remove the noise, so a "
            "PrivacyBudget refuses it. Set random_state=None. Nothing was spent."
        )
    time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")

    def decide(account: Account) -> Charge:
        group_column = _same_unit(account, unit)
        before = privacy_filter(account)
        after = before.after(cost)
        if after is None:
            raise BudgetExceededError(
                f"The privacy account {account.name!r} refuses a fit at epsilon={cost.epsilon:g}, "
                f"delta={cost.delta:g}. {_reason(before, cost)} No data was read and nothing was "
                "spent."
            )
        is_tight = isinstance(before, TightFilter)
        charged = (
            after.spent - before.spent if is_tight else PrivacyFilter(before.limit).price(cost)
        )
        entry = {"time": time, "epsilon": cost.epsilon, "delta": cost.delta, "note": note}
        entry |= {"charged": charged, "spent": after.spent}
        return Charge(privacy_state(after, unit.kind, group_column), [entry])

    budget._ledger.charge(budget._uid, decide)


def _same_unit(account: Account, unit: PrivacyUnit) -> str | None:
    """Refuse a fit for another unit than the account's, and return the groups' name, if known."""
    kind, column = privacy_status(account)["unit"], account.state.get("group_column")
    if kind not in (None, unit.kind):
        remedy = "Give" if kind == "group" else "Leave out"
        problem = (
            f"protects one {kind}, and this fit one {unit.kind}. {remedy} `groups` and "
            "`max_rows_per_group`"
        )
    elif column and unit.column and column != unit.column:
        problem = (
            f"protects the groups of {column!r}, and this fit those of {unit.column!r}. If they "
            "are the same groups, rename the column"
        )
    else:
        return column or unit.column
    raise InvalidParameterError(
        f"The privacy account {account.name!r} {problem}. A budget never mixes units: another "
        "unit needs an account of another name. Nothing was spent."
    )


def _reason(state: PrivacyFilter | TightFilter, cost: PrivacyCost) -> str:
    limit, price = state.limit, state.total(cost) - state.spent
    if limit.pure and not cost.pure:
        return (
            f"The budget has delta=0. Use PrivacyBudget({limit.epsilon:g}, delta={cost.delta:g}), "
            "under a new name if it has a ledger. Or fit with delta=0."
        )
    if cost.thresholds and state.after(replace(cost, thresholds=False)):
        return (
            "Finding categories privately uses up a little delta for good, and the account has "
            "too little set aside for that. List the categories, perhaps from the domain of an "
            "earlier summary, or lower the fit's delta."
        )
    left = f"{max(0.0, limit.epsilon - state.spent):.6g} of its epsilon={limit.epsilon:g} is left"
    if cost.delta > limit.delta:
        return f"At the budget's delta={limit.delta:g} it costs {price:.6g}, and {left}."
    if state.spent + price > limit.epsilon:
        return (
            f"Only {left}. Every fit spends, including each clone's in a search or a "
            "cross-validation; budget.cost_of(n_fits) tells the cost first. Lower epsilon, or fit "
            "once and reuse the fitted transformer."
        )
    return (
        f"Although {left}, pure fits and fits with a positive delta cost slightly more together "
        f"than apart. Lower epsilon a little, or give every fit delta={limit.delta:g}."
    )
