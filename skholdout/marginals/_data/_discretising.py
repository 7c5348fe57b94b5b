"""Turn values into cells. Each is discretised by itself, and none raises unless the user asks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skholdout.marginals._arguments import listing
from skholdout.marginals._data._columns import Column
from skholdout.marginals._data._containers import as_container
from skholdout.marginals._domain import (
    Bins,
    Categories,
    ColumnDomain,
    Domain,
    Name,
    datetime64_seconds,
    find_cell,
    plain,
    spelled,
    timedelta64_seconds,
)

_BLOCK_VALUES = 2**22
_BATCH_VALUES = 2**16
_FEW_CELLS = 24  # Up to here, one comparison per cell beats a binary search.
_MAX_LOOKUP = 2**16


def rows_per_block(width: int) -> int:
    """Return how many rows to discretise at a time, so that memory does not grow with the table."""
    return min(2**16, max(64, _BLOCK_VALUES // width // 64 * 64))


class ColumnDiscretiser:
    """The vectorised form of ``find_cell``. A value with no cell gets ``domain.size``.

    If ``detailed``, the next three codes are for a missing value with no cell, and for numbers
    below and above the outer edges.
    """

    def __init__(self, domain: ColumnDomain, detailed: bool = False) -> None:
        self.domain, self._detailed = domain, detailed
        self.no_cell = domain.size
        self.dtype = np.min_scalar_type(self.no_cell + 3 * detailed)
        missing = domain.missing_cell
        self._missing = self.no_cell + detailed if missing is None else missing
        self._numbers: dict[np.dtype, tuple[np.ndarray, np.ndarray]] = {}
        self._edges: dict[np.dtype, np.ndarray] = {}

    def __call__(self, column: Column) -> np.ndarray:
        with np.errstate(all="ignore"):
            cells = self._values(column.values)
        return column.by_row(cells, self._missing)

    def _one(self, value: Any) -> int:
        domain, cell = self.domain, find_cell(self.domain, value)
        if cell is None:
            return self._missing if spelled(plain(value)) is None else self.no_cell
        if self._detailed and isinstance(domain, Bins) and cell in (0, len(domain.edges) - 2):
            number = domain._to_number(value)
            if number is not None and not domain.edges[0] <= number <= domain.edges[-1]:
                return self.no_cell + 2 + (number > domain.edges[-1])
        return cell

    def _values(self, values: np.ndarray) -> np.ndarray:
        if isinstance(self.domain, Bins) and self.domain.dates and values.dtype.kind != "O":
            return self._dates(self.domain, values)
        if isinstance(self.domain, Bins) and values.dtype.kind == "m":
            values = timedelta64_seconds(values)
        if values.dtype.kind in "mM":
            distinct, index = np.unique(values, return_inverse=True)
            return self._objects(list(distinct))[index]
        if values.dtype.kind not in "biuf":
            return self._objects(values.tolist())
        if values.dtype.kind == "b":
            values = values.astype(np.uint8)
        elif values.itemsize > 8:
            values = values.astype(np.float64)
        if isinstance(self.domain, Bins):
            cells = self._bins(self.domain, values)
        else:
            cells = self._categories(self.domain, values)
        if values.dtype.kind == "f":
            cells[np.isnan(values)] = self._missing
        return cells

    def _dates(self, bins: Bins, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind != "M":
            return self._objects(list(values))
        seconds = datetime64_seconds(values)
        cells = self._bins(bins, seconds)
        cells[np.isnan(seconds)] = self.no_cell
        cells[np.isnat(values)] = self._missing
        return cells

    def _objects(self, values: list[Any]) -> np.ndarray:
        # Only exact built-in types share an answer: another type's hash or equality could raise,
        # or let one row stand in for others.
        shareable = {str, int, float, bool, type(None)}
        if set(map(type, values)) <= shareable:
            known = {value: self._one(value) for value in set(values)}
            return np.fromiter(map(known.__getitem__, values), self.dtype, len(values))
        return np.fromiter(map(self._one, values), self.dtype, len(values))

    def _bins(self, bins: Bins, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind != "f":
            values = values.astype(np.float64)
        if values.dtype not in self._edges:
            self._edges[values.dtype] = _inner_edges(bins, values.dtype)
        inner = self._edges[values.dtype]
        if len(inner) > _FEW_CELLS:
            cells = np.searchsorted(inner, values, side="right").astype(self.dtype)
        else:
            cells = np.zeros(len(values), self.dtype)
            for edge in inner:
                cells += (values >= edge).view(np.uint8)
        if self._detailed:
            cells[values < values.dtype.type(bins.edges[0])] = self.no_cell + 2
            cells[values > values.dtype.type(bins.edges[-1])] = self.no_cell + 3
        return cells

    def _categories(self, categories: Categories, values: np.ndarray) -> np.ndarray:
        if values.dtype not in self._numbers:
            self._numbers[values.dtype] = self._listed_numbers(categories, values.dtype)
        listed, cells = self._numbers[values.dtype]
        if not len(listed) or not len(values):
            return np.full(len(values), self.no_cell, self.dtype)
        if listed[-1] == len(listed) - 1 and np.array_equal(listed, cells):
            # The usual case: the values are their own codes.
            codes = values.astype(self.dtype)
            if codes.max() < len(listed) and (codes == values).all():
                return codes
        if values.dtype.kind != "f" and int(listed[-1]) - int(listed[0]) < _MAX_LOOKUP:
            return self._look_up(values, listed, cells)
        if len(listed) <= _FEW_CELLS:
            codes = np.full(len(values), self.no_cell, self.dtype)
            for number, cell in zip(listed, cells, strict=True):
                codes -= (values == number) * self.dtype.type(self.no_cell - cell)
            return codes
        nearest = np.searchsorted(listed[:-1], values)
        return np.where(listed[nearest] == values, cells[nearest], self.dtype.type(self.no_cell))

    def _look_up(self, values: np.ndarray, listed: np.ndarray, cells: np.ndarray) -> np.ndarray:
        # The subtraction wraps around, which sends values below the range above it.
        offsets = (values.astype(np.int64) - listed[:1].astype(np.int64)).view(np.uint64)
        span = int(listed[-1]) - int(listed[0]) + 1
        table = np.full(span + 1, self.no_cell, self.dtype)
        table[listed.astype(np.int64) - listed[:1].astype(np.int64)] = cells
        return table.take(np.minimum(offsets, span).view(np.int64))

    def _listed_numbers(
        self, categories: Categories, dtype: np.dtype
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of this dtype that have a cell, in order, and their cells."""
        found = {}
        for value in categories.by_spelling:
            if isinstance(value, int | float):
                try:
                    number = dtype.type(value)
                except (OverflowError, ValueError):
                    continue
                if (cell := self._one(number)) < self.no_cell:
                    found[number] = cell
        listed = sorted(found)
        return np.array(listed, dtype), np.array([found[number] for number in listed], self.dtype)


