"""Split a table so that it continues its account, or open one for it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from skholdout._holdout._account import (
    HOLDOUT_KIND,
    AccountState,
    HoldoutAccount,
    account_named,
    accounts_in,
)
from skholdout._holdout._hashing import digest
from skholdout._holdout._rows import _records
from skholdout._holdout._rows._continuing import (
    Continuation,
    continuation,
)
from skholdout._holdout._rows._earlier_use import (
    compromise,
    past_of,
    shared_rows,
)
from skholdout._holdout._rows._first_format import first_difference
from skholdout._holdout._rows._keys import spelling_of
from skholdout._holdout._rows._past import OtherHoldoutError, Past, agreement_with
from skholdout._holdout._rows._split import (
    Mask,
    Split,
    SplitRequest,
    make_split,
    reserve_mask,
)
from skholdout._holdout._rows._strata import refines_strata
from skholdout._validation import reserve_share
from skholdout.exceptions import HoldoutMisuseError
from skholdout.ledger import Account, Ledger, Record

T = TypeVar("T")

_IDENTITY = {"version": 2}
_RELABELLED = (
    "The holdout was stratified on other labels, so within today's classes it is no random sample. "
    "For a guarantee, seal the labels that the account began with, or hold out new rows."
)
_WAYS_ON = {
    "drawn": (
        "seal its rows again, in their order and with the same settings. Columns and labels may "
        "change. To add, drop or reorder development rows, pass them as X and y, and the rows "
        "that it held out (those that seal did not return), in their order, as holdout="
    ),
    "series": "seal a stretch of the series that has its last holdout, with the same settings",
    "given": "pass the same holdout=, in its order. Columns, labels and the other rows may change",
    "ids": "give each row the id that it had, with the same holdout_size and random_state",
}


@dataclass(frozen=True, repr=False, eq=False)
class Opened:
    account: HoldoutAccount
    split: Split
    reserve: Mask | None
    notes: tuple[str, ...]
    alerts: tuple[str, ...]
    """What the user should hear before any search is run."""
    flaws: tuple[str, ...]
    """Why no statement on this table is guaranteed."""


def find_account(ledger: Ledger, name: str) -> HoldoutAccount | None:
    account = account_named(accounts_in(ledger), name)
    return HoldoutAccount.of(ledger, account) if account else None


def open_split(
    request: SplitRequest,
    ledger: Ledger,
    name: str,
    reserve: float | str,
    create: bool,
    prepare: Callable[[Split], T],
) -> tuple[Opened, T]:
    """Return the split with its account, and what ``prepare`` made of it before any writing."""
    while True:
        account, past, plan = _plan(request, ledger, name)
        if account is None and not create:
            raise HoldoutMisuseError(
                f"There is no account {name!r}, nor one for these rows, in {ledger.description}, "
                "and create=False forbids a new one. Check the path and the name. To open the "
                "account, seal once with create=True."
            )
        share = _reserve_share(account, reserve, plan.split)
        prepared = prepare(plan.split)
        stored = account or ledger.open_account(
            HOLDOUT_KIND, name, _IDENTITY, AccountState.new(share).to_record()
        )
        handle = HoldoutAccount.of(ledger, stored)
        is_ours = account or (stored.identity, handle.state().reserve_share) == (_IDENTITY, share)
        mask, about = _reserve(plan, past, share)
        if is_ours and _record(handle, past, plan, about):
            break  # or else another process was first, and the table must continue what it wrote
    notes = []
    if handle.name != name:
        if name not in (names := handle.state().notes.get("names") or []):
            handle.note("names", [*names, name])
        notes.append(
            f"This holdout already had the account {handle.name!r}, which {name!r} continues."
        )
    is_new = not (past.records or past.is_first_format)
    alerts, doubts = _earlier_use(handle, plan.split, is_new)
    flaws = (_RELABELLED,) * (request.stratified and not _keeps_strata(plan.split, past))
    return Opened(handle, plan.split, mask, (*notes, *doubts), (*alerts, *flaws), flaws), prepared


def _plan(
    request: SplitRequest, ledger: Ledger, name: str
) -> tuple[Account | None, Past, Continuation]:
    accounts = accounts_in(ledger)
    named = account_named(accounts, name)
    for account in [named] if named else accounts:
        past = past_of(ledger, account)
        if account.kind != HOLDOUT_KIND or not (past.records or past.is_first_format):
            continue
        if named is None:  # a new name does not make a holdout new
            with suppress(OtherHoldoutError, ValueError):
                return account, past, continuation(request, past)
            continue
        try:
            return account, past, continuation(request, past)
        except OtherHoldoutError as difference:
            raise _refusal(name, str(difference), past) from None
    return named, Past(_IDENTITY, []), Continuation(make_split(request))


def _keeps_strata(split: Split, past: Past) -> bool:
    first = next((one for one in past.records if "stratified" in one["sampling"]), None)
    if first is None:
        return True
    if "strata" in first:
        return refines_strata(split, first["n_holdout"], first["strata"])
    return agreement_with(split, first, split.held[: first["n_holdout"]]).labels


def _refusal(name: str, difference: str, past: Past) -> HoldoutMisuseError:
    first = past.records[0] if past.records else past.identity
    is_series = first["split"] == "drawn" and "ordered" in first["sampling"]
    way = "series" if is_series else first["split"]
    once = "" if past.records else " It is from the first release, so seal it once as it was."
    return HoldoutMisuseError(
        f"The account {name!r} was opened for another holdout: {difference}. Going on could put "
        f"rows that were already seen into the holdout. To continue it, {_WAYS_ON[way]}.{once} "
        "Use a new name= only for a holdout of rows that no account has used: on these rows it "
        "would end the guarantees of both accounts."
    )


def _reserve_share(account: Account | None, asked: float | str, split: Split) -> float:
    if account is None:
        groups = split.holdout.groups
        return reserve_share(asked, len(split.held if groups is None else np.unique(groups)))
    share = AccountState.of(account).reserve_share
    if asked not in ("auto", 0, share):
        raise HoldoutMisuseError(
            f"The account {account.name!r} was opened with reserve={share:g}, and another share "
            "would put rows in the reserve that searches have touched, or take rows out of it. "
            "Leave reserve='auto'."
        )
    return share


def _reserve(plan: Continuation, past: Past, share: float) -> tuple[Mask | None, Record]:
    """Return the reserve, or None if it would take in checked rows, and what to record of it."""
    split, first = plan.split, past.records[0] if past.records else {}
    if not share:
        return None, {"n_checked": len(split.held)}
    seed, n_first = first.get("seed", split.request.seed), first.get("n_holdout", len(split.held))
    mask = reserve_mask(split, share, seed, n_first)
    if plan.checked is not None:
        mask &= ~np.isin(split.held, plan.checked)
    elif split.id_hashes is None:
        # New groups, or a time order, would divide a given holdout in another way.
        for record in past.records:
            size, fingerprint = record["n_holdout"], record["reserve"]
            if fingerprint and size <= len(mask) and fingerprint != digest(mask[:size]):
                return None, {"reserve": None}
    return mask, {"reserve": digest(mask), "n_checked": int((~mask).sum())}


def _record(account: HoldoutAccount, past: Past, plan: Continuation, about: Record) -> bool:
    """Remember the table if it is new, and say whether no other process wrote meanwhile."""
    split, records = plan.split, past.records
    period = (records[-1]["period"] if records else 0) + plan.has_moved_on
    fingerprint = _records.split_digest(split)
    if any((one["digest"], one["period"]) == (fingerprint, period) for one in records):
        return True
    if not records and plan.first is not None:
        opened = Continuation(plan.first)
        mask = _reserve(opened, past, account.state().reserve_share)[1]
        _record(account, past, opened, mask)
        return False  # so that the table is checked against that record
    record = _records.split_record(split) | about | {"period": period}
    if split.id_hashes is not None and not records:
        record["spelling"] = spelling_of(split.request.ids, split.request.keys)
    return _records.store_record(account, record, len(records))


def _earlier_use(
    account: HoldoutAccount, split: Split, is_new: bool
) -> tuple[list[str], list[str]]:
    """Return a reason if another account has used the holdout, and notes if one may have."""
    ledger, request = account.ledger, split.request
    others = [other for other in accounts_in(ledger) if other.uid != account.uid]
    if not others:
        return [], []
    newly_drawn = is_new and request.way != "given" and not request.ordered
    reasons = shared_rows(account, _records.pieces_of(split), newly_drawn)
    notes = []
    for other in others:
        past = past_of(ledger, other)
        if past.has_seen(split):
            reasons.append(compromise(account, other.name, seen=True))
        elif (
            not past.records
            and "labels" in past.identity
            and first_difference(past.identity, split.table) is None
        ):
            reasons.append(compromise(account, other.name, seen=False))
        elif split.id_hashes is not None and any(
            record.get("first_row_number") is None and _records.knows_ids(record, split.id_hashes)
            for record in past.records[-1:]
            if "ids" in record
        ):
            notes.append(
                f"The account {other.name!r} has the same ids, with other labels and columns. If "
                "they name the same rows, what was learned through it is not covered."
            )
    return reasons[:1], [] if reasons else notes
