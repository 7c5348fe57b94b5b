"""How much synthetic rows look like a raw table, and what a booster learns from them.

Run as ``python -m benchmarks.row_likeness``.
"""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import TargetEncoder

from benchmarks._harness import best_seconds, data_path, report
from skholdout import PrivateMarginalsTransformer

N_SPLITS = 5


def visits(n: int) -> pd.DataFrame:
    """Return a made-up table with dates, blanks, common values, rare text and a wide gap."""
    rng = np.random.default_rng(0)
    hidden, chances = rng.normal(size=n), rng.random((6, n))
    seconds = pd.to_timedelta(rng.integers(10**7, size=n), "s")
    fee = np.where(chances[0] < 0.6, 0, np.exp(4 + hidden).round(2))
    size = np.digitize(hidden, [-1, 1])
    towns = np.where(chances[3] < 0.15, np.arange(n).astype(str), rng.choice(["east", "west"], n))
    columns = {
        "day": pd.Timestamp("2022-03-07") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        "at": pd.Timestamp("2024-01-01", tz="Europe/Paris") + seconds,
        "wait": pd.to_timedelta(np.exp(5 + hidden).round(), "s").as_unit("ms"),
        "percent": np.minimum(100, rng.normal(97, 8, n)).round(1),
        "kids": pd.Series(rng.poisson(1.2, n), dtype="Int64").mask(chances[1] < 0.1),
        "fee": np.where(chances[4] < 0.15, np.nan, fee),
        "cured": pd.Series(hidden > 0, dtype="boolean").mask(chances[2] < 0.05),
        "size": pd.Categorical.from_codes(size, ["small", "medium", "large"], ordered=True),
        "town": towns,
        "code": rng.choice([100.0, 200.0, 404.0], n),
        "dose": np.where(chances[5] < 0.5, rng.normal(10, 1, n), rng.normal(1e3, 30, n)),
    }
    return pd.DataFrame(columns).astype({"dose": "float32"})


def _numbers(column: pd.Series) -> np.ndarray:
    column = column.dropna()
    return (column.astype("int64") if column.dtype.kind in "mM" else column).to_numpy(float)


def likeness(real: pd.DataFrame, rows: pd.DataFrame) -> tuple[float, float, float]:
    """Return the worst column's error in a common value's share, and in its mean, in standard
    deviations, and its share of values outside the range or in a gap of a tenth of it."""
    shares, means, outside = [0.0], [0.0], [0.0]
    for name, column in real.items():
        common = (
            column.value_counts(normalize=True).mul(column.notna().mean()).loc[lambda s: s >= 0.1]
        )
        shares += [abs(share - (rows[name] == v).sum() / len(rows)) for v, share in common.items()]
        if column.dtype.kind in "iufmM":
            true, drawn = np.sort(_numbers(column)), _numbers(rows[name])
            means.append(abs(true.mean() - drawn.mean()) / true.std())
            above = np.searchsorted(true, drawn).clip(1, len(true) - 1)
            left, right = true[above - 1], true[above]
            in_gap = (right - left > np.ptp(true) / 10) & (left < drawn) & (drawn < right)
            outside.append(np.mean(in_gap | (drawn < true[0]) | (drawn > true[-1])))
    return max(shares), max(means), max(outside)


def booster_score(rows: pd.DataFrame, test: pd.DataFrame, target: str) -> float:
    texts = test.drop(columns=target).select_dtypes(exclude="number")
    types = {name: pd.CategoricalDtype(sorted({*own, *rows[name]})) for name, own in texts.items()}
    X, X_test = (frame.drop(columns=target).astype(types) for frame in (rows, test))
    if test[target].dtype.kind == "i":
        model = LGBMRegressor(verbose=-1, n_jobs=1).fit(X, rows[target])
        return r2_score(test[target], model.predict(X_test))
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(X, rows[target])
    return roc_auc_score(test[target], model.predict_proba(X_test)[:, 1])


def measure(name: str, table: pd.DataFrame, target: str | None, goal: float = 0.0) -> None:
    figures = []
    for seed in range(N_SPLITS):
        train, test = train_test_split(table, test_size=0.2, random_state=seed)
        summary = PrivateMarginalsTransformer(random_state=seed).fit(train, target).summary_
        rows = summary.sample(random_state=seed)
        score = np.nan if target is None else booster_score(rows, test, target)
        figures.append(
            [(rows.dtypes != train.dtypes[rows.columns]).sum(), *likeness(train, rows), score]
        )
    titles = ["columns of another type", "error of a common share", "error of a mean", "outside"]
    for title, own, limit in zip(titles, np.transpose(figures), [0, 0.02, 0.1, 0.01], strict=False):
        report(f"{name}: {title}, mean (worst {own.max():.3g})", own.mean(), at_most=limit)
    if target is not None:
        report(f"{name}: AUC or R2 of LightGBM", np.mean(figures, axis=0)[-1], at_least=goal)


def time_the_fit(adult: pd.DataFrame) -> None:
    large = adult.sample(1_000_000, replace=True, random_state=0)
    X, y = large.drop(columns="income"), large["income"]
    ours, small, theirs = best_seconds(
        lambda: PrivateMarginalsTransformer().fit(X, y),
        lambda: PrivateMarginalsTransformer().fit(X[:100_000], y[:100_000]),
        lambda: TargetEncoder().fit(X, y),
    )
    report("a million rows: time over TargetEncoder's", ours / theirs, at_most=0.5)
    report("a million rows: time over a tenth of them", ours / small, at_most=11)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    adult = pd.read_csv(data_path("adult.csv.gz"))
    measure("adult", adult, "income", 0.905)
    measure("diamonds", pd.read_csv(data_path("diamonds.csv.gz")), "price", 0.93)
    measure("visits", visits(50_000), None)
    time_the_fit(adult)
