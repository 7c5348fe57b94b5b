import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skholdout import (
    GuessAndCheckScorer,
    PrivacyBudget,
    PrivateMarginalsTransformer,
    ReusableHoldoutCV,
)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_private_features_in_a_protected_search_keep_both_accounts_on_one_ledger(n_jobs, tmp_path):
    X = np.random.default_rng(0).integers(2, size=(3000, 4))
    y = X[:, 0] ^ X[:, 1]
    cv = ReusableHoldoutCV(3, ledger=tmp_path / "study.db")
    budget = PrivacyBudget(20, ledger=tmp_path / "study.db")
    scorer = GuessAndCheckScorer(cv)
    features = PrivateMarginalsTransformer(
        epsilon=2, delta=0, domain=[0, 1], target_domain=[0, 1], budget=budget
    )
    pipeline = Pipeline([("features", features), ("model", LogisticRegression())])
    search = GridSearchCV(
        pipeline, {"features__order": [1, 2]}, cv=cv, scoring=scorer, n_jobs=n_jobs
    )
    certificate = scorer.certify(search.fit(*cv.seal(X, y)))
    assert search.best_params_ == {"features__order": 2}
    assert certificate.guaranteed
    assert certificate.low > 0.95
    assert (cv.status().n_queries, cv.status().n_certificates) == (6, 1)
    assert budget.spent == pytest.approx(2 * (6 + 1))  # every fold, and the refit
