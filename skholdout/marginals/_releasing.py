"""One fit, from rows to a release. The transformer and the models share it."""

import math
from collections.abc import Mapping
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


class Purpose:
    """What a release is for, which may bend the fit. A plain summary bends nothing."""

    needs_rows = False

    def before_the_charge(self, draft: DomainDraft, workload: Workload) -> DomainDraft:
        """Refuse a draft, or say how its private cells are to be found."""
        return draft

    def adapt(
        self, draft: DomainDraft, design: Design, signal: float
    ) -> tuple[DomainDraft, Design]:
        """Change the bins or the order, given a noisy number of rows over the noise in a count."""
        return draft, design

    def require_size(self, workload: Workload, domain: Domain) -> None:
        """Refuse a domain that is too large. Private columns then get fewer cells."""

    def require_cells(self, domain: Domain) -> None:
        """End a fit whose cells turn out to be of no use."""


def make_release(asked: Parameters, source: Source, groups: Any, purpose: Purpose) -> Release:
    """Refuse all that can be refused, charge the budget, find the cells and measure."""
    cost, bits = PrivacyCost(asked["epsilon"], asked["delta"]), RandomBits(asked["random_state"])
    unit = PrivacyUnit.of(asked["max_rows_per_group"], groups is not None, name_of(groups))
    require_degree_within_order(asked["degree"], asked["order"], asked["marginals"])
    check_counting_options(asked["n_jobs"], asked["verbose"])
    draft, source = draft_domain(asked, source)
    draft.require_readable(source)
    if asked["domain"] is None:
        require_rows(source)
    smallest = draft.smallest_domain
    workload = Workload.of(smallest, asked["order"], asked["marginals"])
    draft = purpose.before_the_charge(draft, workload)
    cost = cost_with_thresholds(cost, draft)
    sums = summed_columns(asked["sums"], smallest, workload, draft.schema.target_name)
    require_sums(draft, source, sums)
    is_strict = declares_complete(asked["handle_unknown"])
    declared = [p for p in source.positions if is_strict and p in draft.listed]
    observed = [p for p in source.positions if draft.columns[p] is None]
    tables = {
        name: asked[name] for name in ("order", "marginals", "degree", "polynomial", "n_rows")
    }
    complete = frozenset(declared + observed)
    design = Design(**tables, sums=sums, complete=complete, check=purpose.require_size)
    # The counts of rows that fit no cell leave at least this much.
    least = least_left(draft, RowBudget.of(cost, unit.max_rows_per_group)).share(0.7)
    design.planner(smallest, least)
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
    if n_rows is None and (draft.private or (purpose.needs_rows and source.can_reread)):
        n_rows = max(rows_to_plan_for(table, None, whole.amount * ROW_COUNT_SHARE), 1)
        design = replace(design, n_rows=n_rows)
    draft, design = purpose.adapt(draft, design, (n_rows or math.inf) / whole.deviation)
    n_units = (n_rows or 1) / (unit.max_rows_per_group or 1)
    domain = find_domain(table, draft, n_units, lambda cells: design.planner(cells, least))
    purpose.require_cells(domain)
    return measure_marginals(table, design, domain, draft.schema.target_name)
