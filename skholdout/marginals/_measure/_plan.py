"""What is measured for each column set, and with how much noise. Nothing here sees data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._domain import Bins
from skholdout.marginals._measure._lattice import Lattice, offsets_of
from skholdout.marginals._measure._polynomial import chebyshev_polynomial
from skholdout.marginals._measure._workload import Workload
from skholdout.noise import gaussian_variance, laplace_scale

Basis = Literal["residuals", "tables"]
POLYNOMIALS = ("optimal", "chebyshev")
_BALANCING_STEPS = 40
_LONG_COLUMN = 1_000
SUM_STEPS = 1_024


@dataclass(frozen=True)
class Summed:
    """What a row counts as, by its number in one column: 1, or else that number on a grid.

    The grid runs from ``-SUM_STEPS`` at ``low`` to ``SUM_STEPS`` at ``high``, and clips.
    """

    column: int
    low: float
    high: float
    is_count: bool

    @property
    def reach(self) -> int:
        """The most that a row counts as."""
        return 1 if self.is_count else SUM_STEPS

    @property
    def step(self) -> float:
        return (self.high - self.low) / (2 * SUM_STEPS)

    def weights(self) -> tuple[Bins, Ints]:
        """Return bins of the column's numbers, and what a row in each counts as."""
        if self.is_count:
            return Bins([-np.inf, np.inf]), np.ones(1, np.int64)
        edges = self.low + self.step * (np.arange(2 * SUM_STEPS) + 0.5)
        return Bins([-np.inf, *edges.tolist(), np.inf]), np.arange(-SUM_STEPS, SUM_STEPS + 1)


@dataclass(frozen=True)
class Axis:
    """The integer map applied along one column of a count table before noise is added."""

    size: int
    kind: Literal["nothing", "parity", "contrast", "identity"]

    @classmethod
    def of(cls, size: int, basis: Basis, pure: bool) -> "Axis":
        if basis == "tables":
            return cls(size, "identity")
        if size <= 2:
            return cls(size, "parity" if size == 2 else "nothing")
        # In L1, counts are cheaper than contrasts: m against 2 * (m - 1) for the same signal.
        return cls(size, "identity" if pure else "contrast")

    @property
    def length(self) -> int:
        """The number of values measured."""
        return {"nothing": 0, "parity": 1}.get(self.kind, self.size)

    @property
    def cost(self) -> int:
        """One row's effect: its L1 norm under Laplace noise, else its squared L2 norm."""
        return {"nothing": 0, "contrast": self.size * (self.size - 1)}.get(self.kind, 1)

    @property
    def gain(self) -> int:
        """The measurement is this multiple of the centred counts."""
        return self.size if self.kind in ("parity", "contrast") else 1

    @property
    def variance(self) -> float:
        """The variance of one centred count, per unit of noise variance."""
        return 0.25 if self.kind == "parity" else (1 - 1 / self.size) / self.gain**2

    def measure(self, counts: Ints, axis: int) -> Ints:
        if self.kind == "identity":
            return counts
        if self.kind == "contrast":
            return self.size * counts - counts.sum(axis=axis, keepdims=True)
        return np.diff(counts, axis=axis)

    def centre(self, measured: Floats, axis: int) -> Floats:
        """Return the counts less their mean along the axis, from their measurement."""
        if self.kind == "nothing":
            return measured.sum(axis=axis, keepdims=True)
        if self.kind == "parity":
            return np.concatenate([-measured, measured], axis=axis) / 2
        return (measured - measured.mean(axis=axis, keepdims=True)) / self.gain


