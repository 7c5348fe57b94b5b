"""What every ledger promises."""

import copy
import math
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest

from skholdout.exceptions import LedgerError, SearchAborted
from skholdout.ledger import Charge
from tests.ledger.counting import assert_counted, count, open_counter


def test_an_account_is_created_once(ledger):
    first = ledger.open_account("holdout", "a", {"seed": 1}, {"bits": 0})
    assert (first.kind, first.name, first.n_entries) == ("holdout", "a", 0)
    assert (first.identity, first.state) == ({"seed": 1}, {"bits": 0})
    assert ledger.open_account("holdout", "a", {"seed": 2}, {"bits": 9}) == first
    assert ledger.read(first.uid) == first
    assert "seed" not in repr(first)


def test_accounts_are_separate_and_listed_oldest_first(ledger):
    labels = [("z", "b"), ("a", "b"), ("z", "B"), ("z", "")]
    uids = [ledger.open_account(*label, {}, {"count": 0}).uid for label in labels]
    count(ledger, uids[0], key="shared")
    assert [(account.kind, account.name) for account in ledger.accounts()] == labels
    assert [account.n_entries for account in ledger.accounts()] == [1, 0, 0, 0]
    assert ledger.entries(uids[1]) == []
    assert ledger.find(uids[1], "shared") is None


def test_a_charge_may_hold_any_number_of_entries(ledger):
    uid = open_counter(ledger)
    batches = [[{"i": 0}, {"i": 1}], [], [{"i": 2}]]
    for batch in batches:
        assert ledger.charge(uid, lambda _, new=batch: Charge({"last": new}, new)) == batch
        assert ledger.read(uid).state == {"last": batch}
    assert ledger.entries(uid) == [{"i": 0}, {"i": 1}, {"i": 2}]
    assert ledger.read(uid).n_entries == 3


@pytest.mark.parametrize("entries", [[], [{"a": 1}, {"a": 2}]])
def test_a_key_is_charged_once(ledger, entries):
    uid = open_counter(ledger)
    assert ledger.find(uid, "k") is None
    assert ledger.charge(uid, lambda _: Charge({}, entries), "k") == entries
    assert ledger.charge(uid, lambda _: pytest.fail("decided again"), "k") == entries
    assert ledger.find(uid, "k") == ledger.entries(uid) == entries


def test_values_round_trip_exactly(ledger):
    record = {
        "floats": [0.1 + 0.2, 5e-324, 1.7976931348623157e308, -0.0, 1.0],
        "integer": 10**40,
        "text": "\0 \ud800 é 😀 '); --",
        "nested": {"none": None, "flag": True},
    }
    uid = ledger.open_account("k", "n", record, {}).uid
    (returned,) = ledger.charge(uid, lambda _: Charge(record, [record]))
    account = ledger.read(uid)
    for stored in (returned, account.identity, account.state, *ledger.entries(uid)):
        assert repr(stored) == repr(record)


def test_numpy_scalars_come_back_as_python_values(ledger):
    entry = count(ledger, open_counter(ledger), values=(np.int64(3), np.float32(0.5), np.True_))
    assert repr(entry["values"]) == "[3, 0.5, True]"


@pytest.mark.parametrize("value", [math.nan, math.inf, b"bytes"])
def test_a_value_that_is_not_json_writes_nothing(ledger, value):
    uid = open_counter(ledger)
    for charge in (Charge({"count": value}, [{}]), Charge({"count": 1}, [{"a": value}])):
        with pytest.raises(LedgerError, match="only JSON with finite numbers"):
            ledger.charge(uid, lambda _, charge=charge: charge)
    assert_counted(ledger, uid, 0)


def test_names_and_keys_stay_text(ledger):
    for text in ("'; DROP TABLE skholdout_accounts; --", "%s ? %(a)s \\", "😀" * 500):
        account = ledger.open_account("counter", text, {}, {"count": 0})
        assert ledger.read(account.uid).name == text
        assert [count(ledger, account.uid, key=text)] == ledger.find(account.uid, text)


def test_a_label_that_some_ledger_cannot_store_is_refused_by_all(ledger):
    uid = open_counter(ledger)
    for label in ("a\0b", "\ud800", "x" * 501, 7):
        with pytest.raises(LedgerError, match="name must be valid text"):
            open_counter(ledger, label)
        with pytest.raises(LedgerError, match="key must be valid text"):
            count(ledger, uid, key=label)


def test_an_error_in_decide_passes_unchanged_and_writes_nothing(ledger):
    uid = open_counter(ledger)
    for kind in (OSError, sqlite3.OperationalError, psycopg.OperationalError, SearchAborted):
        error = kind("mine")

        def decide(account, error=error):
            account.state["count"] = 99
            raise error

        with pytest.raises(kind) as caught:
            ledger.charge(uid, decide, "k")
        assert caught.value is error
    count(ledger, uid, "k")
    assert_counted(ledger, uid, 1)


def test_returned_records_are_copies(ledger):
    uid = open_counter(ledger)
    count(ledger, uid, "k")["number"] = 99
    ledger.find(uid, "k")[0]["number"] = 99
    ledger.entries(uid)[0]["number"] = 99
    ledger.read(uid).state["count"] = 99
    assert_counted(ledger, uid, 1)


def test_an_unknown_account_is_an_error(ledger):
    open_counter(ledger)
    calls = [ledger.read, ledger.entries, lambda u: ledger.find(u, "k"), lambda u: count(ledger, u)]
    for call in calls:
        with pytest.raises(LedgerError, match="not in this ledger"):
            call("0" * 32)
    assert len(ledger.accounts()) == 1


def test_a_deep_copy_shares_the_accounts(ledger):
    uid = open_counter(ledger)
    count(copy.deepcopy(ledger), uid)
    assert_counted(ledger, uid, 1)


def test_threads_take_turns(ledger):
    def slowly(account):
        time.sleep(0.001)
        number = account.state["count"] + 1
        return Charge({"count": number}, [{"number": number}])

    def work(task):
        ledger.charge(open_counter(ledger), slowly, key=str(task // 2))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))
    assert_counted(ledger, open_counter(ledger), 20)
