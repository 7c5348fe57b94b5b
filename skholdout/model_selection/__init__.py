"""A holdout that survives scikit-learn's searches."""

from skholdout.model_selection._certificate import Certificate
from skholdout.model_selection._plot import HoldoutDisplay
from skholdout.model_selection._scorer import GuessAndCheckScorer
from skholdout.model_selection._splitter import ReusableHoldoutCV

__all__ = ["Certificate", "GuessAndCheckScorer", "HoldoutDisplay", "ReusableHoldoutCV"]
