"""Choosing a degree, and whether to refine. Only a number of rows is known of the data."""

from collections.abc import Iterator
from math import comb, sqrt
from typing import Any, NamedTuple

import numpy as np

from skholdout._validation import whole_number
from skholdout.marginals._arguments import fixed_degree, public_row_count
from skholdout.marginals._arrays import Floats
from skholdout.marginals._measure._error_model import ErrorModel
from skholdout.marginals._measure._plan import POLYNOMIALS, Plan, make_plan, reweighted
from skholdout.marginals._measure._private_table import ROW_COUNT_SHARE, RowBudget
from skholdout.marginals._measure._refinement import Refiner
from skholdout.marginals._measure._workload import Workload

MAX_AUTO_CELLS = 2**25
MAX_AUTO_SETS = 2**20
REFINEMENT_BUDGET = 0.13
# For the rows, the target, a feature, a feature and the target, a pair, and a pair and the target.
_PREDICTION_SHARES = (0.005, 0.015, 0.08, 0.45, 0.35, 0.1)


class Stages(NamedTuple):
    """The main measurement's plan, and what plans the refinement after it, if there is one."""

    plan: Plan
    refiner: Refiner | None = None


class Planner:
    """The plans that one set of parameters allows, and the choice among them.

    Building it checks the parameters and the release's size.
    """

    def __init__(
        self,
        workload: Workload,
        degree: Any,
        polynomial: Any,
        budget: RowBudget,
        n_rows: Any,
        for_prediction: bool = False,
    ) -> None:
        if not isinstance(polynomial, str) or polynomial not in POLYNOMIALS:
            raise ValueError(f"`polynomial` must be one of {POLYNOMIALS}, not {polynomial!r}.")
        self.workload, self.polynomial = workload, polynomial
        self.public_rows = public_row_count(n_rows)
        self.is_automatic = fixed_degree(degree) is None
        self.degrees = _candidate_degrees(workload, degree)
        # The row count matters only for choosing among degrees, or among biased polynomials.
        share = ROW_COUNT_SHARE * (n_rows is None and self.degrees != [workload.order])
        self.row_count_cost, self._budget = budget.amount * share, budget.share(1 - share)
        self._for_prediction = for_prediction
        self._plans: dict[int, Plan] = {}
        self._refiner = Refiner(workload, self._budget.share(REFINEMENT_BUDGET))
        self._plan(self.degrees[0])

    def choose(self, n_rows: int, can_reread: bool = True) -> Stages:
        """Return the stages for a public or noisy number of rows.

        A source that is read once can be refined only if all its tables can be held in memory.
        """
        n_rows, order = max(n_rows, 1), self.workload.order
        plan = self._best_degree(n_rows)
        if self._for_prediction:
            return Stages(_favour_the_target(plan, self._budget.amount))
        if not self.is_automatic or self.polynomial != "optimal" or max(self.workload.sizes) <= 2:
            return Stages(plan)
        try:
            if (can_reread or self.degrees[-1] == order) and self._refining_pays(plan, n_rows):
                budget = self._budget.amount * (1 - REFINEMENT_BUDGET)
                return Stages(_favour_pairs(plan, n_rows, budget, refined=True), self._refiner)
            if plan.degree >= 3 and not plan.pure:
                return Stages(_favour_pairs(plan, n_rows, self._budget.amount, refined=False))
        except ValueError:  # The noise is past the samplers' range.
            pass
        return Stages(plan)

    def _refining_pays(self, plan: Plan, n_rows: int) -> bool:
        """Tell whether a refinement takes a tenth off the bound on plain cells, for any table."""
        if plan.degree == self.workload.order or self._refiner.largest_plan is None:
            return False
        alone = ErrorModel(plan, n_rows, 0.95)
        refined = self._refiner.worst_bound(alone, n_rows, 0.95, negated=False)
        return refined < alone.error_bound(n_rows, self.workload.order, negated=False) * 0.9

    def _best_degree(self, n_rows: int) -> Plan:
        plans = self._feasible_plans()
        best = next(plans)
        if len(self.degrees) == 1:
            return best
        least = _expected_loss(best, n_rows)
        for plan in plans:
            loss = _expected_loss(plan, n_rows)
            if loss < least:
                best, least = plan, loss
            elif loss > 1.05 * least:
                break
        return best

    def _plan(self, degree: int) -> Plan:
        if degree not in self._plans:
            self._plans[degree] = make_plan(
                self.workload, degree, self.polynomial, self._budget.pure, self._budget.amount
            )
        return self._plans[degree]

    def _feasible_plans(self) -> Iterator[Plan]:
        for degree in self.degrees:
            try:
                yield self._plan(degree)
            except ValueError:  # The noise is past the samplers' range. The first degree's is not.
                return


