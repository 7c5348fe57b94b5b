"""Synthetic rows have the types and the look of the table, also from a saved file."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks.row_likeness import likeness, visits
from skholdout import Bins, MarginalSummary
from tests.marginals.releases import fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = visits(30_000)


def saved(X, **options):
    fit(X, **options).summary_.save(file := io.BytesIO())
    return MarginalSummary.load(file)


@pytest.fixture(scope="module")
def summary():
    return saved(ROWS)


def test_rows_look_like_the_table(summary):
    rows = summary.sample(random_state=0)
    assert rows.dtypes.equals(ROWS.dtypes)
    share, mean, outside = likeness(ROWS, rows)
    assert (share < 0.02, mean < 0.1, outside < 0.02) == (True, True, True)
    assert (rows["day"] == rows["day"].dt.normalize()).all()
    assert (rows["percent"] == rows["percent"].round(1)).all()
    np.testing.assert_allclose(rows.isna().mean(), ROWS.isna().mean(), atol=0.015)


@pytest.mark.parametrize("other", ["rare", None])
def test_rare_text_is_a_marker_that_the_user_names(summary, other):
    town = summary.sample(random_state=0, other=other)["town"]
    assert set(town.dropna()) - {other} == {"east", "west"}
    assert (town.isna() if other is None else town == other).mean() == pytest.approx(0.15, abs=0.02)


def test_rare_values_and_blanks_are_different_cells():
    n = np.arange(20_000)
    X = pd.DataFrame({"x": np.select([n % 10 < 2, n % 10 < 3], [n.astype(str), None], "a")})
    summary = saved(X)
    assert summary.domain["x"] == ["a", "<other>", None]
    assert summary.table(["x"]) == pytest.approx([0.7, 0.2, 0.1], abs=0.01)


def test_polars_types_come_back():
    X = pl.from_pandas(ROWS).with_columns(
        pl.col("day").cast(pl.Date),
        pl.col("size").cast(pl.String).cast(pl.Enum(["small", "medium", "large"])),
        pl.col("town").cast(pl.Categorical),
        pl.col("kids").cast(pl.UInt8),
    )
    summary = saved(X)
    rows = summary.sample(random_state=0)
    assert rows.schema == X.schema
    assert rows["kids"].null_count() / len(rows) == pytest.approx(0.1, abs=0.02)
    assert summary.sample(9, container="pandas")["size"].cat.ordered
    assert summary.sample(9, container="pyarrow").schema.field("at").type.tz == "Europe/Paris"
    assert summary.sample(0).schema == X.schema


N = np.arange(4_000)
DAYS = np.datetime64("2020-01-01") + N % 300


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (pd.Series(N % 200, dtype="uint8"), Bins([0, 100, 1_000])),
        (pd.Series(N % 3, dtype="Int16"), ["0", "1", "2", 70_000, "x", None]),
        (pd.Series(N % 2, dtype="int64"), [0, 1, None]),
        (pd.Series(N % 2 == 0), "private"),
        (pd.Series(N % 50, dtype="Float32"), "private"),
        (pd.Series(N % 50, dtype="int32[pyarrow]"), "private"),
        (pd.Series(N % 2, dtype="string"), [0, 1]),
        (pd.Series(N % 3, dtype="category"), "private"),
        (pd.Series(pd.Categorical(N % 3, [2, 0, 1], ordered=True)), [0, 1, 2]),
        (pd.Series(DAYS[:2]).repeat(2_000), ["2020-01-01", "2020-01-02"]),
        (pd.Series(DAYS.astype(object)), "private"),
        (pd.Series(DAYS).dt.as_unit("ns"), Bins(["2020-01-01", "2021-01-01"])),
        (pd.Series(DAYS[N % 2 * 40]).dt.to_period("M"), "private"),
        (pd.Series(N.astype("m8[s]")), Bins([datetime.timedelta(0), datetime.timedelta(hours=2)])),
    ],
)
def test_each_type_comes_back_with_values_that_it_could_have(values, cells):
    X = values.to_frame("x")
    rows = saved(X, domain={"x": cells}, epsilon=5).sample(random_state=0)["x"]
    assert rows.dtype == values.dtype
    assert rows.notna().all()
    assert type(rows.iloc[0]) is type(values.iloc[0])
    assert values.nunique() > 9 or set(rows) == set(values)


def test_tiny_numbers_keep_their_scale():
    X = np.random.default_rng(0).uniform(1e-40, 9e-40, (10_000, 1))
    assert np.median(saved(X).sample(random_state=0)) == pytest.approx(5e-40, rel=0.1, abs=0)


def test_values_within_bins_follow_their_row():
    x = np.random.default_rng(0).normal(size=20_000)
    X = np.column_stack([x, x + 0.3 * np.random.default_rng(1).normal(size=20_000)])
    rows = saved(X, n_bins=4).sample(random_state=0)
    assert np.corrcoef(rows.T)[0, 1] > 0.92  # 0.96 in the table, and 0.84 if drawn apart.


def test_a_fixed_offset_is_kept_by_pandas_and_is_utc_elsewhere():
    times = pd.Timestamp("2020-01-01T00:00+05:30") + pd.to_timedelta(N, "h")
    summary = saved(pd.DataFrame({"x": times}))
    assert summary.sample(3)["x"].dtype == times.dtype
    assert summary.sample(3, container="polars")["x"].dtype.time_zone == "UTC"
