import copy
import os
import pickle
import stat
from pathlib import Path

import pytest

from skholdout.exceptions import LedgerError
from skholdout.ledger import MemoryLedger, open_ledger, redact
from skholdout.ledger._passwords import remembered_secrets
from tests.ledger.counting import assert_counted, count, in_processes, open_counter


def test_a_path_is_fixed_at_once_and_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    ledgers = [open_ledger(address) for address in ("a.db", Path("a.db"), "~/a.db")]
    monkeypatch.chdir("/")
    ledgers += [copy.deepcopy(ledgers[0]), pickle.loads(pickle.dumps(ledgers[0]))]
    assert {ledger.path for ledger in ledgers} == {str(tmp_path / "a.db")}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        (":memory:", "use None"),
        ("", "empty"),
        ("a\0b", "NUL"),
        ("sqlite:///a.db", "scheme 'sqlite'"),
        ("file:a.db", "scheme 'file'"),
        ("mysql://me:tulip@localhost/db", "scheme 'mysql'"),
        ("postgresql+psycopg://me:tulip@localhost/db", "starts with 'postgresql://'"),
        (Path("postgresql://me:tulip@localhost/db"), "as a string"),
        ("host=localhost password=tulip", "as a URL"),
        (3, "got int"),
    ],
)
def test_other_addresses_are_refused_without_being_quoted(address, reason):
    with pytest.raises((TypeError, ValueError), match=reason) as caught:
        open_ledger(address)
    assert "tulip" not in str(caught.value)


def test_a_temporary_ledger_is_new_private_and_outlives_workers():
    ledger = open_ledger(None)
    uid = open_counter(ledger)
    in_processes(lambda _: count(ledger, uid), 2)
    assert_counted(ledger, uid, 2)
    assert not ledger.durable
    assert stat.S_IMODE(Path(ledger.path).parent.stat().st_mode) == 0o700
    assert open_counter(open_ledger(None)) != uid


def test_a_temporary_ledger_goes_with_its_process_and_cannot_start_afresh():
    def use(_):
        ledger = open_ledger(None)
        open_counter(ledger)
        return ledger

    (ledger,) = in_processes(use)
    with pytest.raises(LedgerError, match="goes when the process that made it ends"):
        open_counter(ledger)
    assert not os.path.exists(os.path.dirname(ledger.path))


def test_a_memory_ledger_is_never_duplicated():
    ledger = MemoryLedger()
    uid = open_counter(ledger)
    assert open_ledger(ledger) is copy.copy(ledger) is copy.deepcopy(ledger) is ledger
    with pytest.raises(TypeError, match="second account"):
        pickle.dumps(ledger)
    with pytest.raises(LedgerError, match="forked process"):
        in_processes(lambda _: count(ledger, uid))


@pytest.mark.parametrize(
    ("given", "shown", "password"),
    [
        ("me:tulip@h:5432/db", "me@h:5432/db", "tulip"),
        ("me:t%40u%2Fl@h/db?sslmode=require", "me@h/db?sslmode=require", "t@u/l"),
        ("me:t@u/l:i#p@h/db", "me@h/db", "t@u/l:i#p"),
        ("me:tu?l=ip@h/db", "me@h/db", "tu?l=ip"),
        ("me:12?l=ip@h/db", "me@h/db", "12?l=ip"),
        ("me:tulip@[::1]:1,h:2/db", "me@[::1]:1,h:2/db", "tulip"),
        ("h/db?password=tu+lip", "h/db", "tu+lip"),
        ("h:1/db?user=a@b&pass%77ord=t@p&x=%3D", "h:1/db?user=a@b&x=%3D", "t@p"),
        ("h:1?password=t@p", "h:1", "t@p"),
        ("me:old@h/db?password=new&sslpassword=key", "me@h/db", "new"),
    ],
)
def test_redact_strips_and_remembers(given, shown, password):
    url = redact(f"postgresql://{given}")
    assert url == f"postgresql://{shown}"
    assert redact(url) is url
    assert remembered_secrets(url)["password"] == password


@pytest.mark.parametrize(
    "address", [None, "a:b@c.db", Path("a.db"), "postgres://me@h:1/db?user=a@b", MemoryLedger()]
)
def test_redact_returns_anything_else_as_it_is(address):
    assert redact(address) is address
