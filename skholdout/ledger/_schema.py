"""The tables of a ledger, and the ordered migrations that make them."""

from skholdout.exceptions import LedgerError
from skholdout.ledger._protocol import Account
from skholdout.ledger._records import decode, encode
from skholdout.ledger._session import Session
from skholdout.ledger._upgrades import upgraded_account, upgraded_entry

_RECORDS_VERSION = 3

# Step i takes a ledger from version i to version i + 1. A released step keeps its meaning.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE skholdout_version (version INTEGER PRIMARY KEY)",
        "INSERT INTO skholdout_version VALUES (0)",
        """CREATE TABLE skholdout_accounts (
            id INTEGER PRIMARY KEY,
            uid TEXT NOT NULL UNIQUE,
            kind TEXT NOT NULL,
            name TEXT NOT NULL,
            identity TEXT NOT NULL,
            state TEXT NOT NULL,
            n_entries BIGINT NOT NULL,
            n_charges BIGINT NOT NULL,
            UNIQUE (kind, name)
        )""",
        """CREATE TABLE skholdout_charges (
            account INTEGER NOT NULL,
            number BIGINT NOT NULL,
            token BIGINT NOT NULL,
            key TEXT,
            entries TEXT NOT NULL,
            PRIMARY KEY (account, number)
        )""",
        """CREATE UNIQUE INDEX skholdout_charges_by_key
            ON skholdout_charges (account, key) WHERE key IS NOT NULL""",
    ),
    # The tables stay. Records change their meaning, so the first release must stop charging them.
    (),
    # Nor does this step change them. The records are rewritten, by ``_rewrite_records``.
    (),
)


def stored_version(session: Session, description: str) -> int:
    """Return the ledger's version, refusing one that this code does not know."""
    rows = session.execute("SELECT version FROM skholdout_version")
    if len(rows) != 1 or not isinstance(rows[0][0], int) or rows[0][0] < 1:
        raise LedgerError(
            f"The ledger ({description}) is damaged: it has no version. Restore it from a copy."
        )
    version = session.version = int(rows[0][0])
    if version > len(MIGRATIONS):
        raise LedgerError(
            f"The ledger ({description}) has format version {version}, which is newer than this "
            f"skholdout knows (version {len(MIGRATIONS)}). Upgrade skholdout."
        )
    return version


def is_outdated(version: int) -> bool:
    """Whether a ledger must be migrated before it is written, and converted as it is read."""
    return version < len(MIGRATIONS)


def migrate(session: Session, version: int) -> None:
    """Apply the steps after ``version``, within the caller's transaction."""
    if 0 < version < _RECORDS_VERSION:
        _rewrite_records(session)
    for reached, statements in enumerate(MIGRATIONS[version:], start=version + 1):
        for statement in statements:
            session.execute(statement)
        session.execute("UPDATE skholdout_version SET version = ?", (reached,))
        session.version = reached


def _rewrite_records(session: Session) -> None:
    query = "SELECT uid, kind, name, identity, state, n_entries FROM skholdout_accounts"
    for uid, kind, name, identity, state, n_entries in session.execute(query):
        old = Account(uid, kind, name, decode(identity, dict), decode(state, dict), n_entries)
        new = upgraded_account(old)
        session.execute(
            "UPDATE skholdout_accounts SET identity = ?, state = ? WHERE uid = ?",
            (encode(new.identity), encode(new.state), uid),
        )
    query = "SELECT account, number, entries FROM skholdout_charges"
    for account, number, entries in session.execute(query):
        if (text := encode(list(map(upgraded_entry, decode(entries, list))))) != entries:
            session.execute(
                "UPDATE skholdout_charges SET entries = ? WHERE account = ? AND number = ?",
                (text, account, number),
            )
