"""A missing or unlisted value never counts in a real cell, and intervals allow for it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skholdout import Between, Bins, PrivacyBudget, PrivateMarginalsTransformer
from skholdout.marginals._measure import LeftOut
from tests.marginals.releases import fit

pytestmark = pytest.mark.filterwarnings("ignore:.*got the cell None", "ignore:degree='auto'")
N = 10_000
LISTED = {"test": ["positive", "negative"], "ward": ["big", "small"], "pay": Bins([0, 10, 100])}


def table(blanks, column, in_small_ward=False):
    """The first 500 rows are the small ward, and every 200th row is positive."""
    n = np.arange(N)
    X = pd.DataFrame(
        {
            "test": np.where(n % 200 == 0, "positive", "negative"),
            "ward": np.where(n < 500, "small", "big"),
            "pay": n % 97 + 0.5,
            "flag": pd.array(n % 3 == 0, "boolean"),
            "y": np.where(n % 5 == 0, "yes", "no"),
        }
    )
    rows = np.random.default_rng(0).permutation(500 if in_small_ward else N)[:blanks]
    X.loc[rows, column] = None
    return X


def misses(X, column, summary, **options):
    """Tell whether an interval misses: of a share, a count, or a rate within the small ward."""
    if column == "pay":
        edge = summary.domain["pay"].edges[1]
        value, met = Between(None, edge), X["pay"] < edge
    else:
        value = {"test": "negative", "flag": True, "y": "no"}[column]
        met = (X[column] == value).fillna(False)
    rate = summary.query({column: value}, given={"ward": "small"}, **options)
    pairs = [(rate, met[:500].mean()), (summary.query({column: value}, **options), met.mean())]
    pairs.append((summary.query({column: None}, **options), X[column].isna().mean()))
    frame = summary.to_frame(["ward"], counts=True, **options).set_index("ward")
    pairs.append((frame.loc["small", ["value", "low", "high"]], 500))
    return [not low <= truth <= high for (_, low, high), truth in pairs]


@pytest.mark.parametrize("blanks", [0, 40, 70, 500])
@pytest.mark.parametrize("column", ["test", "pay", "flag", "y"])
@pytest.mark.parametrize(
    ("domain", "in_small_ward"),
    [
        (LISTED, True),
        pytest.param(LISTED, False, marks=pytest.mark.slow),
        pytest.param({"ward": LISTED["ward"]}, True, marks=pytest.mark.slow),
    ],
)
def test_intervals_cover_the_table_as_given(blanks, column, domain, in_small_ward):
    X = table(blanks, column, in_small_ward)
    options = {"domain": domain, "marginals": [("ward", column)[: 1 + (column != "y")]]}
    summaries = (fit(X, "y", seed=seed, **options).summary_ for seed in range(8))
    assert sum(any(misses(X, column, summary)) for summary in summaries) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("is_halved", [False, True])
def test_single_intervals_cover_and_fail_if_the_bound_is_halved(delta, is_halved, monkeypatch):
    if is_halved:
        real = LeftOut.at_most
        monkeypatch.setattr(LeftOut, "at_most", lambda *arguments: real(*arguments) / 2)
    X, options = table(45, "test", True), {"domain": LISTED, "marginals": [("ward", "test")]}
    summaries = (fit(X, seed=seed, delta=delta, **options).summary_ for seed in range(100))
    rates = np.mean([misses(X, "test", s, simultaneous=False) for s in summaries], axis=0)
    assert (rates.max() > 0.06) == is_halved


def test_only_the_columns_with_blanks_get_the_cell_even_if_they_share_their_rows():
    X = table(300, ["test", "y"])
    with pytest.warns(UserWarning, match="^'test' got the cell None"):
        transformer = fit(X, "y", domain=LISTED)
    summary = transformer.summary_
    has_cell = [name for name in X if "missing" in summary.labels(name)]
    assert has_cell == ["test", "y"]
    assert summary.query({"test": "positive"}).high < (50 + 300) / N
    assert transformer.transform(X[:2]).shape == (2, 10)  # A missing target is no third class.


@pytest.mark.filterwarnings("error")
def test_a_clean_table_keeps_its_shape_and_a_type_without_blanks_pays_nothing():
    X = pd.DataFrame({"flag": np.arange(N) % 2 == 0, "n": np.arange(N) % 50})
    domain = {"n": Bins([0, 25, 50])}
    typed, declared = (fit(X, domain=domain, handle_unknown=how) for how in ("missing", "error"))
    nullable = fit(pl.from_pandas(X), domain=domain).summary_
    assert nullable.table(["flag", "n"]).shape == (2, 2)
    assert typed.summary_.error_bound() == declared.summary_.error_bound() < nullable.error_bound()


def test_a_declared_domain_refuses_a_stray_value_and_spends_nothing():
    X, budget = table(1, "test"), PrivacyBudget(1, 1e-9)
    strict = PrivateMarginalsTransformer(domain=LISTED, handle_unknown="error")
    for rows, own in ((X, budget), (X, None), (iter([X[list(LISTED)]]), None)):
        with pytest.raises(ValueError, match=r"^'test' has a missing or unlisted.*check_domain"):
            strict.set_params(budget=own).fit(rows)
    assert budget.spent == 0
    with pytest.raises(ValueError, match="'test' has a missing"):
        strict.fit(X.dropna()).transform(X)


def test_an_unlisted_value_gets_the_prior_and_many_are_warned_of():
    X = pd.DataFrame({"job": ["a", "b"] * 5_000, "n": 1.0})
    transformer = fit(X, X["job"] == "a", domain={"job": ["a", "b"], "n": Bins([0, 2])})
    features = transformer.transform(pd.DataFrame({"job": ["a", "c", None], "n": [1, 1, 1]}))
    np.testing.assert_allclose(features, [[1, 0.5, 1], [0.5] * 3, [0.5] * 3], atol=0.02)
    with pytest.warns(UserWarning, match="Most values of 'job', 'n' are unreadable"):
        transformer.transform(X.assign(job=X["job"].str.upper(), n="1,0"))


def test_rows_beyond_the_edges_are_labelled_and_warned_of():
    X = pd.DataFrame({"day": pd.Timestamp("2024-02-01") + pd.to_timedelta(np.arange(N) % 28, "D")})
    january = Bins(["2024-01-01", "2024-01-26", "2024-01-29"])
    with pytest.warns(UserWarning, match="beyond the outer edges of the Bins of 'day'"):
        summary = fit(X, domain=january).summary_
    assert summary.labels("day") == ("< 2024-01-26", ">= 2024-01-26")


def test_a_number_is_refused_on_private_bins_unless_it_has_its_own():
    hours = np.where(np.arange(N) % 2, 40, np.arange(N) % 90)
    summary = fit(pd.DataFrame({"hours": hours})).summary_
    assert summary.query({"hours": 40}).value == pytest.approx(np.mean(hours == 40), abs=0.01)
    for ask in (lambda: summary.query({"hours": 62}), lambda: summary.query_batch([0], [[62]])):
        with pytest.raises(ValueError, match=r"62 shares the privately found bin '\[\d+, \d+\)'"):
            ask()


def test_rows_past_the_cap_and_with_no_id_are_counted_and_warned_of():
    ids = np.where(np.arange(3 * N) < N, np.nan, np.arange(3 * N) // 4)
    transformer = PrivateMarginalsTransformer(domain=[0], max_rows_per_group=2)
    with pytest.warns(UserWarning, match="past max_rows_per_group or had no id"):
        summary = transformer.fit(np.zeros((3 * N, 1)), groups=ids).summary_
    assert summary.noisy_n_dropped == pytest.approx(2 * N, abs=2_200)


def test_the_default_publishes_no_rare_value():
    jobs = ["nurse"] * 2_000 + ["president"]
    for X in (pd.DataFrame({"job": jobs}, dtype="category"), pl.DataFrame({"job": jobs})):
        summary = PrivateMarginalsTransformer().fit(X).summary_
        assert (summary.is_private, summary.domain) == (True, {"job": ["nurse", "<other>"]})
        assert set(summary.sample()["job"]) <= {"nurse", "<other>"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("y", [None, "income"])
def test_a_small_table_keeps_its_sexes_and_classes(shared_data, y):
    adult = pd.read_csv(shared_data("adult.csv.gz"))
    summaries = (fit(adult.sample(2_000, random_state=n), y, seed=n).summary_ for n in range(20))
    kept = [{*s.labels("sex"), *s.labels("income")} for s in summaries]
    assert sum(labels >= {"Female", "Male", "<=50K", ">50K"} for labels in kept) >= 19
