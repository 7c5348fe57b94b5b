"""The intervals and the error bound hold, for all queries at once."""

import itertools

import numpy as np
import pytest
from scipy import stats

from skholdout.marginals import MarginalSummary
from skholdout.marginals._inference import Intervals, Literals
from skholdout.marginals._measure import _error_model
from skholdout.marginals._measure._error_model import gaussian_margin, laplace_margin
from tests.marginals.releases import (
    codes_domain,
    dependent_rows,
    every_query,
    fit_complete,
    true_answers,
    true_table,
    with_values,
)


def upper_tail(masses, weights, margin):
    """Return the exact chance that a sum of draws, with whole weights, exceeds the margin."""
    total = np.ones(1)
    for weight in weights:
        spread = np.zeros((len(masses) - 1) * weight + 1)
        spread[::weight] = masses / masses.sum()
        total = np.convolve(total, spread)
    return total[np.arange(len(total)) - len(total) // 2 > margin].sum()


@pytest.mark.parametrize("weights", [[1], [1, 1, 1, 1], [1, 2, 5]])
@pytest.mark.parametrize("scale", [0.4, 3, 20])
def test_margins_hold_against_exact_convolutions(weights, scale):
    support, squares = np.arange(-int(30 * scale), int(30 * scale) + 1), np.sum(np.square(weights))
    gaussian, laplace = np.exp(-((support / scale) ** 2) / 2), np.exp(-np.abs(support) / scale)
    for nats in (3, 12):
        margin = gaussian_margin(squares * scale**2, sum(weights), nats)
        assert upper_tail(gaussian, weights, margin) <= np.exp(-nats)
        if scale == 20:
            assert upper_tail(gaussian, weights, 0.9 * margin) > np.exp(-nats)
        margin = laplace_margin(2 * squares * scale**2, max(weights) * scale, nats)
        assert upper_tail(laplace, weights, margin) <= np.exp(-nats)
        if scale == 20:
            assert upper_tail(laplace, weights, 0.4 * margin) > np.exp(-nats)


def test_the_laplace_margin_is_within_one_percent_of_the_best_tilt():
    tilts = np.r_[np.geomspace(1e-6, 0.5, 2_000), 1 - np.geomspace(1e-6, 0.5, 2_000)]
    for nats, terms in itertools.product([1.4, 5, 20, 100, 1e4], np.geomspace(1, 1e9, 40)):
        best = ((nats - terms * np.log1p(-(tilts**2))) / tilts).min()
        assert 0.9999 <= laplace_margin(2 * terms, 1.0, nats) / best <= 1.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "parameters"),
    [
        ((2, 3, 4), {"degree": 3}),
        ((2, 3, 5), {"degree": 2}),
        ((2, 3, 2), {"degree": 3, "delta": 0}),
        ((3, 4, 3), {"degree": 2, "delta": 0}),
        ((2, 2, 3, 2, 2), {"degree": 3, "delta": 0}),
        ((2, 3, 1), {"degree": 2, "polynomial": "chebyshev"}),
    ],
)
@pytest.mark.parametrize("r", [2, 3])
def test_every_margin_covers_the_weights_that_the_noise_really_has(sizes, parameters, r):
    """Find each draw's weight in each estimate by moving that draw, with no formula of ours."""
    X = dependent_rows(sizes, 20_000)
    summary = fit_complete(
        X, order=3, domain=codes_domain(sizes), n_rows=len(X), **parameters
    ).summary_
    release, model = summary._release, summary._answers(0.95).kept.cells.model
    plan, rows = release.plan, release.noisy_rows
    columns, values, negated = every_query(sizes, 3)
    polynomial = model.polynomial(3, r, plan.degree == 3)

    def estimate(noisy):
        moved = with_values(release, noisy)
        intervals = Intervals(moved, model, Literals(moved, columns, list(values.T)))
        return intervals._by_polynomial(polynomial, dict(enumerate(1.0 - 2 * negated.T))), moved

    (linear, low, high, _), _ = estimate(release.values)
    met = ((X[:2_000, columns] == values) != negated).sum(axis=2)
    mean = np.clip(linear, polynomial.values[met].min(), polynomial.values[met].max())
    weights = []
    for step in np.eye(len(release.values), dtype=int):
        answer, moved = estimate(release.values + step)
        weights.append((answer.linear - mean) * moved.noisy_rows - (linear - mean) * rows)
    weights, noise = np.abs(weights).T, np.repeat(plan.noise, plan.lengths)
    nats = model._conjunction_nats if r == 3 else model._threshold_nats
    if plan.pure:
        needed = laplace_margin(2 * weights**2 @ noise**2, (weights * noise).max(axis=1), nats)
    else:
        needed = gaussian_margin(weights**2 @ noise, weights.sum(axis=1), nats)
    needed = needed / rows + polynomial.bias

    assert (np.clip(linear + needed, 0, 1) <= high + 1e-5).all()
    assert (np.clip(linear - needed, 0, 1) >= low - 1e-5).all()
    assert needed.max() <= summary.error_bound(r=r) <= 2.5 * needed.max()


def test_the_error_rate_is_shared_among_all_queries_and_both_tails():
    sizes = (2, 3, 4)
    summary = fit_complete(dependent_rows(sizes, 9), order=3, domain=codes_domain(sizes)).summary_
    model = summary._answers(0.95).kept.cells.model
    counts = [len(every_query(sizes, length)[0]) for length in (1, 2, 3)]
    conjunctions = 2 * sum(counts) * np.exp(-model._conjunction_nats)
    assert 0.03 < conjunctions + 2 * counts[2] * np.exp(-model._threshold_nats) <= 0.75 * 0.05


