"""How often an honest score is a wrong guess under the automatic tolerance, and what it costs."""

import warnings

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import cohen_kappa_score, make_scorer

from benchmarks._harness import report
from skholdout._rows import Rows
from skholdout.model_selection._scoring import Scoring
from tests.model_selection.metrics.problems import Trial, guess, score

N_FOLD, N_HOLDOUT, N_FOLDS, N_HOLDOUTS = 400, 500, 150, 150


class Classifier(ClassifierMixin, BaseEstimator):
    """Its input is its probabilities."""

    def __init__(self, n_classes):
        self.n_classes = n_classes
        self.classes_ = np.arange(n_classes)

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


class Regressor(RegressorMixin, BaseEstimator):
    def predict(self, X):
        return X


def binary(base_log_odds, slope):
    def draw(rng, n):
        chance = expit(base_log_odds + slope * rng.normal(size=n))
        return Trial(Classifier(2), Rows(np.c_[1 - chance, chance], 1 * (rng.random(n) < chance)))

    return draw


def five_classes(rng, n):
    chances = softmax(2 * rng.normal(size=(n, 5)) + np.array([0, 0, -1, -3, -5]), axis=1)
    y = (rng.random((n, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Trial(Classifier(5), Rows(chances, y))


def regression(noise):
    def draw(rng, n):
        signal = 3 * rng.normal(size=n)
        return Trial(Regressor(), Rows(signal, signal + noise(rng, n)))

    return draw


BINARY = ("accuracy", "recall", "precision", "f1", "balanced_accuracy", "roc_auc")
BINARY += ("average_precision", "neg_brier_score", "neg_log_loss", "matthews_corrcoef")
REGRESSION = ("neg_mean_absolute_error", "neg_mean_squared_error", "neg_root_mean_squared_error")
REGRESSION += ("r2", "neg_median_absolute_error")
POPULATIONS = {
    "balanced classes": (binary(0, 2), BINARY),
    "2% positive": (binary(-6.5, 2.7), (*BINARY, make_scorer(cohen_kappa_score))),
    "nearly separable": (binary(0, 150), BINARY),
    "five classes, one rare": (five_classes, ("balanced_accuracy", "f1_macro", "f1_weighted")),
    "normal errors": (regression(lambda rng, n: rng.normal(size=n)), REGRESSION),
    "Student errors, 3 degrees": (regression(lambda rng, n: rng.standard_t(3, n)), REGRESSION),
    "log-normal errors": (regression(lambda rng, n: rng.lognormal(size=n) - 1.65), REGRESSION),
}


def main():
    warnings.simplefilter("ignore")
    for title, (draw, names) in POPULATIONS.items():
        rng = np.random.default_rng(0)
        folds = [draw(rng, N_FOLD) for _ in range(N_FOLDS)]
        holdouts = [draw(rng, N_HOLDOUT) for _ in range(N_HOLDOUTS)]
        metrics = [Scoring(name) for name in names]
        if names is REGRESSION:
            metrics.append(Scoring("neg_mean_squared_error", loss_range=(0, 100)))
        for metric in metrics:
            guessed = [guess(metric, fold, N_HOLDOUT)[:2] for fold in folds]
            guesses, tolerances = np.transpose(guessed)
            gaps = np.array([[score(metric, holdout)] for holdout in holdouts]) - guesses
            report(f"{title}: {metric.name}: % wrong", 100 * np.mean(np.abs(gaps) > tolerances))
            report("    tolerance in standard errors", np.nanmedian(tolerances) / np.nanstd(gaps))


if __name__ == "__main__":
    main()
