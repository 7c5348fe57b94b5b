"""From format 1 to the latest, with the first release's own code on the other side."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from skholdout.ledger import open_ledger
from tests.ledger.counting import count, open_counter, tamper
from tests.ledger.postgres_server import run_sql

START = """
import sys
from skholdout.ledger import open_ledger
from tests.ledger.counting import count, open_counter
ledger = open_ledger(sys.argv[1])
count(ledger, open_counter(ledger))
"""
GO_ON = """
import sys
from skholdout.exceptions import LedgerError
from skholdout.ledger import open_ledger
from tests.ledger.counting import count, open_counter
ledger = open_ledger(sys.argv[1])
for call in (lambda: count(ledger, sys.argv[2]), lambda: open_counter(ledger)):
    try:
        call()
    except LedgerError as error:
        print(error)
"""


def version_of(ledger):
    return tamper(ledger, "SELECT version FROM skholdout_version")[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("write", [count, lambda ledger, _: open_counter(ledger)])
def test_writing_upgrades_and_the_first_release_then_refuses(address, run_release, write):
    run_release("-c", START, address)
    ledger = open_ledger(address)
    (account,) = ledger.accounts()
    assert ledger.read(account.uid) == account
    assert ledger.entries(account.uid) == [{"number": 1}]
    assert ledger.find(account.uid, "key") is None
    assert version_of(ledger) == 1

    write(ledger, account.uid)
    assert version_of(ledger) == 3
    before = ledger.read(account.uid)
    assert run_release("-c", GO_ON, address, account.uid).count("Upgrade skholdout.") == 2
    assert ledger.read(account.uid) == before


def test_an_upgrade_waits_for_those_who_saw_the_old_version(postgres_address):
    ledger = open_ledger(postgres_address)
    uid = open_counter(ledger)
    run_sql(postgres_address, "UPDATE skholdout_version SET version = 1")
    waiting = (
        "SELECT 1 FROM pg_locks WHERE relation = 'skholdout_version'::regclass AND NOT granted"
    )
    with ThreadPoolExecutor() as pool, psycopg.connect(postgres_address) as old:
        old.execute("SELECT version FROM skholdout_version")  # as its every charge begins
        upgrade = pool.submit(count, ledger, uid)
        while not upgrade.done() and not old.execute(waiting).fetchall():
            time.sleep(0.01)
        old.execute("""UPDATE skholdout_accounts SET state = '{"count": 41}'""")
    assert upgrade.result() == {"number": 42}
