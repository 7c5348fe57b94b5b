"""Read and write a stored privacy account. docs/formats/ledger.md describes it."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from skholdout.accounting._privacy import PrivacyCost, PrivacyFilter, TightFilter

PRIVACY_KIND = "privacy"
PRIVACY_HISTORY_COLUMNS = ("time", "epsilon", "delta", "charged", "spent", "note")
_READ_FROM_DATA = "cells read from the data"


class _Stored(Protocol):
    @property
    def identity(self) -> Mapping[str, Any]: ...
    @property
    def state(self) -> Mapping[str, Any]: ...
    @property
    def n_entries(self) -> int: ...


def privacy_filter(account: _Stored) -> PrivacyFilter | TightFilter:
    """Return the filter that decides on the account's next fit."""
    state = account.state
    limit = PrivacyCost(account.identity["epsilon"], account.identity["delta"])
    remaining = tuple((order, left) for order, left in state["orders"])
    common = limit, state["spent"], remaining, state.get("threshold_delta", 0.0)
    if account.identity.get("composition") != "tight":
        return PrivacyFilter(*common)
    return TightFilter(*common, tuple((PrivacyCost(*cost), n) for *cost, n in state["fits"]))


def privacy_state(
    state: PrivacyFilter | TightFilter, unit: str | None = None, group_column: str | None = None
) -> dict[str, Any]:
    """Return a filter as it is stored, with the unit of privacy once a fit has fixed it."""
    stored = {
        "spent": state.spent,
        "orders": [list(p) for p in state.remaining],
        "threshold_delta": state.threshold_delta,
    }
    if isinstance(state, TightFilter):
        stored["fits"] = [[fit.epsilon, fit.delta, fit.thresholds, n] for fit, n in state.fits]
    return stored | ({"unit": unit, "group_column": group_column} if unit else {})


def privacy_status(account: _Stored) -> dict[str, Any]:
    """Return what may be shown of a privacy account."""
    state = privacy_filter(account)
    spent = min(state.spent, state.limit.epsilon)
    return {
        "epsilon": state.limit.epsilon,
        "delta": state.limit.delta,
        "spent": spent,
        "remaining": state.limit.epsilon - spent,
        "n_fits": account.n_entries,
        "composition": account.identity.get("composition", "additive"),
        "unit": account.state.get("unit", "row" if account.n_entries else None),
    }


def privacy_breach(entries: Iterable[Mapping[str, Any]]) -> str | None:
    """Say so if an earlier release let the account pay for a fit that was not private."""
    numbers = [str(n) for n, entry in enumerate(entries, 1) if _READ_FROM_DATA in entry["note"]]
    if not numbers:
        return None
    return (
        f"Not all releases are private. Fit {', '.join(numbers)} read its cells from the data "
        "without noise, so it may have published one person's value."
    )


def privacy_history(entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the entries of a privacy account, with their columns in reading order."""
    return [{column: entry[column] for column in PRIVACY_HISTORY_COLUMNS} for entry in entries]
