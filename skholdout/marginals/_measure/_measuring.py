"""From a private table to a release of its marginals."""

from dataclasses import replace

import numpy as np

from skholdout.marginals._arguments import listing
from skholdout.marginals._domain import Categories, Domain, Name
from skholdout.marginals._measure._degree_choice import Planner, Stages
from skholdout.marginals._measure._design import WARNING_SHARE, Design, left_out_cost
from skholdout.marginals._measure._error_model import ErrorModel
from skholdout.marginals._measure._exact_counts import ExactCounts
from skholdout.marginals._measure._left_out import LeftOut
from skholdout.marginals._measure._plan import Plan
from skholdout.marginals._measure._private_table import (
    Measurement,
    PrivateTable,
    RowBudget,
    rows_to_plan_for,
)
from skholdout.marginals._measure._release import Release
from skholdout.marginals._measure._sums import can_be_summed, sum_plans

_MISSING_ADDED = (
    "{} got the cell None, as a noisy count shows missing values, or values that have no cell. "
    "`check_domain(X, y)` lists them, without privacy. To say that they are expected, add None to "
    "the categories, or use Bins(..., missing=True)."
)
_MANY_LEFT_OUT = (
    "About {:,} rows (a noisy count) have a missing or unlisted value with no cell, and were left "
    "out. The intervals allow for them, and so are wide. Add None to the categories, or use "
    "Bins(..., missing=True): a fit cannot do so for chunks, or past the size limits."
)
_BEYOND = (
    "About {:,} rows (a noisy count) lie beyond the outer edges of the Bins of {!r}. They count in "
    "the outer bins, and as the edges in means. Widen the edges, or use PrivateBins()."
)
_DROPPED = (
    "About {:,} rows or more (a noisy count) were left out, as they were past max_rows_per_group "
    "or had no id. Answers describe the rows that were kept. A higher cap keeps more, with more "
    "noise."
)
_LOST = (
    "Much of {} is in values too rare to be found privately, which share one cell. List the "
    "categories in `domain` or `target_domain`, or raise `epsilon`."
)
_NO_PAIRS = (
    "degree='auto' chose degree 1, so no pair of features is measured{}: their tables take them "
    "as independent. Pairs need more rows, a higher `epsilon`, fewer cells, or named `marginals`; "
    "`plan_release` tells without spending. Give `degree` yourself to choose."
)


def measure_marginals(
    table: PrivateTable[ExactCounts], design: Design, domain: Domain, target_name: str | None
) -> Release:
    """Spend all that remains of the table's budget."""
    names: tuple[Name, ...] = (*domain.names, target_name or "")
    dropped = _count_dropped(table) if table.has_groups else None
    whole = table.remaining
    domain, planner, stages, rows, left_out = _settle_cells(table, design, domain, whole, names)
    if design.has_given_edges(domain):
        beyond = table.tally("beyond", whole.amount * WARNING_SHARE, "warnings")

    measurements = [table.measure(stages.plan, "tables")]
    if stages.refiner is not None:
        measurements.append(table.measure(stages.refiner.choose(measurements[0]), "tables"))
    measurements += _measure_sums(table, design, domain, names)
    release = Release(domain, target_name, tuple(measurements), rows, table.record, left_out)

    many = 0.01 * release.noisy_rows
    if design.has_given_edges(domain):
        for position in np.flatnonzero(beyond.counts > max(beyond.clear(4.5), many)).tolist():
            table.add_warning(_BEYOND.format(beyond.counts[position], names[position]))
    if dropped is not None and dropped[0] > max(dropped[1], 10 * many):
        table.add_warning(_DROPPED.format(dropped[0]))
    if lost := [names[position] for position in _mostly_rare(release)]:
        table.add_warning(_LOST.format(listing(lost)))
    if planner.is_automatic and _lacks_pairs(release):
        table.add_warning(_NO_PAIRS.format(" outside their largest cells" * bool(stages.refiner)))
    record = replace(table.record, n_dropped=None if dropped is None else dropped[0])
    return replace(release, record=record)


