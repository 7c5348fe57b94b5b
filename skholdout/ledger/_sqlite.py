"""A ledger in one SQLite file.

It uses a rollback journal, not a write-ahead log. A committed charge is then in the file itself,
whereas a log that is lost, or left out of a copy, takes the latest charges with it in silence.
"""

import os
import secrets
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from skholdout.exceptions import LedgerError
from skholdout.ledger import _schema
from skholdout.ledger._protocol import MissingLedgerError
from skholdout.ledger._session import POOL, Session
from skholdout.ledger._sql import Access, SQLLedger, T

APPLICATION_ID = int.from_bytes(b"skho")
LOCK_WAIT_SECONDS = 60.0

_DAMAGED = "The file is damaged or truncated. Restore it from a copy."
_UNWRITABLE = "Make the file and its folder writable, or choose another path."
_FOREIGN = "It is not a skholdout ledger, and was left untouched. Choose another path."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process has kept it locked. End that process and try again.",
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check that the disk has free space and is working.",
    sqlite3.SQLITE_NOTADB: "It is damaged or not a ledger. Restore it, or choose another path.",
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
}

# SQLite tracks file locks per process, so a child forked during a transaction would find the
# file locked for ever. Transactions and forks therefore take turns.
_TURN = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_TURN.acquire, after_in_parent=_TURN.release, after_in_child=_TURN.release
    )


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class _SQLiteSession:
    def __init__(self, path: Path, description: str, *, synced: bool) -> None:
        self._description = description
        try:
            # mode=rw never creates the file. Waiting in short spells lets Ctrl-C through, and
            # keeps SQLite's growing back-off from starving a worker.
            self._connection = sqlite3.connect(
                f"{path.as_uri()}?mode=rw",
                uri=True,
                timeout=0.02,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise self._explain(error) from error
        try:
            # EXTRA also syncs the journal's removal, which is the moment of commit.
            self.execute(f"PRAGMA synchronous = {'EXTRA' if synced else 'OFF'}")
            self.execute(f"PRAGMA fullfsync = {int(synced)}")
        except BaseException:
            self.close()
            raise

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                return self._connection.execute(statement, parameters).fetchall()
            except sqlite3.Error as error:
                if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._explain(error) from error

    def pragma(self, name: str) -> Any:
        return self.execute(f"PRAGMA {name}")[0][0]

    def close(self) -> None:
        # A traceback can keep a statement alive, and with it the locks of a closed connection.
        with suppress(sqlite3.Error):
            self._connection.rollback()
        self._connection.close()

    def _explain(self, error: sqlite3.Error) -> LedgerError:
        remedy = _REMEDIES.get(_primary_code(error), _DAMAGED)
        return LedgerError(f"Cannot use the ledger ({self._description}): {error}. {remedy}")


class SQLiteLedger(SQLLedger):
    """A ledger shared by the processes of one machine.

    Parameters
    ----------
    path : str or path-like
        The file. It is made by the first ``open_account``; its folder must exist.
    durable : bool, default=True
        False marks a temporary file. Its commits survive a killed worker, but are not synced.
    """

    _ROW_LOCK = ""  # BEGIN IMMEDIATE has locked the whole file.

    def __init__(self, path: str | os.PathLike[str], *, durable: bool = True) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        self.durable = durable

    @property
    def description(self) -> str:
        return f"SQLite file {self.path}" if self.durable else "temporary SQLite file"

    def _transact(self, access: Access, work: Callable[[Session], T]) -> T:
        with _TURN:
            if access == "create":
                self._create_if_missing()
            file = self._file_identity()
            with POOL.borrow((self, file), self._connect) as session:
                session.execute("BEGIN" if access in ("list", "read") else "BEGIN IMMEDIATE")
                self._require_whole(session)
                if access == "create":
                    self._require_writable()
                    _schema.migrate(session, _schema.stored_version(session, self.description))
                _schema.require_current(session, self.description)
                result = work(session)
                session.execute("COMMIT")
                if self._file_identity()[:2] != file[:2]:
                    raise self._error("the file was replaced while in use. Put the original back.")
                return result

    def _file_identity(self) -> tuple[int, int, int]:
        """Tell apart the files that this path has named, so that no stale connection is used."""
        status = self._stat()
        return status.st_dev, status.st_ino, status.st_mode

    def _stat(self) -> os.stat_result:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            raise self._missing() from None
        except OSError as error:
            raise self._error(f"{error.strerror}. {_UNWRITABLE}") from error
        if not stat.S_ISREG(status.st_mode):
            raise self._error("the path is not a file. Give the path of a file, such as study.db.")
        if status.st_size == 0:
            raise self._error(
                "the file is empty, as a truncated ledger would be. Restore it from a copy or, "
                "to start a new ledger, give a path that does not exist yet."
            )
        return status

    def _connect(self) -> _SQLiteSession:
        # An ordinary connection would replay another application's journal or log. An immutable
        # one changes nothing, but may trip over a concurrent write: hence the second check.
        path = Path(self.path)
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as peek,
        ):
            self._require_ours(peek.execute("PRAGMA application_id").fetchone()[0])
        session = _SQLiteSession(path, self.description, synced=self.durable)
        try:
            self._require_ours(session.pragma("application_id"))
        except BaseException:
            session.close()
            raise
        return session

    def _require_ours(self, application_id: int) -> None:
        if application_id != APPLICATION_ID:
            raise self._error(f"the file is damaged or another application's. {_FOREIGN}")

    def _require_whole(self, session: _SQLiteSession) -> None:
        # SQLite pads a page that was cut short with zeros, and trusts the pages it has cached.
        size = session.pragma("page_count") * session.pragma("page_size")
        if self._stat().st_size < size:
            raise self._error(f"its end is missing. {_DAMAGED}")

    def _require_writable(self) -> None:
        # Opening an existing account writes nothing, and a fault is best found before a search.
        file = os.path.realpath(self.path)
        if not (os.access(file, os.W_OK) and os.access(os.path.dirname(file), os.W_OK)):
            raise self._error(f"it is read-only. {_UNWRITABLE}")

    def _create_if_missing(self) -> None:
        """Publish a finished file in one step, so that an empty file is always a damaged one."""
        if os.path.exists(self.path):
            return
        path = Path(os.path.realpath(self.path))
        if os.path.exists(f"{path}-journal") and not os.path.exists(path):
            raise self._error(
                f"the file is gone, but {path.name}-journal is still there. Put the file back "
                "or, to start a new ledger, delete the journal."
            )
        draft = path.with_name(f".skholdout-{secrets.token_hex(8)}")
        try:
            draft.touch(exist_ok=False)
            with closing(_SQLiteSession(draft, self.description, synced=self.durable)) as session:
                session.execute("BEGIN IMMEDIATE")
                session.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                _schema.migrate(session, 0)
                session.execute("COMMIT")
            with suppress(FileExistsError):
                _publish(draft, path)
        except FileNotFoundError:
            if not self.durable:
                raise self._missing() from None
            raise self._error(
                "its folder does not exist on this machine. Create it, or choose another path."
            ) from None
        except OSError as error:
            raise self._error(f"{error.strerror}. {_UNWRITABLE}") from error
        finally:
            with suppress(OSError):
                draft.unlink()

    def _missing(self) -> LedgerError:
        cause = (
            "It was moved, deleted or never created: check the path."
            if self.durable
            else "It goes when the process that made it ends: to keep a ledger, give it a path."
        )
        return self._error(
            f"the file does not exist here. {cause} Workers on other machines cannot see a "
            "SQLite file: give them a PostgreSQL ledger (ledger='postgresql://...').",
            MissingLedgerError,
        )

    def _error(self, reason: str, kind: type[LedgerError] = LedgerError) -> LedgerError:
        return kind(f"Cannot use the ledger ({self.description}): {reason}")


def _publish(draft: Path, path: Path) -> None:
    """Give the draft its name, or raise ``FileExistsError`` if another process was first."""
    try:
        os.link(draft, path)
    except OSError:
        # Some file systems have no hard links. A rival may then see half a file, and refuse it.
        with path.open("xb") as file:
            file.write(draft.read_bytes())
            file.flush()
            os.fsync(file.fileno())
