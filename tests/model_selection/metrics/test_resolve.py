"""Look-alikes, declarations and bad input."""

import copy
import math
import pickle
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as m
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import OneClassSVM

from skholdout._rows import Rows
from skholdout.model_selection._scoring import Scoring, read_scorer
from tests.model_selection.metrics.problems import (
    Lookup,
    Plan,
    Trial,
    guess,
    problem,
    score,
    trial_of,
)


def named(name, function):
    def look_alike(y_true, y_pred, **options):
        return function(y_true, y_pred, **options)

    look_alike.__name__ = name
    return look_alike


@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(named("accuracy_score", m.balanced_accuracy_score)),
        make_scorer(named("accuracy_score", lambda y, p: round(m.accuracy_score(y, p), 4))),
        make_scorer(named("recall_score", m.precision_score)),
        make_scorer(named("f1_score", lambda y, p: m.f1_score(y, p, average="macro"))),
        make_scorer(
            named("precision_score", lambda y, p: m.precision_score(y, p, zero_division=1))
        ),
        make_scorer(named("accuracy_score", lambda y, p, slack: m.accuracy_score(y, p)), slack=0),
        make_scorer(named("accuracy_score", lambda y, p: m.accuracy_score(y[:300], p[:300]))),
        make_scorer(named("accuracy_score", m.accuracy_score)),
        make_scorer(m.accuracy_score, sample_weight=np.arange(400.0)),
    ],
)
def test_a_look_alike_or_an_unknown_option_gets_no_guarantee(scorer):
    trial = trial_of("binary")
    metric = Scoring(scorer)
    assert guess(metric, trial)[0] == score(metric, trial)
    assert score(metric, trial) == scorer(trial.model, trial.rows.X, trial.rows.y)
    assert "No finite-sample bound" in Plan(metric, trial).reason


@pytest.mark.parametrize("labels", [("0", "1"), (False, True), (-1, 1), ("a, b=c", "it's"), (2, 5)])
def test_pos_label_keeps_its_type(labels):
    y, predicted = np.array(labels)[[[0, 0, 0, 1, 1], [0, 1, 1, 1, 0]]]
    trial = Trial(Lookup(labels, predicted), Rows(np.arange(5), y))
    planned = Plan(Scoring(make_scorer(m.recall_score, pos_label=labels[0])), trial)
    assert planned.measure([trial]).score == pytest.approx(1 / 3)
    assert planned.reason is None


def test_a_scorer_is_read_as_it_was_made():
    """The one use of scikit-learn's private attributes."""
    function = partial(m.fbeta_score, beta=2, pos_label=1)
    made = make_scorer(function, greater_is_better=False, response_method=["predict"], pos_label=0)
    assert read_scorer(made) == (m.fbeta_score, -1, ("predict",), {"beta": 2, "pos_label": 0})
    assert all(read_scorer(m.get_scorer(name)) for name in m.get_scorer_names())
    assert read_scorer(lambda model, X, y: 0) is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", m.get_scorer_names())
def test_every_scoring_name_gives_scikit_learns_score_or_its_refusal(name):
    n_scored = 0
    for kind in ("binary", "strings", "multiclass", "multilabel", "regression", "two outputs"):
        trial = trial_of(kind)
        try:
            expected = m.get_scorer(name)(trial.model, trial.rows.X, trial.rows.y)
        except (ValueError, AttributeError, TypeError):
            continue
        if np.isfinite(expected) and (trial.rows.y.dtype.kind == "f") == is_regression(name):
            assert score(Scoring(name), trial) == pytest.approx(expected, rel=1e-9), kind
            n_scored += 1
    assert n_scored


def is_regression(name):
    return bool(re.search("_error|deviance|r2|variance", name))


