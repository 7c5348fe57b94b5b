"""Versioned ``.npz`` files of a JSON header and flat arrays, read without trusting them."""

import io
import json
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from skholdout._files import replacing
from skholdout.accounting._privacy import PrivacyCost

File = str | os.PathLike[str] | IO[bytes]
MAX_HEADER_BYTES = 2**26
# Noise hardly compresses, so an honest file never expands further.
_MOST_EXPANSION, _FREE_BYTES = 32, 2**20
_NOISE_RANGE = (2.0**-20, 2.0**100)

# What zipfile, json and numpy raise on bytes that make no sense, and what a wrong field causes.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class _NewerVersionError(Exception):
    pass


def _require_binary(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"Expected a path or a file in binary mode, not {type(file).__name__}.")


def write_archive(
    file: File, kind: str, version: int, header: Mapping[str, Any], **arrays: Any
) -> None:
    """Write an archive. A path is replaced whole or not at all, and gets no added suffix."""
    text = json.dumps({"format": kind, "version": version, **header}, allow_nan=False).encode()
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(
            f"The domain takes {len(text):,} bytes, and a file may hold {MAX_HEADER_BYTES:,}. "
            "Use fewer or shorter categories."
        )
    arrays["header"] = np.frombuffer(text, dtype=np.uint8)
    if not isinstance(file, str | os.PathLike):
        _require_binary(file, "write")
        np.savez(file, **arrays)
        return
    with replacing(file) as stream:
        np.savez(stream, **arrays)


class Archive:
    """An open archive. Each array's size is checked before it is read."""

    def __init__(self, members: zipfile.ZipFile, n_bytes: int) -> None:
        self._members, self._n_bytes = members, n_bytes
        self._stored_as: Mapping[str, str] = {}
        self.header = json.loads(self._read("header", "u1", range(MAX_HEADER_BYTES + 1)).tobytes())

    def rename(self, names: Mapping[str, str]) -> None:
        """Say under which older names some arrays are stored."""
        self._stored_as = names

    def array(self, name: str, dtype: str, length: int) -> np.ndarray:
        """Return an array that must have exactly this type and length."""
        return self._read(name, dtype, range(length, length + 1))

    def field(self, name: str, *types: type) -> Any:
        """Return a field of the header that must have one of these types."""
        if type(self.header[name]) not in types:
            raise ValueError(f"its field {name!r} has the wrong type")
        return self.header[name]

    def cost(self) -> PrivacyCost:
        """Return the privacy that the header states."""
        return PrivacyCost(self.field("epsilon", float, int), self.field("delta", float, int))

    def require_room(self, n_bytes: int) -> None:
        """Refuse contents so much larger than the file that reading them would waste memory."""
        if n_bytes > _FREE_BYTES + _MOST_EXPANSION * self._n_bytes:
            raise ValueError(f"its {self._n_bytes:,} bytes would expand to {n_bytes:,} or more")

    def noise(self, length: int, name: str = "noise") -> np.ndarray:
        """Return the noise levels, which must be ones that the samplers could have used."""
        noise = self.array(name, "<f8", length)
        if not ((noise >= _NOISE_RANGE[0]) & (noise <= _NOISE_RANGE[1])).all():
            raise ValueError("its noise levels are out of range")
        return noise

    def require_within_cost(self, spent: float) -> None:
        """Refuse noise levels that spend more privacy than the header states."""
        if spent > self.cost().epsilon_or_rho * (1 + 1e-6):
            raise ValueError("it has less noise than its epsilon needs")

    def _read(self, name: str, dtype: str, lengths: range) -> np.ndarray:
        name = self._stored_as.get(name, name)
        member = self._members.getinfo(f"{name}.npy")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name!r} has an unknown compression")
        with self._members.open(member) as stream:
            if np.lib.format.read_magic(stream) != (1, 0):
                raise ValueError(f"{name!r} is not a plain array")
            shape, _, found = np.lib.format.read_array_header_1_0(stream)
            if found != np.dtype(dtype) or len(shape) != 1:
                raise ValueError(f"{name!r} is not a flat array of {np.dtype(dtype)}")
            if shape[0] not in lengths:
                limit = f"{lengths[-1]:,} are {'expected' if len(lengths) == 1 else 'the limit'}"
                raise ValueError(f"{name!r} has {shape[0]:,} entries where {limit}")
            self.require_room(shape[0] * found.itemsize)
            # Asking for one more byte reaches the end, where the checksum is compared.
            data = stream.read(shape[0] * found.itemsize + 1)
        if len(data) != shape[0] * found.itemsize:
            raise ValueError(f"{name!r} has the wrong length")
        return np.frombuffer(data, dtype=found)


@contextmanager
def read_archive(file: File, kind: str, version: int) -> Iterator[Archive]:
    """Open an archive. A fault in it, also one that the block finds, becomes one ``ValueError``."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream, read_archive(stream, kind, version) as archive:
            yield archive
        return
    _require_binary(file, "read")
    name = repr(file.name) if hasattr(file, "name") else "The file"
    try:
        with zipfile.ZipFile(file) as members:
            archive = Archive(members, file.seek(0, os.SEEK_END))
            if archive.field("format", str) != kind:
                raise ValueError(f"it is a {archive.header['format'][:80]!r}")
            if archive.field("version", int) > version:
                raise _NewerVersionError(archive.header["version"])
            if archive.header["version"] < 1:
                raise ValueError("its version does not exist")
            yield archive
    except _NewerVersionError as newer:
        raise ValueError(
            f"{name} has format version {newer}, and this skholdout reads up to {version}. "
            "Upgrade skholdout."
        ) from None
    except _DAMAGE as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(
            f"{name} is damaged, or is not a {kind} file ({reason}). Get a fresh copy of it."
        ) from error
