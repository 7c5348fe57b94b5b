"""Private domains and groups cost no more than is stated: by enumeration, exactly, and by audit."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import opendp.prelude as dp
import pandas as pd
import pytest
from scipy import stats

from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals import (
    Bins,
    PrivateBins,
    PrivateCategories,
    PrivateMarginalsClassifier,
    PrivateMarginalsRegressor,
    PrivateMarginalsTransformer,
    _models,
)
from skholdout.marginals._data._groups import ONE_ROW, PrivacyUnit
from skholdout.marginals._data._opening import open_source
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure import Workload, _exact_counts
from skholdout.marginals._measure._exact_counts import ExactCounts
from skholdout.marginals._measure._private_table import PrivateTable
from skholdout.noise import RandomBits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(X, y=None, groups=None, seed=0, **options):
    return PrivateMarginalsTransformer(random_state=seed, **options).fit(X, y, groups).summary_


def remove_the_cap(monkeypatch):
    monkeypatch.setattr(_exact_counts, "random_ranks", lambda keys, *_: np.zeros(len(keys)))


class Replay:
    """Shows later fits the first fit's exact counts, so that all take one adaptive path.

    It logs how far each fit's own counts are from those, and the noise that each was given.
    """

    def __init__(self, monkeypatch):
        self.first = {}
        real_noise = PrivateTable._noise

        def noise(table, level, lengths):
            self.levels.append(np.repeat(level, lengths))
            return real_noise(table, level, lengths)

        monkeypatch.setattr(PrivateTable, "_noise", noise)
        monkeypatch.setattr("skholdout.marginals._measure._private_table.discrete_gaussian", silent)
        monkeypatch.setattr("skholdout.marginals._measure._private_table.discrete_laplace", silent)
        for name in ("tally", "evaluate", "histograms"):
            monkeypatch.setattr(ExactCounts, name, self._logged(getattr(ExactCounts, name)))

    def _logged(self, method):
        def logged(counts, *arguments):
            exact = method(counts, *arguments)
            first = self.first.setdefault(len(self.changes), exact)
            if isinstance(exact, dict):
                self.changes.append(
                    np.concatenate([moved(exact[p], first[p]) for p in arguments[0]])
                )
            elif isinstance(exact, tuple):
                self.changes.append(np.subtract(exact[0], first[0]))
            else:
                self.changes.append(np.atleast_1d(exact - first))
            return first

        return logged

    def cost(self, *rows, fit=fit, **options):
        self.changes, self.levels = [], []
        self.summary = fit(*rows, **options)
        change, levels = np.abs(np.concatenate(self.changes)), np.concatenate(self.levels)
        return (change / levels if options["delta"] == 0 else change**2 / (2 * levels)).sum()


def silent(level, lengths, bits):
    return np.zeros(np.sum(lengths), np.int64)


def moved(counts, first):
    if not isinstance(counts, Counter):
        return counts - first
    # A value that is new is the threshold's to hide, and its delta allows for one row of one.
    assert sum(n for key, n in counts.items() if key not in first) <= 1
    return np.array([counts[key] - first[key] for key in sorted(first)], int)


def people(n_people, cap):
    """Each has copies of one row, so that it does not matter which of them are kept."""
    person = np.repeat(np.arange(n_people), np.arange(n_people) % (cap + 2) + 1)
    job, pay = np.array(["a", "b"], object)[person % 2], 2_000 + person % 40 / 4
    return pd.DataFrame({"person": person, "job": job, "pay": pay, "y": person // 2 % 2})


DOMAINS = {
    "listed": {"domain": {"job": ["a", "b"], "pay": [2_000, 2_001, None], "y": [0, 1]}},
    "private": {"domain": "private", "n_bins": 3},
    "pure": {"domain": {"job": ["a", "b"], "pay": PrivateBins(3), "y": "private"}, "delta": 0},
}
ROWS = [("a", 2_000.0, 0), ("b", 2_009.75, 1), ("new", -1.0, 5), (None, np.nan, 1)]


def worst_cost(name, cap, monkeypatch, persons):
    options = {"epsilon": 50, "delta": 1e-9, "max_rows_per_group": cap, **DOMAINS[name]}
    table, replay = people(400, cap), Replay(monkeypatch)
    assert replay.cost(table, "y", "person", **options) == 0
    costs = []
    for rows in persons:
        added = pd.DataFrame([(-1, *row) for row in rows], columns=table.columns)
        joined = pd.concat([table[:50], added, table[50:]]).astype(table.dtypes)
        costs.append(replay.cost(joined, "y", "person", **options))
    return max(costs) / PrivacyCost(50, options["delta"]).epsilon_or_rho


@pytest.mark.parametrize("name", DOMAINS)
@pytest.mark.parametrize("cap", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_no_added_person_costs_more_than_the_budget(name, cap, monkeypatch):
    persons = [[row] * (cap + 5) for row in ROWS]
    persons += itertools.combinations_with_replacement(ROWS, cap)
    assert 0.85 < worst_cost(name, cap, monkeypatch, persons) <= 1 + 1e-12


@pytest.mark.parametrize("name", DOMAINS)
def test_the_enumeration_fails_without_the_cap(name, monkeypatch):
    remove_the_cap(monkeypatch)
    assert worst_cost(name, 2, monkeypatch, [[ROWS[0]] * 4]) > 1.5


def dirty_rows():
    """Blanks in two columns at once, and values past the edges in another."""
    n = np.arange(600)
    X = pd.DataFrame({"a": n % 2, "b": n // 2 % 2, "c": n // 4 % 2, "x": n % 7, "y": n % 3 // 2})
    X = X.astype(float)
    X.loc[:99, ["a", "b"]] = np.nan
    return X


DIRTY = {"a": [0, 1], "b": [0, 1], "c": [0, 1], "x": Bins([0, 2, 5]), "y": [0, 1]}
ODD_ROWS = [
    *itertools.product([1, np.nan], [0, 9], [1, np.nan], [-1e9, 2.5, 1e9, np.nan], [1]),
    [np.nan] * 5,
]


def model_summary(model):
    return lambda X, y, **options: model(random_state=0, **options).fit(X, y).summary_


FITS = {
    "blanks": {"domain": DIRTY},
    "sums": {"domain": DIRTY, "sums": ["x"], "order": 1},
    "classifier": {"fit": model_summary(PrivateMarginalsClassifier)},
    "regressor": {"fit": model_summary(PrivateMarginalsRegressor)},
}


def cost_of_odd_rows(name, delta, monkeypatch):
    monkeypatch.setattr(_models, "learn_terms", lambda *_: {})  # It sees only the summary.
    options, X, replay = (
        {"epsilon": 20, "delta": delta, **FITS[name]},
        dirty_rows(),
        Replay(monkeypatch),
    )
    assert replay.cost(X, "y", **options) == 0
    assert "missing" in replay.summary.labels("a")
    assert "missing" not in replay.summary.labels("c")
    costs = [
        replay.cost(pd.DataFrame([*X.values, row], columns=X.columns), "y", **options)
        for row in ODD_ROWS
    ]
    return max(costs) / PrivacyCost(20, delta).epsilon_or_rho


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("name", FITS)
def test_no_odd_row_costs_more_than_the_budget_on_the_adaptive_paths(name, delta, monkeypatch):
    assert 0.7 < cost_of_odd_rows(name, delta, monkeypatch) <= 1 + 1e-12


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("name", ["rows", "left out", "strays", "beyond"])
def test_a_row_moves_each_tally_by_at_most_its_stated_reach(name, pure):
    domain = Domain.from_mapping(DIRTY | {"c": Bins([0, 1])})

    def tally(rows):
        X = pd.DataFrame(rows, columns=list(DIRTY))
        counts = ExactCounts(open_source(X), ONE_ROW, RandomBits())
        counts.prepare(domain, Workload.of(domain, 1, None), 1)
        return counts.tally(name, pure)

    rows = dirty_rows().to_numpy()[90:110]
    before, reach = tally(rows)
    changes = [np.subtract(tally([*rows, row])[0], before) for row in [*ODD_ROWS, [0, 0, 7, 7, 0]]]
    assert np.linalg.norm(changes, 1 if pure else 2, axis=1).max() == reach


def test_a_person_moves_the_count_of_dropped_rows_by_at_most_its_reach():
    def dropped(ids):
        source = open_source(np.zeros((len(ids), 1)), None, ids)
        return ExactCounts(source, PrivacyUnit(2), RandomBits()).tally("dropped", False)

    ids = [1, 2, 2, 2, None, 3, 3, 3, 3, None]
    (before,), reach = dropped(ids)
    changes = [dropped([*ids, *[9] * n])[0][0] - before for n in (1, 2, 3, 8, 9, 500)]
    assert (before, changes, 2 * reach) == (5, [0, 0, 1, 6, 6, 6], 6)


def thresholds(monkeypatch, n_columns, cap, **options):
    """Return the variance and the threshold that a fit used for each column."""
    used, real = [], PrivateTable._threshold

    def threshold(table, level, share):
        used.append((float(level), real(table, level, share)))
        return used[-1][1]

    monkeypatch.setattr(PrivateTable, "_threshold", threshold)
    X, groups = [["a"] * n_columns], cap and [0]
    fit(X, None, groups, domain=PrivateCategories(), order=1, max_rows_per_group=cap, **options)
    assert len(used) == n_columns
    return used


@pytest.mark.parametrize(("n_columns", "cap"), [(1, None), (15, None), (3, 5)])
@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-9), (0.05, 1e-3), (30, 1e-6), (1e6, 0.5)])
def test_a_lone_value_is_released_with_at_most_the_delta_set_aside(
    n_columns, cap, epsilon, delta, monkeypatch
):
    def chance(variance, threshold):
        noise = np.arange(-(reach := int(40 * variance**0.5) + 5), reach)
        mass = np.exp(-(noise**2) / (2 * variance))
        return mass[1 + noise > threshold].sum() / mass.sum()

    used = thresholds(monkeypatch, n_columns, cap, epsilon=epsilon, delta=delta)
    set_aside = PrivacyCost(epsilon, delta, thresholds=True).threshold_delta
    assert sum(itertools.starmap(chance, used)) <= set_aside < delta
    if epsilon <= 1:
        assert sum(chance(variance, 0.95 * limit) for variance, limit in used) > set_aside


def test_opendp_agrees_on_the_threshold(monkeypatch):
    dp.enable_features("contrib")
    (variance, threshold), *_ = thresholds(monkeypatch, 4, None, delta=1e-3)
    counts = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T="i64"))
    metric = dp.l02inf_distance(dp.absolute_distance(T="i64"))
    theirs = dp.m.make_gaussian_threshold(counts, metric, variance**0.5, math.floor(threshold))
    rho, delta = theirs.map((4, 2, 1))
    cost = PrivacyCost(1, 1e-3, thresholds=True)
    # So few rows get the largest share, of what counting them has left.
    assert rho == pytest.approx(0.85 / 1.75 * 0.995 * cost.epsilon_or_rho, rel=1e-4)
    assert cost.threshold_delta / 10 < delta <= cost.threshold_delta


def audited_epsilon(is_detected, tables, runs):
    """Bound epsilon from below, by how often an attacker detects the added person."""
    alarms = (sum(is_detected(table, seed) for seed in range(runs)) for table in tables)
    false_alarms, hits = (stats.binomtest(int(k), runs).proportion_ci(0.95) for k in alarms)
    return math.log(max(hits.low, 1e-300) / false_alarms.high)


@pytest.mark.parametrize("broken", [False, True])
def test_an_audit_of_a_person_with_many_rows_fails_only_without_the_cap(broken, monkeypatch):
    if broken:
        remove_the_cap(monkeypatch)
    others = pd.DataFrame({"person": range(1, 200), "ill": 0})
    both = pd.concat([others, pd.DataFrame({"person": [0] * 200, "ill": 1})])

    def is_detected(table, seed):
        summary = fit(table, None, "person", seed, domain=[0, 1], max_rows_per_group=2)
        return summary.noisy_n_rows > 300

    assert (audited_epsilon(is_detected, [others, both], 20) > 1) == broken


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("cap", [pytest.param(None, marks=pytest.mark.slow), 50])
def test_an_audit_of_a_lone_value_fails_only_without_the_threshold(broken, cap, monkeypatch):
    if broken:
        monkeypatch.setattr(PrivateTable, "_threshold", lambda *_: -math.inf)
    others = pd.DataFrame({"job": ["nurse"] * 300}, index=range(1, 301))
    both = pd.concat([others, pd.DataFrame({"job": "king"}, index=[0] * (cap or 1))])

    def is_detected(table, seed):
        options = {"domain": PrivateCategories(), "max_rows_per_group": cap}
        return "king" in fit(table, None, cap and table.index, seed, **options).domain["job"]

    assert (audited_epsilon(is_detected, [others, both], 20) > 1) == broken


def test_a_table_refuses_to_overspend_or_be_copied():
    bits = RandomBits()
    table = PrivateTable(ExactCounts(open_source([[0]]), ONE_ROW, bits), PrivacyCost(1, 1e-9), bits)
    with pytest.raises(RuntimeError, match="more than is left"):
        table.histograms({0: (None, 1.001 * table.remaining.amount)}, 1.0)
    with pytest.raises(RuntimeError, match="more delta"):
        table._threshold(1.0, 1.0)
    with pytest.raises(TypeError, match="exact counts"):
        pickle.dumps(table)
