"""An account's earlier tables, and the tests that every way of sealing puts to a new one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skholdout._holdout._rows import _records
from skholdout._holdout._rows._first_format import (
    first_witnesses_moved,
)
from skholdout._holdout._rows._marks import (
    Agreement,
    agreement,
    column_marks,
)
from skholdout._holdout._rows._sketches import Recurrence, recurrences
from skholdout._holdout._rows._split import Split
from skholdout._holdout._rows._witnesses import witnesses_moved
from skholdout._rows import Indices
from skholdout.ledger import Record

CROSSED = "rows that it had for development are now in the holdout"


class OtherHoldoutError(Exception):
    """What differs from the account's holdout, as a clause."""


@dataclass(frozen=True, repr=False, eq=False)
class Past:
    """An account's identity and its records, which one of the first release lacks at first."""

    identity: Record
    records: list[Record]

    @property
    def is_first_format(self) -> bool:
        return "witnesses" in self.identity

    @cached_property
    def sketched(self) -> list[Record]:
        return _records.worth_comparing(self.records)

    def has_seen(self, split: Split) -> bool:
        """Whether whole rows that the account had for development are in this holdout."""
        if self.is_first_format and not self.records:
            return first_witnesses_moved(self.identity, split.development, split.holdout)
        sides = split.development_hashes, split.holdout_hashes
        kept = [record["witnesses"] for record in self.sketched if "witnesses" in record]
        return any(witnesses_moved(witnesses, *sides) for witnesses in kept)


def agreement_with(split: Split, record: Record, held: Indices) -> Agreement:
    table, n_rows = split.table, max(record["n_rows"], int(held[-1]) + 1)
    known, key = split.request.marks, (min(n_rows, len(table)), held.tobytes())
    if key not in known:
        known[key] = column_marks(
            table.take(np.arange(n_rows)) if n_rows < len(table) else table, held
        )
    return agreement(record["marks"], known[key])


def changed_settings(split: Split, first: Record) -> str | None:
    now = _records.settings_record(split)
    for key, parameter in (("size", "holdout_size"), ("seed", "random_state")):
        if now[key] != first[key] and not (key == "seed" and split.request.ordered):
            return f"{parameter} was {first[key]}, and is now {now[key]}"
    added = sorted(set(now["sampling"]) - set(first["sampling"]))
    return (
        f"it was not sealed as {' and '.join(added)}" if added and now["split"] != "ids" else None
    )


def refuse_crossing(split: Split, past: Past, hint: str = "") -> list[Recurrence]:
    found = recurrences(_records.pieces_of(split), [record["sketch"] for record in past.sketched])
    if past.has_seen(split) or any(recurrence.crossed() for recurrence in found):
        raise OtherHoldoutError(CROSSED + hint)
    return found
