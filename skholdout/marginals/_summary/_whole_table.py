"""Answers that are true of the table as it was given, with the rows that were left out of it.

docs/proofs/questions.md has the proof.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._inference import Selection, TableEstimator
from skholdout.marginals._measure import ErrorRates, Release
from skholdout.marginals._summary._queries import Estimate, Queries
from skholdout.marginals._summary._set_answers import SetAnswers


class WholeTable:
    """Answers at one confidence level. ``kept`` gives those for the rows that were counted."""

    def __init__(
        self, release: Release, estimator: TableEstimator, level: float, simultaneous: bool
    ) -> None:
        self.release, self._estimator, self._simultaneous = release, estimator, simultaneous
        self.rates = ErrorRates.of(level, release.left_out, bool(release.sums))
        self.kept = SetAnswers(release, estimator, self.rates.tables, simultaneous)
        self._unseen = self.rates.left_out_share(release.plan, release.noisy_rows)

    def error_bound(self, order: int, r: int | None = None, negated: bool = True) -> float:
        return min(self.kept.cells.error_bound(order, r, negated) + self._unseen, 1.0)

    def tables(self, sets: Ints) -> Estimate:
        return widened(self.kept.cells.tables(sets), self._unseen)

    def at_least(self, r: int, queries: Queries) -> Estimate:
        return widened(self.kept.cells.at_least(r, queries), self._unseen)

    def share(self, selection: Selection, r: int | None = None) -> Estimate:
        return widened(self.kept.share(selection, r), self._unseen)

    def count(self, selection: Selection) -> Estimate:
        counted = self.kept.count(selection)
        return replace(counted, high=counted.high + self.rates.n_left_out)

    def rate(self, inner: Selection, outer: Selection) -> Estimate:
        rate = self.kept.rate(inner, outer)
        if not self.rates.n_left_out:
            return rate
        pairs = zip(inner.values(), outer.values(), strict=True)
        summed = tuple(np.flatnonzero([b is not None for a, b in pairs if a is None]).tolist())
        return widened(
            rate, self.unseen_among(np.expand_dims(self._sizes.count(outer).low, summed))
        )

    def unseen_among(self, least_rows: Floats) -> Any:
        """Return the most of a group that was left out, if at least so many rows were kept."""
        most = self.rates.n_left_out
        return most / (most + np.maximum(least_rows, 0)) if most else 0.0

    @cached_property
    def _sizes(self) -> SetAnswers:
        if self._simultaneous:
            return self.kept
        return SetAnswers(self.release, self._estimator, self.rates.groups, True)


def widened(answer: Estimate, unseen: Any, least: float = 0.0, most: float = 1.0) -> Estimate:
    """Allow for a share of further rows, with any values from ``least`` to ``most``."""
    if not np.any(unseen):
        return answer
    low = np.minimum((1 - unseen) * answer.low + unseen * least, answer.low)
    high = np.maximum((1 - unseen) * answer.high + unseen * most, answer.high)
    return replace(answer, low=low, high=high)
