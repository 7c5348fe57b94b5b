"""Chunks from an iterator."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from joblib import delayed

from skholdout.marginals._data._containers import is_container, is_row
from skholdout.marginals._data._counting import CountRequest, Counts
from skholdout.marginals._data._schema import Chunk
from skholdout.marginals._data._source import Source
from skholdout.marginals._data._workers import add_results, n_workers, progress_bar
from skholdout.marginals._domain import Domain

_BLOCKS_PER_TASK = 4


class StreamSource(Source):
    """Chunks that can be read once.

    The calling thread discretises each chunk before it asks for the next, since a database
    cursor may belong to that thread and a reader may reuse its buffer. Workers do the counting.
    """

    can_reread = False

    def __init__(self, chunks: Iterable[Any], y: Any, groups: Any) -> None:
        if groups is not None:
            raise ValueError(
                "Chunks are read once, and choosing each group's rows takes a pass of its own. "
                "Write them to Parquet, or read them with Dask."
            )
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
        self.schema = self._first[0].schema().allowing_blanks()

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

    def count(
        self, domain: Domain, request: CountRequest, *, n_jobs: int | None = None, verbose: int = 0
    ) -> Counts:
        counter = self._counter(domain, request)
        workers = n_workers(n_jobs)
        blocks = counter.discretised(self.chunks())
        total = counter.zeros()
        with progress_bar(verbose, known_length=False) as bar:
            while wave := list(itertools.islice(blocks, workers * _BLOCKS_PER_TASK)):
                n_tasks = min(workers, len(wave))
                tasks = [delayed(counter.count_blocks)(wave[i::n_tasks]) for i in range(n_tasks)]
                prefer = counter.preferred_workers(int(total[0]) + sum(c.shape[1] for c, _ in wave))
                add_results(total, tasks, n_jobs if n_tasks > 1 else 1, bar, share=0, prefer=prefer)
        return counter.counts(total)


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


def is_list_of_chunks(items: Sequence[Any]) -> bool:
    filled = itertools.filterfalse(_is_blank, items)
    first = next(filled, None)
    return all(is_container(item) or _is_pair(item) for item in itertools.chain([first], filled))
