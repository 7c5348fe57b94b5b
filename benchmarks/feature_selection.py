"""The feature-selection experiment of Dwork et al. (Science 2015), and the cost of a vector."""

import numpy as np

from benchmarks._harness import best_seconds, report
from examples.plot_feature_selection import CORRELATIONS, draw_table, select_features
from skholdout.mechanisms import CountingQuery, GuessAndCheck, ReusableHoldout, StatisticalQuery

N_ROWS = N_FEATURES = 10_000
N_RUNS = 3
SIZES = np.array([20, 100, 500])


def accuracies():
    for signal in (False, True):
        runs = [select_features(seed, N_ROWS, N_FEATURES, SIZES, signal) for seed in range(N_RUNS)]
        print(f"{'20 real features' if signal else 'No signal'}; k = {SIZES}; mean of {N_RUNS}")
        for name in runs[0]:
            reported, low, high, fresh = np.array([run[name] for run in runs]).transpose(1, 0, 2)
            print(
                f"  {name}: reported {reported.mean(0).round(3)}, fresh {fresh.mean(0).round(3)}, "
                f"half-width {((high - low) / 2).mean(0).round(3)}, fresh value outside "
                f"{np.sum((fresh < low) | (fresh > high))} of {fresh.size} intervals",
                flush=True,
            )


def speed():
    rng = np.random.default_rng(0)
    train, holdout = (draw_table(rng, N_ROWS, N_FEATURES, False) for _ in range(2))
    mechanism = ReusableHoldout(train, holdout=holdout, tolerance=0.057, max_wrong=None)

    def agree(table):
        return (table[0] > 0) == (table[1] > 0)[:, None]

    def products(table):
        return table[0] * table[1][:, None]

    for label, query, compute in (
        ("one matrix product", CORRELATIONS, CORRELATIONS.function),
        ("true or false per row", CountingQuery(agree), lambda table: agree(table).mean(axis=0)),
        (
            "a number per row",
            StatisticalQuery(products, value_range=(-4, 4)),
            lambda table: products(table).mean(axis=0),
        ),
    ):
        plain, protected = best_seconds(
            lambda compute=compute: (compute(train), compute(holdout)),
            lambda query=query: mechanism.ask(query),
        )
        label = f"10,000 queries, {label}: {protected:.3f} s / {plain:.3f} s"
        report(label, protected / plain, at_most=2)


def million():
    mechanism = GuessAndCheck(np.arange(N_ROWS) % 2)
    vector, single = best_seconds(
        lambda: mechanism.ask(lambda rows: np.full(10**6, rows.mean()), np.full(10**6, 0.5)),
        lambda: [mechanism.ask(np.mean, 0.5) for _ in range(1000)],
    )
    report("Seconds for a vector of a million answers", vector)
    report("Milliseconds for a single answer", single)


if __name__ == "__main__":
    speed()
    million()
    accuracies()
