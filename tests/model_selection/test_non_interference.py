"""Two holdouts that give the same symbols must look the same in every way."""

import io
import traceback
import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV

from skholdout import GuessAndCheckScorer, HoldoutDisplay, ReusableHoldoutCV
from skholdout._holdout._guess import Guess
from skholdout._holdout._history import statements_of
from skholdout.exceptions import HoldoutScoringError, LedgerError, SearchAborted
from tests.model_selection.studies import SIGNAL, Vote, table

N_HOLDOUT = 5000


class Blabber(Vote):
    """Quotes the rows that it is shown, in a warning, or in an error if it is fussy."""

    def __init__(self, weights=None, fussy=False):
        self.weights, self.fussy = weights, fussy

    def predict(self, X):
        if X[0, 0] >= 10_000:  # a sealed row
            warnings.warn(f"I saw {X[0]}", stacklevel=1)
            if self.fussy:
                raise ValueError(f"I refuse {X[0]}")
        return super().predict(X)


def holdout_where_signal_is_right(n_right, seed):
    X, _ = table(N_HOLDOUT, seed)
    is_right = np.random.default_rng(seed).permutation(N_HOLDOUT) < n_right
    return X, np.where(is_right, X[:, 1] > 0, X[:, 1] <= 0).astype(int)


def observe(holdout, scoring="accuracy"):
    """Return the symbols of a whole study, and everything that its user can see."""
    cv = ReusableHoldoutCV(3, reserve=0)
    X_dev, y_dev = cv.seal(*table(), holdout=holdout)
    scorer = GuessAndCheckScorer(cv, scoring, tolerance=0.04, max_wrong=8)
    grid = {"weights": [SIGNAL, (0, -1, 0, 0)], "fussy": [False, True]}
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        search = GridSearchCV(Blabber(), grid, cv=cv, scoring=scorer).fit(X_dev, y_dev)
        certificates = [scorer.certify(search), scorer.compare(search, Vote((0, -1, 0, 0)).fit())]
        other = Blabber((0, 1, 0.001, 0)).fit()
        certificates += [
            scorer.check(other, beats=Blabber((0, -1, 0, 0)).fit()),
            scorer.check(other, at_least=0.9),
            scorer.preview(other),
            GuessAndCheckScorer(cv, tolerance=0.04).ask(other),
            *cv.report(other, by=lambda X: X[:, 2] > 0),
        ]
        with pytest.raises(HoldoutScoringError) as failure:
            scorer.certify(Blabber(SIGNAL, fussy=True).fit())
    picture = io.BytesIO()
    HoldoutDisplay.from_splitter(cv, ax=Figure().subplots()).figure_.savefig(picture, format="raw")
    account = cv._shared.seal.account
    # Besides these, the ledger has the fingerprints by which it knows rows and predictions again.
    entries = [entry | {"time": None, "digest": None} for entry in statements_of(account.entries())]
    state = account.state()
    results = pd.DataFrame(search.cv_results_).filter(regex="^(?!.*time)")
    visible = {
        "results": results.to_csv(),
        "certificates": certificates,
        "reprs": [repr(search), scorer._repr_html_(), *map(str, certificates), cv.status()],
        "error": (repr(failure.value), failure.value.__cause__, failure.value.__context__),
        "warnings": [str(warning.message) for warning in warned],
        "ledger": (entries, state.transcript, state.experience, len(state.failures)),
        "history": pd.DataFrame(cv.history()).drop(columns="time").to_csv(),
        "picture": picture.getvalue(),
    }
    return [(e.get("symbol"), e.get("symbols", e.get("passed"))) for e in entries], visible


ONE, OTHER = holdout_where_signal_is_right(3702, 1), holdout_where_signal_is_right(3701, 2)


def test_holdouts_with_equal_symbols_and_unequal_scores_look_the_same():
    (symbols, visible), (other_symbols, other_visible) = observe(ONE), observe(OTHER)
    assert symbols == other_symbols
    assert any(symbol for symbol, _ in symbols)
    assert visible["warnings"]
    for what in visible:
        assert visible[what] == other_visible[what], what


def test_the_comparison_notices_a_leak(monkeypatch):
    honest_symbol, leaked = Guess.symbol, []

    def remembering_symbol(self, value):
        leaked.append(value)
        return honest_symbol(self, value)

    monkeypatch.setattr(Guess, "symbol", remembering_symbol)
    monkeypatch.setattr(Guess, "answer", lambda self, symbol: leaked[-1])
    assert observe(ONE)[1]["results"] != observe(OTHER)[1]["results"]


@pytest.mark.parametrize("certifies", [False, True])
def test_a_commit_that_fails_leaves_no_secret_in_the_traceback(certifies, tmp_path):
    class LosesTheLedger(Vote):
        def predict(self, X):
            if X[0, 0] >= 10_000:  # a sealed row
                (tmp_path / "study.db").unlink()
            return super().predict(X)

    cv = ReusableHoldoutCV(reserve=0, ledger=tmp_path / "study.db")
    X_dev, y_dev = cv.seal(*table(), holdout=ONE)
    _, fold = next(cv.split(X_dev, y_dev))
    scorer, model = GuessAndCheckScorer(cv, tolerance=1e-9), LosesTheLedger(SIGNAL).fit()
    with pytest.raises(LedgerError if certifies else SearchAborted) as failure:
        scorer.certify(model) if certifies else scorer(model, X_dev[fold], y_dev[fold])
    shown = traceback.TracebackException.from_exception(failure.value, capture_locals=True)
    text, score = "".join(shown.format()), 3702 / N_HOLDOUT
    assert str(score) not in text
    assert str(Guess(model.score(X_dev[fold], y_dev[fold]), 1e-9).symbol(score)) not in text


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_withhold_warnings_too(backend, capfd):
    cv = ReusableHoldoutCV()
    X_dev, y_dev = cv.seal(*table(), holdout=ONE)
    scorer = GuessAndCheckScorer(cv, max_wrong=None)
    search = GridSearchCV(Blabber(), {"weights": [SIGNAL] * 8}, cv=cv, scoring=scorer, n_jobs=2)
    with parallel_config(backend=backend), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        search.fit(X_dev, y_dev)
        warnings.warn("afterwards", stacklevel=1)
    assert cv.status().n_queries == 40
    assert [str(warning.message) for warning in warned] == ["afterwards"]
    assert "I saw" not in capfd.readouterr().err
