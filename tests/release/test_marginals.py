"""Transformers, summaries and budgets that a release stored open whole, and go on."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from skholdout import Bins, Estimate, MarginalSummary, Not, PrivacyBudget, ReleasePlan
from tests.release import work

NAMES = ["binary", "pure", "target", "budget", "no-domain", "tables"]


def assert_same_release(estimate, shown):
    """A later version may infer more from the same noisy counts, but not something else."""
    value, low, high = shown
    assert low <= estimate.value <= high
    assert estimate.low <= value <= estimate.high
    assert estimate.high - estimate.low <= 1.25 * (high - low)


@pytest.mark.parametrize("name", NAMES)
def test_a_transformer_gives_nearly_the_features_that_it_gave(stored, name):
    shown, (rows, cell) = stored.shown[f"transformer-{name}"], work.cell_of(name)
    opened = stored.load(f"transformer-{name}")
    for transformer in (opened, pickle.loads(pickle.dumps(opened))):
        np.testing.assert_allclose(transformer.transform(rows[:5]), shown["features"], atol=0.02)
        assert transformer.get_feature_names_out().tolist() == shown["names"]
        assert_same_release(transformer.summary_.query(cell), shown["estimate"])
        assert clone(transformer).get_params().keys() == transformer.get_params().keys()
        assert "PrivateMarginalsTransformer" in repr(transformer)


@pytest.mark.filterwarnings("ignore::skholdout.PrivacyLeakWarning")
@pytest.mark.parametrize("name", NAMES)
def test_a_summary_answers_and_is_saved(committed, name, tmp_path):
    shown, opened = committed.shown[f"transformer-{name}"], committed.load(f"summary-{name}")
    opened.save(tmp_path / "summary.npz")
    for summary in (opened, MarginalSummary.load(tmp_path / "summary.npz")):
        assert_same_release(summary.query(work.cell_of(name)[1]), shown["estimate"])
        assert summary.is_private == shown["is_private"]


def test_a_pipeline_predicts_as_it_did(stored):
    predicted = stored.load("pipeline").predict_proba(work.survey()[0][:5])
    np.testing.assert_allclose(predicted, stored.shown["pipeline"], atol=0.02)


def test_a_transformer_goes_on_charging_its_budget(stored):
    stored.load("transformer-budget").fit(work.survey()[0])
    reopened = PrivacyBudget(4.0, 1e-9, ledger=stored.ledger, name="survey")
    for budget in (stored.load("budget"), reopened):
        assert budget.spent + budget.remaining == pytest.approx(4.0)
        assert 1.0 < budget.spent <= 2.0
        assert [fit["epsilon"] for fit in budget.history()] == [1.0, 1.0]


def test_an_unfitted_transformer_is_fitted(stored):
    summary = stored.load("transformer-unfitted").fit(work.survey()[0]).summary_
    assert (summary.epsilon, summary.is_private) == (2.0, True)


def test_decision_lists_answer(committed):
    estimate = committed.load("decision-lists").query({"rain": 0, "sun": 1})
    assert_same_release(estimate, committed.shown["decision-lists"])


def test_small_objects_open(committed):
    bins, negated, estimate, plan = map(committed.load, ("bins", "not", "estimate", "plan"))
    assert [type(each) for each in (bins, negated, estimate, plan)] == [
        Bins,
        Not,
        Estimate,
        ReleasePlan,
    ]
    assert (list(bins.edges), bins.cell(40), bins.missing) == ([18, 35, 50, 80], 1, True)
    assert negated.value == "north"
    shown = committed.shown["transformer-binary"]["estimate"]
    assert [estimate.value, estimate.low, estimate.high] == shown
    assert [plan.n_rows, plan.order, plan.error_bound] == committed.shown["plan"]
