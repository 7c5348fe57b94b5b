"""Contention, limits and kills at full size, on both durable ledgers.

Run as ``python -m benchmarks.ledger_stress``. It starts a PostgreSQL server of its own, and stops
with an AssertionError if a charge is lost or doubled, or a limit is overshot.
"""

import tempfile
from pathlib import Path

from benchmarks._harness import report
from skholdout.ledger import open_ledger
from tests.ledger.limits import check_max_wrong, check_privacy_budget
from tests.ledger.postgres_server import PostgresServer
from tests.ledger.stress import check_contention, check_kills

N_PROCESSES = 8
N_EACH = 1250
LIMIT = 5000
N_KILLS = 200


def stress(label: str, address: str | Path) -> None:
    ledger, attempts = open_ledger(address), N_PROCESSES * N_EACH
    n_charges = check_contention(ledger, N_PROCESSES, N_EACH)
    print(f"{label}: charges recorded exactly once, of {attempts:,}: {n_charges:,}", flush=True)
    n_answers = check_max_wrong(address, N_PROCESSES, N_EACH, LIMIT)
    report(f"{label}: wrong guesses answered, of {attempts:,}", n_answers, at_most=LIMIT)
    n_fits = check_privacy_budget(address, N_PROCESSES, N_EACH, LIMIT)
    report(f"{label}: fits let in, of {attempts:,}", n_fits, at_most=LIMIT)
    n_returned, n_unheard = check_kills(ledger, N_KILLS)
    report(f"{label}: answers returned across {N_KILLS} kills, all in the ledger", n_returned)
    report(f"{label}: answers recorded but never returned", n_unheard, at_most=N_KILLS)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        stress("SQLite", Path(folder, "study.db"))
        stress("PostgreSQL", server.url)


if __name__ == "__main__":
    main()
