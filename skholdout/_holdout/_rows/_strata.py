"""Keep a stratified holdout in place when labels change, and tell whether its strata still hold.

Its positions follow from the labels and would tell about them. So they are stored encrypted, once
with the features as the key and once with the labels.
"""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import digest, row_hashes, scramble
from skholdout._holdout._rows._split import Split
from skholdout.ledger import Record

_MOST_MERGED = 9


def locked_positions(split: Split) -> dict[str, str]:
    bits = np.packbits(split.is_held)
    return {name: base64.b64encode((bits ^ pad).data).decode() for name, pad in _pads(split)}


def with_stored_positions(split: Split, records: list[Record]) -> Split:
    """Return the account's own split of this table, if its features or labels are unchanged."""
    for name, pad in _pads(split):
        for record in records:
            if text := record.get("positions", {}).get(name):
                bits = np.frombuffer(base64.b64decode(text), np.uint8) ^ pad
                return replace(split, held=np.flatnonzero(np.unpackbits(bits)))
    return split


def strata_digest(split: Split) -> str:
    """Fingerprint which sealed rows share a class, whatever the classes are called."""
    return _digest_of(_class_sums(split, len(split.held)))


def refines_strata(split: Split, n_rows: int, strata: str) -> bool:
    """Whether each class of the first sealed rows lies within one of these strata."""
    sums = _class_sums(split, n_rows)
    return strata in map(_digest_of, _mergers(sums) if len(sums) <= _MOST_MERGED else [sums])


def _class_sums(split: Split, n_rows: int) -> list[int]:
    """Hash each class as a sum over its rows, so that classes merge by adding."""
    codes = np.unique(row_hashes(split.holdout.y)[:n_rows], return_inverse=True)[1]
    sums = np.zeros(codes.max() + 1, np.uint64)
    np.add.at(sums, codes, scramble(np.arange(1, len(codes) + 1, dtype=np.uint64)))
    return sums.tolist()


def _mergers(sums: list[int]) -> Iterator[list[int]]:
    """Yield every partition of the classes, as the sums of its blocks."""
    if not sums:
        yield []
        return
    for rest in _mergers(sums[1:]):
        yield [sums[0], *rest]
        for at, block in enumerate(rest):
            yield [*rest[:at], (block + sums[0]) % 2**64, *rest[at + 1 :]]


def _digest_of(sums: list[int]) -> str:
    return digest(np.array(sorted(sums), np.uint64))


def _pads(split: Split) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    request = split.request
    for part in (split.table.X, split.table.y):
        key = f"{request.size} {request.seed} {digest(row_hashes(part))}"
        stream = hashlib.shake_256(key.encode()).digest(8 + (len(split.table) + 7) // 8)
        yield stream[:8].hex(), np.frombuffer(stream[8:], np.uint8)
