"""Stores of accounts, in memory, SQLite or PostgreSQL. Internal: not part of the public API."""

from skholdout.ledger._address import open_ledger
from skholdout.ledger._memory import MemoryLedger
from skholdout.ledger._passwords import redact
from skholdout.ledger._postgres import PostgresLedger
from skholdout.ledger._protocol import Account, Charge, Ledger, MissingLedgerError, Record
from skholdout.ledger._sqlite import SQLiteLedger

__all__ = [
    "Account",
    "Charge",
    "Ledger",
    "MemoryLedger",
    "MissingLedgerError",
    "PostgresLedger",
    "Record",
    "SQLiteLedger",
    "open_ledger",
    "redact",
]
