"""Recognise what the user passed as rows: a table, chunks, Parquet files or a Dask dataframe."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from joblib import delayed
from narwhals.dependencies import is_dask_dataframe

from skholdout.marginals._containers import is_container, is_row
from skholdout.marginals._counting import Tally
from skholdout.marginals._dask import DaskSource
from skholdout.marginals._parquet import ParquetSource
from skholdout.marginals._schema import Chunk
from skholdout.marginals._source import Source
from skholdout.marginals._workers import add_results, n_workers, progress_bar

__all__ = ["Source", "open_source"]

_MIN_TASK_NANOSECONDS = 5e7
_MIN_TASK_ROWS = 2**12
_TASKS_PER_WORKER = 8
_BLOCKS_PER_TASK = 4


class MemorySource(Source):
    """A table in memory. Workers take ranges of its rows."""

    in_memory = True

    def __init__(self, X: Any, y: Any) -> None:
        self._chunk = Chunk.of(X, y)
        self.schema = self._chunk.schema()

    def n_rows(self) -> int:
        return self._chunk.n_rows

    def chunks(self) -> Iterator[Chunk]:
        yield self._chunk

    def _total(self, tally: Tally, n_jobs: int | None, verbose: int) -> np.ndarray:
        n_rows, workers = self.n_rows(), n_workers(n_jobs)
        worthwhile = min(
            int(n_rows * tally.work_per_row / _MIN_TASK_NANOSECONDS), n_rows // _MIN_TASK_ROWS
        )
        # More tasks even out the load and move the bar, but short blocks count slowly.
        rounds = int(np.clip(n_rows // (workers * 2**16), 1, _TASKS_PER_WORKER))
        n_tasks = max(1, min(worthwhile, workers * rounds))
        cuts = [n_rows * task // n_tasks for task in range(n_tasks + 1)]
        tasks = [
            delayed(tally.count_chunks)([self._chunk.rows(start, stop)])
            for start, stop in itertools.pairwise(cuts)
        ]
        total = np.zeros(tally.length, np.int64)
        with progress_bar(verbose) as bar:
            prefer = tally.preferred_workers(n_rows)
            add_results(total, tasks, n_jobs if n_tasks > 1 else 1, bar, prefer=prefer)
        return total


class StreamSource(Source):
    """Chunks that can be read once.

    The calling thread reads and codes each chunk before it asks for the next, since a database
    cursor may belong to that thread and a reader may reuse its buffer. Workers do the counting.
    """

    def __init__(self, chunks: Iterable[Any], y: Any) -> None:
        if y is not None and not isinstance(y, str):
            raise ValueError("With chunks, yield (X, y) pairs, or let y name a column.")
        self._y = y
        self._rest = itertools.filterfalse(_is_blank, chunks)
        first = next(self._rest, None)
        if first is None:
            raise ValueError(
                "There are no chunks. An iterator can be read only once: make a new one for each "
                "fit. For a table with no rows, yield one empty chunk that has its columns."
            )
        self._first = [self._chunk(first)]
        self.schema = self._first[0].schema()

    def _chunk(self, item: Any) -> Chunk:
        if not _is_pair(item):
            if not is_container(item) and not _is_rows(item):
                raise ValueError(
                    "Each chunk must be a table or an (X, y) pair, not a single row or value. "
                    "Gather the rows into lists, arrays or data frames."
                )
            return Chunk.of(item, self._y)
        if self._y is not None:
            raise ValueError("The chunks are (X, y) pairs, so y must not also name a column.")
        return Chunk.of(*item)

    def chunks(self) -> Iterator[Chunk]:
        if not self._first:
            raise ValueError("These chunks were already read. Make a new iterator.")
        yield self._first.pop()
        for item in self._rest:
            yield self._chunk(item).matched_to(self.schema)

    def _total(self, tally: Tally, n_jobs: int | None, verbose: int) -> np.ndarray:
        workers = n_workers(n_jobs)
        blocks = tally.coded(self.chunks())
        total = np.zeros(tally.length, np.int64)
        with progress_bar(verbose, known_length=False) as bar:
            while wave := list(itertools.islice(blocks, workers * _BLOCKS_PER_TASK)):
                n_tasks = min(workers, len(wave))
                tasks = [delayed(tally.count_blocks)(wave[i::n_tasks]) for i in range(n_tasks)]
                prefer = tally.preferred_workers(int(total[0]) + sum(c.shape[1] for c, _ in wave))
                add_results(total, tasks, n_jobs if n_tasks > 1 else 1, bar, share=0, prefer=prefer)
        return total


def _is_rows(item: Any) -> bool:
    return isinstance(item, list | tuple) and bool(item) and all(map(is_row, item))


def _is_pair(item: Any) -> bool:
    if not isinstance(item, tuple | list) or len(item) != 2:
        return False
    return is_container(item[0]) or (isinstance(item, tuple) and _is_rows(item[0]))


def _is_blank(item: Any) -> bool:
    """Return whether a chunk lost its columns with its last row, as ``pd.DataFrame([])`` has."""
    if isinstance(item, tuple | list):
        return not item or (len(item) == 2 and all(map(_has_no_values, item)))
    return _has_no_values(item)


def _has_no_values(item: Any) -> bool:
    if isinstance(item, tuple | list):
        return not item
    shape = getattr(item, "shape", ())
    return bool(shape) and all(isinstance(n, int) and n == 0 for n in shape)


def _is_list_of_chunks(items: Sequence[Any]) -> bool:
    filled = itertools.filterfalse(_is_blank, items)
    first = next(filled, None)
    return all(is_container(item) or _is_pair(item) for item in itertools.chain([first], filled))


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_list_of_paths(items: Sequence[Any]) -> bool:
    """Tell paths from a column of text, whose first row an error about a path would quote."""
    if not items or not all(map(_is_path, items)):
        return False
    first = items[0]
    return not isinstance(first, str) or first.endswith(".parquet") or os.path.exists(first)


def open_source(X: Any, y: Any = None) -> Source:
    """Return the rows as a source. Only shapes, names and types are checked."""
    if is_dask_dataframe(X):
        return DaskSource(X, y)
    if _is_path(X):
        return ParquetSource([X], y)
    if isinstance(X, list | tuple):
        if _is_list_of_paths(X):
            return ParquetSource(X, y)
        if _is_list_of_chunks(X):
            return StreamSource(X, y)
        return MemorySource(X, y)
    is_table = hasattr(X, "shape") or hasattr(X, "__array__") or isinstance(X, Mapping)
    is_lazy_frame = isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame)
    if isinstance(X, Iterable) and not is_table and not is_lazy_frame:
        return StreamSource(X, y)
    return MemorySource(X, y)
