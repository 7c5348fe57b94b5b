"""The counting and coverage claims, against enumeration and known populations."""

import contextlib
import itertools
import math
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from examples.plot_leaderboard import attack_guess_and_check, attack_plain_board
from skholdout import bounds
from skholdout.accounting import Transcript
from skholdout.exceptions import HoldoutHaltedError, HoldoutScoringError
from skholdout.mechanisms import CountingQuery, GuessAndCheck, StatisticalQuery
from tests.mechanisms.cases import CASES

N_QUERIES = 5
DATASETS = [np.array(rows) for rows in itertools.combinations_with_replacement(range(3), 6)]

THEOREM_BITS = {
    "GuessAndCheck": bounds.guess_and_check_bits(N_QUERIES, max_wrong=3, tolerance=0.1),
    "ReusableHoldout": bounds.guess_and_check_bits(N_QUERIES, max_wrong=3, tolerance=0.1),
    "OneWrongGuess": bounds.guess_and_check_bits(N_QUERIES, max_wrong=1, tolerance=0.1),
    "AboveThreshold": bounds.above_threshold_bits(N_QUERIES),
    "TruncatedEstimator": 2 * N_QUERIES,
}


def analyst_generator(seed, seen):
    """All of an analyst's choices are a function of what it has seen."""
    return np.random.default_rng([seed, zlib.crc32(repr(seen).encode())])


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6))
def test_transcripts_over_all_small_datasets(name, seed):
    weights = {}
    for rows in DATASETS:
        mechanism, ask = CASES[name](rows)
        seen = ()
        with contextlib.suppress(HoldoutHaltedError):
            for _ in range(N_QUERIES):
                values = analyst_generator(seed, seen).choice([0, 0.3, 1], 3)
                answer = ask(StatisticalQuery(values.__getitem__))
                seen += ((answer.value, answer.wrong),)
        weight = 2 ** -mechanism.status().bits
        # The price may depend on nothing but what was shown.
        assert weights.setdefault(seen, weight) == weight
    assert math.fsum(weights.values()) <= 1
    if name in THEOREM_BITS:
        assert len(weights) <= 2 ** THEOREM_BITS[name]


@pytest.mark.parametrize(("max_wrong", "tolerance"), [(1, 0.5), (1, 0.25), (1, 0.07), (2, 0.25)])
def test_the_count_holds_where_it_binds(max_wrong, tolerance):
    """Each query reads another column, so the datasets reach every transcript there is."""
    transcripts = set()
    for values in itertools.product(np.linspace(0, 1, 9), repeat=3):
        mechanism = GuessAndCheck(np.array([values]), tolerance=tolerance, max_wrong=max_wrong)
        with contextlib.suppress(HoldoutHaltedError):
            mechanism.ask(lambda rows: rows[0], [0.3, 0.3, 0.3])
        transcripts.add((tuple(mechanism.history()["answer"]), mechanism.status().bits))
    limit = 2 ** bounds.guess_and_check_bits(3, max_wrong=max_wrong, tolerance=tolerance)
    assert limit / 20 < len(transcripts) <= limit
    assert sum(2**-bits for _, bits in transcripts) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_levels_of_all_possible_statements_sum_to_at_most_the_error_rate(seed):
    """Vectors of any length, some cut short by a halt or a failure, share one budget."""
    levels = {}

    class Watched(StatisticalQuery):
        def _interval(self, lowest, highest, n_rows, log_delta):
            levels[seen] = size * math.exp(log_delta)
            return super()._interval(lowest, highest, n_rows, log_delta)

    for rows in DATASETS:
        account, seen = rows, ()
        for _ in range(6):
            rng = analyst_generator(seed, seen)
            size = int(rng.integers(1, 5))
            values = rng.choice([0, 0.5, 1, np.nan], (3, size), p=[0.2, 0.57, 0.2, 0.03])
            n_wrong = sum(sum(wrong) for _, wrong in seen)
            mechanism = GuessAndCheck(account, tolerance=0.2, max_wrong=n_wrong + 1)
            account = mechanism.accountant
            with contextlib.suppress(HoldoutHaltedError, HoldoutScoringError):
                mechanism.ask(Watched(values.__getitem__), np.full(size, 0.5))
            history = mechanism.history()
            last = history["call"] == history["call"][-1]
            seen += ((repr(history["answer"][last]), tuple(history["wrong"][last].tolist())),)
    assert len(levels) > 15
    assert 0.025 <= math.fsum(levels.values()) <= 0.05


def share_that_miss(attack):
    misses = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        labels, submissions = rng.random(1000) < 0.5, rng.random((1000, 300)) < 0.5
        _, (_, low, high) = attack(labels, submissions)
        misses.append(not low <= 0.5 <= high)
    return np.mean(misses)


def test_intervals_survive_an_attack_only_with_the_accounting(monkeypatch):
    def attack(labels, submissions):
        return attack_guess_and_check(labels, submissions, tolerance=0.01)

    assert share_that_miss(attack_plain_board) > 0.9
    assert share_that_miss(attack) <= 0.05
    monkeypatch.setattr(Transcript, "log_weight", 0.0)
    assert share_that_miss(attack) > 0.9


def test_a_long_vector_is_covered_as_a_whole_only_with_its_union_bound(monkeypatch):
    def chance_that_any_of_301_coins_is_missed():
        # Column j has j heads, so the answers are the intervals of every possible outcome.
        heads = np.arange(301)
        mechanism = GuessAndCheck(np.arange(300)[:, None] < heads, tolerance=1e-4, max_wrong=None)
        answer = mechanism.ask(CountingQuery(np.asarray), np.full(301, 0.5))
        missed = binom.pmf(heads, 300, 0.3) @ ((answer.low > 0.3) | (answer.high < 0.3))
        return 1 - (1 - missed) ** 301

    assert 0.01 < chance_that_any_of_301_coins_is_missed() <= 0.05 / 2
    monkeypatch.setattr(Transcript, "log_vector_allowance", lambda self, number, size: 0.0)
    assert chance_that_any_of_301_coins_is_missed() > 0.9
