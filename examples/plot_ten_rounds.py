"""
Ten rounds on one holdout
=========================

A model is changed ten times, as it would be over ten weeks, and certified each time against one
holdout and one ledger. The classical way to keep ten honest scores is to cut the holdout in ten,
and spend a tenth of the error rate on each part. Even the tenth certificate is narrower than that.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from statsmodels.datasets import fair

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

table = fair.load_pandas().data
y = table.pop("affairs") > 0
N_HOLDOUT = 2000

# Eight rounds each add a feature, and two more make the model flexible.
columns = list(table.columns[::-1])
rounds = [(columns[:count], StandardScaler()) for count in range(1, 9)]
rounds += [(columns, SplineTransformer(n_knots=knots)) for knots in (3, 5)]

certificates = []
with tempfile.TemporaryDirectory() as folder:
    for features, preparation in rounds:
        # Each round could be a new process: the same labels and split continue the account.
        cv = ReusableHoldoutCV(3, holdout_size=N_HOLDOUT, ledger=Path(folder, "study.db"))
        X_dev, y_dev = cv.seal(table[features], y)
        scorer = GuessAndCheckScorer(cv)
        model = make_pipeline(preparation, LogisticRegression(max_iter=1000))
        search = GridSearchCV(model, {"logisticregression__C": [0.1, 1]}, cv=cv, scoring=scorer)
        certificates.append(scorer.certify(search.fit(X_dev, y_dev)))
    status = cv.status()

last, n_tenth = certificates[-1], N_HOLDOUT // 10
tenth = binomtest(round(last.score * n_tenth), n_tenth).proportion_ci(1 - 0.05 / 10)
print(status)
print(f"Tenth certificate:      width {last.high - last.low:.3f}")
print(f"A tenth of the holdout: width {tenth.high - tenth.low:.3f}")

# %%
score, low, high = np.array([(c.score, c.low, c.high) for c in certificates]).T
figure, ax = plt.subplots(layout="constrained")
ax.errorbar(range(1, 11), score, [score - low, high - score], fmt="o", label="certificate")
reach = [[last.score - tenth.low], [tenth.high - last.score]]
ax.errorbar([10.4], [last.score], reach, fmt="s", label="a tenth of the holdout")
ax.set(xlabel="round", ylabel="accuracy", xticks=range(1, 11))
ax.legend()
plt.show()
