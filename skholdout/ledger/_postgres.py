"""A ledger in a PostgreSQL database."""

import re
import time
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from skholdout.exceptions import LedgerError
from skholdout.ledger import _schema
from skholdout.ledger._passwords import redact, remembered_secrets
from skholdout.ledger._protocol import MissingLedgerError
from skholdout.ledger._session import POOL, Session
from skholdout.ledger._sql import Access, SQLLedger, T

RETRY_SECONDS = 30.0
LOCK_WAIT_SECONDS = 60.0

_CREATION_LOCK = int.from_bytes(b"skho")
_CONNECTION_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "skholdout",
    "keepalives_idle": "30",
    "tcp_user_timeout": "60000",
}
_PASSWORD_REMEDY = (
    "A password in the URL stays in the process that was given it. Give workers theirs through "
    "the PGPASSWORD environment variable or a ~/.pgpass file."
)
_UNWRITABLE = "Use the primary server, and a role that may create and write the ledger's tables."
_NO_SUCH_TABLE = "42P01"
_REMEDIES = {
    "25006": _UNWRITABLE,
    "3F000": "Create the schema that the URL's search_path names.",
    "42501": _UNWRITABLE,
    _NO_SUCH_TABLE: "There is no ledger here, or its tables were dropped. Check the URL.",
    "53100": "Free some disk space on the server and try again.",
    "55P03": "Another process has kept the account locked. End that process and try again.",
}
_DEADLOCK_OR_CONFLICT = ("40001", "40P01")

_urls_reached: set[str] = set()


class _Interrupted(LedgerError):
    """A fault that may pass, such as a restart of the server."""


def _import_psycopg() -> ModuleType:
    try:
        import psycopg
    except ImportError as error:
        raise LedgerError(
            "A PostgreSQL ledger needs psycopg: pip install 'skholdout[postgres]'."
        ) from error
    return psycopg


class _PostgresSession:
    """The driver's exceptions can hold the password, so none is chained to ours."""

    def __init__(self, url: str, description: str) -> None:
        psycopg = _import_psycopg()
        self._driver_error = psycopg.Error
        self._description = description
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
            parameters = _CONNECTION_DEFAULTS | given | remembered_secrets(url)
            parameters["client_encoding"] = "utf8"
            self._connection = psycopg.connect(autocommit=True, **parameters)
        except (psycopg.Error, UnicodeError) as error:
            failure = self._explain_refusal(error, isinstance(error, psycopg.OperationalError))
        else:
            _urls_reached.add(url)
            return
        raise failure

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            cursor = self._connection.execute(
                statement.replace("?", "%s"), parameters or None, prepare=False
            )
            return cursor.fetchall() if cursor.rownumber is not None else []
        except self._driver_error as error:
            reason = error.diag.message_primary or str(error)
            if self._connection.closed or error.sqlstate in _DEADLOCK_OR_CONFLICT:
                failure: LedgerError = _Interrupted(self._message(reason))
            else:
                remedy = _REMEDIES.get(error.sqlstate, "See the server's log.")
                kind = MissingLedgerError if error.sqlstate == _NO_SUCH_TABLE else LedgerError
                failure = kind(f"{self._message(reason)} {remedy}")
        raise failure

    def close(self) -> None:
        self._connection.close()

    def _explain_refusal(self, error: Exception, url_is_valid: bool) -> LedgerError:
        # libpq gives no error code for a failed connection, only text.
        message = self._message(str(error))
        if re.search("authentication|no password|pg_hba", str(error)):
            return LedgerError(f"{message} {_PASSWORD_REMEDY}")
        if not url_is_valid or re.search("does not exist|permission denied for", str(error)):
            return LedgerError(f"{message} Check the URL; the database and role must exist.")
        return _Interrupted(message)

    def _message(self, reason: str) -> str:
        reason = " ".join(reason.split()).rstrip(".")
        return f"Cannot use the ledger ({self._description}): {reason}."


class PostgresLedger(SQLLedger):
    """A ledger shared by many machines.

    Parameters
    ----------
    url : str
        A libpq URL. A password in it is kept by this process, never by the object.
    """

    _ROW_LOCK = " FOR UPDATE"
    durable = True

    def __init__(self, url: str) -> None:
        self.url = redact(url)

    @property
    def description(self) -> str:
        return f"PostgreSQL database {self.url}"

    def _transact(self, access: Access, work: Callable[[Session], T]) -> T:
        # Only a ledger known to exist is worth waiting for: a mistyped URL should fail at once.
        patient = access in ("read", "write") or self.url in _urls_reached
        deadline, pause = None, 0.01
        while True:
            try:
                return self._attempt(access, work)
            except _Interrupted as error:
                reason = str(error)
            deadline = deadline or time.monotonic() + RETRY_SECONDS
            if not patient or time.monotonic() > deadline:
                raise LedgerError(f"{reason} Check that the server is running and can be reached.")
            time.sleep(pause)
            pause = min(2 * pause, 1.0)

    def _attempt(self, access: Access, work: Callable[[Session], T]) -> T:
        with POOL.borrow(self, lambda: _PostgresSession(self.url, self.description)) as session:
            # Stated for each transaction, so that no default of the server or a pooler weakens it.
            # The last setting frees the account if a worker's machine dies while holding it.
            wait = round(1000 * LOCK_WAIT_SECONDS)
            session.execute(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
                f"SET LOCAL lock_timeout = {wait}; "
                "SET LOCAL idle_in_transaction_session_timeout = '30s'"
            )
            if access == "create":
                self._create_or_migrate(session)
            _schema.require_current(session, self.description)
            result = work(session)
            session.execute("COMMIT")
            return result

    def _create_or_migrate(self, session: Session) -> None:
        session.execute(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
        exists = session.execute(
            "SELECT 1 FROM pg_catalog.pg_tables "
            "WHERE tablename = 'skholdout_version' AND schemaname = ANY (current_schemas(false))"
        )
        _schema.migrate(session, _schema.stored_version(session, self.description) if exists else 0)
