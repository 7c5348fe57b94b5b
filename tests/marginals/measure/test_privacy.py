"""The fit is as private as it says: by enumeration, by audit, and by what it leaves behind."""

import io
import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals import Bins, PrivateMarginalsTransformer
from skholdout.marginals._measure import _private_table
from skholdout.marginals._measure._exact_counts import ExactCounts
from tests.marginals.releases import codes_domain, dependent_rows, fit, fit_complete

PLANS = {
    "binary": ((2, 2, 2), None, {"order": 3, "degree": 3}),
    "below order": ((2, 2, 2), None, {"order": 3, "degree": 2}),
    "categorical": ((3, 4), None, {"degree": 2}),
    "mixed": ((2, 1, 3, 2), None, {"order": 3, "degree": 2, "n_rows": 100}),
    "named": ((2, 3, 2), None, {"marginals": [(1, 0), (2,)], "degree": 2}),
    "target": ((2, 2), 3, {"degree": 2}),
    "mixed with a target": ((2, 3), 2, {"degree": 1}),
    "chebyshev": ((2, 3, 2), None, {"order": 3, "degree": 2, "polynomial": "chebyshev"}),
    "pairs favoured": ((3, 2, 3), None, {"order": 3, "n_rows": 3_000}),
    "sums": ((3, 2, 2), None, {"degree": 2, "sums": [0, 1]}),
    "sums of the target": ((2, 3), 3, {"degree": 1, "sums": ["y"]}),
    "sums alone": ((3, 2), None, {"order": 1, "sums": [0]}),
    "many columns": ((2, 2, 2, 2, 2, 2, 3), None, {"order": 1}),
}


class SilentSamplers:
    """Stands in for the samplers: adds no noise, and records what every noisy number was."""

    def __init__(self, monkeypatch):
        self.levels, self.counts = [], []
        real_tally = ExactCounts.tally

        def sample(level, size, bits):
            self.levels.append(np.repeat(level, size))
            return np.zeros(np.sum(size), dtype=np.int64)

        def tally(counts, *arguments):
            self.counts.extend((found := real_tally(counts, *arguments))[0])
            return found

        monkeypatch.setattr(_private_table, "discrete_gaussian", sample)
        monkeypatch.setattr(_private_table, "discrete_laplace", sample)
        monkeypatch.setattr(ExactCounts, "tally", tally)

    def outputs(self, rows, classes, as_chunks=False, **parameters):
        """Return every number of a fit that gets noise, that noise's levels, and the release."""
        self.levels, self.counts = [], []
        X, y = (rows, None) if classes is None else (rows[:, :-1], rows[:, -1])
        target = None if classes is None else range(classes)
        X = iter(np.array_split(X, 2)) if as_chunks else X
        release = fit_complete(X, y, target_domain=target, **parameters).summary_._release
        values = [measurement.values for measurement in release.measurements]
        return np.concatenate([self.counts, *values]), np.concatenate(self.levels), release


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("name", PLANS)
def test_no_added_row_costs_more_than_the_budget(name, delta, monkeypatch):
    sizes, classes, parameters = PLANS[name]
    parameters = {**parameters, "domain": codes_domain(sizes), "delta": delta}
    columns = sizes if classes is None else (*sizes, classes)
    samplers = SilentSamplers(monkeypatch)
    table = dependent_rows(columns, 5)
    before, levels, _ = samplers.outputs(table, classes, **parameters)
    costs = []
    for row in itertools.product(*map(range, columns)):
        after, same, _ = samplers.outputs(np.vstack([table, row]), classes, **parameters)
        np.testing.assert_array_equal(same, levels)
        change = np.abs(after - before)
        costs.append((change / levels).sum() if delta == 0 else (change**2 / (2 * levels)).sum())
    assert 0.9999 <= max(costs) / PrivacyCost(1.0, delta).epsilon_or_rho <= 1 + 1e-12


def test_the_enumerated_plans_include_both_bases_under_laplace_noise():
    def basis(name):
        sizes, _, parameters = PLANS[name]
        X = dependent_rows(sizes, 5)
        return fit(
            X, domain=codes_domain(sizes), delta=0, **parameters
        ).summary_._release.plan.basis

    assert basis("categorical") == "tables"
    assert basis("many columns") == "residuals"


