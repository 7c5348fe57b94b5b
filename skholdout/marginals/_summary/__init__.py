"""What users hold: queries, plots and files."""

from skholdout.marginals._summary._answers import MAX_TABLE_CELLS, batches
from skholdout.marginals._summary._archive import File, read_archive, write_archive
from skholdout.marginals._summary._base_summary import BaseSummary
from skholdout.marginals._summary._cell_sets import Between, Not
from skholdout.marginals._summary._marginal_summary import MarginalSummary
from skholdout.marginals._summary._plot import as_text
from skholdout.marginals._summary._queries import Estimate
from skholdout.marginals._summary._typed_values import class_labels

__all__ = [
    "MAX_TABLE_CELLS",
    "BaseSummary",
    "Between",
    "Estimate",
    "File",
    "MarginalSummary",
    "Not",
    "as_text",
    "batches",
    "class_labels",
    "read_archive",
    "write_archive",
]