def _inner_edges(bins: Bins, dtype: np.dtype) -> np.ndarray:
    """Return the least float of this dtype that reaches each inner edge.

    A float32 stands for its shortest decimal, so 0.7 reaches the edge 0.7, though it is stored
    a little below it.
    """
    edges = np.array(bins.edges[1:-1])
    nearest = edges.astype(dtype)
    if dtype.itemsize < edges.itemsize:
        short = np.array([plain(number) for number in nearest], float) < edges
        nearest[short] = np.nextafter(nearest[short], dtype.type(np.inf))
    return nearest


class CodedRows(NamedTuple):
    """Cells, as columns by rows, and what did not fit them.

    ``strays`` marks, for each column that has some, the rows with no cell at all; their code means
    nothing. ``unlisted`` counts each column's values that have no cell of their own and are not
    missing. ``beyond`` counts each row that lies beyond some outer edges, for its last such column.
    """

    codes: np.ndarray
    strays: dict[int, np.ndarray]
    unlisted: np.ndarray
    beyond: np.ndarray

    @property
    def is_left_out(self) -> np.ndarray:
        return np.logical_or.reduce([np.zeros(self.codes.shape[1], bool), *self.strays.values()])


class Discretiser:
    """Turns blocks of rows into cells.

    Only the columns at ``positions`` are given to it. The others are left in cell 0. The user has
    ``declared`` that some columns have no stray value, so one there is an error.
    """

    def __init__(
        self,
        domains: Sequence[ColumnDomain],
        positions: Sequence[int],
        declared: Mapping[int, Name] | None = None,
    ) -> None:
        read = [domains[position] for position in positions]
        discretisers = {domain: ColumnDiscretiser(domain, detailed=True) for domain in set(read)}
        self._discretisers = [discretisers[domain] for domain in read]
        self._width, self._positions = len(domains), np.array(positions, np.intp)
        self._declared = declared or {}
        self.dtype = np.min_scalar_type(max(domain.size for domain in domains) - 1)

    def __call__(self, columns: Sequence[Column], n_rows: int) -> CodedRows:
        codes = np.zeros((self._width, n_rows), self.dtype)
        strays, unlisted = {}, np.zeros(self._width, np.int64)
        last_beyond = np.full(n_rows, -1)
        for discretiser, places, column in self._batches(columns, n_rows):
            cells, positions = (
                discretiser(column).reshape(len(places), n_rows),
                self._positions[places],
            )
            size = discretiser.no_cell
            for place in np.flatnonzero(cells.max(axis=1, initial=0) >= size).tolist():
                position, rows = int(positions[place]), np.flatnonzero(cells[place] >= size)
                kinds = cells[place, rows] - size
                unlisted[position] = np.count_nonzero(kinds == 0)
                beyond = rows[kinds >= 2]
                last_beyond[beyond] = np.maximum(last_beyond[beyond], position)
                shared = _shared_cells(discretiser.domain)[kinds]
                cells[place, rows] = np.maximum(shared, 0)
                if (shared < 0).any():
                    strays[position] = np.zeros(n_rows, bool)
                    strays[position][rows] = shared < 0
            codes[positions] = cells
        refuse_strays([self._declared[p] for p in sorted(strays) if p in self._declared])
        beyond = np.bincount(last_beyond + 1, minlength=self._width + 1)[1:]
        return CodedRows(codes, strays, unlisted, beyond)

    def _batches(
        self, columns: Sequence[Column], n_rows: int
    ) -> Iterator[tuple[ColumnDiscretiser, list[int], Column]]:
        """Yield the columns, with short ones of one domain and dtype joined end to end."""
        alike = defaultdict(list)
        for position, (discretiser, column) in enumerate(
            zip(self._discretisers, columns, strict=True)
        ):
            if column.index is None and n_rows < _BATCH_VALUES // 2:
                alike[discretiser, column.values.dtype].append(position)
            else:
                yield discretiser, [position], column
        step = max(1, _BATCH_VALUES // max(1, n_rows))
        for (discretiser, _), positions in alike.items():
            for start in range(0, len(positions), step):
                batch = positions[start : start + step]
                yield discretiser, batch, Column(np.concatenate([columns[j].values for j in batch]))


def refuse_strays(names: Sequence[Name]) -> None:
    if names:
        raise ValueError(
            f"{listing(names)} has a missing or unlisted value, and handle_unknown='error' "
            "declares that there is none. `check_domain(X, y)` lists the values. Give them a "
            "cell, such as None, or use handle_unknown='missing'."
        )


def _shared_cells(domain: ColumnDomain) -> np.ndarray:
    """Return the cell for each of the four detailed codes, or -1 if there is none."""
    rest = domain.other_cell if isinstance(domain, Categories) else None
    rest = domain.missing_cell if rest is None else rest
    last = len(domain.edges) - 2 if isinstance(domain, Bins) else -1
    return np.array([-1 if rest is None else rest, -1, 0, last])


def discretise_blocks(
    X: Any,
    domain: Domain,
    block_rows: int | None = None,
    *,
    positions: Sequence[int] | None = None,
    declared: Mapping[int, Name] | None = None,
) -> Iterator[CodedRows]:
    """Yield the cells of the features, one block of rows at a time."""
    table = as_container(X)
    if table.width != len(domain.columns):
        raise ValueError(f"X has {table.width} features, but {len(domain.columns)} are expected.")
    positions = range(table.width) if positions is None else positions
    discretiser = Discretiser(domain.columns, positions, declared)
    step = block_rows or rows_per_block(table.width)
    for start in range(0, max(table.n_rows, 1), step):
        block = table.rows(start, start + step)
        yield discretiser(block.columns(positions), block.n_rows)
