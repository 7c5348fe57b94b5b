"""What every source of rows offers."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, Self

import numpy as np

from skholdout.marginals._arrays import Ints
from skholdout.marginals._data._counting import CountRequest, Counts, RowCounter
from skholdout.marginals._data._groups import group_keys
from skholdout.marginals._data._schema import Chunk, Schema
from skholdout.marginals._domain import Domain


class RowSum(Protocol):
    """A sum over rows. The sums of separate rows merge with ``+=``, in any order."""

    @property
    def work_per_row(self) -> float: ...
    def preferred_workers(self, n_rows: int) -> str: ...
    def zeros(self) -> Any: ...
    def count_chunks(self, chunks: Iterable[Chunk]) -> Any: ...


class Source:
    """Rows that give their schema without being counted, and any sum over them in one pass."""

    schema: Schema
    in_memory = False
    can_reread = True
    _positions: Sequence[int] | None = None
    _kept: np.ndarray | None = None

    @property
    def positions(self) -> Sequence[int]:
        """The columns that are read, in ascending order. The target follows the features."""
        return range(len(self.schema.types)) if self._positions is None else self._positions

    def reading(self, positions: Sequence[int]) -> Self:
        """Return the same rows, of which only some columns are read."""
        narrow = copy.copy(self)
        narrow._positions = positions
        return narrow

    def keeping(self, kept: np.ndarray) -> Self:
        """Return only the rows of a mask, which runs in the order of ``group_keys``."""
        fewer = copy.copy(self)
        fewer._kept = kept
        return fewer

    def n_rows(self) -> int | None:
        """Return the exact, secret number of rows, if it is known without a pass."""
        return self._n_stored() if self._kept is None else int(np.count_nonzero(self._kept))

    def group_keys(self) -> Ints:
        """Return an integer for each row, which the rows of one group share."""
        keys, start = np.empty(self._n_stored() or 0, np.int64), 0
        for block in (block for chunk in self.reading(()).chunks() for block in chunk.blocks()):
            keys[start : start + block.n_rows] = group_keys(block.group_ids())
            start += block.n_rows
        return keys

    def chunks(self) -> Iterator[Chunk]:
        """Yield the rows in this process, with their columns in the schema's order."""
        raise NotImplementedError

    def total(self, row_sum: RowSum, n_jobs: int | None = None, verbose: int = 0) -> Any:
        """Return an exact sum, which is the same for any workers and any chunking."""
        return row_sum.count_chunks(self.chunks())

    def count(
        self, domain: Domain, request: CountRequest, *, n_jobs: int | None = None, verbose: int = 0
    ) -> Counts:
        counter = self._counter(domain, request)
        return counter.counts(self.total(counter, n_jobs, verbose))

    def _counter(self, domain: Domain, request: CountRequest) -> RowCounter:
        names = {p: self.schema.names_with_target[p] for p in request.declared}
        return RowCounter(domain, request, self.positions, names)

    def _n_stored(self) -> int | None:
        return None
