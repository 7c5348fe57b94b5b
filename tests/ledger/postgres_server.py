"""A throwaway PostgreSQL server on loopback, for tests that stop or starve it."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.ledger.private_disk import with_private_disk

PASSWORD_ROLE = "needs_password"


def find_binaries():
    """Return the folder that holds initdb and postgres, or None."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent


@contextmanager
def private_schema(url):
    """Yield the URL of an empty schema of that database."""
    schema = f"test_{uuid.uuid4().hex}"
    run_sql(url, f"CREATE SCHEMA {schema}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
    finally:
        run_sql(url, f"DROP SCHEMA {schema} CASCADE")


def run_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class PostgresServer:
    """Use as a context manager. Every role but PASSWORD_ROLE connects without a password."""

    def __enter__(self):
        self._binaries = find_binaries()
        if self._binaries is None:
            raise FileNotFoundError("PostgreSQL's initdb is not installed")
        self._folder = Path(tempfile.mkdtemp(prefix="skholdout-postgres-"))
        self._process = None
        self.small_disk = self._folder / "small_disk"
        self.small_disk.mkdir()
        # PostgreSQL refuses to run as root.
        self._as_owner = {"cwd": self._folder}
        if os.geteuid() == 0:
            shutil.chown(self._folder, "postgres", "postgres")
            self._as_owner |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        try:
            options = ["-D", "data", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
            subprocess.run(
                [self._binaries / "initdb", *options],
                check=True,
                capture_output=True,
                **self._as_owner,
            )
            (self._folder / "data" / "pg_hba.conf").write_text(
                f"host all {PASSWORD_ROLE} 127.0.0.1/32 scram-sha-256\n"
                "host all all 127.0.0.1/32 trust\n"
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self, small_disk_size=None):
        """Start the server, if asked with a file system of that size at ``small_disk``."""
        command = [self._binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""]
        command += ["-p", str(self.port), "-c", "shared_buffers=32MB"]
        if small_disk_size:
            as_ordinary_user = ["unshare", "--map-user=1000", "--map-group=1000", *command]
            command = with_private_disk(self.small_disk, small_disk_size, as_ordinary_user)
        log = self._folder / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command, stdout=output, stderr=output, **self._as_owner
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                psycopg.connect(self.url).close()
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")

    def stop(self, *, crash=False):
        """Stop the server. After a crash it has to recover from its log."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()