def parity_rows(n_rows):
    X = np.random.default_rng(0).integers(2, size=(n_rows, 4))
    X[:, 3] = X[:, :3].sum(axis=1) % 2
    return X


CASES = {
    "binary": (dependent_rows((2,) * 4, 3_000), (2,) * 4, {"degree": 3}),
    "mixed, pure": (dependent_rows((2, 3, 4), 3_000), (2, 3, 4), {"degree": 3, "delta": 0}),
    "below order": (dependent_rows((2, 3, 4), 30_000), (2, 3, 4), {"degree": 2}),
    "identical columns": (np.tile([[0], [1]], (9_000, 3)), (2,) * 3, {"degree": 1}),
    "sparse": (np.tile([[0], [1]], (900, 4)), (2,) * 4, {"order": 4, "degree": 4}),
    "parity": (parity_rows(30_000), (2,) * 4, {"order": 4, "degree": 3}),
    "chebyshev": (parity_rows(9_000), (2,) * 4, {"degree": 2, "polynomial": "chebyshev"}),
    "few rows": (dependent_rows((2, 2, 3), 150), (2, 2, 3), {}),
    "all rows alike": (np.ones((400, 3), dtype=int), (2, 2, 3), {"degree": 3}),
}


def failures(name, releases):
    """Count the releases in which any value breaks the bound, or any interval misses."""
    X, sizes, parameters = CASES[name]
    parameters = {"order": 3, "domain": codes_domain(sizes), **parameters}
    order, questions = parameters["order"], []
    for length, r in [(1, 1), (order, order), (order, 2), (order, 1)]:
        queries = every_query(sizes, length)
        questions.append((length, r, queries, true_answers(X, *queries, r)))

    table = true_table(X, sizes, list(range(order)))

    def fails(summary):
        for length, r, (columns, values, negated), truth in questions:
            value, low, high = summary.query_batch(columns, values, negated=negated, r=r)
            assert ((low >= 0) & (low <= value) & (value <= high) & (high <= 1)).all()
            bound = summary.error_bound(length, r=None if r == length else r)
            excess = np.max([low - truth, truth - high, np.abs(value - truth) - bound])
            if excess > 1e-12:
                return True
        value, low, high = summary.query_table(range(order))
        assert value.sum() == pytest.approx(1)
        assert value.min() >= 0
        assert (high - low).max() <= 2 * summary.error_bound()
        # For identical columns no table that sums to 1 can be within the bound: see the proofs.
        bound = summary.error_bound() * (2 if name == "identical columns" else 1)
        return np.max([low - table, table - high, np.abs(value - table) - bound]) > 1e-12

    return sum(fails(fit_complete(X, seed=seed, **parameters).summary_) for seed in range(releases))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_all_queries_are_covered_at_once(name):
    assert failures(name, 20) <= 1


@pytest.mark.parametrize("name", ["binary", "parity"])
def test_coverage_fails_when_the_margins_are_too_small(name, monkeypatch):
    monkeypatch.setattr(_error_model, "gaussian_margin", lambda *a: gaussian_margin(*a) / 4)
    assert failures(name, 10) > stats.binom.ppf(0.999, 10, 0.05)


@pytest.mark.parametrize("options", [{"order": 3}, {"marginals": [(0, 1, 2)], "delta": 0}])
def test_queries_with_the_target_are_covered_beyond_the_degree(options):
    sizes = (2, 3, 2, 3)
    rows = dependent_rows(sizes, 20_000)
    options = {"domain": codes_domain(sizes[:3]), "target_domain": range(3), **options}
    summary = fit_complete(rows[:, :3], rows[:, 3], degree=2, epsilon=1e3, **options).summary_
    columns, values, negated = every_query(sizes, 4)
    for r in (1, 2, 3, 4):
        value, low, high = summary.query_batch([0, 1, 2, "y"], values, negated=negated, r=r)
        truth = true_answers(rows, columns, values, negated, r)
        assert np.max([low - truth, truth - high]) <= 1e-12
        assert np.abs(value - truth).max() <= summary.error_bound(r=r)
    shorter = summary.query_batch([0, 1, "y"], values[:, [0, 1, 3]], negated=negated[:, [0, 1, 3]])
    assert (high <= shorter.high + 1e-12).all()
    assert summary.error_bound() == pytest.approx(1 / 6, abs=1e-3)


def test_the_bound_tends_to_the_least_bias_and_widens_with_confidence():
    X = parity_rows(1_000)
    summary = fit_complete(X, order=4, degree=2, domain=[0, 1], epsilon=1e6).summary_
    assert summary.error_bound() == pytest.approx(1 / 6, abs=1e-3)
    assert summary.error_bound(3) == pytest.approx(1 / 8, abs=1e-3)
    assert summary.error_bound(2) < 1e-3
    assert summary.error_bound(2, confidence_level=0.999) > summary.error_bound(2)


@pytest.mark.parametrize("count", [0, -40])
def test_a_noisy_count_at_or_below_zero_gives_the_widest_interval(count):
    release = fit_complete(parity_rows(10), domain=[0, 1], degree=2).summary_._release
    summary = MarginalSummary(with_values(release, np.r_[count, release.values[1:]]))
    value, low, high = summary.query({0: 1, 1: 0})
    assert (low, high, summary.error_bound()) == (0, 1, 1)
    assert 0 <= value <= 1