def detected_cost(draws, exact, levels, pure):
    """Bound a cost from below, by how often the best test tells two tables' draws apart.

    The cost is epsilon under Laplace noise. Under Gaussian noise it is rho, which the two rates
    give by the normal trade-off curve; events as rare as delta could never be seen.
    """

    def evidence(values):
        without, with_row = (abs(values - side) ** (1 if pure else 2) for side in exact)
        return ((without - with_row) / levels).sum(axis=-1)

    alarms = evidence(draws) > (0.7 * evidence(exact[1]) if pure else 0)
    false_alarms, hits = (stats.binomtest(int(a.sum()), len(a)).proportion_ci(0.95) for a in alarms)
    if pure:
        return np.log(hits.low / false_alarms.high)
    return max(stats.norm.ppf(hits.low) - stats.norm.ppf(false_alarms.high), 0) ** 2 / 2


def audited_cost(epsilon, delta, sums, runs=100):
    table = np.array([[0, 1], [1, 0], [0, 0]])
    tables = [table, np.vstack([table, [1, 1]])]
    parameters = {"domain": [0, 1], "degree": 2, "epsilon": epsilon, "delta": delta}

    def released(rows, seed):
        release = fit_complete(rows, seed=seed, sums=sums, **parameters).summary_._release
        return np.concatenate([each.values for each in release.measurements])

    with pytest.MonkeyPatch.context() as patch:
        samplers = SilentSamplers(patch)
        exact = [released(rows, 0) for rows in tables]
    levels = np.concatenate(samplers.levels)[-len(exact[0]) :]
    draws = [
        [released(rows, side * runs + n) for n in range(runs)] for side, rows in enumerate(tables)
    ]
    return detected_cost(np.array(draws), exact, levels, delta == 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("epsilon", "delta", "sums"), [(1.2, 0, None), (8, 1e-9, None), (8, 1e-9, [1])]
)
def test_an_audit_passes_and_fails_when_the_noise_is_halved(epsilon, delta, sums, monkeypatch):
    budget = PrivacyCost(epsilon, delta).epsilon_or_rho
    assert 0 < audited_cost(epsilon, delta, sums) <= budget

    name, factor = ("discrete_laplace", 2) if delta == 0 else ("discrete_gaussian", 4)
    sample = getattr(_private_table, name)
    monkeypatch.setattr(_private_table, name, lambda level, *rest: sample(level / factor, *rest))
    assert audited_cost(epsilon, delta, sums) > budget


def test_what_is_kept_depends_on_the_rows_only_through_the_noisy_values(monkeypatch):
    """Give two unlike tables the same noisy outputs. Every byte that is kept must then agree."""
    monkeypatch.setattr(
        ExactCounts, "tally", lambda _, name, pure: ([40 * (name == "rows")] * 3, 1)
    )
    monkeypatch.setattr(ExactCounts, "evaluate", lambda *_: 7)
    domain = {"word": ["a", "b"], "number": Bins([0, 1, 2])}
    traces = []
    for n_rows, word, number in [(1_234, "a", 0.5), (77, "secret", 31337.25)]:
        X = pd.DataFrame({"word": [word] * n_rows, "number": number})
        transformer = fit(X, [1] * n_rows, domain=domain, target_domain=[0, 1])
        transformer.transform(X)
        summary, file = transformer.summary_, io.BytesIO()
        summary.save(file)
        stored = [array.tobytes() for array in np.load(io.BytesIO(file.getvalue())).values()]
        shown = [repr(transformer), repr(summary), summary._repr_html_()]
        traces.append([pickle.dumps(transformer), stored, shown])
    assert traces[0] == traces[1]


def test_warnings_and_progress_show_no_value_and_no_exact_count(capsys):
    X = pd.DataFrame({"sex": ["secret"] * 20_011})
    counts = set()
    for seed in range(3):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            PrivateMarginalsTransformer(domain=["F", "M"], random_state=seed, verbose=1).fit(
                iter([X])
            )
        text = " ".join([*(str(warning.message) for warning in caught), *capsys.readouterr()])
        assert "Counting" in text
        assert not any(secret in text for secret in ("secret", "20,011", "20011"))
        counts.add(str(caught[-1].message))
    assert len(counts) == 3


class Hostile:
    def __eq__(self, other):
        raise RuntimeError("secret")

    __hash__ = __str__ = __float__ = __eq__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", ["?", None, np.nan, np.inf, 10**400, 1j, [1], {}, Hostile()])
def test_no_value_makes_a_fit_raise_or_warn(value):
    X, y = np.ones((50, 2), dtype=object), np.ones(50, dtype=object)
    X[0, 0] = X[1, 1] = y[2] = value
    domain = {0: [0, 1], 1: Bins([0, 1, 2])}
    transformer = fit(X, y, domain=domain, target_domain=[0, 1])
    assert np.isfinite(transformer.transform(X)).all()
