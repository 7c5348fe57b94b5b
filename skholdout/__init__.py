"""A holdout that survives tuning, and private feature summaries, for scikit-learn."""

from skholdout._version import __version__
from skholdout.model_selection import (
    Certificate,
    GuessAndCheckScorer,
    HoldoutDisplay,
    ReusableHoldoutCV,
)

__all__ = [
    "Certificate",
    "GuessAndCheckScorer",
    "HoldoutDisplay",
    "ReusableHoldoutCV",
    "__version__",
]
