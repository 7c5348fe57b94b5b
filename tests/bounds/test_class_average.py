import itertools
import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy import stats

from skholdout.bounds._class_average import _mean_log_estimate, class_average_interval

TILTS = np.array([0.3, 1.0, 4.0])
CONFUSION = np.array([[0.5, 0.08, 0.02], [0.1, 0.15, 0.05], [0.0, 0.06, 0.04]])


@cache
def log_estimate(wins, halve, losses):
    return _mean_log_estimate(wins, halve, losses, TILTS)


def test_the_estimate_is_unbiased_for_the_truncated_series():
    mean = sum(
        stats.binom.pmf(k, 9, 0.3) * np.exp(log_estimate(k, False, 9 - k)) for k in range(10)
    )
    assert mean == pytest.approx(sum((0.3 * TILTS) ** j / math.factorial(j) for j in range(10)))


def mean_wealth(halve_hits, upper):
    """The expected evidence against the true F1 or Jaccard scores, over all tables of 5 rows."""
    total = np.zeros(len(TILTS))
    for cells in itertools.combinations_with_replacement(np.flatnonzero(CONFUSION), 5):
        table = np.bincount(cells, minlength=9).reshape(3, 3)
        orders = math.factorial(5) / math.prod(map(math.factorial, Counter(cells).values()))
        sides = [
            (np.diag(table), halve_hits),
            (table.sum(0) + table.sum(1) - 2 * np.diag(table), True),
        ]
        (wins, halve_wins), (losses, halve_losses) = sides[::-1] if upper else sides
        evidence = sum(
            log_estimate(int(won), halve_wins, lost / (1 + halve_losses))
            for won, lost in zip(wins, losses, strict=True)
        )
        total += orders * CONFUSION.ravel()[list(cells)].prod() * np.exp(evidence)
    hits = np.diag(CONFUSION)
    misses = CONFUSION.sum(0) + CONFUSION.sum(1) - 2 * hits
    rates = hits / (hits + (misses if halve_hits else misses / 2))
    return total / np.exp(TILTS * np.sum(1 - rates if upper else rates))


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("halve_hits", [False, True])
def test_shared_errors_give_evidence_whose_mean_is_at_most_one(halve_hits, upper):
    assert (mean_wealth(halve_hits, upper) <= 1).all()


def test_two_rare_classes_are_covered_by_enumeration():
    sizes = np.array([4.0, 12.0])
    hits = np.array(list(itertools.product(range(5), range(13))), dtype=float)

    def worst_miss_rate(log_delta):
        low, high = np.transpose(
            [class_average_interval(h, sizes - h, log_delta, planned_sizes=sizes) for h in hits]
        )
        rates = np.array(list(itertools.product(np.linspace(0, 1, 21), repeat=2)))[:, None]
        chances = stats.binom.pmf(hits, sizes, rates).prod(axis=2)
        truth = rates.mean(axis=2)
        return (chances * ((truth < low) | (truth > high))).sum(axis=1).max()

    assert worst_miss_rate(math.log(0.05)) <= 0.05 < worst_miss_rate(math.log(0.95))


def test_many_classes_cost_no_more_than_their_standard_error():
    sizes = np.full(50, 200.0)
    low, high = class_average_interval(
        0.8 * sizes, 0.2 * sizes, math.log(0.05), planned_sizes=sizes
    )
    assert low < 0.8 < high < low + 2 * 2.9 * math.sqrt(0.16 / sizes.sum())


def test_an_empty_class_may_have_any_rate():
    hits, misses = np.array([5000.0, 0]), np.zeros(2)
    low, high = class_average_interval(hits, misses, math.log(0.05), planned_sizes=hits)
    assert 0.49 < low < 0.5
    assert high == 1
