"""The time of a protected search on Adult, over a plain one that also scores the holdout."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks._harness import best_seconds, data_path, report
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV


def measure(X, y, metric, n_jobs, ledger):
    cv = ReusableHoldoutCV(ledger=ledger)
    X_dev, y_dev = cv.seal(X, y)
    X_test, y_test = X.drop(X_dev.index), y.drop(y_dev.index)
    plain_scorer = get_scorer(metric)

    def score_fold_and_holdout(model, X, y):
        plain_scorer(model, X_test, y_test)
        return plain_scorer(model, X, y)

    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0))
    grid = {"decisiontreeclassifier__max_depth": [3, 4]}
    options = {"refit": False, "n_jobs": n_jobs}
    plain = GridSearchCV(
        model, grid, cv=list(cv.split(X_dev, y_dev)), scoring=score_fold_and_holdout, **options
    )
    protected = GridSearchCV(model, grid, cv=cv, scoring=GuessAndCheckScorer(cv, metric), **options)
    plain_seconds, seconds = best_seconds(
        lambda: plain.fit(X_dev, y_dev), lambda: protected.fit(X_dev, y_dev), repeats=10
    )
    fit_ms = 1000 * plain.cv_results_["mean_fit_time"].mean()
    label = f"{metric}, n_jobs={n_jobs}, fits of {fit_ms:.0f} ms: protected over plain"
    report(label, seconds / plain_seconds, at_most=1.10)


if __name__ == "__main__":
    X = pd.read_csv(data_path("adult.csv.gz"))
    y = X.pop("income")
    with tempfile.TemporaryDirectory() as folder:
        for metric, n_jobs in (("accuracy", 1), ("roc_auc", 1), ("accuracy", 2)):
            measure(X, y, metric, n_jobs, Path(folder, "study.db"))
