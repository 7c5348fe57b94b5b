"""A refinement narrows the bound, which stays true, and is the same from every kind of source."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skholdout.marginals import plan_release
from skholdout.marginals._inference import _refined_intervals
from skholdout.marginals._measure import (
    Measurement,
    RefinedErrorModel,
    _degree_choice,
    _error_model,
    _refinement,
)
from skholdout.marginals._measure._refinement import Refiner
from tests.marginals.releases import (
    codes_domain,
    every_query,
    fit_complete,
    skewed_rows,
    stop_short_of_the_order,
    true_answers,
    true_table,
)

CASES = {
    "triples": ((5, 2, 6), {"order": 3}),
    "pure": ((5, 2, 6), {"order": 3, "delta": 0, "epsilon": 4}),
    "pairs": ((9, 7), {}),
    "four columns": ((4, 2, 2, 4), {"order": 4}),
    "target": ((5, 4, 4), {"target_domain": range(4)}),
    "named": ((5, 2, 6), {"marginals": [(0, 1, 2), (1,)]}),
}


@pytest.fixture
def refining(monkeypatch):
    stop_short_of_the_order(monkeypatch)


def release(name, X, seed=0, **more):
    sizes, options = CASES[name]
    if "target_domain" in options:
        return fit_complete(
            X[:, :-1], X[:, -1], seed=seed, domain=codes_domain(sizes[:-1]), **options
        )
    return fit_complete(X, seed=seed, domain=codes_domain(sizes), **options, **more)


def failures(name, X, releases):
    """Count the releases in which any value breaks its bound, or any interval misses."""
    sizes, options = CASES[name]
    columns, values, negated = every_query(sizes, len(sizes))
    names = [*columns[0, :-1].tolist(), "y"] if "target_domain" in options else columns[0].tolist()
    truths = {r: true_answers(X, columns, values, negated, r) for r in (1, len(sizes))}
    table = true_table(X, sizes, list(range(len(sizes))))

    def fails(summary):
        assert summary._release.refinement is not None
        plain, excess = summary.error_bound(negated=False), []
        for r, truth in truths.items():
            value, low, high = summary.query_batch(names, values, negated=negated, r=r)
            bound = np.where(negated.any(axis=1) | (r == 1), summary.error_bound(), plain)
            excess.append(np.max(high - low - 2 * bound))
            excess.append(np.max([low - truth, truth - high, abs(value - truth) - bound]))
        value, low, high = summary.query_table(names)
        excess.append(np.max([low - table, table - high, abs(value - table) - plain]))
        return max(excess) > 1e-12

    return sum(fails(release(name, X, seed).summary_) for seed in range(releases))


@pytest.mark.parametrize("releases", [1, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_all_conjunctions_are_covered_at_once(name, releases, refining):
    assert failures(name, skewed_rows(CASES[name][0], 20_000), releases) <= releases // 20


def test_rare_values_that_always_come_together_are_covered(refining, monkeypatch):
    """Such a cell is as large as its values' shares allow."""
    X = skewed_rows((5, 2, 6), 20_000) % 2
    X[:1_000] = [4, 1, 5]
    kept = np.concatenate([np.arange(size) < 2 for size in (5, 2, 6)])
    monkeypatch.setattr(Refiner, "_keep", lambda *_: kept)
    assert failures("triples", X, 2) == 0

    shares = _refinement.largest_shares
    monkeypatch.setattr(_refined_intervals, "largest_shares", lambda *a: shares(*a) / 2)
    assert failures("triples", X, 2) == 2


@pytest.mark.slow
def test_coverage_fails_when_the_margins_are_halved(refining, monkeypatch):
    """Only the refinement's margins: a quarter of the nats is at most half the margin."""
    X = np.random.default_rng(0).integers((5, 2, 6), size=(100_000, 3))
    assert failures("triples", X, 6) == 0
    nats = RefinedErrorModel.nats
    monkeypatch.setattr(RefinedErrorModel, "nats", lambda *a: nats(*a) / 4)
    assert failures("triples", X, 6) > 3


