"""Tables whose index says which row is which, and what became of them at a seal."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout._holdout._account import Part
from skholdout.exceptions import HoldoutWarning


def slow(*values):
    """Leave one more form of a case to CI."""
    return pytest.param(*values, marks=pytest.mark.slow)


def measured(n_rows=1000, seed=0):
    """Return four measurements and a label."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X.index += 100_000 * seed
    return X, (X["a"] + rng.normal(size=n_rows) > 0).astype(int)


def surveyed(n_rows=1000, seed=0):
    """Return ten answers of few values each, one of them text, and a label."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(4, size=(n_rows, 9)), columns=list("abcdefghi"))
    X["town"] = rng.choice(["north", "south", "east"], n_rows)
    X.index += 100_000 * seed
    return X, (X["a"] + rng.normal(size=n_rows) > 1.5).astype(int)


@dataclass
class Sealed:
    cv: ReusableHoldoutCV
    X: pd.DataFrame
    y: pd.Series
    seen: set
    held: set

    @property
    def account(self):
        return self.cv._shared.seal.account.uid

    @property
    def reasons(self):
        seal = self.cv._shared.seal
        return seal.flaws + seal.account.state().breaches

    @property
    def reserve(self):
        return self._index(Part.RESERVE)

    @property
    def checked(self):
        return self._index(Part.CHECKED)

    def _index(self, part):
        return self.cv._shared.seal.contents().holdout._look(part, lambda rows: set(rows.X.index))

    def certify(self):
        return GuessAndCheckScorer(self.cv).certify(
            lambda rows: np.ones(len(rows), int), trusted=True
        )


def seal(ledger, X, y, *, ids=None, groups=None, holdout=None, **options):
    cv = ReusableHoldoutCV(ledger=ledger, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HoldoutWarning)
        X_dev, y_dev, *_ = cv.seal(X, y, ids=ids, groups=groups, holdout=holdout)
    seen = set(X_dev.index)
    return Sealed(cv, X_dev, y_dev, seen, set(holdout[0].index if holdout else X.index) - seen)
