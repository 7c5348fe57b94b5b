import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skholdout.exceptions import BudgetExceededError, PrivacyLeakWarning
from skholdout.marginals import Bins, PrivacyBudget, PrivateMarginalsTransformer
from skholdout.marginals._data._memory import MemorySource
from tests.marginals.releases import codes_domain, dependent_rows, fit

SIZES = (2, 3, 2, 2)
ROWS = dependent_rows(SIZES, 6_000)
FRAME = pd.DataFrame(ROWS, columns=list("abcd"))


def noisy_values(transformer):
    return transformer.summary_._release.values


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    [PrivateMarginalsTransformer(), PrivateMarginalsTransformer(domain="observed")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_checks_of_names_and_output(check):
    check("PrivateMarginalsTransformer", PrivateMarginalsTransformer(order=1, n_bins=2))


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        sparse.csr_array,
        lambda rows: pd.DataFrame(rows, index=np.zeros(len(rows))),
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: iter(np.array_split(rows, 7)),
    ],
)
def test_every_container_gives_the_same_seeded_release(convert):
    # Chunks are counted for degree 3 before their number of rows is known, and then get less.
    options = {"order": 3, "epsilon": 0.1, "domain": codes_domain([2, 12, 12, 2])}
    expected, actual = (fit(rows, **options) for rows in (ROWS[:900], convert(ROWS[:900])))
    assert expected.summary_.degree < 3
    np.testing.assert_array_equal(noisy_values(actual), noisy_values(expected))


def test_one_seed_repeats_and_no_seed_does_not():
    domain = codes_domain(SIZES)
    with pytest.warns(PrivacyLeakWarning, match="random_state"):
        seeded = PrivateMarginalsTransformer(domain=domain, random_state=0).fit(ROWS)
    first, second = (PrivateMarginalsTransformer(domain=domain).fit(ROWS) for _ in range(2))
    np.testing.assert_array_equal(noisy_values(seeded), noisy_values(fit(ROWS, domain=domain)))
    assert not np.array_equal(noisy_values(first), noisy_values(second))
    assert first.summary_.is_private
    assert not seeded.summary_.is_private


def test_identical_columns_get_independent_noise():
    X = np.tile(ROWS[:, :1], 2)
    noise = [noisy_values(fit(X, seed=seed, order=1, domain=[0, 1]))[1:] for seed in range(80)]
    assert abs(np.corrcoef(np.transpose(noise))[0, 1]) < 0.35


@pytest.mark.filterwarnings("error")
def test_one_unlisted_value_changes_no_column_and_is_silent():
    X = pd.DataFrame({"sex": ["F", "M"] * 500, "pet": "cat"})
    more = pd.concat([X, pd.DataFrame({"sex": ["X"], "pet": "cat"})])
    options = {"domain": {"sex": ["F", "M"], "pet": ["cat", "dog"]}}
    names = [fit(rows, **options).get_feature_names_out().tolist() for rows in (X, more)]
    assert names == [["sex", "pet", "sex & pet"]] * 2


@pytest.mark.parametrize("delta", [0, 1e-9])
def test_a_mistyped_domain_warns_and_check_domain_names_the_values(delta):
    X = pd.DataFrame({"sex": ["f", "m"] * 10_000})
    transformer = PrivateMarginalsTransformer(domain={"sex": ["F", "M"]}, delta=delta)
    with pytest.warns(UserWarning, match="noisy count.*check_domain"):
        transformer.fit(X)
    assert transformer.check_domain(X) == {"sex": {"f": 10_000, "m": 10_000}}


def test_equal_values_of_different_types_share_a_cell():
    X = np.array([[1], [1.0], [True], [0], [None], [np.nan]] * 100, dtype=object)
    table = fit(X, domain=[0, 1, None], epsilon=1e6).summary_.table([0])
    assert table == pytest.approx([1 / 6, 1 / 2, 1 / 3], abs=1e-3)


def test_cells_read_from_the_data_are_warned_of_and_recorded():
    domain = dict.fromkeys("acd", (0, 1)) | {"b": "observed", "y": "observed"}
    with pytest.warns(PrivacyLeakWarning, match="bins of 'b', 'y' are read"):
        transformer = PrivateMarginalsTransformer(domain=domain).fit(
            FRAME, np.arange(len(FRAME)) % 100
        )
    assert transformer.summary_.leaked_columns == ("b", "y")
    assert not transformer.summary_.is_private
    assert transformer.transform(FRAME[:1]).shape == (1, 10)


def test_a_budget_refuses_cells_read_from_the_data():
    budget = PrivacyBudget(1, 1e-9)
    with pytest.raises(ValueError, match=r"'observed', which is not private.*Nothing was spent"):
        PrivateMarginalsTransformer(domain="observed", budget=budget).fit(ROWS[:50])
    assert budget.spent == 0


