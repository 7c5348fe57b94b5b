"""The exact counts of a table's marginals. Only a ``PrivateTable`` calls this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from skholdout.marginals._arrays import Ints
from skholdout.marginals._data import (
    ONE_CELL,
    STRAY_WEIGHT,
    ColumnHistograms,
    CountRequest,
    Counts,
    DomainDraft,
    Histogram,
    PrivacyUnit,
    RowTotal,
    Source,
    StrayCounts,
    WeightedTables,
    n_dropped,
    random_ranks,
    read_cells,
)
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure._lattice import Lattice, block_positions
from skholdout.marginals._measure._plan import Plan
from skholdout.marginals._measure._workload import Workload
from skholdout.noise import RandomBits

_DROPPED_PER_KEPT = 3
_NO_DOMAIN = Domain((0,), (ONE_CELL,))


class ExactCounts:
    """Counts a source as plans ask for it, in as few passes as it can.

    Tables count at most the unit's cap of each group's rows, and histograms one row of each.
    """

    def __init__(
        self,
        source: Source,
        unit: PrivacyUnit,
        bits: RandomBits,
        *,
        n_jobs: int | None = None,
        verbose: int = 0,
        declared: Sequence[int] = (),
    ) -> None:
        self.unit, self.container = unit, source.schema.library
        self._all_rows, self._bits = source, bits
        self._n_jobs, self._verbose = n_jobs, verbose
        self._declared, self._domain = declared, _NO_DOMAIN
        self._largest: tuple[Workload, int] | None = None
        self._held: tuple[Lattice, Ints] | None = None
        self._tallies: dict[str, Any] = {}
        self._n_dropped = 0

    @cached_property
    def _ranks(self) -> np.ndarray:
        cap, keys = self.unit.max_rows_per_group or 1, self._all_rows.group_keys()
        self._n_dropped = n_dropped(keys, cap, _DROPPED_PER_KEPT * cap)
        return random_ranks(keys, cap, self._bits)

    @cached_property
    def _source(self) -> Source:
        cap = self.unit.max_rows_per_group
        return self._all_rows if cap is None else self._keeping(cap)

    @cached_property
    def _one_row_each(self) -> Source:
        return self._all_rows if self.unit.max_rows_per_group is None else self._keeping(1)

    def _keeping(self, n_rows: int) -> Source:
        kept = self._ranks < n_rows
        return self._all_rows.keeping(kept)

    def histograms(self, histograms: Mapping[int, Histogram]) -> Mapping[int, Any]:
        row_sum = ColumnHistograms(histograms)
        source = self._one_row_each.reading(row_sum.positions)
        return source.total(row_sum, self._n_jobs, self._verbose)

    def read_cells(self, draft: DomainDraft) -> DomainDraft:
        return read_cells(draft, self._all_rows)

    @property
    def can_reread(self) -> bool:
        return self._all_rows.can_reread

    def prepare(self, domain: Domain, workload: Workload, degree: int) -> None:
        if domain is not self._domain:
            self._held = None
        self._domain, self._largest = domain, (workload, degree)

    def tally(self, name: str, pure: bool) -> tuple[Any, int]:
        source = self._source
        if name == "dropped":
            return [self._n_dropped], _DROPPED_PER_KEPT
        if name == "strays":
            return self._total(StrayCounts(self._domain, source.positions, pure)), STRAY_WEIGHT
        if name == "rows" and (known := source.n_rows()) is not None:
            return [known], 1
        if name == "rows" and self._largest is None:
            return source.reading(source.positions[:1]).total(RowTotal(), self._n_jobs), 1
        self._all_tables()
        return self._tallies[name], 1

    def _total(self, row_sum: Any) -> Ints:
        return self._source.total(row_sum, self._n_jobs, self._verbose)

    def evaluate(self, plan: Plan) -> Ints:
        """Return the plan's values before noise."""
        lattice, cells = self._tables(plan)
        values = np.empty(plan.offsets[-1], dtype=np.int64)
        for shape, numbers, sets in plan.lattice.by_shape():
            counted = numbers if lattice is plan.lattice else lattice.index(sets)
            block = cells[block_positions(lattice.offsets[counted], shape)]
            for axis, size in enumerate(shape):
                block = plan.axis(size).measure(block, axis)
            values[block_positions(plan.offsets[numbers], block.shape[:-1])] = block
        return values

    def _tables(self, plan: Plan) -> tuple[Lattice, Ints]:
        """Return a lattice that has the plan's sets, and its count tables, end to end."""
        if plan.summed is not None:
            sets = [tuple(columns) for level in plan.lattice.levels for columns in level.tolist()]
            weighting = plan.summed.column, *plan.summed.weights()
            row_sum = WeightedTables(self._domain, self._source.positions, sets, *weighting)
            return plan.lattice, self._total(row_sum)
        is_held = self._held is not None and len(plan.lattice.levels) <= len(self._held[0].levels)
        if self.can_reread and not is_held:
            return plan.lattice, self._count(plan.workload, plan.lattice, plan.merged)
        lattice, cells = self._all_tables()
        if len(plan.lattice.levels) > len(lattice.levels):
            raise RuntimeError("The plan has a higher degree than was prepared.")
        if plan.merged is None:
            return lattice, cells
        return plan.lattice, _merged_tables(lattice, cells, plan.lattice, plan.merged)

    def _all_tables(self) -> tuple[Lattice, Ints]:
        if self._held is None:
            assert self._largest is not None
            workload, degree = self._largest
            lattice = workload.lattice(degree)
            self._held = lattice, self._count(workload, lattice, None)
        return self._held

    def _count(self, workload: Workload, lattice: Lattice, merged: Sequence[Ints] | None) -> Ints:
        def count(request: CountRequest) -> Counts:
            request = replace(request, merged=merged, declared=self._declared)
            counts = self._source.count(
                self._domain, request, n_jobs=self._n_jobs, verbose=self._verbose
            )
            self._tallies = {"left out": [counts.n_left_out], "beyond": counts.beyond.copy()}
            self._tallies["rows"] = [counts.n_rows + counts.n_left_out]
            return counts

        return _count_tables(count, workload, lattice)


