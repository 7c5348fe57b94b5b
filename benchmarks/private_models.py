"""The private classifier and regressor, with no code book, against DP-EBM with one.

Run as ``python -m benchmarks.private_models``. It needs the dependency group ``benchmarks``.
"""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from interpret.privacy import DPExplainableBoostingClassifier, DPExplainableBoostingRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks._harness import data_path, report
from skholdout import PrivateMarginalsClassifier, PrivateMarginalsRegressor

N_SPLITS, DELTA = 5, 1e-9
TARGETS = {
    ("adult", 1.0): {"at_least": 0.912},
    ("adult", 0.1): {"at_least": 0.882},
    ("diamonds", 1.0): {"at_most": 1_100},
    ("diamonds", 0.1): {"at_most": 1_600},
}


def dp_ebm(X: pd.DataFrame, y: pd.Series, epsilon: float, seed: int) -> Any:
    """DP-EBM is told each column's type and true range, for free."""
    numbers = X.select_dtypes("number")
    options = {
        "feature_types": ["continuous" if name in numbers else "nominal" for name in X],
        "privacy_bounds": {name: (own.min(), own.max()) for name, own in numbers.items()},
        "epsilon": epsilon,
        "delta": DELTA,
        "random_state": seed,
        "n_jobs": 1,
    }
    if y.dtype.kind != "i":
        return DPExplainableBoostingClassifier(**options)
    return DPExplainableBoostingRegressor(
        privacy_target_min=y.min(), privacy_target_max=y.max(), **options
    )


def evaluate(model: Any, X: pd.DataFrame, y: pd.Series, seed: int) -> list[float]:
    """Return the AUC or the RMSE, the log loss, and the processor seconds of the fit."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    start = time.process_time()
    model.fit(X_train, y_train)
    seconds = time.process_time() - start
    if y.dtype.kind == "i":
        return [root_mean_squared_error(y_test, model.predict(X_test)), np.nan, seconds]
    chances = model.predict_proba(X_test)[:, 1]
    return [roc_auc_score(y_test, chances), log_loss(y_test, chances), seconds]


def measure(name: str, target: str) -> None:
    X = pd.read_csv(data_path(f"{name}.csv.gz"))
    y, seeds = X.pop(target), range(N_SPLITS)
    is_number = y.dtype.kind == "i"
    ours = PrivateMarginalsRegressor if is_number else PrivateMarginalsClassifier
    booster = (LGBMRegressor if is_number else LGBMClassifier)(verbose=-1, n_jobs=1)
    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    plain = np.mean([evaluate(booster, coded, y, seed) for seed in seeds], axis=0)
    score = "RMSE" if is_number else "AUC"
    report(f"{name}: {score} of LightGBM, not private", plain[0])
    for epsilon in (1.0, 0.1):
        own = np.mean([evaluate(ours(epsilon, random_state=s), X, y, s) for s in seeds], axis=0)
        peer = np.mean([evaluate(dp_ebm(X, y, epsilon, s), X, y, s) for s in seeds], axis=0)
        title = f"{name}, epsilon {epsilon:g}"
        report(f"{title}: {score}", own[0], **TARGETS[name, epsilon])
        report(f"{title}: {score} of DP-EBM", peer[0])
        report(f"{title}: time over DP-EBM's", own[2] / peer[2], at_most=1)
        if not is_number:
            limit = {"at_most": 1.15} if epsilon == 1 else {}
            report(f"{title}: log loss over LightGBM's", own[1] / plain[1], **limit)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure("adult", "income")
    measure("diamonds", "price")
