"""AboveThreshold and TruncatedEstimator."""

import numpy as np
import pytest

from skholdout.exceptions import HoldoutHaltedError, HoldoutMisuseError
from skholdout.mechanisms import AboveThreshold, SensitiveQuery, TruncatedEstimator

COIN = np.arange(10_000) % 2


def test_above_threshold_halts_at_the_first_query_that_reaches_it():
    mechanism = AboveThreshold(COIN, threshold=0.5)
    below = mechanism.ask(lambda rows: 0.49)
    assert (below.value, below.low) == (False, 0)
    assert 0.5 < below.high < 0.52
    vector = mechanism.ask(lambda rows: [0.1, 0.5, np.nan, 0.9], size=4)
    assert vector.value.tolist() == [False, True]
    assert 0.47 < vector.low[1] < 0.5 < vector.high[1] == 1
    with pytest.raises(HoldoutHaltedError):
        mechanism.ask(lambda rows: 0.1)
    assert (mechanism.status().n_queries, mechanism.status().n_wrong) == (3, 1)


def test_a_threshold_outside_the_range_is_refused():
    with pytest.raises(HoldoutMisuseError, match="threshold=40"):
        AboveThreshold(COIN, threshold=40).ask(np.mean)


def test_truncation_has_exactly_two_to_the_bits_answers():
    values = np.linspace(-1, 3, 1001)
    mechanism = TruncatedEstimator(COIN, bits=3)
    answer = mechanism.ask(SensitiveQuery(lambda rows: values, value_range=(-1, 3)), size=1001)
    np.testing.assert_array_equal(np.unique(answer.value), np.arange(-1, 3, 0.5))
    assert np.all((answer.value <= values) & (values <= answer.value + 0.5))
    assert np.all((answer.low <= values) & (values <= answer.high))
    assert 3003 <= mechanism.status().bits < 3005


def test_default_bits_resolve_one_over_root_n():
    assert TruncatedEstimator(COIN).ask(lambda rows: 0.3).value == 38 / 128


@pytest.mark.parametrize("bits", [0, 31, 2.5])
def test_bad_bits_are_refused(bits):
    with pytest.raises((TypeError, ValueError), match="bits"):
        TruncatedEstimator(COIN, bits=bits)


@pytest.mark.parametrize("size", [0, 10**7 + 1, "3"])
def test_bad_sizes_are_refused(size):
    with pytest.raises((TypeError, ValueError), match="size"):
        TruncatedEstimator(COIN).ask(np.mean, size=size)
