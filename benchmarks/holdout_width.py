"""What 1,000 honest scores cost on Adult: the first certificate's width, and wrong guesses.

Fitting 1,000 models for each of 200 searches would take hours. So 200 trees of many shapes are
fitted once, each on five overlapping samples of 10,000 rows set aside, and every search replays
their predictions through the real splitter, scorer and ledger, on a new split of the other rows.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import KFold, ParameterGrid
from sklearn.tree import DecisionTreeClassifier

from benchmarks._harness import data_path, report
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

N_SET_ASIDE = 10_000
GRID = ParameterGrid(
    {
        "max_depth": [2, 3, 4, 5, 6, 8, 10, 12, 16, None],
        "min_samples_leaf": [1, 3, 10, 30, 100],
        "max_features": [0.3, 0.5, 0.7, None],
    }
)


class Replay(ClassifierMixin, BaseEstimator):
    """Give stored predictions for rows whose only column is their number."""

    def __init__(self, predictions):
        self.predictions = predictions
        self.classes_ = np.array([0, 1])

    def predict(self, X):
        return self.predictions[X[:, 0]]


def fit_models():
    table = pd.read_csv(data_path("adult.csv.gz")).sample(frac=1, random_state=0)
    y = pd.factorize(table.pop("income"), sort=True)[0].astype(np.int8)
    X = np.column_stack([pd.factorize(table[name], sort=True)[0] for name in table]).astype("f4")
    samples = [train for train, _ in KFold().split(range(N_SET_ASIDE))]
    trees = [DecisionTreeClassifier(random_state=seed, **shape) for seed, shape in enumerate(GRID)]
    models = [
        [Replay(clone(tree).fit(X[rows], y[rows]).predict(X[N_SET_ASIDE:])) for rows in samples]
        for tree in trees
    ]
    return models, y[N_SET_ASIDE:]


def run_search(models, y, seed):
    """Return the wrong guesses, and the certificate's width over that of a holdout used once."""
    cv = ReusableHoldoutCV(random_state=seed)
    X_dev, y_dev = cv.seal(np.arange(len(y))[:, None], y)
    scorer = GuessAndCheckScorer(cv, max_wrong=None)
    folds = [(X_dev[rows], y_dev[rows]) for _, rows in cv.split(X_dev, y_dev)]
    scores = [
        np.mean([scorer(model, *fold) for model, fold in zip(fits, folds, strict=True)])
        for fits in models
    ]
    winner = models[np.argmax(scores)][0]
    certificate = scorer.certify(winner)
    is_right = np.delete(winner.predictions == y, X_dev[:, 0])
    once = binomtest(int(is_right.sum()), len(is_right)).proportion_ci(0.95)
    return cv.status().n_wrong, (certificate.high - certificate.low) / (once.high - once.low)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=200)
    models, y = fit_models()
    wrong, ratio = np.transpose(
        [run_search(models, y, s) for s in range(parser.parse_args().searches)]
    )
    report("share of searches with no wrong guess", np.mean(wrong == 0), at_least=0.95)
    report("width over a holdout used once, median", np.median(ratio), at_most=1.35)
    report("the same, widest with no wrong guess", ratio[wrong == 0].max(), at_most=1.35)
    report("the same, mean of all searches", ratio.mean())
    report("the same, widest of all searches", ratio.max())
