"""Intervals against populations whose true scores scikit-learn computes from every row."""

import itertools
import math
from collections import Counter
from functools import cache, partial

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn import config_context
from sklearn import metrics as m

from skholdout._intervals import binomial_bounds
from skholdout._metrics._metric import average_bounds, subtract_bounds
from skholdout._metrics._row_means import _root_difference
from skholdout._rows import Rows
from skholdout.model_selection._scoring import Scoring
from tests.model_selection.metrics.problems import Lookup, Plan, Trial

SIZE = 1500
LOSS = {"greater_is_better": False}

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def quick_scikit_learn():
    with config_context(skip_parameter_validation=True):
        yield


@cache
def population(kind):
    """Return labels and two models. One class is rare, and probabilities often tie."""
    rng = np.random.default_rng(0)
    if kind == "regression":
        y = rng.lognormal(size=SIZE)
        return y, *(Lookup([0], y * rng.lognormal(0, noise, SIZE)) for noise in (0.4, 0.6))
    if kind == "multilabel":
        # A row's labels are all right or all wrong, so pooling them would overstate the evidence.
        y = 1 * (rng.random((SIZE, 12)) < np.linspace(0.03, 0.9, 12))
        flips = (rng.random((SIZE, 1)) < rate for rate in (0.3, 0.4))
        return y, *(Lookup(np.arange(12), y ^ flip) for flip in flips)
    shares = [0.9, 0.1] if kind == "binary" else [0.55, 0.3, 0.12, 0.03]
    y = rng.choice(len(shares), SIZE, p=shares)
    merits = (
        (skill * np.eye(len(shares))[y] + rng.normal(size=(SIZE, len(shares)))).round()
        for skill in (1.8, 1.2)
    )
    classes = np.arange(len(shares))
    return y, *(Lookup(classes, merit.argmax(axis=1), softmax(merit, axis=1)) for merit in merits)


def rows_at(y, indices):
    return Rows(indices, y[indices])


def true_score(scoring, loss_range, model, y):
    if loss_range is None:
        return m.get_scorer(scoring)(model, np.arange(SIZE), y)
    if scoring == "neg_log_loss":
        return -np.clip(-np.log(model.chances[np.arange(SIZE), y]), *loss_range).mean()
    errors = np.clip(np.abs(y - model.predictions), *loss_range)
    return -math.sqrt(np.mean(errors**2)) if "root" in scoring else -errors.mean()


@cache
def study(kind, scoring, loss_range, n_models):
    """Return the true score, its standard error, and a function from rows to their evaluation."""
    y, *models = population(kind)
    first, *rest = (true_score(scoring, loss_range, model, y) for model in models[:n_models])
    trials = [Trial(model, rows_at(y, np.arange(SIZE))) for model in models[:n_models]]
    planned = Plan(Scoring(scoring, loss_range=loss_range), *trials)
    assert planned.reason is None
    error = planned.measure(trials).error
    return first - sum(rest), error, lambda rows: planned.measure([t.take(rows) for t in trials])


SOME_LABELS = m.make_scorer(m.f1_score, average="micro", labels=[1, 3])
# With each, the most that its width may be, over a normal interval's: alone, and in a pair.
CASES = [
    ("binary", "accuracy", None, 1.3, 1.3),
    ("binary", "recall", None, 1.3, 1.4),
    ("binary", "precision", None, 1.3, 1.7),
    ("binary", "f1", None, 1.3, 1.5),
    ("binary", "balanced_accuracy", None, 1.7, 1.5),
    ("binary", "roc_auc", None, 1.3, 1.5),
    ("binary", "neg_brier_score", None, 1.3, 1.3),
    ("multiclass", "balanced_accuracy", None, 1.6, 2.2),
    ("multiclass", "precision_macro", None, 1.7, 3.0),
    ("multiclass", "f1_macro", None, 1.8, 2.6),
    ("multiclass", "jaccard_macro", None, 1.8, 2.8),
    ("multiclass", "jaccard_micro", None, 1.3, 1.4),
    ("multiclass", "top_k_accuracy", None, 1.3, 1.3),
    ("multiclass", "roc_auc_ovo", None, 3.1, 3.6),
    ("multiclass", "roc_auc_ovr", None, 2.5, 3.1),
    ("multiclass", SOME_LABELS, None, 1.3, 1.4),
    ("multiclass", "neg_log_loss", (0, 3), 1.3, 1.3),
    ("multilabel", "f1_micro", None, 1.3, 1.5),
    ("multilabel", "recall_macro", None, 2.9, 3.1),
    ("multilabel", "f1_samples", None, 1.4, 1.3),
    ("regression", "neg_mean_absolute_error", (0, 4), 1.4, 1.4),
    ("regression", "neg_root_mean_squared_error", (0, 4), 1.3, 2.1),
]
EVERY_CASE = [(*case[:3], n_models, case[2 + n_models]) for case in CASES for n_models in (1, 2)]
every_case = pytest.mark.parametrize(
    ("kind", "scoring", "loss_range", "n_models", "widest"), EVERY_CASE, ids=str
)


