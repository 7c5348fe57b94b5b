import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import (
    HoldoutHaltedError,
    HoldoutScoringError,
    HoldoutWarning,
    InvalidParameterError,
    SearchAborted,
)
from tests.model_selection.studies import SIGNAL, Vote, sealed, table, tree, tree_search

X, y = table()
pytestmark = pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the")


def holdout_of(X_dev):
    held = ~np.isin(X[:, 0], X_dev[:, 0])
    return X[held], y[held]


@pytest.mark.parametrize("tolerance", [0.002, 0.03, 0.5])
def test_an_answer_is_the_guess_or_within_a_quarter_of_the_tolerance(tolerance):
    cv, scorer, X_dev, y_dev = sealed({"tolerance": tolerance})
    model = Vote(SIGNAL).fit()
    truth = model.score(*holdout_of(X_dev))
    guesses = cross_val_score(model, X_dev, y_dev, cv=cv)
    answers = cross_val_score(model, X_dev, y_dev, cv=cv, scoring=scorer)
    right = np.abs(guesses - truth) <= tolerance
    steps = (np.abs(answers - guesses)[~right] / tolerance - 0.75) * 2
    assert np.abs(answers - truth)[~right].max(initial=0) <= tolerance / 4 + 1e-12
    assert steps == pytest.approx(steps.round())
    assert (answers == guesses).tolist() == right.tolist() == (~cv.history()["wrong"]).tolist()
    assert cv.status().n_wrong == (~right).sum()


def test_entries_and_scores_do_not_depend_on_workers():
    results = []
    for backend, n_jobs in (("loky", 1), ("loky", 2), ("threading", 2)):
        cv, scorer, X_dev, y_dev = sealed({"tolerance": 0.04, "max_wrong": None})
        with parallel_config(backend=backend):
            search = tree_search(cv, scorer, range(1, 7), n_jobs=n_jobs, return_train_score=True)
            results.append(pd.DataFrame(search.fit(X_dev, y_dev).cv_results_))
        assert cv.status().n_queries == len(cv.history()["answer"]) == 30
        assert 0 < cv.status().n_wrong < 30
        pd.testing.assert_frame_equal(
            *(
                r.filter(like="_score").filter(regex="^(?!.*time)")
                for r in (results[0], results[-1])
            )
        )
    plain = tree_search(cv, None, range(1, 7), return_train_score=True).fit(X_dev, y_dev)
    assert results[0]["mean_train_score"].tolist() == plain.cv_results_["mean_train_score"].tolist()


@pytest.mark.parametrize("shuffle", [True, False])
def test_with_two_folds_training_scores_are_still_plain(shuffle):
    cv, scorer, X_dev, y_dev = sealed(n_splits=2, shuffle=shuffle)
    scores = cross_validate(tree(), X_dev, y_dev, cv=cv, scoring=scorer, return_train_score=True)
    assert scores["train_score"].tolist() == [1, 1]
    assert cv.status().n_queries == 2


def test_development_rows_and_fresh_data_are_scored_plainly_and_free():
    cv, scorer, X_dev, y_dev = sealed()
    model = tree(max_depth=2).fit(X_dev, y_dev)
    for rows in ((X_dev, y_dev), (X_dev[::-1], y_dev[::-1]), table(64, seed=1)):
        assert scorer(model, *rows) == accuracy_score(rows[1], model.predict(rows[0]))
    assert cv.status().n_queries == 0


def test_discrete_fresh_rows_are_not_taken_for_sealed_ones():
    rows = np.random.default_rng(0).integers(2, size=(3000, 7))
    cv = ReusableHoldoutCV()
    model = tree().fit(*cv.seal(rows[:500, 1:], rows[:500, 0]))
    for size in (60, 100, 400, 2500):
        fresh = rows[-size:, 1:], rows[-size:, 0]
        assert GuessAndCheckScorer(cv)(model, *fresh) == model.score(*fresh)


def test_the_sealed_rows_are_refused():
    cv, scorer, X_dev, _ = sealed()
    X_held, y_held = holdout_of(X_dev)
    for rows in ((X_held, y_held), (X_held[:30], y_held[:30]), (X, y)):
        with pytest.raises(SearchAborted, match="include sealed"):
            scorer(Vote(SIGNAL).fit(), *rows)
    assert cv.status().n_queries == 0


@pytest.mark.parametrize(("backend", "n_jobs"), [("loky", 1), ("loky", 2), ("threading", 2)])
def test_misuse_stops_the_search_on_every_backend(backend, n_jobs):
    cv, scorer, _, _ = sealed()
    other = ReusableHoldoutCV(random_state=1)
    other_rows = other.seal(*table())
    with (
        parallel_config(backend=backend),
        pytest.raises(SearchAborted, match=r"sealed ones|not one of"),
    ):
        tree_search(other, {"a": scorer}, n_jobs=n_jobs, refit="a").fit(*other_rows)
    assert cv.status().n_queries == other.status().n_queries == 0