def _candidate_degrees(workload: Workload, degree: Any) -> list[int]:
    if (fixed := fixed_degree(degree)) is not None:
        return [min(fixed, workload.order)]
    degrees = [1]
    for higher in range(2, workload.order + 1):
        sets, cells = workload.release_size(higher)
        if sets > MAX_AUTO_SETS or cells > MAX_AUTO_CELLS:
            break
        degrees.append(higher)
    return degrees


def _expected_loss(plan: Plan, n_rows: int) -> float:
    """Add the worst-case bound, a guess at a typical table's L1 error, and a price for size.

    The guess takes interactions to weaken with every column. One that is measured is lost in so
    far as its noise swamps it; one that is not measured is lost in full. The price matters only
    when coefficients outnumber rows a hundredfold. No guarantee rests on any of this.
    """
    lattice, workload = plan.lattice, plan.workload
    longest = workload.order + workload.has_target
    noise = _table_noise(plan, n_rows)
    table_error = 0.0
    for level in range(1, longest + 1):
        lost = strength = _strength(level)
        if level < len(lattice.levels):
            own = noise[lattice.span(level)]
            lost = float(np.mean(strength * own / np.hypot(strength, own)))
        table_error += sqrt(comb(longest, level)) * lost
    bound = ErrorModel(plan, n_rows, 0.95).error_bound(n_rows, workload.order)
    return bound + table_error / 2 + int(plan.offsets[-1]) / n_rows / 2000


def _favour_pairs(plan: Plan, n_rows: int, budget: float, refined: bool) -> Plan:
    """Move budget from the worst query to the pairs, on which long tables' estimates rest.

    That is done in so far as noise swamps the longer sets, or if a refinement sets the bound. A
    split for Laplace noise is far more sensitive to a change, and is kept.
    """
    lattice = plan.lattice
    if plan.pure:
        return reweighted(plan, np.ones(len(lattice)), budget)
    noise, swamped = _table_noise(plan, n_rows), np.zeros(len(lattice))
    for level in range(3, len(lattice.levels)):
        own = noise[lattice.span(level)]
        is_wide = lattice.sizes[lattice.levels[level]].max(axis=1) > 2
        swamped[lattice.span(level)] = is_wide * own**2 / (own**2 + _strength(level) ** 2)
    extent = 1.0 if refined else 0.8 * swamped[lattice.starts[3] :].mean()
    emphasis = 1 - 0.6 * swamped
    emphasis[0] = 1 - 0.75 * extent
    if plan.degree > 1:
        emphasis[lattice.span(1)] = 1 - 0.55 * extent
    return reweighted(plan, emphasis, budget)


def _favour_the_target(plan: Plan, budget: float) -> Plan:
    """Give most to each feature's table with the target, on which an additive model rests.

    The pairs of features only tell it which of them say the same thing.
    """
    lattice = plan.lattice
    has_target = np.concatenate(
        [(s == plan.workload.n_features).any(axis=1) for s in lattice.levels]
    )
    kinds = 2 * np.repeat(range(len(lattice.levels)), np.diff(lattice.starts)) - has_target
    own = plan.costs / plan.noise
    totals = np.maximum(np.bincount(kinds, own), 1e-300)
    return reweighted(plan, (np.array(_PREDICTION_SHARES)[: len(totals)] / totals)[kinds], budget)


def _table_noise(plan: Plan, n_rows: int) -> Floats:
    """Return the expected L1 norm of the noise in each set's residual, as a share of the rows."""
    return 0.8 * np.sqrt(plan.residual_variance) * np.diff(plan.lattice.offsets) / n_rows


def _strength(level: int) -> float:
    """Guess the L1 norm of an interaction of so many columns."""
    return 1.0 if level == 1 else 0.3 * 0.4 ** (level - 2)


def require_degree_within_order(degree: Any, order: Any, marginals: Any) -> None:
    """Refuse a degree above the order asked for. One above the table's width is only capped."""
    fixed = fixed_degree(degree)
    if marginals is None and fixed is not None and fixed > whole_number("order", order):
        raise ValueError(
            f"`degree` ({degree}) cannot exceed `order` ({order}). Raise `order`, or lower "
            "`degree`."
        )
