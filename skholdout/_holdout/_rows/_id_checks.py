"""Decide whether ids still name the rows that they named."""

import re

import numpy as np

from skholdout._holdout._rows import _records
from skholdout._holdout._rows._first_format import (
    first_format_hashes,
)
from skholdout._holdout._rows._keys import whole_numbers
from skholdout._holdout._rows._past import (
    OtherHoldoutError,
    Past,
    agreement_with,
    changed_settings,
    refuse_crossing,
)
from skholdout._holdout._rows._split import Split
from skholdout._holdout._rows._witnesses import witnesses_recur
from skholdout._rows import Indices
from skholdout.ledger import Record

_RESPELT = (
    "Ids may have shifted, as row numbers do, or be spelt otherwise (leading zeros, or the unit "
    "of a time)"
)


def check_ids(split: Split, past: Past, records: list[Record]) -> None:
    """The ids must name the rows that they named."""
    if changed := changed_settings(split, records[-1]):
        raise OtherHoldoutError(changed)
    found = refuse_crossing(split, past, f". {_RESPELT}")
    assert split.id_hashes is not None
    watching = [record for record in records if "ids" in record]
    is_known = any(_records.knows_ids(record, split.id_hashes) for record in watching)
    if watching and not is_known:
        raise OtherHoldoutError(f"the ids no longer name any row that it knows. {_RESPELT}")
    start = _records.first_row_number(split)
    counted = [record for record in records if record.get("first_row_number") is not None]
    if start is not None and counted:
        record = max(counted, key=lambda record: record["n_rows"])
        if not _keep_their_numbers(split, record, start, counted):
            raise OtherHoldoutError(
                "the ids are row numbers, and no longer name the same rows. A row's number "
                "changes when an earlier row is dropped"
            )
        return
    if not (
        (is_known and not _may_shift(split.request.keys))
        or any(recurrence.found("development", "development") for recurrence in found)
        or _witnesses_stay(split, records[0])
        or any(_same_holdout(split, record, np.sort(split.held)) for record in records)
    ):
        raise OtherHoldoutError(
            "the ids no longer name the same rows, as far as the labels and columns can tell. "
            + _RESPELT
        )


def _may_shift(keys: list[str]) -> bool:
    """Whether the ids end in a count, which an edit of the table could hand to other rows."""
    numbers = whole_numbers([re.sub(r"\D", "", key) for key in keys])
    return numbers is not None and bool(np.ptp(numbers) < 4 * len(keys))


def _keep_their_numbers(split: Split, largest: Record, start: int, records: list[Record]) -> bool:
    held, n_rows = np.sort(split.held), len(split.table)
    if start == largest["first_row_number"] and n_rows >= largest["n_rows"]:
        return any(
            record["digest"] == _records.split_digest(split)
            or _same_holdout(split, record, held[held < record["n_rows"]])
            for record in records
            if record["n_rows"] == largest["n_rows"]
        )
    # A stretch of the table keeps its numbers, unless the last row has got another.
    last, earlier_last = start + n_rows, largest["first_row_number"] + largest["n_rows"]
    has_shifted = last != earlier_last and _records.tail_digest(split) == largest["tail"]
    return not has_shifted and any(_witnesses_stay(split, record) for record in records)


def _same_holdout(split: Split, record: Record, held: Indices) -> bool:
    return len(held) == record.get("n_holdout") and agreement_with(split, record, held).votes > 0


def _witnesses_stay(split: Split, record: Record) -> bool:
    hashes = (
        split.development_hashes if "marks" in record else first_format_hashes(split.development)
    )
    return witnesses_recur(record["witnesses"], hashes)
