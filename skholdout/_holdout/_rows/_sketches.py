"""Remember a set of rows well enough to know it again, whatever else changed in its table.

A *view* gives each row a key: one column's value, the ups and downs of a column over the last 32
rows, or most of the row. A *sketch* keeps one bit for each bucket of keys, the majority of their
signs. A key of the set agrees with its bucket's bit more often than not. One agreement proves
nothing, so no cell can be read from a sketch, but hundreds give the set away.
"""

import base64
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import Floats, Hashes, cell_hashes, loose_columns, scramble
from skholdout._holdout._rows._shapes import are_one_table, shapes_of
from skholdout._rows import Columns, Indices, take_rows
from skholdout.ledger import Record

Piece = tuple[Sequence[Any], NDArray[np.bool_]]
"""The parts of a table, features first, and which of its rows are held out."""

_Sums = dict[tuple[int, int], list[Floats]]
"""The count sketches of one view, for each size of sketch that earlier splits have."""

SIDES = ("development", "holdout")
WINDOW = 32

_FALSE_ALARM = 1e-7
_MOST_COLUMNS, _MOST_STEPPED, _MOST_JOINED, _MOST_SHAPED = 512, 16, 64, 32
_MOST_CELLS, _SAMPLED_ROWS = 2**21, 2**16
_SHARES_OF_ROW = 8
_LEAST_KEYS = 16


@dataclass(frozen=True)
class Recurrence:
    """For each pair of a new view and an old one, the evidence that rows recur, in deviations."""

    scores: dict[tuple[str, str], Floats]
    """By the new side (or "table"), and the old side."""
    is_same_table: bool
    """Whether both splits divide the very same rows."""

    def found(self, new: str, old: str) -> bool:
        scores = self.scores[new, old]
        return bool(len(scores) and scores.max() > _threshold(len(scores)))

    def crossed(self) -> bool:
        """Whether the view that best knows the old development rows finds some in the holdout.

        Other views may do so innocently: a lagged column holds the values of other rows.
        """
        best, held = self.scores["table", "development"], self.scores["holdout", "development"]
        return bool(len(best) and held[best.argmax()] > _threshold(1))


