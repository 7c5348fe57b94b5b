"""What private features are worth to a small model, and how fast they and queries are.

Run as ``python -m benchmarks.marginals_features [accuracy] [identifiers] [speed]``.
"""

import itertools
import sys
import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from benchmarks._harness import best_seconds, report
from benchmarks._marginals_data import coded_table
from skholdout import PrivacyLeakWarning, PrivateMarginalsTransformer

TARGET = "income>50K"
SENSITIVE_ROWS = 36_000
TEST_ROWS = 8_000
RELEASES = 5
DRAWS_PER_RELEASE = 4


def auc(features: np.ndarray, y: np.ndarray, train: np.ndarray, C: float = 1.0) -> float:
    model = LogisticRegression(C=C, max_iter=1000).fit(features[train], y[train])
    return roc_auc_score(y[-TEST_ROWS:], model.decision_function(features[-TEST_ROWS:]))


def with_pairs(X: Any) -> np.ndarray:
    """Append a code for each pair of columns, which gives a peer the features of order 2."""
    columns = np.asarray(X).T
    pairs = (first * 1_000 + second for first, second in itertools.combinations(columns, 2))
    return np.column_stack([*columns, *pairs])


def accuracy() -> None:
    """Encoders learn from 36,000 rows. The model learns from a few others."""
    frame, domain = coded_table("adult_discrete")
    del domain[TARGET]
    scores: dict[tuple[int, str], list[float]] = {}
    for seed in range(RELEASES):
        rng = np.random.default_rng(seed)
        X = frame.iloc[rng.permutation(len(frame))]
        y, X = X[TARGET].to_numpy(), X.drop(columns=TARGET)
        sensitive, rest = (X[:SENSITIVE_ROWS], y[:SENSITIVE_ROWS]), X[SENSITIVE_ROWS:]
        on_pairs = make_pipeline(FunctionTransformer(with_pairs), TargetEncoder())
        encoders = {"TargetEncoder": TargetEncoder(), "TargetEncoder with pairs": on_pairs} | {
            f"order {order}": PrivateMarginalsTransformer(
                order, domain=domain, target_domain=[0, 1], random_state=seed
            )
            for order in (1, 2)
        }
        one_hot = OneHotEncoder(categories=[list(cells) for cells in domain.values()])
        features = {"one-hot": one_hot.fit_transform(rest)}
        for name, encoder in encoders.items():
            encoded = encoder.fit(*sensitive).transform(rest)
            features[name] = encoded
            features[f"{name}, standardised"] = StandardScaler().fit_transform(encoded)
        for size in (100, 500):
            for _ in range(DRAWS_PER_RELEASE):
                train = rng.choice(len(rest) - TEST_ROWS, size, replace=False)
                for name, matrix in features.items():
                    score = auc(matrix, y[SENSITIVE_ROWS:], train)
                    scores.setdefault((size, name), []).append(score)
                # The penalty grows with the number of features, and is not tuned.
                matrix = features["order 2, standardised"]
                score = auc(matrix, y[SENSITIVE_ROWS:], train, C=X.shape[1] / matrix.shape[1])
                scores.setdefault((size, "scaled penalty, order 2"), []).append(score)
    mean = {key: float(np.mean(values)) for key, values in scores.items()}
    for (size, name), score in sorted(mean.items()):
        report(f"{size} rows, {name}: AUC", score)
    for (size, name), score in sorted(mean.items()):
        if name.startswith("order"):
            peer = mean[size, "TargetEncoder" + name[len("order 1") :]]
            share = (score - mean[size, "one-hot"]) / (peer - mean[size, "one-hot"])
            report(f"{size} rows, {name}: share of the gap recovered", share, at_least=0.8)


def identifiers() -> None:
    """A model is trained on the encoder's own rows, which have a column of random identifiers."""
    frame, domain = coded_table("adult_discrete")
    del domain[TARGET]
    y, X = frame[TARGET].to_numpy(), frame.drop(columns=TARGET)
    X["id"], domain["id"] = np.random.default_rng(0).permutation(len(X)), range(len(X))
    train = np.arange(SENSITIVE_ROWS)
    private = PrivateMarginalsTransformer(1, domain=domain, target_domain=[0, 1], random_state=0)
    for name, encoder in {"order 1": private, "TargetEncoder.fit": TargetEncoder()}.items():
        features = encoder.fit(X.iloc[train], y[train]).transform(X)
        model = LogisticRegression(max_iter=1000).fit(features[train], y[train])
        gap = roc_auc_score(y[train], model.decision_function(features[train]))
        gap -= auc(features, y, train)
        target = 0.08 if encoder is private else None
        report(f"identifiers, {name}: training AUC less test AUC", gap, at_most=target)


def speed() -> None:
    frame, domain = coded_table("adult_discrete")
    X, y = frame.drop(columns=TARGET), frame[TARGET]
    features = {column: domain[column] for column in X}
    ours = PrivateMarginalsTransformer(domain=features, target_domain=[0, 1]).fit(X, y)
    peer = TargetEncoder().fit(X, y)
    (first,) = best_seconds(lambda: ours.transform(X), repeats=1)
    seconds = best_seconds(lambda: ours.transform(X), lambda: peer.transform(X))
    per_column = np.divide(seconds, [len(ours.get_feature_names_out()), X.shape[1]])
    report("transform, the first call, which also estimates the tables: seconds", first)
    report("transform: times as fast per column", per_column[1] / per_column[0], at_least=1)

    rng = np.random.default_rng(0)
    for name in ("nltcs", "plants", "adult_discrete"):
        frame, domain = coded_table(name)
        summary = PrivateMarginalsTransformer(3, domain=domain).fit(frame).summary_
        columns = rng.random((100_000, len(domain))).argsort(axis=1)[:, :3]
        values = rng.integers(np.array([len(cells) for cells in domain.values()])[columns])
        (batch,) = best_seconds(
            lambda s=summary, c=columns, v=values: s.query_batch(c, v), repeats=1
        )
        few = [dict(zip(c, v, strict=True)) for c, v in zip(columns[:100], values, strict=False)]
        (loop,) = best_seconds(lambda s=summary, few=few: [s.query(q) for q in few], repeats=1)
        report(f"{name}: seconds for a first batch of 100,000 queries", batch)
        report(f"{name}: times as fast per query as a loop", loop * 1000 / batch, at_least=10)


if __name__ == "__main__":
    warnings.simplefilter("ignore", PrivacyLeakWarning)
    for part in (accuracy, identifiers, speed):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