@every_case
def test_widths_are_just_above_the_normal_intervals(kind, scoring, loss_range, n_models, widest):
    """Half or twice the width falls outside the band, as do bounds that ignore their level."""
    _, error, measure = study(kind, scoring, loss_range, n_models)
    evaluation = measure(np.arange(SIZE))
    near, far = (np.diff(evaluation.bounds(math.log(alpha)))[0] for alpha in (0.02, 1e-6))
    ratio = near / (2 * stats.norm.isf(0.02) * error)
    assert max(0.85, widest / 1.6) < ratio < widest
    assert 1.5 < far / near < 3.6


@pytest.mark.slow
@every_case
def test_each_end_keeps_its_level(kind, scoring, loss_range, n_models, widest):
    truth, _, measure = study(kind, scoring, loss_range, n_models)
    alpha, n_draws = 0.05, 200 if widest <= 1.5 else 30
    allowed = stats.binom.ppf(0.999, n_draws, alpha)
    misses = np.zeros((2, 2), dtype=int)
    for rows in np.random.default_rng(2).integers(SIZE, size=(n_draws, 1000)):
        evaluation = measure(rows)
        low, high = evaluation.bounds(math.log(alpha))
        # Twice the error is to these bounds what the error is to bounds of half the width.
        doubled = np.array([truth, 2 * truth - evaluation.score])
        misses += np.c_[doubled < low, doubled > high]
    print(f"misses of each end in {n_draws}: {misses[0]}; at half the width: {misses[1]}")
    assert misses[0].max() <= allowed
    assert widest > 1.5 or misses[1].max() > allowed


@pytest.mark.parametrize(("kind", "scoring", "loss_range"), [case[:3] for case in CASES], ids=str)
def test_a_few_rows_get_bounds_that_hold_the_truth(kind, scoring, loss_range):
    for n_models, n_rows in itertools.product([1, 2], [1, 6]):
        truth, _, measure = study(kind, scoring, loss_range, n_models)
        low, high = measure(np.arange(n_rows)).bounds(math.log(0.001))
        assert low <= truth <= high


def error_rates_behind(combine, truths, truth, alpha):
    """Add up, for each end, the levels of the parts' ends whose miss could make it miss."""
    totals = np.zeros(2)
    for wrong, end in itertools.product(range(len(truths)), (0, 1)):
        levels, missed = {}, np.zeros(2, dtype=bool)

        def part(position, slack, log_alpha, levels=levels, wrong=wrong, end=end):
            levels[position] = math.exp(log_alpha)
            low, high = truths[position] + np.array([-1, 1]) * slack[position]
            if position != wrong:
                return low, high
            return (
                (truths[position] + 0.2, high + 0.2)
                if end == 0
                else (low - 0.2, truths[position] - 0.2)
            )

        for slack in itertools.product([1e-9, 0.3], repeat=len(truths)):
            parts = [partial(part, position, slack) for position in range(len(truths))]
            low, high = combine(parts, math.log(alpha))
            missed |= [low > truth, high < truth]
        totals += levels[wrong] * missed
    return totals


@pytest.mark.parametrize(("a", "b"), [(2.0, 1.0), (1.0, 2.0)])
def test_union_bounds_give_each_end_exactly_its_level(a, b):
    for combine, truths, truth in [
        (lambda parts, level: subtract_bounds(*parts, level), [a, b], a - b),
        (average_bounds, [a, b, 3], (a + b + 3) / 3),
        (lambda p, level: _root_difference(p[0], p[1:], level), [a * a - b * b, a, b], a - b),
    ]:
        assert error_rates_behind(combine, truths, truth, 0.1) == pytest.approx([0.1, 0.1])


@pytest.mark.parametrize("scoring", ["accuracy", "recall", "precision", "f1", "jaccard"])
def test_binary_metrics_cover_every_population_by_enumeration(scoring):
    y, model, n_rows = np.array([0, 0, 1, 1]), Lookup([0, 1], [0, 1, 0, 1]), 5
    planned = Plan(Scoring(scoring), Trial(model, rows_at(y, np.arange(4))))
    samples = list(itertools.combinations_with_replacement(range(4), n_rows))
    evaluation = [planned.measure([Trial(model, rows_at(y, np.array(s)))]) for s in samples]
    counts = [[Counter(sample)[cell] for cell in range(4)] for sample in samples]
    populations = np.random.default_rng(0).dirichlet(np.full(4, 0.5), 60)
    chances = np.array([stats.multinomial.pmf(counts, n_rows, p) for p in populations])
    scorer = m.get_scorer(scoring)
    truth = np.array([[scorer(model, np.arange(4), y, sample_weight=p)] for p in populations])

    def worst_miss_rate(alpha):
        low, high = np.transpose([item.bounds(math.log(alpha)) for item in evaluation])
        return max((chances * misses).sum(axis=1).max() for misses in (truth < low, truth > high))

    assert worst_miss_rate(0.1) <= 0.1 < worst_miss_rate(0.3)


