"""The counting and coverage claims, against enumeration and known populations."""

import bisect
import contextlib
import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from scipy.stats import binom

from examples.plot_leaderboard import attack_guess_and_check, attack_plain_board
from skholdout import bounds
from skholdout.accounting import Wealth
from skholdout.exceptions import HoldoutHaltedError
from skholdout.mechanisms import (
    AboveThreshold,
    Accountant,
    CountingQuery,
    GuessAndCheck,
    Ladder,
    MedianOracle,
    OneWrongGuess,
    ReusableHoldout,
    TruncatedEstimator,
)
from skholdout.mechanisms._accountant import Call

DELTA = 0.1
N_COINS = 6
# A row is a position and a fair coin, as 2 * position + coin.
UNIVERSE = np.arange(2 * N_COINS)
TOSSES = np.array(list(itertools.product([0, 1], repeat=N_COINS)))


def drop_the_weights(monkeypatch):
    monkeypatch.setattr(Wealth, "log_weight", 0.0)


def _guessing(mechanism):
    return lambda query, size: mechanism.ask(query, np.full(size, 0.5))


def _sized(mechanism):
    return lambda query, size: mechanism.ask(query, size=size)


def _plain(mechanism):
    return lambda query, size: mechanism.ask(query)


def _anew(build):
    """For a mechanism that halts at its first wrong guess, make one for each call."""
    return lambda account: lambda query, size: build(account)(query, size)


def _in_turn(*names):
    def build(account):
        asks = itertools.cycle([ASKERS[name](account) for name in names])
        return lambda query, size: next(asks)(query, size)

    return build


ASKERS = {
    "GuessAndCheck": lambda rows: _guessing(GuessAndCheck(rows, tolerance=0.08, max_wrong=None)),
    "OneWrongGuess": _anew(lambda rows: _guessing(OneWrongGuess(rows, tolerance=0.08))),
    "ReusableHoldout": lambda rows: _plain(ReusableHoldout(UNIVERSE, holdout=rows, tolerance=0.08)),
    "AboveThreshold": _anew(lambda rows: _sized(AboveThreshold(rows, threshold=0.1))),
    "TruncatedEstimator": lambda rows: _sized(TruncatedEstimator(rows, bits=3)),
    "MedianOracle": lambda rows: _plain(
        MedianOracle(rows, universe=UNIVERSE, method="multiplicative_weights", tolerance=0.08)
    ),
    "Ladder": lambda rows: _sized(Ladder(rows, step=0.1)),
    "mixed": _in_turn("TruncatedEstimator", "Ladder", "GuessAndCheck", "OneWrongGuess"),
}