def test_columns_in_another_order_are_refused_at_transform():
    with pytest.raises(ValueError, match="same order as they were in fit"):
        fit(FRAME).transform(FRAME[list("bacd")])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("n_rows", [0, 1, 3])
def test_tiny_and_constant_tables_give_a_valid_wide_summary(n_rows, delta):
    X, domain = np.zeros((n_rows, 3)), codes_domain([2, 1, 9])
    for seed in range(3):
        transformer = fit(X, X[:, 0], seed=seed, domain=domain, target_domain=[0, 1], delta=delta)
        assert transformer.summary_.error_bound() > 0.5
        assert transformer.summary_.table([2, 1]).sum() == pytest.approx(1)
        features = transformer.transform(X)
        assert features.shape == (n_rows, 6)
        assert ((features >= 0) & (features <= 1)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"order": 3, "degree": 3, "domain": range(1_000)}, r"120,045,010,001 cells.*Lower"),
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": np.inf}, "epsilon"),
        ({"epsilon": 1e-12, "delta": 0, "domain": range(99), "degree": 2}, "epsilon is too small"),
        ({"delta": 1}, "delta"),
        ({"order": 0}, "order must be"),
        ({"order": 2.5}, "order must be"),
        ({"degree": 3}, "cannot exceed `order`"),
        ({"degree": "best"}, "'auto' or an integer"),
        ({"polynomial": "taylor"}, "`polynomial` must be"),
        ({"n_rows": -1}, "n_rows must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"verbose": "yes"}, "verbose must be"),
        ({"domain": [0, 0]}, "listed twice"),
        ({"domain": {"absent": [0, 1]}}, "no column 'absent'"),
        ({"marginals": [0, 1]}, "list of tuples"),
        ({"marginals": [(0, 0)]}, "names a column twice"),
        ({"marginals": [(0, 1), (1, 0)]}, "twice. Remove one"),
        ({"marginals": [(0, 10)]}, "no column 10"),
        ({"handle_unknown": "ignore"}, "'missing' or 'error'"),
        ({"sums": 0}, "list of columns"),
        ({"sums": [0], "domain": ["a", "b"]}, "not a range of numbers"),
        ({"sums": [0], "marginals": [(1, 2)]}, "none of the `marginals`"),
        ({"sums": [0], "domain": range(9), "epsilon": 1e-11, "delta": 0}, "epsilon is too small"),
        ({"random_state": 0}, "random_state"),
        ({"order": 3, "domain": Bins(range(1_001))}, "too many features"),
    ],
)
@pytest.mark.filterwarnings("ignore::skholdout.exceptions.PrivacyLeakWarning")
def test_refusals_come_before_any_row_is_read_or_budget_spent(parameters, message, monkeypatch):
    monkeypatch.setattr(MemorySource, "chunks", lambda *_: pytest.fail("rows were read"))
    monkeypatch.setattr(MemorySource, "count", lambda *_, **__: pytest.fail("rows were read"))
    budget = PrivacyBudget(5, 1e-9)
    transformer = PrivateMarginalsTransformer(**{"domain": [0, 1], "budget": budget, **parameters})
    with pytest.raises((TypeError, ValueError), match=message):
        transformer.fit_transform(np.zeros((4, 10)))
    assert budget.spent == 0


def test_fit_transform_refuses_chunks_before_it_spends():
    budget = PrivacyBudget(5, 1e-9)
    with pytest.raises(ValueError, match="one chunk at a time"):
        PrivateMarginalsTransformer(domain=[0, 1, 2], budget=budget).fit_transform(iter([ROWS]))
    assert budget.spent == 0


def test_a_refused_fit_keeps_the_earlier_release():
    transformer = PrivateMarginalsTransformer(domain=[0, 1, 2], budget=PrivacyBudget(1, 1e-9))
    summary = transformer.fit(FRAME).summary_
    with pytest.raises(BudgetExceededError):
        transformer.fit(ROWS[:, :2])
    assert transformer.summary_ is summary
    assert transformer.transform(FRAME[:2]).shape == (2, 10)


def pipeline_on(budget):
    transformer = PrivateMarginalsTransformer(domain=[0, 1, 2], target_domain=[0, 1], budget=budget)
    return make_pipeline(transformer, LogisticRegression())


def test_workers_share_the_budget():
    budget = PrivacyBudget(2, 1e-9)
    with pytest.warns(FitFailedWarning, match="BudgetExceededError"):
        scores = cross_val_score(pipeline_on(budget), ROWS[:, :3], ROWS[:, 3], cv=3, n_jobs=2)
    assert np.isnan(scores).sum() == 1
    assert len(budget.history()) == 2


def test_a_search_is_charged_for_every_fit_and_the_refit():
    budget = PrivacyBudget(10, 1e-9)
    grid = {"privatemarginalstransformer__order": [1, 2]}
    search = GridSearchCV(pipeline_on(budget), grid, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(FRAME[["a", "b", "c"]], FRAME["d"]).best_score_ > 0.75
    assert len(budget.history()) == 5