def sketch(pieces: Sequence[Piece]) -> Record:
    """Return the sketches of both sides of a split."""
    shapes = _shapes(pieces)
    pieces = [_sampled(*piece) for piece in pieces]
    held = np.concatenate([mask for _, mask in pieces])
    limit = min(_MOST_COLUMNS, max(16, _MOST_CELLS // len(held)))
    columns = list(_joined_columns(pieces, limit))
    most = max(256, min(4096, 4 * len(held), 2**17 // max(len(columns), 1)))
    n_buckets = 1 << (most.bit_length() - 1)
    thinning = max(0, math.ceil(math.log2(len(held) / (2 * n_buckets))))
    record: Record = {"buckets": n_buckets, "thinning": thinning, "joined": [], "shapes": shapes}
    record |= {side: {"values": [], "steps": [], "rows": []} for side in SIDES}
    sizes = int((~held).sum()), int(held.sum())

    def add(views: Iterable[tuple[str, Hashes]]) -> None:
        for kind, keys in views:
            for side, size, some in zip(
                SIDES, sizes, _thinned(keys, held, kind, record), strict=True
            ):
                if bits := _bits(some, size, n_buckets):
                    record[side][kind].append(bits)

    add(_column_views(columns, _MOST_STEPPED))
    if max(len(record[side]["values"]) for side in SIDES) < 3:
        record["joined"] = [name for part, name, _ in columns if part == 0][:_MOST_JOINED]
        add(_row_views(columns, record["joined"], len(held)))
    return record


def recurrences(pieces: Sequence[Piece], sketches: Sequence[Record]) -> list[Recurrence]:
    """Look for each earlier split's rows on both sides of this one."""
    if not sketches:
        return []
    held = np.concatenate([mask for _, mask in pieces])
    limit = min(4 * _MOST_COLUMNS, max(32, 8 * _MOST_CELLS // len(held)))
    readers = [_Reader(record, held) for record in sketches]
    for kind, keys in _column_views(_joined_columns(pieces, limit), 4 * _MOST_STEPPED):
        shared: _Sums = {}
        for reader in readers:
            reader.read(kind, keys, shared)
    for names in {tuple(record["joined"]) for record in sketches} - {()}:
        for kind, keys in _row_views(_joined_columns(pieces, limit), names, len(held)):
            shared = {}
            for reader in readers:
                if tuple(reader.record["joined"]) == names:
                    reader.read(kind, keys, shared)
    shapes = _shapes(pieces)
    return [reader.recurrence(shapes) for reader in readers]


def steps(column: Floats) -> Iterator[NDArray[np.bool_]]:
    """Yield where a column rises, which outlasts rescaling, and repeats, which outlasts coding."""
    yield column[1:] > column[:-1]
    yield column[1:].view(np.uint64) == column[:-1].view(np.uint64)


def windows(pattern: NDArray[np.bool_]) -> Hashes:
    """Return a key for each row from the steps that lead to it."""
    keys = np.zeros(len(pattern) + 1, np.uint32)
    keys[1:] = pattern
    for width in (1, 2, 4, 8, 16):
        keys[width:] |= keys[:-width] << np.uint32(width)
    return keys.astype(np.uint64)


class _Reader:
    def __init__(self, record: Record, held: NDArray[np.bool_]) -> None:
        self.record, self._held = record, held
        self._sizes = (~held).sum(), held.sum(), len(held)
        self._old = {
            (side, kind): (np.array([_signs_of(bits) for bits, _ in views]), [c for _, c in views])
            for side in SIDES
            for kind, views in record[side].items()
            if views
        }
        self._scores: dict[tuple[str, str], list[Floats]] = {
            (new, old): [np.empty(0)] for new in (*SIDES, "table") for old in SIDES
        }

    def read(self, kind: str, keys: Hashes, shared: _Sums) -> None:
        buckets, thinning = self.record["buckets"], self.record["thinning"]
        if (buckets, thinning) not in shared:
            sides = _thinned(keys, self._held, kind, self.record)
            sets = [*sides, np.concatenate(sides)]
            shared[buckets, thinning] = [_sums(_counted(some)[0], buckets) for some in sets]
        for new, size, sums in zip(
            (*SIDES, "table"), self._sizes, shared[buckets, thinning], strict=True
        ):
            for old in SIDES:
                if (old, kind) in self._old:
                    signs, chances = self._old[old, kind]
                    excess = signs @ sums - np.multiply(chances, size)
                    self._scores[new, old].append(excess / max(math.sqrt(sums @ sums), 1))

    def recurrence(self, shapes: list[str]) -> Recurrence:
        scores = {pair: np.concatenate(found) for pair, found in self._scores.items()}
        return Recurrence(scores, are_one_table(self.record.get("shapes", ()), shapes))


def _shapes(pieces: Sequence[Piece]) -> list[str]:
    if sum(len(held) for _, held in pieces) > _SAMPLED_ROWS:  # sorting would slow the seal down
        return []
    return shapes_of(column for _, _, column in _joined_columns(pieces, _MOST_SHAPED))


def _threshold(n_tests: int) -> float:
    return math.sqrt(2 * math.log(n_tests / _FALSE_ALARM))  # Hoeffding's bound on a sum of signs


def _sampled(parts: Sequence[Any], held: NDArray[np.bool_]) -> Piece:
    """Keep a few long stretches of a large table."""
    n_kept = max(_SAMPLED_ROWS, len(held) // 16)
    if len(held) <= n_kept:
        return parts, held
    starts = np.linspace(0, len(held) - n_kept // 16, 16).astype(np.intp)
    positions: Indices = np.unique(starts[:, None] + np.arange(n_kept // 16))
    return [take_rows(part, positions) for part in parts], held[positions]


def _joined_columns(pieces: Sequence[Piece], limit: int) -> Iterator[tuple[int, str, Floats]]:
    """Yield each column's part, name and values over all pieces, the labels first."""
    for number in reversed(range(min(len(parts) for parts, _ in pieces))):
        tables = [parts[number] for parts, _ in pieces]
        if tables[0] is None:
            continue
        names = Columns.of(tables[0]).names
        later = [dict(loose_columns(table, limit)) for table in tables[1:]]
        for at, column in loose_columns(tables[0], limit):
            if all(at in columns for columns in later):
                whole = np.concatenate([column, *(columns[at] for columns in later)])
                yield number, names[at] if names else str(at), whole


def _column_views(
    columns: Iterable[tuple[int, str, Floats]], n_stepped: int
) -> Iterator[tuple[str, Hashes]]:
    for number, (_, _, column) in enumerate(columns):
        if not _fills_a_grid(column):
            yield "values", scramble(column.view(np.uint64).copy())
        for way, pattern in enumerate(steps(column) if number < n_stepped else ()):
            if _LEAST_KEYS < np.count_nonzero(pattern) < len(pattern) - _LEAST_KEYS:
                yield "steps", scramble(windows(pattern) + np.uint64(way + 1 << WINDOW))


def _row_views(
    columns: Iterable[tuple[int, str, Floats]], names: Sequence[str], n_rows: int
) -> Iterator[tuple[str, Hashes]]:
    """Yield keys of the named columns together, and of all but a share of them."""
    features = [(name, column) for part, name, column in columns if part == 0]
    by_name = dict(features)
    if by_name.keys().isdisjoint(names):  # renamed, or an array made of a frame
        by_name = {name: column for name, (_, column) in zip(names, features, strict=False)}
    shares = np.zeros((min(_SHARES_OF_ROW, len(names)), n_rows), np.uint64)
    for at, name in enumerate(names):
        if name in by_name:
            cells = cell_hashes(by_name[name].view(np.uint64).copy(), np.array([at]))
            shares[at * len(shares) // len(names)] += cells
    whole = shares.sum(axis=0)
    for salt, left_out in enumerate([np.uint64(0), *shares] if len(names) > 1 else []):
        yield "rows", scramble(whole - left_out + np.uint64(salt + 1))


def _fills_a_grid(column: Floats) -> bool:
    """Whether other rows would have these values too, as with counters, dates and categories."""
    values = _counted(column[:4096][np.isfinite(column[:4096])])[0]
    if len(values) < _LEAST_KEYS:
        return True
    with np.errstate(over="ignore"):
        return bool(values[-1] - values[0] < 8 * len(column) * np.diff(values).min())


def _thinned(keys: Hashes, held: NDArray[np.bool_], kind: str, record: Record) -> list[Hashes]:
    # With a bit for every window, the labels could be decoded one after another.
    thinning = max(record["thinning"], kind == "steps")
    kept = np.flatnonzero(keys <= np.uint64(2**64 - 1 >> thinning))
    return [keys[kept[held[kept] == side]] for side in (False, True)]


def _counted(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    return np.unique(values, return_counts=True)


def _sums(keys: Hashes, n_buckets: int) -> Floats:
    signs = 2.0 * (keys & np.uint64(1)) - 1
    buckets = (keys >> np.uint64(1) & np.uint64(n_buckets - 1)).astype(np.intp)
    return np.bincount(buckets, signs, n_buckets).astype(np.float64)


def _bits(keys: Hashes, n_rows: int, n_buckets: int) -> tuple[str, float] | None:
    """Sketch the keys that occur once, with what a fresh row would add to the agreement."""
    values, counts = _counted(keys)
    single, n_pairs = values[counts == 1], int((counts == 2).sum())
    if len(single) < max(_LEAST_KEYS, 3 * n_pairs):
        return None
    sums = _sums(single, n_buckets)
    # An empty bucket must not show that it is empty.
    coins = scramble(np.arange(n_buckets, dtype=np.uint64) + single.sum()) & np.uint64(1)
    bits = np.packbits(np.where(sums == 0, coins == 1, sums > 0))
    # A fresh row hits a key that was seen once about as often as keys were seen twice (Good 1953).
    chance = 2 * (n_pairs + 3 * math.sqrt(n_pairs) + 1) / n_rows
    return base64.b64encode(bits.data).decode(), float(chance * np.abs(sums).sum() / len(single))


def _signs_of(bits: str) -> Floats:
    return 2.0 * np.unpackbits(np.frombuffer(base64.b64decode(bits), np.uint8)) - 1
