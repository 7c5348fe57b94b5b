"""
How many adaptive queries a table can answer
============================================

The analyst of Rogers et al. (AISTATS 2020) asks how often each random feature agrees with the
label. Its 4th, 9th, 16th... queries ask the accuracy of a vote weighted by the answers so far.
Every true value is 0.5. A method goes on for as long as it can promise all its answers to within
0.1 with 95% confidence.

Sample splitting spends fresh rows on each query. Both forms of guess-and-check hold out half the
rows and guess the training mean; they differ in how they account for what was revealed.
"""

import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import rel_entr
from scipy.stats import binom

from skholdout.exceptions import HoldoutHaltedError
from skholdout.mechanisms import CountingQuery, ReusableHoldout

WIDTH, ERROR_RATE = 0.1, 0.05


class RogersAccounting:
    """Guess-and-check with the union bound of Rogers et al., over all possible transcripts."""

    def __init__(self, train, holdout):
        self.train, self.holdout = train, holdout
        self.n_queries, self.grids = 0, []

    def answers(self, query):
        for guess, value in zip(query(self.train), query(self.holdout), strict=True):
            n_rows, n_wrong = len(self.holdout), len(self.grids)
            transcripts = math.comb(self.n_queries, n_wrong) * math.prod(self.grids)
            share = (6 / math.pi**2 / (self.n_queries + 1) / (n_wrong + 1)) ** 2
            limit = (math.log(transcripts) + math.log(2 / ERROR_RATE / share)) / n_rows
            self.n_queries += 1
            # The guess stands if the holdout rules out a truth that is a whole width from it.
            truth = np.clip(guess + math.copysign(WIDTH, value - guess), 0, 1)
            entropy = rel_entr(value, truth) + rel_entr(1 - value, 1 - truth)
            if abs(value - guess) < WIDTH and entropy >= limit:
                yield guess
            elif (spacing := WIDTH - math.sqrt(limit / 2)) > 0:
                self.grids.append(math.ceil(1 / spacing))
                yield round(value / spacing) * spacing
            else:
                return


class OurAccounting:
    def __init__(self, train, holdout):
        self.mechanism = ReusableHoldout(train, holdout=holdout, width=WIDTH)

    def answers(self, query):
        try:
            return self.mechanism.ask(query).value
        except HoldoutHaltedError as halt:
            return halt.answers.value


def analyse(accounting, seed, n_rows, batched):
    """Return all answers given before the halt. A row holds its features' agreements."""
    n_features = 50 + n_rows // 8
    agrees = np.random.default_rng(seed).integers(2, size=(n_rows, n_features), dtype=bool)
    method = accounting(agrees[: n_rows // 2], agrees[n_rows // 2 :])
    answers, agreements = [], []
    for root in itertools.count(2):
        start, stop = len(agreements), root**2 - root + 1
        if stop > n_features:
            raise RuntimeError("The analyst ran out of features before the mechanism halted.")
        size = stop - start if batched else 1
        for first in range(start, stop, size):
            columns = slice(first, first + size)
            new = list(method.answers(CountingQuery(lambda rows, c=columns: rows[:, c])))
            answers += new
            agreements += new
            if len(new) < size:
                return np.array(answers)
        weights = np.log(np.divide(agreements, np.subtract(1, agreements)))
        vote = CountingQuery(lambda rows, w=weights: rows[:, : len(w)] @ w[:, None] > w.sum() / 2)
        if not (new := list(method.answers(vote))):
            return np.array(answers)
        answers += new


def split_queries(n_rows):
    """Return how many queries sample splitting answers, with exact binomial tails."""
    for count in itertools.count(1):
        each = n_rows // count
        if 2 * binom.sf((0.5 + WIDTH) * each, each, 0.5) > ERROR_RATE / count:
            return count - 1


METHODS = {
    "Rogers et al.": (RogersAccounting, True),
    "ReusableHoldout, one query at a time": (OurAccounting, False),
    "ReusableHoldout, features as vectors": (OurAccounting, True),
}


def main():
    sizes = [1000, 2000, 4000, 8000]
    _, ax = plt.subplots(layout="constrained")
    ax.loglog(sizes, [split_queries(n) for n in sizes], marker="o", label="Sample splitting")
    for name, (accounting, batched) in METHODS.items():
        counts = [[len(analyse(accounting, s, n, batched)) for s in range(7)] for n in sizes]
        ax.loglog(sizes, np.median(counts, axis=1), marker="o", label=name)
    ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="Rows", ylabel="Queries answered, median of 7 runs")
    ax.legend()
    plt.show()


if __name__ == "__main__":
    main()
