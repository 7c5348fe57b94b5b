"""A few whole development rows, by which even a small leak of unchanged rows is noticed."""

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._hashing import Hashes
from skholdout._holdout._rows._leakage import beyond_chance, duplicate_chance
from skholdout.ledger import Record

_WITNESSES = 512


def witnesses(development: Hashes, duplicated: NDArray[np.bool_], holdout: Hashes) -> Record:
    single = development[~duplicated]
    if len(single) > _WITNESSES:
        single = np.partition(single, _WITNESSES)[:_WITNESSES]
    return {
        "rows": np.sort(single[~_among(single, holdout)]).astype("<u8").tobytes().hex(),
        "chance_per_row": duplicate_chance(duplicated) / len(development),
    }


def witnesses_moved(record: Record, development: Hashes, holdout: Hashes) -> bool:
    rows = _rows_of(record)
    return _recur(rows[~_among(rows, development)], holdout, record)


def witnesses_recur(record: Record, hashes: Hashes) -> bool:
    return _recur(_rows_of(record), hashes, record)


def _recur(rows: Hashes, hashes: Hashes, record: Record) -> bool:
    chance = min(1.0, record["chance_per_row"] * len(hashes))
    return beyond_chance(int(_among(rows, hashes).sum()), len(rows), chance)


def _rows_of(record: Record) -> Hashes:
    return np.frombuffer(bytes.fromhex(record["rows"]), dtype="<u8")


def _among(few: Hashes, many: Hashes) -> NDArray[np.bool_]:
    return np.isin(few, many[many <= few.max(initial=0)])  # witnesses are the least hashes