def _settle_cells(
    table: PrivateTable[ExactCounts],
    design: Design,
    domain: Domain,
    whole: RowBudget,
    names: tuple[Name, ...],
) -> tuple[Domain, Planner, Stages, int, LeftOut | None]:
    """Give a cell for missing values to the columns that need one, and plan the tables.

    The rows that still have no cell are counted, and left out. If they are many, the first look
    finds their columns, and the second gives the cell to all.
    """
    left_out, listed = None, [p for p in design.open_columns(domain) if not domain.profile(p).found]
    for look in (1, 2, 3):
        budget = design.for_tables(domain, table.remaining, whole)
        planner = design.planner(domain, budget)
        table.prepare(domain, planner.workload, planner.degrees[-1])
        rows = rows_to_plan_for(table, planner.public_rows, planner.row_count_cost)
        design = replace(design, n_rows=max(rows, 1)) if planner.row_count_cost else design
        stages = planner.choose(rows, table.can_reread)
        if table.can_reread or stages.refiner is None:
            table.prepare(domain, planner.workload, stages.plan.degree)
        if not (open_columns := design.open_columns(domain)):
            left_out = None
            break
        noisy = table.tally("left out", left_out_cost(whole), "rows with no cell")
        left_out = LeftOut(int(noisy.counts[0]), noisy.deviation, noisy.laplace, look)
        if left_out.count <= noisy.clear(4.2 if look == 1 else 2.5):
            break
        if not (table.can_reread and _has_room(design, domain, open_columns, whole)):
            table.add_warning(_MANY_LEFT_OUT.format(left_out.count))
            break
        if look == 1 and len(open_columns) > 1:
            strays = table.tally("strays", left_out_cost(whole), "rows with no cell")
            found = [p for p in open_columns if strays.counts[p] > strays.clear(2.7)]
            open_columns = found or open_columns
        domain = domain.with_missing_cells(open_columns)
    if added := [names[p] for p in listed if domain.profile(p).missing_added]:
        table.add_warning(_MISSING_ADDED.format(listing(added)))
    return domain, planner, stages, rows, left_out


def _has_room(design: Design, domain: Domain, columns: list[int], whole: RowBudget) -> bool:
    try:
        design.planner(domain.with_missing_cells(columns), whole.share(0.5))
    except ValueError:
        return False
    return True


def _count_dropped(table: PrivateTable[ExactCounts]) -> tuple[int, float]:
    """Return a noisy count of the rows that the cap left out, and what noise alone seldom gives."""
    noisy = table.tally("dropped", table.remaining.amount * WARNING_SHARE, "warnings")
    return int(noisy.counts[0]), noisy.clear(3.5)


def _measure_sums(
    table: PrivateTable[ExactCounts], design: Design, domain: Domain, names: tuple[Name, ...]
) -> list[Measurement[Plan]]:
    columns = [column for column in design.sums if can_be_summed(domain, column)]
    if lacking := [names[column] for column in design.sums if column not in columns]:
        table.add_warning(
            f"No range of numbers was found in {listing(lacking)}, so no sums were measured. Give "
            "Bins in `domain`."
        )
    budget, workload = table.remaining.share(1 / max(len(columns), 1)), design.workload(domain)
    plans = [plan for column in columns for plan in sum_plans(workload, domain, column, budget)]
    return [table.measure(plan, "sums") for plan in plans]


def _mostly_rare(release: Release) -> list[int]:
    """Return the columns with privately found categories of which much is in none of them."""
    lattice, domain, lost = release.plan.lattice, release.domain, []
    for number, position in enumerate(lattice.levels[1][:, 0].tolist(), start=1):
        cells, profile = domain.with_target[position], domain.profile(position)
        rest = cells.other_cell if isinstance(cells, Categories) and profile.found else None
        if not rest:  # If it is the first cell, the fit has warned already.
            continue
        rows = release.noisy_rows / cells.size + release.residuals[lattice.offsets[number] + rest]
        noise = np.sqrt(release.plan.residual_variance[number])
        if rows > max(0.2 * release.noisy_rows, 3 * noise):
            lost.append(position)
    return lost


def _lacks_pairs(release: Release) -> bool:
    """Tell whether pairs were asked for and look answered, but none was measured."""
    plan = release.plan
    if not plan.degree == 1 < plan.workload.order:
        return False
    # A bound past one half already tells that not even single columns are known.
    return ErrorModel(plan, release.planned_rows, 0.95).error_bound(release.noisy_rows, 1) < 0.5
