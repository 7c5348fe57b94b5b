"""Small seeded releases, and exact answers to compare them with."""

import itertools
import warnings
from dataclasses import replace

import numpy as np

from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals import PrivateMarginalsTransformer
from skholdout.marginals._measure import Planner


def codes_domain(sizes):
    return {column: range(size) for column, size in enumerate(sizes)}


def fit(X, y=None, *, seed=0, **parameters):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PrivacyLeakWarning)
        return PrivateMarginalsTransformer(random_state=seed, **parameters).fit(X, y)


def fit_complete(X, y=None, **parameters):
    """Fit rows that are declared to lie in the domain, so that no interval allows for others."""
    return fit(X, y, handle_unknown="error", **parameters)


def dependent_rows(sizes, n_rows, seed=0):
    """Rows whose columns all follow one hidden number."""
    rng = np.random.default_rng(seed)
    hidden = 0.6 * rng.random((n_rows, 1)) + 0.4 * rng.random((n_rows, len(sizes)))
    return (hidden**1.5 * sizes).astype(int)


def true_table(X, sizes, columns):
    table = np.zeros([sizes[column] for column in columns])
    np.add.at(table, tuple(X[:, columns].T), 1 / len(X))
    return table


def every_query(sizes, length):
    """Return the columns, values and negations of all queries of one length."""
    rows = [
        (columns, values, negated)
        for columns in itertools.combinations(range(len(sizes)), length)
        for values in itertools.product(*(range(sizes[column]) for column in columns))
        for negated in itertools.product(
            *([False] if sizes[column] == 2 else [False, True] for column in columns)
        )
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))


def true_answers(X, columns, values, negated, r):
    distinct, counts = np.unique(X, axis=0, return_counts=True)
    met = ((distinct[:, columns] == values) != negated).sum(axis=2)
    return counts @ (met >= r) / len(X)


def with_values(release, values):
    """Return the release with other noisy values in its first measurement."""
    first, *rest = release.measurements
    return replace(release, measurements=(replace(first, values=values), *rest))


def skewed_rows(sizes, n_rows, seed=0):
    """Rows with two common values a column and some rare ones. The last is a parity of the rest."""
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(n_rows, len(sizes)))
    X[:, -1] = X[:, :-1].sum(axis=1) % 2
    X = np.where(rng.random(X.shape) < 0.02, rng.integers(sizes, size=X.shape), X)
    return (X + rng.integers(sizes)) % sizes


def stop_short_of_the_order(monkeypatch):
    """Make "auto" treat a small domain as it does a large one, which it then refines."""
    monkeypatch.setattr(
        Planner, "_best_degree", lambda planner, _: planner._plan(planner.workload.order - 1)
    )
