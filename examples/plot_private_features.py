"""
Lend a sensitive table's knowledge to a small model
===================================================

One party holds 4,000 answers to Fair's 1978 survey on affairs. Another has a few dozen, and wants
a model. The first fits a private encoder and hands it over. The second trains on its own rows, and
does nearly as well as with scikit-learn's ``TargetEncoder``, which is not private.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit, train_test_split
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from statsmodels.datasets import fair

from skholdout import PrivateMarginalsTransformer

X = fair.load_pandas().data
y = (X.pop("affairs") > 0).to_numpy()
X_sensitive, X_own, y_sensitive, y_own = train_test_split(X, y, train_size=4000, random_state=0)

# The answers that the questionnaire offered.
domain = {
    "rate_marriage": range(1, 6),
    "age": [17.5, 22, 27, 32, 37, 42],
    "yrs_married": [0.5, 2.5, 6, 9, 13, 16.5, 23],
    "children": [0, 1, 2, 3, 4, 5.5],
    "religious": range(1, 5),
    "educ": [9, 12, 14, 16, 17, 20],
    "occupation": range(1, 7),
    "occupation_husb": range(1, 7),
}
encoders = {
    "TargetEncoder, not private": TargetEncoder(),
    "private, epsilon = 1": PrivateMarginalsTransformer(
        order=1, domain=domain, target_domain=[False, True]
    ),
    "one-hot, own rows only": OneHotEncoder(categories=[list(c) for c in domain.values()]),
}

sizes = [25, 50, 100, 200, 400]
fig, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for name, encoder in encoders.items():
    features = encoder.fit(X_sensitive, y_sensitive).transform(X_own)
    means = []
    for size in sizes:
        scores = []
        splits = StratifiedShuffleSplit(10, train_size=size, test_size=1500, random_state=0)
        for train, test in splits.split(features, y_own):
            model = LogisticRegression().fit(features[train], y_own[train])
            scores.append(roc_auc_score(y_own[test], model.decision_function(features[test])))
        means.append(np.mean(scores))
    ax.plot(sizes, means, marker="o", label=name)
ax.set(xscale="log", xlabel="rows that the model is trained on", ylabel="AUC on other rows")
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.legend()
plt.show()
