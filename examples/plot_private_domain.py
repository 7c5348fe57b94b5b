"""
Release a table that has no code book
=====================================

Most tables come with no list of their categories, and with several rows for each person. Here
40,000 invented patients make 100,000 visits. The fit finds the wards and the bins of the fee
privately, and protects all of one patient's visits. A ward that only one patient used gets no cell.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skholdout import PrivateMarginalsTransformer

rng = np.random.default_rng(0)
ward = rng.choice(["eyes", "heart", "lungs"], 100_000, p=[0.5, 0.3, 0.2])
visits = pd.DataFrame(
    {
        "patient": rng.integers(40_000, size=len(ward)),
        "ward": ward,
        "fee": rng.lognormal(5 + (ward == "heart"), 1),
    }
)
visits.loc[:500, ["patient", "ward"]] = -1, "isolation"

transformer = PrivateMarginalsTransformer(n_bins=5, max_rows_per_group=4)
summary = transformer.fit(visits, groups="patient").summary_
print(summary.domain)

fig, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
summary.plot(["fee", "ward"], ax=ax)
plt.show()
