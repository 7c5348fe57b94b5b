"""A Dask dataframe, counted where its partitions are. Only counts and groups' keys travel."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skholdout.marginals._arrays import Ints
from skholdout.marginals._data._groups import group_keys
from skholdout.marginals._data._schema import Chunk, Schema
from skholdout.marginals._data._source import RowSum, Source
from skholdout.marginals._data._workers import progress_bar

_FAN_IN = 8


@dataclass(frozen=True)
class _Kept:
    """The rows of a partition that are kept, in the order of their groups' keys.

    After a shuffle, a partition's rows can come in another order each time that it is computed.
    In this order a mask keeps as many of each group, provided that the keys are the same.
    """

    mask: np.ndarray
    digest: bytes

    @classmethod
    def of(cls, keys: Ints, kept: np.ndarray) -> "_Kept":
        order = np.argsort(keys, kind="stable")
        return cls(kept[order], _digest(keys[order]))

    def among(self, keys: Ints) -> np.ndarray:
        order = np.argsort(keys, kind="stable")
        if _digest(keys[order]) != self.digest:
            raise ValueError(
                "A partition held other groups when it was computed again, so their rows cannot "
                "be capped. Call persist() on the dataframe first, or write it to Parquet."
            )
        kept = np.empty(len(keys), bool)
        kept[order] = self.mask
        return kept


def _digest(keys: Ints) -> bytes:
    return hashlib.blake2b(keys.tobytes()).digest()


def _keys(chunk: Chunk) -> Ints:
    return group_keys(chunk.group_ids())


def _chunk(schema: Schema, is_whole: bool, X: Any, y: Any) -> Chunk:
    if is_whole:
        return Chunk.of(X, y, schema.group_column).matched_to(schema, "A partition")
    return Chunk.of_some_columns(X, y, schema)


def _keep(chunk: Chunk, kept: _Kept) -> Chunk:
    return replace(chunk, kept=kept.among(_keys(chunk)))


def _count(row_sum: RowSum, chunk: Chunk) -> Any:
    return row_sum.count_chunks([chunk])


def _add(row_sum: RowSum, parts: list[Any]) -> Any:
    total = row_sum.zeros()
    for part in parts:
        total += part
    return total


def _empty_like(collection: Any) -> Any:
    from dask.dataframe.dispatch import make_meta

    return make_meta(collection)


class DaskSource(Source):
    """Runs on Dask's active scheduler, so ``n_jobs`` plays no part."""

    # Dask cuts other columns into other partitions, so once keys are read, the cut is fixed.
    _fixed: Sequence[Any] | None = None
    _partition_keys: Sequence[Ints] = ()

    def __init__(self, X: Any, y: Any, groups: Any) -> None:
        self._X, self._y = X, y
        self._y_is_partitioned = y is not None and not isinstance(y, str)
        if self._y_is_partitioned and getattr(y, "npartitions", None) != X.npartitions:
            raise ValueError(
                "With a Dask dataframe, y must name a column, or be a Dask series with the same "
                "partitions."
            )
        if groups is not None and not isinstance(groups, str):
            raise ValueError("With a Dask dataframe, groups must be the name of a column.")
        empty_y = _empty_like(y) if self._y_is_partitioned else y
        self.schema = Chunk.of(_empty_like(X), empty_y, groups).schema().allowing_blanks()

    def group_keys(self) -> Ints:
        from dask.base import compute
        from dask.delayed import delayed

        self._fixed = self._partitions()
        self._partition_keys = compute(*map(delayed(_keys), self._fixed))
        return np.concatenate(self._partition_keys)

    def keeping(self, kept: np.ndarray) -> Self:
        from dask.delayed import delayed

        fewer = super().keeping(kept)
        masks = np.split(
            kept, np.cumsum([len(keys) for keys in self._partition_keys[:-1]], dtype=int)
        )
        fewer._fixed = [
            delayed(_keep)(chunk, delayed(_Kept.of(keys, mask), traverse=False))
            for chunk, keys, mask in zip(
                self._partitions(), self._partition_keys, masks, strict=True
            )
        ]
        return fewer

    def _partitions(self) -> Sequence[Any]:
        """Return each partition as a delayed ``Chunk``."""
        from dask.delayed import delayed

        if self._fixed is not None:
            return self._fixed
        X, schema = self._X, self.schema
        is_whole = len(self.positions) == len(schema.types)
        if not is_whole:
            groups = [schema.group_column] if schema.group_column else []
            X = X[schema.labels_at(self.positions) + groups]
        if self._y_is_partitioned:
            # Optimised apart, the two could be cut differently, and be read twice.
            parts = (item.to_delayed(optimize_graph=False) for item in (X, self._y))
            pairs = list(zip(*parts, strict=True))
        else:
            pairs = [(part, self._y) for part in X.to_delayed()]
        shared = delayed(schema, traverse=False)
        return [delayed(_chunk)(shared, is_whole, *pair) for pair in pairs]

    def chunks(self) -> Iterator[Chunk]:
        for partition in self._partitions():
            yield partition.compute()

    def total(self, row_sum: RowSum, n_jobs: int | None = None, verbose: int = 0) -> Any:
        from dask.delayed import delayed

        shared = delayed(row_sum, traverse=False)
        totals = [delayed(_count)(shared, chunk) for chunk in self._partitions()]
        while len(totals) > 1:
            starts = range(0, len(totals), _FAN_IN)
            totals = [delayed(_add)(shared, totals[start : start + _FAN_IN]) for start in starts]
        with progress_bar(verbose) as bar:
            total = _add(row_sum, [totals[0].compute()])
            bar.update(1)
        return total
