"""Telling what a release will give before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from skholdout._pickling import StablePickle
from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals._arguments import MAX_ROWS
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure._degree_choice import require_degree_within_order
from skholdout.marginals._measure._design import (
    Design,
    declares_complete,
    left_out_cost,
    summed_columns,
)
from skholdout.marginals._measure._error_model import ErrorModel
from skholdout.marginals._measure._left_out import ErrorRates, LeftOut
from skholdout.marginals._measure._private_table import RowBudget
from skholdout.marginals._measure._sums import require_summable, sum_plans
from skholdout.marginals._measure._workload import Workload


@dataclass(frozen=True)
class ReleasePlan(StablePickle):
    """What a release will give, as worked out by :func:`plan_release`.

    Attributes
    ----------
    n_rows : int
        The number of rows planned for.
    order : int
        The most columns in a query.
    degree : int
        The most columns in a coefficient.
    n_coefficients : int
        The number of noisy integers released.
    error_bound : float
        What :meth:`MarginalSummary.error_bound` will return if the counts of rows get no noise.
    adaptive : bool
        Whether the fit goes on to measure the large cells of the tables beyond the degree. If so,
        `n_coefficients` and `error_bound` are for the least favourable table, and most get less.

    See Also
    --------
    plan_release : Makes one.

    Examples
    --------
    >>> from skholdout import plan_release
    >>> plan = plan_release({"sex": ["F", "M"], "region": range(9)}, 50_000)
    >>> plan.degree, plan.adaptive
    (2, False)
    """

    n_rows: int
    order: int
    degree: int
    n_coefficients: int
    error_bound: float
    adaptive: bool = False


def plan_release(
    domain: Mapping[Any, Any],
    n_rows: int | None = None,
    *,
    error_bound: float | None = None,
    order: int = 2,
    degree: int | str = "auto",
    marginals: Any = None,
    epsilon: float = 1.0,
    delta: float = 1e-9,
    target_domain: Any = None,
    sums: Any = None,
    handle_unknown: str = "missing",
    polynomial: str = "optimal",
    confidence_level: float = 0.95,
) -> ReleasePlan:
    """Work out a release's size and error, or the rows that it needs, without any data.

    Parameters
    ----------
    domain : mapping
        Each column's categories or :class:`Bins`.
    n_rows : int, optional
        The number of rows. Give either this or `error_bound`.
    error_bound : float, optional
        The bound wanted. The plan is then for the fewest rows that reach it.
    order : int, default=2
        The most features in a query.
    degree : int or "auto", default="auto"
        The most features in a table that is measured in full.
    marginals : list of tuples of columns, optional
        Release these column sets only.
    epsilon : float, default=1.0
        The privacy loss of the fit.
    delta : float, default=1e-9
        0 gives pure epsilon, with Laplace noise.
    target_domain : list or Bins, optional
        The target's cells, if there is one.
    sums : list of columns, optional
        The columns whose sums are measured too. They must have bins or numbers for cells.
    handle_unknown : {"missing", "error"}, default="missing"
        As in :class:`PrivateMarginalsTransformer`. The plan is for a table with no such values.
    polynomial : {"optimal", "chebyshev"}, default="optimal"
        As in :class:`PrivateMarginalsTransformer`.
    confidence_level : float, default=0.95
        The probability that the bound holds for all queries at once.

    Returns
    -------
    ReleasePlan
        The plan of a transformer that is given the same parameters, `n_rows` included.

    See Also
    --------
    PrivateMarginalsTransformer : Makes the release.

    Notes
    -----
    An adaptive plan reads the rows twice. Chunks can be read only once, so they follow it only if
    all the tables of the order have at most 2**25 cells together. To plan for chunks past that
    size, give the plan's `degree` both here and to the transformer.

    Examples
    --------
    >>> from skholdout import plan_release
    >>> domain = {f"x{i}": [0, 1] for i in range(16)}
    >>> plan_release(domain, 20_000, order=3).n_coefficients
    697
    >>> plan_release(domain, error_bound=0.01, order=3).n_rows < 27_000
    True
    """
    if (n_rows is None) == (error_bound is None):
        raise ValueError(
            "Give either `n_rows`, to learn the error, or `error_bound`, to learn the rows needed."
        )
    require_degree_within_order(degree, order, marginals)
    cells = Domain.from_mapping(domain, target_domain)
    workload = Workload.of(cells, order, marginals)
    summed = summed_columns(sums, cells, workload, "y")
    require_summable(cells, summed, (*cells.names, "y"))
    complete = frozenset(workload.measured_columns if declares_complete(handle_unknown) else ())
    public_rows = 1 if n_rows is None else n_rows
    design = Design(order, marginals, degree, polynomial, public_rows, summed, complete)
    whole = RowBudget.of(PrivacyCost(epsilon, delta))
    planner = design.planner(cells, design.for_tables(cells, whole, whole))
    sum_parts = [plan for column in summed for plan in sum_plans(workload, cells, column, whole)]
    left_out = None
    if design.open_columns(cells):
        left_out = LeftOut(0, RowBudget(left_out_cost(whole), whole.pure).deviation, whole.pure)
    rates = ErrorRates.of(confidence_level, left_out, bool(summed))

    def plan_for(rows: int) -> ReleasePlan:
        plan, refiner = planner.choose(rows)
        model, size = ErrorModel(plan, rows, rates.tables), int(plan.offsets[-1])
        size += sum(int(part.offsets[-1]) for part in sum_parts)
        bound = model.error_bound(rows, workload.order)
        if refiner is not None and refiner.largest_plan is not None:
            refined = refiner.worst_bound(model, rows, rates.tables, negated=True)
            bound = min(bound, max(refined, model.error_bound(rows, plan.degree)))
            size += int(refiner.largest_plan.offsets[-1])
        bound = min(bound + rates.left_out_share(plan, rows), 1.0)
        return ReleasePlan(rows, workload.order, plan.degree, size, bound, refiner is not None)

    if n_rows is not None:
        return plan_for(int(n_rows))
    if not isinstance(error_bound, Real) or not 0 < error_bound < 1:
        raise ValueError(f"`error_bound` must lie between 0 and 1, not {error_bound!r}.")
    too_few, enough = 0, plan_for(1)
    while enough.error_bound > error_bound:
        if enough.n_rows >= MAX_ROWS:
            raise ValueError(
                f"No number of rows reaches {error_bound:g}: at degree {enough.degree} the bound "
                f"stays above {enough.error_bound:.3g}. Raise `degree`, or lower `order`."
            )
        too_few, enough = enough.n_rows, plan_for(enough.n_rows * 16)
    while enough.n_rows - too_few > max(1, enough.n_rows // 10_000):
        middle = plan_for((too_few + enough.n_rows) // 2)
        if middle.error_bound <= error_bound:
            enough = middle
        else:
            too_few = middle.n_rows
    return enough
