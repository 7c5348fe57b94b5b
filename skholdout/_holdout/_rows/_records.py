"""What an account remembers of each table that it was sealed on. None of it is ever shown."""

from collections import Counter
from typing import Any

import numpy as np

from skholdout._holdout._account import HoldoutAccount
from skholdout._holdout._hashing import Hashes, cell_hashes, digest, loose_columns
from skholdout._holdout._rows._keys import whole_numbers
from skholdout._holdout._rows._marks import anchors, column_marks
from skholdout._holdout._rows._sketches import Piece, sketch
from skholdout._holdout._rows._split import Split
from skholdout._holdout._rows._strata import locked_positions
from skholdout._holdout._rows._witnesses import witnesses
from skholdout.ledger import Record

_KIND = "rows"
_WATCHED_IDS = 256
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
    record = settings_record(split) | {
        "digest": split_digest(split),
        "marks": column_marks(split.table, np.sort(split.held)),
        "witnesses": witnesses(split.development_hashes, split.duplicated, split.holdout_hashes),
        "sketch": sketch(pieces_of(split)),
    }
    if split.request.stratified and split.request.way == "drawn":
        record["positions"] = locked_positions(split)
    if split.request.ordered:
        record |= {"start": int(split.held[0]), "anchor": int(anchors(split.holdout)[0])}
    if split.id_hashes is not None:
        record |= {
            "id_labels": _watched(labels_by_id(split, loose_labels(split))),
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


def loose_labels(split: Split) -> Hashes:
    hashes, y = np.zeros(len(split.kept), np.uint64), split.development.y
    for at, column in loose_columns(y, 64) if y is not None else ():
        hashes += cell_hashes(column.view(np.uint64), np.array([at]))
    return hashes


def labels_by_id(split: Split, labels: Hashes) -> dict[int, int]:
    """Map each development id to its label, or to the least one if it has several rows."""
    assert split.id_hashes is not None
    order = np.argsort(labels)[::-1]
    return dict(
        zip(split.id_hashes[split.kept][order].tolist(), labels[order].tolist(), strict=True)
    )


def first_row_number(split: Split) -> int | None:
    """Return the first id if the ids merely count the rows."""
    numbers = whole_numbers(split.request.keys)
    return int(numbers[0]) if numbers is not None and (np.diff(numbers) == 1).all() else None


def table_hashes(split: Split) -> Hashes:
    hashes = np.zeros(len(split.table), np.uint64)
    hashes[split.kept], hashes[split.held] = split.development_hashes, split.holdout_hashes
    return hashes


def tail_digest(split: Split) -> str:
    return digest(table_hashes(split)[-16:])


def _watched(labels: dict[int, int]) -> dict[str, Any]:
    """Pick a few ids, so that rare labels are among them."""
    seen: Counter[int] = Counter()
    ranked = []
    for key in np.sort(np.fromiter(labels, np.uint64))[: 2**16].tolist():
        seen[labels[key]] += 1
        ranked.append((seen[labels[key]], key))
    return {hex(key): hex(labels[key]) for _, key in sorted(ranked)[:_WATCHED_IDS]}
