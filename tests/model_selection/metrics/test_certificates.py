"""Metrics through real searches, ``certify`` and ``compare``."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as m
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.model_selection._scoring import Scoring
from tests.ledgers import splitter
from tests.model_selection.metrics.problems import Plan, Trial, problem

RATES = ("recall", "precision", "f1", "jaccard")
PROBA = {"response_method": "predict_proba"}
# scikit-learn 1.6 checks the default pos_label even where it is not used.
MICRO, MACRO = ({"average": name, "pos_label": None} for name in ("micro", "macro"))
LOSS = {"greater_is_better": False}

GUARANTEED = [
    *(("binary", name) for name in (*RATES, "accuracy", "roc_auc", "neg_brier_score")),
    *(("strings", name) for name in ("accuracy", "balanced_accuracy", "roc_auc", "f1_macro")),
    *(
        (kind, f"{rate}_{average}")
        for kind in ("multiclass", "multilabel")
        for rate in RATES
        for average in ("micro", "macro")
    ),
    *(("multiclass", name) for name in ("top_k_accuracy", "roc_auc_ovr", "roc_auc_ovo")),
    ("multiclass", "recall_weighted"),
    *(("multilabel", name) for name in ("accuracy", "f1_samples", "jaccard_samples", "roc_auc")),
    ("multilabel", m.make_scorer(m.hamming_loss, **LOSS)),
    ("multilabel", m.make_scorer(m.f1_score, average="macro", labels=[0, 2])),
    ("binary", m.make_scorer(m.recall_score, pos_label=0)),
    ("binary", m.make_scorer(m.zero_one_loss, **LOSS)),
    ("binary", m.make_scorer(m.top_k_accuracy_score, k=1, **PROBA)),
    ("binary", m.make_scorer(m.roc_auc_score, **PROBA)),
    ("strings", m.make_scorer(m.f1_score, pos_label="ant")),
    ("strings", m.make_scorer(m.precision_score, pos_label="bee", zero_division=1)),
    ("strings", m.make_scorer(m.brier_score_loss, pos_label="ant", **PROBA, **LOSS)),
    ("multiclass", m.make_scorer(m.f1_score, **MICRO, labels=["dog", "ant"])),
    ("multiclass", m.make_scorer(m.jaccard_score, **MICRO, labels=("dog", "ant"))),
    ("multiclass", m.make_scorer(m.recall_score, **MACRO, labels=np.array(["bee", "cat"]))),
    ("multiclass", m.make_scorer(m.precision_score, **MACRO, zero_division=np.nan)),
    ("multiclass", m.make_scorer(m.top_k_accuracy_score, k=3, **PROBA)),
    ("multiclass", m.make_scorer(m.balanced_accuracy_score, adjusted=True)),
    ("binary", None),
]
LOSSES = [
    ("strings", "neg_log_loss"),
    ("multiclass", "neg_log_loss"),
    *(
        ("regression", f"neg_{name}")
        for name in (
            "mean_absolute_error",
            "mean_squared_error",
            "root_mean_squared_error",
            "mean_squared_log_error",
            "root_mean_squared_log_error",
            "mean_absolute_percentage_error",
            "mean_poisson_deviance",
            "mean_gamma_deviance",
        )
    ),
    ("regression", m.make_scorer(m.mean_pinball_loss, alpha=0.9, **LOSS)),
    ("regression", m.make_scorer(m.mean_absolute_error)),
    ("two outputs", "neg_mean_squared_error"),
]
LINEARISED = [
    ("regression", "r2"),
    ("two outputs", None),
    ("two outputs", "explained_variance"),
    ("binary", "average_precision"),
    ("strings", m.make_scorer(m.average_precision_score, pos_label="ant", **PROBA)),
    ("multiclass", "f1_weighted"),
    ("multiclass", "matthews_corrcoef"),
    ("multilabel", "precision_weighted"),
]
RESAMPLED = [
    ("binary", "rand_score"),
    ("regression", None),
    ("regression", "neg_median_absolute_error"),
    ("two outputs", "neg_root_mean_squared_error"),
]

STRIDE = 1 if os.environ.get("SKHOLDOUT_TEST_EVERYTHING") else 3

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


def check(kind, scoring, guaranteed, convert=lambda data: data, **options):
    *models, rows = problem(kind)
    cv = splitter(n_splits=2)
    X_test, y_test = convert(rows.X[250:]), convert(rows.y[250:])
    X, y = cv.seal(convert(rows.X[:250]), convert(rows.y[:250]), holdout=(X_test, y_test))
    scorer = GuessAndCheckScorer(cv, scoring, **options)
    new, old = (clone(model).fit(X, y) for model in models)
    plain = m.check_scoring(new, scoring)
    assert np.isfinite(cross_val_score(old, X, y, cv=cv, scoring=scorer, error_score="raise")).all()
    on_holdout = plain(new, X_test, y_test)
    gain = on_holdout - plain(old, X_test, y_test)
    # A second statement only confirms its guess.
    for certificate, expected, rounding in [
        (scorer.certify(new), on_holdout, 0.1),
        (scorer.compare(new, old), gain, 0.5),
    ]:
        assert certificate.guaranteed == guaranteed
        assert certificate.low <= expected <= certificate.high
        assert abs(certificate.score - expected) <= rounding * (certificate.high - certificate.low)
    if "loss_range" not in options:  # scikit-learn does not clip
        assert scorer.compare(old, new, final=True).score == pytest.approx(-gain, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("kind", "scoring"), (GUARANTEED + LINEARISED + RESAMPLED[1:])[::STRIDE], ids=str
)
def test_metrics(kind, scoring):
    check(kind, scoring, (kind, scoring) in GUARANTEED)


@pytest.mark.parametrize(("kind", "scoring"), LOSSES[::STRIDE], ids=str)
def test_clipped_losses(kind, scoring):
    check(kind, scoring, True, loss_range=(0, 40))


def as_pandas(data):
    index = np.arange(len(data))[::-1] // 2
    return pd.DataFrame(data, index) if data.ndim == 2 else pd.Series(data, index)


def as_polars(data):
    return pl.DataFrame(data) if data.ndim == 2 else pl.Series(data.tolist())


def as_categories(data):
    return data.astype(np.float32) if data.ndim == 2 else pd.Series(data, dtype="category")


@pytest.mark.parametrize(
    ("kind", "scoring", "convert"),
    [
        ("strings", m.make_scorer(m.f1_score, pos_label="ant"), as_pandas),
        ("multilabel", "f1_micro", as_pandas),
        ("multiclass", "balanced_accuracy", as_polars),
        ("strings", "roc_auc", as_categories),
    ],
)
def test_containers(kind, scoring, convert):
    check(kind, scoring, True, convert)


def test_declarations():
    def share_right(model, X, y):
        return np.mean(model.predict(X) == y)

    check("binary", share_right, False)
    check("binary", share_right, True, sensitivity=1)
    check("binary", share_right, True, loss_range=(-1, 0))


def leaky_study():
    """Development rows whose first column gives the label away, and a holdout where it misleads."""
    rng = np.random.default_rng(0)
    y, X = np.arange(600) % 2, rng.normal(size=(600, 2))
    X[:, 0] = np.where(np.arange(600) < 400, y, 1 - y) + 0.25 * X[:, 0]
    cv = splitter(n_splits=2)
    return cv, *cv.seal(X[:400], y[:400], holdout=(X[400:], y[400:]))


def geometric_mean(model, X, y):
    return geometric_mean_score(y, model.predict(X))


def geometric_mean_score(y, predicted):
    return np.sqrt(np.mean(predicted[y == 1]) * np.mean(1 - predicted[y == 0]))


class OwnScore(LogisticRegression):
    def score(self, X, y):
        return np.mean(self.predict(X) == y)


@pytest.mark.parametrize(
    ("model", "scoring", "options"),
    [
        (LogisticRegression(), None, {}),
        (make_pipeline(KNeighborsClassifier()), None, {}),
        (OwnScore(), None, {"score_range": (0, 1)}),
        (LogisticRegression(), m.make_scorer(geometric_mean_score), {"score_range": (0, 1)}),
        (LogisticRegression(), m.make_scorer(m.fbeta_score, beta=2), {}),
        (LogisticRegression(), geometric_mean, {"score_range": (0, 1)}),
    ],
)
def test_scores_after_a_wrong_guess_stay_in_the_metrics_range(model, scoring, options):
    cv, X, y = leaky_study()
    scorer = GuessAndCheckScorer(cv, scoring, tolerance=0.6, **options)
    # The first step beyond this tolerance leads from about 1 to 0.25, and the next to below 0.
    assert (cross_val_score(model, X, y, cv=cv, scoring=scorer, error_score="raise") == 0).all()
    assert cv.status().n_wrong == 2
    scorer = GuessAndCheckScorer(cv, scoring, **options)
    scores = cross_val_score(model, X, y, cv=cv, scoring=scorer, error_score="raise")
    certificate = scorer.certify(clone(model).fit(X, y))
    assert 0 <= min(*scores, certificate.low) <= max(*scores, certificate.high) <= 1


def test_a_false_score_range_is_refused_before_any_charge():
    cv, X, y = leaky_study()
    scorer = GuessAndCheckScorer(cv, geometric_mean, score_range=(-1, 0))
    with pytest.raises(ValueError, match=r"outside its range"):
        cross_val_score(LogisticRegression(), X, y, cv=cv, scoring=scorer, error_score="raise")
    assert cv.status().n_queries == 0


@pytest.mark.parametrize(
    ("inner_cv", "scoring"),
    [
        (LeaveOneOut(), "neg_mean_squared_error"),
        (KFold(9), "neg_mean_squared_error"),
        (KFold(16), "neg_median_absolute_error"),
    ],
    ids=str,
)
def test_tiny_folds_of_an_unbounded_loss_do_not_halt_a_search(inner_cv, scoring):
    X, y = make_regression(60, 3, noise=20, random_state=0)
    cv = splitter(inner_cv=inner_cv)
    X_dev, y_dev = cv.seal(X, y)
    scorer = GuessAndCheckScorer(cv, scoring)
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 30]}, cv=cv, scoring=scorer, error_score="raise")
    certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert (search.best_params_, cv.status().n_wrong) == ({"alpha": 0.1}, 0)
    once = GuessAndCheckScorer(fresh := ReusableHoldoutCV(), scoring)
    fresh.seal(X, y)
    assert 2 * once.certify(search, final=True).low < certificate.low < search.best_score_


class Tagger(BaseEstimator):
    def __init__(self, longest_verb=3):
        self.longest_verb = longest_verb

    def fit(self, X, y):
        self.classes_ = ["noun", "verb"]
        return self

    def predict(self, X):
        return [[self.classes_[len(word) <= self.longest_verb] for word in words] for words in X]

    def score(self, X, y):
        return share_of_tags_right(y, self.predict(X))


def share_of_tags_right(y, predicted):
    return np.mean([np.mean(np.equal(*pair)) for pair in zip(y, predicted, strict=True)])


@pytest.mark.parametrize(
    ("scoring", "options"),
    [
        (None, {}),
        (m.make_scorer(share_of_tags_right), {}),
        (m.make_scorer(share_of_tags_right), {"loss_range": (-1, 0)}),
    ],
)
def test_a_list_of_tags_for_each_sentence(scoring, options):
    rng = np.random.default_rng(0)
    X = [[str(rng.integers(10**k)) for k in rng.integers(2, 7, 4 + n % 4)] for n in range(150)]
    y = [["verb" if len(word) + rng.normal() < 3.5 else "noun" for word in words] for words in X]
    cv = splitter(inner_cv=KFold(3))
    X_dev, y_dev = cv.seal(X[:100], y[:100], holdout=(X[100:], y[100:]))
    scorer = GuessAndCheckScorer(cv, scoring, **options)
    grid = {"longest_verb": [1, 3]}
    search = GridSearchCV(Tagger(), grid, cv=cv, scoring=scorer, error_score="raise")
    certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert search.best_params_ == {"longest_verb": 3}
    assert certificate.low < search.best_estimator_.score(X[100:], y[100:]) < certificate.high
    assert certificate.guaranteed == bool(options), certificate.reason


@pytest.mark.parametrize("model", [DecisionTreeRegressor(random_state=0), Ridge()], ids=str)
@pytest.mark.parametrize("grouped", [False, True])
def test_an_honest_search_of_a_drifting_series_finishes(model, grouped):
    series = pytest.importorskip("statsmodels.datasets").co2.load_pandas().data["co2"]
    lags = np.lib.stride_tricks.sliding_window_view(series.interpolate().to_numpy(), 5)
    X, y, months = lags[:2240, :-1], lags[:2240, -1], np.arange(2240) // 4
    cv = splitter(shuffle=False, inner_cv=TimeSeriesSplit(3))
    X_dev, y_dev = cv.seal(X, y, groups=months if grouped else None)[:2]
    scorer = GuessAndCheckScorer(cv, "neg_mean_absolute_error")
    grid = {"alpha": [0.1, 10, 1000]} if isinstance(model, Ridge) else {"max_depth": [2, 4, 8]}
    search = GridSearchCV(model, grid, cv=cv, scoring=scorer, error_score="raise").fit(X_dev, y_dev)
    certificate = scorer.certify(search)
    errors = np.abs(search.predict(X[len(X_dev) :]) - y[len(X_dev) :])
    blocks = np.lib.stride_tricks.sliding_window_view(errors, 16).mean(axis=1)
    resampled = np.random.default_rng(0).choice(blocks, (1000, len(errors) // 16)).mean(axis=1)
    assert (cv.status().n_wrong, certificate.guaranteed) == (0, False)
    assert certificate.score == pytest.approx(-errors.mean(), rel=0.05)
    assert certificate.high - certificate.low < 3 * np.ptp(np.quantile(resampled, [0.025, 0.975]))


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_brier_score", "f1"])
def test_a_certificate_holds_the_bounds_at_less_than_its_error_rate(scoring):
    model, _, rows = problem("binary")
    model = clone(model).fit(rows.X[:150], rows.y[:150])
    holdout = Trial(model, rows.take(np.arange(150, 400)))
    evaluation = Plan(Scoring(scoring), holdout).measure([holdout])
    for level in 0.8, 0.9999:
        cv = splitter()
        cv.seal(rows.X[:150], rows.y[:150], holdout=(holdout.rows.X, holdout.rows.y))
        certificate = GuessAndCheckScorer(cv, scoring).certify(model, confidence_level=level)
        low, high = evaluation.bounds(np.log((1 - level) / 2))
        assert certificate.low < low < high < certificate.high
