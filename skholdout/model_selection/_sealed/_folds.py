"""The folds of the development rows."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    LeavePGroupsOut,
    LeavePOut,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.utils.multiclass import type_of_target

from skholdout._rows import Indices, Rows
from skholdout.exceptions import InvalidParameterError

Fold = tuple[Indices, Indices]

MAX_FOLDS = 1000
_EXHAUSTIVE = (LeaveOneOut, LeavePOut, LeaveOneGroupOut, LeavePGroupsOut)


def sorted_classes(y: Any) -> tuple[Any, ...] | None:
    """Return the sorted labels of a binary or multi-class target."""
    if y is None:
        return None
    if getattr(y, "ndim", 0) == 1 and np.asarray(y).dtype.kind in "biu":
        return tuple(np.unique(np.asarray(y), return_counts=True)[0].tolist())  # sorts: quicker
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about whole numbers that may be a regression target
        try:
            kind = type_of_target(y, input_name="y")
        except ValueError:  # such as a list of tags for each row
            return None
    return tuple(np.unique(np.asarray(y)).tolist()) if kind in ("binary", "multiclass") else None


def default_splitter(rows: Rows, has_classes: bool, n_splits: int, seed: int | None) -> Any:
    options = {"shuffle": seed is not None, "random_state": seed}
    if rows.groups is not None:
        return GroupKFold(n_splits)
    if has_classes:
        counts = np.unique(np.asarray(rows.y), return_counts=True)[1]
        # Whole-numbered regression targets pass for classes, but are mostly rare ones.
        if counts[counts >= n_splits].sum() >= 0.9 * len(rows):
            return StratifiedKFold(n_splits, **options)
    return KFold(n_splits, **options)


def make_folds(rows: Rows, splitter: Any) -> list[Fold]:
    """Split the development rows once, so that every process knows the same folds."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        try:
            splits = list(islice(_splits(rows, splitter), MAX_FOLDS + 1))
        except ValueError as error:
            raise ValueError(
                f"Cannot split the {len(rows)} development rows into folds: {error} Give seal "
                "more rows or the groups, or change n_splits or inner_cv."
            ) from error
    if not 1 <= len(splits) <= MAX_FOLDS:
        raise InvalidParameterError(
            f"inner_cv must make from 1 to {MAX_FOLDS} folds. Use a K-fold splitter."
        )
    return _told_apart([_checked_fold(rows, *split) for split in splits])


def _splits(rows: Rows, splitter: Any) -> Iterator[Any]:
    """Yield the folds, or none where there would be too many to make."""
    parts = rows.X, rows.y, rows.groups
    if isinstance(splitter, _EXHAUSTIVE) and splitter.get_n_splits(*parts) > MAX_FOLDS:
        return
    if not isinstance(splitter, TimeSeriesSplit) or rows.groups is None:
        yield from splitter.split(*parts)
        return
    # Groups are numbered as they first appear. Each goes whole to the fold of its first row.
    in_order = np.sort(rows.groups)
    for train, validation in splitter.split(in_order):
        begins = in_order[validation] != in_order[validation - 1]
        if not begins.any():
            raise ValueError("No group begins within one of the periods.")
        sides = in_order[train], in_order[validation[begins]]
        yield [np.flatnonzero(np.isin(rows.groups, side)) for side in sides]


def _checked_fold(rows: Rows, train: Any, validation: Any) -> Fold:
    for part in map(np.asarray, (train, validation)):
        if not (
            len(part) and part.dtype.kind in "iu" and 0 <= part.min() <= part.max() < len(rows)
        ):
            raise InvalidParameterError(
                f"inner_cv must yield non-empty arrays of positions among the {len(rows)} "
                "development rows. It never sees the holdout rows."
            )
    train, validation = np.asarray(train, np.intp), np.asarray(validation, np.intp)
    if rows.groups is not None and np.isin(rows.groups[validation], rows.groups[train]).any():
        raise InvalidParameterError(
            "inner_cv puts a group on both sides of a fold. Use a splitter that keeps groups "
            "whole, such as GroupKFold, or leave inner_cv out."
        )
    return train, validation


def _told_apart(folds: list[Fold]) -> list[Fold]:
    """Reverse a training fold that is also a validation fold, as happens with two folds.

    The scorer sees only rows, so their order is all that can tell the two apart.
    """
    sizes = {len(validation) for _, validation in folds}

    def is_validation(train: Indices) -> bool:
        return len(train) in sizes and any(np.array_equal(train, rows) for _, rows in folds)

    return [(train[::-1].copy() if is_validation(train) else train, rest) for train, rest in folds]
