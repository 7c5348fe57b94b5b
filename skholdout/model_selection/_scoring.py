"""From a user's ``scoring`` to a ``Metric``. Any scorer that is not known by identity is opaque."""

import difflib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.pipeline import Pipeline

from skholdout._intervals import Floats, Span
from skholdout._metrics._catalogue import find_metric, known_range
from skholdout._metrics._metric import UNBOUNDED, Metric, signed_range
from skholdout._metrics._opaque import NOT_A_ROW_MEAN, Opaque
from skholdout._metrics._predictions import Classes, Need, Predictions
from skholdout._metrics._row_means import Graded, RootMean, RowMean
from skholdout._validation import number_range, positive_number
from skholdout.exceptions import InvalidParameterError
from skholdout.model_selection._description import harmless, model_label
from skholdout.model_selection._model import fitted_columns, in_columns
from skholdout.model_selection._row_score import RowScore

_SCORER_TYPE = type(metrics.get_scorer("accuracy"))
_REGRESSION = re.compile("_error|deviance|pinball|tweedie|r2|variance")
# scikit-learn's score methods that are plain accuracy or R².
_SCORE_METHODS = {
    "ClassifierMixin.score": "accuracy",
    "DummyClassifier.score": "accuracy",
    "KNeighborsClassifier.score": "accuracy",
    "RadiusNeighborsClassifier.score": "accuracy",
    "RegressorMixin.score": "r2",
    "DummyRegressor.score": "r2",
}


class ScorerParts(NamedTuple):
    """What ``make_scorer`` was given."""

    function: Callable[..., Any]
    sign: int
    methods: tuple[str, ...]
    options: dict[str, Any]

    @property
    def scikit_learn_name(self) -> str:
        """The function's name if it is scikit-learn's own, and else nothing."""
        name = getattr(self.function, "__name__", "")
        return name if getattr(metrics, name, None) is self.function else ""


def read_scorer(scorer: Any) -> ScorerParts | None:
    """Take apart what ``make_scorer`` made. This is our one use of scikit-learn's private API."""
    if type(scorer) is not _SCORER_TYPE:
        return None
    function, options, methods = scorer._score_func, scorer._kwargs, scorer._response_method
    while isinstance(function, partial) and not function.args:
        options, function = function.keywords | options, function.func
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return ScorerParts(function, scorer._sign, methods, dict(options))


class Scoring:
    """A scorer, and what the user declares about it."""

    def __init__(
        self,
        scoring: Any,
        loss_range: Any = None,
        sensitivity: Any = None,
        max_weight: Any = None,
        score_range: Any = None,
    ) -> None:
        _check_scoring(scoring)
        if loss_range is not None and sensitivity is not None:
            raise InvalidParameterError(
                "Pass loss_range or sensitivity, not both. loss_range is the tighter."
            )
        self._scoring, self._declared = scoring, ""
        self._loss_range = self._sensitivity = self._max_weight = self._score_range = None
        if loss_range is not None:
            self._loss_range = low, high = number_range("loss_range", loss_range, finite=True)
            self._declared = f", clipped to [{low!r}, {high!r}]"
        if sensitivity is not None:
            self._sensitivity = positive_number("sensitivity", sensitivity)
            self._declared = f", with sensitivity {self._sensitivity!r}"
        if max_weight is not None:
            self._max_weight = positive_number("max_weight", max_weight)
        if score_range is not None:
            self._score_range = number_range("score_range", score_range, finite=False)
        self._known, self._general = _metrics_of(scoring)
        self.name = self._general.name + self._declared
        self._with_declarations(self._known or self._general, True)  # refuses those that misfit

    def metric(
        self, models: Sequence[Any], y_ndim: int, classes: Classes | None, weighted: bool = True
    ) -> Metric:
        """Return the metric for these models and labels."""
        known, general = self._known, self._general
        if self._scoring is None and not self._declared:
            name, *others = {_inherited_score(model) for model in models}
            known = None if name is None or others else _named_metrics(name)[0]
        if known is None or not known.covers(y_ndim, classes):
            return self._with_declarations(general, weighted)
        _check_positive_label(known, classes)
        return self._with_declarations(known, weighted)

    def _with_declarations(self, metric: Metric, weighted: bool) -> Metric:
        changes: dict[str, Any] = {"max_weight": self._max_weight, "weighted": weighted}
        is_own = isinstance(metric, Opaque)
        if self._sensitivity is not None:
            if not is_own:
                raise InvalidParameterError(
                    f"sensitivity is for scorers of your own. {metric.name} is known, and gets the "
                    "best interval that holds for it; leave sensitivity out, and bound a loss with "
                    "loss_range."
                )
            changes["sensitivity"] = self._sensitivity
        if is_own and self._score_range is not None:
            changes["value_range"] = self._score_range
        if self._loss_range is not None:
            metric = _clipped(metric, self._loss_range, isinstance(self._scoring, str))
            changes.pop("value_range", None)
        if isinstance(metric, Opaque):  # whose function knows nothing of a cap
            changes["max_weight"] = None
        return replace(metric, name=self.name, **changes)


