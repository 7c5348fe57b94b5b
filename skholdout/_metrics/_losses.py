"""The value of one row under each metric that is a mean over rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from skholdout._intervals import Floats
from skholdout._metrics._predictions import Predictions


def is_right(seen: Predictions) -> NDArray[np.bool_]:
    return np.asarray(_label_matches(seen).all(axis=1))


def is_wrong(seen: Predictions) -> NDArray[np.bool_]:
    return ~is_right(seen)


def share_of_labels_wrong(seen: Predictions) -> Floats:
    return 1 - _label_matches(seen).mean(axis=1)


def is_in_top(k: int, seen: Predictions) -> NDArray[np.bool_]:
    scores, truth = seen.output, seen.true_columns
    if scores.shape[1] == 2 and k == 1:
        return np.asarray((scores[:, 1] > scores[:, 0]) == truth)
    # Ties go to the later class, as in scikit-learn.
    top = np.argsort(scores, axis=1, kind="stable")[:, ::-1][:, :k]
    return (top == truth[:, None]).any(axis=1)


def brier_loss(halve: bool | str, seen: Predictions) -> Floats:
    chances = seen.output
    outcomes = seen.true_columns[:, None] == np.arange(chances.shape[1])
    losses = ((chances - outcomes) ** 2).sum(axis=1)
    return losses / 2 if is_halved(halve, chances.shape[1]) else losses


def is_halved(halve: bool | str, n_classes: int) -> bool:
    return n_classes == 2 if halve == "auto" else bool(halve)


def surprisal(seen: Predictions) -> Floats:
    """As in scikit-learn, a probability of zero counts as the precision of its own type."""
    chances, truth = seen.output, seen.true_columns
    n_rows, n_classes = chances.shape
    if n_classes == 2:
        given = np.where(truth == 1, chances[:, 1], 1 - chances[:, 1])
    else:
        given = chances[np.arange(n_rows), np.minimum(truth, n_classes - 1)]
    smallest = float(np.finfo(given.dtype if given.dtype.kind == "f" else float).eps)
    return -np.log(np.clip((given * (truth < n_classes)).astype(float), smallest, 1 - smallest))


def regression_loss(loss: Callable[[Floats, Floats], Floats], seen: Predictions) -> Floats:
    truth, predicted = regression_columns(seen)
    with np.errstate(all="ignore"):
        losses = loss(truth, predicted).mean(axis=1)
    if np.isnan(losses).any():
        raise ValueError("The loss is not defined for some row. Check the signs of its values.")
    return losses


def regression_columns(seen: Predictions) -> tuple[Floats, Floats]:
    shape = len(seen), -1
    return seen.y.reshape(shape), seen.output.reshape(shape)


def absolute_error(y: Floats, predicted: Floats) -> Floats:
    return np.abs(y - predicted)


def squared_error(y: Floats, predicted: Floats) -> Floats:
    return (y - predicted) ** 2


def squared_log_error(y: Floats, predicted: Floats) -> Floats:
    return (np.log1p(y) - np.log1p(predicted)) ** 2


def relative_error(y: Floats, predicted: Floats) -> Floats:
    return np.abs(y - predicted) / np.maximum(np.abs(y), np.finfo(float).eps)


def poisson_deviance(y: Floats, predicted: Floats) -> Floats:
    return np.where(predicted > 0, 2 * (xlogy(y, y / predicted) - y + predicted), np.nan)


def gamma_deviance(y: Floats, predicted: Floats) -> Floats:
    return 2 * (np.log(predicted) - np.log(y) + y / predicted - 1)


def pinball_loss(alpha: float, y: Floats, predicted: Floats) -> Floats:
    return np.maximum(alpha * (y - predicted), (alpha - 1) * (y - predicted))


def _label_matches(seen: Predictions) -> NDArray[np.bool_]:
    return np.asarray(seen.y == seen.output, dtype=bool).reshape(len(seen), -1)
