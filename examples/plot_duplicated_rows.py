"""
Duplicated rows and the deep tree
=================================

A faulty join has tripled the development rows of Fair's 1978 survey. Most validation rows now
have a copy in the training fold, so plain search rewards the tree that memorises. The protected
search ranks the trees by what the holdout says, and picks one that does better on fresh rows.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import shuffle
from statsmodels.datasets import fair

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV

X = fair.load_pandas().data
y = X.pop("affairs") > 0
X, X_fresh, y, y_fresh = train_test_split(X, y, test_size=2000, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, test_size=2000, random_state=0)
tripled = shuffle(list(X.index) * 3, random_state=0)

cv = ReusableHoldoutCV(reserve=0)
X_dev, y_dev = cv.seal(X.loc[tripled], y.loc[tripled], holdout=(X_test, y_test))
scorer = GuessAndCheckScorer(cv, tolerance=0.02)

tree, depths = DecisionTreeClassifier(random_state=0), [2, 4, 8, 16]
plain = GridSearchCV(tree, {"max_depth": depths}, cv=5).fit(X_dev, y_dev)
protected = GridSearchCV(tree, {"max_depth": depths}, cv=cv, scoring=scorer).fit(X_dev, y_dev)
for name, search in (("Plain", plain), ("Protected", protected)):
    print(
        f"{name} search picks {search.best_params_}, says {search.best_score_:.3f}, "
        f"and gets {search.score(X_fresh, y_fresh):.3f} on fresh rows"
    )

# %%
fresh = [
    tree.set_params(max_depth=depth).fit(X_dev, y_dev).score(X_fresh, y_fresh) for depth in depths
]
figure, ax = plt.subplots(layout="constrained")
ax.plot(depths, plain.cv_results_["mean_test_score"], "o-", label="plain search")
ax.plot(depths, protected.cv_results_["mean_test_score"], "o-", label="protected search")
ax.plot(depths, fresh, "k:", label="fresh rows")
ax.set(xlabel="tree depth", ylabel="accuracy", xticks=depths)
ax.legend()
plt.show()
