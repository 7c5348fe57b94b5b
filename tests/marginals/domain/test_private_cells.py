import datetime
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from skholdout.marginals import (
    Bins,
    PrivacyBudget,
    PrivateBins,
    PrivateCategories,
    PrivateMarginalsTransformer,
    plan_release,
)
from skholdout.marginals._data._columns import Column
from skholdout.marginals._data._discretising import ColumnDiscretiser
from skholdout.marginals._data._histograms import GridHistogram
from skholdout.marginals._domain import POWERS_OF_TEN, NoisyHistogram, NumberLine
from skholdout.marginals._domain._cells import find_cell
from skholdout.marginals._domain._table_domain import Domain
from tests.marginals.releases import fit

pytestmark = pytest.mark.filterwarnings("ignore:degree='auto'")

N = 20_000
RNG = np.random.default_rng(0)
DAYS = np.datetime64("2021-03-01") + RNG.integers(900, size=N)
TABLE = pd.DataFrame(
    {
        "job": RNG.choice(["shop", "farm", "mill"], N),
        "pay": RNG.lognormal(10, 1, N),
        "rooms": RNG.integers(1, 6, N),
        "since": DAYS.astype("M8[us]"),
        "owner": RNG.random(N) < 0.4,
        "label": RNG.choice(["no", "yes"], N),
    }
).astype({"job": "string", "label": "string"})  # finding the type of Python objects draws noise


def found(values, spec="private", **options):
    return fit(pd.DataFrame({"x": values}), domain=spec, **options).summary_.domain["x"]


def shares(bins, values):
    cells = ColumnDiscretiser(bins)(Column(np.asarray(values)))
    return np.bincount(cells, minlength=bins.size) / len(values)


@pytest.mark.filterwarnings("error")
def test_every_column_and_the_target_get_cells_by_their_type():
    budget = PrivacyBudget(1, 1e-9)
    transformer = PrivateMarginalsTransformer(domain="private", budget=budget).fit(TABLE, "label")
    summary, domain = transformer.summary_, transformer.summary_.domain
    assert (summary.is_private, summary.epsilon, summary.delta, budget.spent) == (True, 1, 1e-9, 1)
    assert domain["job"] == ["farm", "mill", "shop", "<other>"]
    assert {1, 2, 3, 4, 5, "<other>"} <= set(domain["rooms"])
    assert domain["owner"] == [False, True]
    assert (domain["pay"].dates, domain["since"].dates) == (False, True)
    assert summary.target_domain[:2] == ["no", "yes"]


def test_every_source_and_any_order_of_rows_give_the_same_seeded_release(tmp_path):
    TABLE.to_parquet(tmp_path / "rows.parquet", row_group_size=3_000)
    expected = fit(TABLE, "label", domain="private").summary_
    assert expected.target_domain == ["no", "yes"]
    for X in (TABLE[::-1], pl.from_pandas(TABLE), tmp_path, dd.from_pandas(TABLE, npartitions=3)):
        summary = fit(X, "label", domain="private").summary_
        assert summary.domain == expected.domain
        np.testing.assert_array_equal(summary._release.values, expected._release.values)


@pytest.mark.parametrize("delta", [pytest.param(0, marks=pytest.mark.slow), 1e-9])
@pytest.mark.parametrize(
    "values",
    [
        RNG.lognormal(0, 1, N),
        RNG.lognormal(10, 3, N),
        RNG.normal(0, 1e-6, N),
        -RNG.lognormal(3, 1, N).astype(np.float32),
        RNG.normal(40.7, 0.02, N),
        RNG.integers(1990, 2024, N),
        1.7e9 + RNG.uniform(0, 1e6, N),
        DAYS,
        np.datetime64("2024-05-01T08:00:00") + RNG.integers(36_000, size=N),
    ],
    ids=lambda values: str(values[0])[:10],
)
def test_no_one_of_sixteen_bins_holds_a_fifth_of_the_rows(values, delta):
    bins = found(values, PrivateBins(16), delta=delta)
    assert 10 <= bins.size <= 16
    assert shares(bins, values).max() < 0.2
    numbers = np.array([bins._to_number(value) for value in values[:2_000]])
    assert np.mean((numbers < bins.edges[0]) | (numbers > bins.edges[-1])) < 0.03


def test_a_common_value_gets_a_bin_and_missing_values_a_cell():
    values = np.where(np.arange(N) < 0.8 * N, 0, TABLE["pay"])
    values[:2_000] = np.nan
    bins = found(values)
    assert (bins.edges[:2], bins.missing) == ((0, 1), True)
    assert shares(bins, values)[1:-1].max() < 0.06


