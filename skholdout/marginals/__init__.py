"""Differentially private marginals of a table, as a summary and as features."""

from skholdout.marginals._budget import PrivacyBudget
from skholdout.marginals._decision_list_summary import DecisionListSummary
from skholdout.marginals._decision_lists import release_decision_lists
from skholdout.marginals._domain import Bins
from skholdout.marginals._planning import ReleasePlan, plan_release
from skholdout.marginals._queries import Estimate, Not
from skholdout.marginals._summary import MarginalSummary
from skholdout.marginals._transformer import PrivateMarginalsTransformer

__all__ = [
    "Bins",
    "DecisionListSummary",
    "Estimate",
    "MarginalSummary",
    "Not",
    "PrivacyBudget",
    "PrivateMarginalsTransformer",
    "ReleasePlan",
    "plan_release",
    "release_decision_lists",
]
