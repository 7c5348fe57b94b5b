"""A holdout that survives tuning, and private feature summaries, for scikit-learn."""

from skholdout._version import __version__

__all__ = ["__version__"]
