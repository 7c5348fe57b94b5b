import copy
import os
import pickle
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from skholdout.exceptions import LedgerError
from skholdout.ledger import MemoryLedger, _address, open_ledger, redact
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
        ("host=127.0.0.1 user=team", "keywords"),
        ("user=team host=127.0.0.1", "keywords"),
        ("service=ledgers", "keywords"),
        ("host=/var/run/postgresql", "keywords"),
        (Path("user=team host=127.0.0.1").absolute(), "keywords"),
        ("Server=db;Database=ledgers;Pwd=tulip", "keywords"),
        ("jdbc:postgresql://localhost/db?user=me&password=tulip", "scheme 'jdbc'"),
        ("jdbc:postgresql:db", "scheme 'jdbc'"),
        ("pgsql:host=localhost;password=tulip", "scheme 'pgsql'"),
        ("'postgresql://me:tulip@localhost/db'", "scheme 'postgresql'"),
        ("DATABASE_URL=postgresql://me:tulip@localhost/db", "server's address"),
        (Path("postgresql://me:tulip@localhost/db").absolute(), "as a string"),
        ("postgresql//me:tulip@localhost/db", "server's address"),
        ("me:tulip@localhost", "server's address"),
        ("localhost:5432", "server's address"),
        ("postgresql://localhost/db;user=me;password=tulip", "would not look"),
        ("postgresql://localhost/db?pwd=tulip", "would not look"),
        ("study.db\n", "white space"),
        (3, "got int"),
    ],
)
def test_other_addresses_are_refused_without_being_quoted(address, reason):
    with pytest.raises((TypeError, ValueError), match=reason) as caught:
        open_ledger(address)
    assert "tulip" not in str(caught.value)


@pytest.mark.parametrize("name", ["user=team/a.db", "./host=a.db", "run 3: me@home.db", "k=5.db"])
def test_an_odd_file_name_is_a_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "user=team").mkdir()
    open_counter(open_ledger(name))
    assert (tmp_path / name).is_file()


@pytest.mark.parametrize("cleaned", ["*/*.db", "*", "."])
def test_a_cleaned_temporary_folder_ends_old_ledgers_only(cleaned, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(_address, "_temporary_folders", {})
    old = open_ledger(None)
    uid = open_counter(old)
    for path in [tmp_path] if cleaned == "." else list(tmp_path.glob(cleaned)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    new = open_ledger(None)
    assert count(new, open_counter(new)) == {"number": 1}
    for call in (lambda: count(old, uid), lambda: open_counter(old)):
        with pytest.raises(LedgerError, match="temporary folder is cleaned"):
            call()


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
        ("h:1/db?user=a@b&pass%77ord=t@p&x=%3D", "h:1/db?user=a@b", "t@p"),
        (
            "me:tulip@h/db?api_key=tulip&options=-capp.key%3Dtulip%20-crole%3Da",
            "me@h/db?options=-crole%3Da",
            "tulip",
        ),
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
