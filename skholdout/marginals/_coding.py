"""Reading new rows with a fitted estimator's columns and cells."""

import warnings
from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import validate_data

from skholdout.marginals._arguments import listing
from skholdout.marginals._data import CodedRows, as_container, discretise_blocks
from skholdout.marginals._domain import Categories, Domain
from skholdout.marginals._measure import declares_complete

_FEWEST_ROWS_TO_JUDGE = 10


def coded_rows(
    estimator: Any, X: Any, cells: Domain | None = None
) -> tuple[Iterator[CodedRows], int]:
    """Check the columns of some rows, and return their cells in blocks, and their number.

    ``cells`` may cut the bins of the estimator's summary finer.
    """
    if others := [name for name in (estimator._target_column, estimator._group_column) if name]:
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            X = frame.drop(others, strict=False).to_native()
    table, release = as_container(X), estimator.summary_._release
    domain, names, labels = release.domain, release.domain.names, table.labels or ()
    # scikit-learn checks only labels that are all text, and refuses text among others.
    if len({isinstance(label, str) for label in labels}) < 2:
        validate_data(estimator, X, skip_check_array=True, reset=False)
    if labels != names != tuple(range(len(names))) and set(labels) == set(names):
        raise ValueError(f"The columns must be in the order of `fit`: [{listing(names)}].")
    features = [p for p in release.plan.workload.measured_columns if p < len(names)]
    is_strict = declares_complete(estimator.handle_unknown)
    declared = {p: names[p] for p in features if is_strict and not domain.profile(p).found}

    def blocks() -> Iterator[CodedRows]:
        unlisted = np.zeros(len(names), np.int64)
        for block in discretise_blocks(X, cells or domain, positions=features, declared=declared):
            unlisted += block.unlisted
            yield block
        most = np.flatnonzero(2 * unlisted > max(table.n_rows, _FEWEST_ROWS_TO_JUDGE))
        if odd := [names[p] for p in most.tolist() if not _was_so_at_fit(estimator.summary_, p)]:
            warnings.warn(
                f"Most values of {listing(odd)} are unreadable, or are not among the cells that "
                "`fit` had, so they tell the model nothing. Check their type and spelling against "
                "`summary_.domain`.",
                UserWarning,
                stacklevel=4,
            )

    return blocks(), table.n_rows


def _was_so_at_fit(summary: Any, position: int) -> bool:
    cells = summary._release.domain.columns[position]
    rest = cells.other_cell if isinstance(cells, Categories) else None
    if (rest := cells.missing_cell if rest is None else rest) is None:
        return False
    return bool(summary._estimator.tables(np.array([[position]]))[rest, 0] > 0.25)
