"""From what a user gives as ``ledger=`` to a ledger."""

import functools
import os
import re
import shutil
import tempfile
import uuid
from multiprocessing.util import Finalize

from skholdout.exceptions import LedgerError
from skholdout.ledger._postgres import PostgresLedger
from skholdout.ledger._protocol import Ledger
from skholdout.ledger._sqlite import SQLiteLedger

_EXPECTED = "ledger must be a file path, a postgresql:// URL, or None for a temporary ledger"

# One slash is enough, since pathlib collapses two. One letter is a Windows drive.
_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+):/|(file):", re.IGNORECASE)
_KEYWORD_STRING = re.compile(r"(^|\s)(password|dbname)\s*=|^host\s*=\S+\s+\w+\s*=")


def open_ledger(address: str | os.PathLike[str] | Ledger | None) -> Ledger:
    """Return the ledger at an address, without touching its store.

    Parameters
    ----------
    address : str, path-like, Ledger or None
        The path of a SQLite file, a ``postgresql://`` URL, or a ledger, which is returned as it
        is. None gives a new temporary ledger, which this machine's worker processes share and
        which goes when this process ends.
    """
    if address is None:
        name = f"{uuid.uuid4().hex}.db"
        return SQLiteLedger(os.path.join(_temporary_folder(os.getpid()), name), durable=False)
    if isinstance(address, str) and address.startswith(("postgresql://", "postgres://")):
        return PostgresLedger(address)
    if isinstance(address, str | os.PathLike):
        return SQLiteLedger(_checked_path(os.fsdecode(address)))
    if isinstance(address, Ledger):
        return address
    raise TypeError(f"{_EXPECTED}; got {type(address).__name__}.")


def _checked_path(path: str) -> str:
    """Refuse what was not meant as a path, without quoting it: it may hold a password."""
    if path == ":memory:":
        raise ValueError(f"{_EXPECTED}. Worker processes could not share ':memory:'; use None.")
    if not path.strip() or "\0" in path:
        raise ValueError(f"{_EXPECTED}; got text that is empty or holds a NUL character.")
    if url := _URL.match(path):
        raise ValueError(
            f"{_EXPECTED}; got a URL of scheme {url[1] or url[2]!r}. Give a SQLite file as a plain "
            "path, and a database as a string that starts with 'postgresql://'."
        )
    if _KEYWORD_STRING.search(path):
        raise ValueError(f"{_EXPECTED}; got connection keywords. Write them as a URL.")
    return path


@functools.cache
def _temporary_folder(pid: int) -> str:
    """Make this process's private folder.

    No ledger ever makes a folder, so a worker that cannot see this one cannot start afresh in it.
    """
    try:
        folder = tempfile.mkdtemp(prefix=f"skholdout-ledger-{pid}-")
    except OSError as error:
        raise LedgerError(
            f"Cannot make a temporary ledger: {error}. Set TMPDIR, or give the ledger a path."
        ) from error
    # Unlike atexit, this runs in multiprocessing's workers too, and only in the one that set it.
    Finalize(None, shutil.rmtree, (folder,), {"ignore_errors": True}, exitpriority=-100)
    return folder
