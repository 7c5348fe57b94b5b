"""Approximate bounds against bootstraps, and tolerances for ordered or tiny folds."""

import math
import re

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from skholdout._metrics._approximate import independent_units
from skholdout._metrics._predictions import Predictions, Sampling
from skholdout._rows import Rows
from skholdout.model_selection._scoring import Scoring
from tests.model_selection.metrics.problems import Plan, Trial, guess, problem, score

MAE, RMSE = "neg_mean_absolute_error", "neg_root_mean_squared_error"
BY_HAND = {
    MAE: lambda y, errors: -np.abs(errors).mean(axis=-1),
    RMSE: lambda y, errors: -np.sqrt(np.mean(errors**2, axis=-1)),
    "r2": lambda y, errors: 1 - np.mean(errors**2, axis=-1) / y.var(axis=-1),
}


def with_errors(errors, groups=None):
    """A model whose input is its prediction."""
    y = 5 * np.random.default_rng(1).normal(size=len(errors))
    return Trial(lambda X: X, Rows(y + errors, y, groups))


def bounds(scoring, trial, alpha, **sampling):
    planned = Plan(Scoring(scoring), trial, **sampling)
    return np.array(planned.measure([trial]).bounds(math.log(alpha)))


@pytest.mark.parametrize("scoring", BY_HAND)
@pytest.mark.parametrize("shape", ["normal", "heavy", "one outlier"])
def test_regression_bounds_are_near_the_bootstraps(scoring, shape):
    rng = np.random.default_rng(0)
    errors = rng.standard_t(3, 600) if shape == "heavy" else rng.normal(size=600)
    errors[0] += 25 * (shape == "one outlier")
    trial, rows = with_errors(errors), rng.integers(600, size=(2000, 600))
    expected = np.quantile(BY_HAND[scoring](trial.rows.y[rows], errors[rows]), [0.025, 0.975])
    assert np.abs(bounds(scoring, trial, 0.025) - expected).max() < 0.15 * np.diff(expected)
    assert 1 < np.diff(bounds(scoring, trial, 0.0182)) / np.diff(expected) < 1.2


@pytest.mark.parametrize("scoring", [MAE, "neg_median_absolute_error"])
def test_few_runs_do_not_make_small_levels_explode(scoring):
    trial = with_errors(np.random.default_rng(0).normal(size=40) + 10)
    near, far = (np.diff(bounds(scoring, trial, alpha, ordered=True)) for alpha in (0.025, 1e-12))
    assert 2 < far / near < 6


def test_runs_keep_groups_whole_and_in_order():
    groups = np.repeat(np.random.default_rng(0).permutation(100), 3)
    seen = Predictions(np.zeros(300), None, sampling=Sampling(ordered=True), groups=groups)
    assert np.array_equal(independent_units(seen), np.arange(300) // 30)


@pytest.mark.parametrize("scoring", [*BY_HAND, "neg_mean_squared_error", "neg_max_error"])
@pytest.mark.parametrize("groups", [None, np.arange(300) // 5])
def test_the_tolerance_allows_for_a_trend_and_still_sees_a_leak(scoring, groups):
    errors = 0.01 * np.arange(1800) + np.random.default_rng(0).normal(size=1800)
    metric, sampling = Scoring(scoring), {"ordered": True}
    checked = score(metric, with_errors(errors[1500:]))

    def is_right(errors, rows_ahead):
        value, tolerance, _ = guess(
            metric, with_errors(errors, groups), 300, rows_ahead, **sampling
        )
        return abs(checked - value) <= tolerance

    assert is_right(errors[:300], 1500)
    assert not is_right(errors[:300], 0)
    assert not is_right(errors[:300] / 100, 1500)


@pytest.mark.parametrize("scoring", BY_HAND)
@pytest.mark.parametrize("memorises", [False, True])
def test_the_reason_suggests_a_range_that_earns_a_guarantee(scoring, memorises):
    model, _, rows = problem("regression")
    errors = np.abs(model.predict(rows.X) - rows.y)
    trial = Trial(DecisionTreeRegressor().fit(rows.X, rows.y) if memorises else model, rows)
    reason = Plan(Scoring(scoring), trial).reason
    high = float(re.search(r"loss_range=\(0, (.*?)\)", reason)[1])
    assert np.median(errors) < high if memorises else errors.max() <= high < 1.1 * errors.max()
    clipped = Scoring(RMSE if scoring == "r2" else scoring, loss_range=(0, high))
    assert Plan(clipped, trial).reason is None


def test_a_clipped_metric_says_so_and_how_often():
    metric, trial = Scoring(MAE, loss_range=(0, 3)), with_errors(np.arange(10) + 0.5)
    assert "clipped to [0.0, 3.0]" in metric.name
    assert "70.0% of losses are clipped" in Plan(metric, trial).interval.notes[0]
