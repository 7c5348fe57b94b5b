"""A holdout that survives tuning, and private feature summaries, for scikit-learn."""

import importlib
from typing import TYPE_CHECKING, Any

from skholdout import _compat, exceptions
from skholdout._version import __version__
from skholdout.exceptions import PrivacyLeakWarning

if TYPE_CHECKING:
    from skholdout import bounds, mechanisms
    from skholdout.accounting import Status
    from skholdout.marginals import (
        Between,
        Bins,
        DecisionListSummary,
        Estimate,
        MarginalSummary,
        Not,
        PrivacyBudget,
        PrivateBins,
        PrivateCategories,
        PrivateMarginalsClassifier,
        PrivateMarginalsRegressor,
        PrivateMarginalsTransformer,
        ReleasePlan,
        plan_release,
        release_decision_lists,
    )
    from skholdout.model_selection import (
        Certificate,
        GuessAndCheckScorer,
        HoldoutDisplay,
        Preview,
        Report,
        ReusableHoldoutCV,
        RowScore,
        StoredPredictions,
        TrainedModel,
        Verdict,
    )

__all__ = [
    "Between",
    "Bins",
    "Certificate",
    "DecisionListSummary",
    "Estimate",
    "GuessAndCheckScorer",
    "HoldoutDisplay",
    "MarginalSummary",
    "Not",
    "Preview",
    "PrivacyBudget",
    "PrivacyLeakWarning",
    "PrivateBins",
    "PrivateCategories",
    "PrivateMarginalsClassifier",
    "PrivateMarginalsRegressor",
    "PrivateMarginalsTransformer",
    "ReleasePlan",
    "Report",
    "ReusableHoldoutCV",
    "RowScore",
    "Status",
    "StoredPredictions",
    "TrainedModel",
    "Verdict",
    "__version__",
    "bounds",
    "exceptions",
    "mechanisms",
    "plan_release",
    "release_decision_lists",
]

# Names load on first use, so that the command line starts without scikit-learn.
_PACKAGES = (
    "accounting",
    "model_selection",
    "marginals",
    "bounds",
    "ledger",
    "mechanisms",
    "noise",
)

_compat.install()


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in __all__:
        for package in _PACKAGES[:3]:
            module = importlib.import_module(f"{__name__}.{package}")
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
