"""Internal: the price of a transcript, and privacy costs."""

from skholdout.accounting._code import (
    CERTIFICATE_STEP,
    log_grid_symbol,
    log_least_likely_pattern,
    log_sizes,
    log_wrong_symbol,
)
from skholdout.accounting._transcript import CERTIFICATE_SHARE, Status, Transcript

__all__ = [
    "CERTIFICATE_SHARE",
    "CERTIFICATE_STEP",
    "Status",
    "Transcript",
    "log_grid_symbol",
    "log_least_likely_pattern",
    "log_sizes",
    "log_wrong_symbol",
]
