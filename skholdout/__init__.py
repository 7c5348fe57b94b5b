"""A holdout that survives tuning, and private feature summaries, for scikit-learn."""

from skholdout import bounds, exceptions, mechanisms
from skholdout._version import __version__
from skholdout.accounting import Status
from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals import (
    Bins,
    DecisionListSummary,
    Estimate,
    MarginalSummary,
    Not,
    PrivacyBudget,
    PrivateMarginalsTransformer,
    ReleasePlan,
    plan_release,
    release_decision_lists,
)
from skholdout.model_selection import (
    Certificate,
    GuessAndCheckScorer,
    HoldoutDisplay,
    ReusableHoldoutCV,
)

__all__ = [
    "Bins",
    "Certificate",
    "DecisionListSummary",
    "Estimate",
    "GuessAndCheckScorer",
    "HoldoutDisplay",
    "MarginalSummary",
    "Not",
    "PrivacyBudget",
    "PrivacyLeakWarning",
    "PrivateMarginalsTransformer",
    "ReleasePlan",
    "ReusableHoldoutCV",
    "Status",
    "__version__",
    "bounds",
    "exceptions",
    "mechanisms",
    "plan_release",
    "release_decision_lists",
]
