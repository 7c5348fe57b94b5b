"""Measuring a column's clipped, centred sums over the other columns of each marginal."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arguments import listing
from skholdout.marginals._domain import Domain, Name
from skholdout.marginals._measure._plan import SUM_STEPS, Plan, Summed, plan_for_cells
from skholdout.marginals._measure._private_table import RowBudget
from skholdout.marginals._measure._workload import Workload

# A mean's error from the count is that of the sum times its distance from the centre, at most 1.
_COUNT_SHARE = 0.36


def sums_workload(workload: Workload, column: int) -> Workload:
    """Return the sets that the column's sums are measured over, after checking their size."""
    workload.require_size(workload.order - (column < workload.n_features))
    if column == workload.n_features:
        return replace(workload, sizes=workload.sizes[:-1], has_target=False)
    if workload.named is None:
        others = [other for other in range(workload.n_features) if other != column]
        named = tuple(combinations(others, workload.order - 1))
    else:
        holding = (own for own in workload.named if column in own)
        named = tuple(tuple(other for other in own if other != column) for own in holding)
    return replace(workload, order=max(map(len, named)), named=named)


def sum_plans(workload: Workload, domain: Domain, column: int, budget: RowBudget) -> list[Plan]:
    """Return the plans of the rows that have a number, and of the sums of those numbers."""
    scale, over = domain.scale(column), sums_workload(workload, column)
    assert scale is not None
    plans = []
    for share, reach in ((_COUNT_SHARE, 1), (1 - _COUNT_SHARE, SUM_STEPS)):
        summed = Summed(column, *scale.bounds, is_count=reach == 1)
        amount = budget.amount * share / reach ** (1 if budget.pure else 2)
        plans.append(replace(plan_for_cells(over, budget.pure, amount), summed=summed))
    return plans


def can_be_summed(domain: Domain, column: int) -> bool:
    """Tell whether a column's cells are numbers that span a range which floats can divide."""
    scale = domain.scale(column)
    if scale is None or getattr(scale.cells, "dates", False):
        return False
    low, high = scale.bounds
    return bool(np.isfinite(high - low) and high - low > 1e-9 * max(abs(low), abs(high), 1e-280))


def require_summable(domain: Domain, columns: Iterable[int], names: Sequence[Name]) -> None:
    if wrong := [names[column] for column in columns if not can_be_summed(domain, column)]:
        raise InvalidParameterError(
            f"sums names {listing(wrong)}, whose cells are not a range of numbers. Give Bins with "
            "two finite edges or more, PrivateBins(), or categories that are numbers."
        )