def test_the_refinement_keeps_to_its_share_of_the_error_rate(refining):
    plan = release("triples", skewed_rows((5, 2, 6), 20_000)).summary_._release.refinement.plan
    model, sizes = RefinedErrorModel(plan, 0.95), plan.workload.sizes
    flags = [every_query(sizes, length)[2].any(axis=1) for length in (1, 2, 3)]
    spent = sum(2 * np.exp(-np.where(f, model.nats(True), model.nats(False))).sum() for f in flags)
    assert 0.6 < spent / (0.05 * _error_model.REFINEMENT_SHARE) <= 1
    shares = ("CONJUNCTION", "THRESHOLD", "SET", "REFINEMENT")
    assert sum(getattr(_error_model, f"{name}_SHARE") for name in shares) == pytest.approx(1)


@pytest.mark.slow
def test_an_interaction_that_no_pair_shows_is_found():
    sizes = (170,) * 3
    X = skewed_rows(sizes, 20_000)
    refined, plain = (
        fit_complete(X, order=3, degree=degree, domain=codes_domain(sizes)).summary_
        for degree in ("auto", 2)
    )
    truth = true_table(X, sizes, [0, 1, 2])
    assert (refined.degree, plain._release.refinement) == (2, None)
    assert refined.error_bound(negated=False) < plain.error_bound(negated=False) / 8
    assert (
        abs(refined.table([0, 1, 2]) - truth).sum()
        < 0.2
        < 0.8
        < abs(plain.table([0, 1, 2]) - truth).sum()
    )


@pytest.mark.parametrize("cells", [2, 9, 10, 30])
def test_no_table_gets_more_than_the_plan_foretells(cells, refining, monkeypatch):
    monkeypatch.setattr(_refinement, "MAX_REFINED_CELLS", 1_400)
    options = {"order": 3, "domain": codes_domain((30,) * 3), "n_rows": 200_000}
    monkeypatch.setattr(_degree_choice.Planner, "_refining_pays", lambda *_: True)
    plan = plan_release(**options, epsilon=10)
    X = np.random.default_rng(0).integers(cells, size=(200_000, 3))
    summary = fit_complete(X, **options, epsilon=10).summary_
    assert plan.adaptive
    assert summary.n_coefficients <= plan.n_coefficients
    assert summary.error_bound() <= 1.001 * plan.error_bound


def test_chunks_parquet_and_dask_give_the_same_release(refining, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(skewed_rows((5, 2, 6), 20_000), columns=list("abc"))
    frame.to_parquet(tmp_path / "rows.parquet")
    chunks = (frame[start : start + 7_000] for start in range(0, len(frame), 7_000))
    domain = {"a": range(5), "b": range(2), "c": range(6)}
    sources = [frame, chunks, tmp_path / "rows.parquet", dd.from_pandas(frame, npartitions=2)]
    first, *others = (fit_complete(source, order=3, domain=domain).summary_ for source in sources)
    for other in [*others, pickle.loads(pickle.dumps(first))]:
        np.testing.assert_array_equal(
            other._release.refinement.values, first._release.refinement.values
        )
        assert other.error_bound(negated=False) == first.error_bound(negated=False)


def test_chunks_whose_tables_cannot_be_held_spend_everything_on_one_measurement(monkeypatch):
    monkeypatch.setattr(_degree_choice, "MAX_AUTO_CELLS", 100)
    X, options = skewed_rows((5, 2, 6), 20_000), {"order": 3, "domain": codes_domain((5, 2, 6))}
    whole, once = (fit_complete(rows, **options).summary_._release for rows in (X, iter([X])))
    assert (len(whole.measurements), len(once.measurements)) == (2, 1)
    assert once.plan.spent == pytest.approx(whole.plan.spent + whole.refinement.plan.spent)


@pytest.mark.parametrize("count", [0, -40])
def test_a_first_look_that_shows_no_rows_still_gives_a_plan(count, refining, monkeypatch):
    choose = Refiner.choose
    monkeypatch.setattr(
        Refiner,
        "choose",
        lambda own, main: choose(own, Measurement(main.plan, np.r_[count, main.values[1:]])),
    )
    assert failures("triples", skewed_rows((5, 2, 6), 20_000), 1) == 0


def test_a_wrong_public_row_count_gives_wide_but_valid_answers(refining):
    summary = release("triples", np.zeros((0, 3), int), n_rows=50_000).summary_
    value, low, high = summary.query_table([0, 1, 2])
    assert value.sum() == pytest.approx(1)
    assert ((low <= value) & (value <= high)).all()
    assert summary.error_bound(negated=False) > 0.5
