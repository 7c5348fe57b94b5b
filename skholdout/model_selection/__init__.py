"""A holdout that survives scikit-learn's searches."""

from skholdout.model_selection._certificate import Certificate, Preview, Verdict
from skholdout.model_selection._plot import HoldoutDisplay
from skholdout.model_selection._report import Report
from skholdout.model_selection._row_score import RowScore
from skholdout.model_selection._scorer import GuessAndCheckScorer
from skholdout.model_selection._splitter import ReusableHoldoutCV
from skholdout.model_selection._stored import StoredPredictions
from skholdout.model_selection._training import TrainedModel

__all__ = [
    "Certificate",
    "GuessAndCheckScorer",
    "HoldoutDisplay",
    "Preview",
    "Report",
    "ReusableHoldoutCV",
    "RowScore",
    "StoredPredictions",
    "TrainedModel",
    "Verdict",
]
