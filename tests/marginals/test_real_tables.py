import itertools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from skholdout.marginals import Bins, PrivacyBudget, PrivateMarginalsTransformer
from tests.marginals.releases import codes_domain, fit_complete


def errors_of_triples(X, sizes, step=1):
    summary = fit_complete(X, order=3, domain=codes_domain(sizes)).summary_
    errors = []
    for columns in list(itertools.combinations(range(len(sizes)), 3))[::step]:
        table = summary.table(columns)
        cells = np.ravel_multi_index(X[:, columns].T, table.shape)
        error = np.abs(table.ravel() - np.bincount(cells, minlength=table.size) / len(X))
        errors.append((error.sum(), error.max()))
    return summary, *np.transpose(errors)


def test_every_three_way_cell_of_nltcs_is_within_one_percent(shared_data):
    X = pd.read_csv(shared_data("nltcs.csv.gz")).to_numpy()
    summary, l1, worst = errors_of_triples(X, [2] * 16)
    assert worst.max() <= summary.error_bound() <= 0.01
    assert l1.mean() <= 0.01


@pytest.mark.parametrize(
    ("step", "most_l1"), [(11, 0.16), pytest.param(1, 0.135, marks=pytest.mark.slow)]
)
def test_the_three_way_tables_of_adult(shared_data, step, most_l1):
    frame = pd.read_csv(shared_data("adult_discrete.csv.gz"))
    sizes = json.loads(shared_data("adult_discrete-domain.json").read_text())
    summary, l1, worst = errors_of_triples(frame.to_numpy(), [sizes[name] for name in frame], step)
    assert worst.max() <= summary.error_bound(negated=False) <= 0.035
    assert l1.mean() <= most_l1


@pytest.mark.slow
def test_the_three_way_tables_of_binned_diamonds(shared_data):
    frame = pd.read_csv(shared_data("diamonds.csv.gz"))
    cells = [pd.Categorical(pd.cut(v, 32) if v.dtype.kind in "if" else v) for _, v in frame.items()]
    X = np.column_stack([column.codes for column in cells])
    summary, l1, worst = errors_of_triples(X, [len(column.categories) for column in cells])
    assert worst.max() <= summary.error_bound(negated=False) <= 0.035
    assert l1.mean() <= 0.125


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_adult_from_raw_rows_to_a_query_in_another_process(shared_data, tmp_path):
    adult = pd.read_csv(shared_data("adult.csv.gz"), na_values="?")
    domain = {
        "age": Bins([17, 25, 30, 35, 45, 55, 65, 90]),
        "workclass": ["Private", "Self-emp-inc", "Federal-gov", "Local-gov", None],
        "education-num": range(1, 17),
        "relationship": ["Husband", "Wife", "Own-child", "Unmarried", None],
        "sex": ["Female", "Male"],
        "capital-gain": Bins([0, 1, 5_000, 100_000]),
    }
    X, y, budget = adult[list(domain)], adult["income"], PrivacyBudget(1, 1e-9)
    transformer = PrivateMarginalsTransformer(
        domain=domain, target_domain=["<=50K", ">50K"], budget=budget, n_jobs=2
    )
    model = make_pipeline(transformer, LogisticRegression()).fit(X[:36_000], y[:36_000])
    assert roc_auc_score(y[36_000:], model.decision_function(X[36_000:])) > 0.88
    assert budget.remaining == pytest.approx(0, abs=1e-6)

    transformer.summary_.save(tmp_path / "adult.npz")
    query = {"sex": "Female", "age": 40, "income": ">50K"}
    program = (
        "from skholdout.marginals import MarginalSummary\n"
        f"print(*MarginalSummary.load('adult.npz').query({query}, confidence_level=1 - 1e-6))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    value, low, high = map(float, output.split())
    seen = adult[:36_000]
    met = (seen["sex"] == "Female") & seen["age"].between(35, 44) & (seen["income"] == ">50K")
    assert low <= met.mean() <= high < 0.03
    here = transformer.summary_.query(query, confidence_level=1 - 1e-6)
    assert (value, low, high) == pytest.approx(tuple(here))
