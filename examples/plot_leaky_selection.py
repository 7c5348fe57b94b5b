"""
Skill on pure noise
===================

The labels here are coin flips, so no model can beat 0.5. Choosing features on all development
rows, and freezing that choice into the pipeline, lets every validation fold inform the model that
it then judges. Plain cross-validation reports skill. The protected search checks each fold's score
against rows that had no part in the choice, and reports none.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skholdout import GuessAndCheckScorer, HoldoutDisplay, ReusableHoldoutCV

rng = np.random.default_rng(0)
X, y = rng.normal(size=(1000, 2000)), rng.integers(2, size=1000)

cv = ReusableHoldoutCV(holdout_size=0.5, reserve=0, ledger="leaky-selection.db")
X_dev, y_dev = cv.seal(X, y)
selection = FrozenEstimator(SelectKBest(k=100).fit(X_dev, y_dev))  # the mistake
pipeline = make_pipeline(selection, RidgeClassifier())
grid = {"ridgeclassifier__alpha": [1, 10, 100, 1000]}

plain = GridSearchCV(pipeline, grid, cv=5).fit(X_dev, y_dev)
print(f"Plain cross-validation: {plain.best_score_:.3f}")

# %%
# An answer is within the tolerance of the holdout's score. On folds this small the automatic
# tolerance is wide, so ask for a narrow one.

scorer = GuessAndCheckScorer(cv, tolerance=0.04, max_wrong=None)
protected = GridSearchCV(pipeline, grid, cv=cv, scoring=scorer).fit(X_dev, y_dev)
certificate = scorer.certify(protected, trusted=True)  # the selection saw no sealed row
print(f"Protected search: {protected.best_score_:.3f}")
print(certificate)

# %%
# Every guess is wrong in the same direction, which is the mark of a leak. Each costs bits, so the
# certificate is wide: mend a leak as soon as it shows.

display = HoldoutDisplay.from_splitter(cv)
display.ax_.axhline(0.5, color="k", linestyle=":")
plt.show()