def test_a_search_that_forgets_the_splitter_is_stopped():
    _, scorer, X_dev, y_dev = sealed()
    with pytest.raises(SearchAborted, match="as cv="):
        tree_search(5, scorer).fit(X_dev, y_dev)
    with pytest.raises(SearchAborted, match="no holdout yet"):
        tree_search(5, GuessAndCheckScorer(ReusableHoldoutCV())).fit(X, y)


def test_a_ledger_lost_in_mid_search_stops_it(tmp_path):
    cv, scorer, X_dev, y_dev = sealed(ledger=tmp_path / "study.db")
    folds = list(cv.split(X_dev, y_dev))
    (tmp_path / "study.db").unlink()
    with pytest.raises(SearchAborted, match=r"study\.db"):
        tree_search(folds, scorer).fit(X_dev, y_dev)
    assert not (tmp_path / "study.db").exists()


def test_a_candidate_that_cannot_be_fitted_costs_nothing():
    cv, scorer, X_dev, y_dev = sealed()
    with pytest.warns(Warning, match="fits failed"):
        search = tree_search(cv, scorer, [-10, 2]).fit(X_dev, y_dev)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    assert cv.status().n_queries == 5
    assert scorer.certify(search).notes == ()


def test_a_halt_is_loud_keeps_finished_work_and_can_be_lifted():
    cv, scorer, X_dev, y_dev = sealed({"tolerance": 1e-4, "max_wrong": 7})
    with pytest.warns(UserWarning, match="(?s)leakage.*too small a tolerance.*larger max_wrong"):
        search = tree_search(cv, scorer, [1, 2, 3]).fit(X_dev, y_dev)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True, True]
    assert cv.status().n_wrong == 7
    with pytest.warns(HoldoutWarning, match="cut short.*2 of 3"):
        certificate = scorer.certify(search)
    assert certificate.guaranteed
    assert "cut short" in certificate.details()
    with pytest.raises(HoldoutHaltedError):
        tree_search(cv, scorer).fit(X_dev, y_dev)

    before = cv.status().n_queries
    tree_search(cv, GuessAndCheckScorer(cv, max_wrong=None)).fit(X_dev, y_dev)
    assert cv.status().n_queries == before + 10


def test_a_halt_refuses_right_guesses_too():
    cv, strict, X_dev, y_dev = sealed({"tolerance": 1e-4, "max_wrong": 1})
    _, rows = next(cv.split(X_dev, y_dev))
    strict(Vote(SIGNAL).fit(), X_dev[rows], y_dev[rows])
    with pytest.raises(HoldoutHaltedError):
        GuessAndCheckScorer(cv, tolerance=1, max_wrong=1)(
            Vote(SIGNAL).fit(), X_dev[rows], y_dev[rows]
        )


def test_a_category_that_only_the_holdout_has_is_charged_and_withheld(tmp_path):
    colours = pd.DataFrame({"colour": np.where(y, "red", "blue")})
    secret = pd.DataFrame({"colour": ["ultraviolet", "red", "blue"]})
    cv = ReusableHoldoutCV(ledger=tmp_path / "study.db")
    X_dev, y_dev = cv.seal(colours, y, holdout=(secret, [0, 1, 0]))
    scorer, model = GuessAndCheckScorer(cv), make_pipeline(OneHotEncoder(), tree())
    for ask in (
        lambda: cross_val_score(model, X_dev, y_dev, cv=cv, scoring=scorer, error_score="raise"),
        lambda: scorer.certify(model.fit(X_dev, y_dev)),
    ):
        with pytest.raises(HoldoutScoringError, match="handle_unknown") as caught:
            ask()
        assert caught.value.__context__ is None
        assert "ultraviolet" not in str(caught.value)
    assert cv.status().n_wrong == 2
    with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
        assert "ultraviolet" not in "".join(connection.iterdump())


def test_an_estimator_cannot_overwrite_the_holdout():
    answers = []
    for copies in (True, False):
        cv, scorer, X_dev, y_dev = sealed({"tolerance": 0.001})
        model = make_pipeline(StandardScaler(copy=copies), LogisticRegression())
        answers.append(cross_val_score(model, X_dev, y_dev, cv=cv, scoring=scorer).tolist())
    assert answers[0] == answers[1]


def test_refit_never_sees_a_holdout_row():
    trained_on = set()

    class Recorder(Vote):
        def fit(self, X, y):
            trained_on.update(X[:, 0])
            return super().fit()

    cv, scorer, X_dev, y_dev = sealed()
    search = tree_search(cv, scorer).set_params(
        estimator=Recorder(), param_grid={"weights": [SIGNAL]}
    )
    scorer.certify(search.fit(X_dev, y_dev))
    assert trained_on == set(X_dev[:, 0])


@pytest.mark.parametrize(
    "options",
    [
        {"tolerance": 0},
        {"tolerance": "tight"},
        {"tolerance": float("inf")},
        {"tolerance": 1e308},
        {"tolerance": 1e-310},
        {"max_wrong": 0},
        {"max_wrong": 2.5},
        {"scoring": "acuracy"},
        {"cv": 5},
    ],
)
def test_a_nonsensical_parameter_is_named(options):
    with pytest.raises(InvalidParameterError, match=next(iter(options))):
        GuessAndCheckScorer(**{"cv": ReusableHoldoutCV(), **options})
