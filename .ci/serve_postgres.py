"""Run a throwaway PostgreSQL server until terminated, after printing its URL."""

import signal
import sys

from tests.ledger.postgres_server import PostgresServer

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with PostgresServer() as server:
    print(server.url, flush=True)
    signal.pause()
