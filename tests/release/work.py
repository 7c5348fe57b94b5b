"""The tables and calls that the fixtures and their tests share. It uses public names only."""

import pickletools
import struct
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

FOLDER = "<folder>"
"""Stands, in a stored pickle, for the folder that it was written in."""

TREES = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}
LOGISTIC = LogisticRegression(), {"C": [0.001, 1.0]}
RIDGE = Ridge(), {"alpha": [1.0, 500.0]}

# name: (estimator and grid, the scorer's arguments, the splitter's arguments)
STUDIES = {
    "array": (TREES, {}, {}),
    "frame": (LOGISTIC, {"scoring": "roc_auc"}, {}),
    "regression": (RIDGE, {"scoring": "neg_mean_squared_error", "loss_range": (0, 9)}, {}),
    "ids": (TREES, {"scoring": "f1"}, {}),
    "groups": (TREES, {}, {}),
    "weights": (TREES, {}, {}),
    "given": (LOGISTIC, {"scoring": "neg_brier_score"}, {}),
    "stratified": (TREES, {"scoring": "balanced_accuracy"}, {"stratify": True}),
    "ordered": (RIDGE, {"scoring": "neg_mean_absolute_error"}, {"shuffle": False}),
}


def table(name, n_rows=401, seed=0):
    """Each study has rows of its own."""
    rng = np.random.default_rng([list(STUDIES).index(name), seed])
    X = rng.normal(size=(n_rows, 3))
    y = X[:, 0] + 0.5 * X[:, 1] + 0.7 * rng.normal(size=n_rows)
    y = y if STUDIES[name][0] is RIDGE else (y > 0).astype(int)
    if name in ("frame", "ids"):
        return pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(y, name="label")
    return X, y


class Study:
    """Seals a study's table, which continues its account if the ledger has it."""

    def __init__(self, name, ledger):
        (self.estimator, self.grid), scoring, splitting = STUDIES[name]
        X, y = table(name)
        way = {
            "ids": {"ids": [f"row-{i}" for i in range(len(y))]},
            "groups": {"groups": np.arange(len(y)) // 4},
            "weights": {"sample_weight": 1.0 + np.arange(len(y)) % 3},
            "given": {"holdout": table(name, 120, seed=1)},
        }
        self.cv = ReusableHoldoutCV(3, holdout_size=0.3, ledger=ledger, name=name, **splitting)
        self.X, self.y, *_ = self.cv.seal(X, y, **way.get(name, {}))
        self.scorer = GuessAndCheckScorer(self.cv, **scoring)

    def search(self, grid=None):
        search = GridSearchCV(self.estimator, grid or self.grid, cv=self.cv, scoring=self.scorer)
        return search.fit(self.X, self.y)

    def model(self, position):
        """Return the grid's candidate at this position, fitted without a search."""
        parameters = {name: values[position] for name, values in self.grid.items()}
        model = type(self.estimator)(**self.estimator.get_params() | parameters)
        return model.fit(self.X, self.y)


def remote_rule(rows, dsn="host=db password=hunter2", url="https://api.test/v1?api_key=sesame"):
    return (rows["a"] > 0).astype(int)


def questions(seed):
    return np.random.default_rng(seed).integers(2, size=(101, 2)).astype(float)


def first_is_set(rows):
    return rows[:, 0] > 0


def second(rows):
    return rows[:, 1]


def mean_of_second(rows):
    return rows[:, 1].mean()


def switches():
    return np.random.default_rng(0).integers(2, size=(2000, 4))


def survey():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 3000)
    X = pd.DataFrame({"age": age, "town": rng.choice(["north", "south", "east"], 3000)})
    return X, pd.Series(np.where(age + rng.normal(0, 15, 3000) > 50, "yes", "no"), name="retired")


def cell_of(transformer):
    """Return the rows that a stored transformer was fitted on, and one cell of theirs."""
    if transformer in ("binary", "pure"):
        return switches(), {0: 1, 2: 0}
    return survey()[0], {"age": 40, "town": "north"}


def versions():
    """scikit-learn's pickles last for one version."""
    return {"python": "{}.{}".format(*sys.version_info)} | {
        name: version(name) for name in ("numpy", "pandas", "scikit-learn", "scipy")
    }


def relocated(pickled, old, new):
    """Return a pickle with ``old`` replaced in its strings, and all else as it was."""
    operations = list(pickletools.genops(pickled))
    ends = [start for _, _, start in operations[1:]] + [len(pickled)]
    parts = []
    for (operation, value, start), end in zip(operations, ends, strict=True):
        if operation.name.endswith("BINUNICODE") and old in value:
            text = value.replace(old, new).encode()
            parts.append(b"X" + struct.pack("<I", len(text)) + text)
        elif operation.name != "FRAME":  # frames are optional, and state a length
            parts.append(pickled[start:end])
    return b"".join(parts)
