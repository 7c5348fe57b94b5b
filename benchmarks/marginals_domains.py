"""What it costs to find a table's cells privately, and to protect people rather than rows.

Run as ``python -m benchmarks.marginals_domains [adult] [lognormal] [people]``.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks._harness import best_seconds, data_path, report
from benchmarks.marginals_scale import in_new_process, peak_gib
from skholdout import Bins, PrivateBins, PrivateMarginalsTransformer

SENSITIVE_ROWS = 36_000
TRAINING_ROWS = 4_000
RELEASES = 5
ADULT_BINS = {
    "age": Bins([17, 22, 26, 30, 35, 40, 45, 50, 55, 65, 91]),
    "fnlwgt": Bins([0, 50e3, 100e3, 150e3, 200e3, 250e3, 300e3, 400e3, 1500e3]),
    "education-num": range(1, 17),
    "capital-gain": Bins([0, 1, 3000, 5000, 7000, 10_000, 20_000, 100_000]),
    "capital-loss": Bins([0, 1, 1500, 1800, 2000, 5000]),
    "hours-per-week": Bins([1, 20, 30, 35, 40, 41, 50, 60, 100]),
}


def adult() -> None:
    """The encoder learns from 36,000 raw rows, and a logistic regression from 4,000 others."""
    frame = pd.read_csv(data_path("adult.csv.gz"))
    # Every value of each text column stands in for the code book.
    listed = {name: ADULT_BINS.get(name) or sorted(frame[name].unique()) for name in frame}
    for order in (1, 2):
        scores: dict[str, list[float]] = {"listed": [], "private": []}
        encoders = {
            name: PrivateMarginalsTransformer(order, domain=domain)
            for name, domain in (("listed", listed), ("private", "private"))
        }
        for seed in range(RELEASES):
            rows = frame.sample(frac=1, random_state=seed)
            sensitive, rest = rows[:SENSITIVE_ROWS], rows[SENSITIVE_ROWS:]
            y = rest["income"].to_numpy() == ">50K"
            for name, encoder in encoders.items():
                features = encoder.fit(sensitive, "income").transform(rest)
                if not encoder.summary_.is_private:
                    raise RuntimeError("The release is not private.")
                model = LogisticRegression(max_iter=1000)
                model.fit(features[:TRAINING_ROWS], y[:TRAINING_ROWS])
                scored = model.decision_function(features[TRAINING_ROWS:])
                scores[name].append(roc_auc_score(y[TRAINING_ROWS:], scored))
        for name, values in scores.items():
            report(f"order {order}, {name} domain: AUC", np.mean(values))
        loss = np.mean(scores["listed"]) - np.mean(scores["private"])
        report(f"order {order}: AUC lost", loss, at_most=0.005)
        for method in ("fit", "fit_transform"):
            tasks = [
                lambda e=e, m=method: getattr(e, m)(frame, "income") for e in encoders.values()
            ]
            by_list, private = best_seconds(*tasks, repeats=5)
            report(f"order {order}, {method}: seconds with the listed domain", by_list)
            report(f"order {order}, {method}: times as long", private / by_list, at_most=2)


def lognormal() -> None:
    for n_rows in (2_000, 10_000, 50_000):
        largest = []
        for seed in range(20):
            values = np.random.default_rng(seed).lognormal(10, 2, size=(n_rows, 1))
            summary = PrivateMarginalsTransformer(1, domain=PrivateBins(16)).fit(values).summary_
            cells = np.searchsorted(summary.domain[0].edges[1:-1], values[:, 0], side="right")
            largest.append(np.bincount(cells).max() / n_rows)
        report(f"lognormal, {n_rows:,} rows: fullest bin of 20 fits", max(largest), at_most=0.2)


def write_visits(path: Path) -> None:
    """Write ten million rows of a million people, whose rows are scattered through the file."""
    rng, size = np.random.default_rng(0), 250_000
    writer = None
    for _ in range(40):
        columns = {"person": rng.integers(10**6, size=size), "fee": rng.lognormal(4, 1, size)}
        columns |= {f"x{number}": rng.integers(6, size=size) for number in range(8)}
        table = pa.table(columns)
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def fit_visits(path: Path, domain: object) -> tuple[float, float]:
    """Return the time of a fit, and the peak memory of this whole process in GiB."""
    transformer = PrivateMarginalsTransformer(domain=domain, max_rows_per_group=5, n_jobs=2)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # The cap drops half of the rows.
        summary = transformer.fit(path, groups="person").summary_
    # The mean of min(5, Poisson(10)) is 4.957.
    if abs(summary.noisy_n_rows - 4_957_000) > 10_000:
        raise RuntimeError("The fit did not keep five rows of each person.")
    return time.perf_counter() - start, peak_gib()


def people() -> None:
    listed = {"fee": Bins([0, 20, 50, 100, 1000])} | {f"x{n}": range(6) for n in range(8)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "visits.parquet"
        in_new_process(write_visits, path)
        for name, domain in (("listed", listed), ("private", "private")):
            seconds, peak = in_new_process(fit_visits, path, domain)
            report(f"a million people, {name} domain: seconds", seconds)
            report(f"a million people, {name} domain: peak GiB", peak, at_most=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for part in (adult, lognormal, people):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
