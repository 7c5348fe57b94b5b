"""Fingerprints of a holdout's columns, by which it is known again when most of them have changed.

A column *vouches* for the rows if its values, or just its ups and downs, are what they were. It
must be irregular: a counter or a sorted label would look the same on other rows.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import Floats, loose_columns, scramble
from skholdout._holdout._rows._sketches import WINDOW, steps, windows
from skholdout._rows import Indices, Rows
from skholdout.ledger import Record

_MOST_COLUMNS, _MOST_CELLS = 512, 2**21
_TELLING_CHANGES = 8
_MOST_ANCHORED = 32


class Agreement(NamedTuple):
    """How many columns say that a holdout has the rows that it had, and how many deny it."""

    labels: bool
    n_features: int
    n_moved: int
    """The columns whose values are all still in the table, but not where they were."""

    n_ended_otherwise: int
    """The columns that differ only in the holdout's last rows, as after a late row is dropped."""
    is_intact: bool
    """Whether every column is as it was, which is all that a table of regular ones can show."""

    @property
    def votes(self) -> int:
        """Positive if these are taken to be the same rows."""
        return (
            self.labels + self.n_features + self.is_intact - self.n_moved - self.n_ended_otherwise
        )


def column_marks(table: Rows, held: Indices) -> Record:
    """Fingerprint the columns of the rows at these ascending positions."""
    limit = min(_MOST_COLUMNS, max(2, _MOST_CELLS // len(table)))
    head = held[: -max(4, len(held) // 10)]
    features, labels, regular = [], [], []
    for _, column in loose_columns(table.X, limit):
        total = f"{scramble(column.view(np.uint64).copy()).sum():x}"
        vouchers = _vouchers(column, held)
        begins = _mark(column[head]) if vouchers and len(head) >= _TELLING_CHANGES else ""
        features.append([total, _mark(column[held]), begins, *vouchers])
    for _, column in loose_columns(table.y, 4) if table.y is not None else ():
        labels += _vouchers(column, held)
        if not is_irregular(column):
            regular.append(_mark(column[held]))
        elif len(labels) < 2:  # a rare class, or a small holdout
            labels.append(_mark(np.append(column, held)))
    return {"features": features, "labels": labels, "regular_labels": regular}


def agreement(old: Record, new: Record) -> Agreement:
    totals, held, heads = ({column[at] for column in old["features"]} for at in range(3))
    heads.discard("")
    vouchers = {mark for column in old["features"] for mark in column[3:]}
    same_labels = not set(old["labels"]).isdisjoint(new["labels"])
    return Agreement(
        same_labels,
        sum(not vouchers.isdisjoint(column[3:]) for column in new["features"]),
        sum(column[0] in totals and column[1] not in held for column in new["features"]),
        sum(column[2] in heads and column[1] not in held for column in new["features"]),
        held <= {column[1] for column in new["features"]}
        and (same_labels or not old["labels"])
        and old["regular_labels"] == new["regular_labels"],
    )


def is_irregular(column: Floats) -> bool:
    return any(map(_is_telling, steps(column)))


def has_irregular_labels(y: Any) -> bool:
    return y is not None and any(is_irregular(column) for _, column in loose_columns(y, 4))


def anchors(table: Rows) -> NDArray[np.uint16]:
    """Return a short key for each row of a series, from the labels that follow it."""
    columns = loose_columns(table.X if table.y is None else table.y, 1)
    column = next(columns, (0, np.zeros(len(table))))[1]
    keys = windows(next(steps(np.append(column, np.zeros(WINDOW)))))[WINDOW:]
    return scramble(keys + np.uint64(1)).astype(np.uint16)


def anchored(table: Rows, anchor: int) -> list[int]:
    return np.flatnonzero(anchors(table) == anchor)[-_MOST_ANCHORED:].tolist()


def _vouchers(column: Floats, held: Indices) -> list[str]:
    part = column[held]
    marks = [
        _mark(np.append(np.packbits(pattern), np.uint8(len(pattern) % 8)))
        for pattern, whole in zip(steps(part), steps(column), strict=True)
        if _is_telling(pattern) and _is_telling(whole)
    ]
    # Measurements, times and text tell even when they are sorted or few, unless evenly spaced.
    varies = np.count_nonzero(part[1:] != part[:-1]) > len(part) / 2 - 1
    with np.errstate(invalid="ignore"):
        is_fine = varies and bool(np.any(part[:64] % 1 > 0) or np.any(part[:64] > 1e12))
    return [*marks, _mark(part)] if marks or (is_fine and not _is_periodic(np.diff(column))) else []


def _is_telling(pattern: NDArray[np.bool_]) -> bool:
    n_changes = np.count_nonzero(pattern[1:] != pattern[:-1])
    return int(n_changes) >= _TELLING_CHANGES and not _is_periodic(pattern)


def _is_periodic(values: NDArray[Any]) -> bool:
    data = values[: 2**16].tobytes()
    return data.find(data[: len(data) // 2], 1) > 0


def _mark(values: NDArray[Any]) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:16]
