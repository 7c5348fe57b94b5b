"""Exact counts of discretised rows. Counts of separate rows add up, in any order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skholdout.marginals._data import _parities
from skholdout.marginals._data._discretising import Discretiser
from skholdout.marginals._data._schema import Chunk
from skholdout.marginals._domain import Domain, Name

Block = tuple[np.ndarray, np.ndarray]
"""Cells, as columns by rows; and the rows left out, then those beyond each column's edges."""

_BATCH_ROWS = 2**16
_BATCH_VALUES = 2**23
_TABLE_NANOSECONDS = 2
_PROCESS_START_NANOSECONDS = 3e9


@dataclass(frozen=True)
class CountRequest:
    """What to count. The column after the last feature is the target.

    A parity is the sum over rows of a product of signs: -1 for cell 0 and +1 for cell 1. It is
    counted for all subsets of ``parity_columns`` up to ``parity_degree``, and for each of
    ``parity_sets``; with ``by_target``, within each cell of the target, along a last axis.
    ``merged`` maps each column's cells to fewer, which are then the ones counted. A row that has
    no cell in some column is left out, or is an error if that column is ``declared`` complete.
    """

    parity_columns: Sequence[int] = ()
    parity_degree: int = 0
    parity_sets: Sequence[tuple[int, ...]] = ()
    by_target: bool = False
    tables: Sequence[tuple[int, ...]] = ()
    merged: Sequence[np.ndarray] | None = None
    declared: Sequence[int] = ()


@dataclass(repr=False)
class Counts:
    """The exact answer to a ``CountRequest``. It is as sensitive as the rows.

    ``parities[size]`` is in the order of ``itertools.combinations``. ``n_left_out`` is the number
    of rows that are in none of them, and ``beyond`` is as in ``CodedRows``.
    """

    n_rows: int
    n_left_out: int
    beyond: np.ndarray
    parities: list[np.ndarray]
    named_parities: np.ndarray
    tables: list[np.ndarray]


