"""The time of a protected search over a plain one, and of seal over train_test_split."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks._harness import best_seconds, data_path, report
from skholdout import GuessAndCheckScorer, ReusableHoldoutCV


def searches(label, X, y, model, metric="accuracy"):
    """The plain search has the same folds, and never touches a holdout."""
    grid = {next(name for name in model.get_params() if "max_depth" in name): [4, 5, 6, 7]}
    search = partial(GridSearchCV, model, grid, refit=False)
    with tempfile.TemporaryDirectory() as folder:
        ledgers = {"temporary ledger": None, "ledger on disk": Path(folder, "study.db")}
        protected = []
        for ledger in ledgers.values():
            cv = ReusableHoldoutCV(ledger=ledger)
            rows = cv.seal(X, y)
            protected.append(search(cv=cv, scoring=GuessAndCheckScorer(cv, metric)))
        plain = search(cv=list(cv.split(*rows)), scoring=metric)
        tasks = [partial(each.fit, *rows) for each in (plain, *protected)]
        base, *seconds = best_seconds(*tasks, repeats=20)
    fit_ms = 1000 * plain.cv_results_["mean_fit_time"].mean()
    for name, time, at_most in zip(ledgers, seconds, (1.15, 1.3), strict=True):
        report(f"{label}, {metric}, fits of {fit_ms:.0f} ms, {name}", time / base, at_most=at_most)


def search_times():
    tree = DecisionTreeClassifier(random_state=0)
    coded = pd.read_csv(data_path("adult_discrete.csv.gz"), nrows=16_000)
    y = coded.pop("income>50K")
    for metric in ("accuracy", "roc_auc"):
        searches("array", coded.to_numpy(float), y.to_numpy(), tree, metric)
    searches("frame of numbers", coded, y, tree)

    X = pd.read_csv(data_path("adult.csv.gz"), nrows=1500)
    y = X.pop("income")
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    text = encoder, make_column_selector(dtype_exclude="number")
    pipeline = make_pipeline(make_column_transformer(text, remainder="passthrough"), tree)
    searches("frame with text", X, y, pipeline)


def seal(X, y, **way):
    ReusableHoldoutCV().seal(X, y, **way)


def seal_times(n_rows=10**6):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 20)), rng.integers(2, size=n_rows)
    words = np.array([f"word {number}" for number in range(100)], dtype=object)
    mixed = pd.DataFrame(X[:, :4]).assign(**dict.fromkeys("ab", rng.choice(words, n_rows)))
    tables = {"20 columns": X, "5 columns": X[:, :5].copy(), "a frame with text": mixed}
    for label, table in tables.items():
        ours, theirs = best_seconds(partial(seal, table, y), partial(train_test_split, table, y))
        report(f"a million rows, {label}: seal over train_test_split", ours / theirs, at_most=5)

    ours, theirs = best_seconds(
        partial(seal, X, y, ids=rng.permutation(n_rows)), partial(train_test_split, X, y), repeats=1
    )
    report("a million rows, 20 columns and ids: seal over train_test_split", ours / theirs)

    integers = pd.DataFrame({"when": rng.integers(10**9, size=n_rows)})
    times = integers.astype("datetime64[s]").astype("datetime64[ns]")
    slow, quick = best_seconds(partial(seal, times, y), partial(seal, integers, y))
    report("a datetime column over an integer one", slow / quick, at_most=2)

    tenth = n_rows // 10
    large, small = best_seconds(partial(seal, X, y), partial(seal, X[:tenth], y[:tenth]))
    report("a million rows over 100,000", large / small, at_most=11)


if __name__ == "__main__":
    search_times()
    seal_times()
