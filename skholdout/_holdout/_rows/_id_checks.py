"""Decide whether ids still name the rows that they named."""

from collections import Counter

import numpy as np

from skholdout._holdout._rows import _records
from skholdout._holdout._rows._first_format import (
    first_format_hashes,
    first_format_labels,
)
from skholdout._holdout._rows._keys import whole_numbers
from skholdout._holdout._rows._marks import (
    has_irregular_labels,
)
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
_RELABELLED_SHARE = 0.1
_FEW_CLASSES = 32


def check_ids(split: Split, past: Past, records: list[Record]) -> None:
    """The ids must name the rows that they named."""
    if changed := changed_settings(split, records[-1]):
        raise OtherHoldoutError(changed)
    found = refuse_crossing(split, past, f". {_RESPELT}")
    labels = [_records.labels_by_id(split, _records.loose_labels(split))]
    if past.is_first_format:
        labels.append(_records.labels_by_id(split, first_format_labels(split.development)))
    if not any(int(key, 16) in labels[0] for record in records for key in record["id_labels"]):
        raise OtherHoldoutError(f"the ids no longer name any row that it knows. {_RESPELT}")
    start, n_rows = _records.first_row_number(split), len(split.table)
    counted = [record for record in records if record.get("first_row_number") is not None]
    if start is not None and counted:
        record = max(counted, key=lambda record: record["n_rows"])
        if not _keep_their_numbers(split, record, start, counted):
            raise OtherHoldoutError(
                "the ids are row numbers, and no longer name the same rows. A row's number "
                "changes when an earlier row is dropped"
            )
        return
    numbers = whole_numbers(split.request.keys)
    # Labels in blocks would agree just as well with row numbers that have shifted.
    may_shift = numbers is not None and np.ptp(numbers) < 4 * n_rows
    labels_tell = not may_shift or has_irregular_labels(split.table.y)
    if not (
        (labels_tell and any(_agree(one["id_labels"], new) for one in records for new in labels))
        or any(recurrence.found("development", "development") for recurrence in found)
        or _witnesses_stay(split, records[0])
        or any(_same_holdout(split, record, np.sort(split.held)) for record in records)
    ):
        raise OtherHoldoutError(
            "the ids no longer name the same rows, as far as the labels and columns can tell. "
            + _RESPELT
        )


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


def _agree(watched: dict[str, str], labels: dict[int, int]) -> bool:
    """Whether the watched ids have the labels that they had, perhaps under other class names."""
    pairs = Counter(
        (int(label, 16), labels[int(key, 16)])
        for key, label in watched.items()
        if int(key, 16) in labels
    )
    same = sum(count for (old, new), count in pairs.items() if old == new)
    if pairs.total() >= 4 * max(len(pairs), 8) and len(pairs) <= _FEW_CLASSES:
        names: dict[int, int] = {}
        for (old, new), _ in pairs.most_common():
            if old not in names and new not in names.values():
                names[old] = new
        same = max(same, sum(pairs[pair] for pair in names.items()))
    return bool(pairs) and same >= (1 - _RELABELLED_SHARE) * pairs.total()
