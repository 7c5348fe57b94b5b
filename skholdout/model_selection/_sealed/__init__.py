"""A sealed table as scikit-learn meets it: folds, recognising them, and worker processes."""

from skholdout.model_selection._sealed._build import Settings, seal_table
from skholdout.model_selection._sealed._folds import Fold
from skholdout.model_selection._sealed._recognition import (
    Validation,
    check_row_count,
    check_unchanged,
    recognise,
)
from skholdout.model_selection._sealed._seal import Contents, Seal, refuse_stale_labels
from skholdout.model_selection._sealed._shared import LOCK, Shared

__all__ = [
    "LOCK",
    "Contents",
    "Fold",
    "Seal",
    "Settings",
    "Shared",
    "Validation",
    "check_row_count",
    "check_unchanged",
    "recognise",
    "refuse_stale_labels",
    "seal_table",
]
