"""From what a user gives as ``ledger=`` to a ledger."""

import os
import re
import shutil
import tempfile
import uuid
from multiprocessing.util import Finalize

from skholdout.exceptions import InvalidParameterError, LedgerError
from skholdout.ledger._passwords import redact, remembered_secrets
from skholdout.ledger._postgres import PostgresLedger
from skholdout.ledger._protocol import Ledger
from skholdout.ledger._sqlite import SQLiteLedger

_EXPECTED = "ledger must be a file path, a postgresql:// URL, or None for a temporary ledger"

# One slash is enough, since pathlib collapses two. One letter is a Windows drive.
_URL = re.compile(
    r"(?:^\W*|/)([a-z][a-z0-9+.-]+):/|^\W*(file|jdbc|odbc|pgsql|postgres|postgresql|sqlite3?):",
    re.I,
)
_KEYWORDS = re.compile(
    r"(^|[\s;?&'\"])(host|hostaddr|port|user|password|passfile|dbname|service|sslmode|options"
    r"|server|database|driver|dsn|uid|pwd|username)\s*=",
    re.I,
)
_PASSWORD = re.compile(r"(password|passwd|pwd)\s*=", re.I)
_SERVER = re.compile(r"://|[^/\\:]:(?!\\)\S*@|^\s*([\w.-]+@)?([\w.-]{2,}|\[[\w:]+\]):\d+(/|\s*$)")

_temporary_folders: dict[int, str] = {}


def open_ledger(address: str | os.PathLike[str] | Ledger | None) -> Ledger:
    """Return the ledger at an address, without touching a store that may exist.

    Parameters
    ----------
    address : str, path-like, Ledger or None
        The path of a SQLite file, a ``postgresql://`` URL, or a ledger, which is returned as it
        is. None gives a new temporary ledger, which this machine's worker processes share and
        which goes when this process ends.
    """
    if address is None:
        path = os.path.join(_temporary_folder(), f"{uuid.uuid4().hex}.db")
        temporary = SQLiteLedger(path, durable=False)
        temporary.create()
        return temporary
    if isinstance(address, str) and address.startswith(("postgresql://", "postgres://")):
        return PostgresLedger(_checked_url(redact(address)))
    if isinstance(address, str | os.PathLike):
        return SQLiteLedger(_checked_path(os.fsdecode(address)))
    if isinstance(address, Ledger):
        return address
    raise InvalidParameterError(f"{_EXPECTED}; got {type(address).__name__}.")


def _checked_url(url: str) -> str:
    if _PASSWORD.search(url) or {"pwd", "passwd"} & remembered_secrets(url).keys():
        raise InvalidParameterError(
            "The ledger's URL has a password where PostgreSQL would not look for one. Write "
            "postgresql://user:password@host/database, or use a ~/.pgpass file."
        )
    return url


def _checked_path(path: str) -> str:
    if mistake := _mistake_in(path):
        raise InvalidParameterError(f"{_EXPECTED}; got {mistake}")
    return path


def _mistake_in(path: str) -> str | None:
    """Say why this was not meant as a path, without quoting it: it may hold a password."""
    if path == ":memory:":
        return "':memory:', which worker processes could not share; use None."
    if not path.strip() or "\0" in path:
        return "text that is empty or holds a NUL character."
    if path != path.strip() and not os.path.exists(path):
        return "text that starts or ends with white space, which would name another ledger."
    folder, name = os.path.split(os.path.expanduser(path))
    if os.path.isdir(folder) and not _PASSWORD.search(name) and len(_KEYWORDS.findall(name)) < 2:
        return None
    remedy = (
        "Give a database as a URL, as a string that starts with 'postgresql://', such as "
        "'postgresql://user@host:5432/database'. Give a SQLite file as a plain path; if its name "
        "really is this, put './' before it."
    )
    if url := _URL.search(path):
        return f"a URL of scheme {url[1] or url[2]!r}. {remedy}"
    if _KEYWORDS.search(path) or _KEYWORDS.search(name) or _PASSWORD.search(path):
        return f"connection keywords. {remedy}"
    return f"a server's address without a scheme. {remedy}" if _SERVER.search(path) else None


def _temporary_folder() -> str:
    """Return this process's private folder. Systems clear them out while notebooks stay open."""
    folder = _temporary_folders.get(os.getpid(), "")
    if os.path.isdir(folder):
        return folder
    try:
        os.makedirs(tempfile.gettempdir(), mode=0o700, exist_ok=True)
        folder = tempfile.mkdtemp(prefix=f"skholdout-ledger-{os.getpid()}-")
    except OSError as error:
        raise LedgerError(
            f"Cannot make a temporary ledger: {error}. Set TMPDIR, or give the ledger a path."
        ) from error
    # Unlike atexit, this runs in multiprocessing's workers too, and only in the one that set it.
    Finalize(None, shutil.rmtree, (folder,), {"ignore_errors": True}, exitpriority=-100)
    _temporary_folders[os.getpid()] = folder
    return folder
