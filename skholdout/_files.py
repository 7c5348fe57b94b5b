"""Replace a file whole or not at all."""

import os
import secrets
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary stream that becomes the file at ``path`` if the block ends without an error.

    An existing file keeps its mode, and its owner and group where that is allowed. A link is
    followed. The draft of a writer that was killed is removed by the next writer of that file.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "wb") as stream:
                yield stream
        else:
            with _drafting(Path(path).resolve()) as stream:
                yield stream
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def _drafting(target: Path) -> Iterator[BinaryIO]:
    prefix = f".skholdout-{zlib.crc32(os.fsencode(target.name)):08x}-"
    for stale in target.parent.glob(f"{prefix}*.tmp"):
        _remove_unless_in_use(stale)
    old = target.stat() if target.exists() else None
    draft, stream = _new_draft(target.parent, prefix, 0o666 if old is None else 0o600)
    try:
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if old is not None:
                _copy_rights(old, draft)
            if sys.platform == "win32":
                stream.close()
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _new_draft(folder: Path, prefix: str, mode: int) -> tuple[Path, BinaryIO]:
    """Return a new file, locked so that no other writer takes it for a stale one."""
    while True:
        draft = folder / f"{prefix}{secrets.token_hex(8)}.tmp"
        stream = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        if sys.platform != "win32":
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(stream, fcntl.LOCK_EX)
        if draft.exists():
            return draft, stream
        stream.close()


def _remove_unless_in_use(draft: Path) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            draft.unlink()  # This fails while the file is open.
        else:
            with open(draft, "rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                draft.unlink()


def _copy_rights(old: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if sys.platform != "win32":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
        if draft.stat().st_gid != old.st_gid:
            mode &= ~stat.S_IRWXG  # They were the rights of another group.
    draft.chmod(mode)
