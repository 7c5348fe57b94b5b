"""
Publish a table's marginals
===========================

The RAND Health Insurance Experiment followed the doctor visits of 20,190 person-years. One private
release answers every question about three of its columns, each with an interval. The guarantee is
for one row, which here is a person-year. The noise is not seeded, so each run differs a little.
"""

import matplotlib.pyplot as plt
from statsmodels.datasets import randhie

from skholdout import Bins, Not, PrivateMarginalsTransformer, plan_release

data = randhie.load_pandas().data
X = data[["mdvis", "disea", "idp", "hlthg"]].set_axis(
    ["visits", "diseases", "deductible", "good health"], axis=1
)
domain = {
    "visits": Bins([0, 1, 3, 6, 100]),
    "diseases": Bins([0, 10, 20, 60]),
    "deductible": [0, 1],
    "good health": [0, 1],
}

# %%
# The error is known before any row is read.

print(plan_release(domain, n_rows=20_000, order=3, epsilon=0.5))

# %%
# One fit spends the privacy. Queries are then free.

summary = PrivateMarginalsTransformer(order=3, epsilon=0.5, domain=domain).fit(X).summary_
print(summary)

value, low, high = summary.query({"visits": Not(0), "deductible": 1})
truth = ((X["visits"] > 0) & (X["deductible"] == 1)).mean()
print(f"Saw a doctor and has a deductible: {value:.3f} ({low:.3f} to {high:.3f}); true {truth:.3f}")

# %%
# All intervals hold at once, with probability 0.95. A smaller epsilon widens them.

fig, axes = plt.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
stricter = PrivateMarginalsTransformer(order=3, epsilon=0.05, domain=domain).fit(X).summary_
for ax, release in zip(axes, [summary, stricter], strict=True):
    release.plot(["visits", "diseases"], ax=ax)
    ax.set_title(f"epsilon = {release.epsilon:g}")
plt.show()
