"""Real intervals on 10,000 rows, beside Theorem 3 of Goebels (2019) and sample splitting."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import KFold

from benchmarks._harness import report
from examples.plot_interval_width import (
    N_ROWS,
    theorem_width,
    tolerance_for,
    widest_answer,
    wrong_positions,
)
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, bounds


class Column(ClassifierMixin, BaseEstimator):
    """Predicts what one column says, so that its accuracy can be set exactly."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, self.column]


def table(accuracies, n_rows, first_id):
    position = np.arange(n_rows)
    y = position % 2
    columns = [np.where(position % 1000 < round(1000 * a), y, 1 - y) for a in accuracies]
    return np.column_stack([*columns, first_id + position]), y


def search_widths(n_queries, n_wrong, accuracy):
    """Return the half-widths of a real scorer's first certificate and of its widest answer."""
    tolerance = tolerance_for(n_wrong)
    holdout = table([accuracy, accuracy - 2 * tolerance], N_ROWS, first_id=2000)
    cv = ReusableHoldoutCV(inner_cv=KFold(2))
    X, y = cv.seal(*table([accuracy, accuracy], 2000, first_id=0), holdout=holdout)
    scorer = GuessAndCheckScorer(cv, tolerance=tolerance, max_wrong=None)
    train, fold = next(cv.split(X, y))
    models = [Column(column).fit(X[train], y[train]) for column in (0, 1)]
    for wrong in wrong_positions(n_queries, n_wrong):
        scorer(models[int(wrong)], X[fold], y[fold])
    history = cv.history()
    assert (cv.status().n_queries, cv.status().n_wrong) == (n_queries, n_wrong)
    certificate = scorer.certify(models[0])
    return (certificate.high - certificate.low) / 2, np.max(history["high"] - history["low"]) / 2


def main():
    report("Sample splitting, k=1,000", bounds.sample_splitting_width(N_ROWS, n_queries=1000))
    for n_wrong in (0, 5, 20):
        theorem = theorem_width(1000, n_wrong)
        report(f"k=1,000, {n_wrong} wrong: Theorem 3", theorem)
        for accuracy in (0.85, 0.5):
            certificate, answer = search_widths(1000, n_wrong, accuracy)
            label = f"  accuracy {accuracy}:"
            report(f"{label} certificate {certificate:.4f}", certificate / theorem, at_most=0.5)
            report(f"{label} scorer's widest answer {answer:.4f}", answer / theorem, at_most=1)
        answer = widest_answer(1000, n_wrong)
        report(f"  GuessAndCheck's widest answer {answer:.4f}", answer / theorem, at_most=1)
        theorem = theorem_width(10**6, n_wrong)
        report(f"k=1,000,000, {n_wrong} wrong: Theorem 3", theorem)
        answer = widest_answer(10**6, n_wrong, vector_size=1000)
        report(f"  widest answer in 1,000 vectors {answer:.4f}", answer / theorem)
        plan = {"n_queries": 10**6, "n_wrong": n_wrong}
        single = bounds.answer_width(N_ROWS, tolerance=tolerance_for(n_wrong), **plan)
        report(f"  planned widest single answer {single:.4f}", single / theorem)
        report("  planned certificate", bounds.certificate_width(N_ROWS, accuracy=0.85, **plan))


if __name__ == "__main__":
    main()
