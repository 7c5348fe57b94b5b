import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from sklearn.utils import estimator_checks

from skholdout import (
    Bins,
    MarginalSummary,
    PrivacyBudget,
    PrivateMarginalsClassifier,
    PrivateMarginalsRegressor,
)
from tests.marginals.releases import fit

pytestmark = pytest.mark.filterwarnings("ignore::skholdout.PrivacyLeakWarning")
N, RNG = 24_000, np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.uniform(18, 90, N), "job": RNG.choice(["farm", "$mill$", "shop"], N)})
X["copy"] = X["age"].mask(RNG.random(N) < 0.1) + RNG.normal(size=N)
SCORE = (X["age"] - 54) / 18 + X["job"].map({"farm": -1.0, "$mill$": 0.0, "shop": 1.0})
Y = pd.Series(np.where(RNG.random(N) < expit(SCORE), "yes", "no"), name="ill")


@pytest.fixture(scope="module")
def classifier():
    return PrivateMarginalsClassifier(random_state=0).fit(X, Y)


def test_probabilities_are_near_the_true_ones(classifier):
    assert classifier.classes_.tolist() == ["no", "yes"]
    assert abs(classifier.predict_proba(X)[:, 1] - expit(SCORE)).mean() < 0.035


def test_more_classes_and_missing_targets():
    chances = softmax(np.column_stack([SCORE, 0 * SCORE, -SCORE]), axis=1)
    y = 10 * (np.random.default_rng(1).random((N, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    model = PrivateMarginalsClassifier(random_state=0).fit(
        X, pd.Series(y, dtype="Int64").mask(X.index < 3_000)
    )
    assert model.classes_.tolist() == [0, 10, 20]
    assert log_loss(y, model.predict_proba(X)) < 1.03 * log_loss(y, chances)


@pytest.mark.parametrize(("mean", "link"), [(SCORE, "identity"), (np.exp(SCORE / 2), "log")])
def test_effects_add_or_multiply_as_the_target_does(mean, link):
    y = mean * (1 + 0.1 * np.random.default_rng(1).normal(size=N))
    model = PrivateMarginalsRegressor(random_state=0).fit(X, y)
    assert model._terms["link"] == link
    assert model.score(X, mean) > 0.96


def test_the_summary_alone_gives_the_model_and_a_pickle_holds_no_row(classifier):
    classifier.summary_.save(file := io.BytesIO())
    again = PrivateMarginalsClassifier.from_summary(MarginalSummary.load(file))
    for model in (again, pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_array_equal(model.predict_proba(X), classifier.predict_proba(X))
    parameters = {"random_state": 0, "domain": None, "target_domain": None}
    assert pickle.dumps(again.set_params(**parameters)._terms) == pickle.dumps(classifier._terms)
    assert vars(again).keys() >= vars(classifier).keys() - {"_group_column"}


def test_a_transformers_summary_serves_too():
    model = PrivateMarginalsClassifier.from_summary(fit(X, Y, marginals=[("age", "job")]).summary_)
    assert abs(model.predict_proba(X)[:, 1] - expit(SCORE)).mean() < 0.05
    with pytest.raises(ValueError, match="no target"):
        PrivateMarginalsClassifier.from_summary(fit(X).summary_)


def test_one_charge_for_people_in_a_dask_frame():
    budget, rows = PrivacyBudget(2, 1e-9), X.assign(ill=Y, person=np.arange(N) // 2)
    model = PrivateMarginalsClassifier(2, max_rows_per_group=2, budget=budget)
    model.fit(dd.from_pandas(rows, npartitions=2), "ill", groups="person")
    assert (len(budget.history()), budget.unit, model.summary_.is_private) == (1, "group", True)
    assert model.score(rows, Y) > 0.7


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_classes_that_cannot_be_found_must_be_listed():
    y = np.arange(N) < 30
    with pytest.raises(ValueError, match=r"List the classes, as in target_domain"):
        PrivateMarginalsClassifier().fit(X, y.astype(int))
    model = PrivateMarginalsClassifier(target_domain=[1, 0]).fit(X, y.astype(int))
    assert (model.classes_.tolist(), model.predict(X).mean() < 0.01) == ([0, 1], True)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (PrivateMarginalsRegressor(), Y.astype("string"), "Use PrivateMarginalsClassifier"),
        (PrivateMarginalsClassifier(target_domain=Bins([0, 1, 2])), SCORE, "List the classes"),
        (PrivateMarginalsClassifier(domain="observed"), Y, "not private"),
        (PrivateMarginalsClassifier(), None, "requires y"),
    ],
)
def test_mistakes_spend_nothing(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(budget=(budget := PrivacyBudget(1, 1e-9))).fit(X, y)
    assert budget.spent == 0


def test_the_plot_shows_each_features_scores(classifier):
    age, job = classifier.plot(["age", "job"])
    assert [bar.get_height() for bar in job.patches[:3]] == pytest.approx([0, -1, 1], abs=0.2)
    assert job.get_xticklabels()[0].get_text() == r"\$mill\$"
    assert np.diff(age.lines[0].get_ydata()[[0, -1]]) > 1
    age.figure.savefig(io.BytesIO())


# The checks' tables have some tens of rows, from which nothing private can be learnt at epsilon 1.
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    [PrivateMarginalsClassifier(1e7), PrivateMarginalsRegressor(1e7)]
)
def test_estimator_checks(estimator, check):
    check(estimator)
