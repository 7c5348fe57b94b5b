import itertools
import math
from functools import reduce

import numpy as np
import pytest

from skholdout.accounting import (
    log_grid_symbol,
    log_least_likely_pattern,
    log_sizes,
    log_wrong_symbol,
)
from skholdout.accounting._code import Pattern


def patterns(length):
    for flags in itertools.product([False, True], repeat=length):
        yield flags, reduce(Pattern.after, flags, Pattern())


@pytest.mark.parametrize("length", range(11))
def test_all_patterns_of_a_length_sum_to_one(length):
    total = math.fsum(math.exp(pattern.log_probability) for _, pattern in patterns(length))
    assert total == pytest.approx(1, abs=1e-12)


def test_a_pattern_shares_its_probability_between_its_two_continuations():
    long_ones = [Pattern(10**6), Pattern(10**6, 30, 29, 4, True)]
    for pattern in [pattern for _, pattern in patterns(7)] + long_ones:
        steps = [pattern.after(wrong).log_probability - pattern.log_probability for wrong in (0, 1)]
        assert np.exp(steps).sum() == pytest.approx(1, abs=1e-8)


def test_never_being_wrong_costs_less_than_half_a_bit():
    assert Pattern(10**9).log_probability > -0.5 * math.log(2)


def test_a_run_of_guesses_counts_like_its_members():
    for flags, pattern in patterns(6):
        for cut in range(7):
            head, tail = np.array(flags[:cut], dtype=bool), np.array(flags[cut:], dtype=bool)
            assert Pattern().after_all(head).after_all(tail) == pattern


def test_wrong_symbols_sum_to_at_most_one():
    symbols = [None, *range(1, 20_001), *range(-20_000, 0)]
    assert 0.9999 < math.fsum(math.exp(log_wrong_symbol(symbol)) for symbol in symbols) <= 1


@pytest.mark.parametrize("scale", [1e-6, 0.05, 0.4, 1, 3.7, 150])
def test_grid_symbols_sum_to_at_most_one(scale):
    reach = 4000
    inside = math.fsum(math.exp(log_grid_symbol(z, scale)) for z in range(-reach, reach + 1))
    # Far out the probabilities telescope, so those beyond the reach sum to this.
    beyond = 2 * math.exp(log_grid_symbol(reach + 1, scale)) * (reach + 2)
    assert 0.999 < inside + beyond <= 1 + 1e-12


def test_huge_symbols_have_a_finite_price():
    assert -2000 < log_wrong_symbol(10**300) < log_wrong_symbol(10**6)
    assert -2000 < log_grid_symbol(-(10**300), 1.0) < log_grid_symbol(10**6, 1.0)


def test_sizes_match_their_formula():
    assert log_sizes(np.array([1.0, -1.0, 3.0])) == pytest.approx(math.log(1 / 4 / 4 / 24))


@pytest.mark.parametrize("length", [0, 1, 2, 5, 9])
def test_least_likely_pattern_matches_enumeration(length):
    for n_wrong in range(length + 1):
        least = min(p.log_probability for flags, p in patterns(length) if sum(flags) == n_wrong)
        assert log_least_likely_pattern(length, n_wrong) == pytest.approx(least)
