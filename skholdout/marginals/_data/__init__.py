"""Containers and sources of rows, and exact counting."""

from skholdout.marginals._data._columns import Column
from skholdout.marginals._data._containers import as_container
from skholdout.marginals._data._counting import CountRequest, Counts
from skholdout.marginals._data._discretising import (
    CodedRows,
    ColumnDiscretiser,
    discretise_blocks,
    refuse_strays,
)
from skholdout.marginals._data._domain_draft import ONE_CELL, DomainDraft, resolve_domain
from skholdout.marginals._data._groups import ONE_ROW, PrivacyUnit, n_dropped, random_ranks
from skholdout.marginals._data._histograms import (
    MISSING_KEY,
    SECONDS_PER_DAY,
    ColumnHistograms,
    GridHistogram,
    Histogram,
    StepHistogram,
    TypeHistogram,
    ValueHistogram,
)
from skholdout.marginals._data._inspecting import read_cells, unlisted_values
from skholdout.marginals._data._opening import name_of, open_source
from skholdout.marginals._data._row_sums import STRAY_WEIGHT, RowTotal, StrayCounts, WeightedTables
from skholdout.marginals._data._source import Source
from skholdout.marginals._data._workers import add_results, n_workers, progress_bar

__all__ = [
    "MISSING_KEY",
    "ONE_CELL",
    "ONE_ROW",
    "SECONDS_PER_DAY",
    "STRAY_WEIGHT",
    "CodedRows",
    "Column",
    "ColumnDiscretiser",
    "ColumnHistograms",
    "CountRequest",
    "Counts",
    "DomainDraft",
    "GridHistogram",
    "Histogram",
    "PrivacyUnit",
    "RowTotal",
    "Source",
    "StepHistogram",
    "StrayCounts",
    "TypeHistogram",
    "ValueHistogram",
    "WeightedTables",
    "add_results",
    "as_container",
    "discretise_blocks",
    "n_dropped",
    "n_workers",
    "name_of",
    "open_source",
    "progress_bar",
    "random_ranks",
    "read_cells",
    "refuse_strays",
    "resolve_domain",
    "unlisted_values",
]
