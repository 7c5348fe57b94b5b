"""Shrinking the one interaction of a table of binary columns."""

import numpy as np

from skholdout.marginals._arrays import Floats
from skholdout.marginals._inference._empirical_bayes import BinLikelihoods

# An interaction, as a fraction of the largest that leaves no cell negative.
_FRACTIONS = np.array([5e-4, 3e-3, 0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 0.95, 1.0])
_FRACTIONS = np.r_[-_FRACTIONS[::-1], _FRACTIONS]


class BinaryInteractions:
    """The top interactions of a batch of 2 x ... x 2 tables: one number each.

    One number cannot tell signal from noise, so the prior is learned from many tables.
    """

    def __init__(self, baseline: Floats, residual: Floats, deviation: Floats) -> None:
        level = baseline.ndim - 1
        self._shape = baseline.shape
        self._baseline = baseline.reshape(2**level, -1)
        # Orient by the rarer cell of each column, so that the order of categories does not matter.
        signs = np.ones(baseline.shape)
        for axis in range(level):
            others = tuple(other for other in range(level) if other != axis)
            shares = baseline.sum(axis=others, keepdims=True)
            first_is_rarer = np.diff(shares, axis=axis) > 0
            signs *= np.concatenate([first_is_rarer, ~first_is_rarer], axis=axis) * 2.0 - 1
        self._signs = signs.reshape(self._baseline.shape)
        observed = (self._signs * (residual - baseline).reshape(self._signs.shape)).mean(axis=0)
        up = np.where(self._signs < 0, self._baseline, 1).min(axis=0)
        down = np.where(self._signs > 0, self._baseline, 1).min(axis=0)
        edges = _FRACTIONS[:, None] * np.where(_FRACTIONS[:, None] > 0, up, down)
        self._evidence = BinLikelihoods.of(observed, deviation, edges)

    def learn_prior(self) -> Floats:
        return self._evidence.fit_heights(np.ones(len(_FRACTIONS) - 1))

    def tables(self, prior: Floats) -> Floats:
        tables = self._baseline + self._signs * self._evidence.posterior(prior).mean
        return np.maximum(tables, 1e-9 * self._baseline).reshape(self._shape)
