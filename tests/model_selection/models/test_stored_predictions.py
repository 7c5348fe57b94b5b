"""Logs in the place of models, and judges in the place of metrics."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binom
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, RowScore, StoredPredictions
from skholdout.exceptions import InvalidParameterError
from tests.ledgers import splitter

IDS = np.random.default_rng(0).permutation(10**5)[:1000]
TRUTH = np.random.default_rng(1).integers(4, size=1000)
ANSWERS = np.where(np.random.default_rng(2).random(1000) < 0.7, TRUTH, 0)
FORMS = {
    "array": lambda: StoredPredictions(ANSWERS),
    "list": lambda: StoredPredictions(ANSWERS.tolist()),
    "series": lambda: StoredPredictions(pd.Series(ANSWERS, IDS)[::-1]),
    "text ids": lambda: StoredPredictions(
        dict(zip(map(str, IDS), ANSWERS, strict=True)) | {"x": 1}
    ),
    "polars": lambda: StoredPredictions(pl.Series(ANSWERS[::-1]), ids=pl.Series(IDS[::-1] * 1.0)),
    "chances": lambda: StoredPredictions(pd.DataFrame(np.eye(4)[ANSWERS], IDS).iloc[::-1, ::-1]),
}


def sealed(way="ids"):
    cv, X = splitter(), pd.DataFrame({"question": [f"Question {id}" for id in IDS]}, IDS)
    X_dev, _ = cv.seal(X, TRUTH, ids=IDS if way == "ids" else None)
    return cv, ~np.isin(IDS, X_dev.index)


@pytest.mark.parametrize("way", ["ids", "index"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_holdouts_score(form, way):
    cv, is_held = sealed(way)
    certificate = GuessAndCheckScorer(cv).certify(FORMS[form](), final=True, trusted=True)
    assert certificate.score == pytest.approx(np.mean((ANSWERS == TRUTH)[is_held]))
    assert certificate.guess == pytest.approx(np.mean((ANSWERS == TRUTH)[~is_held]))
    assert certificate.guaranteed


def test_a_given_holdout_comes_last_and_trust_is_needed():
    cv = splitter()
    cv.seal(IDS[:800], TRUTH[:800], holdout=(IDS[800:], TRUTH[800:]))
    certificate = GuessAndCheckScorer(cv).certify(StoredPredictions(ANSWERS), final=True)
    assert certificate.score == pytest.approx(np.mean((ANSWERS == TRUTH)[800:]))
    assert "trusted=True" in certificate.reason


@pytest.mark.parametrize(
    ("stored", "scoring", "message"),
    [
        (
            lambda: StoredPredictions(ANSWERS[1:], IDS[1:]),
            "accuracy",
            "1 of the table's 1,000 rows",
        ),
        (lambda: StoredPredictions([*ANSWERS, 0], [*IDS, IDS[0]]), "accuracy", "repeated"),
        (lambda: StoredPredictions(ANSWERS[:800]), "accuracy", "holdout included"),
        (lambda: StoredPredictions(ANSWERS, IDS[1:]), "accuracy", "one id for each"),
        (lambda: StoredPredictions("log.csv"), "accuracy", "the predictions themselves"),
        (lambda: pd.Series(ANSWERS, IDS), "accuracy", "StoredPredictions"),
        (FORMS["array"], lambda model, X, y: 0, "calls a model"),
        (FORMS["array"], RowScore(score_range=(0, 1)), "outside score_range"),
        (lambda: StoredPredictions([np.nan, *[1] * 999]), RowScore(score_range=(0, 1)), "NaN"),
        (FORMS["array"], RowScore(lambda X, y, p: 3, score_range=(1, 5)), "one number for each"),
    ],
)
def test_mistakes_are_refused_before_the_charge(stored, scoring, message):
    cv, _ = sealed()
    with pytest.raises(InvalidParameterError, match=message):
        GuessAndCheckScorer(cv, scoring).certify(stored(), trusted=True)
    assert cv.status().bits == 0


@pytest.mark.parametrize("model", [FORMS["array"](), lambda X: [0] * len(X)])
def test_a_call_grades_no_row_twice(model):
    graded, rng = [], np.random.default_rng(0)

    def grade(X, y, predictions):
        graded.extend(X.index)
        return np.clip(2 + 2 * (y == predictions) + rng.integers(-1, 2, len(y)), 1, 5)

    cv, judge = sealed()[0], RowScore(grade, score_range=(1, 5))
    for call in (
        lambda: GuessAndCheckScorer(cv, judge).certify(model, trusted=True),
        lambda: cv.report(model, judge, by=lambda X: X.index % 3, trusted=True)[2],
    ):
        graded.clear()
        assert call().guaranteed
        assert len(graded) == len(set(graded)) <= 1000


def test_a_row_score_serves_a_search():
    X = np.random.default_rng(0).normal(size=(500, 2))
    close = RowScore(lambda X, y, predicted: abs(y - predicted) < 0.5, score_range=(0, 1))
    cv, grid = splitter(), {"alpha": [1, 1000]}
    rows, scorer = cv.seal(X, X[:, 0]), GuessAndCheckScorer(cv, close)
    ours, plain = (
        GridSearchCV(Ridge(), grid, cv=cv, scoring=s).fit(*rows) for s in (scorer, close)
    )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        plain.cv_results_["mean_test_score"]
    )
    assert scorer.certify(ours).guaranteed


@pytest.mark.slow
def test_a_random_judge_of_repeated_answers_is_covered():
    """Each question has a quality, and three answers that the judge grades with noise."""
    questions = np.repeat(np.arange(1500), 3)
    judge = RowScore(score_range=(1, 5))

    def n_misses(n_studies):
        misses = 0
        for seed in range(n_studies):
            rng, cv = np.random.default_rng(seed), ReusableHoldoutCV()
            grades = rng.integers(2, 5, 1500)[questions] + rng.integers(-1, 2, len(questions))
            cv.seal(np.arange(len(questions)), groups=questions)
            scorer = GuessAndCheckScorer(cv, judge, max_weight=3)
            found = scorer.certify(StoredPredictions(grades), final=True, confidence_level=0.8)
            reach = np.abs([found.score - found.low, found.high - found.score])
            misses += np.array(
                [not -reach[0] / k <= 3 - found.score <= reach[1] / k for k in (1, 2)]
            )
        return misses

    real, at_half_the_width = n_misses(200)
    assert real <= binom.ppf(0.99, 200, 0.2) < at_half_the_width
