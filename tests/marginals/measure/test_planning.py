import warnings
from dataclasses import replace
from math import comb

import numpy as np
import pytest

from skholdout.marginals import Bins, plan_release
from skholdout.marginals._measure import ErrorModel
from skholdout.marginals._measure._plan import make_plan
from skholdout.marginals._measure._workload import Workload
from tests.marginals.releases import codes_domain, dependent_rows, fit

BINARY = codes_domain([2] * 16)


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("more", [{}, {"handle_unknown": "error"}, {"sums": [4]}])
def test_a_plan_foretells_the_fit(delta, more):
    sizes = (2, 3, 4, 2, 5)
    options = {"order": 3, "delta": delta, "n_rows": 30_000, "domain": codes_domain(sizes)} | more
    plan, summary = plan_release(**options), fit(dependent_rows(sizes, 30_000), **options).summary_
    if (left_out := summary._release.left_out) is not None:  # The plan takes its noise as 0.
        summary = type(summary)(replace(summary._release, left_out=replace(left_out, count=0)))
    assert (plan.degree, plan.n_coefficients) == (summary.degree, summary.n_coefficients)
    assert plan.error_bound == pytest.approx(summary.error_bound(), rel=0.01)


def test_binary_columns_have_one_coefficient_a_set():
    plan = plan_release(codes_domain([2] * 64), 1_000_000, order=3)
    assert (plan.degree, plan.n_coefficients) == (3, sum(comb(64, size) for size in range(4)))


def test_rows_needed_are_enough_and_no_more():
    plan = plan_release(BINARY, error_bound=0.01, order=3)
    assert plan == plan_release(BINARY, plan.n_rows, order=3)
    assert plan.error_bound <= 0.01 < plan_release(BINARY, plan.n_rows - 10, order=3).error_bound


def test_auto_lowers_the_degree_when_noise_outweighs_bias():
    degrees = [plan_release(BINARY, rows, order=5).degree for rows in (100, 1_000, 1_000_000)]
    assert degrees[0] < degrees[1] < degrees[2] == 5


def test_a_default_that_measures_no_pair_says_so():
    X = dependent_rows((3_000, 3_000), 4_000)
    with pytest.warns(UserWarning, match="no pair of features is measured"):
        summary = fit(X, domain=range(3_000)).summary_
    assert summary.degree == 1
    assert "no pair" in repr(summary)
    with warnings.catch_warnings(action="error"):
        fit(X, domain=range(3_000), degree=1)
        fit(X, domain=range(3_000), order=1)


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("sizes", [(1_000,) * 2, (100,) * 3, (30,) * 8, (2, 5, 40, 40)])
def test_a_split_for_plain_cells_starves_no_length(sizes, delta):
    workload = Workload(sizes, False, min(3, len(sizes)))
    plans = (make_plan(workload, workload.order, "optimal", delta == 0, 0.1, n) for n in (0, 1))
    plain, general = (
        max(margins.max() for margins in ErrorModel(plan, 1, 0.95).exact_margins(False).values())
        for plan in plans
    )
    assert plain <= (1.01 if delta else 1.5) * general


def test_auto_avoids_coefficients_that_far_outnumber_the_rows():
    wide = codes_domain([60] * 7)
    assert plan_release(wide, 20_000, order=3).degree == 2
    assert plan_release(wide, 20_000_000, order=3).degree == 3


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize(("order", "degree"), [(3, 2), (3, 3), (6, 3), (8, 4)])
def test_the_optimal_polynomial_beats_chebyshev(order, degree, delta):
    options = {"order": order, "degree": degree, "delta": delta}
    ours = plan_release(codes_domain([2] * 10), 200_000, **options)
    theirs = plan_release(codes_domain([2] * 10), 200_000, polynomial="chebyshev", **options)
    assert ours.error_bound < theirs.error_bound


@pytest.mark.parametrize("pure", [False, True])
def test_no_other_split_of_the_budget_has_less_variance(pure):
    plan = make_plan(Workload((2,) * 12, False, 4), 4, "optimal", pure, 0.5)
    levels = np.repeat(range(5), [comb(12, level) for level in range(5)])

    def worst_variance(noise):
        other = replace(plan, noise=noise)
        by_level = other.noise_variance[np.searchsorted(levels, range(5))]
        # A cell of k binary columns is 2**-k times a sum of parities, less the count's share.
        cells = [
            sum(comb(k, level) * by_level[level] for level in range(1, k + 1)) / 4**k
            + (1 - 0.5**k) ** 2 * by_level[0]
            for k in range(1, 5)
        ]
        return max(cells) * (other.spent / 0.5) ** (2 if pure else 1)

    assert plan.basis == "residuals"
    for step in np.random.default_rng(0).normal(0, 0.1, (100, 5)):
        assert worst_variance(plan.noise * np.exp(step[levels])) > 0.995 * worst_variance(
            plan.noise
        )


def test_named_marginals_and_bins_are_planned():
    domain = {"age": Bins([0, 40, 90]), "sex": ["F", "M"], "zip": range(500)}
    named = plan_release(domain, 50_000, marginals=[("age", "sex")])
    assert named.n_coefficients == 4
    assert named.error_bound < plan_release(domain, 50_000).error_bound


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either `n_rows`"),
        ({"n_rows": 10, "error_bound": 0.1}, "either `n_rows`"),
        ({"n_rows": 0}, "n_rows must be"),
        ({"error_bound": 0}, "between 0 and 1"),
        ({"error_bound": 0.01, "order": 3, "degree": 2}, "stays above 0.125. Raise `degree`"),
        ({"n_rows": 10, "confidence_level": 95}, "between 0 and 1"),
        ({"n_rows": 10, "domain": [0, 1]}, "dict.fromkeys"),
    ],
)
def test_bad_requests_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan_release(**{"domain": BINARY, **arguments})
