"""What can happen to a server, and to the connection to it."""

import pickle
import select
import socket
import socketserver
import sys
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

from skholdout.exceptions import LedgerError
from skholdout.ledger import Charge, _passwords, _postgres, open_ledger
from tests.ledger.counting import assert_counted, count, in_processes, open_counter
from tests.ledger.postgres_server import PASSWORD_ROLE, run_sql
from tests.ledger.private_disk import require_private_disks


@contextmanager
def relay(port, cuts):
    """Forward connections to a local port. At each COMMIT, ``cuts.pop()`` may end the line."""

    def forward(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is client and b"COMMIT\0" in data and cuts:
                    delivered, meanwhile = cuts.pop()
                    if delivered:
                        server.sendall(data)
                        server.recv(65536)
                        meanwhile()
                    return
                (server if source is client else client).sendall(data)

    def accept():
        while not done.is_set():
            if select.select([listener], [], [], 0.05)[0]:
                threading.Thread(target=forward, args=(listener.accept()[0],), daemon=True).start()

    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(accept)
        try:
            yield listener.getsockname()[1]
        finally:
            done.set()


@pytest.mark.parametrize("deliveries", [[True], [False], [True, True], [True, False]])
def test_a_commit_of_unknown_outcome_is_charged_once(own_server, own_address, deliveries):
    direct = open_ledger(own_address)
    uid = open_counter(direct)
    cuts = [(delivered, lambda: count(direct, uid, who="rival")) for delivered in deliveries]
    with relay(own_server.port, cuts) as port:
        relayed = open_ledger(own_address.replace(f":{own_server.port}/", f":{port}/"))
        answer = count(relayed, uid, who="me")
    assert cuts == []
    assert [entry for entry in direct.entries(uid) if entry["who"] == "me"] == [answer]
    assert_counted(direct, uid, 1 + sum(deliveries))


def test_charges_go_on_across_a_crash_of_the_server(own_server, own_address):
    # Were the URL's setting obeyed, the crash would lose answers that had been returned.
    ledger = open_ledger(own_address + "%20-csynchronous_commit%3Doff")
    uid, busy, restarted = open_counter(ledger), threading.Event(), threading.Event()

    def work(worker):
        answers = []
        while not restarted.is_set():
            answers.append(count(ledger, uid, worker=worker))
            if len(answers) == 10:
                busy.set()
        return [*answers, count(ledger, uid, worker=worker)]

    with ThreadPoolExecutor() as pool:
        results = pool.map(work, range(3))
        try:
            assert busy.wait(60)
            own_server.restart(crash=True)
        finally:
            restarted.set()
        answers = [answer for result in results for answer in result]
    assert sorted(answers, key=lambda answer: answer["number"]) == ledger.entries(uid)
    assert_counted(ledger, uid, len(answers))


def test_a_server_that_stays_down_is_an_error(own_server, own_address, monkeypatch):
    monkeypatch.setattr(_postgres, "RETRY_SECONDS", 0.1)
    ledger = open_ledger(own_address)
    uid = open_counter(ledger)

    def stop_the_server(account):
        own_server.stop()
        return Charge({"count": 1}, [{"number": 1}])

    try:
        with pytest.raises(LedgerError, match="Check that the server is running"):
            ledger.charge(uid, stop_the_server)
        monkeypatch.setattr(_postgres.time, "sleep", lambda _: pytest.fail("waited"))
        with pytest.raises(LedgerError, match="Check that the server is running"):
            open_counter(open_ledger(own_server.url + "?application_name=never_reached"))
    finally:
        monkeypatch.undo()
        own_server.start()
    assert_counted(ledger, uid, 0)


def test_a_full_disk_loses_nothing(own_server):
    require_private_disks()
    own_server.stop()
    own_server.start(small_disk_size="256k")
    url = own_server.url
    run_sql(url, "CREATE SCHEMA small")
    run_sql(url, f"CREATE TABLESPACE small LOCATION '{own_server.small_disk}'")
    try:
        run_sql(
            url, "CREATE TABLE small.ballast TABLESPACE small AS SELECT generate_series(1,2000)"
        )
        ledger = open_ledger(f"{url}?options=-csearch_path%3Dsmall%20-cdefault_tablespace%3Dsmall")
        uid, answers = open_counter(ledger), []
        with pytest.raises(LedgerError, match="Free some disk space on the server"):
            answers.extend(count(ledger, uid, padding="x" * 1500) for _ in range(1000))
        assert ledger.entries(uid) == answers != []
        run_sql(url, "DROP TABLE small.ballast")
        count(ledger, uid, padding="x" * 1500)
        assert_counted(ledger, uid, len(answers) + 1)
    finally:
        run_sql(url, "DROP SCHEMA small CASCADE")
        run_sql(url, "DROP TABLESPACE small")


@pytest.mark.parametrize(
    "option", ["default_transaction_read_only%3Don", "role%3Dpg_read_all_data"]
)
def test_a_read_only_database_can_be_read_but_not_charged(own_address, option):
    uid = open_counter(open_ledger(own_address))
    count(open_ledger(own_address), uid)
    ledger = open_ledger(f"{own_address}%20-c{option}")
    for call in (lambda: count(ledger, uid), lambda: open_counter(ledger)):
        with pytest.raises(LedgerError, match="a role that may create and write"):
            call()
    assert_counted(ledger, uid, 1)


def test_emptied_or_dropped_tables_are_an_error(postgres_address):
    ledger = open_ledger(postgres_address)
    uid = open_counter(ledger)
    run_sql(postgres_address, "TRUNCATE skholdout_accounts, skholdout_charges")
    with pytest.raises(LedgerError, match="not in this ledger"):
        count(ledger, uid)
    run_sql(postgres_address, "DROP TABLE skholdout_accounts")
    with pytest.raises(LedgerError, match="tables were dropped"):
        count(ledger, uid)


def test_the_password_stays_in_this_process(own_server, own_address, monkeypatch, tmp_path):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "none"))
    run_sql(own_server.url, f"CREATE ROLE {PASSWORD_ROLE} LOGIN SUPERUSER PASSWORD 'tulip@9'")
    ledger = open_ledger(own_address.replace("postgres@", f"{PASSWORD_ROLE}:tulip%409@"))
    uid = open_counter(ledger)
    saved = pickle.dumps(ledger)
    assert "tulip" not in f"{saved} {ledger!r} {ledger.description}"

    def as_remote_worker(environment):
        def work(_):
            _passwords._secrets_by_url.clear()
            for name, value in environment.items():
                monkeypatch.setenv(name, value)
            return count(pickle.loads(saved), uid)

        return in_processes(work)

    with pytest.raises(LedgerError, match=r"PGPASSWORD.*\.pgpass"):
        as_remote_worker({})
    assert as_remote_worker({"PGPASSWORD": "tulip@9"}) == [{"number": 1}]


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (f"{PASSWORD_ROLE}:{{secret}}@{{host}}/postgres", "authentication failed"),
        ("postgres:{secret}@{host}/no_such_database", "database and role must exist"),
        ("postgres:{secret}%zz@{host}/postgres?nonsense=1", "Check the URL"),
    ],
)
def test_a_refused_connection_shows_no_password(own_server, template, reason):
    url = "postgresql://" + template.format(secret="daisy", host=f"127.0.0.1:{own_server.port}")
    with pytest.raises(LedgerError, match=reason) as caught:
        open_counter(open_ledger(url))
    assert caught.value.__context__ is None
    assert "daisy" not in "".join(traceback.format_exception(caught.value))