@pytest.mark.parametrize(
    "distinct", [[0, 1], [-1.5, 0, 0.125, 300], [2019, 2020, 2021], list(range(1, 13))]
)
def test_few_distinct_numbers_are_kept(distinct):
    assert found(np.resize(distinct, N)) == [*distinct, "<other>"]


def test_python_objects_are_typed_by_a_noisy_vote():
    rows = [
        [job, pay, day]
        for job, pay, day in zip(TABLE["job"], TABLE["pay"], DAYS.tolist(), strict=True)
    ]
    job, pay, day = fit(
        rows[:2_000], domain="private", order=1, epsilon=10
    ).summary_.domain.values()
    assert (job, pay.dates, day.dates) == (["farm", "mill", "shop", "<other>"], False, True)
    assert found(DAYS[:2_000].astype(str), PrivateBins()).dates
    assert shares(found(TABLE["pay"][:4_000].astype(str), PrivateBins()), TABLE["pay"]).max() < 0.2


@pytest.mark.parametrize(
    ("common", "odd"), [(1, True), (1, 1.0), (0.0, -0.0), ("\u00e9", "e\u0301"), (True, 1)]
)
def test_a_category_does_not_take_one_rows_spelling(common, odd):
    def shown(*values):
        return repr(found(pd.Series(values, dtype=object), PrivateCategories(), epsilon=20))

    assert shown(odd, *[common] * 200) == shown(*[common] * 200, odd) == shown(*[common] * 200)


def test_an_enum_publishes_only_the_order_of_its_common_values():
    jobs = pl.Series(["nurse"] * 900 + ["clerk"] * 800 + ["president"])
    jobs = jobs.cast(pl.Enum(jobs.unique(maintain_order=True)))
    summary = fit(pl.DataFrame({"job": jobs}), jobs).summary_
    assert b"president" not in pickle.dumps(summary)
    assert (summary.domain["job"], summary.target_domain) == (
        ["nurse", "clerk", "<other>"],
        ["nurse", "clerk"],
    )


def test_rare_values_share_the_last_cell():
    values = ["a"] * 3_000 + ["b"] * 2_000 + ["c"] * 1_000 + [f"id {n}" for n in range(4_000)]
    with pytest.warns(UserWarning, match="Much of 'x' is in values too rare.*List the"):
        summary = fit(pd.DataFrame({"x": values}), domain=PrivateCategories(2)).summary_
    assert summary.domain["x"] == ["a", "b", "<other>"]
    assert summary.table(["x"]) == pytest.approx([0.3, 0.2, 0.5], abs=0.01)


def test_a_target_has_a_class_for_the_rest_only_if_it_has_rows():
    def classes(y, spec="private"):
        return fit(np.zeros((N, 1)), y, domain=[0], target_domain=spec).summary_.target_domain

    y = np.resize([0, 1], N)
    assert classes(y) == [0, 1]
    assert classes(np.where(np.arange(N) < 900, np.nan, y)) == [0, 1, "<other>", None]
    assert isinstance(classes(y, PrivateBins()), Bins)


@pytest.mark.parametrize("n_rows", [0, 5])
def test_too_few_rows_give_one_cell_and_a_warning(n_rows):
    with pytest.warns(UserWarning, match="No value of 'job', 'pay'.*raise `epsilon`"):
        transformer = fit(TABLE[:n_rows], "label", domain="private")
    assert transformer.summary_.domain["pay"] == ["<other>"]
    assert transformer.summary_.sample(3)["pay"].isna().all()
    assert np.isfinite(transformer.transform(TABLE[:3])).all()


def test_cells_that_would_not_fit_are_cut_rather_than_the_charge_lost(monkeypatch):
    monkeypatch.setattr("skholdout.marginals._measure._workload.MAX_RELEASE_CELLS", 60)
    with pytest.warns(UserWarning, match="cut to 5 categories or bins"):
        summary = fit(TABLE[["pay", "since"]], domain="private", degree=2).summary_
    assert summary.table(["pay", "since"]).shape == (5, 5)


class Hostile:
    def __eq__(self, other):
        raise RuntimeError("secret")

    __hash__ = __str__ = __float__ = __eq__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", ["private", PrivateBins(), PrivateCategories()])
def test_no_value_makes_the_search_raise_or_warn_or_is_kept(spec):
    odd = ["secret", None, np.nan, np.inf, 10**400, 1j, [1], {}, Hostile(), datetime.datetime.max]
    X = pd.DataFrame({"n": [1, 2] * 100 + odd, "d": [DAYS[0].item()] * 200 + odd})
    transformer = PrivateMarginalsTransformer(1, domain=spec, epsilon=30).fit(X)
    assert b"secret" not in pickle.dumps(transformer)


