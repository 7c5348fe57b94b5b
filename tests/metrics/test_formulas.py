"""Each metric of the catalogue against scikit-learn's function, and which are guaranteed."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from skholdout._metrics._catalogue import _BUILDERS, find_metric, known_range
from skholdout._metrics._opaque import Opaque
from skholdout._metrics._predictions import Need
from skholdout._metrics._row_means import Graded
from tests.metrics.problems import N_ROWS, metric_of, predictions, seen_by

RATES = ("recall_score", "precision_score", "f1_score", "jaccard_score")

GUARANTEED = [
    *(("binary", name, {}) for name in (*RATES, "accuracy_score", "zero_one_loss")),
    *(("binary", name, {}) for name in ("roc_auc_score", "brier_score_loss", "hamming_loss")),
    *(("strings", name, {}) for name in ("accuracy_score", "balanced_accuracy_score")),
    *(
        (target, rate, {"average": average})
        for target in ("strings", "multiclass", "multilabel")
        for rate in RATES
        for average in ("micro", "macro")
    ),
    *(("multilabel", rate, {"average": "samples"}) for rate in RATES),
    *(("multilabel", name, {}) for name in ("accuracy_score", "hamming_loss", "roc_auc_score")),
    *(("multiclass", "roc_auc_score", {"multi_class": how}) for how in ("ovr", "ovo")),
    *(("multiclass", "top_k_accuracy_score", {"k": k}) for k in (1, 2, 3)),
    ("multilabel", "f1_score", {"average": "macro", "labels": [0, 2]}),
    ("binary", "recall_score", {"pos_label": 0}),
    ("binary", "top_k_accuracy_score", {"k": 1}),
    ("strings", "roc_auc_score", {}),
    ("strings", "f1_score", {"pos_label": "ant"}),
    ("strings", "precision_score", {"pos_label": "bee", "zero_division": 1}),
    ("strings", "brier_score_loss", {"pos_label": "ant"}),
    ("multiclass", "recall_score", {"average": "weighted"}),
    ("multiclass", "f1_score", {"average": "micro", "labels": ["dog", "ant"]}),
    ("multiclass", "jaccard_score", {"average": "micro", "labels": ("dog", "ant")}),
    ("multiclass", "recall_score", {"average": "macro", "labels": np.array(["bee", "cat"])}),
    ("multiclass", "f1_score", {"average": "macro", "labels": pd.Index(["bee", "cat"])}),
    ("multiclass", "f1_score", {"average": "macro", "labels": pd.Series(["bee", "cat"], [7, 3])}),
    ("multiclass", "precision_score", {"average": "macro", "zero_division": np.nan}),
    ("multiclass", "balanced_accuracy_score", {"adjusted": True}),
]
LOSSES = [
    *((target, "log_loss", {}) for target in ("binary", "strings", "multiclass")),
    *(("regression", name, {}) for name in _BUILDERS if "mean_" in name),
    ("regression", "mean_pinball_loss", {"alpha": 0.9}),
    ("two outputs", "mean_squared_error", {}),
]
APPROXIMATE = [
    *(
        (target, name, {})
        for target in ("regression", "two outputs")
        for name in ("r2_score", "explained_variance_score")
    ),
    ("binary", "average_precision_score", {}),
    ("strings", "average_precision_score", {"pos_label": "ant"}),
    ("multiclass", "f1_score", {"average": "weighted"}),
    *((target, "matthews_corrcoef", {}) for target in ("binary", "multiclass")),
    ("multilabel", "precision_score", {"average": "weighted"}),
]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


def cases(listed):
    return pytest.mark.parametrize(("target", "function", "options"), listed, ids=str)


def reference(function, options, seen):
    output = seen.output
    if seen.y.ndim == 1 and output.ndim == 2 and output.shape[1] == 2:
        output = output[:, seen.classes.index(options.get("pos_label", seen.classes[1]))]
    weights = {} if seen.sample_weight is None else {"sample_weight": seen.sample_weight}
    return getattr(metrics, function)(seen.y, output, **options, **weights)


def test_every_function_of_the_catalogue_is_compared():
    assert {case[1] for case in GUARANTEED + LOSSES + APPROXIMATE} == set(_BUILDERS)


@cases(GUARANTEED + LOSSES + APPROXIMATE)
def test_scores_are_scikit_learns_and_lie_in_their_intervals(target, function, options):
    sign = -1 if (target, function) in [case[:2] for case in LOSSES] else 1
    metric = pickle.loads(pickle.dumps(metric_of(function, sign, **options)))
    new, old = seen_by(metric, target), seen_by(metric, target, skill=0.7)
    own, other = (sign * reference(function, options, seen) for seen in (new, old))
    assert metric.covers(new.y.ndim, new.sampling.classes)
    assert metric.score(new) == pytest.approx(own, rel=1e-12)
    assert metric.guess(new, N_ROWS)[0] == metric.score(new)
    assert 0 < metric.guess(new, N_ROWS)[1] < math.inf
    is_guaranteed = any(case[2] is options for case in GUARANTEED)
    for models, truth in ([new], own), ([new, old], own - other):
        interval = metric.interval(models)
        assert (interval.why_approximate is None) == is_guaranteed
        evaluation = metric.evaluate(models, interval)
        assert evaluation.score == pytest.approx(truth)
        (low, high), (lower, higher) = evaluation.bounds(-3.0), evaluation.bounds(-1e5)
        lowest, highest = metric.score_range(len(models))
        assert lowest <= lower <= low < truth < high <= higher <= highest
        assert math.isfinite(higher - lower)


@cases([case for case in GUARANTEED + LOSSES + APPROXIMATE if "ovo" not in str(case)])
def test_influence_is_the_slope_of_scikit_learns_weighted_score(target, function, options):
    rng, metric = np.random.default_rng(1), metric_of(function, **options)
    weights, nudge = rng.uniform(0.5, 2, N_ROWS), 1e-6 * rng.normal(size=N_ROWS)
    seen, nudged = (seen_by(metric, target, weights=weights * by) for by in (1, 1 + nudge))
    start, moved = reference(function, options, seen), reference(function, options, nudged)
    assert metric.score(seen) == pytest.approx(start, rel=1e-12)
    # The slope of a root is deliberately a little flatter.
    predicted = metric.linearise(seen, None).influence @ nudge
    assert predicted == pytest.approx(moved - start, rel=0.01)


@cases(LOSSES)
def test_a_range_that_clips_nothing_keeps_the_score_and_earns_a_guarantee(
    target, function, options
):
    plain = metric_of(function, -1, **options)
    clipped, seen = plain.clipped_to((0, 40)), seen_by(plain, target)
    assert "loss_range" in plain.interval([seen]).why_approximate
    for models in [seen], [seen, seen_by(plain, target, skill=0.7)]:
        interval = clipped.interval(models)
        assert interval.why_approximate is None
        low, high = clipped.evaluate(models, interval).bounds(-3.0)
        assert low < plain.evaluate(models, plain.interval(models)).score < high
    assert clipped.score(seen) == pytest.approx(plain.score(seen))


@pytest.mark.skipif(not hasattr(metrics, "d2_brier_score"), reason="needs a newer scikit-learn")
def test_the_brier_score_of_several_classes_is_guaranteed():
    metric = metric_of("brier_score_loss")
    seen = seen_by(metric, "multiclass")
    assert metric.interval([seen]).why_approximate is None
    assert metric.score(seen) == pytest.approx(reference("brier_score_loss", {}, seen))


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("roc_auc_score", {"max_fpr": 0.5}),
        ("roc_auc_score", {"average": "weighted", "multi_class": "ovr"}),
        ("accuracy_score", {"normalize": False}),
        ("mean_squared_error", {"multioutput": np.array([0.2, 0.8])}),
        ("f1_score", {"average": "macro", "labels": [1, 1, 2]}),
        ("f1_score", {"average": None}),
    ],
)
def test_an_option_that_changes_the_metric_is_not_taken_for_the_plain_one(function, options):
    assert find_metric(function, options) is None


@pytest.mark.parametrize(
    ("target", "function", "options", "kept"),
    [
        ("binary", "recall_score", {}, True),
        ("binary", "roc_auc_score", {}, True),
        ("multiclass", "balanced_accuracy_score", {}, True),
        ("multiclass", "recall_score", {"average": "macro"}, True),
        ("multiclass", "roc_auc_score", {"multi_class": "ovo"}, True),
        *(("binary", name, {}, False) for name in ("accuracy_score", "brier_score_loss")),
        *(("binary", name, {}, False) for name in ("precision_score", "f1_score")),
        ("multiclass", "recall_score", {"average": "micro"}, False),
        ("multiclass", "f1_score", {"average": "macro"}, False),
        ("multiclass", "roc_auc_score", {"multi_class": "ovr"}, False),
        ("multilabel", "recall_score", {"average": "macro"}, False),
    ],
)
def test_stratifying_keeps_only_what_holds_given_the_class_counts(target, function, options, kept):
    metric = metric_of(function, **options)
    seen = seen_by(metric, target, stratified=True)
    for models in [seen], [seen, seen]:
        reason = metric.interval(models).why_approximate
        assert reason is None if kept else "stratify=False" in reason


@pytest.mark.parametrize("function", ["accuracy_score", "recall_score", "roc_auc_score"])
def test_ordered_rows_get_a_reason(function):
    metric = replace(metric_of(function), max_weight=5)
    interval = metric.interval([seen_by(metric, "binary", ordered=True)])
    assert "shuffle" in interval.why_approximate
    assert not interval.binomial


def called(function, **fields):
    def call(seen):
        return getattr(metrics, function)(seen.y, seen.output)

    return Opaque(call, name=function, value_range=known_range(function), **fields)


@pytest.mark.parametrize(
    ("target", "function", "need"),
    [("multiclass", "accuracy_score", "labels"), ("regression", "mean_absolute_error", "numbers")],
)
def test_a_metric_that_is_only_called_has_about_the_error_of_its_formula(target, function, need):
    known, opaque = metric_of(function), called(function, need=Need(need))
    seen = seen_by(known, target)
    opaque.check(seen)
    ours, theirs = (each.evaluate([seen], each.interval([seen])) for each in (known, opaque))
    assert theirs.score == pytest.approx(ours.score) == opaque.guess(seen, N_ROWS)[0]
    assert theirs.error == pytest.approx(ours.error, rel=0.35)
    assert "RowScore" in opaque.interval([seen]).why_approximate


def test_declarations_earn_a_guarantee():
    seen = seen_by(metric_of("accuracy_score"), "binary")
    sensitive = called("accuracy_score", sensitivity=1.0)
    low, high = sensitive.evaluate([seen], sensitive.interval([seen])).bounds(math.log(0.025))
    assert high - low == pytest.approx(2 * math.sqrt(math.log(40) / (2 * N_ROWS)))
    assert "false" in replace(sensitive, sensitivity=0.5).interval([seen]).why_approximate
    clipped = called("zero_one_loss", sign=-1).clipped_to((0, 1))
    few = seen.take(np.arange(40))
    assert clipped.interval([clipped.prepare(few)]).why_approximate is None
    assert clipped.score(clipped.prepare(few)) == pytest.approx(sensitive.score(few) - 1)


def test_a_row_is_graded_once():
    graded = []

    def grade(seen):
        graded.append(len(seen))
        return 1.0 + 4 * (seen.y == seen.output)

    metric = Graded(grade=grade, value_range=(1, 5))
    seen = seen_by(metric, "binary")
    evaluation = metric.evaluate([seen], metric.interval([seen]))
    assert evaluation.bounds(-3.0)[0] < evaluation.score == metric.guess(seen, N_ROWS)[0]
    assert graded == [N_ROWS]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint64, np.float16, bool])
@pytest.mark.parametrize(
    "function",
    [
        *("max_error", "median_absolute_error", "r2_score", "mean_pinball_loss"),
        *("mean_absolute_error", "root_mean_squared_error", "mean_absolute_percentage_error"),
    ],
)
def test_a_loss_on_narrow_numbers_is_that_on_floats(function, dtype):
    y, output = np.array([[1, 0, 120, 1, 0, 7], [0, 1, 3, 100, 0, 8]]).astype(dtype)
    metric = find_metric(function, {}) or called(function, need=Need("numbers"))
    expected = getattr(metrics, function)(y.astype(float), output.astype(float))
    assert metric.score(metric.prepare(predictions(y, output))) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, int, bool])
def test_log_loss_clips_as_scikit_learn_does_for_the_type(dtype):
    y, chances = np.array([0, 1, 2, 2]), np.eye(3, dtype=dtype)[[0, 1, 2, 0]]
    as_given = chances if chances.dtype.kind == "f" else chances.astype(float)
    score = metric_of("log_loss").score(predictions(y, chances))
    assert score == pytest.approx(metrics.log_loss(y, as_given), rel=1e-3)


@pytest.mark.parametrize("invalid", [None, "ERROR", 7, math.nan])
@pytest.mark.parametrize("function", [*RATES, "accuracy_score", "matthews_corrcoef"])
def test_between_two_classes_an_answer_that_is_neither_is_wrong(function, invalid):
    metric = metric_of(function)
    seen, is_invalid = seen_by(metric, "binary"), np.arange(N_ROWS) % 7 == 0
    given = replace(seen, output=np.where(is_invalid, invalid, seen.output.astype(object)))
    wrong = replace(seen, output=np.where(is_invalid, 1 - seen.y, seen.output))
    assert metric.score(given) == pytest.approx(reference(function, {}, wrong))
