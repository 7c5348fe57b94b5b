"""Each metric's final certificate, as a multiple of the width of a 95% bootstrap interval."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from benchmarks._harness import data_path, report
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout._rows import Rows
from skholdout.model_selection._scoring import Scoring
from tests.model_selection.metrics.problems import Plan, Trial

N_RESAMPLES = 600
N_HOLDOUT, N_DEVELOPMENT = 8000, 16_000
MAE, RMSE = "neg_mean_absolute_error", "neg_root_mean_squared_error"


def coded(name):
    table = pd.read_csv(data_path(f"{name}.csv.gz")).sample(
        N_HOLDOUT + N_DEVELOPMENT, random_state=0
    )
    return table.apply(lambda c: c if c.dtype.kind in "if" else c.astype("category").cat.codes)


def problems():
    """Yield a name, a table, a target, a kind of model, and (metric, loss range) pairs."""
    adult, diamonds = coded("adult"), coded("diamonds")
    names = ("accuracy", "recall", "precision", "f1", "balanced_accuracy", "roc_auc")
    metrics = [*((name, None) for name in names), ("neg_log_loss", (0, 5))]
    yield "Adult", adult, "income", HistGradientBoostingClassifier, metrics
    ideal = diamonds.assign(cut=1 * (diamonds["cut"] == diamonds["cut"].mode()[0]))
    yield "diamonds, ideal cut", ideal, "cut", HistGradientBoostingClassifier, [("roc_auc", None)]
    metrics = [(name, None) for name in ("f1_macro", "roc_auc_ovo", "roc_auc_ovr")]
    yield "diamonds, five cuts", diamonds, "cut", HistGradientBoostingClassifier, metrics
    metrics = [(MAE, (0, 5000)), (RMSE, (0, 5000)), (MAE, None), (RMSE, None), ("r2", None)]
    prices = diamonds.astype({"price": float})
    yield "diamonds, price", prices, "price", HistGradientBoostingRegressor, metrics


def bootstrap_widths(scoring, models, X, y):
    """Return the percentile interval's width for the first model, and for the difference."""
    planned, scores = Plan(scoring, *(Trial(model, Rows(X, y)) for model in models)), []
    for rows in np.random.default_rng(0).integers(len(y), size=(N_RESAMPLES, len(y))):
        new, old = (planned.metric.score(each.take(rows)) for each in planned.seen)
        scores.append([new, new - old])
    return np.ptp(np.quantile(scores, [0.025, 0.975], axis=0), axis=0)


def main():
    for title, table, target, kind, metrics in problems():
        X, y = table.drop(columns=target).to_numpy(float), table[target].to_numpy()
        holdout, development = (X[:N_HOLDOUT], y[:N_HOLDOUT]), (X[N_HOLDOUT:], y[N_HOLDOUT:])
        models = [
            kind(max_iter=30, max_depth=depth, early_stopping=False).fit(*development)
            for depth in (None, 4)
        ]
        for name, loss_range in metrics:
            scorers = []
            for _ in models:
                cv = ReusableHoldoutCV()
                cv.seal(*development, holdout=holdout)
                scorers.append(GuessAndCheckScorer(cv, name, loss_range=loss_range))
            shown = (
                scorers[0].certify(models[0], final=True, trusted=True),
                scorers[1].compare(*models, final=True, trusted=True),
            )
            plain = bootstrap_widths(Scoring(name, loss_range=loss_range), models, *holdout)
            for certificate, width in zip(shown, plain, strict=True):
                label = certificate.metric + ", approximate" * (
                    "approximation" in certificate.method
                )
                report(f"{title}: {label}", (certificate.high - certificate.low) / width)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
