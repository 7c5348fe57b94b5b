"""The tables' values, against the truth and against plain ways to estimate them."""

import numpy as np
import pytest

from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals._inference import _point_estimates, maximum_entropy
from skholdout.marginals._inference._proportional_fitting import match_margins
from tests.marginals.releases import codes_domain, dependent_rows, fit_complete, true_table


def l1(summary, X, sizes, columns):
    table = summary.table(columns)
    assert table.sum() == pytest.approx(1)
    return np.abs(table - true_table(X, sizes, columns)).sum()


@pytest.mark.slow
@pytest.mark.parametrize("scattered", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_sparse_column_has_no_more_error_than_thresholding(scattered):
    """Scattered rare codes cannot be found, so there the peer too must sum to 1."""
    rng, size, weights = np.random.default_rng(1), 100_000, 1 / np.arange(1, 3_001)
    codes = rng.choice(size, 3_000, replace=False) if scattered else 50_000 + np.arange(3_000)
    X = rng.choice(codes, (8_000, 1), p=weights / weights.sum())
    truth = true_table(X, [size], [0])
    deviation = (2 * PrivacyCost(1, 1e-9).epsilon_or_rho) ** -0.5 / len(X)
    noisy = rng.normal(truth, deviation)
    cut = np.where(noisy > np.sqrt(2 * np.log(size)) * deviation, noisy, 0)
    peer = np.abs(cut / (cut.sum() if scattered else 1) - truth).sum()
    assert l1(fit_complete(X, order=1, domain=range(size)).summary_, X, [size], [0]) <= peer


def test_a_long_flat_column_is_not_taken_for_a_sparse_one():
    X = np.random.default_rng(0).integers(2_000, size=(6_000, 1))
    even = np.abs(1 / 2_000 - true_table(X, [2_000], [0])).sum()
    assert l1(fit_complete(X, order=1, domain=range(2_000)).summary_, X, [2_000], [0]) < 1.03 * even


def test_a_column_gains_from_its_pairs(monkeypatch):
    rng, sizes = np.random.default_rng(0), (60, *[20] * 8)
    X = rng.integers(sizes, size=(20_000, 9)) * (rng.random((20_000, 9)) < 0.05)
    X[:, 0] = rng.choice(60, len(X), p=rng.dirichlet(np.ones(60)))
    errors = []
    for n_pairs in (_point_estimates._MOST_PAIRS, 0):
        monkeypatch.setattr(_point_estimates, "_MOST_PAIRS", n_pairs)
        fits = (fit_complete(X, seed=n, degree=2, domain=codes_domain(sizes)) for n in range(5))
        errors.append(np.mean([l1(each.summary_, X, sizes, [0]) for each in fits]))
    assert errors[0] < 0.7 * errors[1]


def test_a_long_binary_table_is_better_than_its_linear_estimate():
    sizes, columns = (2,) * 8, list(range(8))
    X = dependent_rows(sizes, 5_000)
    noisy, exact = (
        fit_complete(X, order=8, degree=8, domain=[0, 1], epsilon=e).summary_ for e in (1, 1e4)
    )
    linear = np.abs(noisy.query_table(columns).linear - true_table(X, sizes, columns)).sum()
    assert l1(noisy, X, sizes, columns) < 0.7 * linear
    assert l1(exact, X, sizes, columns) < 1e-3


@pytest.mark.parametrize("shape", [(5, 6, 7), (5, 6, 7, 3)])
def test_fitting_by_matrices_agrees_with_fitting_the_whole_table(shape):
    tables = np.random.default_rng(0).random((*shape, 2)) ** 3
    margins = {
        tuple(a for a in range(len(shape)) if a != axis): tables.sum(axis) for axis in (2, 1, 0)
    }
    expected = match_margins(np.ones(tables.shape), margins, 20)
    np.testing.assert_allclose(maximum_entropy(shape, margins), expected, rtol=1e-9)
