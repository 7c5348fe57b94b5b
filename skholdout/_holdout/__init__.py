"""Sealed rows, and the account that pays for every look at them. Start with ``_holdout.py``."""
