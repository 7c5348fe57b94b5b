"""Find the cells of columns from noisy histograms. docs/proofs/private-domains.md has the proof.

Each column's search asks for one histogram after another, and all columns share each pass. Only
noisy counts are seen here.
"""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from skholdout.marginals._arguments import listing
from skholdout.marginals._data import (
    ONE_CELL,
    SECONDS_PER_DAY,
    DomainDraft,
    GridHistogram,
    Histogram,
    StepHistogram,
    TypeHistogram,
    ValueHistogram,
)
from skholdout.marginals._domain import (
    ALL_POWERS_OF_TEN,
    OTHER,
    POWERS_OF_TEN,
    Bins,
    Categories,
    ColumnDomain,
    Domain,
    NoisyHistogram,
    NumberLine,
    Plain,
    PrivateBins,
    PrivateCategories,
    PrivateCells,
    Profile,
    ValueType,
    seconds_datetime64,
)
from skholdout.marginals._measure import ExactCounts, PrivateTable, RowBudget

# The share of a fit that one histogram of values for every column takes, and the most that all
# searches may take. It grows until the threshold, about 8 deviations, is a tenth of the rows.
_DOMAIN_SHARE, _MOST_SHARE, _MOST_GROWTH, _ROWS_PER_DEVIATION = 0.25, 0.85, 2.0, 80
_TARGET_FAVOUR = 2.0
# What each histogram costs, where one of values costs 1. A search stops as soon as it can.
_TYPE_COST = _STEP_COST = 1 / 16
_ZOOM_COSTS = (1 / 4,) * 4 + (1 / 8,) * 5
_MOST_COST = _TYPE_COST + _STEP_COST + sum(_ZOOM_COSTS)
_FEW_VALUES = 20
_DECIMALS, _TIMES = (1.0, 0.1, 0.01, 0.001), (float(SECONDS_PER_DAY), 3600.0, 60.0, 1.0)


@dataclass(frozen=True)
class _FoundValues:
    """Values with their noisy numbers of rows. A cell for the rest would be one more class."""

    rows: Sequence[tuple[Plain, float]]
    has_missing: bool
    is_target: bool
    type: ValueType

    def column(self, most: int) -> tuple[ColumnDomain, Profile]:
        commonest = sorted(self.rows, key=lambda pair: -pair[1])[:most]
        values = {value for value, _ in commonest} - {OTHER}  # 1 and True are one category.
        rank = {value: place for place, value in enumerate(self.type.categories or ())}
        ordered = sorted(values, key=lambda v: (rank.get(v, len(rank)), isinstance(v, str), v))
        has_rest = not self.is_target or self.has_missing or len(values) < max(len(self.rows), 2)
        cells = Categories([*ordered, *[OTHER] * has_rest, *[None] * self.has_missing])
        return cells, Profile(self.type.within(cells), found=True)


@dataclass(frozen=True)
class _FoundNumbers:
    line: NumberLine
    n_bins: int
    dates: bool
    step: float
    type: ValueType

    def column(self, most: int) -> tuple[ColumnDomain, Profile]:
        edges, unit = np.array(self.line.edges(min(self.n_bins, most))), 1
        if self.dates:
            unit = SECONDS_PER_DAY
            edges = np.unique(seconds_datetime64(np.round(edges * unit)))
        if len(edges) < 2:
            has_missing = self.line.has_missing and self.type.nullable
            return _FoundValues([], has_missing, False, self.type).column(most)
        cells = Bins(edges, missing=self.line.has_missing and self.type.nullable)
        pieces = tuple((a * unit, b * unit, rows) for a, b, rows in self.line.pieces())
        if self.dates:
            pieces = tuple((float(round(a)), float(round(b)), n) for a, b, n in pieces if b < 1e12)
        return cells, Profile(self.type.within(cells), True, False, self.step, pieces)


_Found = _FoundValues | _FoundNumbers
_Result = TypeVar("_Result")
_Search = Generator[tuple[Histogram, float], NoisyHistogram, _Result]


def least_left(draft: DomainDraft, budget: RowBudget) -> RowBudget:
    """Return what is sure to remain of a budget once the draft's cells are found."""
    return budget.share(0.9 * (1 - _MOST_SHARE)) if draft.private else budget


def find_domain(
    table: PrivateTable[ExactCounts],
    draft: DomainDraft,
    n_units: float,
    check: Callable[[Domain], object],
) -> Domain:
    """Finish a draft. While ``check`` refuses the domain, private columns get fewer cells."""
    draft = table.read_cells(draft)
    if not draft.private:
        return draft.domain
    found = _run_searches(table, draft, n_units)

    def with_at_most(n_cells: int) -> Domain:
        columns = {position: result.column(n_cells) for position, result in found.items()}
        domain = draft.filled({position: cells for position, (cells, _) in columns.items()}).domain
        profiles = (columns[p][1] if p in columns else own for p, own in enumerate(domain.profiles))
        return replace(domain, profiles=tuple(profiles))

    domain, names = with_at_most(2**62), draft.schema.names_with_target
    if empty := [names[p] for p in found if _says_nothing(domain.with_target[p])]:
        table.add_warning(
            f"No value of {listing(empty)} is common enough to be found privately, so all its "
            "values share a cell. If it holds numbers or ISO dates as text or categories, give it "
            "PrivateBins() in `domain`. Otherwise list its cells there, or raise `epsilon`."
        )
    most = largest = max(domain.with_target[position].size for position in found)
    while most > 1:
        with suppress(ValueError):
            check(domain)
            break
        most //= 2
        domain = with_at_most(most)
    if most < largest:
        table.add_warning(
            f"To keep the release within its size limits, each private column was cut to {most:,} "
            "categories or bins. For more, lower `degree` or `order`, or name the `marginals`."
        )
    return domain


