"""Notice rows that two accounts of one ledger share. Neither pays for what the other reveals."""

from collections.abc import Sequence

from skholdout._holdout._account import (
    FRESH_ROWS,
    HoldoutAccount,
    accounts_in,
)
from skholdout._holdout._rows import _records
from skholdout._holdout._rows._past import Past
from skholdout._holdout._rows._sketches import Piece, recurrences
from skholdout.ledger import Account, Ledger

_NOTE = "compromised"


def past_of(ledger: Ledger, account: Account) -> Past:
    return Past(account.identity, _records.stored_records(HoldoutAccount.of(ledger, account)))


def compromise(account: HoldoutAccount, name: str, seen: bool) -> str:
    """Record for good that the account of this name saw, or held out, some of the holdout."""
    use = "used for development" if seen else "held out too, and its looks are not paid for here"
    reason = f"This holdout has rows that the account {name!r} {use}. {FRESH_ROWS}"
    if account.state().notes.get(_NOTE) is None:
        account.note(_NOTE, reason)
    return reason


def shared_rows(
    account: HoldoutAccount, pieces: Sequence[Piece], newly_drawn: bool = False
) -> list[str]:
    """Mark the accounts whose holdouts are touched, and return the reasons against this one.

    A holdout that is ``newly_drawn`` at random has its share of any rows that its table has, and
    the whole table is the easier to know again.
    """
    ledger, reasons = account.ledger, []
    others = [one for one in accounts_in(ledger) if one.uid != account.uid]
    stored = [(one, record) for one in others for record in past_of(ledger, one).sketched]
    found = recurrences(pieces, [record["sketch"] for _, record in stored])
    sides = ("holdout", "table") if newly_drawn else ("holdout",)
    for (other, _), rows in zip(stored, found, strict=True):
        seen, held = (
            any(rows.found(new, old) for new in sides) for old in ("development", "holdout")
        )
        # Another holdout of the very same table has rows of both its sides.
        is_redrawn = rows.is_same_table and not (seen or held)
        seen |= is_redrawn
        if seen or held:
            reasons.append(compromise(account, other.name, seen))
        exposed = is_redrawn or rows.found("development", "holdout")
        if exposed or rows.found("table" if newly_drawn else "holdout", "holdout"):
            compromise(HoldoutAccount.of(ledger, other), account.name, exposed)
    return reasons[:1]
