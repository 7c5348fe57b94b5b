"""What the development rows, and the way of sealing, say against a guarantee."""

import numpy as np

from skholdout._holdout._hashing import loose_columns
from skholdout._holdout._rows._leakage import many_duplicates, oversampling
from skholdout._holdout._rows._records import first_row_number
from skholdout._holdout._rows._split import Split

_Sentences = tuple[str, ...]

_LEAST_SORTED = 100


def flaws_of(split: Split, has_classes: bool) -> tuple[_Sentences, _Sentences, _Sentences]:
    """Return the reasons against every guarantee, the notes, and what to warn of at once."""
    request, development = split.request, split.development
    reasons, notes, alerts = [], [], []
    groups = development.groups
    if request.way == "given":
        is_plain = not (request.stratified or request.ordered) and groups is None
        if is_plain and has_classes and development.sample_weight is None:
            notes.append(
                "Your holdout is taken to be unstratified. If it was split off with stratify=, "
                "say so with ReusableHoldoutCV(stratify=True)."
            )
    elif groups is None:
        notes.append(many_duplicates(split.duplicated) or "")
        reasons.append((has_classes and oversampling(split.duplicated, development.y)) or "")
    elif request.ordered and split.held[0] < split.kept[len(split.kept) // 2]:
        alerts.append(
            "The groups overlap in time, so the holdout is the groups that began last, and not "
            "the last rows. To hold out the last period, pass each row's period as groups."
        )
    if _is_sorted_by_label(split):
        alerts.append(
            "The rows are sorted by label, so the default seed draws no random sample of them, "
            "and the stated chance is over the seed too. For a new account, pick random_state "
            "at random, once, or shuffle the table before the first seal."
        )
    return tuple(filter(None, reasons)), tuple(filter(None, notes)), tuple(alerts)


def _is_sorted_by_label(split: Split) -> bool:
    request, y = split.request, split.development.y
    if request.seed or request.way == "given" or request.ordered or request.stratified or y is None:
        return False
    labels = next(loose_columns(y, 1), (0, np.empty(0)))[1]
    if len(labels) < _LEAST_SORTED:
        return False
    starts = labels[np.append(True, labels[1:] != labels[:-1])]
    in_blocks = len(starts) <= len(labels) / 10 and len(np.unique(starts)) == len(starts)
    is_monotone = (starts[1:] > starts[:-1]).all() or (starts[1:] < starts[:-1]).all()
    is_sorted = len(starts) > 1 and (in_blocks or is_monotone)
    return bool(is_sorted) and (request.way == "drawn" or first_row_number(split) is not None)
