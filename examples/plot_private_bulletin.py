"""
Publish a small bulletin
========================

A bulletin has a table, a plot and a statement of its privacy. Here they describe the pay of 60,000
invented workers. All three come from one release, and all the intervals hold together.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skholdout import Bins, PrivateMarginalsTransformer

rng = np.random.default_rng(0)
sector = rng.choice(["care", "farming", "finance", "retail"], 60_000, p=[0.3, 0.05, 0.15, 0.5])
level = pd.Series(sector).map({"care": 10.2, "farming": 10.0, "finance": 10.8, "retail": 10.1})
workers = pd.DataFrame({"sector": sector, "pay": rng.lognormal(level, 0.4).round()})

domain = {
    "sector": ["care", "farming", "finance", "retail"],
    "pay": Bins([0, *range(14_000, 80_000, 3_000), 150_000]),
}
summary = PrivateMarginalsTransformer(domain=domain, sums=["pay"]).fit(workers).summary_

table = summary.describe(["pay"], by="sector")
print(table.pivot_table("value", "sector", "statistic", sort=False).round(-1))
print(summary.privacy_statement())

fig, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for shift, name, statistic in ((0.1, "mean", "mean"), (-0.1, "median", "50%")):
    rows = table[table["statistic"] == statistic]
    reach = [rows["value"] - rows["low"], rows["high"] - rows["value"]]
    ax.errorbar(rows["value"], np.arange(4) + shift, xerr=reach, fmt="o", label=name)
ax.set_yticks(range(4), domain["sector"])
ax.set_xlabel("pay, with intervals that hold together at 95%")
ax.legend()
plt.show()
