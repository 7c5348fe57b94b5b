"""Labels and two models' predictions of each kind, as a metric takes them."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, softmax

from skholdout._metrics._catalogue import find_metric
from skholdout._metrics._predictions import Predictions, Sampling
from skholdout._rows import Rows

NAMES = np.array(["ant", "bee", "cat", "dog"], dtype=object)
N_ROWS = 400


def metric_of(function, sign=1, **options):
    return replace(find_metric(function, options), name=function, sign=sign)


def predictions(y, output, *, classes=None, weights=None, groups=None, **sampling):
    y = np.asarray(y)
    if classes is None:
        classes = tuple(np.unique(y).tolist()) if y.ndim == 1 and y.dtype.kind != "f" else ()
    rows = Rows(np.arange(len(y))[:, None], y, groups, weights)
    return Predictions.of(rows, np.asarray(output), classes, Sampling(classes or None, **sampling))


@cache
def problem(target, need, skill=1.5):
    """Return labels, and outputs with ties. A lower skill gives a worse model of the same rows."""
    rng, noise = np.random.default_rng(0), np.random.default_rng(round(100 * skill))
    if target in ("regression", "two outputs"):
        y = np.exp(rng.normal(0, 0.5, N_ROWS if target == "regression" else (N_ROWS, 2)))
        return y, y * np.exp(noise.normal(0, 0.4 / skill, y.shape))
    if target == "multilabel":
        y = (rng.random((N_ROWS, 4)) < [0.6, 0.4, 0.3, 0.1]).astype(int)
        chances = expit(skill * (y - 0.5) + noise.normal(size=y.shape).round(1))
        return y, (chances > 0.5).astype(int) if need == "labels" else chances
    n_classes = 4 if target == "multiclass" else 2
    labels = np.arange(2) if target == "binary" else NAMES[:n_classes]
    codes = rng.geometric(0.45, N_ROWS) % n_classes
    merit = skill * np.eye(n_classes)[codes] + noise.integers(-10, 10, (N_ROWS, n_classes)) / 5
    chances = softmax(merit, axis=1).round(12)
    return labels[codes], labels[merit.argmax(axis=1)] if need == "labels" else chances


def seen_by(metric, target, skill=1.5, **how):
    return metric.prepare(predictions(*problem(target, metric.need.kind, skill), **how))
