"""Empirical-Bayes estimates of an interaction from its noisy residual."""

import numpy as np

from skholdout.marginals._polynomial import Floats


def centre(tables: Floats) -> Floats:
    for axis in range(tables.ndim - 1):
        tables = tables - tables.mean(axis=axis, keepdims=True)
    return tables


def shrink(prior: Floats, residual: Floats, variance: Floats) -> Floats:
    axes = tuple(range(prior.ndim - 1))
    surprise = residual - centre(prior)
    spread = prior**1.5
    copies = 1
    for axis in axes:
        if prior.shape[axis] == 2:
            spread = 1 / (1 / np.maximum(spread, 1e-100)).sum(axis=axis, keepdims=True)
            copies *= 2
    taus = np.logspace(-3, 1, 9)
    scores = (
        np.array(
            [
                -0.5
                * (np.log(t * spread + variance) + surprise**2 / (t * spread + variance)).sum(axes)
                for t in taus
            ]
        )
        / copies
    )
    weights = np.exp(scores - scores.max(axis=0))
    weights /= weights.sum(axis=0)
    gain = sum(w * t * spread / (t * spread + variance) for w, t in zip(weights, taus))
    return np.maximum(prior + gain * surprise, 0.02 * prior)
