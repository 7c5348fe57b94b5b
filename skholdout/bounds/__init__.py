"""Closed-form bounds and planning for a reused holdout."""
