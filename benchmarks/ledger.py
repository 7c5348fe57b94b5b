"""The cost of a charge, beside a bare commit and as the ledger grows.

Run as ``python -m benchmarks.ledger``. It starts a PostgreSQL server of its own.
"""

import json
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import psycopg

from benchmarks._harness import report
from skholdout.ledger import open_ledger
from tests.ledger.counting import count, open_counter, tamper
from tests.ledger.postgres_server import PostgresServer, private_schema

N_TIMED = 1000
FIELDS = {"metric": "accuracy", "guess": 0.8512345678, "tolerance": 0.0123456789, "symbol": 0}
ENTRIES = json.dumps([{"number": 1, **FIELDS}])
SAME_SPEED = 1.1


def median_milliseconds(tasks: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Tasks take turns in short bursts, so that a busy disk slows them alike."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(N_TIMED // 10):
        for name, task in tasks.items():
            for _ in range(10):
                start = time.perf_counter()
                task()
                times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(seconds) for name, seconds in times.items()}


def charger(address: str | Path | None, n_entries: int = 0) -> Callable[[], object]:
    """Return a charge to an account that holds this many, written in bulk as one row each."""
    ledger = open_ledger(address)
    uid = open_counter(ledger)
    if n_entries:
        tamper(
            ledger,
            "WITH RECURSIVE numbers (n) AS "
            f"(SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {n_entries}) "
            f"INSERT INTO skholdout_charges SELECT 1, n, n, NULL, '{ENTRIES}' FROM numbers",
        )
        tamper(
            ledger,
            f"UPDATE skholdout_accounts SET n_entries = {n_entries}, n_charges = {n_entries}, "
            f"state = '{json.dumps({'count': n_entries})}'",
        )
    return lambda: count(ledger, uid, **FIELDS)


def bare_sqlite(path: Path, journal_mode: str) -> Callable[[], object]:
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(
        f"PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = FULL; CREATE TABLE t (a TEXT)"
    )
    return lambda: connection.execute("INSERT INTO t VALUES (?)", (ENTRIES,))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        PostgresServer() as server,
        private_schema(server.url) as empty,
        private_schema(server.url) as large,
        private_schema(server.url) as huge,
        closing(psycopg.connect(server.url, autocommit=True)) as connection,
    ):
        folder = Path(name)
        connection.execute("CREATE TABLE t (a TEXT)")
        tasks = {
            "bare SQLite": bare_sqlite(folder / "bare.db", "DELETE"),
            "bare SQLite, write-ahead log": bare_sqlite(folder / "wal.db", "WAL"),
            "bare PostgreSQL": lambda: connection.execute("INSERT INTO t VALUES (%s)", (ENTRIES,)),
            "temporary ledger": charger(None),
            "SQLite": charger(folder / "empty.db"),
            "SQLite at 100,000": charger(folder / "large.db", 100_000),
            "SQLite at 1,000,000": charger(folder / "huge.db", 1_000_000),
            "PostgreSQL": charger(empty),
            "PostgreSQL at 100,000": charger(large, 100_000),
            "PostgreSQL at 1,000,000": charger(huge, 1_000_000),
        }
        connection.execute("CHECKPOINT")
        cost = median_milliseconds(tasks)

    for label, milliseconds in cost.items():
        report(f"{label}, ms", milliseconds)
    for kind in ("SQLite", "PostgreSQL"):
        for label in (kind, f"{kind} at 100,000"):
            report(f"{label} / bare SQLite", cost[label] / cost["bare SQLite"], at_most=2)
        for label in (f"{kind} at 100,000", f"{kind} at 1,000,000"):
            report(f"{label} / empty", cost[label] / cost[kind], at_most=SAME_SPEED)


if __name__ == "__main__":
    main()
