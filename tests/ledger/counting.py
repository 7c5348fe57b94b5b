"""The simplest account, a counter, and forked processes to charge it from."""

import multiprocessing
import sqlite3
from contextlib import closing

from skholdout.ledger import Charge, SQLiteLedger
from tests.ledger.postgres_server import run_sql

FORK = multiprocessing.get_context("fork")


def open_counter(ledger, name="counter"):
    return ledger.open_account("counter", name, {}, {"count": 0}).uid


def count(ledger, uid, key=None, **fields):
    """Add one to the counter, and return the entry."""

    def decide(account):
        number = account.state["count"] + 1
        return Charge({"count": number}, [{"number": number, **fields}])

    (entry,) = ledger.charge(uid, decide, key)
    return entry


def assert_counted(ledger, uid, total):
    account = ledger.read(uid)
    assert (account.state["count"], account.n_entries) == (total, total)
    assert [entry["number"] for entry in ledger.entries(uid)] == list(range(1, total + 1))


def tamper(ledger, statement):
    """Run SQL behind the ledger's back."""
    if not isinstance(ledger, SQLiteLedger):
        return run_sql(ledger.url, statement)
    with closing(sqlite3.connect(ledger.path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def in_processes(task, n_processes=1):
    """Start ``task(i)`` at the same moment in forked processes, and return the results."""
    start = FORK.Barrier(n_processes)

    def run(index, sender):
        start.wait()
        try:
            sender.send((task(index), None))
        except Exception as error:
            sender.send((None, error))

    running = []
    for index in range(n_processes):
        receiver, sender = FORK.Pipe(duplex=False)
        process = FORK.Process(target=run, args=(index, sender), daemon=True)
        process.start()
        sender.close()
        running.append((process, receiver))
    outcomes = [receiver.recv() for _, receiver in running]
    for process, _ in running:
        process.join()
    for _, error in outcomes:
        if error is not None:
            raise error
    return [result for result, _ in outcomes]