class RowCounter:
    """Counts rows into one flat vector, so that the work of any two workers merges by adding.

    The vector holds the rows, the tallies of a block, the parities of each group, and the tables. A
    parity is held as its number of negative products; the empty set's place holds the group's
    number of rows.
    """

    def __init__(
        self,
        domain: Domain,
        request: CountRequest,
        positions: Sequence[int],
        declared: Mapping[int, Name] | None = None,
    ) -> None:
        self._positions, self._declared = positions, declared
        self._domains = domain.with_target
        self._head = 2 + len(self._domains)
        self._sizes = [column.size for column in self._domains]
        self._merged = request.merged
        if request.merged is not None:
            self._sizes = [int(cells.max()) + 1 for cells in request.merged]
        self._by_target = request.by_target
        self._n_groups = self._sizes[-1] if request.by_target else 1
        if request.by_target and domain.target is None:
            raise ValueError("Parities cannot be counted by target without a target.")

        self._n_subset_columns = len(request.parity_columns)
        named = sorted(set().union(*request.parity_sets) - set(request.parity_columns))
        self._packed = [*request.parity_columns, *named]
        if any(self._sizes[column] > 2 for column in self._packed):
            raise ValueError("Parities need columns of at most two cells.")
        place = {column: position for position, column in enumerate(self._packed)}
        self._named = _parities.padded_sets(
            [[place[column] for column in members] for members in request.parity_sets], len(place)
        )
        lengths = [math.comb(self._n_subset_columns, k) for k in range(request.parity_degree + 1)]
        self._parity_ends = list(itertools.accumulate([*lengths, len(self._named)]))

        self._tables = [tuple(map(int, table)) for table in request.tables]
        self._table_starts = list(
            itertools.accumulate(
                (math.prod(self._sizes[column] for column in table) for table in self._tables),
                initial=self._head + self._n_groups * self._parity_ends[-1],
            )
        )
        self._table_order = sorted(range(len(self._tables)), key=self._tables.__getitem__)
        self.length = self._table_starts[-1]

    @property
    def work_per_row(self) -> float:
        """A rough cost of one row, in nanoseconds, to decide whether workers would pay."""
        tables = _TABLE_NANOSECONDS * len(self._tables)
        return 2 * len(self._sizes) + self._parity_ends[-1] / 64 + tables

    def preferred_workers(self, n_rows: int) -> str:
        """Return the kind of joblib worker that counts this many rows soonest.

        Threads start at once and need no copy of the rows, and parities are counted without the
        GIL. Tables mostly hold it, so long work on them is worth starting processes.
        """
        table_work = n_rows * _TABLE_NANOSECONDS * len(self._tables)
        return "processes" if table_work > _PROCESS_START_NANOSECONDS else "threads"

    def discretised(self, chunks: Iterable[Chunk]) -> Iterator[Block]:
        """Yield the cells of the rows, with small chunks gathered into blocks worth counting."""
        discretiser = Discretiser(self._domains, self._positions, self._declared)
        enough = min(_BATCH_ROWS, _BATCH_VALUES // len(self._sizes))
        held: list[Block] = []
        n_held = 0
        for block in (block for chunk in chunks for block in chunk.blocks()):
            rows = discretiser(block.columns(self._positions), block.n_kept)
            codes = rows.codes.compress(~rows.is_left_out, axis=1) if rows.strays else rows.codes
            held.append((codes, np.r_[block.n_kept - codes.shape[1], rows.beyond]))
            n_held += block.n_kept
            if n_held >= enough:
                yield _joined(held)
                held, n_held = [], 0
        if held:
            yield _joined(held)

    def zeros(self) -> np.ndarray:
        return np.zeros(self.length, np.int64)

    def count_chunks(self, chunks: Iterable[Chunk]) -> np.ndarray:
        """Return the vector of these rows."""
        return self.count_blocks(self.discretised(chunks))

    def count_blocks(self, blocks: Iterable[Block]) -> np.ndarray:
        """Return the vector of these discretised rows."""
        total = self.zeros()
        for codes, tallies in blocks:
            if self._merged is not None:
                pairs = zip(self._merged, codes, strict=True)
                codes = np.stack([new.astype(old.dtype).take(old) for new, old in pairs])
            total[0] += codes.shape[1]
            total[1 : self._head] += tallies
            self._add_parities(codes, self._groups(total))
            self._add_tables(codes, total)
        return total

    def _groups(self, total: np.ndarray) -> np.ndarray:
        return total[self._head : self._table_starts[0]].reshape(self._n_groups, -1)

    def _add_parities(self, codes: np.ndarray, groups: np.ndarray) -> None:
        negative = codes[self._packed] == 0
        if self._by_target:
            ends = np.bincount(codes[-1], minlength=self._n_groups).cumsum()
            by_group = negative.take(np.argsort(codes[-1], kind="stable"), axis=1)
            parts = np.split(by_group, ends[:-1], axis=1)
        else:
            parts = [negative]
        for part, group in zip(parts, groups, strict=True):
            group[0] += part.shape[1]
            if part.size:
                *subsets, named = np.split(group, self._parity_ends[:-1])
                words = _parities.pack(part)
                _parities.add_subsets(words[: self._n_subset_columns], subsets)
                _parities.add_named(words, self._named, named)

    def _add_tables(self, codes: np.ndarray, total: np.ndarray) -> None:
        """Count the tables in sorted order, so that each reuses the prefix of the one before."""
        n_rows = codes.shape[1]
        depth = max(map(len, self._tables), default=0)
        prefixes = np.zeros((depth + 1, n_rows), np.intp)
        previous: tuple[int, ...] = ()
        for position in self._table_order:
            table = self._tables[position]
            shared = 0
            while shared < min(len(table), len(previous)) and table[shared] == previous[shared]:
                shared += 1
            for level in range(shared, len(table)):
                np.multiply(prefixes[level], self._sizes[table[level]], out=prefixes[level + 1])
                prefixes[level + 1] += codes[table[level]]
            previous = table
            cells = total[self._table_starts[position] : self._table_starts[position + 1]]
            if len(cells) > n_rows:
                np.add.at(cells, prefixes[len(table)], 1)
            else:
                cells += np.bincount(prefixes[len(table)], minlength=len(cells))

    def counts(self, total: np.ndarray) -> Counts:
        """Return the counts that a vector holds. They share its memory, and it is spent."""
        groups = self._groups(total)
        groups[:, 1:] *= -2
        groups[:, 1:] += groups[:, :1].copy()
        *parities, named = np.split(
            groups.T if self._by_target else groups[0], self._parity_ends[:-1]
        )
        tables = [
            total[start:stop].reshape([self._sizes[column] for column in table])
            for table, (start, stop) in zip(
                self._tables, itertools.pairwise(self._table_starts), strict=True
            )
        ]
        return Counts(int(total[0]), int(total[1]), total[2 : self._head], parities, named, tables)


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    codes, tallies = zip(*blocks, strict=True)
    return np.concatenate(codes, axis=1), np.sum(tallies, axis=0)
