import cProfile
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from skholdout.marginals import Bins, MarginalSummary, Not
from skholdout.marginals._summary import _answers
from tests.marginals.releases import (
    codes_domain,
    dependent_rows,
    every_query,
    fit,
    true_answers,
    true_table,
)

SIZES = (2, 3, 6, 2)
ROWS = dependent_rows(SIZES, 20_000)


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "sex": rng.choice(["F", "M"], 20_000),
            "age": rng.uniform(17, 90, 20_000),
            "pay": rng.choice(["$1-$2", "<b>", None], 20_000),
        }
    )
    domain = {"sex": ["F", "M"], "age": Bins([17, 30, 60, 90]), "pay": ["$1-$2", "<b>", None]}
    y = pd.Series(X["age"] > 60, name="retired")
    return X, fit(X, y, domain=domain).summary_


@pytest.mark.parametrize("options", [{}, {"delta": 0}, {"polynomial": "chebyshev"}])
def test_with_no_noise_every_answer_is_exact(options):
    domain = codes_domain(SIZES)
    summary = fit(ROWS, order=3, degree=3, epsilon=1e9, domain=domain, **options).summary_
    for columns in [(2,), (3, 0), (2, 0, 1), (1, 2, 0)]:
        np.testing.assert_allclose(
            summary.table(columns), true_table(ROWS, SIZES, columns), atol=3e-5
        )
    columns, values, negated = every_query(SIZES, 3)
    for r in (1, 2, 3):
        answer = summary.query_batch(columns, values, negated=negated, r=r)
        truth = true_answers(ROWS, columns, values, negated, r)
        np.testing.assert_allclose(answer.linear, truth, atol=1e-12)
        np.testing.assert_allclose(answer.value, truth, atol=5e-5)


@pytest.mark.parametrize("degree", [2, 3])
def test_single_queries_batches_and_tables_agree(degree):
    summary = fit(ROWS, order=3, degree=degree, domain=codes_domain(SIZES)).summary_
    table = summary.query_table([2, 0, 1])
    assert table.value.min() >= 0
    assert table.value.sum() == pytest.approx(1)
    cells = list(np.ndindex(6, 2, 3))
    fresh = pickle.loads(pickle.dumps(summary))
    for in_batch, in_table in zip(fresh.query_batch([2, 0, 1], cells), table, strict=True):
        np.testing.assert_allclose(in_batch, in_table.ravel(), atol=1e-12)
    assert tuple(summary.query({1: 2, 2: 4, 0: 1})) == pytest.approx([x[4, 1, 2] for x in table])
    others = summary.query({2: Not(4), 0: 1, 1: 2}).value
    assert others == pytest.approx(table.value[:, 1, 2].sum() - table.value[4, 1, 2], abs=2e-3)
    none = summary.query({2: Not(4), 0: 0, 1: Not(2)})
    assert summary.any_of({2: 4, 0: 1, 1: 2}).high == pytest.approx(1 - none.low)


def test_queries_take_names_numbers_labels_missing_values_and_the_target(people):
    X, summary = people
    truth = ((X["sex"] == "F") & (X["age"] >= 60)).mean()
    answer = summary.query({"sex": "F", "age": 75})
    assert answer.low < truth < answer.high < truth + 0.02
    assert answer == summary.query({"age": ">= 60", "sex": Not("M")})
    assert summary.query({"pay": None}) == summary.query({2: np.nan})
    assert summary.query({"age": 20, "sex": "F", "retired": True}).value < 0.005
    assert summary.query({"y": True}) == summary.query({"retired": Not(Not(1))})
    batch = summary.query_batch([["sex", "age"], ["age", "pay"]], [["F", 75], ["< 30", None]])
    assert batch.value[0] == pytest.approx(answer.value)
    assert batch.value[1] == pytest.approx(summary.table(["age", "pay"])[0, 2])
    assert summary.labels("pay") == ("$1-$2", "<b>", "missing")


