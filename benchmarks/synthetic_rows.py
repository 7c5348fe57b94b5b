"""How near synthetic rows are to the real ones, what they are worth for training, and their cost.

Run as ``python -m benchmarks.synthetic_rows``.
"""

import pickle
import time
import tracemalloc
import warnings
from math import comb
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks._harness import report
from benchmarks._marginals_data import coded_table
from benchmarks.marginals_questions import DATA, coded_array, release, some_sets
from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals import MarginalSummary, PrivateMarginalsTransformer

TARGET = "income>50K"
MOST_TABLES = 600


def mean_errors(summary: MarginalSummary, rows: np.ndarray, X: np.ndarray, most: int) -> np.ndarray:
    """Return the mean L1 error of the summary's 3-way tables, and of the rows' tables."""
    errors = []
    for columns in some_sets(X.shape[1], 3, most, seed=0):
        table = summary.table(columns)
        truth, drawn = (
            np.bincount(np.ravel_multi_index(own[:, columns].T, table.shape), minlength=table.size)
            / len(own)
            for own in (X, rows)
        )
        errors.append([np.abs(estimate - truth).sum() for estimate in (table.ravel(), drawn)])
    return np.mean(errors, axis=0)


def auc_on_adult(options: dict[str, Any], seed: int = 0) -> tuple[float, float]:
    """Return the AUC on real test rows of a model of the real training rows, and of synthetic."""
    frame, domain = coded_table("adult_discrete")
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    classes = domain.pop(TARGET)
    transformer = PrivateMarginalsTransformer(
        domain=domain, target_domain=classes, handle_unknown="error", random_state=seed, **options
    )
    with warnings.catch_warnings(action="ignore", category=PrivacyLeakWarning):
        synthetic = transformer.fit(train, TARGET).summary_.sample(random_state=seed)

    def auc(rows: Any) -> float:
        encoder = OneHotEncoder(categories=list(map(list, domain.values())))
        model = make_pipeline(encoder, LogisticRegression(max_iter=1_000))
        model.fit(rows[list(domain)], rows[TARGET])
        return roc_auc_score(test[TARGET], model.decision_function(test[list(domain)]))

    return auc(train), auc(synthetic)


def measure(name: str) -> None:
    X, sizes = coded_array(name)
    summary = release(X, sizes, seed=0, order=3)
    fresh = pickle.loads(pickle.dumps(summary))
    sets = some_sets(len(sizes), 3, MOST_TABLES, seed=0)
    start = time.process_time()
    summary.sample(50_000, random_state=0)
    drawn = time.process_time()
    for columns in sets:
        fresh.table(columns)
    reading = time.process_time() - drawn
    of_tables, of_rows = mean_errors(fresh, summary.sample(random_state=0), X, MOST_TABLES)
    report(f"{name}: mean 3-way L1 of the tables", of_tables)
    report(f"{name}: mean 3-way L1 of the rows", of_rows)
    report(f"{name}: rows over tables", of_rows / of_tables, at_most=1.2)
    report(f"{name}: seconds to fit the model and draw 50,000 rows", drawn - start)
    report(f"{name}: seconds to read {len(sets)} of {comb(len(sizes), 3):,} tables", reading)
    tracemalloc.start()
    summary.sample(500_000, random_state=0)
    report(f"{name}: MiB to draw 500,000 rows", tracemalloc.get_traced_memory()[1] / 2**20)
    tracemalloc.stop()


def main() -> None:
    warnings.simplefilter("ignore", PrivacyLeakWarning)
    for name in DATA:
        measure(name)
    real, synthetic = np.mean([auc_on_adult({}, seed) for seed in range(3)], axis=0)
    report("adult_discrete: AUC of logistic regression on the real rows", real)
    report("adult_discrete: AUC on synthetic rows", synthetic, at_least=round(real - 0.012, 4))


if __name__ == "__main__":
    main()
