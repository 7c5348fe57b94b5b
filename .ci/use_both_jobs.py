"""Use an installed skholdout, with none of its extras, as a new user would."""

from importlib.resources import files

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import skholdout

assert "site-packages" in skholdout.__file__
assert files(skholdout).joinpath("py.typed").is_file()

X, y = load_digits(return_X_y=True)
cv = skholdout.ReusableHoldoutCV()
scorer = skholdout.GuessAndCheckScorer(cv)
grid = {"n_neighbors": [1, 5]}
search = GridSearchCV(KNeighborsClassifier(), grid, cv=cv, scoring=scorer, n_jobs=2)
certificate = scorer.certify(search.fit(*cv.seal(X, y)))
assert certificate.guaranteed
assert certificate.low > 0.9

dark = (X[:, 26:30] > 8).astype(int)
transformer = skholdout.PrivateMarginalsTransformer(domain=[0, 1], n_jobs=2).fit(dark)
transformer.summary_.save("summary.npz")
estimate = skholdout.MarginalSummary.load("summary.npz").query({0: 1, 1: 1})
assert abs(estimate.value - (dark[:, 0] & dark[:, 1]).mean()) < 0.2
assert transformer.transform(dark).shape == (len(X), 10)
print(certificate, estimate, sep="\n")
