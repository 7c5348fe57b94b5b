"""What a user asks of a release, and how its budget is divided. Nothing here sees data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._domain import Bins, Domain
from skholdout.marginals._measure._degree_choice import Planner
from skholdout.marginals._measure._private_table import RowBudget
from skholdout.marginals._measure._sums import can_be_summed, sum_plans, sums_workload
from skholdout.marginals._measure._workload import Workload

# Shares of what is left once the cells are known. Laplace noise grows faster as a share shrinks.
_LEFT_OUT_SHARES = {False: 0.075, True: 0.04}
WARNING_SHARE = 0.01
SUMS_SHARE = 0.65
_MOST_MODEL_CELLS = 2**21


@dataclass(frozen=True)
class Design:
    """The parameters of a fit, with its columns by position.

    Every row is sure to have a cell in the ``complete`` columns. ``check`` refuses a workload
    that cannot be used.
    """

    order: Any
    marginals: Any
    degree: Any
    polynomial: Any
    n_rows: Any
    sums: tuple[int, ...] = ()
    complete: frozenset[int] = frozenset()
    for_prediction: bool = False
    check: Callable[[Workload, Domain], None] | None = None

    def workload(self, domain: Domain) -> Workload:
        workload = Workload.of(domain, self.order, self.marginals)
        if self.for_prediction and workload.release_size(workload.order)[1] > _MOST_MODEL_CELLS:
            return Workload.of(domain, 1, None)
        return workload

    def planner(self, domain: Domain, budget: RowBudget) -> Planner:
        """Return the planner of the tables, or raise ``ValueError`` if they are too large."""
        workload = self.workload(domain)
        for column in self.sums:
            sums_workload(workload, column)
            if can_be_summed(domain, column):
                sum_plans(workload, domain, column, budget.share(SUMS_SHARE / len(self.sums)))
        if self.sums:
            budget = budget.share(1 - SUMS_SHARE)
        planner = Planner(
            workload, self.degree, self.polynomial, budget, self.n_rows, self.for_prediction
        )
        if self.check is not None:
            self.check(workload, domain)
        return planner

    def open_columns(self, domain: Domain) -> list[int]:
        """Return the measured columns in which a row may have no cell."""
        return [
            position
            for position in self.workload(domain).measured_columns
            if position not in self.complete
            and not domain.profile(position).type.always_fits(domain.with_target[position])
        ]

    def has_given_edges(self, domain: Domain) -> bool:
        """Tell whether some rows may lie beyond outer edges that the user chose."""
        return any(
            isinstance(cells := domain.with_target[position], Bins)
            and not domain.profile(position).found
            and (cells.edges[0], cells.edges[-1]) != (-float("inf"), float("inf"))
            for position in self.workload(domain).measured_columns
        )

    def for_tables(self, domain: Domain, left: RowBudget, whole: RowBudget) -> RowBudget:
        """Return what is ``left``, less the counts of rows that do not fit the domain."""
        amount = left.amount - whole.amount * WARNING_SHARE * self.has_given_edges(domain)
        amount -= left_out_cost(whole) * bool(self.open_columns(domain))
        return RowBudget(amount, left.pure)


def left_out_cost(whole: RowBudget) -> float:
    return whole.amount * _LEFT_OUT_SHARES[whole.pure]


def declares_complete(handle_unknown: Any) -> bool:
    if not isinstance(handle_unknown, str) or handle_unknown not in ("missing", "error"):
        raise InvalidParameterError(
            f"handle_unknown must be 'missing' or 'error', not {handle_unknown!r}."
        )
    return handle_unknown == "error"


def summed_columns(sums: Any, domain: Domain, workload: Workload, target: Any) -> tuple[int, ...]:
    """Return the positions of the columns that ``sums`` names. They must be in some marginal."""
    if sums is None:
        return ()
    if not isinstance(sums, list | tuple):
        raise InvalidParameterError(f"sums must be a list of columns, like ['pay'], not {sums!r}.")
    positions = {}
    for name in sums:
        is_target = domain.target is not None and name in (target, "y") and name not in domain.names
        position = len(domain.names) if is_target else domain.position(name)
        if position not in workload.measured_columns:
            raise InvalidParameterError(
                f"sums names {name!r}, which is in none of the `marginals`. Add it to those that "
                "you want its sums by."
            )
        positions[position] = name
    return tuple(positions)
