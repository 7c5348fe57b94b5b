"""Coverage on a population whose accuracy is known: labels are coin flips, so it is one half."""

import numpy as np
from scipy.stats import binomtest
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.accounting import Transcript
from tests.model_selection.studies import Vote

N_CLASSIFIERS, N_HOLDOUT = 40, 300


def coin_flips(rng, n_rows, n_columns=N_CLASSIFIERS):
    return rng.choice([-1.0, 1.0], size=(n_rows, n_columns)), rng.integers(2, size=n_rows)


def majority_of_the_lucky(score):
    """Each column is a random classifier; one that scored badly votes through its opposite."""
    return Vote([np.sign(score(Vote(one).fit()) - 0.5) for one in np.eye(N_CLASSIFIERS)]).fit()


def plain_interval_misses(seed):
    X, y = coin_flips(np.random.default_rng(seed), N_HOLDOUT)
    model = majority_of_the_lucky(lambda model: np.mean(model.predict(X) == y))
    interval = binomtest(int((model.predict(X) == y).sum()), N_HOLDOUT).proportion_ci(0.95)
    return not interval.low <= 0.5 <= interval.high


def any_of_our_intervals_misses(seed):
    rng = np.random.default_rng(seed)
    holdout = coin_flips(rng, N_HOLDOUT)
    cv = ReusableHoldoutCV(2)
    X_dev, y_dev = cv.seal(*coin_flips(rng, 60), holdout=holdout)
    scorer = GuessAndCheckScorer(cv, tolerance=0.01, max_wrong=None)
    _, fold = next(cv.split(X_dev, y_dev))
    model = majority_of_the_lucky(lambda model: scorer(model, X_dev[fold], y_dev[fold]))
    assert scorer.certify(model).guaranteed
    history = cv.history()
    return not ((history["low"] <= 0.5) & (history["high"] >= 0.5)).all()


def test_an_analyst_who_breaks_a_plain_holdout_does_not_break_ours():
    assert np.mean([plain_interval_misses(seed) for seed in range(40)]) > 0.8
    assert np.mean([any_of_our_intervals_misses(seed) for seed in range(40)]) <= 0.05


def test_the_analyst_wins_when_the_accounting_is_switched_off(monkeypatch):
    monkeypatch.setattr(Transcript, "log_weight", 0.0)
    assert np.mean([any_of_our_intervals_misses(seed) for seed in range(8)]) > 0.5


def test_the_best_of_200_candidates_on_random_labels_is_certified_at_chance():
    cv = ReusableHoldoutCV(inner_cv=ShuffleSplit(1, test_size=0.3, random_state=0))
    X_dev, y_dev = cv.seal(*coin_flips(np.random.default_rng(0), 500, 200))
    scorer = GuessAndCheckScorer(cv)
    search = GridSearchCV(Vote(), {"weights": list(np.eye(200))}, cv=cv, scoring=scorer)
    certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert search.best_score_ > 0.58
    assert certificate.low <= 0.5 <= certificate.high
