"""One fit, from rows to a release. The transformer and the models share it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals._arguments import check_counting_options, public_row_count
from skholdout.marginals._before_the_charge import (
    budget_note,
    cost_with_thresholds,
    require_declared,
    require_rows,
    require_sums,
    warn_if_cells_leak,
)
from skholdout.marginals._data import DomainDraft, PrivacyUnit, Source, name_of, resolve_domain
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure import (
    ROW_COUNT_SHARE,
    Design,
    ExactCounts,
    PrivateTable,
    Release,
    RowBudget,
    Workload,
    declares_complete,
    measure_marginals,
    require_degree_within_order,
    rows_to_plan_for,
    summed_columns,
)
from skholdout.marginals._private_domain import find_domain, least_left
from skholdout.noise import RandomBits

Parameters = Mapping[str, Any]
"""Those of ``PrivateMarginalsTransformer``."""


def draft_domain(asked: Parameters, source: Source) -> tuple[DomainDraft, Source]:
    """Return the cells that are known, and the source with only the measured columns."""
    draft = resolve_domain(source.schema, asked["domain"], asked["target_domain"], asked["n_bins"])
    measured = Workload.of(
        draft.smallest_domain, asked["order"], asked["marginals"]
    ).measured_columns
    return draft.measuring(measured), source.reading(measured)


def make_release(
    asked: Parameters,
    source: Source,
    groups: Any,
    check: Callable[[Workload, Domain], None] | None = None,
    check_first: Callable[[Workload, DomainDraft], None] | None = None,
    adapt: Callable[[DomainDraft, Design, float], tuple[DomainDraft, Design]] | None = None,
    require: Callable[[Domain], None] | None = None,
) -> Release:
    """Refuse all that can be refused, charge the budget, find the cells and measure.

    ``check`` refuses a domain that is too large, and ``check_first`` a draft, before the charge.
    ``adapt`` may change the draft and the design, given the rows over the noise in one count.
    ``require`` ends a fit whose cells turn out to be of no use.
    """
    cost, bits = PrivacyCost(asked["epsilon"], asked["delta"]), RandomBits(asked["random_state"])
    unit = PrivacyUnit.of(asked["max_rows_per_group"], groups is not None, name_of(groups))
    require_degree_within_order(asked["degree"], asked["order"], asked["marginals"])
    check_counting_options(asked["n_jobs"], asked["verbose"])
    draft, source = draft_domain(asked, source)
    draft.require_readable(source)
    if asked["domain"] is None:
        require_rows(source)
    cost, smallest = cost_with_thresholds(cost, draft), draft.smallest_domain
    workload = Workload.of(smallest, asked["order"], asked["marginals"])
    sums = summed_columns(asked["sums"], smallest, workload, draft.schema.target_name)
    require_sums(draft, source, sums)
    is_strict = declares_complete(asked["handle_unknown"])
    declared = [p for p in source.positions if is_strict and p in draft.listed]
    observed = [p for p in source.positions if draft.columns[p] is None]
    tables = (asked[name] for name in ("order", "marginals", "degree", "polynomial", "n_rows"))
    design = Design(*tables, sums, frozenset(declared + observed), check=check)  # type: ignore[call-arg,misc,arg-type]
    least = least_left(draft, RowBudget.of(cost, unit.max_rows_per_group)).share(0.7)
    design.planner(smallest, least)
    if check_first is not None:
        check_first(workload, draft)
    account = asked["budget"]
    warn_if_cells_leak(draft, source, has_budget=account is not None)
    if account is not None:
        require_declared(draft, source, declared)

    counts = ExactCounts(
        source, unit, bits, n_jobs=asked["n_jobs"], verbose=asked["verbose"], declared=declared
    )
    note = budget_note(workload, unit)
    table = PrivateTable(counts, cost, bits, account=account, note=note, stacklevel=4)
    whole, n_rows = table.remaining, public_row_count(design.n_rows)
    if n_rows is None and (draft.private or (adapt is not None and source.can_reread)):
        n_rows = max(rows_to_plan_for(table, None, whole.amount * ROW_COUNT_SHARE), 1)
        design = replace(design, n_rows=n_rows)
    if adapt is not None and n_rows is not None:
        draft, design = adapt(draft, design, n_rows / whole.deviation)
    n_units = (n_rows or 1) / (unit.max_rows_per_group or 1)
    domain = find_domain(table, draft, n_units, lambda cells: design.planner(cells, least))
    if require is not None:
        require(domain)
    return measure_marginals(table, design, domain, draft.schema.target_name)
