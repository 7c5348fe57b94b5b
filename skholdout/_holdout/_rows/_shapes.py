"""Know a whole table again after its rows were reordered and its columns rescaled or recoded."""

from collections.abc import Iterable

import numpy as np

from skholdout._holdout._hashing import Floats, digest

_LEAST_COUNTS = 8
_LEAST_TURNS, _MOST_GAPS = 48, 256
_LEAST_SHARED = 2


def shapes_of(columns: Iterable[Floats]) -> list[str]:
    """Return a fingerprint of each column whose spread of values fresh rows would not repeat."""
    return sorted(set(filter(None, map(_shape, columns))))


def are_one_table(old: Iterable[str], new: Iterable[str]) -> bool:
    # One column alone may follow a design, as the sizes of groups do.
    return len(set(old) & set(new)) >= _LEAST_SHARED


def _shape(column: Floats) -> str | None:
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(np.unique(counts)) >= _LEAST_COUNTS:
        return digest(np.sort(counts))[:16]
    # Which gaps between the sorted values widen. The margin ignores the rounding of even steps.
    with np.errstate(over="ignore"):
        gaps = np.diff(values[:: 1 + len(values) // _MOST_GAPS])
        widens = gaps[1:] > 1.07 * gaps[:-1]
    if len(values) < len(column) / 2 or np.count_nonzero(np.diff(widens)) < _LEAST_TURNS:
        return None
    return digest(np.append(widens, len(column)))[:16]
