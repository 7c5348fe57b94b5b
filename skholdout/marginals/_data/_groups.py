"""The unit of privacy: tell groups apart, and put each one's rows in a random order."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from skholdout._ids import canonical_id
from skholdout._validation import whole_number
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arrays import Ints
from skholdout.marginals._data._columns import Column
from skholdout.marginals._domain import UNREADABLE, plain
from skholdout.noise import RandomBits

NO_GROUP = -(2**63)
_SORTED_ROWS = 2**20
_MAX_BUCKETS = 251
_MAX_CAP = 10**6


def group_keys(ids: Column) -> Ints:
    """Return an integer for each id, by itself: 7, 7.0 and "7" agree, and "007" differs."""
    values = ids.values
    if values.dtype.kind == "i" or (values.dtype.kind in "ub" and values.itemsize < 8):
        return ids.by_row(values.astype(np.int64), NO_GROUP)
    if values.dtype.kind in "ufmM":
        distinct, index = np.unique(values, return_inverse=True)
        keys = np.fromiter(map(_key, distinct), np.int64, len(distinct))[index]
    else:
        keys = np.fromiter(map(_key, values.tolist()), np.int64, len(values))
    return ids.by_row(keys, NO_GROUP)


def _key(value: Any) -> int:
    value = canonical_id(value if type(value) is str else plain(value))
    if value is None or value in ("", UNREADABLE):
        return NO_GROUP
    if isinstance(value, int) and abs(value) < 2**63:
        return int(value)
    # Python refuses to write a very long integer in decimal.
    text = hex(value) if isinstance(value, int) and abs(value) > 10**300 else str(value)
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def random_ranks(keys: Ints, cap: int, bits: RandomBits) -> np.ndarray:
    """Return each row's place in a random order of its group, or ``cap`` if that is less.

    Every row draws its own priority, so no group's order depends on another. A row with no group
    gets ``cap``.
    """
    ranks = np.full(len(keys), cap, np.min_scalar_type(cap))
    # Groups are sorted a bucket at a time, to bound the memory.
    n_buckets = min(_MAX_BUCKETS, len(keys) // _SORTED_ROWS + 1)
    buckets = np.empty(len(keys), np.uint8)
    for start in range(0, len(keys), _SORTED_ROWS):
        some = keys[start : start + _SORTED_ROWS]
        mixed = some.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
        buckets[start : start + len(some)] = np.where(some == NO_GROUP, 255, mixed % n_buckets)
    for bucket in range(n_buckets):
        rows = np.flatnonzero(buckets == bucket)
        rows = rows[np.lexsort((bits.below(np.full(len(rows), 2**62)), keys[rows]))]
        ordered = keys[rows]
        ranks[rows] = np.minimum(np.arange(len(rows)) - np.searchsorted(ordered, ordered), cap)
    return ranks


def n_dropped(keys: Ints, cap: int, most: int) -> int:
    """Count the rows past the cap, at most ``most`` of each group, and those with no group."""
    ordered = np.sort(keys)
    first = int(np.searchsorted(ordered, NO_GROUP, "right"))
    # A row equal to the one k places before it is at least the (k + 1)th of its group.
    past = [np.count_nonzero(ordered[first + k :] == ordered[first:-k]) for k in (cap, cap + most)]
    return first + int(past[0] - past[1])


@dataclass(frozen=True)
class PrivacyUnit:
    """What one neighbouring table has and the other lacks: a row, or all the rows of a group.

    At most ``max_rows_per_group`` of those are counted. ``column`` names the groups, if known.
    """

    max_rows_per_group: int | None = None
    column: str | None = None

    @classmethod
    def of(cls, max_rows_per_group: Any, has_groups: bool, column: str | None) -> "PrivacyUnit":
        """Check the user's cap against whether groups were given."""
        if max_rows_per_group is None:
            if has_groups:
                raise InvalidParameterError(
                    "To protect the groups, also set max_rows_per_group: how many rows of each "
                    "are kept. Without `groups`, a single row is protected."
                )
            return ONE_ROW
        if whole_number("max_rows_per_group", max_rows_per_group) > _MAX_CAP:
            raise InvalidParameterError(f"max_rows_per_group may be at most {_MAX_CAP:,}.")
        if not has_groups:
            raise InvalidParameterError(
                "max_rows_per_group needs each row's group: call fit(X, y, groups=...) with the "
                "ids, or the name of their column. In a pipeline, pass <step name>__groups=..., "
                "or enable scikit-learn's metadata routing."
            )
        return cls(int(max_rows_per_group), column)

    @property
    def kind(self) -> str:
        return "row" if self.max_rows_per_group is None else "group"


ONE_ROW = PrivacyUnit()
