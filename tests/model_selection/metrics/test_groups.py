"""Groups and weights: what max_weight means, and coverage when sizes are skewed."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as m

from skholdout import GuessAndCheckScorer
from skholdout._metrics._catalogue import find_metric
from skholdout._metrics._predictions import Predictions, Sampling
from skholdout._rows import Rows
from skholdout.model_selection._scoring import Scoring
from tests.ledgers import splitter
from tests.model_selection.metrics.problems import Lookup, Plan, Trial, guess, problem, score

N_GROUPS, LIMIT = 3000, 25
RNG = np.random.default_rng(0)
SIZES = np.ceil(RNG.lognormal(1.2, 1.1, N_GROUPS)).astype(int)
GROUPS, STARTS = np.repeat(np.arange(N_GROUPS), SIZES), np.cumsum(SIZES) - SIZES
Y = 1 * (RNG.random(len(GROUPS)) < RNG.beta(2, 2, N_GROUPS)[GROUPS])
# A group's rows are right or wrong together, and large groups are harder.
ERROR_RATES = RNG.beta(0.3 + 0.02 * np.minimum(SIZES, 40), 1)[GROUPS]
PREDICTED = [Y ^ (RNG.random(len(Y)) < share * ERROR_RATES) for share in (0.8, 1)]
CAPPED = np.minimum(1, LIMIT / SIZES)[GROUPS]


def sample_of(chosen):
    rows = np.concatenate([np.arange(STARTS[g], STARTS[g] + SIZES[g]) for g in chosen])
    return rows, np.repeat(np.arange(len(chosen)), SIZES[chosen])


def grouped_trial(predicted=PREDICTED[0]):
    return Trial(Lookup([0, 1], predicted), Rows(np.arange(len(Y)), Y, GROUPS))


@pytest.mark.parametrize(
    ("function", "n_models", "n_draws"),
    [
        ("accuracy_score", 1, 60),
        *(
            pytest.param(function, n_models, 300, marks=pytest.mark.slow)
            for function in ("accuracy_score", "f1_score")
            for n_models in (1, 2)
        ),
    ],
)
def test_each_end_keeps_its_level_on_skewed_groups(function, n_models, n_draws):
    """Groups are drawn as seal draws them: until the holdout has about so many rows."""
    first, *rest = (getattr(m, function)(Y, p, sample_weight=CAPPED) for p in PREDICTED[:n_models])
    truth, rng = first - sum(rest), np.random.default_rng(1)

    def draw(*, grouped=True):
        order = rng.integers(N_GROUPS, size=2000)
        rows, groups = sample_of(order[: 1 + np.abs(np.cumsum(SIZES[order]) - 5000).argmin()])
        seen = [
            Predictions(Y[rows], p[rows], (0, 1), Sampling((0, 1))) for p in PREDICTED[:n_models]
        ]
        if not grouped:
            return seen
        return [replace(each, groups=groups).capped(LIMIT) for each in seen]

    def misses(grouped):
        metric = find_metric(function, {})
        interval = metric.interval(draw(grouped=grouped))
        assert interval.why_approximate is None
        counts = np.zeros((2, 2), dtype=int)
        for _ in range(n_draws if grouped else 60):
            evaluation = metric.evaluate(draw(grouped=grouped), interval)
            low, high = evaluation.bounds(math.log(0.05))
            doubled = np.array([truth, 2 * truth - evaluation.score])
            counts += np.c_[doubled < low, doubled > high]
        return counts

    real, halved = misses(grouped=True)
    print(f"misses of each end in {n_draws}: {real}; at half the width: {halved}")
    assert real.max() <= stats.binom.ppf(0.999, n_draws, 0.05)
    # Two like models' F1 differs on so few groups that unseen ones set the width.
    if n_draws > 100 and (function, n_models) != ("f1_score", 2):
        assert halved.max() > stats.binom.ppf(0.99, n_draws, 0.05)
    assert n_models == 2 or misses(grouped=False)[0].max() > stats.binom.ppf(0.999, 60, 0.05)


@pytest.mark.parametrize(
    "scoring", ["accuracy", "f1", "precision_macro", "balanced_accuracy", None]
)
def test_a_larger_group_counts_as_max_weight_in_every_score(scoring):
    trial, metric = grouped_trial(), Scoring(scoring, max_weight=LIMIT)
    expected = m.get_scorer(scoring or "accuracy")(
        trial.model, trial.rows.X, Y, sample_weight=CAPPED
    )
    planned = Plan(metric, trial)
    scores = score(metric, trial), guess(metric, trial)[0]
    assert [*scores, planned.measure([trial]).score] == pytest.approx([expected] * 3)
    assert expected != pytest.approx(score(Scoring(scoring), trial), abs=1e-3)
    assert (planned.reason, planned.interval.binomial) == (None, False)
    assert f"{np.mean(SIZES >= LIMIT):.1%} of groups reach" in planned.interval.notes[0]


def test_repeating_the_rows_of_each_group_adds_no_evidence():
    def bounds(times):
        rows = np.repeat(np.arange(500), times)
        trial = Trial(Lookup([0, 1], PREDICTED[0]), Rows(rows, Y[rows], rows))
        planned = Plan(Scoring("accuracy", max_weight=times), trial)
        return planned.measure([trial]).bounds(-3.0)

    assert bounds(8) == pytest.approx(bounds(1))


@pytest.mark.parametrize(
    ("kind", "scoring", "options"),
    [
        ("binary", "accuracy", {}),
        ("binary", "neg_brier_score", {}),
        ("binary", lambda model, X, y: np.mean(model.predict(X) == y), {"loss_range": (-1, 0)}),
        ("multiclass", "jaccard_micro", {}),
        ("multiclass", "recall_weighted", {}),
        ("multiclass", "f1_macro", {}),
        ("multilabel", "f1_micro", {}),
        ("regression", "neg_root_mean_squared_error", {"loss_range": (0, 3)}),
    ],
)
def test_weights_are_capped_and_guaranteed(kind, scoring, options):
    *models, rows = problem(kind)
    weights = np.random.default_rng(0).lognormal(size=len(rows)) * (np.arange(len(rows)) % 9 > 0)
    trials = [Trial(model, Rows(rows.X, rows.y, None, weights)) for model in models]
    reference = m.get_scorer(scoring if isinstance(scoring, str) else "accuracy")
    new, old = (reference(k, rows.X, rows.y, sample_weight=weights.clip(0, 3)) for k in models)
    metric = Scoring(scoring, max_weight=3, **options)
    for chosen, expected in (trials[:1], new), (trials, new - old):
        planned = Plan(metric, *chosen)
        evaluation = planned.measure(chosen)
        low, high = evaluation.bounds(-3.0)
        assert (planned.reason, evaluation.wins_and_losses) == (None, None)
        assert low < evaluation.score == pytest.approx(expected)
        assert 0 < high - evaluation.score < 0.5
    assert "stratif" in Plan(metric, *trials, stratified=True).reason


def test_without_max_weight_the_reason_suggests_one_that_caps_nothing():
    trial = grouped_trial()
    reason = Plan(Scoring("accuracy"), trial).reason
    suggested = float(reason.partition("max_weight=")[2].split()[0])
    assert SIZES.max() <= suggested < 1.1 * SIZES.max()


@pytest.mark.parametrize("scoring", ["roc_auc", "matthews_corrcoef", "rand_score"])
def test_other_metrics_stay_approximate(scoring):
    model, _, rows = problem("binary")
    trial = Trial(model, Rows(rows.X, rows.y, np.arange(len(rows)) // 4))
    assert Plan(Scoring(scoring, max_weight=4), trial).reason


@pytest.mark.parametrize("max_weight", [0, -1, math.inf, "auto"])
def test_max_weight_must_be_a_positive_number(max_weight):
    with pytest.raises(ValueError, match="max_weight must"):
        Scoring("accuracy", max_weight=max_weight)


def test_a_slice_keeps_the_weights_of_the_whole_groups():
    """The slice has two rows of each group. The model is right in the small groups only."""

    def table(first):
        sizes = np.resize([2, 20], 400)
        place = np.concatenate([np.arange(size) for size in sizes])
        X = np.column_stack([np.repeat(sizes == 2, sizes), place < 2]).astype(float)
        return X, np.ones(len(X), int), np.repeat(first + np.arange(400), sizes)

    cv, (X, y, groups) = splitter(), table(0)
    cv.seal(X, y, groups=groups)
    scorer = GuessAndCheckScorer(cv, "accuracy", max_weight=2)
    report = cv.report(
        lambda X: X[:, 0].astype(int), scorer, by=lambda X: X[:, 1] > 0, final=True, trusted=True
    )
    (inside,) = [row for row in report if row.slice == "True"]
    assert inside.guaranteed
    assert 0.7 < inside.low < 2 / (2 + 0.2) < inside.high