@dataclass(frozen=True, eq=False)
class Plan:
    """The measurements of one release.

    ``noise`` has one entry per set: the Laplace scale if ``pure``, else the Gaussian variance.
    The *residual* of a set is its count table centred along every axis. ``merged`` maps each
    column's cells to the fewer that are measured, whose numbers are then the lattice's sizes.
    With ``summed``, the tables hold sums in place of counts.
    """

    workload: Workload
    degree: int
    polynomial: str
    basis: Basis
    pure: bool
    lattice: Lattice
    noise: Floats
    merged: tuple[Ints, ...] | None = None
    summed: Summed | None = None

    def axis(self, size: int) -> Axis:
        return Axis.of(size, self.basis, self.pure)

    @cached_property
    def lengths(self) -> Ints:
        """The number of noisy values in each set."""
        return _over_axes(self.lattice, self.basis, self.pure, "length")

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)

    @property
    def costs(self) -> NDArray:
        """One row's effect on each set: an L1 norm if ``pure``, else a squared L2 norm."""
        return _over_axes(self.lattice, self.basis, self.pure, "cost")

    @property
    def spent(self) -> float:
        """The privacy cost: epsilon if ``pure``, else rho."""
        reach = 1 if self.summed is None else self.summed.reach
        return float((self.costs / self.noise).sum()) * (reach if self.pure else reach**2 / 2)

    @cached_property
    def noise_variance(self) -> Floats:
        """An upper bound on the variance of each set's noise."""
        return 2 * self.noise**2 if self.pure else self.noise

    @cached_property
    def pooled_precision(self) -> Floats:
        """With plain tables, the precision of each set's counts, pooled from its supersets."""
        return self.lattice.sum_over_supersets(1 / self.noise_variance, 1 / self.lattice.sizes)

    @cached_property
    def residual_variance(self) -> Floats:
        """The variance of one entry of each set's estimated residual."""
        variance = 1 / self.pooled_precision if self.basis == "tables" else self.noise_variance
        return variance * _over_axes(self.lattice, self.basis, self.pure, "variance")

    @cached_property
    def residual_peak(self) -> Floats:
        """Under Laplace noise, the largest weighted scale of one draw in a residual's entry."""
        lattice = self.lattice
        centring = lattice.product(1 - 1 / lattice.sizes)
        if self.basis == "residuals":
            return centring * self.noise
        largest = np.zeros(len(lattice))
        weighted = self.noise / self.noise_variance
        for level in range(len(lattice.levels)):
            for numbers, factor in lattice.subsets(level, 1 / lattice.sizes):
                np.maximum.at(largest, numbers, weighted[lattice.span(level)] * factor)
        return centring * largest / self.pooled_precision


def make_plan(
    workload: Workload,
    degree: int,
    polynomial: str,
    pure: bool,
    budget: float,
    negated: bool = True,
) -> Plan:
    """Split ``budget`` (epsilon if ``pure``, else rho) among the sets of a degree.

    The split serves the worst query, or unless ``negated``, the worst plain cell.
    """
    lattice = workload.lattice(degree)

    def plan_with(basis: Basis, shares: Floats) -> Plan:
        noise = _noise_for(_over_axes(lattice, basis, pure, "cost"), shares, pure, budget)
        return Plan(workload, degree, polynomial, basis, pure, lattice, noise)

    if polynomial == "chebyshev":
        return plan_with("tables", _chebyshev_shares(workload, degree, lattice, pure))

    # A residual's variance is its difficulty over its share, which is squared under Laplace noise.
    difficulty = _over_axes(lattice, "residuals", pure, "variance")
    difficulty *= _over_axes(lattice, "residuals", pure, "cost")
    root = 3 if pure else 2
    weights = _workload_weights(lattice, difficulty, root, negated)
    shares = (weights * difficulty) ** (1 / root)
    if not pure:
        return plan_with("residuals", shares)

    # A plain table also informs its subsets, which can then do with a smaller share.
    table_shares = np.maximum(shares, 1e-3 * shares.max())
    plans = [plan_with("residuals", shares)] + [
        plan_with("tables", np.where(lattice.is_maximal, 1.0, damping) * table_shares)
        for damping in (1.0, 0.5, 0.02)
    ]
    return min(plans, key=lambda plan: float(weights @ plan.residual_variance))


def plan_for_cells(workload: Workload, pure: bool, budget: float) -> Plan:
    """Measure every set of a workload, for the least mean variance of the cells of all tables."""
    lattice = workload.lattice(workload.order)
    cost = _over_axes(lattice, "residuals", pure, "cost")
    weights = lattice.sum_over_supersets(np.ones(len(lattice)), 1 / lattice.sizes**2)
    weights *= cost * _over_axes(lattice, "residuals", pure, "variance")
    noise = _noise_for(cost, weights ** (1 / (3 if pure else 2)), pure, budget)
    return Plan(workload, workload.order, "optimal", "residuals", pure, lattice, noise)


