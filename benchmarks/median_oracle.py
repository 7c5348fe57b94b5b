"""MedianOracle's wrong guesses under an adversary who reads the holdout."""

import numpy as np

from benchmarks._harness import report
from examples.plot_median_oracle import adversarial_run

N_RUNS, N_QUERIES, N_ROWS = 20, 50, 5000
SETTINGS = [
    ("exact", 2, 0.01),
    ("exact", 3, 0.07),
    ("exact", 4, 0.16),
    ("exact", 6, 0.3),
    ("multiplicative_weights", 1000, 0.15),
]


def main():
    for method, universe_size, tolerance in SETTINGS:
        most_wrong, fewest_left, refills = 0, np.inf, 0
        for seed in range(N_RUNS):
            rng = np.random.default_rng(seed)
            shares = rng.dirichlet(np.full(universe_size, 1 / universe_size))
            oracle, wrong, candidates = adversarial_run(
                rng.choice(universe_size, N_ROWS, p=shares),
                universe_size,
                seed,
                n_queries=N_QUERIES,
                method=method,
                tolerance=tolerance,
            )
            most_wrong = max(most_wrong, wrong[-1])
            if method == "exact":
                fewest_left = min(fewest_left, *candidates)
                # An emptied version space is refilled, so that is how it would show.
                halved = 2 * np.array(candidates[1:]) <= candidates[:-1]
                refills += np.sum((np.diff(wrong, prepend=0) > 0) & ~halved)
        label = f"{method}, universe {universe_size}, tolerance {tolerance}: most wrong guesses"
        report(label, most_wrong, at_most=oracle.mistake_bound)
        if method == "exact":
            report("  fewest candidates left", fewest_left, at_least=1)
            report("  mistakes that emptied the space or did not halve it", refills, at_most=0)


if __name__ == "__main__":
    main()
