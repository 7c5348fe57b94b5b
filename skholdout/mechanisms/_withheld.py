"""Run user code on sealed rows so that no error or warning can quote them."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
_n_running = 0
_show_warning: Any = None


def run_withheld(compute: Callable[[], T]) -> T | None:
    """Return ``compute()``, or None if it fails. The caller must charge for either outcome."""
    with _warnings_dropped():
        try:
            return compute()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # a panic in polars is no Exception
            # Returning, not raising, keeps the original out of any later error's context.
            return None


class _MatchesWhileRunning(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _n_running > 0 or subclass is cls


class _AnyWarningFromSealedRows(Warning, metaclass=_MatchesWhileRunning):
    """A filter category that is inert except while sealed rows are being scored."""


@contextmanager
def _warnings_dropped() -> Iterator[None]:
    # catch_warnings is not thread-safe: another thread leaving its own block would lift ours.
    # So the filter is never removed, and the display hook, which catch_warnings does not
    # restore, catches whatever gets past it.
    global _n_running, _show_warning
    with _lock:
        if _n_running == 0:
            _show_warning = warnings._showwarnmsg  # type: ignore[attr-defined]
            warnings._showwarnmsg = lambda message: None  # type: ignore[attr-defined]
        _n_running += 1
        warnings.simplefilter("ignore", _AnyWarningFromSealedRows)
    try:
        yield
    finally:
        with _lock:
            _n_running -= 1
            if _n_running == 0:
                warnings._showwarnmsg = _show_warning  # type: ignore[attr-defined]
