"""Choose the holdout and its reserve. Neither depends on what a row holds.

The same rows and seed must give the same holdout in every release. RandomState, unlike Generator,
promises the same stream in every release of numpy.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import (
    Hashes,
    digest,
    labelled_hashes,
    row_hashes,
    scramble,
    text_hash,
    with_labels,
)
from skholdout._holdout._inputs import check_length, check_sizes
from skholdout._holdout._rows._keys import group_codes, keys_as_text, respelt
from skholdout._holdout._rows._leakage import has_duplicate
from skholdout._rows import Indices, Rows
from skholdout.exceptions import InvalidParameterError

Mask = NDArray[np.bool_]

_APPENDED, _RESERVE, _APPENDED_RESERVE = 1, 2, 3  # streams of one seed


@dataclass(frozen=True, repr=False, eq=False)
class SplitRequest:
    """A table, and how the user wants it split."""

    rows: Rows
    size: float
    seed: int
    ordered: bool
    stratified: bool
    holdout: Rows | None = None
    ids: Any = None

    def __post_init__(self) -> None:
        if self.way == "drawn" and self.stratified and self.rows.groups is not None:
            raise InvalidParameterError(
                "A holdout of whole groups cannot be stratified. Leave stratify=False."
            )
        if self.way == "ids" and (isinstance(self.size, int) or self.stratified or self.ordered):
            raise InvalidParameterError(
                "With ids=, each row's id alone decides its side. So holdout_size must be a "
                "share, with shuffle=True and stratify=False."
            )
        check_length("ids", self.ids, len(self.rows))

    @property
    def way(self) -> str:
        return "given" if self.holdout is not None else "drawn" if self.ids is None else "ids"

    @cached_property
    def keys(self) -> list[str]:
        return keys_as_text("ids", self.ids)

    @cached_property
    def marks(self) -> dict[tuple[int, bytes], Any]:
        """The columns' fingerprints so far, since every account of a ledger asks for them."""
        return {}

    def head(self, n_rows: int) -> "SplitRequest":
        whole = n_rows == len(self.rows)
        return self if whole else replace(self, rows=self.rows.take(np.arange(n_rows)))


@dataclass(frozen=True, repr=False, eq=False)
class Split:
    """A table cut in two. A given holdout is a table of its own, all of which is ``held``."""

    request: SplitRequest
    table: Rows
    held: Indices
    id_hashes: Hashes | None = None

    @cached_property
    def is_held(self) -> Mask:
        mask = np.zeros(len(self.table), bool)
        mask[self.held] = True
        return mask

    @cached_property
    def kept(self) -> Indices:
        given = self.request.way == "given"
        return np.arange(len(self.request.rows)) if given else np.flatnonzero(~self.is_held)

    @cached_property
    def development(self) -> Rows:
        rows = self.request.rows if self.request.way == "given" else self.table
        return replace(rows.take(self.kept), positions=self.kept)

    @cached_property
    def holdout(self) -> Rows:
        start = len(self.kept) if self.request.way == "given" else 0
        return replace(self.table.take(self.held), positions=start + self.held)

    @cached_property
    def development_features(self) -> Hashes:
        return row_hashes(self.development.X)

    @cached_property
    def development_hashes(self) -> Hashes:
        return with_labels(self.development_features, self.development.y)

    @cached_property
    def holdout_hashes(self) -> Hashes:
        return labelled_hashes(self.holdout.X, self.holdout.y)

    @cached_property
    def holdout_digest(self) -> str:
        groups, weights = self.holdout.groups, self.holdout.sample_weight
        codes = None if groups is None else group_codes(groups) + 1
        return digest(with_labels(with_labels(self.holdout_hashes, codes), weights))

    @cached_property
    def duplicated(self) -> Mask:
        """Which development rows equal another."""
        return has_duplicate(self.development_hashes)


