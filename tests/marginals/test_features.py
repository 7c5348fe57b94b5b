import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skholdout.marginals import Bins
from tests.marginals.releases import codes_domain, dependent_rows, fit

SIZES = (2, 3, 2)
ROWS = dependent_rows((*SIZES, 3), 20_000)
X, CLASSES = pd.DataFrame(ROWS[:, :3], columns=list("abc")), pd.Series(ROWS[:, 3])
EXACT = {"domain": codes_domain(SIZES), "epsilon": 1e6}


def cell_means(y, name):
    return y.groupby([X[column] for column in name.split(" & ")]).transform("mean")


def features(transformer):
    return transformer.set_output(transform="pandas").transform(X)


def test_without_a_target_a_feature_is_its_cell_in_the_summary():
    transformer = fit(X, order=3, degree=2, domain=codes_domain(SIZES))
    output = features(transformer)
    assert list(output) == ["a", "b", "c", "a & b", "a & c", "b & c", "a & b & c"]
    for name in output:
        columns = name.split(" & ")
        table = transformer.summary_.table(columns)
        np.testing.assert_allclose(output[name], table[tuple(X[columns].to_numpy().T)])


def test_two_classes_give_the_share_of_the_second():
    y = CLASSES.map({0: "yes", 1: "no", 2: "no"})
    output = features(fit(X, y, target_domain=["no", "yes"], **EXACT))
    for name in output:
        np.testing.assert_allclose(output[name], cell_means(y == "yes", name), atol=0.01)


def test_more_classes_give_a_column_each():
    output = features(fit(X, CLASSES, marginals=[("c", "a"), ("b",)], **EXACT))
    assert list(output) == ["c & a_0", "c & a_1", "c & a_2", "b_0", "b_1", "b_2"]
    for name in output:
        expected = cell_means(CLASSES.eq(int(name[-1])), name[:-2])
        np.testing.assert_allclose(output[name], expected, atol=0.01)


def test_a_number_gives_its_mean_as_binned_and_ignores_missing_values():
    y = (CLASSES * 10 + 5.0).where(np.arange(len(X)) % 5 > 0)
    output = features(fit(X, y, target_domain=Bins([0, 10, 20, 30], missing=True), **EXACT))
    assert output.shape[1] == 6
    for name in output:
        np.testing.assert_allclose(output[name], cell_means(y, name), atol=0.1)


def test_the_target_may_be_a_column_of_the_table():
    table = X.assign(label=CLASSES > 0)
    transformer = fit(table, "label", **EXACT)
    assert transformer.summary_.target == "label"
    np.testing.assert_array_equal(transformer.transform(table), transformer.transform(X))


def test_names_stay_distinct_when_columns_contain_the_separator():
    names = fit(X.set_axis(["a", "b", "a & b"], axis=1), **EXACT).get_feature_names_out()
    assert len(set(names)) == 6


def test_a_cell_with_no_rows_falls_back_on_the_lower_order():
    rows = np.tile([[0], [1]], (10_000, 1))
    y = np.where(rows[:, 0] == 0, np.arange(20_000) % 20 < 4, np.arange(20_000) % 20 < 12)
    means = [
        fit(rows, y, seed=seed, domain=range(6)).transform([[0], [1], [4]])[:, 0]
        for seed in range(10)
    ]
    assert (np.abs(np.subtract(means, [0.2, 0.6, 0.4])).mean(axis=0) < [0.005, 0.005, 0.12]).all()


@pytest.mark.parametrize(("epsilon", "leaks"), [(1, False), (1e4, True)])
def test_a_column_of_identifiers_does_not_let_a_model_memorise(epsilon, leaks):
    n_rows = 6_000
    rows = np.column_stack([ROWS[:n_rows, :2], np.random.default_rng(0).permutation(n_rows)])
    y, train, test = ROWS[:n_rows, 3] > 0, slice(0, 4_000), slice(4_000, None)
    domain = codes_domain([2, 3, n_rows])
    transformer = fit(rows[train], y[train], domain=domain, epsilon=epsilon)
    encoded = transformer.transform(rows)
    scores = LogisticRegression().fit(encoded[train], y[train]).decision_function(encoded)
    gap = roc_auc_score(y[train], scores[train]) - roc_auc_score(y[test], scores[test])
    assert (gap > 0.08) == leaks
