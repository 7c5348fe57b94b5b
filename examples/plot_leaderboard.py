"""
Climbing a leaderboard with random guesses
==========================================

The boosting attack of Blum and Hardt (2015). The labels are coin flips, so every submission has a
true loss of 0.5. The attacker submits random label vectors, keeps those that scored well, and
submits their majority.

A plain board rewards this with a loss far below 0.5. The Ladder gives away much less, and
only bounds a loss from below unless it is the best so far.
``GuessAndCheck`` gives away nothing at its default tolerance. With a tolerance so small that the
attack works, its interval widens to pay for every bit revealed, and still holds 0.5.
"""

import matplotlib.pyplot as plt
import numpy as np

from skholdout.mechanisms import CountingQuery, GuessAndCheck, Ladder


def loss_of(submissions):
    """Return the query for the error rate of each column of predicted labels."""
    return CountingQuery(lambda labels: (labels != submissions.T).T)


def majority(submissions, kept):
    """With nothing kept, any submission is as good as another."""
    return submissions[:, kept].mean(axis=1) > 0.5 if kept.any() else submissions[:, 0]


def attack_plain_board(labels, submissions):
    final = majority(submissions, loss_of(submissions)(labels) <= 0.5)
    loss = loss_of(final)(labels)
    margin = 1.96 * np.sqrt(loss * (1 - loss) / len(labels))
    return final, (loss, loss - margin, loss + margin)


def attack_ladder(labels, submissions, step=None):
    board = Ladder(labels, step=step)
    improved = board.ask(loss_of(submissions), size=submissions.shape[1]).wrong
    final = majority(submissions, improved)
    answer = board.ask(loss_of(final))
    return final, (answer.value, answer.low, answer.high)


def attack_guess_and_check(labels, submissions, tolerance=None):
    board = GuessAndCheck(labels, tolerance=tolerance, max_wrong=None)
    scores = board.ask(loss_of(submissions), np.full(submissions.shape[1], 0.5)).value
    final = majority(submissions, scores < 0.5)
    answer = board.ask(loss_of(final), 0.5)
    return final, (answer.value, answer.low, answer.high)


BOARDS = {
    "Plain board": attack_plain_board,
    "Ladder, parameter-free": attack_ladder,
    "Ladder, step 0.01": lambda *data: attack_ladder(*data, step=0.01),
    "GuessAndCheck": attack_guess_and_check,
    "GuessAndCheck, tolerance 0.01": lambda *data: attack_guess_and_check(*data, tolerance=0.01),
}


def boost(seed, n_rows, n_submissions):
    """Return, for each board, the final score, its interval, and the loss on fresh labels."""
    rng = np.random.default_rng(seed)
    labels, fresh = rng.integers(2, size=(2, n_rows), dtype=bool)
    submissions = rng.integers(2, size=(n_submissions, n_rows), dtype=bool).T
    results = {}
    for name, attack in BOARDS.items():
        final, reported = attack(labels, submissions)
        results[name] = (*reported, loss_of(final)(fresh))
    return results


def main():
    counts = [10, 50, 100, 200, 300, 400]
    runs = [[boost(seed, 4000, count) for seed in range(8)] for count in counts]
    _, axes = plt.subplots(1, len(BOARDS), figsize=(12, 3.6), sharey=True, layout="constrained")
    for ax, name in zip(axes, BOARDS, strict=True):
        score, low, high, fresh = np.mean([[run[name] for run in row] for row in runs], axis=1).T
        ax.plot(counts, score, marker=".", label="on the board")
        ax.plot(counts, fresh, color="black", label="fresh data")
        ax.fill_between(counts, low, high, alpha=0.2, label="95% interval")
        ax.set_title(name, fontsize=10)
    axes[0].set(ylabel="Loss, mean of 8 runs", ylim=(0.22, 0.68))
    axes[2].set_xlabel("Random submissions")
    axes[0].legend(loc="lower left")
    plt.show()


if __name__ == "__main__":
    main()
