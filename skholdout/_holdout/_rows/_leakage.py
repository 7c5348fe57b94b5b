"""Signs that a holdout is not a sample of independent, unseen rows.

Each test raises a false alarm only very rarely, and none can prove the absence of a problem.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from skholdout._holdout._hashing import Hashes, row_hashes
from skholdout.exceptions import HoldoutMisuseError

_FALSE_ALARM = 1e-9
_FALSELY_STRATIFIED = 1e-4
_NOTABLE_DUPLICATES = 0.2


def refuse_overlap(development: Hashes, holdout: Hashes) -> None:
    """Refuse two sets of rows that share more than two independent samples would."""
    in_holdout, in_development = np.isin(development, holdout), np.isin(holdout, development)
    n_distinct = len(np.unique(development[in_holdout]))
    if (
        beyond_chance(int(in_development.sum()), len(holdout), _chance_of(development))
        or beyond_chance(n_distinct, len(development), _chance_of(holdout))
        or is_copy(development, holdout)
    ):
        raise HoldoutMisuseError(
            "Many rows of the holdout are also in X, the training rows, which would reveal them "
            "free of charge. Pass only the rows that are not in the holdout, or leave out "
            "holdout= to have the table split."
        )


def is_copy(first: Hashes, second: Hashes) -> bool:
    """Whether the rows agree in order, although they have very many orders."""
    if not np.array_equal(first, second):
        return False
    counts = np.unique(first, return_counts=True)[1]
    log_orders = special.gammaln(len(first) + 1) - special.gammaln(counts + 1).sum()
    return bool(-log_orders < math.log(_FALSE_ALARM))


def refuse_foreign_labels(classes: tuple[Any, ...] | None, y: Any, holdout_y: Any) -> None:
    few_classes = classes is not None and len(classes) <= len(y) / 10
    if few_classes and not np.isin(row_hashes(holdout_y), row_hashes(y)).any():
        raise HoldoutMisuseError(
            "No holdout label occurs in y. Spell and encode the labels of both in the same way."
        )


def looks_stratified(y: Any, holdout_y: Any) -> bool:
    """Whether the holdout's class shares match the table's too well. It takes several classes."""
    held = Counter(row_hashes(holdout_y).tolist())
    totals = held + Counter(row_hashes(y).tolist())
    expected = np.array(list(totals.values())) * held.total() / totals.total()
    gaps = np.abs([held[label] for label in totals] - expected)
    if len(totals) < 2 or gaps.max() > 1:
        return False
    # A count stands for half a row to either side; without that an exact match has no chance.
    statistic = (np.maximum(gaps, 0.5) ** 2 / expected).sum()
    return bool(special.chdtr(len(totals) - 1, statistic) < _FALSELY_STRATIFIED)


def oversampling(duplicated: NDArray[np.bool_], y: Any) -> str | None:
    """Notice a class whose rows mostly have duplicates, beside one whose rows do not."""
    if duplicated.sum() < 10:
        return None
    _, labels, sizes = np.unique(row_hashes(y), return_inverse=True, return_counts=True)
    shares = (np.bincount(labels, duplicated) / sizes)[sizes >= 20]
    if len(shares) < 2 or shares.max() < 0.5 or shares.min() > 0.05:
        return None
    return (
        "Most rows of one class have a duplicate, and those of another do not. It looks "
        "oversampled, which puts copies of training rows in the holdout. Seal the original rows, "
        "and resample inside the pipeline."
    )


def many_duplicates(duplicated: NDArray[np.bool_]) -> str | None:
    share = duplicated.mean()
    if share < _NOTABLE_DUPLICATES:
        return None
    return (
        f"{share:.0%} of the development rows have a duplicate. If those are copies and not "
        "coincidences, the holdout has copies too and the interval does not hold: remove them, "
        "or seal with groups."
    )


def has_duplicate(hashes: Hashes) -> NDArray[np.bool_]:
    ordered = np.sort(hashes)
    repeats = ordered[1:] == ordered[:-1]
    found = np.zeros(len(hashes), bool)
    if repeats.any():
        found[np.argsort(hashes)] = np.append(repeats, False) | np.append(False, repeats)
    return found


def duplicate_chance(duplicated: NDArray[np.bool_]) -> float:
    """Bound the chance that a fresh row equals one of these."""
    n_found, n_rows = int(duplicated.sum()), len(duplicated)
    if n_found == n_rows:
        return 1.0
    return float(special.betainccinv(n_found + 1, n_rows - n_found, _FALSE_ALARM))


def beyond_chance(found: int, trials: int, chance: float) -> bool:
    return found > 0 and bool(special.bdtrc(found - 1, trials, chance) < _FALSE_ALARM)


def _chance_of(hashes: Hashes) -> float:
    return duplicate_chance(has_duplicate(hashes))
