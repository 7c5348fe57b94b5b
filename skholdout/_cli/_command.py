"""The command's arguments, and what each subcommand writes."""

import argparse
import io
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from skholdout._cli._accounts import KINDS, choose_account, history_columns, status_record
from skholdout._cli._report import report_of
from skholdout._cli._tables import write_record, write_table
from skholdout._display import printable
from skholdout._files import replacing
from skholdout._version import __version__
from skholdout.accounting import PRIVACY_KIND
from skholdout.exceptions import InvalidParameterError, LedgerError
from skholdout.ledger import Account, Ledger, Record, open_ledger

_COMMANDS = {
    "list": "list the accounts",
    "status": "show how much of an account is used",
    "history": "show every entry of an account",
    "report": "write an account's statements, and what they assume, for a reviewer",
}
_MAY_HOLD_A_PASSWORD = re.compile(r":.*@|(password|passwd|pwd)\s*=", re.IGNORECASE | re.DOTALL)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parse(list(sys.argv[1:] if argv is None else argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (LedgerError, OSError, ValueError) as error:
        print(f"skholdout: {printable(str(error))}", file=sys.stderr)
        return 1
    return 0


def _parse(words: list[str]) -> argparse.Namespace:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            # argparse quotes the arguments that it does not understand.
            if any(map(_MAY_HOLD_A_PASSWORD.search, words)):
                message = "an argument is unknown or invalid, and may hold a password. See --help."
            super().error(message)

    parser = Parser(
        prog="skholdout",
        description="Show the accounts of a ledger. Nothing is charged.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"skholdout {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument("ledger", help="a SQLite file or a postgresql:// URL")
        if name != "list":
            command.add_argument("--name", help="the account, if there are several")
        command.add_argument("--kind", choices=KINDS, help="only accounts of this kind")
        if name == "report":
            command.add_argument(
                "--format", choices=("html", "json"), help="default: html, unless FILE is a .json"
            )
            command.add_argument(
                "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
            )
        else:
            command.add_argument("--format", choices=("text", "json", "csv"), default="text")
        if name in ("history", "report"):
            command.add_argument(
                "--confidence-level",
                type=float,
                metavar="LEVEL",
                help="of the intervals of a holdout account's answers (default: 0.95)",
            )
    return parser.parse_args(words)


def _run(options: argparse.Namespace) -> None:
    ledger = open_ledger(options.ledger)
    if options.command == "list":
        listed = [each for each in ledger.accounts() if options.kind in (None, each.kind)]
        fields = ("kind", "name", "n_entries")
        columns = {field: [getattr(account, field) for account in listed] for field in fields}
        write_table(columns, options.format, sys.stdout)
        return
    account = choose_account(ledger, options.kind, options.name)
    try:
        if options.command == "status":
            entries = _entries(ledger, account) if account.kind == PRIVACY_KIND else []
            write_record(status_record(account, entries), options.format, sys.stdout)
        elif options.command == "history":
            history = history_columns(account, _entries(ledger, account), options.confidence_level)
            write_table(history, options.format, sys.stdout)
        else:
            report = report_of(account, _entries(ledger, account), options.confidence_level)
            _write_report(report, options.format, options.output)
    except InvalidParameterError:
        raise
    except (KeyError, TypeError) as error:
        raise LedgerError(
            f"The account {account.name!r} is damaged, or was written by a newer skholdout."
        ) from error


def _entries(ledger: Ledger, account: Account) -> list[Record]:
    """Return the entries that explain this state. A search may be adding more."""
    return ledger.entries(account.uid)[: account.n_entries]


def _write_report(report: Record, form: str | None, file: Path | None) -> None:
    from skholdout._cli._page import page_of  # matplotlib would slow the other commands down

    is_json = form == "json" if form else file is not None and file.suffix.lower() == ".json"
    text = json.dumps(report, indent=1, allow_nan=False) + "\n" if is_json else page_of(report)
    if file is None:
        sys.stdout.write(text)
        return
    if file.is_file():
        with file.open("rb") as existing:
            if existing.read(15) == b"SQLite format 3":
                raise ValueError(
                    f"{file} is a database, and was left alone. Give another --output."
                )
    with replacing(file) as stream:
        stream.write(text.encode("ascii"))
