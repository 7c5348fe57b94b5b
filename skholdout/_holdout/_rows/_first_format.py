"""The fingerprints that the first release kept in an account's identity."""

import hashlib
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from skholdout._holdout._hashing import (
    Hashes,
    column_blocks,
    digest,
    hash_blocks,
    loose_columns,
    number_bits,
    plain_bits,
    row_hashes,
    scramble,
    text_hash,
)
from skholdout._holdout._rows._marks import is_irregular
from skholdout._holdout._rows._witnesses import witnesses_moved
from skholdout._rows import Columns, Rows, as_frame
from skholdout.ledger import Record

_WATCHED_COLUMNS = 64


def first_format_hashes(rows: Rows) -> Hashes:
    """Return the hashes of labelled rows. Those of times and of objects have changed since."""
    features = _row_hashes(rows.X, len(rows))
    return features if rows.y is None else scramble(features) + first_format_labels(rows)


def first_format_labels(rows: Rows) -> Hashes:
    return np.zeros(len(rows), np.uint64) if rows.y is None else _row_hashes(rows.y, len(rows))


def first_witnesses_moved(identity: Record, development: Rows, holdout: Rows) -> bool:
    """Look for the witnesses in the rows as they are, and without the columns that seem new."""
    columns = Columns.of(development.X)
    width = columns.shape[0] if columns.shape and len(columns.shape) == 1 else 0
    names = columns.names or [str(at) for at in range(width)]
    known = tuple(at for at, name in enumerate(names) if name in identity.get("columns", ()))
    subsets = {known, *(tuple(range(width - n_new)) for n_new in (1, 2))} - {
        (),
        tuple(range(width)),
    }
    return any(
        witnesses_moved(
            identity["witnesses"],
            *(first_format_hashes(_with_columns(side, subset)) for side in (development, holdout)),
        )
        for subset in (None, *subsets)
    )


def first_length(identity: Record, rows: Rows) -> int:
    """Return how many of these rows the account was opened on, or all if the labels do not say."""
    labels, running = first_format_labels(rows), hashlib.sha256()
    if digest(labels) != identity["labels"]:
        for n_rows, label in enumerate(labels.astype("<u8").view("V8").tolist(), start=1):
            running.update(label)
            if running.hexdigest().startswith(identity["labels"]):
                return n_rows
    return len(rows)


def first_difference(identity: Record, rows: Rows) -> str | None:
    """Say why these are not the rows, in their order, of a holdout that was drawn or given."""
    old, new = identity["columns"], dict(_column_digests(rows.X))
    names = Columns.of(rows.X).names
    named = {names[at] if names else str(at): prints for at, prints in new.items()}
    pairs = [(old[name], named[name]) for name in old.keys() & named.keys()]
    if sum(was[0] == now[0] and was[1] != now[1] for was, now in pairs) > len(pairs) / 2:
        return "the row order has changed"
    earlier, now = ({prints[2] for prints in side.values()} for side in (old, new))
    if digest(first_format_labels(rows)) == identity["labels"]:
        if identity["labels_in_blocks"] and len(earlier & now) < min(len(earlier), len(now)) / 2:
            return (
                "sorted labels cannot tell whether these are the same rows, and most columns "
                "have changed"
            )
        return None
    columns = loose_columns(rows.X, _WATCHED_COLUMNS)
    if any(at in new and new[at][2] in earlier and is_irregular(cells) for at, cells in columns):
        return None
    return "the rows, their number or the row order have changed"


def _with_columns(rows: Rows, positions: tuple[int, ...] | None) -> Rows:
    if positions is None:
        return rows
    if (frame := as_frame(rows.X)) is not None:
        return Rows(frame[:, list(positions)].to_native(), rows.y)
    return Rows((rows.X if sparse.issparse(rows.X) else np.asarray(rows.X))[:, positions], rows.y)


def _row_hashes(data: Any, n_rows: int) -> Hashes:
    if sparse.issparse(data):
        return row_hashes(data)
    return hash_blocks(column_blocks(data, _first_bits, times_as_objects=True), n_rows)


def _first_bits(value: Any) -> int:
    if (bits := plain_bits(value)) is not None:
        return bits
    return text_hash(value.isoformat() if hasattr(value, "isoformat") else joblib.hash(value))


def _column_digests(X: Any) -> Iterator[tuple[int, list[str]]]:
    """Fingerprint the first columns that vary: their values sorted, in order, and as ranks."""
    if sparse.issparse(X):
        X = sparse.csc_array(X).sum(axis=1)
    for positions, cells in column_blocks(X, _first_bits, times_as_objects=True):
        for position, cell in zip(positions.tolist(), cells.T, strict=True):
            if position < _WATCHED_COLUMNS and ((bits := number_bits(cell)) != bits[0]).any():
                ranks = np.unique(bits.view(np.float64), return_inverse=True)[1]
                yield position, [digest(part) for part in (np.sort(bits), bits, ranks)]
