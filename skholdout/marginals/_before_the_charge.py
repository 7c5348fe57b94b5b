"""What a fit works out and checks before it spends."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from skholdout.accounting._privacy import PrivacyCost
from skholdout.exceptions import InvalidParameterError, PrivacyLeakWarning
from skholdout.marginals._arguments import listing
from skholdout.marginals._data import DomainDraft, PrivacyUnit, Source
from skholdout.marginals._measure import Workload

_LEAST_DELTA = 1e-280  # A threshold's part of it must still be a normal float.


def measured_columns(workload: Workload) -> Sequence[int]:
    """Return the positions of the columns that are in some marginal, with the target's last."""
    if workload.named is None:
        return range(len(workload.sizes))
    return sorted(set().union(*workload.named, range(workload.n_features, len(workload.sizes))))


def cost_with_thresholds(cost: PrivacyCost, draft: DomainDraft) -> PrivacyCost:
    if draft.thresholded and cost.delta < _LEAST_DELTA:
        names = [draft.schema.names_with_target[position] for position in draft.thresholded]
        raise InvalidParameterError(
            f"Categories cannot be found privately at delta={cost.delta:g}, and {listing(names)} "
            "may hold some. Set delta=1e-9, list their categories, or give PrivateBins() if they "
            "hold numbers or dates."
        )
    return replace(cost, thresholds=bool(draft.thresholded))


def budget_note(workload: Workload, draft: DomainDraft, unit: PrivacyUnit) -> str:
    """Return what a budget's history says of a fit."""
    note = f"order {workload.order}, {workload.n_features} features"
    if unit.max_rows_per_group:
        note += f", at most {unit.max_rows_per_group} rows a group"
    return note + "; not private: cells read from the data" * bool(draft.unresolved)


def warn_if_cells_leak(draft: DomainDraft, source: Source, has_budget: bool) -> None:
    if not draft.unresolved:
        return
    if source.n_rows() == 0:
        raise ValueError(
            f"X has 0 sample(s), so the cells of {listing(draft.unresolved)} cannot be read "
            "from it. Give them in `domain`, and the target's in `target_domain`."
        )
    warnings.warn(
        f"This fit is not private: the categories or bins of {listing(draft.unresolved, 50)} "
        "are read from the data, without noise. Set domain='private' to find them privately, or "
        "give them in `domain`, and the target's in `target_domain`."
        + (" `budget` is charged for the noisy counts, and does not cover this." * has_budget),
        PrivacyLeakWarning,
        stacklevel=4,
    )
