"""Small seeded runs of the gallery's experiments."""

import numpy as np
import pytest

from examples.plot_feature_selection import select_features
from examples.plot_interval_width import search_widths, theorem_width, widest_answer
from examples.plot_leaderboard import BOARDS, boost
from examples.plot_queries_answered import METHODS, WIDTH, analyse, split_queries


@pytest.mark.parametrize("signal", [False, True])
def test_feature_selection_fools_only_the_plain_holdout(signal):
    results = select_features(0, 2000, 2000, np.array([20, 100]), signal)
    _, low, _, fresh = results["Plain holdout"]
    assert low[-1] > fresh[-1] + 0.05
    reported, _, _, fresh = results["Thresholdout"]
    assert abs(reported[-1] - fresh[-1]) < 0.06
    _, low, high, fresh = results["ReusableHoldout"]
    assert np.all((low < fresh) & (fresh < high))
    assert (low[0] > 0.5) == signal


def test_boosting_fools_the_plain_board_most():
    runs = [boost(seed, 4000, 400) for seed in range(8)]
    results = {name: np.array([run[name] for run in runs]).T for name in BOARDS}
    score, _, high, fresh = results.pop("Plain board")
    assert score.mean() == pytest.approx(0.427, abs=0.007)
    assert np.all(high < fresh)
    assert results["Ladder, parameter-free"][0].mean() == pytest.approx(0.484, abs=0.01)
    assert np.all(results["GuessAndCheck"][0] == 0.5)
    for _, low, high, _ in results.values():
        assert np.all((low < 0.5) & (high > 0.5))


def test_more_queries_are_answered_than_by_rogers_accounting():
    medians = {}
    for name, (accounting, batched) in METHODS.items():
        runs = [analyse(accounting, seed, 2000, batched) for seed in range(21)]
        assert all(np.all(abs(answers - 0.5) <= WIDTH) for answers in runs)
        medians[name] = np.median([len(answers) for answers in runs])
    theirs = medians.pop("Rogers et al.")
    assert 8 <= theirs <= 14
    assert min(medians.values()) >= 1.15 * theirs
    assert [split_queries(n) for n in (1000, 2000, 4000, 8000)] == [5, 10, 18, 32]


@pytest.mark.parametrize("n_wrong", [0, 5, 20])
def test_answers_are_no_wider_than_theorem_3(n_wrong):
    assert widest_answer(1000, n_wrong) <= theorem_width(1000, n_wrong)


def test_a_real_certificate_is_at_most_half_as_wide_as_theorem_3():
    certificate, answer = search_widths(1000, 5, accuracy=0.85)
    assert certificate <= theorem_width(1000, 5) / 2
    assert answer <= theorem_width(1000, 5)
