"""What is verified of a model's origin, and what is taken on trust."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import skrub
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_sampler
from lightgbm import Dataset, LGBMClassifier, train
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    train_test_split,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

from skholdout import GuessAndCheckScorer
from skholdout.exceptions import HoldoutWarning
from tests.ledgers import splitter
from tests.model_selection.studies import sealed, table, tree, tree_search

X = table(1000)[0][:, 1:]
y = (X[:, 0] + np.random.default_rng(1).normal(size=1000) > 0.45).astype(int)


def lightgbm(**options):
    return LGBMClassifier(n_estimators=8, num_leaves=4, n_jobs=1, verbose=-1, **options)


def xgboost(**options):
    return XGBClassifier(n_estimators=2, n_jobs=1, **options)


def histogram(**options):
    return HistGradientBoostingClassifier(max_iter=2, max_depth=2, random_state=0, **options)


def reasons(model, cv):
    return GuessAndCheckScorer(cv).certify(model, guess=0.7, trusted=True).reason or ""


def network():
    return make_pipeline(StandardScaler(), MLPClassifier((4,), max_iter=3, random_state=0))


MODELS = [
    RandomForestClassifier(3, class_weight="balanced", n_jobs=2, random_state=0),
    BaggingClassifier(LogisticRegression(), 3, random_state=0),
    GradientBoostingClassifier(n_estimators=2, subsample=0.8, n_iter_no_change=2, random_state=0),
    histogram(early_stopping=True),
    lightgbm(subsample=0.5, subsample_freq=1),
    xgboost(subsample=0.7),
    LogisticRegression(),
    KNeighborsClassifier(1),
    network(),
    CalibratedClassifierCV(lightgbm(), cv=2),
    FixedThresholdClassifier(tree()),
    with_sampler(SMOTE(random_state=0), xgboost()),
    GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_only_a_model_of_the_development_rows_is_guaranteed(model):
    cv = splitter()
    scorer, honest = GuessAndCheckScorer(cv), clone(model).fit(*cv.seal(X, y))
    assert scorer.certify(honest, guess=0.7).guaranteed
    assert scorer.certify(pickle.loads(pickle.dumps(honest)), guess=0.7).guaranteed
    for rows in ((X, y), train_test_split(X, y, test_size=0.2, random_state=1)[::2]):
        certificate = scorer.certify(clone(model).fit(*rows), guess=0.7)
        assert not certificate.guaranteed
        assert "trusted=True" in certificate.reason
    assert not scorer.certify(honest.fit(X, y), guess=0.7).guaranteed


class Holding(ClassifierMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict(self, X):
        return 1 * (self.function(X) > 0.5)


def wrappers(leaky):
    class Calling(Holding):
        def predict(self, X):
            return leaky.predict(X)

    feature = FunctionTransformer(lambda X: leaky.predict_proba(X))
    yield make_pipeline(FrozenEstimator(leaky))
    yield CalibratedClassifierCV(FrozenEstimator(leaky))
    yield make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LogisticRegression())
    yield make_pipeline(feature, LogisticRegression())
    yield from (Holding(leaky.predict), Holding(leaky.booster_.predict), Calling(None))


@pytest.mark.parametrize("number", range(7))
def test_a_part_that_arrives_fitted_is_of_unknown_origin_however_it_is_used(number):
    cv, wrapped = splitter(), list(wrappers(lightgbm().fit(X, y)))[number]
    scorer, rows = GuessAndCheckScorer(cv), cv.seal(X, y)
    search = GridSearchCV(wrapped, {}, cv=cv, scoring=scorer).fit(*rows)
    for model in (clone(wrapped).fit(*rows), search, cv.train(wrapped)):
        certificate = scorer.certify(model)
        assert "already fitted" in certificate.reason
        assert not certificate.guaranteed
    assert not cv.history()["guaranteed"].any()


def test_a_fit_parameter_that_is_a_model_makes_the_origin_unknown():
    cv = splitter()
    cv.seal(X, y)
    trained = cv.train(lightgbm(), init_model=lightgbm().fit(X, y).booster_)
    assert "already fitted" in GuessAndCheckScorer(cv).certify(trained).reason


def test_trust_is_recorded_and_refits_nothing(monkeypatch):
    cv = splitter()
    scorer, unseeded = GuessAndCheckScorer(cv), RandomForestClassifier(3).fit(*cv.seal(X, y))
    booster = train({"objective": "binary", "verbose": -1}, Dataset(*cv.seal(X, y)), 3)
    for model in (unseeded, booster, lambda X: X[:, 0] > 0.45):
        unknown = scorer.certify(model, guess=0.7)
        assert (unknown.guaranteed, unknown.trusted) == (False, False)
        with monkeypatch.context() as patch:
            patch.setattr(RandomForestClassifier, "fit", lambda *_: pytest.exit("refitted"))
            vouched = scorer.certify(model, guess=0.7, trusted=True)
        assert (vouched.guaranteed, vouched.trusted, vouched.low) == (True, True, unknown.low)
        assert "on trust" in str(vouched)
        assert cv._shared.seal.account.entries()[-1]["trusted"]
        assert not scorer.certify(model, guess=0.7).guaranteed


def test_a_refit_that_fails_is_no_error_and_sealed_weights_are_tried():
    cv, weights = splitter(), np.linspace(1, 2, len(y))
    X_dev, y_dev, w_dev = cv.seal(X, y, sample_weight=weights)
    scorer = GuessAndCheckScorer(cv, max_weight=2)
    stopped = xgboost(early_stopping_rounds=1).fit(
        X_dev, y_dev, eval_set=[(X_dev, y_dev)], verbose=0
    )
    certificate = scorer.certify(stopped)
    assert (certificate.guaranteed, certificate.basis) == (False, "development rows")
    assert scorer.certify(tree().fit(X_dev, y_dev, sample_weight=w_dev)).guaranteed


def test_a_search_or_a_trained_model_is_known_on_its_own_account_alone():
    cv, scorer, X_dev, y_dev = sealed()
    _, elsewhere, _, _ = sealed()
    forest = RandomForestClassifier(3)
    for model in (GridSearchCV(forest, {}, cv=cv).fit(X_dev, y_dev), cv.train(forest)):
        assert scorer.certify(model).guaranteed
        assert "another account" in elsewhere.certify(model).reason


def test_a_skrub_pipeline_is_certified():
    frame = pd.DataFrame({"a": X[:400, 0], "town": np.resize(["x", "y", "z"], 400)})
    cv = splitter()
    scorer, model = GuessAndCheckScorer(cv), skrub.tabular_pipeline("classifier")
    model.set_params(
        histgradientboostingclassifier__max_iter=3, histgradientboostingclassifier__random_state=0
    )
    assert scorer.certify(model.fit(*cv.seal(frame, y[:400]))).guaranteed
    scorer.certify(model)
    assert cv.status().n_certificates == 1
    assert not scorer.certify(model.fit(frame, y[:400])).guaranteed


def test_a_halving_search_that_halts_says_so():
    cv, scorer, X_dev, y_dev = sealed({"tolerance": 1e-6, "max_wrong": 2})
    search = HalvingGridSearchCV(tree(), {"max_depth": [1, 2, 3, 4]}, cv=cv, scoring=scorer)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with pytest.raises(Exception, match=r"halted|NaN"):
            search.fit(X_dev, y_dev)
    with pytest.raises(NotFittedError, match=r"has halted.*certify that"):
        scorer.certify(search)
    assert scorer.certify(tree().fit(X_dev, y_dev)).guaranteed


def test_a_search_whose_every_score_is_nan_says_so():
    def undefined_on_a_fold(y, predicted):
        return np.mean(y == predicted) if len(y) != 64 else np.nan

    cv, scorer, X_dev, y_dev = sealed({"scoring": make_scorer(undefined_on_a_fold)})
    with pytest.warns(UserWarning, match="non-finite"):
        search = tree_search(cv, scorer).fit(X_dev, y_dev)
    with pytest.warns(HoldoutWarning):
        notes = " ".join(GuessAndCheckScorer(cv).certify(search).notes)
    assert "Every candidate's score is NaN" in notes


def test_a_threshold_taken_from_the_batch_is_noticed():
    class TopHalf(LogisticRegression):
        def predict(self, X):
            return 1 * (self.decision_function(X) > np.median(self.decision_function(X)))

    cv = splitter()
    model = TopHalf().fit(*cv.seal(X, y))
    for same in (model, lambda X: model.predict(X)):
        assert "other rows" in reasons(same, cv)


@pytest.mark.parametrize("chance", [0.02, 0.1, 0.5])
def test_a_model_that_errs_at_random_is_not_taken_for_one_that_looks_at_its_batch(chance):
    cv, rng = splitter(), np.random.default_rng(0)
    cv.seal(X, y)

    def prompt(X):
        return (X[:, 0] > 0) ^ (rng.random(len(X)) < chance)

    assert not any(reasons(prompt, cv) for _ in range(20))


def test_a_model_that_looks_at_its_batch_is_noticed_and_a_random_one_is_not():
    _, scorer, X_dev, y_dev = sealed()
    centred = make_pipeline(FunctionTransformer(lambda X: X - X.mean(0)), LogisticRegression())
    assert "other rows" in scorer.certify(centred.fit(X_dev, y_dev)).reason
    for seed in (0, None):
        guesser = DummyClassifier(strategy="stratified", random_state=seed).fit(X_dev, y_dev)
        assert scorer.certify(guesser).guaranteed


def test_a_search_whose_scorer_charged_another_account_is_not_guaranteed():
    _, stale_scorer, _, _ = sealed()
    cv, scorer, X_dev, y_dev = sealed()
    assert (
        "another account" in scorer.certify(tree_search(cv, stale_scorer).fit(X_dev, y_dev)).reason
    )
