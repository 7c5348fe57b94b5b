"""Which rows are hits, false negatives and false positives of which classes, and their rates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skholdout._intervals import Floats, Span, binomial_bounds
from skholdout._metrics._predictions import Classes, Predictions, class_codes
from skholdout._rows import Indices


class Rate(NamedTuple):
    """Hits over hits plus misses, where a false negative and a false positive add so much."""

    false_negative: float
    false_positive: float

    def denominator(self, counts: Floats) -> Floats:
        """Combine hits, false negatives and false positives, which lie along the first axis."""
        return counts[0] + self.false_negative * counts[1] + self.false_positive * counts[2]

    def bounds(self, counts: Floats, log_alpha: float) -> Span:
        """Return exact bounds for counts to which each row adds at most one."""
        trials = (JACCARD if self == F1 else self).denominator(counts)
        low, high = binomial_bounds(round(counts[0]), round(float(trials)), log_alpha)
        return (2 * low / (1 + low), 2 * high / (1 + high)) if self == F1 else (low, high)


RECALL, PRECISION, F1, JACCARD = Rate(1, 0), Rate(0, 1), Rate(0.5, 0.5), Rate(1, 1)


@dataclass(frozen=True)
class Outcomes:
    """One entry for each hit (kind 0), false negative (1) and false positive (2)."""

    kinds: Indices
    rows: Indices
    columns: Indices
    n_rows: int
    n_classes: int

    def by_class(self, weights: Floats) -> Floats:
        """Return weighted counts, of shape (3, classes)."""
        cells = self.kinds * self.n_classes + self.columns
        return _totals(cells, weights[self.rows], 3 * self.n_classes).reshape(3, -1)

    def by_row(self, values: Floats) -> Floats:
        """Add up, for each row, the values of shape (3, classes) that its entries point to."""
        return _totals(self.rows, values[self.kinds, self.columns], self.n_rows)

    def row_counts(self, column: int | None = None) -> Floats:
        """Return counts of shape (3, rows), for one class or for all together."""
        cells = self.kinds * self.n_rows + self.rows
        cells = cells if column is None else cells[self.columns == column]
        return _totals(cells, None, 3 * self.n_rows).reshape(3, -1)


def outcomes_of(seen: Predictions, classes: Classes | None) -> Outcomes:
    """Sort out the listed classes or label columns; by default, all that appear or are known."""
    truth, predicted = seen.y, seen.output
    if truth.ndim == 2:
        return _indicator_outcomes(truth, predicted, classes)
    if len(seen.classes) == 2:
        predicted = _wrong_where_invalid(seen)
    if classes is None:
        classes = tuple(dict.fromkeys([*seen.classes, *truth.tolist(), *predicted.tolist()]))
    n_classes = len(classes)
    true_codes, given_codes = class_codes(truth, classes), class_codes(predicted, classes)
    wrong = np.flatnonzero(true_codes != given_codes)
    kinds = np.concatenate([true_codes != given_codes, np.full(len(wrong), 2)])
    rows = np.concatenate([np.arange(len(truth)), wrong])
    columns = np.concatenate([true_codes, given_codes[wrong]])
    listed = columns < n_classes
    return Outcomes(kinds[listed], rows[listed], columns[listed], len(truth), n_classes)


def rate_of_each_row(
    rate: Rate, labels: Classes | None, zero_division: float, seen: Predictions
) -> NDArray[Any]:
    """Return the values behind ``average="samples"``."""
    counts = outcomes_of(seen, labels).row_counts()
    sizes = rate.denominator(counts)
    return np.divide(counts[0], sizes, out=np.full(len(sizes), zero_division), where=sizes > 0)


def _wrong_where_invalid(seen: Predictions) -> NDArray[Any]:
    """Between two classes, an answer that is neither counts as the one that the row is not."""
    invalid = (class_codes(seen.output, seen.classes) == 2) & (seen.true_columns < 2)
    if not invalid.any():
        return np.asarray(seen.output)
    opposite = np.array(seen.classes, dtype=object)[1 - seen.true_columns]
    return np.where(invalid, opposite, seen.output.astype(object))


def _indicator_outcomes(
    truth: NDArray[Any], predicted: NDArray[Any], columns: Classes | None
) -> Outcomes:
    if columns:
        if not all(column in range(truth.shape[1]) for column in columns):
            raise ValueError("Labels of a multilabel target must be column numbers.")
        truth, predicted = truth[:, list(columns)], predicted[:, list(columns)]
    outcomes = sparse.coo_array((truth == 1).astype(np.int8) + 2 * (predicted == 1).astype(np.int8))
    kinds = outcomes.data.astype(np.intp) % 3
    rows, labels = outcomes.row.astype(np.intp), outcomes.col.astype(np.intp)
    return Outcomes(kinds, rows, labels, len(truth), truth.shape[1])


def _totals(cells: Indices, values: Floats | None, n_cells: int) -> Floats:
    return np.bincount(cells, values, minlength=n_cells).astype(float)
