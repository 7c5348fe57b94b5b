"""A small study with accounts of every kind, made by the real objects.

``python -m tests.ledger.study`` saves it in tests/fixtures as the current format version. Do that
once, when the version is new: the fixture of a released version never changes.
"""

import json
import re
import subprocess
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutScoringError
from skholdout.ledger._schema import MIGRATIONS
from skholdout.marginals import PrivacyBudget, PrivateMarginalsTransformer
from skholdout.mechanisms import Accountant, GuessAndCheck, StatisticalQuery
from tests.ledger.postgres_server import PostgresServer, find_binaries
from tests.ledger.searching import Stump, table

FIXTURES = Path(__file__).parents[1] / "fixtures"
HOLDOUTS = ("drawn", "given", "ids")


class Study:
    """Opens the study's accounts, or continues them if the ledger has them."""

    def __init__(self, address):
        self.address = address
        self.X, _ = table()
        self.splitters = {
            name: ReusableHoldoutCV(3, ledger=address, name=name) for name in HOLDOUTS
        }
        ways = {"drawn": {}, "given": {"holdout": table(200, 9)}, "ids": {"ids": np.arange(600)}}
        self.rows = {
            name: self.splitters[name].seal(*table(600, seed), **ways[name])
            for seed, name in enumerate(HOLDOUTS, start=1)
        }
        self.accountant = Accountant(self.X, ledger=address, name="questions")
        self.budget = PrivacyBudget(3.0, 1e-9, ledger=address, name="questions")

    def score(self, name, tolerance):
        cv, (X, y) = self.splitters[name], self.rows[name]
        _, fold = next(cv.split(X, y))
        return GuessAndCheckScorer(cv, tolerance=tolerance)(Stump().fit(X, y), X[fold], y[fold])

    def ask(self):
        mechanism = GuessAndCheck(self.accountant, tolerance=0.1)
        return mechanism.ask(StatisticalQuery(lambda rows: rows > 0), [0.5, 0.9])

    def release(self, epsilon, delta):
        transformer = PrivateMarginalsTransformer(
            epsilon=epsilon, delta=delta, domain=[0, 1], budget=self.budget
        )
        transformer.fit((self.X > 0).astype(int))

    def close(self):
        """Spend all of an account of its own."""
        cv = ReusableHoldoutCV(3, shuffle=False, ledger=self.address, name="closed")
        model = Stump().fit(*cv.seal(*table(600, 4)))
        return GuessAndCheckScorer(cv).certify(model, final=True)

    def run(self):
        for name in HOLDOUTS:
            self.score(name, tolerance=0.3)
            self.score(name, tolerance=0.001)
        scorer = GuessAndCheckScorer(self.splitters["drawn"])
        new, old = (Stump(threshold).fit(*self.rows["drawn"]) for threshold in (0.0, 1.0))
        scorer.certify(new, label="first")
        scorer.compare(new, old, guess=0.1)
        scorer.check(new, at_least=0.5)
        scorer.ask(old)
        self.splitters["drawn"].report(old, by=lambda rows: rows[:, 1] > 0)
        scorer.certify(new, label="first")  # a repeat
        scorer.certify(GaussianNB().fit(*table(600, 1)))  # of unknown origin
        self.close()
        self.ask()
        with suppress(HoldoutScoringError):
            GuessAndCheck(self.accountant).ask(lambda rows: np.nan, 0.5)
        self.release(0.5, 0.0)
        self.release(1.0, 1e-9)
        return self

    def shown(self):
        """Return the status and history of each account, as plain values."""
        accounts = {f"holdout/{name}": cv for name, cv in self.splitters.items()}
        accounts["mechanism/questions"] = self.accountant
        shown = {
            label: {"status": asdict(owner.status()), "history": _rows_of(owner.history())}
            for label, owner in accounts.items()
        }
        status = {"spent": self.budget.spent, "remaining": self.budget.remaining}
        return shown | {"privacy/questions": {"status": status, "history": self.budget.history()}}


def _rows_of(columns):
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [
        {name: None if value != value else value for name, value in zip(columns, row, strict=True)}
        for row in rows
    ]


def _dump(url):
    command = [find_binaries() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    # Without settings, psql commands and the schema's name, it loads anywhere through a driver.
    dump = re.sub(r"^(--|SET |SELECT pg_catalog|\\).*\n", "", dump, flags=re.MULTILINE)
    return re.sub(r"\n{2,}", "\n", dump.replace("public.skholdout", "skholdout")).lstrip()


def save_fixture():
    stem = FIXTURES / f"ledger-v{len(MIGRATIONS)}"
    if stem.with_suffix(".db").exists():
        raise SystemExit(f"{stem.name} exists already.")
    shown = {"sqlite": Study(stem.with_suffix(".db")).run().shown()}
    with PostgresServer() as server:
        shown["postgres"] = Study(server.url).run().shown()
        stem.with_suffix(".sql").write_text(_dump(server.url))
    stem.with_suffix(".json").write_text(json.dumps(shown, indent=1) + "\n")


if __name__ == "__main__":
    save_fixture()
