"""Cross-validated trees and boosted models of real tables, fitted once and then replayed.

Fitting anew for each of many holdouts would take hours. So the development rows are fixed, every
model predicts all rows once, and each trial draws its holdout from the rows that no model saw.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from benchmarks._harness import data_path

N_DEVELOPMENT, N_HOLDOUT, N_MODELS = 16_000, 4_000, 200
TABLES = {
    "Adult": ("adult.csv.gz", "income", "sex"),
    "diamonds": ("diamonds.csv.gz", "cut", "color"),
}
_cache = Memory(Path(tempfile.gettempdir(), "skholdout-benchmarks"), verbose=0).cache


class Replay(ClassifierMixin, BaseEstimator):
    """Give stored predictions for rows whose first column is their number."""

    def __init__(self, chances, seed=0):
        self.chances, self.seed = chances, seed  # the seed stands for the model's settings
        self.classes_ = np.arange(chances.shape[1])

    def predict_proba(self, X):
        chances = self.chances[X[:, 0]].astype(float)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.chances[X[:, 0]].argmax(axis=1)


class Fitted(NamedTuple):
    model: Replay
    out_of_fold: Replay
    """Predicts each development row from the other folds, and later rows as ``model`` does."""
    score: float
    """The cross-validated accuracy."""


class Study(NamedTuple):
    X: np.ndarray
    """The row's number, and which of two halves of a real column it is in."""
    y: np.ndarray
    fitted: list[Fitted]

    def draw(self, seed):
        """Return development rows and a holdout, as the arguments of ``seal``."""
        unseen = np.arange(N_DEVELOPMENT, len(self.y))
        held = np.random.default_rng(seed).choice(unseen, N_HOLDOUT, replace=False)
        return self.X[:N_DEVELOPMENT], self.y[:N_DEVELOPMENT], (self.X[held], self.y[held])


def study(name):
    X, y, outputs = _fit(name)
    fitted = []
    for seed, (chances, out_of_fold) in enumerate(outputs):
        score = float(np.mean(out_of_fold.argmax(axis=1) == y[:N_DEVELOPMENT]))
        mixed = np.vstack([out_of_fold, chances[N_DEVELOPMENT:]])
        fitted.append(Fitted(Replay(chances, seed), Replay(mixed), score))
    return Study(X, y, fitted)


@_cache
def _fit(name):
    file, target, column = TABLES[name]
    table = pd.read_csv(data_path(file)).sample(frac=1, random_state=0)
    y = pd.factorize(table.pop(target), sort=True)[0]
    X = np.column_stack([pd.factorize(table[each], sort=True)[0] for each in table]).astype("f4")
    development, folds = (X[:N_DEVELOPMENT], y[:N_DEVELOPMENT]), KFold(5)
    outputs = []
    for model in map(_random_model, range(N_MODELS)):
        out_of_fold = cross_val_predict(model, *development, cv=folds, method="predict_proba")
        chances = clone(model).fit(*development).predict_proba(X)
        outputs.append((chances.astype("f4"), out_of_fold.astype("f4")))
    half = pd.factorize(table[column], sort=True)[0] % 2
    return np.column_stack([np.arange(len(y)), half]), y, outputs


def _random_model(seed):
    rng = np.random.default_rng(seed)
    if seed % 4:
        return DecisionTreeClassifier(
            max_depth=rng.integers(4, 13),
            min_samples_leaf=rng.choice([3, 10, 30]),
            max_features=rng.choice([0.7, 0.85, 1.0]),
            random_state=seed,
        )
    return LGBMClassifier(
        n_estimators=rng.integers(8, 40),
        num_leaves=rng.choice([4, 8, 16, 31]),
        learning_rate=rng.choice([0.1, 0.2, 0.3]),
        colsample_bytree=0.8,
        random_state=seed,
        n_jobs=1,
        verbose=-1,
    )