def _metrics_of(scoring: Any) -> tuple[Metric | None, Metric]:
    """Return our own metric, if we have one, and one that serves for any labels."""
    if isinstance(scoring, str):
        return _named_metrics(scoring)
    if isinstance(scoring, RowScore):
        name = "mean grade" if scoring.grade is None else f"mean {model_label(scoring.grade)}"
        grade, need = partial(_grade, scoring), Need("anything")
        graded = Graded(grade=grade, name=name, need=need, value_range=scoring.score_range)
        return graded, graded
    if (parts := read_scorer(scoring)) is not None:
        return _metrics_from(parts, _name_of(parts))
    name = "the model's score method" if scoring is None else model_label(scoring)
    function = partial(_call_scorer, scoring or _model_score)
    return None, Opaque(function, name=name, need=Need("model"))


@cache
def _named_metrics(name: str) -> tuple[Metric | None, Metric]:
    parts = read_scorer(metrics.get_scorer(name))
    assert parts is not None
    return _metrics_from(parts, name)


def _metrics_from(parts: ScorerParts, name: str) -> tuple[Metric | None, Metric]:
    function, methods = parts.scikit_learn_name, parts.methods
    kind: Any = "numbers" if _REGRESSION.search(function) else "predict"
    if methods != ("predict",):
        kind = "probabilities" if methods == ("predict_proba",) else "scores"
    library = (getattr(parts.function, "__module__", None) or "").partition(".")[0]
    span = known_range(parts.function.__name__) if library in ("sklearn", "imblearn") else UNBOUNDED
    general = Opaque(
        partial(_call_function, parts),
        name=name,
        need=Need(kind, methods),
        value_range=signed_range(span, parts.sign),
    )
    known = find_metric(function, parts.options)
    # A metric of labels or numbers may be given probabilities, and is then another metric.
    if known is None or (known.need.kind in ("labels", "numbers") and methods != ("predict",)):
        return None, general
    return replace(known, name=name, sign=parts.sign, need=Need(known.need.kind, methods)), general


def _name_of(parts: ScorerParts) -> str:
    options = harmless(parts.options, parts.function)
    if parts.scikit_learn_name:  # whose other options are labels, and no secrets
        options = {
            name: np.asarray(value, object).tolist() for name, value in parts.options.items()
        }
    shown = ", ".join(f"{name}={value!r:.60}" for name, value in options.items())
    return "neg_" * (parts.sign < 0) + model_label(parts.function) + f"({shown})" * bool(shown)


def _clipped(metric: Metric, loss_range: Span, is_built_in: bool) -> Metric:
    if isinstance(metric, Opaque) and not is_built_in:
        return metric.clipped_to(loss_range)
    if isinstance(metric, RootMean) or (isinstance(metric, RowMean) and metric.takes_loss_range):
        if loss_range[0] < 0:
            raise InvalidParameterError(
                f"loss_range bounds the loss, which is never negative, not the score of "
                f"{metric.name}. Pass a range such as (0, {max(map(abs, loss_range)):g})."
            )
        return metric.clipped_to(loss_range)
    if metric.is_bounded_mean:
        raise InvalidParameterError(f"{metric.name} has a range of its own. Leave loss_range out.")
    raise InvalidParameterError(NOT_A_ROW_MEAN.format(name=metric.name))


def _check_positive_label(metric: Metric, classes: Classes | None) -> None:
    labels = [metric.pos_label] if hasattr(metric, "pos_label") else []
    if getattr(metric, "average", None) == "binary":
        labels = list(metric.labels)  # type: ignore[attr-defined]
    if classes and len(classes) == 2 and labels and labels[0] not in classes:
        raise InvalidParameterError(
            f"{metric.name} takes {labels[0]!r} as the positive class, but the labels are "
            f"{list(classes)}. Seal y == {classes[1]!r} as the labels, or pass a scorer such as "
            f"make_scorer(f1_score, pos_label={classes[1]!r})."
        )


def _grade(score: RowScore, seen: Predictions) -> Floats:
    return score._grades(seen.original("X"), seen.original("y"), seen.output.copy())


