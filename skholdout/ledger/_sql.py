"""The ledger's operations in SQL, shared by SQLite and PostgreSQL."""

import secrets
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

from skholdout._pickling import StablePickle
from skholdout.exceptions import LedgerError
from skholdout.ledger._protocol import Account, Charge, Record
from skholdout.ledger._records import check_label, decode, decode_all, encode, unknown_account
from skholdout.ledger._schema import is_outdated
from skholdout.ledger._session import Session
from skholdout.ledger._upgrades import upgraded_account, upgraded_entry

T = TypeVar("T")
Access = Literal["list", "read", "write", "create"]
"""What a transaction does. Reading and writing concern an account that is known to exist."""

_SELECT_ACCOUNTS = (
    "SELECT id, n_charges, uid, kind, name, identity, state, n_entries FROM skholdout_accounts"
)

# The most charges that this process has seen, by ledger and account. A store cannot tell that it
# was swapped for an older copy of itself, but a process that saw the newer one can.
_charges_seen: dict[tuple[str, str], int] = {}


class _AccountRow(NamedTuple):
    id: int
    n_charges: int
    account: Account

    @classmethod
    def parse(cls, session: Session, row: Sequence[Any]) -> "_AccountRow":
        id_, n_charges, uid, kind, name, identity, state, n_entries = row
        account = Account(uid, kind, name, decode(identity, dict), decode(state, dict), n_entries)
        is_old = is_outdated(session.version)
        return cls(id_, n_charges, upgraded_account(account) if is_old else account)


class SQLLedger(StablePickle, ABC):
    """A ledger in a database. An instance holds its address and nothing else."""

    _ROW_LOCK: ClassVar[str]

    @property
    @abstractmethod
    def description(self) -> str:
        """Where the ledger is, in words that are safe to show."""

    @abstractmethod
    def _transact(self, access: Access, work: Callable[[Session], T]) -> T:
        """Run ``work`` in a transaction, and commit. Writing first migrates an older ledger.

        ``work`` may be run again after a fault, even one that hid a successful commit.
        Transactions with ``"create"`` access exclude each other.
        """

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.description}>"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.description)

    def open_account(self, kind: str, name: str, identity: Record, state: Record) -> Account:
        check_label("account's kind", kind)
        check_label("account's name", name)
        new = (uuid.uuid4().hex, kind, name, encode(identity), encode(state))

        def work(session: Session) -> Account:
            found = session.execute(
                "SELECT uid FROM skholdout_accounts WHERE kind = ? AND name = ?", (kind, name)
            )
            if not found:
                session.execute(
                    "INSERT INTO skholdout_accounts "
                    "SELECT COALESCE(MAX(id), 0) + 1, ?, ?, ?, ?, ?, 0, 0 FROM skholdout_accounts",
                    new,
                )
            return self._row(session, found[0][0] if found else new[0], lock=True).account

        return self._transact("create", work)

    def accounts(self) -> list[Account]:
        query = f"{_SELECT_ACCOUNTS} ORDER BY id"
        return self._transact(
            "list", lambda s: [_AccountRow.parse(s, row).account for row in s.execute(query)]
        )

    def read(self, uid: str) -> Account:
        return self._transact("read", lambda session: self._row(session, uid).account)

    def charge(
        self, uid: str, decide: Callable[[Account], Charge], key: str | None = None
    ) -> list[Record]:
        if key is not None:
            check_label("key", key)
        token = secrets.randbits(63)
        first_number: int | None = None

        def work(session: Session) -> tuple[str, int]:
            nonlocal first_number
            row = self._row(session, uid, lock=True)
            earlier = None if key is None else _entries_under(session, row.id, key)
            if earlier is None and first_number is not None:
                # An earlier attempt may have committed unheard. It held the lock that we now
                # hold, so its outcome is settled.
                earlier = _entries_with_token(session, row.id, first_number, token)
            if earlier is not None:
                return earlier, row.n_charges
            charge = decide(row.account)
            number, entries = row.n_charges + 1, encode(list(charge.entries))
            first_number = first_number or number
            session.execute(
                "UPDATE skholdout_accounts SET state = ?, n_entries = ?, n_charges = ? "
                "WHERE id = ?",
                (encode(charge.state), row.account.n_entries + len(charge.entries), number, row.id),
            )
            session.execute(
                "INSERT INTO skholdout_charges VALUES (?, ?, ?, ?, ?)",
                (row.id, number, token, key, entries),
            )
            return entries, number

        entries, n_charges = self._transact("write", work)
        self._remember(uid, n_charges)
        return decode(entries, list)

    def find(self, uid: str, key: str) -> list[Record] | None:
        check_label("key", key)

        def work(session: Session) -> list[Record] | None:
            entries = _entries_under(session, self._row(session, uid).id, key)
            return None if entries is None else _current(decode(entries, list), session.version)

        return self._transact("read", work)

    def entries(self, uid: str) -> list[Record]:
        def work(session: Session) -> tuple[_AccountRow, int, list[Any]]:
            row = self._row(session, uid)
            return (
                row,
                session.version,
                session.execute(
                    "SELECT entries FROM skholdout_charges WHERE account = ? AND number <= ? "
                    "ORDER BY number",
                    (row.id, row.n_charges),
                ),
            )

        row, version, charges = self._transact("read", work)
        entries = _current(decode_all(text for (text,) in charges), version)
        if len(entries) != row.account.n_entries:
            raise LedgerError(
                f"The ledger ({self.description}) is damaged: an account of "
                f"{row.account.n_entries} entries holds {len(entries)}. Restore it from a copy."
            )
        return entries

    def _row(self, session: Session, uid: str, *, lock: bool = False) -> _AccountRow:
        seen = _charges_seen.get((self.description, uid), 0)
        rows = session.execute(
            f"{_SELECT_ACCOUNTS} WHERE uid = ?{self._ROW_LOCK if lock else ''}", (uid,)
        )
        if not rows:
            raise unknown_account(self.description)
        row = _AccountRow.parse(session, rows[0])
        if row.n_charges < seen:
            raise LedgerError(
                f"The ledger ({self.description}) has gone back in time: an account that had "
                f"{seen} charges now has {row.n_charges}, so its guarantees would be false. "
                "It was probably replaced by an older copy. Put the newest copy back."
            )
        self._remember(uid, row.n_charges)
        return row

    def _remember(self, uid: str, n_charges: int) -> None:
        # A race between threads can only lower the mark, which never raises a false alarm.
        account = (self.description, uid)
        _charges_seen[account] = max(n_charges, _charges_seen.get(account, 0))


def _current(entries: list[Record], version: int) -> list[Record]:
    return list(map(upgraded_entry, entries)) if is_outdated(version) else entries


def _entries_under(session: Session, account: int, key: str) -> str | None:
    rows = session.execute(
        "SELECT entries FROM skholdout_charges WHERE account = ? AND key = ?", (account, key)
    )
    return rows[0][0] if rows else None


def _entries_with_token(session: Session, account: int, since: int, token: int) -> str | None:
    rows = session.execute(
        "SELECT entries FROM skholdout_charges WHERE account = ? AND number >= ? AND token = ?",
        (account, since, token),
    )
    return rows[0][0] if rows else None
