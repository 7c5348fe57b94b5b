import pytest
from scipy.stats import binomtest

from examples.plot_interval_width import N_ROWS, tolerance_for, widest_answer
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, bounds
from tests.model_selection.studies import table, tree_search


@pytest.mark.parametrize("n_wrong", [0, 1, 6])
def test_planned_width_bounds_a_real_run_closely(n_wrong):
    planned = bounds.answer_width(
        N_ROWS, n_queries=60, n_wrong=n_wrong, tolerance=tolerance_for(n_wrong)
    )
    assert 0.98 * planned < widest_answer(60, n_wrong) <= planned


def test_a_certificate_of_an_unused_holdout_is_binomial_at_its_share():
    low, high = binomtest(850, 1000).proportion_ci(1 - 0.05 * 0.4)
    planned = bounds.certificate_width(1000, n_queries=0, accuracy=0.85)
    assert planned == pytest.approx(1.07 * (high - low) / 2)  # rounding adds 7%


def test_more_and_larger_wrong_guesses_widen():
    widths = [
        bounds.certificate_width(10_000, n_queries=1000, n_wrong=n_wrong, steps=steps)
        for n_wrong, steps in [(0, 1), (1, 1), (5, 1), (5, 4), (20, 4)]
    ]
    assert widths == sorted(set(widths))


@pytest.mark.parametrize(
    ("statement", "width_at", "option"),
    [
        ("certificate", bounds.certificate_width, {"accuracy": 0.9}),
        ("answer", bounds.answer_width, {"tolerance": 0.004}),
    ],
)
def test_holdout_size_is_just_enough(statement, width_at, option):
    plan = {"n_queries": 500, "n_wrong": 3, **option}
    size = bounds.holdout_size(0.02, statement=statement, **plan)
    assert width_at(size, **plan) <= 0.02 < width_at(size - 1, **plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_wrong": 11}, "at most n_queries"),
        ({"statement": "answer", "tolerance": 0.1}, "exceed the tolerance"),
        ({"tolerance": 0.01}, "no tolerance"),
        ({"statement": "other"}, "statement must be"),
        ({"accuracy": 85}, "accuracy"),
    ],
)
def test_impossible_plans_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bounds.holdout_size(0.1, n_queries=10, **options)


def test_the_planned_size_gives_a_real_certificate_of_the_wanted_width():
    size = bounds.holdout_size(0.02, n_queries=5, accuracy=0.85)
    X, y = table(size, seed=1)
    cv = ReusableHoldoutCV()
    scorer = GuessAndCheckScorer(cv)
    search = tree_search(cv, scorer, [1]).fit(*cv.seal(*table(2000), holdout=(X, y)))
    certificate = scorer.certify(search)
    assert certificate.high - certificate.low == pytest.approx(0.04, rel=0.03)
