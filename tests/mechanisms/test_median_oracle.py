import itertools
import math

import numpy as np
import pandas as pd
import pytest

from examples.plot_median_oracle import adversarial_run
from skholdout.mechanisms import CountingQuery, MedianOracle, StatisticalQuery
from skholdout.mechanisms._median_oracle import VersionSpace


def test_the_version_space_is_every_multiset_once():
    multisets = itertools.combinations_with_replacement(range(4), 5)
    expected = sorted(np.bincount(rows, minlength=4).tolist() for rows in multisets)
    assert sorted((VersionSpace.of_multisets(4, 5).candidates * 5).round().tolist()) == expected


def worst_queries(oracle, truth, n_queries, rng):
    """Yield the queries on which the oracle's own next guess is farthest from the holdout."""
    for _ in range(n_queries):
        options = np.vstack([rng.random((6, len(truth))) < 0.5, rng.random((6, len(truth)))])
        errors = np.array([abs(oracle._guesser.guess(query) - query @ truth) for query in options])
        # A guess that is only just wrong teaches the oracle least.
        barely_wrong = np.where(errors > oracle._tolerance, errors, np.inf)
        yield options[barely_wrong.argmin()]


@pytest.mark.parametrize(
    ("n_rows", "universe_size", "tolerance"), [(500, 2, 0.02), (500, 3, 0.2), (12, 4, 0.01)]
)
def test_each_mistake_halves_the_version_space_and_never_empties_it(
    n_rows, universe_size, tolerance
):
    mistakes = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rows = rng.choice(universe_size, n_rows, p=rng.dirichlet(np.full(universe_size, 0.4)))
        universe = np.arange(universe_size)
        oracle = MedianOracle(rows, universe=universe, n_queries=15, tolerance=tolerance)
        first = oracle.n_candidates
        truth = np.bincount(rows, minlength=universe_size) / n_rows
        for query in worst_queries(oracle, truth, 15, rng):
            before = oracle.n_candidates
            answer = oracle.ask(StatisticalQuery(query.__getitem__))
            assert abs(answer.value - query @ truth) <= tolerance + 1e-9
            assert 1 <= oracle.n_candidates <= before / (2 if answer.wrong else 1)
        mistakes.append(oracle.status().n_wrong)
        assert mistakes[-1] <= oracle.mistake_bound == int(math.log2(first))
    assert max(mistakes) >= 2


def test_each_mistake_lowers_the_relative_entropy_of_multiplicative_weights():
    rng = np.random.default_rng(0)
    rows = rng.choice([3, 11], 400)
    oracle = MedianOracle(
        rows, universe=np.arange(16), method="multiplicative_weights", tolerance=0.05
    )
    truth = np.bincount(rows, minlength=16) / 400
    for query in worst_queries(oracle, truth, 150, rng):
        before = truth @ np.log(oracle._guesser.weights)
        if oracle.ask(StatisticalQuery(query.__getitem__)).wrong:
            assert truth @ np.log(oracle._guesser.weights) - before >= 2 * 0.05**2
    assert 20 < oracle.status().n_wrong <= oracle.mistake_bound == int(math.log(16) / 0.005)


def test_the_gallerys_adversary_forces_mistakes_within_the_bound():
    rows = np.repeat([0, 1, 2], [31, 12, 7])
    oracle, wrong, candidates = adversarial_run(rows, 3, 0, n_queries=30, tolerance=0.02)
    assert 2 <= wrong[-1] <= oracle.mistake_bound
    assert candidates == sorted(candidates, reverse=True)


def test_rows_outside_the_universe_still_get_accurate_answers():
    oracle = MedianOracle(np.full(100, 7), universe=[0, 1], n_queries=3, tolerance=0.1)
    for _ in range(3):
        assert oracle.ask(CountingQuery(lambda rows: rows == 7)).value >= 0.9
    assert oracle.n_candidates > 0


def test_frames_and_ranges():
    universe = pd.DataFrame(itertools.product(range(20, 70), "ab"), columns=["age", "town"])
    rows = universe[universe.age < 30].sample(5000, replace=True, random_state=0)
    oracle = MedianOracle(rows, universe=universe, method="multiplicative_weights", tolerance=0.05)
    age = StatisticalQuery(lambda table: table.age, value_range=(20, 70))
    answers = [oracle.ask(age) for _ in range(60)]
    assert all(abs(answer.value - rows.age.mean()) <= 2.5 for answer in answers)
    assert answers[0].wrong
    assert not answers[-1].wrong


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"universe": np.arange(10**5), "n_queries": 10**6}, "multiplicative_weights"),
        ({"n_queries": 10, "tolerance": 1e-6}, "multiplicative_weights"),
        ({}, "needs n_queries"),
        ({"method": "median"}, "method must be"),
        ({"n_queries": 10, "tolerance": 2}, "share of the range"),
        ({"n_queries": 10, "universe": [0]}, "at least 2"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        MedianOracle(np.zeros(10_000), **{"universe": np.arange(3), **options})


def test_only_statistical_queries_are_taken():
    with pytest.raises(TypeError, match="StatisticalQuery"):
        MedianOracle(np.zeros(100), universe=[0, 1], n_queries=5).ask(np.mean)
