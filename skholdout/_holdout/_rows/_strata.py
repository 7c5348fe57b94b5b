"""Keep a stratified holdout in place when labels are corrected or renamed.

Its positions follow from the labels and would tell about them. So they are stored encrypted, once
with the features as the key and once with the labels.
"""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import digest, row_hashes
from skholdout._holdout._rows._split import Split
from skholdout.ledger import Record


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


def _pads(split: Split) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    request = split.request
    for part in (split.table.X, split.table.y):
        key = f"{request.size} {request.seed} {digest(row_hashes(part))}"
        stream = hashlib.shake_256(key.encode()).digest(8 + (len(split.table) + 7) // 8)
        yield stream[:8].hex(), np.frombuffer(stream[8:], np.uint8)
