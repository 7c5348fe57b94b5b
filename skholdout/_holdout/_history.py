"""Read an account's entries back as a table. It needs no data."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skholdout._holdout._guess import TIE_SLACK
from skholdout._intervals import Floats, relative_entropy_interval
from skholdout.ledger import Record

_STATEMENT_KINDS = frozenset({"answer", "certificate", "comparison", "check"})
_TEXT = ("kind", "metric", "model")
_NUMBERS = ("guess", "tolerance", "answer", "low", "high", "confidence_level", "bits")
_DETAILS = ("passed", "source", "slice", "label", "time", "fingerprint")
_CALL_COLUMNS = {
    "call": np.int64,
    "mechanism": object,
    "answer": np.float64,
    "low": np.float64,
    "high": np.float64,
    "confidence_level": np.float64,
    "wrong": np.bool_,
    "failed": np.bool_,
    "bits": np.float64,
    "guaranteed": np.bool_,
}


def statements_of(entries: Sequence[Record]) -> list[Record]:
    """Return the entries that state something, less the guarantees that format 2 withdrew."""
    statements, withdrawn = [], {}
    for entry in reversed(entries):
        if entry["kind"] == "withdrawal":
            withdrawn[entry["fingerprint"]] = entry["reason"]
        elif entry["kind"] in _STATEMENT_KINDS:
            for model in withdrawn.keys() & (entry.get("fingerprint") or "").split():
                entry = entry | {
                    "guaranteed": False,
                    "mean_range": None,
                    "reason": withdrawn[model],
                }
            statements.append(entry)
    return statements[::-1]


def history_of(
    entries: Sequence[Record], confidence_level: float = 0.95
) -> dict[str, NDArray[Any]]:
    """Turn a splitter's entries into columns, with the interval of each answer that has one."""
    rows = statements_of(entries)

    def column(name: str, dtype: type) -> NDArray[Any]:
        return np.array([row.get(name) for row in rows], dtype=dtype)

    columns = {
        "number": np.arange(1, len(rows) + 1),
        **{name: column(name, object) for name in _TEXT},
        "wrong": np.array([_is_wrong(row) for row in rows], dtype=bool),
        **{name: column(name, float) for name in _NUMBERS},
        **{name: column(name, bool) for name in ("guaranteed", "approximate")},
        **{name: column(name, object) for name in _DETAILS},
        "holdout_size": column("holdout_size", float),
    }
    at = [i for i, row in enumerate(rows) if row.get("mean_range") and row["answer"] is not None]
    if at:
        names = ("n_rows", "precision", "log_level")
        facts = [(*rows[i]["mean_range"], *map(rows[i].get, names)) for i in at]
        lowest, highest, n_rows, precision, log_level = np.array(facts).T
        answer, reach = columns["answer"][at], precision * TIE_SLACK
        # Each end may use the whole level, and this interval gives each a half.
        log_delta = math.log1p(-confidence_level) + log_level + math.log(2)
        columns["low"][at], columns["high"][at] = relative_entropy_interval(
            answer - reach, answer + reach, (lowest, highest), n_rows, log_delta
        )
        columns["confidence_level"][at] = confidence_level
        columns["guaranteed"][at] = True
    return columns


def _is_wrong(entry: Record) -> bool:
    if entry["kind"] == "check":
        return entry["passed"] is None
    return entry["answer"] is None or entry.get("corrected", entry.get("symbol", 0) != 0)


def pack_vector(numbers: Floats, wrong: NDArray[np.bool_]) -> Record:
    """Store the rows value, low and high as bytes, since a vector may hold millions."""
    return {
        "value_low_high": base64.b64encode(numbers.astype("<f8").tobytes()).decode(),
        "wrong": np.flatnonzero(wrong).tolist(),
    }


def unpack_vector(entry: Record) -> tuple[Floats, NDArray[np.bool_]]:
    packed = np.frombuffer(base64.b64decode(entry["value_low_high"]), dtype="<f8")
    numbers = packed.reshape(3, -1).astype(np.float64)
    wrong = np.zeros(numbers.shape[1], dtype=bool)
    wrong[entry["wrong"]] = True
    return numbers, wrong


def vector_history_of(entries: Sequence[Record]) -> dict[str, NDArray[Any]]:
    """Turn a bare mechanism's entries into one row for each answer and each failure."""
    stated = [entry for entry in entries if "mechanism" in entry]
    calls = [_call_columns(number, entry) for number, entry in enumerate(stated, start=1)]
    columns: dict[str, NDArray[Any]] = {
        name: np.concatenate([np.empty(0, dtype), *(call[name] for call in calls)], dtype=dtype)
        for name, dtype in _CALL_COLUMNS.items()
    }
    return {"number": np.arange(1, len(columns["call"]) + 1), **columns}


def _call_columns(number: int, entry: Record) -> dict[str, NDArray[Any]]:
    numbers, wrong = unpack_vector(entry)
    n_failed = int(entry["failed"])
    value, low, high = np.hstack([numbers, np.full((3, n_failed), np.nan)])
    shared = {name: entry[name] for name in ("mechanism", "confidence_level", "bits")}
    return {
        **{name: np.full(len(value), item) for name, item in {**shared, "call": number}.items()},
        **{"answer": value, "low": low, "high": high, "failed": np.isnan(value)},
        "wrong": np.append(wrong, np.ones(n_failed, dtype=bool)),
        "guaranteed": entry.get("guaranteed", False) & ~np.isnan(value),
    }
