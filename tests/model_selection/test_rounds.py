"""What a user does over many rounds: final statements, checks, previews and the reserve."""

import pickle
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skholdout import GuessAndCheckScorer, PrivateMarginalsTransformer
from skholdout.exceptions import (
    HoldoutHaltedError,
    HoldoutScoringError,
    InvalidParameterError,
    PrivacyLeakWarning,
)
from tests.ledgers import new_ledger, splitter
from tests.model_selection.studies import SIGNAL, Vote, table, tree_search

DEVELOPMENT, HELD = table(8000), table(3000, seed=1)
GOOD, POOR = Vote(SIGNAL).fit(), Vote((0, 1, 1, 0)).fit()
TRUTH = 0.5 + np.arctan(2) / np.pi  # the accuracy of GOOD on the population


def study(scoring="accuracy", reserve="auto", ledger=None, **options):
    cv = splitter(reserve=reserve, ledger=ledger or new_ledger())
    cv.seal(*DEVELOPMENT, holdout=HELD)
    return cv, GuessAndCheckScorer(cv, scoring, **options)


def over_once(certificate, model):
    once = binomtest(int((model.predict(HELD[0]) == HELD[1]).sum()), 3000).proportion_ci(0.95)
    return (certificate.high - certificate.low) / (once.high - once.low)


def test_a_final_certificate_is_exact_and_closes_the_account(tmp_path):
    cv, scorer = study(ledger=tmp_path / "study.db")
    search = tree_search(cv, scorer).fit(*DEVELOPMENT)
    folds, earlier = list(cv.split(*DEVELOPMENT)), scorer.check(GOOD, at_least=0.6, guess=TRUTH)
    final = scorer.certify(search, final=True)
    assert final.score == np.mean(search.predict(HELD[0]) == HELD[1])
    assert 1 < over_once(final, search) <= 1.1

    cv, scorer = study(ledger=tmp_path / "study.db")
    status = cv.status()
    assert scorer.certify(search, final=True) == scorer.certify(search) == final
    assert scorer.check(GOOD, at_least=0.6) == earlier
    for new in (
        lambda: scorer.certify(GOOD),
        lambda: scorer.certify(search, final=True, confidence_level=0.9),
        lambda: scorer.compare(GOOD, POOR),
        lambda: scorer.check(GOOD, at_least=0.7),
        lambda: cv.report(GOOD, ["accuracy", "f1"]),
    ):
        with pytest.raises(HoldoutHaltedError, match="final=True"):
            new()
    assert scorer.preview(GOOD).detectable == np.inf
    assert scorer.ask(GOOD, 0.1) == 0.1
    plain = tree_search(folds, "accuracy").fit(*DEVELOPMENT)
    assert tree_search(cv, scorer).fit(*DEVELOPMENT).best_score_ == plain.best_score_
    assert cv.status() == status


@pytest.mark.parametrize("scoring", ["accuracy", "f1"])
def test_a_preview_is_free_and_near_what_follows(scoring):
    cv, scorer = study(scoring)
    now, last = scorer.preview(GOOD, guess=TRUTH), scorer.preview(GOOD, guess=TRUTH, final=True)
    assert (cv.status().bits, len(cv.history()["kind"]), last.next_width) == (0, 0, None)
    first = scorer.certify(GOOD, guess=TRUTH)
    second = scorer.certify(Vote((0, 1, 0.01, 0)).fit(), guess=TRUTH)
    final = study(scoring)[1].certify(GOOD, final=True)
    widths = [(each.high - each.low) / 2 for each in (first, second, final)]
    assert widths == pytest.approx([now.width, now.next_width, last.width], rel=0.15)


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "balanced_accuracy"])
def test_checks_pass_what_is_true_and_expected_outcomes_are_nearly_free(scoring):
    cv, scorer = study(scoring)
    verdicts = [
        scorer.check(GOOD, beats=POOR, guess=0.13),
        scorer.check(GOOD, beats=POOR, by=0.05, guess=0.13),
        scorer.check(GOOD, at_least=0.8, guess=TRUTH),
        scorer.check(POOR, beats=GOOD, guess=-0.13),
        scorer.check(GOOD, at_least=0.9, guess=TRUTH),
        scorer.check(GOOD, beats=GOOD, guess=0),
    ]
    assert list(map(bool, verdicts)) == [True] * 3 + [False] * 3
    assert cv.history()["passed"].tolist() == [verdict.passed for verdict in verdicts]
    assert all(verdict.guaranteed for verdict in verdicts)
    assert 0 < cv.status().bits < 0.5
    assert "Not confirmed" in str(verdicts[3])
    assert pickle.loads(pickle.dumps(verdicts[0])) == verdicts[0]


def test_a_check_that_defies_the_development_rows_is_dear():
    cv, scorer = study()
    assert not scorer.check(GOOD, at_least=0.9, guess=0.99)
    assert cv.status().bits > 4


def test_bad_arguments_cost_nothing():
    cv, scorer = study()
    for call, message in [
        (lambda: scorer.check(GOOD), "either beats"),
        (lambda: scorer.check(GOOD, beats=POOR, at_least=0.5), "either beats"),
        (lambda: scorer.check(GOOD, at_least=0.5, by=0.1), "either beats"),
        (lambda: scorer.check(GOOD, at_least=85), "outside the range"),
        (lambda: scorer.certify(GOOD, guess=85), "range of the score"),
        (lambda: scorer.certify(GOOD, guess=np.nan), "guess must be finite"),
        (lambda: scorer.ask(GOOD, guess="high"), "guess must be a number"),
        (lambda: scorer.certify(GOOD, final="no"), "True or False"),
        (lambda: scorer.certify(GOOD, label=3), "label must be text"),
    ]:
        with pytest.raises(InvalidParameterError, match=message):
            call()
    assert len(cv.history()["kind"]) == 0


