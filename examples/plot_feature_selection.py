"""
Selecting features against a holdout
====================================

The experiment of Dwork et al. (Science, 2015), at a smaller size. An analyst keeps the features
whose correlation with the label is confirmed by the holdout, lets the best of them vote, and
measures the vote on the same holdout. The data is synthetic so that the truth is known: without
signal, nothing can beat 0.5.

A plain holdout confirms noise, and reports an accuracy that fresh data does not bear out.
Thresholdout mostly avoids that, but states no interval. ``ReusableHoldout`` avoids it, and its
interval holds the fresh accuracy.
"""

import matplotlib.pyplot as plt
import numpy as np

from skholdout.mechanisms import (
    Accountant,
    CountingQuery,
    ReusableHoldout,
    SensitiveQuery,
    Thresholdout,
)

# Features are clipped at four standard deviations, so that one row moves a correlation by 8/n.
BOUND = 4.0
CORRELATIONS = SensitiveQuery(
    lambda table: table[1] @ table[0] / len(table[1]), value_range=(-BOUND, BOUND)
)


def draw_table(rng, n_rows, n_features, signal):
    """Return ``(X, y)``. With signal, 20 features are shifted by six standard errors."""
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    y = rng.choice(np.float32([-1, 1]), n_rows)
    if signal:
        X[:, :20] += 6 / np.sqrt(n_rows) * y[:, None]
    return X.clip(-BOUND, BOUND, out=X), y


def accuracy_of_votes(on_train, confirmed, cutoff, sizes):
    """Return the query for the accuracy of the top ``k`` features' vote, for each size ``k``."""
    kept = (on_train * confirmed > 0) & (np.minimum(abs(on_train), abs(confirmed)) > cutoff)
    ranked = np.flatnonzero(kept)[np.argsort(-abs(on_train[kept]))][: max(sizes)]

    def is_right(table):
        X, y = table
        votes = np.cumsum(X[:, ranked] * np.sign(on_train[ranked]), axis=1)
        return np.sign(votes[:, np.minimum(sizes, len(ranked)) - 1]) == y[:, None]

    return CountingQuery(is_right)


def select_features(seed, n_rows, n_features, sizes, signal):
    """Return, for each kind of holdout, its reported accuracies, their interval and the truth."""
    rng = np.random.default_rng(seed)
    train, holdout, fresh = (draw_table(rng, n_rows, n_features, signal) for _ in range(3))
    on_train = CORRELATIONS(train)
    error = 1 / np.sqrt(n_rows)
    results = {}

    votes = accuracy_of_votes(on_train, CORRELATIONS(holdout), error, sizes)
    reported = votes(holdout)
    margin = 1.96 * np.sqrt(reported * (1 - reported) / n_rows)
    results["Plain holdout"] = reported, reported - margin, reported + margin, votes(fresh)

    noisy = Thresholdout(
        train,
        holdout=holdout,
        threshold=4 * error,
        noise_scale=error,
        noise="gaussian",
        noise_seed=seed,
    )
    votes = accuracy_of_votes(on_train, noisy.ask(CORRELATIONS).value, error, sizes)
    answer = noisy.ask(votes)
    results["Thresholdout"] = answer.value, answer.low, answer.high, votes(fresh)
    del noisy

    # Each tolerance is four standard errors of the difference between the two tables.
    account = Accountant(holdout)

    def ask(query, row_deviation):
        tolerance = 4 * np.sqrt(2) * row_deviation * error
        mechanism = ReusableHoldout(train, holdout=account, tolerance=tolerance, max_wrong=None)
        return mechanism.ask(query)

    votes = accuracy_of_votes(on_train, ask(CORRELATIONS, 1.0).value, error, sizes)
    answer = ask(votes, 0.5)
    results["ReusableHoldout"] = answer.value, answer.low, answer.high, votes(fresh)
    return results


def main():
    sizes = np.array([5, 10, 20, 30, 45, 60, 80, 100, 125, 150])
    _, axes = plt.subplots(2, 3, figsize=(10, 6), sharex=True, sharey="row", layout="constrained")
    for row, signal in zip(axes, (False, True), strict=True):
        results = select_features(0, 3000, 3000, sizes, signal)
        for ax, (name, (reported, low, high, fresh)) in zip(row, results.items(), strict=True):
            ax.plot(sizes, reported, marker=".", label="reported")
            ax.plot(sizes, fresh, color="black", label="fresh data")
            if name != "Thresholdout":
                ax.fill_between(sizes, low, high, alpha=0.2, label="95% interval")
            ax.set_title(f"{name}, {'20 real features' if signal else 'no signal'}", fontsize=10)
        row[0].set_ylabel("Accuracy")
    axes[1, 1].set_xlabel("Features in the vote")
    axes[0, 0].legend()
    plt.show()


if __name__ == "__main__":
    main()
