"""What an account remembers of each table that it was sealed on. None of it is ever shown."""

import numpy as np

from skholdout._holdout._account import HoldoutAccount
from skholdout._holdout._hashing import Hashes, digest
from skholdout._holdout._rows._keys import whole_numbers
from skholdout._holdout._rows._marks import anchors, column_marks
from skholdout._holdout._rows._sketches import Piece, sketch
from skholdout._holdout._rows._split import Split
from skholdout._holdout._rows._strata import locked_positions, strata_digest
from skholdout._holdout._rows._witnesses import witnesses
from skholdout.ledger import Record

_KIND = "rows"
_WATCHED_IDS = 128
_LATEST_COMPARED = 8


def stored_records(account: HoldoutAccount) -> list[Record]:
    return [record for (record,) in account.numbered(_KIND)]


def store_record(account: HoldoutAccount, record: Record, number: int) -> bool:
    """Add an account's record of this number, and say whether no other process was first."""
    stored = account.commit(
        lambda state: (state, [{"kind": _KIND, **record}]), f"{_KIND}:{number}"
    )[0]
    return bool(stored["digest"] == record["digest"])


def worth_comparing(records: list[Record]) -> list[Record]:
    """Return the latest records and the first, latest first."""
    return [*records[1:][-_LATEST_COMPARED:][::-1], *records[:1]]


def split_digest(split: Split) -> str:
    """Return a fingerprint that is the same only if nothing at all has changed."""
    parts = [split.development_hashes, split.held]
    parts += [] if split.id_hashes is None else [split.id_hashes]
    return split.holdout_digest[:16] + "".join(digest(part)[:16] for part in parts)


def settings_record(split: Split) -> Record:
    request = split.request
    flags = {
        "stratified": request.stratified,
        "grouped": split.table.groups is not None,
        "ordered": request.ordered,
    }
    return {
        "split": request.way,
        "sampling": [flag for flag, applies in flags.items() if applies],
        "size": request.size,
        "seed": request.seed,
        "n_rows": len(split.table),
        "n_holdout": len(split.held),
    }


def split_record(split: Split) -> Record:
    # Where the one column may be the id, a row's hash would give its label away.
    unwatched = split.duplicated | (split.id_hashes is not None and _has_one_column(split))
    record = settings_record(split) | {
        "digest": split_digest(split),
        "marks": column_marks(split.table, np.sort(split.held)),
        "witnesses": witnesses(split.development_hashes, unwatched, split.holdout_hashes),
        "sketch": sketch(pieces_of(split)),
    }
    if split.request.stratified and split.request.way == "drawn":
        record["positions"] = locked_positions(split)
    if split.request.stratified:
        record["strata"] = strata_digest(split)
    if split.request.ordered:
        record |= {"start": int(split.held[0]), "anchor": int(anchors(split.holdout)[0])}
    if split.id_hashes is not None:
        record |= {
            "ids": np.unique(split.id_hashes[split.kept])[:_WATCHED_IDS]
            .astype("<u8")
            .tobytes()
            .hex(),
            "first_row_number": first_row_number(split),
            "tail": tail_digest(split),
        }
    return record


def pieces_of(split: Split) -> list[Piece]:
    pieces: list[Piece] = [((split.table.X, split.table.y), split.is_held)]
    if split.request.way == "given":
        rows = split.request.rows
        pieces.insert(0, ((rows.X, rows.y), np.zeros(len(rows), bool)))
    return pieces


def knows_ids(record: Record, id_hashes: Hashes) -> bool:
    watched = np.frombuffer(bytes.fromhex(record.get("ids", "")), "<u8")
    return bool(np.isin(watched, id_hashes).any())


def first_row_number(split: Split) -> int | None:
    """Return the first id if the ids merely count the rows."""
    numbers = whole_numbers(split.request.keys)
    return int(numbers[0]) if numbers is not None and (np.diff(numbers) == 1).all() else None


def table_hashes(split: Split) -> Hashes:
    hashes = np.zeros(len(split.table), np.uint64)
    hashes[split.kept], hashes[split.held] = split.development_hashes, split.holdout_hashes
    return hashes


def _has_one_column(split: Split) -> bool:
    X = split.table.X
    return (
        np.prod(X.shape[1:]) == 1
        if hasattr(X, "shape")
        else not isinstance(X[0], list | tuple | dict)
    )


def tail_digest(split: Split) -> str:
    return digest(table_hashes(split)[-16:])