def test_pooling_the_labels_of_a_row_would_be_far_too_narrow():
    y, model, _ = population("multilabel")
    trial = Trial(model, rows_at(y, np.arange(SIZE)))
    low, high = Plan(Scoring("recall_micro"), trial).measure([trial]).bounds(-3.0)
    pooled = binomial_bounds(int((y & model.predictions).sum()), int(y.sum()), -3.0)
    assert high - low > 2 * (pooled[1] - pooled[0])


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro", "roc_auc_ovo"])
def test_a_class_that_only_the_holdout_has_is_left_out_of_the_average(scoring):
    y, model, _ = population("multiclass")
    planned = Plan(Scoring(scoring), Trial(model, rows_at(y, np.arange(300))))
    relabelled, everything = np.where(np.arange(SIZE) < 100, 9, y), np.arange(SIZE)
    evaluation = planned.measure([Trial(model, rows_at(relabelled, everything))])
    if scoring == "f1_macro":
        expected = m.f1_score(relabelled, model.predictions, labels=range(4), average="macro")
    else:
        expected = m.get_scorer(scoring)(model, everything[100:], y[100:])
    assert evaluation.score == pytest.approx(expected)
    assert evaluation.bounds(-3.0)[0] < expected < evaluation.bounds(-3.0)[1]


def test_a_third_class_in_the_holdout_is_negative_for_a_binary_metric():
    y, model = np.array([0, 1, 1, 0, 2]), Lookup([0, 1], [0, 1, 1, 1, 1])
    planned = Plan(Scoring("precision"), Trial(model, rows_at(y, np.arange(4))))
    assert planned.measure([Trial(model, rows_at(y, np.arange(5)))]).score == 0.5


def test_a_class_that_the_holdout_lacks_may_have_any_recall():
    y = np.repeat([0, 1, 2], 2000)
    model = Lookup([0, 1, 2], y)
    planned = Plan(Scoring("balanced_accuracy"), Trial(model, rows_at(y, np.arange(6000))))
    evaluation = planned.measure([Trial(model, rows_at(y, np.arange(4000)))])
    assert evaluation.score == 1
    assert 0.65 < evaluation.bounds(-3.0)[0] < 2 / 3


@pytest.mark.parametrize(
    "scoring", ["accuracy", "balanced_accuracy", "recall", "roc_auc", "f1", "jaccard", "precision"]
)
def test_pairing_is_far_narrower_than_subtracting_two_intervals(scoring):
    y, old, _ = population("binary")
    y, chances = np.tile(y, 4), np.tile(old.chances, (4, 1))
    mended = np.where((np.arange(len(y)) % 6 == 0)[:, None], np.eye(2)[y], chances)
    trials = [
        Trial(Lookup([0, 1], p.argmax(axis=1), p), rows_at(y, np.arange(len(y))))
        for p in (mended, chances)
    ]
    metric = Scoring(scoring)
    new, old = (Plan(metric, trial).measure([trial]).bounds(-3.7) for trial in trials)
    low, high = Plan(metric, *trials).measure(trials).bounds(-3.0)
    assert low > max(0, new[0] - old[1])
    assert high - low < 0.6 * (new[1] - new[0] + old[1] - old[0])


@pytest.mark.parametrize(
    "scoring", ["accuracy", "f1_micro", "recall", m.make_scorer(m.zero_one_loss, **LOSS)], ids=str
)
def test_paired_outcomes_of_0_or_1_get_the_exact_sign_test(scoring):
    y = np.arange(300) % 2
    wrong = np.isin(np.arange(300), [1, 3]), (y == 1) & (np.arange(300) > 280)
    trials = [Trial(Lookup([0, 1], y ^ flip), rows_at(y, np.arange(300))) for flip in wrong]
    planned = Plan(Scoring(scoring), *trials)
    evaluation, chance = planned.measure(trials), stats.binomtest(10, 12, alternative="greater")
    assert evaluation.exceeds(0, math.log(chance.pvalue * 1.001))
    assert not evaluation.exceeds(0, math.log(chance.pvalue * 0.999))
    assert not planned.measure(trials[::-1]).exceeds(0, math.log(0.5))
    assert evaluation.exceeds(-0.02, -3.0)
    assert not evaluation.exceeds(0.1, -3.0)


@pytest.mark.parametrize(
    "scoring", ["accuracy", lambda model, X, y: np.mean(model.predict(X) == y)]
)
@pytest.mark.parametrize("dependence", ["grouped", "ordered"])
def test_approximate_intervals_count_repeated_rows_once(scoring, dependence):
    y, model, _ = population("binary")

    def width(indices, groups=None, **sampling):
        trial = Trial(model, Rows(indices, y[indices], groups))
        planned = Plan(Scoring(scoring), trial, **sampling)
        return np.diff(planned.measure([trial]).bounds(-3.7))[0]

    repeated = np.repeat(np.arange(400), 9)
    found = width(repeated, repeated) if dependence == "grouped" else width(repeated, ordered=True)
    right = model.predictions[:400] == y[:400]
    assert 0.65 * 2 * 1.96 * stats.sem(right) < found < 1.35 * width(np.arange(400))
    assert found > 2 * width(repeated)
