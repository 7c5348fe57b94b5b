"""What users stored with an earlier release opens whole. ``stored.py`` wrote the fixtures."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from skholdout import DecisionListSummary, MarginalSummary, PrivacyBudget
from tests.marginals.stored import cases, visits

FIXTURES = Path(__file__).parent / "fixtures"
FORMATS = ["2", "3"]
CASES = {name: (arguments[0], query) for name, _, arguments, query in cases()}


def shown(version):
    return json.loads((FIXTURES / version / "shown.json").read_text())


def assert_answers_as_shown(summary, query, then):
    """Another estimate from the same counts may differ, but by less than the interval allows."""
    estimate, low, high = summary.query(query)
    _, old_low, old_high = then["answer"]
    assert old_low <= estimate <= old_high
    assert high - low <= 1.1 * (old_high - old_low)
    assert summary.noisy_n_rows == pytest.approx(then["rows"], rel=0.01)
    assert list(summary.warnings) == then["warnings"]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_summary_opens_and_can_be_saved_again(version, name, tmp_path):
    summary = MarginalSummary.load(FIXTURES / version / f"{name}.npz")
    query = CASES[name][1]
    assert_answers_as_shown(summary, query, shown(version)[name])
    summary.save(tmp_path / "again.npz")
    assert MarginalSummary.load(tmp_path / "again.npz").query(query) == summary.query(query)


# The refined release is large, and its pickle would hold the same bytes as its file.
@pytest.mark.parametrize("name", [name for name in CASES if name != "refined"])
@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_transformer_gives_the_features_it_gave(version, name):
    transformer = pickle.loads((FIXTURES / version / f"{name}.pkl").read_bytes())
    (X, query), then = CASES[name], shown(version)[name]
    assert_answers_as_shown(transformer.summary_, query, then)
    tolerance = 0.02 if version == "2" else 1e-12  # A later pickle holds its features.
    assert transformer.get_feature_names_out().tolist() == then["names"]
    np.testing.assert_allclose(transformer.transform(X[:6]), then["features"], atol=tolerance)


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_a_stored_model_predicts_as_it_did(name):
    model = pickle.loads((FIXTURES / "3" / f"{name}.pkl").read_bytes())
    rows = visits()[["ward", "rooms", "day"]][:6]
    predicted = model.predict_proba(rows) if name == "classifier" else model.predict(rows)
    np.testing.assert_allclose(predicted, shown("3")[name], rtol=1e-9)


def test_stored_sums_and_types_open():
    summary = MarginalSummary.load(FIXTURES / "3" / "sums.npz")
    assert list(summary.mean("fee"))[1:] == pytest.approx(shown("3")["sums"][1:], rel=0.01)
    assert [dtype.kind for dtype in summary.sample(9).dtypes[1:4]] == ["f", "i", "M"]


@pytest.mark.parametrize("version", FORMATS)
def test_stored_decision_lists_open(version):
    lists = DecisionListSummary.load(FIXTURES / version / "lists.npz")
    assert list(lists.query({"rain": 0, "sun": 1})) == pytest.approx(shown(version)["lists"])


@pytest.mark.parametrize(("name", "composition"), [("tight", "tight"), ("people", "additive")])
@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_budget_remembers_what_it_spent(version, name, composition, tmp_path):
    ledger = shutil.copy(FIXTURES / version / "budgets.db", tmp_path)
    budget = PrivacyBudget(4, 1e-9, composition=composition, ledger=ledger, name=name)
    assert budget.spent == pytest.approx(shown(version)["spent"][name])