def overshoot(y_true, y_pred):
    return np.mean(np.maximum(y_pred - y_true, 0))


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(overshoot, greater_is_better=False),
        lambda model, X, y: -overshoot(y, model.predict(X)),
    ],
)
def test_a_custom_loss_is_clipped_row_by_row(scoring):
    model, _, rows = problem("regression")
    trial = Trial(model, rows.take(np.arange(80)))
    expected = -np.clip(model.predict(trial.rows.X) - trial.rows.y, 0, 0.3).mean()
    metric = Scoring(scoring, loss_range=(0, 0.3))
    planned = Plan(metric, trial)
    assert (planned.reason, planned.metric.score_range()) == (None, (-0.3, 0))
    for found in score(metric, trial), guess(metric, trial)[0], planned.measure([trial]).score:
        assert found == pytest.approx(expected)


def test_loss_range_is_in_the_units_of_the_score():
    trial = trial_of("regression")
    model, rows = trial.model, trial.rows
    errors = np.clip(np.abs(model.predict(rows.X) - rows.y), 0.1, 0.5)
    for name, loss_range, expected in [
        ("neg_mean_absolute_error", (0.1, 0.5), errors.mean()),
        ("neg_mean_squared_error", (0.01, 0.25), np.mean(errors**2)),
        ("neg_root_mean_squared_error", (0.1, 0.5), np.mean(errors**2) ** 0.5),
    ]:
        metric = Scoring(name, loss_range=loss_range)
        assert score(metric, trial) == pytest.approx(-expected)
        assert Plan(metric, trial).metric.is_bounded_mean == ("root" not in name)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        (make_scorer(m.median_absolute_error, greater_is_better=False), "mean of its values"),
        (lambda model, X, y: m.r2_score(y, model.predict(X)), "mean of its values"),
        (make_scorer(overshoot), r"\(-b, -a\)"),
    ],
)
def test_loss_range_is_refused_where_it_would_change_the_meaning(scoring, message):
    model, _, rows = problem("regression")
    with pytest.raises(ValueError, match=message):
        score(Scoring(scoring, loss_range=(0, 9)), Trial(model, rows.take(np.arange(20))))


def imbalance(model, X, y):
    return -abs(np.mean(model.predict(X)) - np.mean(y))


def test_a_declared_sensitivity_gives_mcdiarmids_interval():
    new, old, rows = problem("binary")
    metric = Scoring(imbalance, sensitivity=2)
    for trials in [Trial(new, rows)], [Trial(new, rows), Trial(old, rows)]:
        planned = Plan(metric, *trials)
        evaluation = planned.measure(trials)
        reach, step = (
            evaluation.bounds(math.log(0.05))[1] - evaluation.score,
            2 * len(trials) / len(rows),
        )
        assert planned.reason is None
        assert math.exp(-2 * reach**2 / (len(rows) * step**2)) == pytest.approx(0.05)
    assert "stratif" in Plan(metric, Trial(new, rows), stratified=True).reason


def test_a_sensitivity_that_development_rows_refute_gets_no_guarantee():
    assert "is false" in Plan(Scoring(imbalance, sensitivity=0.5), trial_of("binary")).reason


@pytest.mark.parametrize(
    ("scoring", "options", "error", "message"),
    [
        ("acuracy", {}, ValueError, "Did you mean 'accuracy'"),
        (m.f1_score, {}, ValueError, "make_scorer"),
        (lambda truth, guess: 0, {}, ValueError, "make_scorer"),
        (["f1", "recall"], {}, TypeError, "dict of GuessAndCheckScorers"),
        ({"a": "f1"}, {}, TypeError, "dict of GuessAndCheckScorers"),
        (3, {}, TypeError, "a name, a scorer or None"),
        ("neg_log_loss", {"loss_range": 5}, TypeError, "two numbers"),
        ("neg_log_loss", {"loss_range": "01"}, TypeError, "two numbers"),
        ("neg_log_loss", {"loss_range": (1, 1)}, ValueError, "low below high"),
        ("neg_log_loss", {"loss_range": (0, math.inf)}, ValueError, "finite"),
        ("neg_log_loss", {"loss_range": (0, math.nan)}, ValueError, "finite"),
        ("neg_log_loss", {"loss_range": (-5, 0)}, ValueError, r"such as \(0, 5\)"),
        ("accuracy", {"loss_range": (0, 1)}, ValueError, "range of its own"),
        ("r2", {"loss_range": (0, 1)}, ValueError, "mean of its values"),
        ("neg_max_error", {"loss_range": (0, 1)}, ValueError, "mean of its values"),
        ("f1", {"sensitivity": 1}, ValueError, "scorers of your own"),
        (imbalance, {"sensitivity": 0}, ValueError, "positive"),
        (imbalance, {"sensitivity": True}, TypeError, "a number"),
        (imbalance, {"sensitivity": 1, "loss_range": (0, 1)}, ValueError, "not both"),
    ],
)
def test_bad_input_names_its_remedy(scoring, options, error, message):
    with pytest.raises(error, match=message):
        Scoring(scoring, **options)


