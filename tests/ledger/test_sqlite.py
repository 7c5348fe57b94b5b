"""What can happen to a file."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from skholdout.exceptions import LedgerError
from skholdout.ledger import Charge, open_ledger
from skholdout.ledger._sqlite import file_uri
from tests.ledger.counting import assert_counted, count, in_processes, open_counter
from tests.ledger.private_disk import require_private_disks, with_private_disk

NOBODY = 65534


@pytest.fixture
def used(tmp_path):
    """A ledger with three charges and an open connection, its account, and its file."""
    path = tmp_path / "study.db"
    ledger = open_ledger(path)
    uid = open_counter(ledger)
    for _ in range(3):
        count(ledger, uid, padding="x" * 3000)
    return ledger, uid, path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_file_alone_holds_every_committed_charge(used):
    _, uid, path = used
    assert list(contents(path.parent)) == ["study.db"]
    assert_counted(open_ledger(shutil.copy(path, path.with_name("copy.db"))), uid, 3)


def test_a_deleted_file_is_an_error_and_is_not_made_again(used):
    ledger, uid, path = used
    path.unlink()
    with pytest.raises(LedgerError, match=r"does not exist here.*PostgreSQL"):
        count(ledger, uid)
    assert contents(path.parent) == {}


def test_a_file_replaced_by_another_ledger_is_an_error(used):
    ledger, uid, path = used
    other = open_ledger(path.with_name("other.db"))
    open_counter(other)
    os.replace(other.path, path)
    with pytest.raises(LedgerError, match="deleted or replaced"):
        count(ledger, uid)


@pytest.mark.parametrize("restore", [os.replace, shutil.copyfile])
def test_a_file_replaced_by_an_older_copy_is_an_error(used, restore):
    ledger, uid, path = used
    backup = shutil.copy(path, path.with_name("backup.db"))
    count(ledger, uid)
    restore(backup, path)
    with pytest.raises(LedgerError, match="gone back in time"):
        count(ledger, uid)


def test_a_file_deleted_during_a_charge_returns_no_answer(used):
    ledger, uid, path = used

    def decide(account):
        path.unlink()
        return Charge(account.state, [{}])

    with pytest.raises(LedgerError, match="Cannot use the ledger"):
        ledger.charge(uid, decide)


@pytest.mark.parametrize("kept", [0, 1, 50, 4096, 10_000, -4096, -1])
def test_a_truncated_file_is_refused_untouched(used, kept):
    ledger, uid, path = used
    path.write_bytes(path.read_bytes()[:kept])
    before = contents(path.parent)
    for call in (lambda: count(ledger, uid), lambda: open_counter(ledger), ledger.accounts):
        with pytest.raises(LedgerError, match=r"damaged|truncated"):
            call()
    assert contents(path.parent) == before


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_another_applications_database_is_refused_untouched(tmp_path, journal_mode):
    path = tmp_path / "theirs.db"

    def crash_with_the_log_unmerged(_):
        global left_open
        left_open = sqlite3.connect(path, isolation_level=None)
        left_open.executescript(f"PRAGMA journal_mode = {journal_mode}; CREATE TABLE theirs (a)")

    in_processes(crash_with_the_log_unmerged)
    before = contents(tmp_path)
    assert ("theirs.db-wal" in before) == (journal_mode == "wal")
    with pytest.raises(LedgerError, match="not a skholdout ledger"):
        open_counter(open_ledger(path))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("stays_open", [False, True])
def test_a_ledger_that_another_tool_gave_a_log_goes_on(used, stays_open):
    ledger, uid, path = used
    with closing(sqlite3.connect(path, isolation_level=None)) as tool:
        tool.executescript("PRAGMA journal_mode = wal; CREATE TABLE notes AS SELECT zeroblob(9000)")
        if not stays_open:
            tool.close()
        assert open_counter(ledger) == uid
        for _ in range(3):
            count(ledger, uid, padding="x" * 3000)
        # Another process copies, since closing a file drops all of this one's locks on it.
        subprocess.run(["cp", path, path.with_name("copy.db")], check=True)
        assert_counted(open_ledger(path.with_name("copy.db")), uid, 6)
    in_processes(lambda _: [count(ledger, uid) for _ in range(10)], 3)
    assert_counted(ledger, uid, 36)


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_a_ledger_restored_from_an_sql_dump_goes_on(used, journal_mode):
    _, uid, path = used
    restored = open_ledger(path.with_name("restored.db"))
    with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(restored.path)) as new:
        new.executescript(f"PRAGMA journal_mode = {journal_mode};" + "\n".join(old.iterdump()))
        assert open_counter(restored) == uid
        count(restored, uid)
    assert_counted(restored, uid, 4)


def test_paths_that_cannot_hold_a_ledger(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n" * 500)
    (tmp_path / "gone.db-journal").write_text("left by a crash")
    before = contents(tmp_path)
    for name, reason in {
        "table.csv": "not a ledger",
        "table.csv/study.db": "Not a directory",
        "missing/study.db": "folder does not exist",
        "gone.db": "gone.db-journal is still there",
        ".": "not a file",
    }.items():
        with pytest.raises(LedgerError, match=reason):
            open_counter(open_ledger(tmp_path / name))
    assert contents(tmp_path) == before


def test_a_name_with_url_characters_is_a_plain_file(tmp_path):
    name = "a b?mode=memory#%41é.db"
    open_counter(open_ledger(tmp_path / name))
    assert list(contents(tmp_path)) == [name]


def test_a_file_system_without_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    ledger = open_ledger(tmp_path / "study.db")
    assert count(ledger, open_counter(ledger)) == {"number": 1}
    assert list(contents(tmp_path)) == ["study.db"]


@pytest.mark.parametrize(("name", "mode"), [("study.db", 0o444), (".", 0o555)])
def test_a_read_only_ledger_can_be_read_but_not_charged(name, mode):
    def as_ordinary_user(_):
        if os.geteuid() == 0:
            os.setuid(NOBODY)  # Permissions do not bind root.
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            ledger = open_ledger(Path(folder, "study.db"))
            uid = open_counter(ledger)
            count(ledger, uid)
            Path(folder, name).chmod(mode)
            errors = []
            for call in (lambda: count(ledger, uid), lambda: open_counter(ledger)):
                try:
                    call()
                except LedgerError as error:
                    errors.append(str(error))
            assert_counted(ledger, uid, 1)
            Path(folder, name).chmod(0o755)
            count(ledger, uid)
            assert_counted(ledger, uid, 2)
        return errors

    (errors,) = in_processes(as_ordinary_user)
    assert ["Make the file and its folder writable" in error for error in errors] == [True, True]


FILL_THE_DISK = """
import pathlib, sys
from skholdout.exceptions import LedgerError
from skholdout.ledger import open_ledger
from tests.ledger.counting import assert_counted, count, open_counter

folder = pathlib.Path(sys.argv[1])
(folder / "ballast").write_bytes(bytes(64_000))
ledger = open_ledger(folder / "study.db")
uid = open_counter(ledger)
try:
    while True:
        returned = count(ledger, uid, padding="x" * 500)["number"]
except LedgerError as error:
    print(error)
assert_counted(ledger, uid, returned)
try:
    open_counter(open_ledger(folder / "second.db"))
except LedgerError as error:
    print(error)
assert sorted(path.name for path in folder.iterdir()) == ["ballast", "study.db"]
(folder / "ballast").unlink()
count(ledger, uid)
assert_counted(ledger, uid, returned + 1)
"""


def test_a_full_disk_loses_nothing(tmp_path, pytestconfig):
    require_private_disks()
    command = with_private_disk(tmp_path, "160k", [sys.executable, "-c", FILL_THE_DISK, tmp_path])
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("disk is full. Free some disk space") == 2


def test_a_windows_share_is_a_path_and_no_host():
    assert file_uri(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert file_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"
