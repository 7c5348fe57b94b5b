"""Internal: the price of a transcript, and privacy costs."""

from skholdout.accounting._calls import call_share, log_unspent_after_calls
from skholdout.accounting._code import (
    FINAL_FAILURE,
    FINE_STEP,
    FIRST_SHARE,
    Pattern,
    log_grid_symbol,
    log_least_likely_pattern,
    log_sizes,
    log_wrong_symbol,
)
from skholdout.accounting._privacy import PrivacyCost, PrivacyFilter, TightFilter
from skholdout.accounting._privacy_account import (
    PRIVACY_HISTORY_COLUMNS,
    PRIVACY_KIND,
    privacy_breach,
    privacy_filter,
    privacy_history,
    privacy_state,
    privacy_status,
)
from skholdout.accounting._transcript import Status, Transcript
from skholdout.accounting._wealth import Wealth

__all__ = [
    "FINAL_FAILURE",
    "FINE_STEP",
    "FIRST_SHARE",
    "PRIVACY_HISTORY_COLUMNS",
    "PRIVACY_KIND",
    "Pattern",
    "PrivacyCost",
    "PrivacyFilter",
    "Status",
    "TightFilter",
    "Transcript",
    "Wealth",
    "call_share",
    "log_grid_symbol",
    "log_least_likely_pattern",
    "log_sizes",
    "log_unspent_after_calls",
    "log_wrong_symbol",
    "privacy_breach",
    "privacy_filter",
    "privacy_history",
    "privacy_state",
    "privacy_status",
]