def test_ask_returns_a_right_guess_and_corrects_a_wrong_one():
    cv, scorer = study(tolerance=0.02, reserve=0)
    exact = GOOD.score(*HELD)
    assert scorer.ask(GOOD, exact + 0.01, label="<b>") == exact + 0.01
    assert scorer.ask(lambda X: (X[:, 1] > 0).astype(int), 0.6, trusted=True) == pytest.approx(
        exact, abs=0.02
    )
    assert scorer.ask(GOOD) == pytest.approx(exact, abs=0.02)
    history = cv.history()
    assert history["wrong"].tolist()[:2] == [False, True]
    assert (history["label"][0], history["holdout_size"][0]) == ("<b>", 3000)
    assert ((history["low"] < TRUTH) & (history["high"] > TRUTH) & history["guaranteed"]).all()


def test_the_intervals_of_right_guesses_do_not_grow():
    cv, scorer = study()
    for _ in range(60):
        scorer.ask(GOOD, TRUTH)
    widths = cv.history()["high"] - cv.history()["low"]
    assert widths[-1] < 1.005 * widths[0]


class Counting(Vote):
    seen = set()  # noqa: RUF012

    def predict(self, X):
        Counting.seen.update(X[X[:, 0] >= 10_000, 0])
        return super().predict(X)


@pytest.mark.parametrize(
    ("reserve", "tolerance", "n_seen"),
    [
        ("auto", "auto", 1500),
        ("auto", 0.1, 1500),
        (0.5, 0.1, 1500),
        (0.2, "auto", 2400),
        (0, "auto", 3000),
    ],
)
def test_a_search_sees_only_the_checked_rows(reserve, tolerance, n_seen):
    Counting.seen.clear()
    cv, scorer = study(reserve=reserve, tolerance=tolerance)
    cross_val_score(Counting(SIGNAL), *DEVELOPMENT, cv=cv, scoring=scorer)
    assert len(Counting.seen) == n_seen


@pytest.mark.parametrize(("reserve", "ruined"), [(0.5, False), (0, True)])
def test_no_search_can_ruin_a_holdout_with_a_reserve(reserve, ruined):
    cv, scorer = study(reserve=reserve, tolerance=1e-4, max_wrong=None)
    tree_search(cv, scorer, range(1, 5)).fit(*DEVELOPMENT)
    certificate = scorer.certify(GOOD, guess=TRUTH)
    assert cv.status().n_wrong > 15
    assert certificate.low < TRUTH < certificate.high
    assert (over_once(certificate, GOOD) > 2.3) == ruined
    assert ("reserve" in certificate.method) != ruined


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_model_that_fails_again_costs_nothing_more(n_jobs):
    y = DEVELOPMENT[1][:400]
    colours = pd.DataFrame({"colour": np.where(y, "red", "blue")})
    held = pd.DataFrame({"colour": ["ultraviolet", "red", "blue"]}), [0, 1, 0]
    cv = splitter()
    rows, scorer = cv.seal(colours, y, holdout=held), GuessAndCheckScorer(cv)
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    grid = {
        "logisticregression__C": [1, 2, 3],
        "onehotencoder__handle_unknown": ["error", "ignore"],
    }
    search = GridSearchCV(model, grid, cv=cv, scoring=scorer, n_jobs=n_jobs).fit(*rows)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False] * 3
    assert np.isnan(cv.history()["answer"]).sum() == 1

    with pytest.raises(HoldoutScoringError, match="was charged"):
        scorer.certify(model.fit(*rows))
    status = cv.status()
    for again in (
        lambda: scorer.certify(model, final=True),
        lambda: scorer.check(model, at_least=0),
    ):
        with pytest.raises(HoldoutScoringError, match="nothing was charged"):
            again()
    assert cv.status() == status
    cv.seal(colours, y, holdout=held)
    with pytest.raises(HoldoutScoringError, match="was charged"):
        scorer.certify(model)


def test_changing_a_scorers_parameter_takes_effect_or_is_refused():
    _, scorer = study()
    scorer.scoring = "recall"
    certificate, positive = scorer.certify(GOOD, final=True), HELD[1] == 1
    assert (certificate.metric, certificate.score) == (
        "recall",
        GOOD.predict(HELD[0])[positive].mean(),
    )
    with pytest.raises(InvalidParameterError, match="tolerance"):
        scorer.tolerance = -1
    assert scorer.tolerance == "auto"
    _, clipped = study("neg_mean_absolute_error", loss_range=np.array([0.0, 2.0]))
    assert "loss_range=array" in repr(clipped)


def test_scoring_sealed_rows_in_one_thread_does_not_silence_a_leak_in_another():
    scoring, warned = threading.Event(), threading.Event()

    def waits(X):
        if X[0, 0] >= 10_000:
            scoring.set()
            warned.wait(30)
        return GOOD.predict(X)

    thread = threading.Thread(target=study()[1].ask, args=[waits])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        thread.start()
        assert scoring.wait(30)
        PrivateMarginalsTransformer(random_state=0, domain=[0, 1]).fit(
            (DEVELOPMENT[0][:, 1:] > 0).astype(int)
        )
        warned.set()
        thread.join()
    assert PrivacyLeakWarning in [each.category for each in caught]
