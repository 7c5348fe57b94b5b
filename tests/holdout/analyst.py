"""An analyst with direct access to the holdout's kinds of step.

A row is a whole number, and a model is the table of the rows that it gets right.
"""

import math
from dataclasses import replace

import numpy as np

from skholdout._holdout._account import HOLDOUT_KIND, AccountState, HoldoutAccount, Part
from skholdout._holdout._claim import Claim, Forecast
from skholdout._holdout._guess import Guess
from skholdout._holdout._history import history_of
from skholdout._holdout._holdout import Holdout, Request
from skholdout._holdout._step import Look
from skholdout._metrics._catalogue import find_metric
from skholdout._metrics._predictions import Predictions, Sampling
from skholdout._rows import Rows
from skholdout.ledger import MemoryLedger

ACCURACY = find_metric("accuracy_score", {})
BINOMIAL = ACCURACY.interval([Predictions(np.ones(1), np.ones(1))])


class Table:
    def __init__(self, right):
        self.right = right

    def predict(self, rows, metrics):
        return [Predictions.of(rows, self.right[rows.X], (0, 1), Sampling((0, 1)))]


class Remembering(MemoryLedger):
    durable = True


def claim_of(model, guess, binomial=True, second_guess=None, n_rows=10**6):
    error = math.sqrt(max(guess * (1 - guess), 0.01) / n_rows)
    forecasts = [
        Forecast(each, error, n_rows) for each in (guess, second_guess) if each is not None
    ]
    interval, about = replace(BINOMIAL, binomial=binomial), {"kind": "certificate"}
    return Claim((Table(model),), ACCURACY, interval, tuple(forecasts), "accuracy", None, about)


class Analyst:
    def __init__(self, checked, reserve=(), delta=0.05):
        ledger, rows = Remembering(), np.array([*checked, *reserve])
        state = AccountState.new(len(reserve) / len(rows)).to_record()
        self.account = HoldoutAccount.of(ledger, ledger.open_account(HOLDOUT_KIND, "a", {}, state))
        is_reserved = np.arange(len(rows)) >= len(checked)
        self.holdout = Holdout(Rows(rows, np.ones(len(rows))), self.account, is_reserved)
        self.delta, self.models = delta, []

    def ask(self, model, guess, tolerance, part=Part.CHECKED):
        self.models.append(model)
        return self.holdout.answer(
            Table(model),
            ACCURACY,
            Guess(guess, tolerance, (0, 1)),
            part=part,
            max_wrong=None,
            failure_key=lambda: "",
            about={"mean_range": [0, 1]},
        )

    def certify(self, model, guess, final=False, key=None, **options):
        look = Look.FINAL if final else Look.PRECISE
        return self._state([model], [claim_of(model, guess, **options)], look, key)[0]

    def report(self, models, guesses, final=False):
        claims = [claim_of(*pair, False) for pair in zip(models, guesses, strict=True)]
        return self._state(models, claims, Look.FINAL if final else Look.CONFIRM)

    def check(self, model, threshold, guess):
        claim = replace(claim_of(model, guess), about={"kind": "check"})
        entry = self.holdout.check(self._request([claim]), threshold)
        self.models.append(model)
        return entry["passed"]

    def erred(self, population):
        """Whether any statement is false of a population with these chances of each row."""
        truth = np.array([population @ model for model in self.models])
        history = history_of(self.account.entries(), 1 - self.delta)
        overclaimed = (history["kind"] == "check") & (history["low"] >= truth - 1e-12)
        return bool((overclaimed | (history["low"] > truth) | (history["high"] < truth)).any())

    def _request(self, claims, key=None):
        key = key or str(len(self.models))
        return Request(claims, math.log(self.delta), key, key)

    def _state(self, models, claims, look, key=None):
        before = self.account.state().transcript.n_certificates
        entries = self.holdout.certify(self._request(claims, key), look)
        self.models += models * (self.account.state().transcript.n_certificates > before)
        return entries
