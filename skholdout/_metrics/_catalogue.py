"""Metrics by the names of scikit-learn's functions, with the options that each understands."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skholdout._intervals import Span
from skholdout._metrics import _losses as rows
from skholdout._metrics._confusion import F1, JACCARD, PRECISION, RECALL, Rate, rate_of_each_row
from skholdout._metrics._counts import AdjustedForChance, Counting, Matthews
from skholdout._metrics._explained import Explained
from skholdout._metrics._metric import UNBOUNDED, Metric
from skholdout._metrics._predictions import Need
from skholdout._metrics._ranking import AveragePrecision, RocAuc
from skholdout._metrics._row_means import Brier, RootMean, RowMean

_UNIT, _POSITIVE, _SIGNED, _AT_MOST_ONE = (0.0, 1.0), (0.0, math.inf), (-1.0, 1.0), (-math.inf, 1.0)
_NUMBERS, _PROBABILITIES, _SCORES = Need("numbers"), Need("probabilities"), Need("scores")
# The log loss of a mistake made with odds of 150 to 1.
_CONFIDENT_MISTAKE = 5.0


def _pass_or_fail(test: Callable[..., Any], *, normalize: bool = True) -> Metric | None:
    return RowMean(test, zero_or_one=True, value_range=_UNIT) if normalize else None


def _hamming() -> Metric:
    return RowMean(rows.share_of_labels_wrong, value_range=_UNIT)


def _top_k(*, k: int = 2, normalize: bool = True, labels: Any = None) -> Metric | None:
    test = partial(rows.is_in_top, k)
    metric = RowMean(test, zero_or_one=True, y_ndims=(1,), need=_SCORES, value_range=_UNIT)
    return metric if normalize else None


def _brier(*, pos_label: Any = None, labels: Any = None, scale_by_half: Any = "auto") -> Metric:
    loss = partial(rows.brier_loss, scale_by_half)
    return Brier(loss, halve=scale_by_half, **_loss(_PROBABILITIES, (1,), (0.0, 2.0)))


def _log_loss(*, normalize: bool = True, labels: Any = None) -> Metric | None:
    metric = RowMean(rows.surprisal, surprise=_CONFIDENT_MISTAKE, **_loss(_PROBABILITIES, (1,)))
    return metric if normalize else None


def _regression(loss: Callable[..., Any], *, multioutput: str = "uniform_average") -> Any:
    if multioutput != "uniform_average":
        return None
    is_linear = loss in (rows.absolute_error, rows.relative_error) or isinstance(loss, partial)
    per_row = partial(rows.regression_loss, loss)
    return RowMean(per_row, is_quadratic=not is_linear, **_loss(_NUMBERS, (1, 2)))


def _loss(need: Need, y_ndims: tuple[int, ...], span: Span = _POSITIVE) -> dict[str, Any]:
    return {"need": need, "y_ndims": y_ndims, "value_range": span, "takes_loss_range": True}


def _root(loss: Callable[..., Any]) -> Metric:
    return RootMean(_regression(loss), need=_NUMBERS, value_range=_POSITIVE)


def _pinball(*, alpha: float = 0.5) -> Any:
    return _regression(partial(rows.pinball_loss, alpha))


def _explained(centre_errors: bool) -> Metric:
    return Explained(centre_errors, need=_NUMBERS, value_range=_AT_MOST_ONE)


def _counting(
    rate: Rate,
    *,
    average: str = "binary",
    pos_label: Any = 1,
    labels: Any = None,
    zero_division: Any = "warn",
) -> Metric | None:
    fill = 0.0 if zero_division == "warn" else float(zero_division)
    if labels is not None:
        labels = tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
        if not labels or len(set(labels)) != len(labels):
            return None
    if average == "samples" and not math.isnan(fill):
        per_row = partial(rate_of_each_row, rate, labels, fill)
        return RowMean(per_row, y_ndims=(2,), value_range=_UNIT)
    if average not in ("binary", "micro", "macro", "weighted"):
        return None
    labels = (pos_label,) if average == "binary" else labels
    return Counting(rate, average, labels, fill, value_range=_UNIT)


def _balanced_accuracy(*, adjusted: bool = False) -> Metric:
    kind, span = (AdjustedForChance, _SIGNED) if adjusted else (Counting, _UNIT)
    return kind(RECALL, "macro", skip_absent=True, value_range=span)


def _matthews() -> Metric:
    return Matthews(value_range=_SIGNED)


def _roc_auc(
    *, average: str = "macro", multi_class: str = "raise", labels: Any = None
) -> Metric | None:
    return RocAuc(multi_class, need=_SCORES, value_range=_UNIT) if average == "macro" else None


def _average_precision(*, pos_label: Any = 1) -> Metric:
    return AveragePrecision(pos_label, need=_SCORES, value_range=_UNIT)


_BUILDERS: dict[str, Callable[..., Metric | None]] = {
    "accuracy_score": partial(_pass_or_fail, rows.is_right),
    "zero_one_loss": partial(_pass_or_fail, rows.is_wrong),
    "hamming_loss": _hamming,
    "top_k_accuracy_score": _top_k,
    "brier_score_loss": _brier,
    "log_loss": _log_loss,
    "mean_absolute_error": partial(_regression, rows.absolute_error),
    "mean_squared_error": partial(_regression, rows.squared_error),
    "mean_squared_log_error": partial(_regression, rows.squared_log_error),
    "mean_absolute_percentage_error": partial(_regression, rows.relative_error),
    "mean_poisson_deviance": partial(_regression, rows.poisson_deviance),
    "mean_gamma_deviance": partial(_regression, rows.gamma_deviance),
    "mean_pinball_loss": _pinball,
    "root_mean_squared_error": partial(_root, rows.squared_error),
    "root_mean_squared_log_error": partial(_root, rows.squared_log_error),
    "r2_score": partial(_explained, False),
    "explained_variance_score": partial(_explained, True),
    "recall_score": partial(_counting, RECALL),
    "precision_score": partial(_counting, PRECISION),
    "f1_score": partial(_counting, F1),
    "jaccard_score": partial(_counting, JACCARD),
    "balanced_accuracy_score": _balanced_accuracy,
    "matthews_corrcoef": _matthews,
    "roc_auc_score": _roc_auc,
    "average_precision_score": _average_precision,
}

_RANGES: dict[Span, str] = {
    _UNIT: "average_precision_score completeness_score f1_score fbeta_score fowlkes_mallows_score "
    "geometric_mean_score homogeneity_score jaccard_score label_ranking_average_precision_score "
    "label_ranking_loss ndcg_score normalized_mutual_info_score precision_score rand_score "
    "recall_score roc_auc_score sensitivity_score specificity_score v_measure_score",
    _SIGNED: "adjusted_rand_score cohen_kappa_score",
    _POSITIVE: "hinge_loss max_error mean_tweedie_deviance median_absolute_error "
    "mutual_info_score negative_likelihood_ratio positive_likelihood_ratio",
    _AT_MOST_ONE: "adjusted_mutual_info_score d2_absolute_error_score d2_brier_score "
    "d2_log_loss_score d2_pinball_score d2_tweedie_score explained_variance_score r2_score",
}


def known_range(function: str) -> Span:
    """Return the range that a function of this name has in scikit-learn or imbalanced-learn."""
    return next((span for span, names in _RANGES.items() if function in names.split()), UNBOUNDED)


def find_metric(function: str, options: dict[str, Any]) -> Metric | None:
    """Return the metric for a function's name, or None if it or any option is unknown."""
    if function not in _BUILDERS:
        return None
    try:
        return _BUILDERS[function](**options)
    except (TypeError, ValueError):
        return None