def test_points_that_round_together_count_a_row_once():
    histogram = GridHistogram(np.array([1, 1 + 1e-9, 1 + 2e-9, 1e60]), dates=False)
    for value in (0, 1, 2, np.inf, np.nan):
        counts = histogram.count(Column(np.array([value], np.float32)))
        assert (counts.sum(), counts.min()) == (1, 0)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (TABLE, {"domain": "private", "delta": 0}, "delta=0, and 'job', 'label' may"),
        (TABLE, {"domain": "private", "delta": 1e-320}, "Set delta=1e-9"),
        ([TABLE, TABLE], {"domain": "private"}, "read once"),
        (TABLE, {"domain": "Private"}, "or 'observed', not 'Private'"),
        (TABLE, {"domain": {"pay": PrivateBins}}, "with its brackets"),
        (TABLE, {"domain": [PrivateBins()]}, "single value"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_charge(X, options, message):
    budget = PrivacyBudget(1, 1e-9)
    with pytest.raises(ValueError, match=message):
        PrivateMarginalsTransformer(budget=budget, **options).fit(X)
    assert budget.spent == 0


def test_bad_arguments():
    for call in (lambda: PrivateBins(1), lambda: PrivateBins(2.5), lambda: PrivateCategories(0)):
        with pytest.raises(ValueError, match="must be"):
            call()
    with pytest.raises(ValueError, match="only by a fit"):
        plan_release({"pay": PrivateBins()}, 1_000)


DATE_BINS = Bins([-np.inf, "2020-01-01", datetime.datetime(2021, 6, 1, 12), np.inf], missing=True)


@pytest.mark.parametrize("unit", ["D", "s", "ms", "us", "ns", "M"])
def test_dates_of_any_unit_find_the_cell_of_their_definition(unit):
    texts = ["1969-01-01", "2019-12-31T23:59:59.999", "2020-01-01", "2021-06-01T12:00", "NaT"]
    values = np.array(texts, "M8[ns]").astype(f"M8[{unit}]")
    cells = ColumnDiscretiser(DATE_BINS)(Column(values)).tolist()
    assert cells == [find_cell(DATE_BINS, value) for value in values]
    assert cells == [0, 0, 1, 1 if unit in "DM" else 2, 3]


def test_bins_take_dates_and_open_ends_and_round_their_labels():
    values = ["2020-01-01T00:30+01:00", pd.Timestamp("2020-01-01", tz="UTC"), 5, "soon"]
    assert [find_cell(DATE_BINS, value) for value in values] == [0, 1, None, None]
    assert DATE_BINS.labels[:2] == ("< 2020-01-01", "[2020-01-01, 2021-06-01 12:00:00)")
    domain = Domain.from_mapping({"d": DATE_BINS, "n": Bins([-np.inf, 1 / 3, 1, np.inf])})
    assert Domain.from_json(domain.to_json()) == domain
    assert domain.columns[1].labels == ("< 0.333333", "[0.333333, 1)", ">= 1")
    assert domain.columns[1].midpoints == pytest.approx((1 / 3, 2 / 3, 1))
    assert Bins([1, 1 + 1e-9, 2]).labels[0] == "< 1.000000001"


@pytest.mark.parametrize(("far_rows", "edges"), [(140, [50, 60, 70]), (400, [10, 60, 100])])
def test_noise_far_from_the_rows_does_not_stretch_the_outer_bins(far_rows, edges):
    def noisy(points, rows_after):
        counts = np.zeros(2 * len(points) + 2, int)
        counts[2 * np.searchsorted(points, list(rows_after)) + 2] = list(rows_after.values())
        return NoisyHistogram(counts, deviation=50.0, laplace=False)

    line = NumberLine(POWERS_OF_TEN, noisy(POWERS_OF_TEN, {10: 20_000 + 2 * far_rows}))
    points = line.finer_points(2)
    line.refine(points, noisy(points, {10: far_rows, 50: 10_000, 60: 10_000, 90: far_rows}))
    assert line.edges(2) == edges


def test_the_advice_for_dates_that_were_read_as_text_works():
    X = pd.DataFrame({"x": DAYS.astype(str)})
    with pytest.warns(UserWarning, match=r"give it PrivateBins\(\)"):
        PrivateMarginalsTransformer(domain="private").fit(X)
    assert found(X["x"], PrivateBins()).dates
