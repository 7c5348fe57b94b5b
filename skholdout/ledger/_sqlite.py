"""A ledger in one SQLite file.

It uses a rollback journal, not a write-ahead log. A committed charge is then in the file itself,
whereas a log that is lost, or left out of a copy, takes the latest charges with it in silence.
Where another tool has turned the log on, it is left on, and merged after every charge.
"""

import os
import re
import secrets
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path, PurePath
from typing import Any

from skholdout.exceptions import LedgerError
from skholdout.ledger import _schema
from skholdout.ledger._protocol import MissingLedgerError
from skholdout.ledger._session import POOL, Session
from skholdout.ledger._sql import Access, SQLLedger, T

APPLICATION_ID = int.from_bytes(b"skho")
LOCK_WAIT_SECONDS = 60.0

# An SQL dump keeps the tables, but not the application's id.
_IS_OURS = (
    f"SELECT application_id = {APPLICATION_ID} OR EXISTS "
    "(SELECT 1 FROM sqlite_master WHERE name = 'skholdout_version') FROM pragma_application_id"
)

_DAMAGED = "The file is damaged or truncated. Restore it from a copy."
_UNWRITABLE = "Make the file and its folder writable, or choose another path."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process has kept it locked. End that process and try again.",
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,  # a table or a column is missing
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


def file_uri(path: PurePath) -> str:
    """SQLite takes no host, so a Windows share's name goes into the path."""
    return re.sub("^file://(?=[^/])", "file:////", path.as_uri())


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class _SQLiteSession:
    reusable = True
    version = 0

    def __init__(self, path: Path, description: str, *, synced: bool) -> None:
        self._description = description
        try:
            # mode=rw never creates the file. Waiting in short spells lets Ctrl-C through, and
            # keeps SQLite's growing back-off from starving a worker.
            self._connection = sqlite3.connect(
                f"{file_uri(path)}?mode=rw",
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
            self.execute("PRAGMA secure_delete = ON")  # of what a migration drops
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
        remedy = _REMEDIES.get(_primary_code(error), "")
        message = f"Cannot use the ledger ({self._description}): {error}. {remedy}"
        return LedgerError(message.rstrip())


class SQLiteLedger(SQLLedger):
    """A ledger shared by the processes of one machine.

    Parameters
    ----------
    path : str or path-like
        The file. It is made by the first ``open_account``; its folder must exist.
    durable : bool, default=True
        False marks a temporary file, which only ``create`` makes, so that it never starts afresh.
        Its commits survive a killed worker, but are not synced.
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
            if access == "create" and self.durable:
                self.create()
            writes = access in ("write", "create")
            file = self._file_identity()
            with POOL.borrow((self, file), self._connect) as session:
                session.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                version = _schema.stored_version(session, self.description)
                has_log = session.pragma("journal_mode") == "wal"
                # With a log, even an idle connection holds locks, which a fork would confuse.
                session.reusable = not has_log
                if not has_log:
                    self._require_whole(session)
                if access == "create":
                    self._require_writable()
                if writes:
                    _schema.migrate(session, version)
                result = work(session)
                session.execute("COMMIT")
                if writes and has_log:
                    session.pragma("wal_checkpoint(FULL)")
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
            closing(sqlite3.connect(f"{file_uri(path)}?mode=ro&immutable=1", uri=True)) as peek,
        ):
            if not _log_has_ledger(path):
                self._require_ours(peek.execute(_IS_OURS).fetchone()[0])
        session = _SQLiteSession(path, self.description, synced=self.durable)
        try:
            self._require_ours(session.execute(_IS_OURS)[0][0])
        except BaseException:
            session.close()
            raise
        return session

    def _require_ours(self, is_ours: bool) -> None:
        if not is_ours:
            raise self._error(
                "the file is damaged or another application's. It is not a skholdout ledger, and "
                "was left untouched. Choose another path."
            )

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

    def create(self) -> None:
        """Make the file if it is missing: in one step, so that an empty file is a damaged one."""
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
            else "It goes when the process that made it ends, or when the temporary folder is "
            "cleaned: to keep a ledger, give it a path."
        )
        return self._error(
            f"the file does not exist here. {cause} Workers on other machines cannot see a "
            "SQLite file: give them a PostgreSQL ledger (ledger='postgresql://...').",
            MissingLedgerError,
        )

    def _error(self, reason: str, kind: type[LedgerError] = LedgerError) -> LedgerError:
        return kind(f"Cannot use the ledger ({self.description}): {reason}")


def _log_has_ledger(path: Path) -> bool:
    """Whether the tables stand in a write-ahead log, as they do while a dump is being restored."""
    with suppress(OSError), open(f"{path.resolve()}-wal", "rb") as log:
        return b"skholdout_version" in log.read(1 << 20)
    return False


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
