"""Tell which rows a search passes: those to check, those to score plainly, and those to refuse.

Validity never rests on this, since whatever touches the holdout is charged. Usefulness does: a
training score is no guess at the holdout's.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from skholdout._holdout._hashing import (
    Hashes,
    digest,
    probe_digest,
    probe_hashes,
    row_hashes,
    with_labels,
)
from skholdout._holdout._inputs import check_length
from skholdout._metrics._predictions import Sampling
from skholdout._rows import Columns, Indices, Rows, count_rows
from skholdout.exceptions import HoldoutMisuseError
from skholdout.model_selection._sealed._renumbering import Renumbering
from skholdout.model_selection._sealed._seal import Contents, Seal, dtypes_of
from skholdout.model_selection._sealed._shared import Shared

_SEALED_ROWS = (
    "These rows include sealed ones, whose plain score would spend the holdout unseen. Search on "
    "the rows that seal returned, with the splitter as cv=, and use certify for a final score."
)
# Fresh rows of a few discrete columns can match some sealed rows by chance, but not this many.
_TELLING_MATCHES = 10
_NO_COINCIDENCE = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """Rows within one validation fold, with the groups and weights that they were sealed with."""

    rows: Rows
    rows_before_holdout: float
    """From the middle of these rows to the end of the development rows."""
    renumbering: Renumbering | None

    def sampling_in_form(self, sampling: Sampling) -> Sampling:
        return replace(sampling, classes=self.renumbering.numbers) if self.renumbering else sampling

    def in_form(self, sealed: Rows) -> Rows:
        """Convert sealed rows as the search converted the fold, and weight them alike."""
        X, y, fold = sealed.X, sealed.y, self.rows.X
        if isinstance(fold, np.ndarray):
            X = X.toarray() if sparse.issparse(X) else np.asarray(X)
            X = X.astype(np.float64) if X.dtype != fold.dtype == np.float64 else X
        elif sparse.issparse(fold):
            X = type(fold)(X)
        if self.renumbering is not None:
            y = self.renumbering.apply(y)
        weights = None if self.rows.sample_weight is None else sealed.sample_weight
        return Rows(X, y, sealed.groups, weights, sealed.positions)


def recognise(
    shared: Shared, estimator: Any, given: Rows, weighted: bool = True
) -> Validation | None:
    """Return the validation rows to check, or None for rows that get a plain score."""
    seal, n_rows = shared.seal, len(given)
    if seal is None:
        raise HoldoutMisuseError(
            "The scorer's splitter has no holdout yet. Call its seal method, and give that same "
            "splitter to the search as cv=."
        )
    check_length("y", given.y, n_rows)
    check_length("sample_weight", given.sample_weight, n_rows)
    # Rows are hashed before any prediction, which could overwrite them.
    features, labels = probe_hashes(given)
    fingerprint = probe_digest(with_labels(features, labels), n_rows)
    columns = Columns.of(given.X)
    if not seal.columns.admit(columns):
        if columns.names is not None and n_rows not in seal.fold_sizes:
            return None  # fresh data, from which a model picks its columns by name
        raise HoldoutMisuseError(
            "The scorer was given other columns than were sealed, so it cannot score the "
            "holdout. Put preprocessing and selection in a Pipeline inside the search: search "
            "over RFE in place of RFECV, and use a kernel function in place of a precomputed one."
        )
    if fingerprint not in seal.fold_by_digest and seal.reachable_contents() is None:
        forbidden = seal.forbidden_sums.get(n_rows)
        if forbidden is not None and forbidden == with_labels(row_hashes(given.X), given.y).sum():
            raise HoldoutMisuseError(_SEALED_ROWS)
        return None  # a saved search scoring fresh data

    contents = seal.contents()
    renumbering = None
    if isinstance(estimator, LogisticRegression) and not hasattr(estimator, "n_iter_"):
        # LogisticRegressionCV assembles its candidates, and never fits them.
        classes = getattr(estimator, "classes_", None)
        renumbering = Renumbering.between(contents.sampling.classes, given.X, classes)
    if renumbering is not None:
        fingerprint = probe_digest(with_labels(features, renumbering.undo(labels)), n_rows)
    if fingerprint in seal.fold_by_digest:
        positions = contents.folds[seal.fold_by_digest[fingerprint]][1]
    elif probe_digest(features, n_rows) in seal.unlabelled_folds:
        raise HoldoutMisuseError(
            "These are a fold's rows, but not with the labels that were sealed. Encode labels "
            "before seal, or use TransformedTargetRegressor."
        )
    else:
        y = renumbering.undo(given.y) if renumbering else given.y
        hashes, known = with_labels(row_hashes(given.X), y), contents.development_hashes
        if not _is_part_of_fold(contents, hashes):
            return None
        order = np.argsort(known, kind="stable")  # of equal rows, the first stands for all
        positions = order[np.searchsorted(known, hashes, sorter=order)]
    rows = _with_extras(given, contents, positions, weighted)
    return Validation(rows, contents.n_development - 0.5 - float(positions.mean()), renumbering)


def check_row_count(seal: Seal, X: Any) -> None:
    if count_rows(X) != seal.n_given:
        rows = "rows of its first split" if seal.drop_in else "development rows that seal returned"
        raise HoldoutMisuseError(
            f"This splitter works on the {seal.n_given} {rows}, but was given {count_rows(X)}. "
            "Pass exactly those, or make a new splitter for other data. In nested "
            "cross-validation use it as the outer splitter only; leave OptunaSearchCV's "
            "subsample at 1."
        )


def check_unchanged(seal: Seal, X: Any, y: Any, groups: Any) -> None:
    """Refuse a search on other rows than the seal gave out."""
    check_row_count(seal, X)
    check_length("y", y, seal.n_given)
    sampling = seal.contents().sampling
    if groups is not None and seal.contents().development.groups is None:
        raise HoldoutMisuseError(
            "The search was given groups, but the holdout was sealed without them, so groups "
            "may lie on both sides. Pass groups= to seal, on a new splitter."
        )
    dtypes = dtypes_of(X)
    same_types = dtypes is None or seal.dtypes is None or dtypes == seal.dtypes
    features = row_hashes(X) if same_types and seal.columns.admit(Columns.of(X)) else None
    if features is None or digest(features) != seal.features_digest:
        raise HoldoutMisuseError(
            "These rows are not the ones that were sealed: their columns, types, values or order "
            "differ, and the holdout would not match them. Put preprocessing and feature "
            "selection in a Pipeline inside the search (search over RFE or SelectKBest in place "
            "of SequentialFeatureSelector), use a kernel function in place of a precomputed "
            "one, or seal the changed table again."
        )
    if y is None or digest(with_labels(features, y)) == seal.given_digest:
        return
    renumbering = Renumbering.between(sampling.classes, X, y)
    if not renumbering or digest(with_labels(features, renumbering.undo(y))) != seal.given_digest:
        raise HoldoutMisuseError(
            "These labels are not the ones that were sealed. Encode labels before seal, or use "
            "TransformedTargetRegressor. For permutation_test_score, use an ordinary splitter "
            "and scorer on the development rows."
        )


def _is_part_of_fold(contents: Contents, hashes: Hashes) -> bool:
    """Place rows that are not, in order, a whole validation fold. Duplicates count."""
    development, folds, n_rows = contents.development_hashes, contents.folds, len(hashes)
    if n_rows > 1 and any(np.array_equal(development[at[:n_rows]], hashes) for at, _ in folds):
        return False
    values, counts = np.unique(hashes, return_counts=True)

    def within(rows: Hashes) -> bool:
        return len(rows) >= n_rows and bool((_occurrences(rows, values) >= counts).all())

    is_holdout = n_rows == len(contents.holdout_hashes) and within(contents.holdout_hashes)
    if not within(development):
        table = np.concatenate([development, contents.holdout_hashes])
        n_unseen = (_occurrences(development, values) == 0).sum()
        if is_holdout or (within(table) and (n_unseen >= _TELLING_MATCHES or n_rows == len(table))):
            raise HoldoutMisuseError(_SEALED_ROWS)
        return False
    may_be_fresh = contents.duplicate_share**n_rows > _NO_COINCIDENCE
    if not may_be_fresh and any(within(development[at]) for _, at in folds):
        return True
    if np.array_equal(hashes, contents.holdout_hashes):
        raise HoldoutMisuseError(_SEALED_ROWS)
    if (
        may_be_fresh
        or n_rows == len(development)
        or any(within(development[at]) for at, _ in folds)
    ):
        return False
    raise HoldoutMisuseError(
        "These are development rows, but not one of the splitter's folds. Give the search "
        "the scorer's splitter as cv=."
    )


def _occurrences(rows: Hashes, values: Hashes) -> Indices:
    ordered = np.sort(rows)
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")


def _with_extras(given: Rows, contents: Contents, positions: Indices, weighted: bool) -> Rows:
    """Make sure that guess and holdout are weighted alike."""
    groups, weights = contents.development.groups, contents.development.sample_weight
    given = replace(
        given,
        groups=None if groups is None else groups[positions],
        positions=contents.development_positions[positions],
    )
    passed = given.sample_weight
    if not weighted or (weights is None and (passed is None or np.all(passed == 1))):
        return replace(given, sample_weight=None)
    if weights is None:
        raise HoldoutMisuseError(
            "The fold is weighted but the holdout is not. Pass sample_weight= to seal as well; "
            "or, to weight only the fits, call scorer.set_score_request(sample_weight=False)."
        )
    if passed is None or np.array_equal(passed, weights[positions]):
        return replace(given, sample_weight=weights[positions])
    # Equal rows may have unequal weights, so look for each weight among its row's duplicates.
    hashes = contents.development_hashes
    known = with_labels(hashes, weights.astype(np.float32))
    if not np.isin(with_labels(hashes[positions], passed.astype(np.float32)), known).all():
        raise HoldoutMisuseError(
            "The fold's weights are not the ones that were sealed. Give the search the weights "
            "that seal returned."
        )
    return given
