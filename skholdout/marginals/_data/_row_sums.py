"""Sums over rows other than tables of counts. Each row's term depends on that row alone."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from skholdout.marginals._arrays import Ints
from skholdout.marginals._data._columns import Column
from skholdout.marginals._data._discretising import CodedRows, ColumnDiscretiser, Discretiser
from skholdout.marginals._data._schema import Chunk
from skholdout.marginals._domain import Bins, Domain

STRAY_WEIGHT = 64


class RowTotal:
    """The number of rows."""

    work_per_row = 0.0

    def preferred_workers(self, n_rows: int) -> str:
        return "threads"

    def zeros(self) -> Ints:
        return np.zeros(1, np.int64)

    def count_chunks(self, chunks: Iterable[Chunk]) -> Ints:
        return np.array([sum(chunk.n_kept for chunk in chunks)], np.int64)


class _OverCells(RowTotal):
    def __init__(self, domain: Domain, positions: Sequence[int]) -> None:
        self._cells, self._positions = domain.with_target, list(positions)
        self.work_per_row = 10.0 * len(positions)

    def _blocks(self, chunks: Iterable[Chunk]) -> Iterator[tuple[list[Column], CodedRows]]:
        discretiser = Discretiser(self._cells, self._positions)
        for block in (block for chunk in chunks for block in chunk.blocks()):
            columns = block.columns(self._positions)
            yield columns, discretiser(columns, block.n_kept)


class StrayCounts(_OverCells):
    """For each column, the weight of the rows that have no cell in it.

    A row spreads its weight over its stray columns, so that its L1 norm if ``pure``, and otherwise
    its L2 norm, is at most ``STRAY_WEIGHT`` however many they are.
    """

    def __init__(self, domain: Domain, positions: Sequence[int], pure: bool) -> None:
        super().__init__(domain, positions)
        counts = range(1, len(self._cells) + 1)
        weights = (STRAY_WEIGHT // k if pure else math.isqrt(STRAY_WEIGHT**2 // k) for k in counts)
        self._weights = np.array([0, *weights])

    def zeros(self) -> Ints:
        return np.zeros(len(self._cells), np.int64)

    def count_chunks(self, chunks: Iterable[Chunk]) -> Ints:
        total = self.zeros()
        for _, rows in self._blocks(chunks):
            weights = self._weights[sum(rows.strays.values(), np.zeros(1, np.intp))]
            for position, is_stray in rows.strays.items():
                total[position] += weights[is_stray].sum()
        return total


class WeightedTables(_OverCells):
    """Tables in which a row counts as a whole number, by where its value in one column lies.

    ``weights`` has one number for each of the ``levels``. A row with no number there, or with no
    cell in some column, counts as 0.
    """

    def __init__(
        self,
        domain: Domain,
        positions: Sequence[int],
        tables: Sequence[tuple[int, ...]],
        column: int,
        levels: Bins,
        weights: Ints,
    ) -> None:
        super().__init__(domain, positions)
        self._tables, self._column, self._levels = tables, column, levels
        self._weights = np.append(weights, 0)
        self._shapes = [[self._cells[c].size for c in table] for table in tables]
        self._starts = np.cumsum([0, *map(math.prod, self._shapes)])

    def zeros(self) -> Ints:
        return np.zeros(self._starts[-1], np.int64)

    def count_chunks(self, chunks: Iterable[Chunk]) -> Ints:
        total, level_of = self.zeros(), ColumnDiscretiser(self._levels)
        for columns, rows in self._blocks(chunks):
            weights = self._weights[level_of(columns[self._positions.index(self._column)])]
            is_missing = rows.codes[self._column] == self._cells[self._column].missing_cell
            weights[rows.is_left_out | is_missing] = 0
            for table, shape, start in zip(self._tables, self._shapes, self._starts, strict=False):
                places = np.zeros(len(weights), np.intp)
                for column, size in zip(table, shape, strict=True):
                    places = places * size + rows.codes[column]
                np.add.at(total, start + places, weights)
        return total
