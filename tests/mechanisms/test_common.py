"""What must hold of every mechanism on an accountant."""

import copy
import functools
import pickle
import traceback
import warnings

import numpy as np
import pytest

from skholdout.exceptions import HoldoutScoringError
from skholdout.mechanisms import Accountant, CountingQuery, GuessAndCheck, StatisticalQuery
from tests.mechanisms.cases import CASES

pytestmark = pytest.mark.parametrize("build", CASES.values(), ids=CASES)

ROWS = np.arange(3000) % 3
IS_ZERO = CountingQuery(lambda rows: rows == 0)
IS_SET = CountingQuery(functools.partial(np.equal, 1))


def is_holdout(rows):
    return len(rows) == len(ROWS)


def test_an_answer_has_an_interval_and_is_recorded(build):
    mechanism, ask = build(ROWS)
    answer = ask(IS_ZERO)
    assert type(answer.low) is float
    assert 0 <= answer.low < 1 / 3 < answer.high < 1
    assert not answer.guaranteed
    assert "ledger=" in answer.reason
    history = mechanism.history()
    recorded = [history[name].tolist() for name in ("answer", "low", "high", "wrong")]
    assert recorded == [[answer.value], [answer.low], [answer.high], [answer.wrong]]
    assert mechanism.status().n_queries == 1
    assert history["bits"][0] == mechanism.status().bits > 0
    assert repr(mechanism).startswith(history["mechanism"][0] + "(<3000 holdout rows>")


def test_a_vector_gets_the_answers_and_the_price_of_its_members(build):
    columns = np.array([[0.5, 0.5, 0.5], [0.9, 0.1, 0.0], [0.0, 0.1, 0.0]]).T
    rows = np.repeat([0, 1, 2], [1000, 1200, 800])
    columns[:, 0] = 0.45
    together, ask_together = build(rows)
    apart, ask_apart = build(rows)
    vector = ask_together(StatisticalQuery(columns.__getitem__), 3)
    members = [ask_apart(StatisticalQuery(column.__getitem__)) for column in columns.T]
    assert vector.value == pytest.approx([member.value for member in members])
    assert together.status().bits == pytest.approx(apart.status().bits)


def test_holdouts_with_the_same_symbols_look_the_same(build, monkeypatch):
    monkeypatch.setattr("skholdout._holdout._account._now", lambda: "2026-01-01T00:00:00+00:00")

    def everything_seen(rows):
        mechanism, ask = build(rows)
        seen = [ask(CountingQuery(lambda rows: np.arange(len(rows)) % 5 < 2)), ask(IS_ZERO)]
        account = mechanism.accountant._holdout.account
        entries = [{**entry, "time": None} for entry in account.entries()]
        return repr([seen, mechanism, mechanism.accountant, account.state(), entries])

    other = np.where(ROWS == 2, 1, ROWS)[::-1].copy()
    if "step=None" not in repr(build(ROWS)[0]):
        other[np.flatnonzero(other == 0)[:5]] = 1
    assert everything_seen(ROWS) == everything_seen(other)
    assert everything_seen(ROWS * 0) != everything_seen(ROWS * 0 + 1)


def raises_quoting_a_row(rows):
    warnings.warn(f"secret {rows[0]}", stacklevel=1)
    raise ValueError(f"secret {rows[0]}")


def test_all_failures_look_the_same_and_are_charged(build):
    faults = [
        raises_quoting_a_row,
        lambda rows: np.where(rows == 2, np.nan, 0.0),
        lambda rows: rows[rows > 0] / 2,
        lambda rows: np.ones((len(rows), 1 + rows[1])),
        lambda rows: np.char.add("secret ", rows.astype(str)),
        lambda rows: np.ma.masked_equal(rows / 2, 1),
        lambda rows: rows.sort(),
    ]
    seen = set()
    for fault in faults:
        mechanism, ask = build(ROWS)
        query = StatisticalQuery(lambda rows, f=fault: f(rows) if is_holdout(rows) else rows / 2)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with pytest.raises(HoldoutScoringError) as error:
                ask(query)
        assert not caught
        assert error.value.__context__ is None
        status = mechanism.status()
        assert (status.n_queries, status.n_wrong) == (1, 1)
        assert status.bits >= 5
        assert mechanism.history()["failed"].tolist() == [True]
        seen.add(("".join(traceback.format_exception(error.value)), status))
    assert len(seen) == 1
    assert "secret" not in seen.pop()[0]


def test_a_failure_in_a_vector_keeps_the_answers_before_it(build):
    mechanism, ask = build(ROWS)

    def third_fails(rows):
        return np.tile([0.4, 0.4, np.nan if is_holdout(rows) else 0.4, 0.4], (len(rows), 1))

    with pytest.raises(HoldoutScoringError) as error:
        ask(StatisticalQuery(third_fails), 4)
    assert len(error.value.answers.value) == 2
    assert mechanism.history()["failed"].tolist() == [False, False, True]


def test_one_wild_row_moves_a_statistical_query_by_one_row(build):
    def answer_with(wild):
        def values(rows):
            return np.where(is_holdout(rows) & (np.arange(len(rows)) == 0), wild, rows / 3)

        return build(ROWS)[1](StatisticalQuery(values))

    assert answer_with(1e12) == answer_with(np.inf) == answer_with(1.0)


def test_copies_share_the_account(build):
    mechanism, _ = build(ROWS)
    assert copy.copy(mechanism) is copy.deepcopy(mechanism) is mechanism
    with pytest.raises(TypeError, match="second account"):
        pickle.dumps(mechanism)


def test_a_pickle_charges_the_same_ledger(build, tmp_path):
    mechanism, ask = build(Accountant(ROWS, ledger=tmp_path / "ledger.db"))
    ask(IS_ZERO)
    stored = pickle.dumps([mechanism, IS_SET])
    assert b"skholdout.mechanisms._" not in stored
    restored, query = pickle.loads(stored)
    restored.ask(query, *[0.4] * isinstance(restored, GuessAndCheck))
    assert restored.status() == mechanism.status()
    assert mechanism.status().n_queries == 2