@contextmanager
def refusing_pooler(reason):
    """Answer every start-up as PgBouncer does when it will not serve one."""
    fields = b"SFATAL\0C08P01\0M" + reason.encode() + b"\0\0"

    class Refuse(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(b"E" + (len(fields) + 4).to_bytes(4) + fields)

    with socketserver.TCPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            port = server.server_address[1]
            yield f"postgresql://me@127.0.0.1:{port}/db?sslmode=disable&gssencmode=disable"
        finally:
            server.shutdown()


def fault_of(url):
    with pytest.raises(LedgerError) as caught:
        open_counter(open_ledger(url))
    assert "server is running" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        ("unsupported startup parameter in options: search_path", "SET search_path."),
        ("no more connections allowed (max_client_conn)", "limit on connections."),
        ('no pg_hba.conf entry for host "::1", user "password", no encryption', "pg_hba.conf."),
        ("closed for the holidays", "closed for the holidays."),
    ],
)
def test_a_refusal_is_given_in_the_servers_words(reason, ending):
    with refusing_pooler(reason) as url:
        message = fault_of(url)
    assert reason in message
    assert message.endswith(ending)


def test_an_ssl_mismatch_is_named(own_server):
    message = fault_of(f"{own_server.url}?sslmode=require")
    assert "does not support SSL" in message
    assert "Make the URL's sslmode" in message


def test_too_many_connections_are_named(own_server):
    run_sql(own_server.url, "CREATE ROLE crowded LOGIN CONNECTION LIMIT 0")
    message = fault_of(own_server.url.replace("postgres@", "crowded@"))
    assert "too many connections for role" in message
    assert "Use fewer workers" in message


def test_a_missing_driver_names_the_extra(own_address, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "psycopg", None)
        ledger = open_ledger(own_address)
        with pytest.raises(LedgerError, match=r"skholdout\[postgres\]"):
            ledger.accounts()


@pytest.mark.parametrize("version", [None, 2])
def test_a_database_that_publishes_all_tables_takes_a_ledger(postgres_url, version):
    name = f"published_{uuid.uuid4().hex}"
    run_sql(postgres_url, f"CREATE DATABASE {name}")
    url = f"{postgres_url.rpartition('/')[0]}/{name}"
    if version:
        run_sql(url, (Path(__file__).parents[1] / "fixtures" / "ledger-v2.sql").read_text())
    run_sql(url, "CREATE PUBLICATION everything FOR ALL TABLES")
    ledger = open_ledger(url)
    assert count(ledger, open_counter(ledger)) == {"number": 1}


def test_a_schemas_name_is_folded_as_postgres_folds_it(postgres_url):
    name = f"ÉQUIPE_{uuid.uuid4().hex}"
    run_sql(postgres_url, f"CREATE SCHEMA {name}")
    ledger = open_ledger(f"{postgres_url}?options=-csearch_path%3D{quote(name)}")
    uid = open_counter(ledger)
    assert [account.uid for account in ledger.accounts()] == [uid]
