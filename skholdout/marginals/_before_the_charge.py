"""What a fit works out and checks before it spends."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from skholdout.accounting._privacy import PrivacyCost
from skholdout.exceptions import InvalidParameterError, PrivacyLeakWarning
from skholdout.marginals._arguments import listing
from skholdout.marginals._data import DomainDraft, PrivacyUnit, Source, StrayCounts, refuse_strays
from skholdout.marginals._domain import PrivateBins
from skholdout.marginals._measure import Workload, require_summable

_LEAST_DELTA = 1e-280  # A threshold's part of it must still be a normal float.


def cost_with_thresholds(cost: PrivacyCost, draft: DomainDraft) -> PrivacyCost:
    if draft.thresholded and cost.delta < _LEAST_DELTA:
        names = [draft.schema.names_with_target[position] for position in draft.thresholded]
        raise InvalidParameterError(
            f"Categories cannot be found privately at delta={cost.delta:g}, and {listing(names)} "
            "may hold some. Set delta=1e-9, list their categories, or give PrivateBins() if they "
            "hold numbers or dates."
        )
    return replace(cost, thresholds=bool(draft.thresholded))


def budget_note(workload: Workload, unit: PrivacyUnit) -> str:
    """Return what a budget's history says of a fit."""
    note = f"order {workload.order}, {workload.n_features} features"
    if unit.max_rows_per_group:
        note += f", at most {unit.max_rows_per_group} rows a group"
    return note


def require_rows(source: Source) -> None:
    """scikit-learn expects this. It would show an empty table, so any `domain` switches it off."""
    if source.n_rows() == 0:
        raise ValueError("X has 0 sample(s), so no cells can be found. Give rows, or a `domain`.")


def warn_if_cells_leak(draft: DomainDraft, source: Source, has_budget: bool) -> None:
    if not draft.unresolved:
        return
    if has_budget:
        raise InvalidParameterError(
            f"The cells of {listing(draft.unresolved)} are 'observed', which is not private, so a "
            "PrivacyBudget refuses the fit. Use 'private', or list them. Nothing was spent."
        )
    if source.n_rows() == 0:
        raise ValueError(
            f"X has 0 sample(s), so the cells of {listing(draft.unresolved)} cannot be read "
            "from it. Give them in `domain`, and the target's in `target_domain`."
        )
    warnings.warn(
        f"This fit is not private: the categories or bins of {listing(draft.unresolved, 50)} "
        "are read from the data, without noise. Set domain='private' to find them privately, or "
        "give them in `domain`, and the target's in `target_domain`.",
        PrivacyLeakWarning,
        stacklevel=5,
    )


def require_sums(draft: DomainDraft, source: Source, columns: tuple[int, ...]) -> None:
    """Refuse sums of a column that is sure to hold no numbers."""
    names, types = draft.schema.names_with_target, draft.schema.types
    if columns and not source.can_reread:
        raise InvalidParameterError(
            "Chunks are read once, and sums take a pass of their own. Write the rows to Parquet, "
            "or read them with Dask."
        )
    require_summable(draft.smallest_domain, set(columns) & draft.listed.keys(), names)
    for column in set(columns) - draft.listed.keys():
        is_read_as_bins = isinstance(draft.columns[column], PrivateBins)
        if types[column].scale == "date" or (
            types[column].scale == "category" and not is_read_as_bins
        ):
            raise InvalidParameterError(
                f"sums names {names[column]!r}, which holds dates, text or categories. If they "
                "spell numbers, give it Bins or PrivateBins() in `domain`."
            )


def require_declared(draft: DomainDraft, source: Source, declared: Sequence[int]) -> None:
    """Look for a value that the user declared absent, so that finding one spends nothing."""
    if declared and source.can_reread:
        domain, reading = draft.smallest_domain, source.reading(declared)
        strays = reading.total(StrayCounts(domain, declared, pure=False))
        refuse_strays([draft.schema.names_with_target[p] for p in declared if strays[p]])
