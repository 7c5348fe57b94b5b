"""Differentially private marginals of a table, as a summary and as features."""

from skholdout.marginals._decision_lists import DecisionListSummary, release_decision_lists
from skholdout.marginals._domain import Bins, PrivateBins, PrivateCategories
from skholdout.marginals._measure import PrivacyBudget, ReleasePlan, plan_release
from skholdout.marginals._models import PrivateMarginalsClassifier, PrivateMarginalsRegressor
from skholdout.marginals._summary import Between, Estimate, MarginalSummary, Not
from skholdout.marginals._transformer import PrivateMarginalsTransformer

__all__ = [
    "Between",
    "Bins",
    "DecisionListSummary",
    "Estimate",
    "MarginalSummary",
    "Not",
    "PrivacyBudget",
    "PrivateBins",
    "PrivateCategories",
    "PrivateMarginalsClassifier",
    "PrivateMarginalsRegressor",
    "PrivateMarginalsTransformer",
    "ReleasePlan",
    "plan_release",
    "release_decision_lists",
]