def test_a_scorer_must_return_one_number_and_take_the_weights():
    trial = trial_of("binary")
    model, rows = trial.model, trial.rows
    with pytest.raises(TypeError, match="dict of GuessAndCheckScorers"):
        score(Scoring(lambda model, X, y: {"a": 1.0}), trial)
    with pytest.raises(TypeError, match="one number"):
        score(Scoring(make_scorer(m.f1_score, average=None)), trial)
    with pytest.raises(TypeError, match="does not accept sample_weight"):
        score(Scoring(imbalance), Trial(model, replace(rows, sample_weight=np.ones(400))))


def test_a_wrapper_with_open_arguments_is_taken_for_a_scorer():
    metric = Scoring(lambda *a, **k: imbalance(*a, **k))
    assert score(metric, trial_of("binary")) == score(Scoring(imbalance), trial_of("binary"))


def test_names_tell_options_apart_without_addresses():
    class Custom:
        def __call__(self, model, X, y):
            return 0.0

    metrics = [
        Scoring(Custom()),
        Scoring(imbalance),
        Scoring(imbalance, sensitivity=2),
        Scoring(imbalance, loss_range=(0, 1)),
        Scoring(imbalance, loss_range=(0, 2)),
        *(Scoring(make_scorer(m.f1_score, pos_label=label)) for label in (0, 1)),
    ]
    assert len({metric.name for metric in metrics}) == len(metrics)
    assert not any("0x" in metric.name for metric in metrics)


class Vandal(Ridge):
    calls = 0

    def predict(self, X):
        Vandal.calls += 1
        predicted = super().predict(X)
        X[:] = 0
        return predicted


def squared_error(model, X, y):
    assert type(model) is Vandal
    return -np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("scoring", ["r2", "neg_median_absolute_error", squared_error, None])
def test_a_model_predicts_once_and_may_overwrite_its_rows(scoring):
    rows = problem("regression")[2]
    model, metric = Vandal().fit(rows.X, rows.y), Scoring(scoring)
    before = Vandal.calls
    reading = guess(metric, Trial(model, rows))
    assert Vandal.calls == before + 1 or scoring is squared_error  # which calls it itself
    assert reading == guess(metric, Trial(model, rows))
    pair = [Trial(model, rows)] * 2
    assert Plan(metric, *pair).measure(pair).score == 0


@pytest.mark.parametrize("copies", [False, True])
def test_the_jackknifes_deviation_is_near_the_true_one(copies):
    def mean_response(model, X, y):
        return np.mean(model.predict(X.copy() if copies else X))

    values = np.random.default_rng(0).normal(0, 3, 2000)
    trial = Trial(Lookup([0], values), Rows(np.arange(2000), values))
    assert 2.2 < Plan(Scoring(mean_response), trial).measure([trial]).error * 2000**0.5 < 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_rows", [1, 2, 200])
@pytest.mark.parametrize(
    "scoring",
    [
        *("accuracy", "f1", "f1_macro", "balanced_accuracy", "roc_auc", "average_precision"),
        *("neg_brier_score", "neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"),
        *("matthews_corrcoef", "neg_median_absolute_error", "rand_score"),
    ],
)
def test_a_perfect_or_tiny_fold_has_a_positive_tolerance(scoring, n_rows):
    y = 1 - np.arange(n_rows) % 2
    trial = Trial(Lookup([0, 1], y, np.eye(2)[y]), Rows(np.arange(n_rows), y))
    metric = Scoring(scoring)
    value, tolerance, (low, high) = guess(metric, trial)
    is_checkable = math.isfinite(value) and (n_rows > 2 or math.isfinite(high - low))
    assert 0.004 < tolerance < 100 if is_checkable else tolerance == math.inf


