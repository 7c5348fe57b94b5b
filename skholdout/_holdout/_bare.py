"""Tie a bare mechanism's account to its rows, which come as parts such as ``X`` and ``y``."""

import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skholdout._holdout._account import MECHANISM_KIND, AccountState, HoldoutAccount, accounts_in
from skholdout._holdout._hashing import Hashes, cell_hashes, digest, loose_columns, row_hashes
from skholdout._holdout._rows import _records
from skholdout._holdout._rows._earlier_use import compromise, shared_rows
from skholdout._holdout._rows._first_bare_format import first_bare_digest
from skholdout._holdout._rows._sketches import Piece, sketch
from skholdout._rows import count_rows
from skholdout.exceptions import HoldoutMisuseError
from skholdout.ledger import Account, Ledger, Record


def open_bare_account(ledger: Ledger, name: str, parts: Sequence[Any]) -> HoldoutAccount:
    """Return the account that these rows have under any name, or else open one."""
    hashes = _loose_hashes(parts)
    identity = {
        "n_rows": len(hashes),
        "in_order": digest(hashes),
        "sorted": digest(np.sort(hashes)),
    }
    first_digest = functools.cache(lambda: first_bare_digest(parts))

    def holds_them(account: Account) -> bool:
        if known := _identity_of(account):
            return known == identity
        return bool(account.identity["rows"] == first_digest())

    accounts = [one for one in accounts_in(ledger) if one.kind == MECHANISM_KIND]
    found = [one for one in accounts if one.name == name] or list(filter(holds_them, accounts))
    account = (
        found[0]
        if found
        else ledger.open_account(MECHANISM_KIND, name, identity, AccountState.new().to_record())
    )
    if not holds_them(account):
        raise _refusal(name, _identity_of(account), identity)
    handle = HoldoutAccount.of(ledger, account)
    if _identity_of(account) is None:
        handle.note("identity", identity)
    # Accounts of the first release, or two processes at once, may have opened these rows twice.
    for other in accounts_in(ledger):
        if other.kind == MECHANISM_KIND and other.uid != account.uid and holds_them(other):
            compromise(handle, other.name, seen=False)
            compromise(HoldoutAccount.of(ledger, other), account.name, seen=False)
    return handle


def note_pieces(account: HoldoutAccount, pieces: Sequence[Piece], drawn: bool = False) -> None:
    """Remember which rows an account uses, and mark all accounts whose holdouts they touch."""
    fingerprint = "".join(digest(_loose_hashes([*parts, held])) for parts, held in pieces)
    known = _records.stored_records(account)
    while all(record["digest"] != fingerprint for record in known):
        record = {"digest": fingerprint, "sketch": sketch(pieces)}
        _records.store_record(account, record, len(known))
        known = _records.stored_records(account)
    shared_rows(account, pieces, drawn)


def _identity_of(account: Account) -> Record | None:
    """An account of the first release has none until it is opened again."""
    notes = AccountState.of(account).notes
    return notes.get("identity") if "rows" in account.identity else account.identity


def _loose_hashes(parts: Sequence[Any]) -> Hashes:
    """Return a hash for each row that outlasts a new container, number type or last bit."""
    n_rows, n_columns = count_rows(parts[0]), 0
    hashes = np.zeros(n_rows, np.uint64)
    for part in _without_records(parts):
        if sparse.issparse(part):
            cells = sparse.hstack([sparse.csr_array((n_rows, n_columns), dtype=part.dtype), part])
            with np.errstate(over="ignore"):
                hashes += row_hashes(cells.astype(np.float32) if part.dtype.kind == "f" else cells)
            n_columns = cells.shape[1]
        else:
            start = n_columns
            for at, column in loose_columns(part, sys.maxsize):
                hashes += cell_hashes(column.view(np.uint64), np.array([start + at]))
                n_columns += 1
    return hashes


def _without_records(parts: Iterable[Any]) -> Iterator[Any]:
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.names:
            yield from _without_records(part[name] for name in part.dtype.names)
        else:
            yield part


def _refusal(name: str, known: Record | None, new: Record) -> HoldoutMisuseError:
    if known is None:
        difference = "it is from the first release, and must be opened once on exactly its values"
    elif known["n_rows"] != new["n_rows"]:
        difference = f"it holds {known['n_rows']:,} rows, and these are {new['n_rows']:,}"
    elif known["sorted"] == new["sorted"]:
        difference = "the row order or the split has changed"
    else:
        difference = "the values, the columns or the split have changed"
    return HoldoutMisuseError(
        f"The account {name!r} in this ledger belongs to other rows: {difference}. To continue it, "
        "give it the same holdout, and derive new features inside the queries. Use a new name= "
        "only for rows that no account has used: on these rows it would end the guarantees of "
        "both accounts."
    )
