"""Small tables, models and searches that the tests of the protected holdout share."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from skholdout import GuessAndCheckScorer
from tests.ledgers import splitter


def table(n_rows=400, seed=0):
    """Column 0 numbers the rows; the label follows column 1, with noise."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.arange(n_rows) + 10_000.0 * seed, rng.normal(size=(n_rows, 3))])
    return X, (X[:, 1] + 0.5 * rng.normal(size=n_rows) > 0).astype(int)


def sealed(scorer_options=None, **splitter_options):
    cv = splitter(**splitter_options)
    X_dev, y_dev = cv.seal(*table())
    return cv, GuessAndCheckScorer(cv, **(scorer_options or {})), X_dev, y_dev


def tree(**options):
    return DecisionTreeClassifier(random_state=0, **options)


def tree_search(cv, scorer, depths=(1, 3), **options):
    return GridSearchCV(tree(), {"max_depth": list(depths)}, cv=cv, scoring=scorer, **options)


class Vote(ClassifierMixin, BaseEstimator):
    """Predict 1 where a fixed weighted sum of the columns is positive. It learns nothing."""

    def __init__(self, weights=None):
        self.weights = weights

    def fit(self, X=None, y=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return (np.asarray(X) @ np.asarray(self.weights) > 0).astype(int)


SIGNAL = (0, 1, 0, 0)