def make_split(
    request: SplitRequest, n_first: int | None = None, spelling: str | None = None
) -> Split:
    """Split as asked, for an account that began with ``n_first`` rows or this spelling of ids."""
    rows = request.rows
    if request.holdout is not None:
        return Split(request, request.holdout, np.arange(len(request.holdout)))
    if request.ids is not None:
        split = _by_id(request, respelt(request.ids, request.keys, spelling))
    elif n_first is not None and n_first < len(rows) and can_be_appended_to(request):
        first = _drawn(request.head(n_first))
        share = 0.0 if isinstance(request.size, int) else request.size
        later = _stream(request.seed, _APPENDED).random_sample(len(rows) - n_first) < share
        split = Split(request, rows, np.concatenate([first, n_first + np.flatnonzero(later)]))
    else:
        split = Split(request, rows, _drawn(request))
    check_sizes(len(rows) - len(split.held), len(split.held))
    return split


def can_be_appended_to(request: SplitRequest) -> bool:
    return not (request.ordered or request.stratified) and request.rows.groups is None


def reserve_mask(split: Split, share: float, seed: int, n_first: int) -> Mask:
    """Mark the reserve among the holdout's rows, of which the account began with ``n_first``."""
    groups, n_rows = split.holdout.groups, len(split.held)
    if split.id_hashes is not None:
        by_id = scramble(split.id_hashes[split.held]) < np.uint64(int(share * 2**64))
        parts_a_group = groups is not None and np.isin(groups[by_id], groups[~by_id]).any()
        return np.zeros_like(by_id) if parts_a_group else by_id
    units = np.arange(n_rows) if groups is None else group_codes(groups)
    if split.request.ordered:
        return _whole_units(units, np.arange(units.max(), -1, -1), share * n_rows)
    n_units = 1 + int(units[:n_first].max())
    first = _stream(seed, _RESERVE).permutation(n_units) < round(share * n_units)
    later = _stream(seed, _APPENDED_RESERVE).random_sample(units.max() + 1 - n_units) < share
    return np.concatenate([first, later])[units]


def _drawn(request: SplitRequest) -> Indices:
    rows, size, n_rows = request.rows, request.size, len(request.rows)
    wanted = size if isinstance(size, int) else math.ceil(size * n_rows - 1e-9)
    check_sizes(n_rows - wanted, wanted)
    n_units = n_rows if rows.groups is None else int(rows.groups.max()) + 1
    if request.ordered:
        order = np.arange(n_units)[::-1]
    else:
        order = np.random.RandomState(request.seed).permutation(n_units)
    if request.stratified:
        labels = np.unique(np.asarray(rows.y).ravel(), return_inverse=True)[1]
        by_class = order[np.argsort(labels[order], kind="stable")]
        return np.sort(by_class[((np.arange(wanted) + 0.5) * n_rows / wanted).astype(np.intp)])
    if rows.groups is None:
        return np.sort(order[:wanted])
    return np.flatnonzero(_whole_units(rows.groups, order, wanted))


def _whole_units(units: Indices, order: Indices, wanted: float) -> Mask:
    """Mark the rows of as many units, taken in this order, as come nearest to ``wanted`` rows."""
    sizes = np.bincount(units)
    chosen = np.zeros(len(sizes), bool)
    chosen[order[: 1 + int(np.abs(np.cumsum(sizes[order]) - wanted).argmin())]] = True
    return chosen[units]


def _by_id(request: SplitRequest, keys: list[str]) -> Split:
    rows = request.rows
    hashes = np.array([text_hash(f"{request.seed}:{key}") for key in keys], dtype=np.uint64)
    if rows.groups is None and has_duplicate(hashes).any():
        rows = replace(rows, groups=group_codes(hashes))
    is_held = hashes < np.uint64(int(request.size * 2**64))
    if rows.groups is not None and np.isin(rows.groups[is_held], rows.groups[~is_held]).any():
        raise ValueError("These ids put a group on both sides of the seal. Pass ids=groups.")
    held = np.flatnonzero(is_held)
    # The holdout's order must not depend on the table's.
    return Split(request, rows, held[np.argsort(hashes[held], kind="stable")], hashes)


def _stream(seed: int, purpose: int) -> np.random.RandomState:
    return np.random.RandomState([seed, purpose])
