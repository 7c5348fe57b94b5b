"""Store the kinds of release that a user could have stored, with what was shown of them.

Run it on a release's own code, with the folder ``fixtures/<summary format>`` as its argument. The
files there never change. The tables are made by arithmetic alone, so they never change either.
"""

import json
import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from skholdout import (
    Between,
    Bins,
    PrivacyBudget,
    PrivateBins,
    PrivateCategories,
    PrivateMarginalsClassifier,
    PrivateMarginalsRegressor,
    PrivateMarginalsTransformer,
    release_decision_lists,
)

N = 20_000
LISTS = [([("rain", 1, 0), ("sun", 1, 1)], 0)] * 1_400 + [([("rain", 0, 0)], 1)] * 600


def uniform(stream):
    return (np.arange(1, N + 1) ** 2 * np.sqrt(stream + 0.1)) % 1


def visits():
    hidden = uniform(2)
    table = {
        "person": np.arange(N) // 3,
        "ward": np.array(["eyes", "heart", "lungs"])[(2 * hidden + uniform(3)).astype(int)],
        "fee": np.where(uniform(5) < 0.1, np.nan, np.exp(3 * hidden + uniform(6))),
        "rooms": 1 + (4 * uniform(7)).astype(int),
        "day": np.datetime64("2023-01-01", "us") + (700 * uniform(8)).astype(int).astype("m8[D]"),
        "cured": np.where(hidden + uniform(10) > 1.1, "yes", "no"),
    }
    return pd.DataFrame(table)


def switches():
    return np.column_stack([uniform(2) + uniform(3 + n) > 0.6 + n / 12 for n in range(9)]) * 1


def codes():
    X = np.column_stack([uniform(2) < 0.5, uniform(3) < 0.5]) * 1
    X = np.column_stack([X, X.sum(axis=1) % 2])
    return np.where(uniform(5)[:, None] < 0.02, (40 * uniform(6)).astype(int)[:, None], X)


def cases():
    """Yield a name, the transformer's parameters, the arguments of its fit, and a query."""
    X = visits()
    rows, ward = X.drop(columns="person"), {"ward": "heart"}
    listed = {
        "ward": ["eyes", "heart", "lungs"],
        "fee": Bins([0, 5, 20, np.inf], missing=True),
        "rooms": range(1, 5),
        "day": Bins(["2023-01-01", "2024-01-01", "2025-01-01"]),
        "cured": ["no", "yes"],
    }
    mixed = listed | {"ward": PrivateCategories(2), "fee": PrivateBins(4)}
    yield "private", {"domain": "private", "n_bins": 4}, (rows, "cured"), ward
    yield "mixed", {"domain": mixed}, (rows.drop(columns="cured"), "fee"), ward
    yield "groups", {"domain": listed, "max_rows_per_group": 2}, (X, "cured", "person"), ward
    yield "dates", {"domain": listed}, (rows,), {"day": Between("2024-01-01", None)}
    yield "polars", {"domain": listed, "delta": 0}, (pl.from_pandas(rows), "cured"), ward
    classes = listed | {"ward": ["eyes", "heart", None]}
    yield "classes", {"domain": classes, "order": 1}, (rows, "ward"), {"rooms": [1, 2]}
    yield "binary", {"domain": [0, 1], "order": 3}, (switches(),), {0: 1, 4: 1, 8: 0}
    # Told of so few rows, it measures single columns and then refines them.
    refined = {"domain": range(40), "n_rows": 20_000, "epsilon": 0.2, "marginals": [(0, 2), (1,)]}
    yield "refined", refined, (codes(),), {0: 1, 2: 0}


def write(folder):
    os.chdir(folder)
    warnings.simplefilter("ignore")
    shown = {}
    for name, parameters, arguments, query in cases():
        transformer = PrivateMarginalsTransformer(**parameters).fit(*arguments)
        summary = transformer.summary_
        summary.save(f"{name}.npz")
        shown[name] = {
            "answer": list(summary.query(query)),
            "bound": summary.error_bound(negated=False),
            "rows": summary.noisy_n_rows,
            "warnings": summary.warnings,
        }
        if name != "refined":
            Path(f"{name}.pkl").write_bytes(pickle.dumps(transformer))
        shown[name]["features"] = transformer.transform(arguments[0][:6]).tolist()
        shown[name]["names"] = transformer.get_feature_names_out().tolist()

    rows = visits().drop(columns="person")
    summary = PrivateMarginalsTransformer(sums=["fee"], n_bins=4).fit(rows).summary_
    summary.save("sums.npz")
    shown["sums"] = list(summary.mean("fee"))
    X = rows[["ward", "rooms", "day"]]
    classifier = PrivateMarginalsClassifier().fit(X, rows["cured"])
    regressor = PrivateMarginalsRegressor().fit(X, rows["fee"])
    shown["classifier"] = classifier.predict_proba(X[:6]).tolist()
    shown["regressor"] = regressor.predict(X[:6]).tolist()
    for name, model in (("classifier", classifier), ("regressor", regressor)):
        Path(f"{name}.pkl").write_bytes(pickle.dumps(model))

    lists = release_decision_lists(LISTS, variables=["rain", "sun"], max_length=2)
    lists.save("lists.npz")
    shown["lists"] = list(lists.query({"rain": 0, "sun": 1}))

    tight = PrivacyBudget(4, 1e-9, composition="tight", ledger="budgets.db", name="tight")
    people = PrivacyBudget(4, 1e-9, ledger="budgets.db", name="people")
    X = visits()[["person", "ward"]]
    for _ in range(2):
        PrivateMarginalsTransformer(domain="private", budget=tight).fit(X[["ward"]])
    capped = PrivateMarginalsTransformer(domain="private", max_rows_per_group=2, budget=people)
    capped.fit(X, groups="person")
    shown["spent"] = {"tight": tight.spent, "people": people.spent}
    Path("shown.json").write_text(json.dumps(shown) + "\n")


if __name__ == "__main__":
    write(sys.argv[1])
