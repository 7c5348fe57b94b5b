"""Each search tool either works or is refused with the way to do it instead."""

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna_integration import OptunaSearchCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE, RFECV, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics.pairwise import linear_kernel
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
    cross_validate,
    learning_curve,
    permutation_test_score,
    validation_curve,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutMisuseError, HoldoutWarning, SearchAborted
from tests.model_selection.studies import sealed, table, tree, tree_search

pytestmark = pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning",
    "ignore::FutureWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)
DEPTHS = {"max_depth": [1, 2, 3, 4]}
OPTUNA_DEPTHS = {"max_depth": optuna.distributions.IntDistribution(1, 4)}


@pytest.mark.parametrize(
    ("make", "n_candidates"),
    [
        (lambda **p: RandomizedSearchCV(tree(), DEPTHS, n_iter=2, random_state=0, **p), 2),
        (lambda **p: HalvingGridSearchCV(tree(), DEPTHS, factor=2, random_state=0, **p), 7),
        (lambda **p: HalvingRandomSearchCV(tree(), DEPTHS, n_candidates=3, random_state=0, **p), 4),
        (lambda **p: OptunaSearchCV(tree(), OPTUNA_DEPTHS, n_trials=3, random_state=0, **p), 3),
        (lambda **p: GridSearchCV(RFE(tree()), {"n_features_to_select": [1, 3]}, **p), 2),
        (lambda **p: GridSearchCV(FixedThresholdClassifier(tree()), {"threshold": [0.4]}, **p), 1),
        (lambda **p: LogisticRegressionCV(Cs=3, **p), 3),
    ],
)
def test_a_search_charges_each_candidate_and_fold_once(make, n_candidates):
    cv, scorer, X_dev, y_dev = sealed()
    certificate = scorer.certify(make(cv=cv, scoring=scorer).fit(X_dev, y_dev))
    assert cv.status().n_queries == 5 * n_candidates
    assert certificate.guaranteed
    assert certificate.notes == ()


@pytest.mark.parametrize(
    "run",
    [
        lambda *data, **p: validation_curve(*data, param_name="max_depth", param_range=[1, 9], **p),
        lambda *data, **p: learning_curve(*data, train_sizes=[30, 200], **p),
        lambda *data, **p: learning_curve(
            *data, train_sizes=[30, 200], shuffle=True, random_state=0, **p
        ),
    ],
)
@pytest.mark.parametrize("shuffle", [True, False])
def test_curves_check_validation_scores_and_leave_training_scores_plain(run, shuffle):
    cv, scorer, X_dev, y_dev = sealed(shuffle=shuffle)
    protected = run(tree(), X_dev, y_dev, cv=cv, scoring=scorer)
    assert cv.status().n_queries == 10
    np.testing.assert_array_equal(protected[-2], run(tree(), X_dev, y_dev, cv=cv)[-2])


@pytest.mark.parametrize("names", [["no", "yes"], ["a", "b", "c"], [1, 2]])
def test_logistic_regression_cv_works_though_it_converts_rows_and_labels(names):
    X, _ = table(1000)
    frame = pd.DataFrame(X[:, 1:], columns=list("abc")).assign(d=np.arange(1000) % 3)
    labels = pd.Series(np.array(names)[np.digitize(X[:, 1], [0, 0.8][: len(names) - 1])])
    cv = ReusableHoldoutCV()
    scorer = GuessAndCheckScorer(cv)
    model = LogisticRegressionCV(Cs=[10], cv=cv, scoring=scorer).fit(*cv.seal(frame, labels))
    assert (cv.status().n_queries, cv.status().n_wrong) == (5, 0)
    assert scorer.certify(model).low > 0.9


def test_several_metrics_share_the_account():
    cv, scorer, X_dev, y_dev = sealed()
    auc = GuessAndCheckScorer(cv, "roc_auc")
    scoring = {"accuracy": scorer, "auc": auc, "unchecked": "f1"}
    search = tree_search(cv, scoring, refit="auc").fit(X_dev, y_dev)
    assert sorted(cv.history()["metric"]) == ["accuracy"] * 10 + ["roc_auc"] * 10
    assert auc.certify(search).notes == scorer.certify(search).notes == ()
    assert scorer.certify(tree_search(cv, scoring, refit="unchecked").fit(X_dev, y_dev)).guaranteed


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the")
def test_a_halving_search_that_halts_midway_does_not_pass_off_its_winner():
    cv, scorer, X_dev, y_dev = sealed({"tolerance": 1e-4, "max_wrong": 22})
    search = HalvingGridSearchCV(tree(), DEPTHS, cv=cv, scoring=scorer, random_state=0)
    with pytest.warns(HoldoutWarning) as warned:
        certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert np.isnan(search.best_score_)
    assert [
        str(warning.message) for warning in warned if warning.category is HoldoutWarning
    ] == list(certificate.notes)
    assert "cut short" in certificate.notes[0]
    assert "arbitrarily" in certificate.notes[1]


@pytest.mark.filterwarnings("ignore:Scoring failed")
def test_an_optuna_study_stops_at_a_halt():
    cv, scorer, X_dev, y_dev = sealed({"tolerance": 1e-4, "max_wrong": 8})

    def objective(trial):
        model = tree(max_depth=trial.suggest_int("max_depth", 1, 4))
        return cross_val_score(model, X_dev, y_dev, cv=cv, scoring=scorer).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=20, callbacks=[scorer.stop_study_at_halt])
    assert len(study.trials) == 2
    assert scorer.certify(tree(**study.best_params).fit(X_dev, y_dev)).guaranteed


def test_nested_cross_validation_takes_the_splitter_outside_only():
    cv, scorer, X_dev, y_dev = sealed()
    cross_validate(tree_search(2, None), X_dev, y_dev, cv=cv, scoring=scorer)
    assert cv.status().n_queries == 5
    with pytest.raises(ValueError, match="outer splitter only"):
        cross_validate(tree_search(cv, scorer), X_dev, y_dev, cv=2)


@pytest.mark.parametrize(
    ("make", "error", "remedy"),
    [
        (lambda **p: RFECV(tree(), **p), SearchAborted, "search over RFE"),
        (lambda **p: SequentialFeatureSelector(tree(), **p), HoldoutMisuseError, "search over RFE"),
        (
            lambda **p: TunedThresholdClassifierCV(LogisticRegression(), **p),
            AttributeError,
            "FixedThresholdClassifier",
        ),
        (
            lambda **p: OptunaSearchCV(tree(), OPTUNA_DEPTHS, subsample=0.5, **p),
            HoldoutMisuseError,
            "subsample",
        ),
        (
            lambda cv, scoring: make_pipeline(StandardScaler(), tree_search(cv, scoring)),
            HoldoutMisuseError,
            "Pipeline inside the search",
        ),
    ],
)
def test_a_tool_that_cannot_be_checked_is_refused(make, error, remedy):
    cv, scorer, X_dev, y_dev = sealed()
    with pytest.raises(error, match=remedy):
        make(cv=cv, scoring=scorer).fit(X_dev, y_dev)


def test_permutation_tests_and_precomputed_kernels_are_refused():
    cv, scorer, X_dev, y_dev = sealed()
    with pytest.raises(HoldoutMisuseError, match="ordinary splitter"):
        permutation_test_score(tree(), X_dev, y_dev, cv=cv, scoring=scorer)
    for splitter in (cv, ReusableHoldoutCV()):
        with pytest.raises(HoldoutMisuseError, match="kernel function"):
            cross_val_score(SVC(kernel="precomputed"), linear_kernel(X_dev), y_dev, cv=splitter)
