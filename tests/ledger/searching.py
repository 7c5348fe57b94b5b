"""A small protected search, with a model that can act in the middle of it."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

N_FOLDS = 3


class Stump(ClassifierMixin, BaseEstimator):
    """Predicts whether the first column passes a threshold. Fitting calls ``on_fit(threshold)``."""

    def __init__(self, threshold=0.0, on_fit=None):
        self.threshold = threshold
        self.on_fit = on_fit

    def fit(self, X, y):
        if self.on_fit is not None:
            self.on_fit(self.threshold)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (np.asarray(X)[:, 0] > self.threshold).astype(int)


def table(n_rows=600, seed=0):
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, (X[:, 0] + rng.normal(size=n_rows) > 0).astype(int)


def sealed_search(address, *, on_fit=None, n_jobs=None, n_rows=600, holdout_size=0.2):
    """Return an unfitted search over four thresholds, of which 0 is third, and its rows."""
    cv = ReusableHoldoutCV(N_FOLDS, holdout_size=holdout_size, ledger=address)
    rows = cv.seal(*table(n_rows))
    grid = {"threshold": [-1.0, -0.5, 0.0, 0.5]}
    scorer = GuessAndCheckScorer(cv, tolerance=0.02, max_wrong=None)
    search = GridSearchCV(
        Stump(on_fit=on_fit), grid, cv=cv, scoring=scorer, n_jobs=n_jobs, refit=False
    )
    return search, rows


def scores_of(search):
    return np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(N_FOLDS)])


def assert_all_recorded_once(search):
    assert sorted(search.cv.history()["answer"]) == sorted(scores_of(search).ravel())
