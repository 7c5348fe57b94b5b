"""Database connections, and their reuse within a process."""

import atexit
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar, cast

from skholdout.exceptions import LedgerError

MAX_IDLE = 8


class Session(Protocol):
    """One connection. Every fault of the database leaves it as a ``LedgerError``."""

    reusable: bool
    """Whether it may stay open between transactions."""
    version: int
    """The format of the ledger, as the running transaction found it."""

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Run a statement whose placeholders are ``?``, and return its rows."""

    def close(self) -> None:
        """Disconnect, which rolls back any open transaction."""


S = TypeVar("S", bound=Session)


class SessionPool:
    """Idle connections, each lent to one thread at a time and never to a forked child."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[Hashable, Session]] = []
        self._inherited: list[object] = []

    @contextmanager
    def borrow(self, address: Hashable, connect: Callable[[], S]) -> Iterator[S]:
        """Lend a connection for one transaction, which an exception rolls back."""
        session = cast("S | None", self._take(address)) or connect()
        reusable = False
        try:
            yield session
            reusable = True
        except LedgerError:
            raise
        except Exception:
            # A refusal, such as a halt, may come thousands of times, and is no fault.
            with suppress(LedgerError):
                session.execute("ROLLBACK")
                reusable = True
            raise
        finally:
            if reusable and session.reusable:
                self._keep(address, session)
            else:
                session.close()

    def close(self) -> None:
        """Close the idle connections."""
        with self._lock:
            idle, self._idle = self._idle, []
        for _, session in idle:
            session.close()

    def disown(self) -> None:
        """Set the parent's connections aside: closing one in a child would end it for both."""
        self._inherited.append(self._idle)
        self._idle = []
        self._lock = threading.Lock()

    def _keep(self, address: Hashable, session: Session) -> None:
        with self._lock:
            self._idle.append((address, session))
            surplus = self._idle.pop(0)[1] if len(self._idle) > MAX_IDLE else None
        if surplus is not None:
            surplus.close()

    def _take(self, address: Hashable) -> Session | None:
        with self._lock:
            for position in reversed(range(len(self._idle))):
                if self._idle[position][0] == address:
                    return self._idle.pop(position)[1]
        return None


POOL = SessionPool()
atexit.register(POOL.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.disown)