def memorised(labels=(0, 1)):
    """A model that is right on every development row, as a deep tree is."""
    y = np.array(labels)[np.minimum(np.arange(200) % 10, len(labels) - 1)]
    return Trial(Lookup(labels, y), Rows(np.arange(200), y))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", [m.precision_score, m.recall_score, m.f1_score])
def test_a_memorising_model_does_not_hide_a_false_declaration(function):
    def rare_class_rate(model, X, y):
        return function(y, model.predict(X), pos_label=0, zero_division=1)

    with pytest.raises(ValueError, match="mean of its values"):
        Plan(Scoring(rare_class_rate, loss_range=(-1, 0)), memorised())
    assert "is false" in Plan(Scoring(rare_class_rate, sensitivity=1), memorised()).reason


def test_a_range_of_negative_scores_is_not_taken_for_one_of_losses():
    metric = Scoring(make_scorer(overshoot, greater_is_better=False), loss_range=(-2, 0))
    model, _, rows = problem("regression")
    with pytest.raises(ValueError, match=r"\(-b, -a\)"):
        score(metric, Trial(model, rows.take(np.arange(20))))
    with pytest.raises(ValueError, match=r"\(-b, -a\)"):
        Plan(metric, memorised())


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model,
        copy.copy,
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
    ],
)
def test_a_scorer_may_change_copy_or_pickle_the_model(change):
    def with_one_neighbour(model, X, y):
        return change(model).set_params(n_neighbors=1).score(X, y)

    rows = problem("binary")[2]
    model = KNeighborsClassifier(25).fit(rows.X, rows.y)
    assert score(Scoring(with_one_neighbour), Trial(model, rows)) == 1


def test_an_outlier_detector_is_scored_as_scikit_learn_does():
    rows = problem("binary")[2]
    model = OneClassSVM().fit(rows.X)
    expected = m.get_scorer("roc_auc")(model, rows.X, rows.y)
    assert score(Scoring("roc_auc"), Trial(model, rows)) == pytest.approx(expected)


def test_an_empty_denominator_gives_the_whole_range_even_if_it_is_defined_as_nan():
    model, rows = memorised().model, memorised().rows
    metric = Scoring(make_scorer(m.precision_score, pos_label=0, zero_division=np.nan))
    evaluation = Plan(metric, Trial(model, rows)).measure(
        [Trial(model, rows.take(np.arange(1, 9)))]
    )
    assert evaluation.bounds(-3.0) == (0, 1)


def test_one_development_class_does_not_make_a_weighted_average_binomial():
    assert "weighted" in Plan(Scoring("precision_weighted"), memorised((1,))).reason


def test_a_scorer_that_edits_its_rows_gets_predictions_for_the_edited_rows():
    def without_first_column(model, X, y):
        X[:, 0] = 0
        return model.score(X, y)

    model, _, rows = problem("binary")
    expected = without_first_column(model, rows.X.copy(), rows.y)
    assert score(Scoring(without_first_column), Trial(model, rows)) == expected
    assert expected != model.score(rows.X, rows.y)


@pytest.mark.parametrize(
    ("scoring", "y", "predicted", "message"),
    [
        ("f1", [0, 1, 2], [0, 1, 1], "multiclass"),
        ("f1", ["a", "b", "b"], ["a", "b", "b"], "pos_label"),
    ],
)
def test_what_scikit_learn_refuses_on_a_fold_is_refused(scoring, y, predicted, message):
    trial = Trial(Lookup(y[:2], predicted), Rows(np.arange(3), np.array(y)))
    with pytest.raises(ValueError, match=message):
        guess(Scoring(scoring), trial)
