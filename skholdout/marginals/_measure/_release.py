"""The noisy release, and the unbiased residuals that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure._fit_record import FitRecord
from skholdout.marginals._measure._lattice import block_positions
from skholdout.marginals._measure._left_out import LeftOut
from skholdout.marginals._measure._plan import Plan
from skholdout.marginals._measure._private_table import Measurement


@dataclass(frozen=True, eq=False, repr=False)
class Release:
    """All that a fit makes public. Everything else is computed from its measurements.

    The first is the main one, whose noise levels were fixed before any of its values was seen. One
    on merged cells is a refinement, which was planned from the first. Others are of sums.
    ``left_out`` is ``None`` if every row is sure to be in the tables.
    """

    domain: Domain
    target_name: str | None
    measurements: tuple[Measurement[Plan], ...]
    planned_rows: int
    record: FitRecord
    left_out: LeftOut | None = None

    @property
    def plan(self) -> Plan:
        return self.measurements[0].plan

    @property
    def values(self) -> Ints:
        return self.measurements[0].values

    @cached_property
    def refinement(self) -> "Release | None":
        """The refinement as a release by itself, whose cells are the merged ones."""
        refined = tuple(each for each in self.measurements[1:] if each.plan.merged is not None)
        return replace(self, measurements=refined) if refined else None

    @cached_property
    def sums(self) -> "dict[int, list[Release]]":
        """For each summed column, its counts and its sums, each as a release by itself."""
        parts: dict[int, list[Release]] = {}
        for each in self.measurements:
            if each.plan.summed is not None:
                alone = replace(self, measurements=(each,))
                parts.setdefault(each.plan.summed.column, []).append(alone)
        return parts

    @property
    def noisy_rows(self) -> float:
        return float(self.residuals[0] if self.plan.basis == "tables" else self.values[0])

    @cached_property
    def residuals(self) -> Floats:
        """Every set's estimated residual, in rows, laid out like the lattice's tables."""
        return estimate_residuals(self.measurements[0])


def estimate_residuals(measurement: Measurement[Plan]) -> Floats:
    """Return unbiased estimates of the residuals. The first is the number of rows."""
    plan, lattice = measurement.plan, measurement.plan.lattice
    residuals = np.zeros(lattice.offsets[-1])
    for shape, numbers, sets in lattice.by_shape():
        lengths = tuple(plan.axis(size).length for size in shape)
        measured = measurement.values[block_positions(plan.offsets[numbers], lengths)].astype(float)
        if plan.basis == "tables":
            _pool(plan, residuals, measured, numbers, sets)
        else:
            positions = block_positions(lattice.offsets[numbers], shape)
            residuals[positions] = _centre(plan, measured, shape)
    return residuals


def _centre(plan: Plan, measured: Floats, shape: tuple[int, ...]) -> Floats:
    for axis, size in enumerate(shape):
        measured = plan.axis(size).centre(measured, axis)
    return measured


def _pool(plan: Plan, residuals: Floats, tables: Floats, numbers: Ints, sets: Ints) -> None:
    """Add to each subset's residual what these tables measure of it, by inverse variance."""
    level = sets.shape[1]
    for length in range(level + 1):
        for kept in combinations(range(level), length):
            dropped = tuple(set(range(level)) - set(kept))
            margins = tables.sum(axis=dropped)
            shape = margins.shape[:-1]
            subsets = plan.lattice.index(sets[:, kept])
            variance = plan.noise_variance[numbers] * prod(tables.shape[a] for a in dropped)
            np.add.at(
                residuals,
                block_positions(plan.lattice.offsets[subsets], shape),
                _centre(plan, margins, shape) / (variance * plan.pooled_precision[subsets]),
            )