def _merged_tables(fine: Lattice, cells: Ints, coarse: Lattice, merged: Sequence[Ints]) -> Ints:
    """Return the tables of ``coarse``, by adding up the cells that ``merged`` joins."""
    tables = []
    for sets in coarse.levels:
        for number, columns in zip(fine.index(sets), sets, strict=True):
            places = np.zeros((), np.intp)
            for column in columns:
                places = places[..., None] * coarse.sizes[column] + merged[column]
            table = np.zeros(coarse.sizes[columns].prod(), np.int64)
            np.add.at(table, places.ravel(), cells[fine.offsets[number] : fine.offsets[number + 1]])
            tables.append(table)
    return np.concatenate(tables)


def _count_tables(
    count: Callable[[CountRequest], Counts], workload: Workload, lattice: Lattice
) -> Ints:
    """Count every set's table. Sets of binary features go by their parities, which is faster."""
    target = workload.n_features
    is_binary = lattice.sizes == 2
    is_binary[target:] = False
    parity_sets = [sets[is_binary[sets].all(axis=1)] for sets in lattice.levels]
    parity_sets = [sets for sets in parity_sets if len(sets)]
    by_parity = is_binary.copy()
    by_parity[target:] = True
    table_sets = [sets[~by_parity[sets].all(axis=1)] for sets in lattice.levels]

    tables = [tuple(columns) for sets in table_sets for columns in sets.tolist()]
    if workload.named is None:
        request = CountRequest(
            parity_columns=np.flatnonzero(is_binary).tolist(),
            parity_degree=len(parity_sets) - 1,
            by_target=workload.has_target,
            tables=tables,
        )
    else:
        request = CountRequest(
            parity_sets=[tuple(columns) for sets in parity_sets for columns in sets.tolist()],
            by_target=workload.has_target,
            tables=tables,
        )
    counts = count(request)

    cells = np.empty(lattice.offsets[-1], dtype=np.int64)
    starts = np.concatenate([lattice.offsets[lattice.index(sets)] for sets in table_sets])
    for start, table in zip(starts.tolist(), counts.tables, strict=True):
        cells[start : start + table.size] = table.ravel()

    parities = counts.named_parities if workload.named else np.concatenate(counts.parities)
    binary = Lattice(lattice.sizes, parity_sets)
    for level, sets in enumerate(parity_sets):
        block = _tables_from_parities(binary, level, parities.reshape(len(binary), -1))
        if workload.has_target:
            joint = lattice.offsets[lattice.index(workload.with_target(sets))]
            cells[block_positions(joint, block.shape[:-1])] = block
        alone = lattice.offsets[lattice.index(sets)]
        cells[block_positions(alone, block.shape[:1])] = block.sum(axis=1)
    return cells


def _tables_from_parities(binary: Lattice, level: int, parities: Ints) -> Ints:
    """Invert the Walsh transform, giving counts indexed ``[cell, target cell, set]``."""
    sets = binary.levels[level]
    kept = np.indices((2,) * level, dtype=bool).reshape(level, 2**level).T
    block = np.stack([parities[binary.index(sets[:, mask])].T for mask in kept])
    for axis in range(level):
        halves = block.reshape(2**axis, 2, -1)
        total, signed = halves[:, 0], halves[:, 1]
        block = np.stack([total - signed, total + signed], axis=1) >> 1
    return block.reshape(2**level, parities.shape[1], len(sets))