def reweighted(plan: Plan, emphasis: Floats, budget: float) -> Plan:
    """Return the plan with each set's share multiplied by its emphasis, for a new budget."""
    cost = plan.costs
    return replace(plan, noise=_noise_for(cost, emphasis * cost / plan.noise, plan.pure, budget))


def _noise_for(cost: NDArray, shares: Floats, pure: bool, budget: float) -> Floats:
    spend = np.where(cost > 0, budget * shares / shares[cost > 0].sum(), 1.0)
    noise = np.maximum(cost, 1) / spend
    try:
        return laplace_scale(noise) if pure else gaussian_variance(noise / 2)
    except ValueError:
        raise ValueError(
            "epsilon is too small for this release: its noise would not fit in 64-bit "
            "integers. Raise `epsilon`, or lower `degree`."
        ) from None


def largest_literal_mean(sizes: Ints, negated: bool = True) -> Floats:
    """Return the share of a column's cells that a literal can cover."""
    return np.maximum(1 / sizes, 1 - 1 / sizes) if negated else 1 / sizes


def _workload_weights(lattice: Lattice, difficulty: Floats, root: int, negated: bool) -> Floats:
    """Return each residual's weight in the variance that the split minimises.

    That is the mean variance of each table's worst query. The largest tables come first, but with
    binary columns a short query can be noisier, so its length gains weight until it no longer is.
    """
    squared_means = largest_literal_mean(lattice.sizes, negated) ** 2
    squared_count_weight = largest_count_weight(lattice) ** 2
    lengths = np.repeat(range(len(lattice.levels)), np.diff(lattice.starts))
    groups = [lattice.is_maximal, *(lengths == length for length in range(1, lengths[-1]))]
    by_group = np.empty((len(groups), len(lattice)))
    for weights, members in zip(by_group, groups, strict=True):
        tables = members / members.sum()
        weights[:] = lattice.sum_over_supersets(tables, squared_means)
        weights[0] = tables @ squared_count_weight

    mix = np.r_[1.0, np.zeros(len(groups) - 1)]
    # Plain cells of different lengths share little noise, so a long step would overshoot.
    step = 4 if negated else root / (root - 1)
    for _ in range(_BALANCING_STEPS):
        need = np.maximum(mix @ by_group * difficulty, 1e-300)
        variances = by_group @ (difficulty / need ** (1 - 1 / root))
        if variances.max() <= 1.002 * (mix @ variances):
            break
        mix = np.maximum(mix, 1e-3) * (variances / variances.max()) ** step
        mix /= mix.sum()
    weights = mix @ by_group
    # In a very long column nearly every share is small, and owes little of its error to the count.
    weights[0] *= np.clip(_LONG_COLUMN / lattice.sizes.max(), 1 / 64, 1)
    return weights


def largest_count_weight(lattice: Lattice) -> Floats:
    """Return, for each set, the most that the row count's noise can weigh in a conjunction."""
    return 1 - lattice.product(1 - largest_literal_mean(lattice.sizes))


def _chebyshev_shares(workload: Workload, degree: int, lattice: Lattice, pure: bool) -> Floats:
    """Return the shares that put equal noise on every monomial of the indicator variables.

    A monomial's coefficient is a cell count times a finite difference of the polynomial.
    """
    extra = workload.has_target
    by_failures = chebyshev_polynomial(workload.order + extra, degree + extra).values[::-1]
    differences = [abs(np.diff(by_failures, level)[0]) for level in range(len(lattice.levels))]
    return np.repeat(differences, np.diff(lattice.starts)) ** (1 if pure else 2)


def _over_axes(lattice: Lattice, basis: Basis, pure: bool, quantity: str) -> NDArray:
    """Return, for every set, the product over its columns of one property of ``Axis``."""
    axes = (Axis.of(size, basis, pure) for size in lattice.sizes.tolist())
    return lattice.product(np.array([getattr(axis, quantity) for axis in axes]))
