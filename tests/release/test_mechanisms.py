"""Mechanisms and their accounts that a release stored open whole, and go on."""

import pytest

from skholdout import mechanisms
from tests.release import work

QUERY = mechanisms.CountingQuery(work.first_is_set)


def test_an_account_continues(committed):
    accountant = mechanisms.Accountant(work.questions(0), ledger=committed.ledger, name="questions")
    shown = committed.shown["questions"]
    assert accountant.status().n_wrong == shown["n_wrong"]
    answer = mechanisms.GuessAndCheck(accountant, tolerance=0.1).ask(QUERY, 0.05)
    assert answer.low < 0.5 < answer.high
    assert accountant.status().n_wrong == shown["n_wrong"] + 1
    assert accountant.history()["answer"][0] == committed.shown["answer"][0]


def test_a_reusable_holdout_keeps_its_split(committed):
    holdout = mechanisms.ReusableHoldout(
        work.questions(1), ledger=committed.ledger, name="reusable"
    )
    assert holdout.train[:, 0].tolist() == committed.shown["reusable_train"]
    holdout.ask(QUERY)
    assert holdout.status().n_queries == committed.shown["reusable"]["n_queries"] + 1


@pytest.mark.parametrize(
    "name",
    [
        "AboveThreshold",
        "GuessAndCheck",
        "Ladder",
        "MedianOracle",
        "OneWrongGuess",
        "ReusableHoldout",
        "TruncatedEstimator",
    ],
)
def test_a_mechanism_charges_the_same_account(committed, name):
    mechanism = committed.load(name)
    assert isinstance(mechanism, getattr(mechanisms, name))
    before = committed.shown["reusable" if name == "ReusableHoldout" else "questions"]
    answer = mechanism.ask(QUERY, *([0.5] if "Guess" in name else []))
    assert answer.low <= 0.5 <= answer.high
    assert mechanism.accountant.status().n_queries == before["n_queries"] + 1


def test_an_accountant_answers_stored_queries(committed):
    accountant = committed.load("Accountant")
    assert accountant.n_rows == 101
    for query in committed.load("queries"):
        answer = mechanisms.GuessAndCheck(accountant, tolerance=0.3).ask(query, 0.5)
        assert (answer.value, answer.wrong) == (0.5, False)
    assert accountant.status().n_queries == committed.shown["questions"]["n_queries"] + 3


def test_an_answer_opens(committed):
    answer = committed.load("answer")
    assert isinstance(answer, mechanisms.Answer)
    assert [answer.value, answer.low, answer.high] == committed.shown["answer"]
