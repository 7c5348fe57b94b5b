"""
A year of weekly models on one holdout
======================================

Every week a team tries ten small changes to its model, keeps those that raise the score, and
reports the result. Here three teams do so for a year, each with the same 2,600 test rows.

- The first scores every change on the test rows, and reports that score.
- The second chooses on development rows, cuts the test rows in 52 pieces, and uses a new piece for
  each week's report.
- The third chooses the same models, seals the test rows, and certifies each week's model on them.

The data is simulated, so the true accuracy is known. Most features are noise.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binomtest, norm

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

WEEKS, CHANGES, N_FEATURES, N_TEST = 52, 10, 520, 2600
rng = np.random.default_rng(0)
effects = np.zeros(N_FEATURES)
effects[[0, *rng.choice(N_FEATURES, 7)]] = 0.2


def draw(n_rows):
    y = rng.integers(2, size=n_rows)
    return (rng.normal(size=(n_rows, N_FEATURES)) + np.outer(2 * y - 1, effects)).astype("f4"), y


class Linear:
    def __init__(self, weights):
        self.weights = weights

    def predict(self, X):
        return (X @ self.weights > 0).astype(int)

    def true_accuracy(self):
        return norm.cdf(self.weights @ effects / np.linalg.norm(self.weights))


def year(X, y):
    """Yield each week's model and score: the last model, with the changes that helped on X."""
    weights, best = np.eye(N_FEATURES)[0], 0.0
    margins = X[:, 0]
    for week in range(WEEKS):
        for feature in range(week * CHANGES, (week + 1) * CHANGES):
            for step in (0.5, 0.1, -0.1):
                changed = margins + step * X[:, feature]
                if (score := np.mean((changed > 0) == y)) > best:
                    weights[feature] += step
                    margins, best = changed, score
        yield Linear(weights.copy()), best


def once(model, X, y):
    test = binomtest(int((model.predict(X) == y).sum()), len(y))
    return model.true_accuracy(), test.statistic, *test.proportion_ci(0.95)


X_dev, y_dev = draw(4 * N_TEST)
X_test, y_test = draw(N_TEST)

# %%
# Naive reuse, and sample splitting.
naive = [once(model, X_test, y_test) for model, _ in year(X_test, y_test)]
pieces = np.array_split(np.arange(N_TEST), WEEKS)
weekly = list(year(X_dev, y_dev))
split = [once(m, X_test[rows], y_test[rows]) for (m, _), rows in zip(weekly, pieces, strict=True)]

# %%
# The reusable holdout. Changes are chosen on the development rows, and each week's model is
# certified with its development score as the guess. The last week spends all that is left.
# The models are built by hand, so the team vouches that they never saw the sealed rows.
cv = ReusableHoldoutCV(ledger="weekly-models.db")
cv.seal(X_dev, y_dev, holdout=(X_test, y_test))
scorer = GuessAndCheckScorer(cv)
ours = []
for week, (model, guess) in enumerate(weekly, start=1):
    result = scorer.certify(model, guess=guess, final=week == WEEKS, trusted=True)
    ours.append((model.true_accuracy(), result.score, result.low, result.high))
print(result)

# %%
# Only the third team's intervals are both right and narrow. They also hold for all weeks at once,
# where each of the second team's may miss one time in twenty.
figure, axes = plt.subplots(1, 3, figsize=(10, 3.4), sharey=True, layout="constrained")
teams = {"Naive reuse": naive, "Sample splitting": split, "skholdout": ours}
for ax, (title, results) in zip(axes, teams.items(), strict=True):
    weeks, (truth, reported, low, high) = np.arange(1, WEEKS + 1), np.transpose(results)
    ax.fill_between(weeks, low, high, alpha=0.25, linewidth=0, label="95% interval")
    ax.plot(weeks, reported, label="reported")
    ax.plot(weeks, truth, "k", label="true")
    ax.set(title=title, xlabel="week", ylim=(0.42, 0.88))
axes[0].set_ylabel("accuracy")
axes[0].legend(frameon=False, loc="upper left")
plt.show()
