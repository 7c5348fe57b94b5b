"""Coverage on a population whose scores are known: labels are coin flips, so they are one half."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest, entropy
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout._holdout import _check, _step
from skholdout._holdout._account import Part
from skholdout._holdout._step import Look
from skholdout.accounting import Wealth
from tests.ledgers import splitter
from tests.model_selection.studies import Vote

N_CLASSIFIERS, N_HOLDOUT = 40, 300
COLUMNS = np.eye(N_CLASSIFIERS)
NO_TIES = np.random.default_rng(0).uniform(1, 1.01, N_CLASSIFIERS)


@pytest.fixture(autouse=True)
def _guesses_stay_where_the_analyst_puts_them(monkeypatch):
    """Coverage must not rest on moving or widening a guess after a correction."""
    for module in (_step, _check):
        monkeypatch.setattr(
            module, "remembered", lambda c, _: (c.forecasts[0], c.forecasts[0].score)
        )
    monkeypatch.setattr(_step, "_MOST_STRETCHES", 0)


class Ranker(Vote):
    def decision_function(self, X):
        return np.asarray(X) @ np.asarray(self.weights)


def coin_flips(rng, n_rows, n_columns=N_CLASSIFIERS):
    return rng.choice([-1.0, 1.0], size=(n_rows, n_columns)), rng.integers(2, size=n_rows)


def majority_of_the_lucky(scores):
    """Each column is a random classifier; one that scored badly votes through its opposite."""
    return Ranker(np.sign(np.subtract(scores, 0.5)) * NO_TIES).fit()


def by_search(scorer, models, X_dev, y_dev):
    _, fold = next(scorer.cv.split(X_dev, y_dev))
    return [scorer(model, X_dev[fold], y_dev[fold]) for model in models]


def by_certificates(scorer, models, *_):
    """Work out each step from the history, and guess so that it is confirmed up to one half."""
    holdout, scores = scorer.cv._shared.seal.contents().holdout, []
    scorer.certify(Ranker(NO_TIES).fit())  # the one precise look

    def miss(guess):
        inquiry, claim = scorer._claim([models[0]], guess=guess)
        request, state = inquiry.request([claim], False), holdout.account.state()
        (grid,) = holdout._step(request, state, Look.CONFIRM, Part.ALL).options[0].grids
        return abs(grid.scale.inverse(grid.scale(grid.guess) + grid.margin * grid.error) - 0.46)

    guess = min(np.arange(0.1, 0.5, 0.01), key=miss)
    for model in models:
        scorer.certify(model, guess=guess)
        scores.append(float(holdout.account.entries()[-1]["symbols"][0] != 0))
    return scores


def by_checks(scorer, models, *_):
    # A lax level lets a check tell which side of one half the holdout is on.
    options = {"guess": 1.0, "confidence_level": 0.5}
    return [float(scorer.check(model, at_least=0.495, **options).passed) for model in models]


def by_reports(scorer, models, *_):
    return [float(row.corrected) for row in scorer.cv.report(dict(enumerate(models)), scorer)]


def misleading_rows(rng):
    """Every column scores 0.34 on these, which puts the end of a report's cell near one half."""
    y = np.arange(200) % 2
    right = np.where(np.arange(200) < 68, 1.0, -1.0)
    halves = [
        rng.permuted(np.tile(right[label::2], (N_CLASSIFIERS, 1)), axis=1) for label in (0, 1)
    ]
    return np.stack([-halves[0].T, halves[1].T], axis=1).reshape(200, -1), y


ROUTES = [by_search, by_certificates, by_checks, by_reports]


def any_statement_misses(route, scoring, seed):
    rng = np.random.default_rng(seed)
    holdout = coin_flips(rng, N_HOLDOUT)
    cv = splitter(2)
    rows = misleading_rows(rng) if route is by_reports else coin_flips(rng, 200)
    development = cv.seal(*rows, holdout=holdout)
    scorer = GuessAndCheckScorer(cv, scoring, tolerance=0.01, max_wrong=None)
    model = majority_of_the_lucky(route(scorer, [Ranker(c).fit() for c in COLUMNS], *development))
    passed = scorer.check(model, at_least=0.5, guess=0.9).passed
    assert scorer.certify(model, guess=0.62, final=True).reason is None
    history = cv.history()
    promised = history["guaranteed"] & (history["confidence_level"] >= 0.95)
    return passed or ((history["low"] > 0.5) | (history["high"] < 0.5))[promised].any()


def test_the_analyst_breaks_a_plain_holdout():
    def misses(seed):
        X, y = coin_flips(np.random.default_rng(seed), N_HOLDOUT)
        model = majority_of_the_lucky(((X > 0) == y[:, None]).mean(axis=0))
        interval = binomtest(int((model.predict(X) == y).sum()), N_HOLDOUT).proportion_ci(0.95)
        return not interval.low <= 0.5 <= interval.high

    assert np.mean([misses(seed) for seed in range(40)]) > 0.8


CASES = [
    pytest.param(
        route,
        scoring,
        marks=[] if (route, scoring) == (by_search, "accuracy") else pytest.mark.slow,
    )
    for route in ROUTES
    for scoring in ("accuracy", "roc_auc")
]


@pytest.mark.parametrize(("route", "scoring"), CASES)
def test_the_analyst_does_not_break_ours(route, scoring):
    misses = sum(any_statement_misses(route, scoring, seed) for seed in range(12))
    assert misses <= binom.isf(0.05, 12, 0.05)


@pytest.mark.parametrize(("route", "scoring"), CASES)
def test_the_analyst_wins_when_the_accounting_is_switched_off(route, scoring, monkeypatch):
    monkeypatch.setattr(Wealth, "log_weight", 0.0)
    assert sum(any_statement_misses(route, scoring, seed) for seed in range(6)) >= 4


@pytest.mark.slow
def test_the_best_of_200_candidates_on_random_labels_is_certified_at_chance():
    cv = ReusableHoldoutCV(inner_cv=ShuffleSplit(1, test_size=0.3, random_state=0))
    X_dev, y_dev = cv.seal(*coin_flips(np.random.default_rng(0), 500, 200))
    scorer = GuessAndCheckScorer(cv)
    search = GridSearchCV(Vote(), {"weights": list(np.eye(200))}, cv=cv, scoring=scorer)
    certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert search.best_score_ > 0.58
    assert certificate.low <= 0.5 <= certificate.high


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_each_end_of_an_answers_interval_has_its_share_of_the_error_rate(level):
    """The oracle is Chernoff's bound, from scipy's relative entropy."""
    cv = splitter(2)
    X_dev, y_dev = cv.seal(*coin_flips(np.random.default_rng(0), 2_000))
    by_search(GuessAndCheckScorer(cv), [Ranker(COLUMNS[0]).fit()], X_dev, y_dev)
    (entry,) = cv._shared.seal.contents().holdout.account.entries()[-1:]
    history = cv.history(confidence_level=level)
    for end, side in ((history["low"][0], -1), (history["high"][0], 1)):
        seen = entry["answer"] + side * entry["precision"]
        chance = np.exp(-entry["n_rows"] * entropy([seen, 1 - seen], [end, 1 - end]))
        assert chance == pytest.approx((1 - level) * np.exp(entry["log_level"]), rel=0.02)
