import math

import numpy as np
import pytest

from skholdout import bounds


def test_bit_counts_round_up():
    assert [bounds.above_threshold_bits(k) for k in (1, 2, 3, 4, 1023, 1024)] == [
        1,
        2,
        2,
        3,
        10,
        11,
    ]
    assert bounds.guess_and_check_bits(1000, max_wrong=1, tolerance=0.01) == 10 + 7
    assert bounds.guess_and_check_bits(1000, max_wrong=5, tolerance=1 / 64) == 5 * (10 + 6)
    assert bounds.guess_and_check_bits(1, max_wrong=1, tolerance=3) == 1


def test_widths_match_values_worked_by_hand():
    assert bounds.hoeffding_width(10_000) == pytest.approx(math.sqrt(math.log(40) / 20_000))
    assert bounds.guess_and_check_width(10_000, n_queries=1000, max_wrong=1) == pytest.approx(
        0.01 + math.sqrt((18 * math.log(2) + math.log(20_000)) / 20_000)
    )
    five = bounds.guess_and_check_width(10_000, n_queries=1000, max_wrong=5)
    assert five == pytest.approx(0.0798, abs=1e-4)
    assert bounds.reusable_holdout_width(20_001, n_queries=1000, max_wrong=5) == five
    assert bounds.sample_splitting_width(1000, n_queries=9) == pytest.approx(
        math.sqrt(math.log(360) / 222)
    )
    assert bounds.sample_splitting_width(10, n_queries=11) == math.inf


def test_median_oracle_width_falls_about_as_the_fourth_root():
    small, large = (
        bounds.median_oracle_width(n, n_queries=100, universe_size=16) for n in (10**6, 10**10)
    )
    assert 8 < small / large <= 10


def test_a_subsample_of_the_lemmas_size_usually_agrees_and_a_small_one_does_not():
    rng = np.random.default_rng(0)
    queries = rng.integers(2, size=(2000, 50))
    size = bounds.subsample_size(50, tolerance=0.1)
    assert size == math.ceil(math.log(200) / 0.02)

    def share_that_agree(size):
        means = queries[rng.integers(2000, size=(100, size))].mean(axis=1)
        return np.mean(abs(means - queries.mean(axis=0)).max(axis=1) <= 0.1)

    assert share_that_agree(size) >= 0.5 > share_that_agree(size // 4)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"n_rows": 0}, ValueError),
        ({"n_rows": 10.5}, TypeError),
        ({"n_queries": True}, TypeError),
        ({"max_wrong": 0}, ValueError),
        ({"tolerance": 0}, ValueError),
        ({"tolerance": math.nan}, ValueError),
        ({"confidence_level": 95}, ValueError),
    ],
)
def test_bad_arguments_are_named(change, error):
    with pytest.raises(error, match=next(iter(change))):
        bounds.guess_and_check_width(**{"n_rows": 100, "n_queries": 5, "max_wrong": 1, **change})
