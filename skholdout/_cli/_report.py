"""All that a report says of an account, as plain values. The JSON report is exactly this."""

from datetime import UTC, datetime

from skholdout._cli._accounts import history_columns, status_record
from skholdout._cli._tables import records_of
from skholdout._holdout._account import HOLDOUT_KIND, MECHANISM_KIND
from skholdout._holdout._history import statements_of
from skholdout._version import __version__
from skholdout.accounting import PRIVACY_KIND
from skholdout.ledger import Account, Record

_OF_ANY_HOLDOUT = [
    "The holdout's rows are independent draws from the population that the statements are about.",
    "Nobody learned of the holdout except through this account, and nothing was trained on it.",
    "The ledger is complete: it was not edited, or restored from an older copy.",
]
_ASSUMPTIONS = {
    HOLDOUT_KIND: [
        *_OF_ANY_HOLDOUT,
        "A model's prediction for a row does not depend on the other rows that it is given.",
    ],
    MECHANISM_KIND: [
        *_OF_ANY_HOLDOUT,
        "Each query has the range and sensitivity that it declared.",
    ],
    PRIVACY_KIND: [
        "Every release from the table was charged to this account.",
        "Cells that were listed by hand were not chosen by looking at the rows.",
        "The ledger is complete: it was not edited, or restored from an older copy.",
    ],
}

# Named one by one, so that nothing else in an entry can reach a reviewer.
_FROM_HISTORY = (
    *("number", "kind", "time", "label", "metric", "slice", "model", "fingerprint"),
    *("answer", "low", "high", "passed", "confidence_level", "guaranteed", "approximate"),
    *("source", "guess", "bits"),
)
_FROM_ENTRY = (
    *("claim", "holdout_size", "n_rows", "parameters", "method", "final", "n_queries"),
    *("reason", "verified", "assumes", "notes", "trusted", "corrected", "basis"),
    *("development_low", "development_high", "detectable"),
)


def report_of(account: Account, entries: list[Record], confidence_level: float | None) -> Record:
    history = records_of(history_columns(account, entries, confidence_level))
    return {
        "format": 1,
        "skholdout": __version__,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "account": status_record(account, entries),
        "assumes": _ASSUMPTIONS[account.kind],
        "statements": _statements(history, entries) if account.kind == HOLDOUT_KIND else [],
        "history": history,
    }


def _statements(history: list[Record], entries: list[Record]) -> list[Record]:
    """Describe all that is about one known model, which leaves out the scores of searches."""
    return [
        {name: row[name] for name in _FROM_HISTORY}
        | {name: entry.get(name) for name in _FROM_ENTRY}
        for row, entry in zip(history, statements_of(entries), strict=True)
        if row["kind"] != "answer" or row["fingerprint"] or row["label"]
    ]
