"""A statement is the same if its predictions are. An edit anywhere gives a new one."""

import json
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, RowScore
from skholdout._cli import main
from skholdout.exceptions import AccountClosedError
from skholdout.model_selection._description import model_settings
from tests.ledgers import splitter
from tests.model_selection.studies import sealed, table

SCRIPT = """
import sys
from sklearn.model_selection import GridSearchCV
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from tests.model_selection.studies import table, tree, tree_search

cv = ReusableHoldoutCV(ledger=sys.argv[1])
rows, scorer = cv.seal(*table()), GuessAndCheckScorer(cv)
search, model = tree_search(cv, scorer).fit(*rows), cv.train(tree())
print(scorer.ask(model), scorer.certify(search), scorer.check(search, beats=model))
print(cv.report(model, ["f1", "neg_log_loss"]), cv.report(search, final=True))
"""


def test_a_script_can_be_run_again_after_it_closed_the_account(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path / "study.db"]
    first = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    cv = ReusableHoldoutCV(ledger=tmp_path / "study.db")
    status = cv.status()
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == first
    assert cv.status() == status
    with pytest.raises(AccountClosedError, match="scratch ledger"):
        GuessAndCheckScorer(cv).certify(LogisticRegression().fit(*cv.seal(*table())))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20, min_samples_leaf=3, n_jobs=2, random_state=0),
        LGBMClassifier(n_estimators=5, verbose=-1),
        make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()),
    ],
)
def test_threads_saving_and_refitting_do_not_make_a_model_new(model):
    cv, scorer, X_dev, y_dev = sealed({"scoring": "neg_brier_score"})
    first = scorer.certify(model.fit(X_dev, y_dev))
    bits = cv.status().bits
    for same in (pickle.loads(pickle.dumps(model)), model.fit(X_dev, y_dev), cv.train(model)):
        assert scorer.certify(same).low == first.low
    assert cv.status().n_certificates == 1
    assert 0 < cv.status().bits - bits < 0.02


def test_an_edit_that_shows_only_on_sealed_rows_gets_a_new_statement():
    cv, scorer, X_dev, _ = sealed()
    service = {"is_broken": False}

    def model(X):
        return (X[:, 1] > 0) ^ (service["is_broken"] & ~np.isin(X[:, 0], X_dev[:, 0]))

    good = scorer.certify(model, trusted=True)
    service["is_broken"] = True
    assert scorer.certify(model, trusted=True).score < 0.4 < good.low
    service["is_broken"] = False
    assert scorer.certify(model, trusted=True) == good
    assert cv.status().n_certificates == 2


@pytest.mark.parametrize("on_development_rows", [False, True])
def test_an_edited_scorer_gets_a_new_statement(on_development_rows):
    cv, _, X_dev, y_dev = sealed()
    model, edit = LogisticRegression().fit(X_dev, y_dev), [0.0]

    def scoring(model, X, y):
        is_edited = on_development_rows | ~np.isin(X[:, 0], X_dev[:, 0])
        return np.mean((model.predict(X) == y) - edit[0] * is_edited)

    first = GuessAndCheckScorer(cv, scoring).certify(model)
    assert GuessAndCheckScorer(cv, scoring).certify(model) == first
    edit[0] = 2.0
    assert GuessAndCheckScorer(cv, scoring).certify(model).high < 0


def test_settings_are_numbers_and_the_options_of_scikit_learn():
    model = make_pipeline(
        CountVectorizer(token_pattern="hunter2"), LogisticRegression(tol=2, solver="saga")
    )
    settings = model_settings(model)
    assert settings["logisticregression__tol"] == 2
    assert settings["logisticregression__solver"] == "saga"
    assert "countvectorizer__token_pattern" not in settings


def test_no_text_of_a_model_or_a_scorer_reaches_the_ledger_or_the_page(tmp_path, capsys):
    def model(X, dsn="host=db password=hunter2", header="Bearer hunter2", retries=3):
        return X[:, 1] > 0

    def agreement(y, predicted, url=""):
        return np.mean(y == predicted)

    class Judge:
        def __repr__(self):
            return "Judge(key='hunter2')"

        def __call__(self, X, y, predicted):
            return 1.0 * (y == predicted)

    cv = splitter(ledger=tmp_path / "study.db")
    cv.seal(*table())
    scorings = [
        make_scorer(agreement, url="https://judge?api_key=hunter2"),
        partial(lambda model, X, y, pwd: 0.5, pwd="hunter2"),
        RowScore(Judge(), score_range=(0, 1)),
    ]
    cv.report({"a": model, "b": partial(model, dsn="hunter2")}, scorings)
    assert main(["report", str(tmp_path / "study.db"), "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["statements"][0]["parameters"] == [{"retries": 3}]
    assert b"hunter2" not in (tmp_path / "study.db").read_bytes()


def test_predictions_that_round_alike_but_score_apart_are_another_statement():
    X = np.random.default_rng(0).random((2_000, 2))
    cv = splitter()
    cv.seal(X, 1.7e9 + 20 * X[:, 0])
    scorer = GuessAndCheckScorer(cv, "neg_mean_absolute_error", loss_range=(0, 60))

    def model_of(column):
        return lambda X: 1.7e9 + 20 * X[:, column]

    right, wrong = (scorer.certify(model_of(column), trusted=True) for column in (0, 1))
    assert wrong.low < -20 / 3 < wrong.high < right.low
