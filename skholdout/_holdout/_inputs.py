"""Checks on the data given to ``seal``, made before anything is stored or charged."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skholdout._holdout._hashing import has_missing, labelled_hashes
from skholdout._holdout._rows._keys import group_codes, keys_as_text
from skholdout._holdout._rows._leakage import refuse_foreign_labels, refuse_overlap
from skholdout._rows import Columns, Rows, as_wide_integers, count_rows
from skholdout.exceptions import HoldoutMisuseError


def checked_rows(X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Rows:
    """Return the parts as ``Rows``, or say which one is wrong."""
    n_rows = _length("X", X)
    if not getattr(getattr(X, "columns", None), "is_unique", True):
        raise ValueError("X has two columns of one name. Rename or drop one of them.")
    for name, part in (("y", y), ("groups", groups), ("sample_weight", sample_weight)):
        check_length(name, part, n_rows)
    for name, part in (("y", y), ("sample_weight", sample_weight)):
        columns = part.get_columns() if hasattr(part, "get_columns") else [part]
        if any(map(as_wide_integers, columns)):
            raise TypeError(f"{name} has 128-bit integers, which numpy lacks. Cast it to Int64.")
    if y is not None and has_missing(y):
        raise ValueError("y has missing values. Drop the unlabelled rows before sealing.")
    _refuse_kernel(X)
    return Rows(
        X,
        y,
        None if groups is None else group_codes(groups),
        None if sample_weight is None else _checked_weights(sample_weight),
    )


def given_holdout(
    holdout: Any, development: Rows, groups: Any, classes: tuple[Any, ...] | None
) -> Rows:
    """Return a copy of the user's own holdout, which must have the development rows' parts."""
    extras = [n for n in ("groups", "sample_weight") if getattr(development, n) is not None]
    if not isinstance(holdout, tuple | list) or len(holdout) != 2 + len(extras):
        parts = ", ".join(f"{name}_test" for name in ["X", "y", *extras])
        raise ValueError(f"holdout must be the tuple ({parts}), with the parts given to seal.")
    try:
        rows = checked_rows(holdout[0], holdout[1], **dict(zip(extras, holdout[2:], strict=True)))
    except (TypeError, ValueError) as error:
        raise type(error)(f"In holdout: {error}") from None
    if not Columns.of(development.X).same_as(Columns.of(rows.X)):
        raise ValueError("The holdout's columns differ from those of X. Give both the same ones.")
    if (rows.y is None) != (development.y is None):
        raise ValueError("Give labels for both the development rows and the holdout.")
    check_sizes(len(development), len(rows))
    if groups is not None and not set(keys_as_text("groups", groups)).isdisjoint(
        keys_as_text("groups", holdout[2])
    ):
        raise HoldoutMisuseError("A group is in both X and the holdout. Split by whole groups.")
    refuse_overlap(labelled_hashes(development.X, development.y), labelled_hashes(rows.X, rows.y))
    refuse_foreign_labels(classes, development.y, rows.y)
    return rows.take(np.arange(len(rows)))


def check_sizes(n_development: int, n_holdout: int) -> None:
    if min(n_holdout, n_development) < 2:
        raise ValueError(
            f"Too few rows: the holdout would have {n_holdout} and the development set "
            f"{max(n_development, 0)}, and each needs at least 2. Give more rows or groups, or "
            "change holdout_size."
        )


def check_length(name: str, part: Any, n_rows: int) -> None:
    if part is not None and _length(name, part) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {count_rows(part)}. Give one value for each row."
        )


def _length(name: str, part: Any) -> int:
    if isinstance(part, list | tuple | range) or (
        getattr(part, "shape", None) and isinstance(part.shape[0], numbers.Integral)
    ):
        return count_rows(part)
    raise TypeError(
        f"{name} must be an array, a sparse matrix, a list, or a pandas or polars object in "
        f"memory; got {type(part).__name__}."
    )


def _checked_weights(sample_weight: Any) -> NDArray[np.float64]:
    problem = "sample_weight must be one finite number per row, none negative and not all zero."
    try:
        weights = np.array(sample_weight, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if weights.ndim != 1 or not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError(problem)
    if not weights.any():
        raise ValueError(problem)
    return weights


def _refuse_kernel(X: Any) -> None:
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] < 3:
        return
    corner = X.tocsr()[:64, :64].toarray() if sparse.issparse(X) else np.asarray(X)[:64, :64]
    if corner.dtype.kind in "iuf" and np.triu(corner, 1).any() and np.allclose(corner, corner.T):
        raise HoldoutMisuseError(
            "X is square and symmetric, like a precomputed kernel, whose columns would describe "
            "the holdout rows. Seal the features, and give the estimator a kernel function."
        )
