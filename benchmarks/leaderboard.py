"""The boosting attack of Blum and Hardt (2015): 4,000 rows and 400 random submissions."""

import numpy as np

from benchmarks._harness import report
from examples.plot_leaderboard import BOARDS, boost

N_RUNS = 100


def main():
    runs = [boost(seed, 4000, 400) for seed in range(N_RUNS)]
    for name in BOARDS:
        score, low, high, fresh = np.array([run[name] for run in runs]).T
        report(f"{name}: final score", score.mean())
        report("  loss on fresh labels", fresh.mean())
        report("  lower end of the interval", low.mean())
        report("  upper end of the interval", high.mean())
        limit = None if name == "Plain board" else 0.05
        missed = np.mean((low > 0.5) | (high < 0.5))
        report("  share of intervals that miss 0.5", missed, at_most=limit)


if __name__ == "__main__":
    main()
