"""Sets, ranges, rates and frames, against pandas on the same rows."""

import pickle
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals import Between, Bins, MarginalSummary, Not
from skholdout.marginals._summary import _set_answers
from tests.marginals.releases import fit

JOBS = ["none", "clerk", "nurse", "pilot", None]
DOMAIN = {
    "sex": ["F", "M"],
    "age": Bins([17, 30, 40, 50, 65, 90], missing=True),
    "job": JOBS,
    "kids": range(10),
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    hidden = rng.random(20_000)
    blur = lambda: 0.6 * hidden + 0.4 * rng.random(len(hidden))  # noqa: E731
    return pd.DataFrame(
        {
            "sex": np.where(blur() < 0.45, "F", "M"),
            "age": np.where(rng.random(len(hidden)) < 0.05, np.nan, 17 + 73 * blur()),
            "job": np.array(JOBS)[(5 * blur()).astype(int)],
            "kids": (10 * blur() ** 2).astype(int),
            "rich": blur() > 0.6,
        }
    )


def summarise(rows, **options):
    return fit(rows, "rich", domain=DOMAIN, **{"order": 2, "degree": 2, **options}).summary_


@pytest.fixture(scope="module")
def summary(rows):
    return summarise(rows)


@pytest.fixture(scope="module", params=[{}, {"delta": 0}, {"polynomial": "chebyshev"}])
def exact(request, rows):
    return summarise(rows, order=3, degree=3, epsilon=1e9, **request.param)


def literals_and_rows(X):
    return [
        ({"age": Between(30, 50)}, (X["age"] >= 30) & (X["age"] < 50)),
        ({"age": Not(Between(None, 40))}, ~(X["age"] < 40)),
        ({"age": [20, None, Between(50, np.inf)]}, ~X["age"].between(30, 50)),
        ({"job": {"nurse", None}}, (X["job"] == "nurse") | X["job"].isna()),
        ({"job": Not(pd.Series(["none", "pilot"]))}, ~X["job"].isin(["none", "pilot"])),
        ({"kids": Between(2, 5)}, X["kids"].isin([2, 3, 4])),
        ({"kids": range(3, 10, 2)}, X["kids"].isin([3, 5, 7, 9])),
        ({"sex": np.array(["F", "M"])}, X["sex"].notna()),
        ({"rich": [True]}, X["rich"]),
    ]


def assert_exact(answer, truth):
    assert answer.linear == pytest.approx(truth, abs=1e-9)
    assert answer.low - 1e-9 <= truth <= answer.high + 1e-9 <= answer.low + 0.01
    assert answer.low <= answer.value <= answer.high


def test_with_no_noise_shares_and_rates_of_sets_are_exact(exact, rows):
    cases = literals_and_rows(rows)
    for (first, a), (second, b) in zip(cases * 2, cases[1:] + cases[:1] + cases[::-1], strict=True):
        assert_exact(exact.query(first), a.mean())
        assert_exact(exact.query(first, given=second), a[b].mean())
        if first.keys() != second.keys():
            assert_exact(exact.query(first | second), (a & b).mean())
            assert_exact(exact.any_of(first | second), (a | b).mean())
    three = [cases[0], cases[3], cases[5]]
    literals = {key: value for case, _ in three for key, value in case.items()}
    assert_exact(exact.at_least(2, literals), (sum(met * 1 for _, met in three) >= 2).mean())


def test_with_no_noise_frames_match_pandas(exact, rows):
    frame = exact.to_frame(["kids", "sex"], counts=True)
    assert list(frame) == ["kids", "sex", "value", "low", "high"]
    counts = pd.crosstab(rows["kids"], rows["sex"]).stack()
    pd.testing.assert_index_equal(frame.set_index(["kids", "sex"]).index, counts.index)
    np.testing.assert_allclose(frame["value"], counts, atol=1)

    rates = exact.to_frame(["sex"], given=["kids"])
    assert list(rates)[:2] == ["kids", "sex"]
    truth = pd.crosstab(rows["kids"], rows["sex"], normalize="index").stack()
    np.testing.assert_allclose(rates["value"], truth, atol=0.01)

    among = rows[rows["rich"] & (rows["kids"] >= 4)]
    given = {"rich": True, "kids": Between(4, None)}
    for counts, total in [(False, len(among)), (True, 1)]:
        frame = exact.to_frame(["kids"], given=given, counts=counts)
        truth = among["kids"].value_counts().sort_index() / total
        assert frame["kids"].tolist() == truth.index.tolist()
        assert (
            (frame["low"] <= truth.values + 1e-6) & (truth.values <= frame["high"] + 1e-6)
        ).all()
        np.testing.assert_allclose(frame["value"], truth, atol=1e-3 * len(among) / total)


def test_every_way_to_ask_agrees(summary):
    assert summary.query({"sex": ["F"], "age": Between(30, 40)}) == summary.query(
        {"sex": "F", "age": 35}
    )
    assert summary.query({"sex": "F"}, given={}) == summary.query({"sex": "F"})
    table = summary.query_table(["job", "sex"])
    frame = summary.to_frame(["job", "sex"])
    np.testing.assert_array_equal(frame[["value", "low", "high"]].T, np.reshape([*table], (3, -1)))
    assert summary.query({"job": JOBS[:2], "sex": "F"}).value == pytest.approx(
        table.value[:2, 0].sum()
    )
    rates = summary.to_frame(["rich"], given=["age"])
    assert rates.groupby("age")["value"].sum().tolist() == pytest.approx([1] * 6)
    for age, rich, *numbers in rates.itertuples(index=False):
        assert [*summary.query({"rich": rich}, given={"age": age})] == pytest.approx(numbers)
    assert pickle.loads(pickle.dumps(Not(Between(1, 2)))) == Not(Between(1, 2))


def test_a_range_is_far_narrower_than_the_sum_of_its_cells():
    X = np.random.default_rng(0).integers(0, (80, 16), (50_000, 2))
    summary = fit(X, degree=2, domain={0: range(80), 1: range(16)}).summary_
    _, low, high = summary.query({0: Between(20, 40), 1: [12, 13, 14, 15]})
    _, lows, highs = summary.query_table([0, 1])
    assert low < np.mean((X[:, 0] // 20 == 1) & (X[:, 1] >= 12)) < high
    assert high - low < (highs - lows)[20:40, 12:].sum() / 4


@pytest.mark.parametrize("most_cells", [2**20, 40])
def test_sets_and_rates_beyond_the_degree(rows, monkeypatch, most_cells):
    monkeypatch.setattr(_set_answers, "_MOST_CELLS_TO_SUM", most_cells)
    summary = summarise(rows, order=3, epsilon=10)
    given = {"age": Between(40, 65), "job": JOBS[1:3]}
    among = rows["age"].between(40, 65) & rows["job"].isin(JOBS[1:3])
    few = rows["kids"] < 3
    for answer, truth in [
        (summary.query({"kids": Between(0, 3), **given}), (few & among).mean()),
        (summary.query({"kids": Between(0, 3)}, given=given), few[among].mean()),
    ]:
        assert answer.low < truth < answer.high < answer.low + 0.7
        assert answer.value == pytest.approx(truth, abs=0.03)
    frame = summary.to_frame(["kids"], given=given, counts=True, simultaneous=False)
    counts = np.bincount(rows["kids"][among], minlength=10)
    assert ((frame["low"] <= counts) & (counts <= frame["high"])).all()
    np.testing.assert_allclose(frame["value"], counts, atol=200)


def test_a_rate_among_no_rows_says_nothing(summary):
    assert tuple(summary.query({"rich": True}, given={"kids": 9, "job": "none"}))[1:] == (0, 1)
    assert tuple(summary.query({"sex": "F"}, given={"sex": "M"})) == pytest.approx(
        (0,) * 3, abs=0.01
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_table_with_no_rows_gives_ordered_answers(rows, seed):
    summary = summarise(rows[:0], seed=seed)
    for frame in (
        summary.to_frame(["sex"], given={"kids": [1, 2]}),
        summary.to_frame(["sex"], given={"kids": [1, 2]}, counts=True, simultaneous=False),
    ):
        assert (frame["low"] == 0).all()
        assert frame["value"].between(frame["low"], frame["high"]).all()


@pytest.mark.parametrize("container", ["pandas", "polars", "pyarrow"])
def test_frames_in_each_library(summary, container):
    frame = nw.from_native(summary.to_frame(["job", "age"], container=container))
    assert frame.implementation == nw.Implementation.from_string(container)
    assert frame["age"].to_list()[:6] == list(summary.labels("age"))
    assert frame["job"].is_null().sum() == 6


def test_a_column_named_like_a_result_keeps_its_labels():
    summary = fit(pd.DataFrame({"value": [True] * 900, "value_": False})).summary_
    assert list(summary.to_frame(["value", "value_"]))[:3] == ["value_", "value__", "value"]


def test_ranges_of_dates_and_of_rounded_edges():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100).repeat(100), "x": 0.5})
    days = Bins([-np.inf, "2024-01-11", "2024-02-01", np.inf])
    summary = fit(X, domain={"day": days, "x": Bins(np.linspace(0, 1, 4))}).summary_
    for high in ("2024-02-01", pd.Timestamp("2024-02-01"), np.datetime64("2024-02-01")):
        assert summary.query({"day": Between(None, high)}).value == pytest.approx(0.31, abs=0.01)
    assert summary.query({"x": Between(0.333333, 2 / 3)}).value > 0.99
    with pytest.raises(ValueError, match="nearest: 2024-01-11 and 2024-02-01"):
        summary.query({"day": Between("2024-01-15", None)})


def test_a_range_of_categories_warns_that_unlisted_numbers_are_left_out():
    summary = fit([[1], [2], [7]] * 3_000, domain=[1, 2, None]).summary_
    with pytest.warns(UserWarning, match="leaves out the cell None") as caught:
        assert summary.query({0: Between(2, None)}).value == pytest.approx(1 / 3, abs=0.01)
    assert caught[0].filename == __file__


def test_version_1_answers_the_new_questions():
    summary = MarginalSummary.load(Path(__file__).parents[2] / "fixtures" / "summary-v1.npz")
    rate = summary.query({"age": Between(40, 100)}, given={"sex": "F"})
    assert rate.low < 1 / 3 < rate.high < rate.low + 0.03
    assert summary.to_frame(["sex"], counts=True)["value"].tolist() == pytest.approx(
        [30_000, 10_000], abs=200
    )
    assert summary.sample(2_000, 0)["ill"].mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("labels", [(1, 2), (1, 0), (2020, 2021)])
def test_integer_labels_name_their_own_columns(labels):
    X = pd.DataFrame([[1, 0]] * 5_000, columns=labels)
    summary = pickle.loads(pickle.dumps(fit(X, domain=[0, 1]).summary_))
    first = labels[0]
    assert summary.query({first: 1}).value > 0.95
    assert summary.query_batch([first], [[1]]).value > 0.95
    assert summary.to_frame([first]).set_index(first)["value"][1] > 0.95
    assert summary.sample(100, 0, container="pandas")[first].mean() > 0.9


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda s: s.query({"age": 200}), r"'age': 200 is outside the bins.*17 to 90"),
        (lambda s: s.query({"age": Not([20, "3"])}), "outside the bins"),
        (lambda s: s.query({"sex": "F"}, given={"age": -np.inf}), "outside the bins"),
        (lambda s: s.query_batch(["age"], np.array([[20.0], [90.5], [np.nan]])), "90.5 is outside"),
        (lambda s: s.query({"age": Between(30, 45)}), "45 does not. The nearest: 40 and 50"),
        (lambda s: s.query({"age": Between(65, 120)}), "The nearest: 90"),
        (lambda s: s.query({"age": Between(50, 30)}), "holds no bin"),
        (lambda s: s.query({"age": Between("young", 30)}), "must be numbers"),
        (lambda s: s.query({"age": (30, 50)}), "use Between"),
        (lambda s: s.query({"kids": Between(3, 3)}), "holds no category"),
        (lambda s: s.query({"job": Between(0, 3)}), "Use a list"),
        (lambda s: s.query({"job": []}), "flat list"),
        (lambda s: s.query({"job": [["nurse"]]}), "flat list"),
        (lambda s: s.query({"job": ["nurse", "Pilot"]}), "'Pilot' is not among"),
        (lambda s: s.query({"sex": "F"}, given=["age"]), "`given` maps"),
        (lambda s: s.query({"sex": "F"}, given={"age": 20, "kids": 1}), "at most 2 columns"),
        (lambda s: s.query({"kids": 1}, given={"sex": Not(["F", "M"])}), "no cell of 'sex'"),
        (lambda s: s.query({"sex": "F"}, simultaneous="no"), "True or False"),
        (lambda s: s.query_batch(["age"], [[Between(30, 40)]]), "Use `query`"),
        (lambda s: s.to_frame(["sex"], given=["sex"]), "only once"),
        (lambda s: s.to_frame(["sex"], container="numpy"), "container must be"),
    ],
)
def test_bad_questions_are_explained(summary, ask, message):
    with pytest.raises(InvalidParameterError, match=message):
        ask(summary)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_batch_reads_each_column_of_a_frame_in_its_own_type(library):
    X = pd.DataFrame(
        {
            "size": np.float32([0.3, 0.7, 0.7, 0.7] * 100),
            "day": pd.to_datetime(["2020-06-01", "2021-06-01", "2021-06-01", None] * 100),
            "kids": [0, 1, 1, 1] * 100,
        }
    )
    years = Bins(["2020-01-01", "2021-01-01", "2022-01-01"], missing=True)
    domain = {"size": Bins([0, 0.7, 1]), "day": years, "kids": [0, 1]}
    summary = fit(X, domain=domain, order=3, degree=3, epsilon=1e3).summary_
    if library == "polars":
        X = pl.from_pandas(X).cast({"kids": pl.Int128})
    for columns, shares in [(["size", "kids"], [1, 3, 3, 3]), (["day", "size"], [1, 2, 2, 1])]:
        values = summary.query_batch(columns, X[columns][:4]).value
        np.testing.assert_allclose(values, np.array(shares) / 4, atol=0.01)
