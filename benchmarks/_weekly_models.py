"""Twenty-six weekly models of a table, fitted once on fixed development rows and then replayed.

Fitting anew for each holdout would take hours. Each trial draws its holdout from the rows that no
model saw, and those rows are the population.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks._harness import data_path

N_WEEKS = 26
FOLDS = KFold(5)
CLASSIFICATION = ["accuracy", "roc_auc", "average_precision", "neg_log_loss", "f1", "recall"]
REGRESSION = [
    "r2",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "neg_mean_squared_error",
    "neg_mean_absolute_percentage_error",
    "explained_variance",
]
_cache = Memory(Path(tempfile.gettempdir(), "skholdout-benchmarks"), verbose=0).cache


class _Replay(BaseEstimator):
    """Gives stored predictions for rows whose first column is their number."""

    def __init__(self, outputs=None):
        self.outputs = outputs

    def fit(self, X, y):
        refit, out_of_fold = self.outputs()
        self.values_ = refit if len(X) == len(out_of_fold) else out_of_fold
        return self


class ReplayClassifier(ClassifierMixin, _Replay):
    classes_ = np.arange(2)

    def predict_proba(self, X):
        return np.column_stack([1 - self.values_[X[:, 0]], self.values_[X[:, 0]]])

    def predict(self, X):
        return 1 * (self.values_[X[:, 0]] > 0.5)


class ReplayRegressor(RegressorMixin, _Replay):
    def predict(self, X):
        return self.values_[X[:, 0]]


class Weeks(NamedTuple):
    X: np.ndarray
    """The row's number, and its slice."""
    y: np.ndarray
    n_development: int
    models: list
    metrics: list

    @property
    def unseen(self):
        return np.arange(self.n_development, len(self.y))

    def held(self, seed):
        return np.random.default_rng(seed).choice(self.unseen, self.n_development // 4)


def weeks(name, draw):
    X, y, n_development, outputs = _fit(name, draw)
    kind, metrics = ReplayClassifier, CLASSIFICATION
    if y.dtype.kind == "f":
        kind, metrics = ReplayRegressor, REGRESSION
    return Weeks(X, y, n_development, [kind(lambda each=each: each) for each in outputs], metrics)


def _table(name):
    """Return features, labels, two slices, and the number of development rows."""
    if name.startswith("Adult"):
        table = pd.read_csv(data_path("adult.csv.gz"))
        y = table.pop("income").str.contains(">").to_numpy(int)
        kept = _with_share(y, 0.03) if "3%" in name else slice(None)
        return _coded(table)[kept], y[kept], (table["sex"] == "Male").to_numpy()[kept], 16_000
    if name == "diamonds":
        table = pd.read_csv(data_path("diamonds.csv.gz"))
        y = table.pop("price").to_numpy(float)
        return _coded(table), y, (table["cut"] == "Ideal").to_numpy(), 16_000
    if name in ("nltcs", "plants"):
        table = pd.read_csv(data_path(f"{name}.csv.gz")).to_numpy()
        return table[:, :-1], table[:, -1], np.arange(len(table)) % 3 == 0, 6_000
    if name == "Friedman":
        X, y = make_friedman1(40_000, noise=1, random_state=0)
        return X, np.exp(y / 7), X[:, 0] > 0.3, 12_000
    X, y = make_classification(
        60_000, 12, n_informative=8, weights=[0.975], flip_y=0.005, random_state=1
    )
    return X, y, X[:, 0] > np.quantile(X[:, 0], 0.4), 12_000


def _coded(table):
    columns = [pd.factorize(table[each], sort=True)[0] for each in table]
    return np.column_stack(columns).astype("f4")


def _with_share(y, share):
    positives = np.random.default_rng(0).permutation(np.flatnonzero(y))
    return np.r_[np.flatnonzero(y == 0), positives[: round((y == 0).sum() * share / (1 - share))]]


@_cache
def _fit(name, draw):
    X, y, side, n_development = _table(name)
    rng = np.random.default_rng(draw)
    order = rng.permutation(len(y))
    X, y, side = X[order], y[order], side[order]
    development, is_number, outputs = (
        (X[:n_development], y[:n_development]),
        y.dtype.kind == "f",
        [],
    )
    for week in range(N_WEEKS):  # which tend to get better
        model = (LGBMRegressor if is_number else LGBMClassifier)(
            n_estimators=int(15 + 2.5 * week * rng.uniform(0.5, 1.2)),
            num_leaves=rng.choice([4, 8, 16, 31]),
            colsample_bytree=rng.uniform(0.5, 1),
            random_state=week,
            n_jobs=1,
            verbose=-1,
        )
        method = "predict" if is_number else "predict_proba"
        pair = (
            getattr(clone(model).fit(*development), method)(X),
            cross_val_predict(model, *development, cv=FOLDS, method=method),
        )
        outputs.append([each if is_number else each[:, 1] for each in pair])
    return np.column_stack([np.arange(len(y)), side]), y, n_development, outputs
