"""Metrics through real searches, ``certify`` and ``compare``."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as m
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from tests.model_selection.metrics.problems import problem
from tests.model_selection.metrics.test_formulas import GUARANTEED, LINEARISED, LOSSES, RESAMPLED

STRIDE = 1 if os.environ.get("SKHOLDOUT_TEST_EVERYTHING") else 3

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


def check(kind, scoring, guaranteed, convert=lambda data: data, **options):
    *models, rows = problem(kind)
    cv = ReusableHoldoutCV(n_splits=2)
    X_test, y_test = convert(rows.X[250:]), convert(rows.y[250:])
    X, y = cv.seal(convert(rows.X[:250]), convert(rows.y[:250]), holdout=(X_test, y_test))
    scorer = GuessAndCheckScorer(cv, scoring, **options)
    new, old = (clone(model).fit(X, y) for model in models)
    plain = m.check_scoring(new, scoring)
    assert np.isfinite(cross_val_score(old, X, y, cv=cv, scoring=scorer, error_score="raise")).all()
    on_holdout = plain(new, X_test, y_test)
    for certificate, expected in [
        (scorer.certify(new), on_holdout),
        (scorer.compare(new, old), on_holdout - plain(old, X_test, y_test)),
    ]:
        assert certificate.guaranteed == guaranteed
        assert certificate.low <= expected <= certificate.high
        assert abs(certificate.score - expected) <= 0.1 * (certificate.high - certificate.low)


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
