"""Read any kind of account without its data."""

from dataclasses import asdict
from typing import Any

from skholdout._cli._tables import Columns
from skholdout._holdout._account import HOLDOUT_KIND, MECHANISM_KIND, AccountState, account_named
from skholdout._holdout._history import history_of, vector_history_of
from skholdout._validation import log_error_rate
from skholdout.accounting import (
    PRIVACY_HISTORY_COLUMNS,
    PRIVACY_KIND,
    privacy_breach,
    privacy_history,
    privacy_status,
)
from skholdout.ledger import Account, Ledger, Record

KINDS = (HOLDOUT_KIND, MECHANISM_KIND, PRIVACY_KIND)


def choose_account(ledger: Ledger, kind: str | None, name: str | None) -> Account:
    accounts = ledger.accounts()
    matches = [a for a in accounts if kind in (None, a.kind) and name in (None, a.name)]
    if not matches and name and kind in (None, HOLDOUT_KIND):
        continued = account_named(accounts, name)  # a holdout sealed under a second name
        matches = [a for a in accounts if continued and a.uid == continued.uid]
    if len(matches) != 1:
        problem = "Several accounts match" if matches else "No account matches"
        choices = "; ".join(f"--kind {a.kind} --name {a.name!r}" for a in matches or accounts)
        raise ValueError(
            f"{problem}. " + (f"Give one of: {choices}" if choices else "It is empty.")
        )
    if matches[0].kind not in KINDS:
        raise ValueError(f"The kind of account {matches[0].kind!r} is unknown. Upgrade skholdout.")
    return matches[0]


def status_record(account: Account, entries: list[Record]) -> dict[str, Any]:
    if account.kind == PRIVACY_KIND:
        used = privacy_status(account) | {"compromised": privacy_breach(entries)}
    else:
        state = AccountState.of(account)
        reason = " ".join(state.breaches) or None
        status = state.status() if account.kind == HOLDOUT_KIND else state.transcript.status()
        used = asdict(status) | {"closed": state.closed, "compromised": reason}
        used["opened"] = state.notes.get("opened")
    return {"kind": account.kind, "name": account.name, **used}


def history_columns(
    account: Account, entries: list[Record], confidence_level: float | None
) -> Columns:
    if confidence_level is not None:
        log_error_rate(confidence_level)
        if account.kind != HOLDOUT_KIND:
            raise ValueError("--confidence-level applies only to holdout accounts. Leave it out.")
    if account.kind == PRIVACY_KIND:
        rows = privacy_history(entries)
        return {name: [row[name] for row in rows] for name in PRIVACY_HISTORY_COLUMNS}
    if account.kind == HOLDOUT_KIND:
        arrays = history_of(entries, confidence_level or 0.95)
    else:
        arrays = vector_history_of(entries)
    return {name: array.tolist() for name, array in arrays.items()}
