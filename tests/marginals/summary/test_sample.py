"""Synthetic rows: their form, and how well they imitate the known table."""

import itertools
import pickle
import tracemalloc

import narwhals as nw
import numpy as np
import pandas as pd
import pytest

from benchmarks.marginals_questions import coded_array
from benchmarks.synthetic_rows import auc_on_adult, mean_errors
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals import Bins
from skholdout.marginals._inference import _joint_model
from tests.marginals.releases import codes_domain, dependent_rows, fit, true_table

DOMAIN = {
    "job": ["a", "b", None],
    "mixed": [1, "one", 2.5],
    "code": [3, 5, None],
    "pay": Bins([-np.inf, 0, 10, np.inf], missing=True),
    "day": Bins(["2024-01-01", "2024-02-01", "2025-01-01"], missing=True),
    "same": ["only"],
}
ROWS = pd.DataFrame(
    [
        ("a", 1, 3, -5.0, "2024-01-15", "only", True),
        ("b", "one", 5, 5.0, "2024-06-01", "only", False),
        (None, 2.5, None, 50.0, None, "only", True),
        ("a", 2.5, 3, np.nan, "2024-06-01", "only", False),
    ]
    * 2_000,
    columns=[*DOMAIN, "ill"],
).astype({"day": "datetime64[us]"})


@pytest.fixture(scope="module")
def summary():
    return fit(ROWS, "ill", domain=DOMAIN, epsilon=20).summary_


def errors(rows, X, sizes, length):
    sets = itertools.combinations(range(len(sizes)), length)
    return [np.abs(true_table(rows, sizes, s) - true_table(X, sizes, s)).sum() for s in sets]


@pytest.mark.parametrize("container", ["pandas", "polars", "pyarrow", "numpy"])
def test_rows_fall_in_the_cells_that_they_were_drawn_for(summary, container):
    rows = summary.sample(random_state=0, container=container)
    if container == "numpy":
        rows = pd.DataFrame(rows, columns=ROWS.columns)
    frame = nw.from_native(rows)
    assert frame.columns == list(ROWS)
    assert len(frame) == summary.noisy_n_rows
    for name in ("job", "code", "pay", "day"):
        assert frame[name].is_null().mean() == pytest.approx(0.25, abs=0.01)
    again = fit(rows, "ill", domain=DOMAIN, target_domain=[False, True], epsilon=20).summary_
    assert not again.warnings
    for pair in [("job", "pay"), ("mixed", "day"), ("code", "ill")]:
        np.testing.assert_allclose(again.table(pair), summary.table(pair), atol=0.01)


def test_rows_come_in_the_container_of_the_fit_with_ordinary_types(summary):
    rows = summary.sample(500, 0)
    assert [dtype.kind for dtype in rows.dtypes[["code", "pay", "day", "ill"]]] == list("ffMb")
    assert rows["pay"].nunique() > 300
    assert rows.index.tolist() == list(range(500))
    assert summary.sample(0).shape == (0, 7)
    array = fit([[0, 1], [1, 1]] * 500, [2, 4] * 500, domain=[0, 1], target_domain=[2, 4])
    assert array.summary_.sample(5).dtype.kind == "i"
    for container in ("polars", "pyarrow"):
        table = nw.from_dict({"a": [True] * 500}, backend=container).to_native()
        assert type(fit(table).summary_.sample(5)) is type(table)


def test_a_seed_gives_the_same_rows_from_a_copy_and_they_are_in_random_order(summary):
    rows = summary.sample(2_000, random_state=1)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(summary)).sample(2_000, 1), rows)
    assert not rows.equals(summary.sample(2_000, np.random.RandomState(1)))
    assert not summary.sample(50).equals(summary.sample(50))
    assert np.mean(np.diff(rows["ill"])) == pytest.approx(0.5, abs=0.05)
    ones = [summary.sample(1, seed)["ill"][0] for seed in range(24)]
    assert 4 < sum(ones) < 20


