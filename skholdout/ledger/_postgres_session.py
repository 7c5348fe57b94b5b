"""A connection to PostgreSQL, and what each of its faults means."""

import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from skholdout.exceptions import LedgerError
from skholdout.ledger._passwords import remembered_secrets
from skholdout.ledger._protocol import MissingLedgerError

_CONNECTION_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "skholdout",
    "keepalives_idle": "30",
    "tcp_user_timeout": "60000",
}

# libpq gives no error code for a failed connection, only text. The first pattern that fits gives
# the remedy, and says whether the fault may pass.
_REFUSALS = (
    (
        "startup parameter|does not support command-line options",
        "A connection pooler refused it. Connect to the server itself, or take it out of the URL "
        "and set it on the role, as in ALTER ROLE ... SET search_path.",
        False,
    ),
    (
        "too many (clients|connections)|connection slots|no more connections",
        "Use fewer workers, or raise the limit on connections.",
        True,
    ),
    (
        "password|authentication",
        "A password in the URL stays in the process that was given it. Give workers theirs "
        "through the PGPASSWORD environment variable or a ~/.pgpass file.",
        False,
    ),
    ("pg_hba", "Check the URL's role and sslmode against the server's pg_hba.conf.", False),
    (
        "support SSL|SSL required|certificate|SSL error|SSL negotiation|sslmode",
        "Make the URL's sslmode and certificates agree with the server's.",
        False,
    ),
    (
        "does not exist|permission denied for|no such (database|user)|not permitted to log in",
        "Check the URL; the database and role must exist, and the role may connect.",
        False,
    ),
    ("invalid .*value|unrecognized|invalid command-line|invalid port", "Check the URL.", False),
    ("host name|resolve host", "Check the host's name.", True),
    (
        "Connection refused|timeout expired|timed out|No such file|No route|unreachable",
        "Check that the server is running and can be reached.",
        True,
    ),
)

_NO_SUCH_TABLE = "42P01"
_DEADLOCK_OR_CONFLICT = ("40001", "40P01")
_UNWRITABLE = "Use the primary server, and a role that may create and write the ledger's tables."
_REMEDIES = {
    "25006": _UNWRITABLE,
    "3F000": "Create the schema that the URL's search_path names, and let the role use it.",
    "42501": _UNWRITABLE,
    _NO_SUCH_TABLE: "The ledger's tables were dropped or moved. Restore them.",
    "53100": "Free some disk space on the server and try again.",
    "55P03": "Another process has kept the account locked. End that process and try again.",
}


class PassingFault(LedgerError):
    """A fault that is worth waiting out, such as a restart of the server."""


def _import_psycopg() -> ModuleType:
    try:
        import psycopg
    except ImportError as error:
        raise LedgerError(
            "A PostgreSQL ledger needs psycopg: pip install 'skholdout[postgres]'."
        ) from error
    return psycopg


class PostgresSession:
    """The driver's exceptions can hold the password, so none is chained to ours."""

    reusable = True
    version = 0
    schema: str | None = None
    """Where the ledger was found, quoted for SQL."""

    def __init__(self, url: str, description: str) -> None:
        psycopg = _import_psycopg()
        self._driver_error = psycopg.Error
        self._description = description
        try:
            self.parameters = psycopg.conninfo.conninfo_to_dict(url)
            parameters = _CONNECTION_DEFAULTS | self.parameters | remembered_secrets(url)
            parameters["client_encoding"] = "utf8"
            self._connection = psycopg.connect(autocommit=True, **parameters)
        except psycopg.OperationalError as error:
            failure = self._explain_refusal(str(error))
        except (psycopg.Error, UnicodeError) as error:
            failure = self.fault(str(error), "Check the URL.")
        else:
            return
        raise failure

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            cursor = self._connection.execute(
                statement.replace("?", "%s") if parameters else statement,
                parameters or None,
                prepare=False,
            )
            return cursor.fetchall() if cursor.rownumber is not None else []
        except self._driver_error as error:
            reason = error.diag.message_primary or str(error)
            if self._connection.closed or error.sqlstate in _DEADLOCK_OR_CONFLICT:
                failure = self.fault(reason, kind=PassingFault)
            else:
                kind = MissingLedgerError if error.sqlstate == _NO_SUCH_TABLE else LedgerError
                failure = self.fault(reason, _REMEDIES.get(error.sqlstate, ""), kind)
        raise failure

    def close(self) -> None:
        self._connection.close()

    def fault(
        self, reason: str, remedy: str = "", kind: type[LedgerError] = LedgerError
    ) -> LedgerError:
        reason = " ".join(reason.split()).rstrip(".")
        return kind(f"Cannot use the ledger ({self._description}): {reason}. {remedy}".rstrip())

    def _explain_refusal(self, reason: str) -> LedgerError:
        without_names = re.sub("\"[^\"]*\"|'[^']*'", "", reason)
        for pattern, remedy, may_pass in _REFUSALS:
            if re.search(pattern, without_names):
                return self.fault(reason, remedy, PassingFault if may_pass else LedgerError)
        return self.fault(reason, kind=PassingFault)
