"""What an accountant keeps in a ledger, and how it is read back without the data."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skholdout.accounting import Status, Transcript
from skholdout.exceptions import LedgerError
from skholdout.ledger import Account, Record
from skholdout.mechanisms._answer import Answer

ACCOUNT_KIND = "mechanism"
_VERSION = 1
_COLUMN_TYPES = {
    "call": np.int64,
    "mechanism": object,
    "answer": np.float64,
    "low": np.float64,
    "high": np.float64,
    "confidence_level": np.float64,
    "wrong": np.bool_,
    "failed": np.bool_,
    "bits": np.float64,
}


def state_record(transcript: Transcript) -> Record:
    return {"version": _VERSION, "transcript": transcript.to_record()}


def transcript_of(account: Account) -> Transcript:
    if account.state.get("version") != _VERSION:
        raise LedgerError(
            f"The account {account.name!r} was written by a newer skholdout. Upgrade to open it."
        )
    return Transcript.from_record(account.state["transcript"])


def status_of(account: Account) -> Status:
    return transcript_of(account).status()


def entry_record(
    mechanism: str, answers: Answer, failed: bool, confidence_level: float, bits: float
) -> Record:
    """Return the one entry of a call. Numbers are packed, since a vector may hold millions."""
    numbers = np.array([answers.value, answers.low, answers.high], dtype="<f8")
    return {
        "mechanism": mechanism,
        "value_low_high": base64.b64encode(numbers.tobytes()).decode(),
        "wrong": np.flatnonzero(answers.wrong).tolist(),
        "failed": failed,
        "confidence_level": confidence_level,
        "bits": bits,
    }


def history_of(entries: Sequence[Record]) -> dict[str, NDArray[Any]]:
    """Return one row for each answer and each failure."""
    calls = [_call_columns(number, entry) for number, entry in enumerate(entries, start=1)]
    columns: dict[str, NDArray[Any]] = {
        name: np.concatenate([np.empty(0, dtype), *(call[name] for call in calls)], dtype=dtype)
        for name, dtype in _COLUMN_TYPES.items()
    }
    return {"number": np.arange(1, len(columns["call"]) + 1), **columns}


def _call_columns(number: int, entry: Record) -> dict[str, NDArray[Any]]:
    numbers = np.frombuffer(base64.b64decode(entry["value_low_high"]), dtype="<f8").reshape(3, -1)
    value, low, high = np.hstack([numbers, np.full((3, int(entry["failed"])), np.nan)])
    failed = np.isnan(value)
    wrong = failed.copy()
    wrong[entry["wrong"]] = True
    shared = {name: entry[name] for name in ("mechanism", "confidence_level", "bits")}
    return {
        **{name: np.full(len(value), item) for name, item in {**shared, "call": number}.items()},
        **{"answer": value, "low": low, "high": high, "wrong": wrong, "failed": failed},
    }
