"""A ledger in a PostgreSQL database."""

import time
from collections.abc import Callable

from skholdout.exceptions import LedgerError
from skholdout.ledger import _schema
from skholdout.ledger._passwords import redact
from skholdout.ledger._postgres_schemas import claim_new_ledger, find_schema
from skholdout.ledger._postgres_session import PassingFault, PostgresSession
from skholdout.ledger._protocol import MissingLedgerError
from skholdout.ledger._session import POOL, Session
from skholdout.ledger._sql import Access, SQLLedger, T

RETRY_SECONDS = 30.0
LOCK_WAIT_SECONDS = 60.0

_CREATION_LOCK = int.from_bytes(b"skho")

# Earlier formats left this table without the key that logical replication needs.
_ADD_KEY = """DO $$ BEGIN ALTER TABLE skholdout_version ADD PRIMARY KEY (version);
    EXCEPTION WHEN insufficient_privilege OR invalid_table_definition THEN NULL; END $$"""

_urls_reached: set[str] = set()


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
            except PassingFault as error:
                reason = str(error)
            deadline = deadline or time.monotonic() + RETRY_SECONDS
            if not patient or time.monotonic() > deadline:
                raise LedgerError(reason)
            time.sleep(pause)
            pause = min(2 * pause, 1.0)

    def _attempt(self, access: Access, work: Callable[[Session], T]) -> T:
        with POOL.borrow(self, lambda: PostgresSession(self.url, self.description)) as session:
            _urls_reached.add(self.url)
            outdated = _schema.is_outdated(self._begin(session, access, exclusive=False))
            if outdated and access in ("write", "create"):
                # Two writers that each kept the version table while asking for all of it would
                # deadlock, so start again.
                session.execute("ROLLBACK")
                version = self._begin(session, access, exclusive=True)
                session.execute(_ADD_KEY)
                _schema.migrate(session, version)
            result = work(session)
            session.execute("COMMIT")
            return result

    def _begin(self, session: PostgresSession, access: Access, *, exclusive: bool) -> int:
        """Start a transaction in the ledger's schema, and return the ledger's version."""
        # Stated for each transaction, so that no default of the server or a pooler weakens it.
        # The last setting frees the account if a worker's machine dies while holding it.
        begin = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
            f"SET LOCAL lock_timeout = {round(1000 * LOCK_WAIT_SECONDS)}; "
            "SET LOCAL idle_in_transaction_session_timeout = '30s'"
        )
        if access == "create":
            begin += f"; SELECT pg_advisory_xact_lock({_CREATION_LOCK})"
        if session.schema is not None and access in ("read", "write"):
            session.execute(f"{begin}; SET LOCAL search_path = {session.schema}")
        else:
            session.execute(begin)
            self._enter_schema(session, may_create=access == "create")
        if exclusive:
            # Every transaction reads this table first. So this waits for those that saw the old
            # version, and none of them can charge an account after it has been converted.
            session.execute("LOCK TABLE skholdout_version IN ACCESS EXCLUSIVE MODE")
        return _schema.stored_version(session, self.description)

    def _enter_schema(self, session: PostgresSession, *, may_create: bool) -> None:
        session.schema = find_schema(session)
        if session.schema is not None:
            session.execute(f"SET LOCAL search_path = {session.schema}")
        elif may_create:
            _schema.migrate(session, 0)
            claim_new_ledger(session)
        else:
            raise session.fault("there is no ledger here", "Check the URL.", MissingLedgerError)
