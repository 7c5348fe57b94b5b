"""What every ledger offers: accounts with a running state and an append-only list of entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from skholdout.exceptions import LedgerError

Record = dict[str, Any]
"""A JSON object. Floats round-trip exactly, and must be finite."""


class MissingLedgerError(LedgerError):
    """There is no store at the address: it was never created, or it is gone."""


@dataclass(frozen=True)
class Account:
    """One account, as last committed.

    ``uid`` is drawn when the account is created, so a ledger that was deleted or swapped is an
    error and never a second, empty account. ``identity`` never changes; it may hold fingerprints
    and is never shown.
    """

    uid: str
    kind: str
    name: str
    identity: Record = field(repr=False)
    state: Record
    n_entries: int


@dataclass(frozen=True)
class Charge:
    """The new state of an account and the entries that explain it."""

    state: Record
    entries: Sequence[Record]


@runtime_checkable
class Ledger(Protocol):
    """A store of accounts. It pickles as its address; any fault is a ``LedgerError``."""

    @property
    def description(self) -> str:
        """Where the ledger is, in words that are safe to show."""

    @property
    def durable(self) -> bool:
        """Whether the accounts outlive this process."""

    def open_account(self, kind: str, name: str, identity: Record, state: Record) -> Account:
        """Return the account ``(kind, name)``, created with this identity and state if new.

        This is the only call that may create the store. The caller compares identities.
        """

    def accounts(self) -> list[Account]:
        """Return all accounts, oldest first."""

    def read(self, uid: str) -> Account:
        """Return an existing account."""

    def charge(
        self, uid: str, decide: Callable[[Account], Charge], key: str | None = None
    ) -> list[Record]:
        """Lock the account, commit what ``decide`` returns, and return the new entries.

        ``decide`` must be quick and free of side effects, since a retry calls it again. If it
        raises, nothing is written and the exception propagates unchanged. If a charge was
        already committed under ``key``, its entries are returned and ``decide`` is not called.
        """

    def find(self, uid: str, key: str) -> list[Record] | None:
        """Return the entries committed under ``key``, if any."""

    def entries(self, uid: str) -> list[Record]:
        """Return all entries of an account, in the order of their commits."""
