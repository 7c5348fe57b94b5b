"""Small fitted problems of each kind, and a model that reads its responses from the table."""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.tree import DecisionTreeClassifier

from skholdout._metrics._predictions import Sampling
from skholdout._rows import Rows
from skholdout.model_selection._model import Model

NAMES = np.array(["ant", "bee", "cat", "dog"], dtype=object)


@cache
def problem(kind):
    """Return a model, a weaker one, and 400 rows."""
    rng = np.random.default_rng(0)
    if kind in ("binary", "strings", "multiclass"):
        X, y = make_classification(
            400,
            6,
            n_informative=4,
            n_classes=4 if kind == "multiclass" else 2,
            flip_y=0.1,
            random_state=0,
        )
        y = y if kind == "binary" else NAMES[y]
        models = LogisticRegression(), DecisionTreeClassifier(max_depth=1, random_state=0)
    elif kind == "multilabel":
        X, y = make_multilabel_classification(400, n_classes=4, random_state=0)
        models = [DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in (4, 1)]
    else:
        X = rng.normal(size=(400, 3))
        y = np.exp(0.4 * X[:, :2] + rng.normal(0, 0.3, (400, 2)))
        models = Ridge(), Ridge(alpha=1e3)
        if kind == "regression":
            y, models = y[:, 0], (PoissonRegressor(alpha=0), PoissonRegressor(alpha=3))
    return *(model.fit(X, y) for model in models), Rows(X, y)


def trial_of(kind):
    model, _, rows = problem(kind)
    return Trial(model, rows)


class Trial(NamedTuple):
    model: Any
    rows: Rows

    def take(self, indices):
        return Trial(self.model, self.rows.take(indices))


class Plan:
    """A scorer's metric and interval, as chosen on one trial or on a pair."""

    def __init__(self, scoring, *trials, **sampling):
        y = np.asarray(trials[0].rows.y)
        classes = tuple(np.unique(y).tolist()) if y.ndim == 1 and y.dtype.kind != "f" else None
        self.models = {id(t.model): Model(t.model, Sampling(classes, **sampling)) for t in trials}
        self.metric = scoring.metric([trial.model for trial in trials], y.ndim, classes)
        self.seen = self._predictions(trials)

    @cached_property
    def interval(self):
        return self.metric.interval(self.seen)

    @property
    def reason(self):
        return self.interval.why_approximate

    def measure(self, trials):
        return self.metric.evaluate(self._predictions(trials), self.interval)

    def _predictions(self, trials):
        need = self.metric.need
        return [self.metric.prepare(self.models[id(t.model)].develop(t.rows, need)) for t in trials]


def score(scoring, trial):
    planned = Plan(scoring, trial)
    return planned.metric.score(*planned.seen)


def guess(scoring, trial, n_checked=None, rows_ahead=0, **sampling):
    planned = Plan(scoring, trial, **sampling)
    found = planned.metric.guess(*planned.seen, n_checked or len(trial.rows), rows_ahead)
    return *found, planned.metric.score_range()


class Lookup(ClassifierMixin, BaseEstimator):
    """Its rows are row numbers of a population for which every response is known."""

    def __init__(self, classes, predictions, chances=None):
        self.classes, self.predictions, self.chances = classes, predictions, chances
        self.classes_ = np.asarray(classes)

    def predict(self, X):
        return np.asarray(self.predictions)[X]

    def predict_proba(self, X):
        return self.chances[X]