def test_a_batch_does_no_python_work_per_query():
    summary = fit(ROWS, order=3, domain=codes_domain(SIZES)).summary_
    columns, values, _ = every_query(SIZES, 3)
    summary.query_batch(columns, values)

    def python_calls(copies):
        with cProfile.Profile() as profile:
            summary.query_batch(np.tile(columns, (copies, 1)), np.tile(values, (copies, 1)))
        return sum(entry.callcount for entry in profile.getstats())

    assert python_calls(100_000 // len(columns)) < 2 * python_calls(1)
    assert summary.query_batch(columns[:0], values[:0]).value.shape == (0,)


def test_an_empty_cell_has_a_linear_estimate_that_averages_zero():
    X = np.array([[0, 0], [1, 1], [0, 2]] * 700)
    tables = [
        fit(X, seed=seed, degree=2, domain=codes_domain([2, 3])).summary_.query_table([0, 1])
        for seed in range(50)
    ]
    linear = np.array([table.linear[1, 0] for table in tables])
    assert abs(linear.mean()) < 3 * linear.std() / np.sqrt(50)
    assert linear.min() < 0 <= min(table.value.min() for table in tables)
    np.testing.assert_allclose([table.value.sum() for table in tables], 1)


@pytest.mark.parametrize("sizes", [(2,) * 10, (12, 30, 5, 300)])
def test_post_processing_beats_the_linear_estimate(sizes):
    X = dependent_rows(sizes, 1_000)
    summary = fit(X, degree=2, domain=codes_domain(sizes)).summary_
    errors = np.zeros(2)
    for columns in itertools.combinations(range(len(sizes)), 2):
        table, truth = summary.query_table(columns), true_table(X, sizes, columns)
        errors += [np.abs(table.value - truth).sum(), np.abs(table.linear - truth).sum()]
    assert errors[0] < 0.9 * errors[1]


def test_a_table_past_the_limit_is_refused_but_its_cells_can_be_queried():
    sizes = (300, 300, 300)
    X = dependent_rows(sizes, 5_000) * (np.arange(5_000) % 2)[:, None]
    summary = fit(X, order=3, degree=2, epsilon=100, domain=codes_domain(sizes)).summary_
    with pytest.raises(ValueError, match=r"27,000,000 cells.*limit is 8,388,608"):
        summary.table([0, 1, 2])
    assert summary.query({0: 0, 1: 0, 2: 0}).value == pytest.approx(0.5, abs=0.02)


def test_the_cells_of_a_measured_table_past_the_limit_can_be_queried(monkeypatch):
    monkeypatch.setattr(_answers, "MAX_TABLE_CELLS", 20)
    X = dependent_rows((5, 6), 5_000)
    summary = fit(X, degree=2, epsilon=100, domain=codes_domain((5, 6))).summary_
    with pytest.raises(ValueError, match="30 cells"):
        summary.table([0, 1])
    truth = np.mean((X[:, 0] == 1) & (X[:, 1] != 1))
    assert abs(summary.query({0: 1, 1: Not(1)}).value - truth) <= summary.error_bound() < 0.001


def test_every_label_names_its_cell(people):
    summary = people[1]
    for column in summary.columns:
        values = [summary.query({column: label}).value for label in summary.labels(column)]
        assert values == pytest.approx(summary.table([column]), abs=1e-9)
    assert "missing" in summary.labels("pay")


def test_a_query_of_many_columns_is_answered(monkeypatch):
    monkeypatch.setattr(_answers, "_MAX_CELLS_PER_QUERY", 2**10)
    X = np.ones((50_000, 24), dtype=int)
    X[::4, 0] = 0
    summary = fit(X, order=24, degree=1, domain=[0, 1]).summary_
    value, low, high = summary.query(dict.fromkeys(range(24), 1))
    assert 0.6 < low <= 0.75 <= high < 0.8
    assert low <= value <= high


def test_named_marginals_answer_their_subsets_only():
    summary = fit(ROWS, marginals=[(2, 0, 1), (3,)], domain=codes_domain(SIZES)).summary_
    assert summary.order == 3
    for columns in [(1, 2), (0, 1, 2), (3,)]:
        error = np.abs(summary.table(columns) - true_table(ROWS, SIZES, columns)).max()
        assert error <= summary.error_bound() < 0.01
    with pytest.raises(ValueError, match="none of the released `marginals`"):
        summary.query({0: 1, 3: 1})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda s: s.query({"sex": "f"}), "Column 'sex': 'f' is not among"),
        (lambda s: s.query({"age": "old"}), "Column 'age': 'old' has no cell"),
        (lambda s: s.query({"gender": "F"}), "no column 'gender'"),
        (lambda s: s.query({"age": range(30, 45)}), "use Between"),
        (lambda s: s.query({}), "at least one column"),
        (lambda s: s.query({"sex": "F", 0: "M"}), "only once"),
        (lambda s: s.query({"sex": "F", "age": 1, "pay": None}), "at most 2 columns"),
        (lambda s: s.query({"sex": "F"}, confidence_level=1), "between 0 and 1"),
        (lambda s: s.at_least(2, {"sex": "F"}), "from 1 to the number of literals"),
        (lambda s: s.at_least(0.5, {"sex": "F"}), "r must be an integer"),
        (lambda s: s.table([]), "at least one column"),
        (lambda s: s.table({"sex", "age"}), "list of column names"),
        (lambda s: s.error_bound(3), "higher `order`"),
        (lambda s: s.query_batch(["sex"], ["F", "M"]), "one row per query"),
        (lambda s: s.query_batch(["sex", "age"], [["F"]]), "must match"),
        (lambda s: s.query_batch(["sex"], [["F"]], negated=[2]), "booleans"),
        (lambda s: s.query_batch(["sex", "age"], pd.DataFrame(columns=["age", "sex"])), "order"),
        (lambda s: s.query_batch(["sex"], [[Not("F")]]), "`negated`"),
    ],
)
def test_bad_queries_are_explained(people, ask, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ask(people[1])


def test_a_summary_is_not_built_by_hand():
    with pytest.raises(TypeError, match="load"):
        MarginalSummary("summary.npz")


def test_reprs_tell_the_guarantee_and_escape_names():
    summary = fit(pd.DataFrame({"<script>": [True] * 900})).summary_
    assert "epsilon=1, delta=1e-09; NOT PRIVATE: the noise is seeded" in repr(summary)
    assert f"{summary.error_bound():.3g}" in repr(summary)
    assert "<script>" not in summary._repr_html_()
    assert "&lt;script&gt;" in summary._repr_html_()


def test_the_plot_shows_the_table_and_its_intervals(people):
    summary = people[1]
    ax = summary.plot(["pay", "sex"], ax=Figure().subplots())
    value, low, high = summary.query_table(["pay", "sex"])
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], value.T.ravel())
    ends = np.array([lines.get_segments() for lines in ax.collections])[..., 1]
    np.testing.assert_allclose(ends, np.stack([low.T, high.T], axis=-1))
    assert ax.get_xticklabels()[0].get_text() == r"\$1-\$2"
    with pytest.raises(ValueError, match="at most 400"):
        fit(ROWS[:, :1], domain=range(401)).summary_.plot([0])