def _says_nothing(cells: ColumnDomain) -> bool:
    return isinstance(cells, Categories) and set(cells.values) <= {OTHER, None}


def _amounts(
    table: PrivateTable[ExactCounts], draft: DomainDraft, n_units: float
) -> dict[int, float]:
    """Return what one histogram of values may cost in each column. Few columns get more each."""
    budget, target = table.remaining, draft.schema.n_features
    n_measured = sum(cells is not ONE_CELL for cells in draft.columns)
    share = _DOMAIN_SHARE / math.sqrt(len(draft.private) * n_measured)
    # A histogram counts one row of each unit, so it has the noise of a table without groups.
    deviation = budget.share(share).deviation / (table.record.max_rows_per_group or 1)
    need = (_ROWS_PER_DEVIATION * deviation / max(n_units, 1)) ** (1 if budget.pure else 2)
    shares = {p: share * min(max(need, 1), _MOST_GROWTH) for p in draft.private}
    if target in shares:  # A lost class spoils every feature, and a class may be rare.
        shares[target] = share * min(max(8 * need, 1), _TARGET_FAVOUR * _MOST_GROWTH)
    scale = min(_MOST_SHARE / (_MOST_COST * sum(shares.values())), 1)
    return {position: budget.amount * own * scale for position, own in shares.items()}


def _run_searches(
    table: PrivateTable[ExactCounts], draft: DomainDraft, n_units: float
) -> dict[int, _Found]:
    amounts = _amounts(table, draft, n_units)
    threshold_share = 1 / max(len(draft.thresholded), 1)
    searches = {
        position: _search(spec, draft.schema.types[position], position == draft.schema.n_features)
        for position, spec in draft.private.items()
    }
    asked = {position: next(search) for position, search in searches.items()}
    found = {}
    while asked:
        priced = {p: (histogram, cost * amounts[p]) for p, (histogram, cost) in asked.items()}
        for position, noisy in table.histograms(priced, threshold_share).items():
            try:
                asked[position] = searches[position].send(noisy)
            except StopIteration as finished:
                found[position] = finished.value
                del asked[position]
    return dict(sorted(found.items()))


def _search(spec: PrivateCells, held: ValueType, is_target: bool) -> _Search[_Found]:
    wants_bins, scale = isinstance(spec, PrivateBins), str(held.scale)
    if not isinstance(spec, PrivateCategories) and (
        scale == "object" or (wants_bins and scale == "category")
    ):
        votes = (yield TypeHistogram(reads_text=wants_bins), _TYPE_COST).counts
        scale = ("number", "date", "category")[int(np.argmax(votes[:2] if wants_bins else votes))]

    if scale == "category" or isinstance(spec, PrivateCategories):
        noisy = yield ValueHistogram(), 1.0
        most = (spec if isinstance(spec, PrivateCategories) else PrivateCategories()).max_categories
        rows = dict(zip(map(repr, noisy.values), noisy.counts.tolist(), strict=True))
        pairs = [(value, rows[repr(value)]) for value in noisy.values if value is not None]
        commonest = sorted(pairs, key=lambda pair: -pair[1])[:most]
        has_missing = held.nullable and rows["None"] > noisy.clear(4)
        return _FoundValues(commonest, has_missing, is_target, held)

    dates = scale == "date"
    step = yield from _step(held, dates)
    line = yield from _zoom(spec.n_bins, dates, step / SECONDS_PER_DAY if dates else step)
    few = line.few_values(spec.n_bins if wants_bins else max(spec.n_bins, _FEW_VALUES))
    if few is None or dates or held.kind == "duration" or (wants_bins and is_target):
        return _FoundNumbers(line, spec.n_bins, dates, step, held)
    values = [(int(value) if value.is_integer() else value, n) for value, n in few]
    return _FoundValues(values, line.has_missing and held.nullable, is_target, held)


def _step(held: ValueType, dates: bool) -> _Search[float]:
    """Return what nearly all values are multiples of, or 0."""
    if held.kind in ("integer", "date"):
        return _TIMES[0] if dates else 1.0
    steps = _TIMES if dates or held.kind == "duration" else _DECIMALS
    noisy = yield StepHistogram(steps, dates), _STEP_COST
    counts = np.where(noisy.counts > noisy.clear(3), noisy.counts, 0)
    finest = np.flatnonzero(counts)
    return (*steps, 0.0)[finest[-1]] if counts.sum() > noisy.clear(10) else 0.0


def _zoom(n_bins: int, dates: bool, step: float) -> _Search[NumberLine]:
    costs = iter(_ZOOM_COSTS)
    for powers in (POWERS_OF_TEN, ALL_POWERS_OF_TEN):
        line = NumberLine(powers, (yield GridHistogram(powers, dates), next(costs)), step)
        if not line.is_off_scale:
            break
    for cost in costs:
        if (points := line.finer_points(n_bins)) is None:
            break
        line.refine(points, (yield GridHistogram(points, dates), cost))
    return line
