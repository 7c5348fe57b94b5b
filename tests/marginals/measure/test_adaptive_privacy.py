"""A fit that refines is as private as it says, whatever its first measurement showed."""

import itertools
import pickle
from functools import cache

import numpy as np
import pytest

from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals._measure import (
    ExactCounts,
    _degree_choice,
    _measuring,
    _private_table,
    _refinement,
    kept_cells,
)
from skholdout.marginals._measure._degree_choice import REFINEMENT_BUDGET
from skholdout.marginals._measure._refinement import Refiner
from tests.marginals.measure.test_privacy import SilentSamplers, detected_cost
from tests.marginals.releases import (
    codes_domain,
    fit_complete,
    skewed_rows,
    stop_short_of_the_order,
)

PATHS = {
    "pairs": ((4, 5), None, {}),
    "triples": ((4, 2, 4), None, {"order": 3}),
    "read once": ((4, 5), None, {"as_chunks": True}),
    "public rows": ((4, 5), None, {"n_rows": 6_000}),
    "named": ((4, 1, 5), None, {"marginals": [(2, 0), (1,)]}),
    "target": ((4, 2), 4, {}),
}


@pytest.fixture(autouse=True)
def _refining(monkeypatch):
    stop_short_of_the_order(monkeypatch)


def largest_cost(path, delta, monkeypatch, weaken=1):
    """Return the cost of the worst added row as a share of the budget, and the cells kept.

    Composition conditions on earlier outputs, so each neighbour is shown the same first ones.
    """
    sizes, classes, parameters = PATHS[path]
    parameters = {**parameters, "domain": codes_domain(sizes), "delta": delta, "epsilon": 3}
    columns = sizes if classes is None else (*sizes, classes)
    samplers, table = SilentSamplers(monkeypatch), skewed_rows(columns, 6_000) % 2
    buy_rows = _measuring.rows_to_plan_for
    monkeypatch.setattr(_measuring, "rows_to_plan_for", lambda *a: 0 * buy_rows(*a) + len(table))
    before, levels, release = samplers.outputs(table, classes, **parameters)
    second = release.measurements[1].plan
    monkeypatch.setattr(Refiner, "choose", lambda *_: second)
    weakened = levels.copy()
    weakened[-second.offsets[-1] :] /= weaken
    costs = []
    for row in itertools.product(*map(range, columns)):
        after, same, _ = samplers.outputs(np.vstack([table, row]), classes, **parameters)
        np.testing.assert_array_equal(same, levels)
        change = np.abs(after - before)
        costs.append((change / weakened if delta == 0 else change**2 / (2 * weakened)).sum())
    return max(costs) / PrivacyCost(3, delta).epsilon_or_rho, kept_cells(second)


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize(
    "path", ["pairs", *(pytest.param(name, marks=pytest.mark.slow) for name in list(PATHS)[1:])]
)
def test_no_added_row_costs_more_than_the_budget(path, delta, monkeypatch):
    cost, kept = largest_cost(path, delta, monkeypatch)
    assert 0.9999 <= cost <= 1 + 1e-12
    assert 0 < kept.sum() < len(kept)


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0, 1e-9])
def test_every_choice_of_cells_costs_the_same(delta, monkeypatch):
    for flags in itertools.product([False, True], repeat=3):
        kept = np.array([*flags, False, *flags[::-1], flags[0], False])
        with monkeypatch.context() as patch:
            patch.setattr(Refiner, "_keep", lambda *_, kept=kept: kept)
            assert 0.9999 <= largest_cost("pairs", delta, patch)[0] <= 1 + 1e-12


@pytest.mark.parametrize(("delta", "weaken"), [(0, 2), (1e-9, 4)])
def test_the_enumeration_fails_when_the_refinement_has_half_its_noise(delta, weaken, monkeypatch):
    assert largest_cost("pairs", delta, monkeypatch, weaken)[0] > 1.1


def test_the_cells_are_chosen_from_the_noisy_values_alone(monkeypatch):
    """Give two unlike tables the same noisy outputs. Every byte that is kept must then agree."""
    options = {"domain": codes_domain((4, 5)), "n_rows": 20_000}
    tables = [skewed_rows((4, 5), 20_000) % 2 + shift for shift in (0, 2)]
    releases = [fit_complete(X, **options).summary_._release for X in tables]
    assert (
        kept_cells(releases[0].refinement.plan) != kept_cells(releases[1].refinement.plan)
    ).any()

    first = releases[0].values
    monkeypatch.setattr(ExactCounts, "evaluate", lambda _, plan: 7 if plan.merged else first)
    assert len({pickle.dumps(fit_complete(X, **options)) for X in tables}) == 1


def audited_costs(epsilon, delta, runs=200):
    """Bound from below the cost of a whole fit, and that of its refinement alone."""
    table = skewed_rows((4, 5), 20_000) % 2
    tables = [table, np.vstack([table, [1, 1]])]
    options = {"domain": codes_domain((4, 5)), "n_rows": 20_000, "epsilon": epsilon, "delta": delta}

    def released(rows, seed):
        measurements = fit_complete(rows, seed=seed, **options).summary_._release.measurements
        assert kept_cells(measurements[1].plan).sum() == 4
        return np.concatenate([measurement.values for measurement in measurements])

    with pytest.MonkeyPatch.context() as patch:
        samplers = SilentSamplers(patch)
        exact = np.array([released(rows, 0) for rows in tables])
    levels, n_second = np.concatenate(samplers.levels[-2:]), len(samplers.levels[-1])
    draws = np.array(
        [[released(rows, side * runs + n) for n in range(runs)] for side, rows in enumerate(tables)]
    )
    parts = slice(None), slice(-n_second, None)
    return [detected_cost(draws[..., s], exact[:, s], levels[s], delta == 0) for s in parts]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "epsilon", "delta"), [(0, 1.2, 0), (0, 8, 1e-9), (1, 9, 0), (1, 26, 1e-9)]
)
def test_an_audit_passes_and_fails_when_the_noise_is_halved(part, epsilon, delta, monkeypatch):
    for module in (_degree_choice, _refinement):  # Planning is most of the time of a small fit.
        monkeypatch.setattr(module, "make_plan", cache(module.make_plan))
    budget = PrivacyCost(epsilon, delta).epsilon_or_rho * (1, REFINEMENT_BUDGET)[part]
    assert 0 < audited_costs(epsilon, delta)[part] <= budget

    name, factor = ("discrete_laplace", 2) if delta == 0 else ("discrete_gaussian", 4)
    sample = getattr(_private_table, name)
    monkeypatch.setattr(_private_table, name, lambda level, *rest: sample(level / factor, *rest))
    assert audited_costs(epsilon, delta)[part] > budget