def play_mastermind(name, sizes):
    """Return the exact chance of a false interval, and the weight of each transcript.

    The analyst asks for the error rate of tosses that fit all it has been told, and so homes in on
    the holdout. Every true value is one half.
    """
    accounts = [Accountant(UNIVERSE[::2] + toss, confidence_level=1 - DELTA) for toss in TOSSES]
    asks = [ASKERS[name](account) for account in accounts]
    groups, missed = [list(range(len(TOSSES)))], np.zeros(len(TOSSES), dtype=bool)
    for size in sizes:
        parted = defaultdict(list)
        for group in groups:
            tried = TOSSES[np.resize(group, size)].T
            query = CountingQuery(lambda rows, t=tried: t[rows // 2] != rows[:, None] % 2)
            for holdout in group:
                try:
                    answer = asks[holdout](query, size)
                except HoldoutHaltedError as halt:
                    answer = halt.answers
                missed[holdout] |= np.any((answer.low > 0.5) | (answer.high < 0.5))
                parted[group[0], answer.value.tobytes(), answer.wrong.tobytes()].append(holdout)
        groups = list(parted.values())
    return missed.mean(), [{2 ** -accounts[h].status().bits for h in group} for group in groups]


@pytest.mark.parametrize("name", ASKERS)
def test_the_exact_chance_of_a_false_interval_needs_the_weights(name, monkeypatch):
    sizes = [1] * 12 if name == "AboveThreshold" else [2, 1, 1, 1]
    chance, weights = play_mastermind(name, sizes)
    assert chance <= DELTA
    # The price may depend on nothing but what was shown.
    assert all(len(weight) == 1 for weight in weights)
    assert math.fsum(weight.pop() for weight in weights) <= 1
    drop_the_weights(monkeypatch)
    assert play_mastermind(name, sizes)[0] > DELTA


def chance_of_confirming_a_falsehood(ask):
    """Return the exact chance for the guess that is likeliest to be confirmed though false."""
    n_rows, truth = 2000, 0.3

    def answer(heads, aim):
        account = Accountant(np.arange(n_rows) < heads, confidence_level=1 - DELTA)
        with contextlib.suppress(HoldoutHaltedError):
            return ask(account, aim / n_rows)

    # The analyst finds the guess on tables of its own.
    aim = bisect.bisect(range(n_rows), False, 600, key=lambda aim: answer(aim, aim).low > truth)
    counts = np.arange(520, 690)
    answers = [answer(heads, aim) for heads in counts]
    missed = [a is not None and not a.low <= truth <= a.high for a in answers]
    # Every count outside these is taken for a miss.
    return 1 - binom.pmf(counts, n_rows, truth) @ np.logical_not(missed)


HEADS = CountingQuery(np.asarray)


@pytest.mark.parametrize(
    "ask",
    [
        lambda rows, aim: GuessAndCheck(rows, tolerance=0.02).ask(HEADS, aim),
        lambda rows, aim: GuessAndCheck(rows, width=0.05).ask(HEADS, aim),
    ],
    ids=["tolerance", "width"],
)
def test_twice_the_level_would_be_too_much(ask, monkeypatch):
    assert DELTA / 2 < chance_of_confirming_a_falsehood(ask) <= DELTA
    log_level = Call.log_level
    monkeypatch.setattr(Call, "log_level", lambda *args: log_level(*args) + math.log(2))
    assert chance_of_confirming_a_falsehood(ask) > DELTA


@pytest.mark.slow
@pytest.mark.parametrize(("max_wrong", "tolerance"), [(1, 0.5), (1, 0.25), (1, 0.07), (2, 0.25)])
def test_the_count_holds_where_it_binds(max_wrong, tolerance):
    """Each query reads another column, so the datasets reach every transcript there is."""
    transcripts = set()
    for values in itertools.product(np.linspace(0, 1, 7), repeat=3):
        mechanism = GuessAndCheck(np.array([values]), tolerance=tolerance, max_wrong=max_wrong)
        with contextlib.suppress(HoldoutHaltedError):
            mechanism.ask(lambda rows: rows[0], [0.3, 0.3, 0.3])
        transcripts.add((tuple(mechanism.history()["answer"]), mechanism.status().bits))
    limit = 2 ** bounds.guess_and_check_bits(3, max_wrong=max_wrong, tolerance=tolerance)
    assert limit / 20 < len(transcripts) <= limit
    assert sum(2**-bits for _, bits in transcripts) <= 1


def share_that_miss(attack):
    misses = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        labels, submissions = rng.random(1000) < 0.5, rng.random((1000, 300)) < 0.5
        _, (_, low, high) = attack(labels, submissions)
        misses.append(not low <= 0.5 <= high)
    return np.mean(misses)


def test_intervals_survive_the_majority_vote_only_with_the_weights(monkeypatch):
    def attack(labels, submissions):
        return attack_guess_and_check(labels, submissions, tolerance=0.01)

    assert share_that_miss(attack_plain_board) > 0.9
    assert share_that_miss(attack) <= 0.05
    drop_the_weights(monkeypatch)
    assert share_that_miss(attack) > 0.9


def test_a_long_vector_of_wrong_guesses_is_covered_as_a_whole():
    # Column j has j heads, so the answers are the intervals of every possible outcome.
    heads = np.arange(301)
    mechanism = GuessAndCheck(np.arange(300)[:, None] < heads, tolerance=1e-4, max_wrong=None)
    answer = mechanism.ask(CountingQuery(np.asarray), np.full(301, 0.5))
    missed = binom.pmf(heads, 300, 0.3) @ ((answer.low > 0.3) | (answer.high < 0.3))
    # The first call spends a quarter of the error rate.
    assert 0.05 / 8 < 1 - (1 - missed) ** 301 <= 0.05 / 4
