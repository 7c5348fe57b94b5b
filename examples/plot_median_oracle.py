"""
An oracle that can be wrong only so often
=========================================

``MedianOracle`` needs no guesses and no training rows, only a list of the possible rows. Here it
holds survey answers from Fair (1978), as bundled with statsmodels. The adversary cheats: it reads
the holdout and all earlier answers, and asks what the oracle is likeliest to get wrong. Even so
the wrong guesses stay below the mistake bound, and the exact form never runs out of candidates.
"""

import matplotlib.pyplot as plt
import numpy as np
from statsmodels.datasets import fair

from skholdout.mechanisms import MedianOracle, StatisticalQuery


def adversarial_run(rows, universe_size, seed, *, n_queries, **options):
    """Return the oracle, its running count of wrong guesses, and its candidates from the start."""
    rng = np.random.default_rng(seed)
    universe = np.arange(universe_size)
    oracle = MedianOracle(rows, universe=universe, n_queries=n_queries, **options)
    truth = np.bincount(rows, minlength=universe_size) / len(rows)
    # The adversary's model of the oracle's beliefs: the closest fit to the answers so far.
    belief = np.full(universe_size, 1 / universe_size)
    wrong, candidates = [], [oracle.n_candidates]
    for _ in range(n_queries):
        subsets = np.vstack([truth > belief, rng.random((8, universe_size)) < 0.5])
        weights = subsets[np.argmax(abs(subsets @ (truth - belief)) + 0.05 * rng.random(9))]
        answer = oracle.ask(StatisticalQuery(weights.__getitem__))
        if 0 < weights.sum() < universe_size:
            direction = weights - weights.mean()
            belief += direction * (answer.value - weights @ belief) / (direction @ direction)
        wrong.append(answer.wrong)
        candidates.append(oracle.n_candidates)
    return oracle, np.cumsum(wrong), candidates


def main():
    survey = fair.load_pandas().data.astype(int)
    _, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")

    # Three possible rows: a marriage is rated 3 or less, 4, or 5.
    ratings = survey["rate_marriage"].clip(lower=3).to_numpy() - 3
    oracle, wrong, candidates = adversarial_run(ratings, 3, 0, n_queries=20, tolerance=0.04)
    left.step(range(21), [0, *wrong], where="post", label="wrong guesses")
    left.axhline(oracle.mistake_bound, color="black", linestyle="--", label="mistake bound")
    left.set(title="Exact, 3 possible rows", xlabel="Queries", xticks=range(0, 21, 5))
    left.legend(loc="center right")
    middle.step(range(21), candidates, where="post")
    middle.set(title="Exact: candidates left", xlabel="Queries", yscale="log", ylim=(1, 3e6))
    middle.set_xticks(range(0, 21, 5))

    answers = survey[["religious", "rate_marriage", "occupation"]].to_numpy().T - 1
    oracle, wrong, _ = adversarial_run(
        np.ravel_multi_index(answers, (4, 5, 6)),
        120,
        0,
        n_queries=300,
        tolerance=0.03,
        method="multiplicative_weights",
    )
    right.step(np.arange(1, 301), wrong, where="post")
    right.axhline(oracle.mistake_bound, color="black", linestyle="--")
    right.set(title="Multiplicative weights, 120 rows", xlabel="Queries", yscale="log")
    plt.show()


if __name__ == "__main__":
    main()