def _call_function(parts: ScorerParts, seen: Predictions) -> float:
    """Give a metric function what scikit-learn's scorer would."""
    response, classes = seen.output.copy(), seen.classes
    if parts.methods == ("predict",):
        if response.dtype.hasobject and all(map(classes.__contains__, response.tolist())):
            response = np.array(response.tolist())
    elif len(classes) == 2 and seen.y.ndim == 1:
        default = inspect.signature(parts.function).parameters.get("pos_label")
        label = parts.options.get("pos_label", default.default if default else None)
        response = response[:, classes.index(label) if label in classes else 1]
    function = partial(parts.function, **parts.options)
    return parts.sign * _one_number(function, seen.sample_weight, seen.original("y"), response)


def _call_scorer(scorer: Any, seen: Predictions) -> float:
    """Score each model on its own rows. There are several where those are out of fold."""
    identities = np.fromiter(map(id, seen.output), np.int64, len(seen))
    scores, sizes = [], []
    for first in np.sort(np.unique(identities, return_index=True)[1]):
        part, model = seen.take(np.flatnonzero(identities == identities[first])), seen.output[first]
        X, y = in_columns(part.original("X"), fitted_columns(model)), part.original("y")
        data = (X,) if y is None and _is_label_free(scorer) else (X, y)
        scores.append(_one_number(scorer, part.sample_weight, model, *data))
        sizes.append(len(part))
    return scores[0] if len(scores) == 1 else float(np.average(scores, weights=sizes))


def _one_number(function: Any, weights: Floats | None, *arguments: Any) -> float:
    try:
        result = function(*arguments, **({} if weights is None else {"sample_weight": +weights}))
    except TypeError as error:
        if weights is None or "sample_weight" not in str(error):
            raise
        raise TypeError(
            "The rows have weights, but this metric does not accept sample_weight. Use a metric "
            "that does, or seal without weights."
        ) from error
    if isinstance(result, Mapping):
        raise TypeError(
            "The scorer returned a dict, but a GuessAndCheckScorer checks one number. Give the "
            "search a dict of GuessAndCheckScorers, one for each metric."
        )
    if isinstance(result, str) or result is None or np.size(result) != 1:
        raise TypeError(f"The scorer must return one number, not {type(result).__name__}.")
    return float(np.asarray(result).item())


def _is_label_free(scorer: Any) -> bool:
    try:
        inspect.signature(scorer).bind("model", "X")
    except (TypeError, ValueError):
        return False
    return True


def _inherited_score(model: Any) -> str | None:
    method = getattr(type(model), "score", None)
    library = getattr(method, "__module__", "").partition(".")[0]
    if isinstance(model, Pipeline) and library in ("sklearn", "imblearn"):
        return _inherited_score(model.steps[-1][1])
    return _SCORE_METHODS.get(getattr(method, "__qualname__", "")) if library == "sklearn" else None


def _model_score(model: Any, *data: Any, **weights: Any) -> Any:
    if not hasattr(model, "score"):
        raise InvalidParameterError(
            "With scoring=None the model needs a score method, and this one has none. Pass a "
            "scoring name, such as 'accuracy' or 'r2'."
        )
    return model.score(*data, **weights)


def _check_scoring(scoring: Any) -> None:
    if isinstance(scoring, list | tuple | set | Mapping):
        raise InvalidParameterError(
            "A GuessAndCheckScorer checks one metric. For several, give the search a dict of "
            "GuessAndCheckScorers: {name: GuessAndCheckScorer(cv, name) for name in names}."
        )
    if isinstance(scoring, str):
        names = metrics.get_scorer_names()
        if scoring not in names:
            close = difflib.get_close_matches(scoring, names, n=1)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise InvalidParameterError(
                f"{scoring!r} is not a scoring name. {hint}"
                "sklearn.metrics.get_scorer_names() lists them all."
            )
    elif scoring is not None and not callable(scoring):
        raise InvalidParameterError(f"scoring must be a name, a scorer or None, not {scoring!r}.")
    elif scoring is not None and _is_metric_function(scoring):
        raise InvalidParameterError(
            f"{model_label(scoring)} looks like a metric function of (y_true, y_pred), but scoring "
            "needs a scorer of (estimator, X, y). Wrap it with sklearn.metrics.make_scorer."
        )


def _is_metric_function(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    if not inspect.isfunction(function):
        return False
    if inspect.getfullargspec(function).varargs is not None:
        return (function.__module__ or "").startswith("sklearn.metrics.")
    parameters = inspect.getfullargspec(function).args
    looks_like_labels = bool(parameters) and re.fullmatch(r"y|y_?true|labels_true", parameters[0])
    two_arguments = len(parameters) == 2 and not re.search("^[xX]|data", parameters[1])
    return bool(looks_like_labels or two_arguments)
