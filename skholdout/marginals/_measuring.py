"""From rows to noisy values. Exact counts exist only within this module's calls."""

import warnings
from dataclasses import dataclass
from math import log

import numpy as np

from skholdout.accounting._privacy import PrivacyCost
from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals._arguments import MAX_ROWS
from skholdout.marginals._counting import CountRequest
from skholdout.marginals._domain import Domain
from skholdout.marginals._error_model import gaussian_margin, laplace_margin
from skholdout.marginals._lattice import Ints, Lattice, block_positions
from skholdout.marginals._plan import Plan
from skholdout.marginals._planning import RECODED_SHARE, ROW_COUNT_SHARE, Planner
from skholdout.marginals._sources import Source
from skholdout.marginals._workload import Workload
from skholdout.noise import RandomBits, discrete_gaussian, discrete_laplace

_FALSE_ALARM_NATS = log(1e6)


@dataclass(frozen=True)
class Measurement:
    """The private outputs of one fit. ``recoded_rows`` is noisy, and 0 unless clearly above it."""

    plan: Plan
    values: Ints
    planned_rows: int
    recoded_rows: int


@dataclass(frozen=True, repr=False)
class ExactCounts:
    """The count table of every set of a lattice, end to end."""

    lattice: Lattice
    cells: Ints
    n_recoded: int


def measure(
    source: Source,
    domain: Domain,
    planner: Planner,
    bits: RandomBits,
    *,
    n_jobs: int | None,
    verbose: int,
) -> Measurement:
    """Count the source once, and spend the planner's whole budget on noisy values."""
    workload, cost = planner.workload, planner.cost

    def count(lattice: Lattice) -> ExactCounts:
        return count_tables(source, domain, workload, lattice, n_jobs=n_jobs, verbose=verbose)

    exact = None
    planned_rows = planner.public_rows or 0
    if planner.buys_row_count:
        n_rows = source.n_rows()
        if n_rows is None:
            # The length is known only after the one pass, so count what any degree would need.
            exact = count(workload.lattice(planner.degrees[-1]))
            n_rows = int(exact.cells[0])
        planned_rows = buy_row_count(n_rows, cost, bits)
    plan = planner.choose(planned_rows)
    exact = exact or count(plan.lattice)

    recoded_rows = buy_recoded_count(exact.n_recoded, cost, bits)
    sample = discrete_laplace if cost.pure else discrete_gaussian
    values = sample(plan.noise, plan.lengths, bits)
    values += exact_measurements(plan, exact)
    return Measurement(plan, values, planned_rows, recoded_rows)


def exact_measurements(plan: Plan, exact: ExactCounts) -> Ints:
    """Return the plan's measurements before noise."""
    values = np.empty(plan.offsets[-1], dtype=np.int64)
    for shape, numbers, sets in plan.lattice.by_shape():
        counted = numbers if exact.lattice is plan.lattice else exact.lattice.index(sets)
        block = exact.cells[block_positions(exact.lattice.offsets[counted], shape)]
        for axis, size in enumerate(shape):
            block = plan.axis(size).measure(block, axis)
        values[block_positions(plan.offsets[numbers], block.shape[:-1])] = block
    return values


def count_tables(
    source: Source,
    domain: Domain,
    workload: Workload,
    lattice: Lattice,
    *,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> ExactCounts:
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
    counts = source.count(domain, request, n_jobs=n_jobs, verbose=verbose)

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
    return ExactCounts(lattice, cells, counts.n_recoded)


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


def buy_row_count(n_rows: int, cost: PrivacyCost, bits: RandomBits) -> int:
    """Return a noisy number of rows to plan for."""
    noisy, _ = noisy_count(n_rows, ROW_COUNT_SHARE * cost.allowance, cost.pure, bits)
    return min(max(noisy, 0), MAX_ROWS)


def buy_recoded_count(n_recoded: int, cost: PrivacyCost, bits: RandomBits) -> int:
    """Return a noisy number of recoded rows, or 0 unless it is clearly above that."""
    noisy, margin = noisy_count(n_recoded, RECODED_SHARE * cost.allowance, cost.pure, bits)
    return noisy if noisy > margin + 1 else 0


def warn_if_seeded(bits: RandomBits, stacklevel: int) -> None:
    if bits.seeded:
        warnings.warn(
            "This release is not private: whoever knows `random_state` can remove the noise. "
            "Leave it at None for a real release.",
            PrivacyLeakWarning,
            stacklevel=stacklevel + 1,
        )


def noisy_count(count: int, spend: float, pure: bool, bits: RandomBits) -> tuple[int, float]:
    """Return a count of rows with noise, and a margin that the noise almost never exceeds."""
    if pure:
        scale = 1 / spend
        noise = discrete_laplace(scale, 1, bits)
        margin = laplace_margin(2 * scale**2, scale, _FALSE_ALARM_NATS)
    else:
        variance = 1 / (2 * spend)
        noise = discrete_gaussian(variance, 1, bits)
        margin = gaussian_margin(variance, 1.0, _FALSE_ALARM_NATS)
    return count + int(noise[0]), float(margin)