@pytest.mark.parametrize("sizes", [(2,) * 9, (2, 7, 20, 3)])
def test_rows_are_as_near_the_truth_as_the_tables_are(sizes):
    X = dependent_rows(sizes, 20_000)
    summary = fit(X, order=3, domain=codes_domain(sizes)).summary_
    of_tables, of_rows = mean_errors(summary, summary.sample(random_state=0), X, 100)
    assert of_rows <= 1.2 * of_tables
    apart = np.random.default_rng(0).permuted(X, axis=0)
    assert of_rows < np.mean(errors(apart, X, sizes, 3)) / 5


def test_a_measured_triple_is_kept_where_no_pair_shows_it():
    X = np.random.default_rng(0).integers(0, 2, (20_000, 4))
    X[:, 2] = X[:, 0] ^ X[:, 1]
    rows = fit(X, order=3, degree=3, domain=[0, 1]).summary_.sample(random_state=0)
    assert np.mean(rows[:, 2] == rows[:, 0] ^ rows[:, 1]) > 0.98


def test_columns_outside_the_named_marginals_are_left_out_and_lone_ones_are_independent():
    sizes = (4, 5, 6, 3)
    X = dependent_rows(sizes, 20_000)
    summary = fit(X, marginals=[(2, 0), (3,)], domain=codes_domain(sizes)).summary_
    rows = summary.sample(random_state=0, container="pandas")
    assert list(rows) == [0, 2, 3]
    assert max(errors(rows.to_numpy(), X[:, [0, 2, 3]], (4, 6, 3), 1)) < 0.01
    assert errors(rows.to_numpy(), X[:, [0, 2, 3]], (4, 6, 3), 2)[0] < 0.02
    assert abs(rows[0].corr(rows[3])) < 0.03


def test_memory_does_not_grow_with_the_product_of_wide_columns():
    sizes = (5_000, 4, 3)
    X = dependent_rows(sizes, 20_000)
    summary = fit(X, degree=2, epsilon=1e4, domain=codes_domain(sizes)).summary_
    tracemalloc.start()
    try:
        rows = summary.sample(20_000, random_state=0)
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()
    assert np.corrcoef(rows.T) == pytest.approx(np.corrcoef(X.T), abs=0.05)
    assert np.abs(true_table(rows, sizes, [0]) - summary.table([0])).sum() < 0.15


def test_a_release_of_no_rows_still_gives_valid_ones():
    for seed in range(3):
        summary = fit(np.zeros((0, 9), int), seed=seed, degree=2, domain=[0, 1]).summary_
        assert set(np.unique(summary.sample(50, 0))) <= {0, 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "at least 0"),
        ({"n": 0.5}, "integer"),
        ({"n": 10**12}, "several smaller samples"),
        ({"container": "excel"}, "container must be one of"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_bad_arguments_are_explained(summary, arguments, message):
    with pytest.raises(InvalidParameterError, match=message):
        summary.sample(**arguments)


def test_too_many_related_columns_are_refused(monkeypatch):
    monkeypatch.setattr(_joint_model, "MAX_LINKED_COLUMNS", 2)
    with pytest.raises(ValueError, match="at most 2 columns"):
        fit(np.ones((9, 3), int), degree=2, domain=[0, 1]).summary_.sample(5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows_of_aim"),
    [("adult_discrete", 0.187), ("diamonds", 0.199), ("nltcs", np.inf), ("plants", np.inf)],
)
def test_rows_of_real_tables(shared_data, name, rows_of_aim):
    shared_data(f"{name}.csv.gz")
    X, sizes = coded_array(name)
    summary = fit(X, order=3, domain=codes_domain(sizes)).summary_
    of_tables, of_rows = mean_errors(summary, summary.sample(random_state=0), X, 60)
    assert of_rows <= min(1.2 * of_tables, rows_of_aim)


@pytest.mark.slow
def test_a_model_trained_on_the_rows_is_nearly_as_good(shared_data):
    shared_data("adult_discrete.csv.gz")
    # One release loses 0.012, give or take 0.002. The limit is two standard errors past that.
    real, synthetic = np.mean([auc_on_adult({}, seed) for seed in range(4)], axis=0)
    assert synthetic >= real - 0.014
