"""From any kind of model to predictions: the only place where a model is called."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skholdout._metrics._metric import Metric
from skholdout._metrics._predictions import Classes, Need, Predictions, Sampling, dense_array
from skholdout._rows import Rows, as_frame, column_names, copy_of
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError
from skholdout.model_selection._outputs import (
    Array,
    Reader,
    as_array,
    as_it_is,
    check_order,
    choose_reader,
    in_class_order,
    named_classes,
)

METHODS = ("predict_proba", "decision_function", "predict")
"""The most informative first."""
ITSELF = "the model itself"
Outputs = Mapping[str, Array]
"""By the method that gave them."""

_WRAP = {
    "xgboost.Booster": "lambda X: booster.predict(xgboost.DMatrix(X)), with the options that its "
    "training DMatrix had, such as missing=",
    "lightgbm.CVBooster": "lambda X: numpy.mean(booster.predict(X), axis=0)",
}


class Model:
    """An estimator, an object with its methods, or a function of the rows."""

    def __init__(self, model: Any, sampling: Sampling) -> None:
        _refuse_unusable(model)
        self.model, self.sampling = model, sampling
        self.is_estimator = hasattr(model, "fit") and hasattr(model, "get_params")
        self._own_classes = _classes_of(model)
        self.classes = _all_classes(self._own_classes, sampling.classes)
        self._is_ordered = bool(self._own_classes)
        self._readers: dict[Need, Reader] = {}

    @property
    def methods(self) -> list[str]:
        return [name for name in METHODS if hasattr(self.model, name)] or ["__call__"]

    def method_for(self, need: Need) -> str:
        if need.kind == "model":
            return ITSELF
        own = next((name for name in need.methods if hasattr(self.model, name)), None)
        if own is None and self.is_estimator and hasattr(self.model, "predict"):
            raise _NoSuchMethodError(
                f"{type(self.model).__name__} has none of the following attributes: "
                f"{', '.join(need.methods)}. Choose a metric that this model can serve."
            )
        return own or self.methods[0]

    def outputs(self, rows: Rows, methods: Sequence[str]) -> dict[str, Array]:
        """Call each method once, on a copy of the rows."""
        X = _in_fitted_columns(self.model, rows.X)
        return {method: self._call(method, X, len(rows)) for method in dict.fromkeys(methods)}

    def predict(self, rows: Rows, metrics: Sequence[Metric]) -> list[Predictions]:
        """Return what each metric needs, read in the way that development rows have settled."""
        outputs = self.outputs(rows, [self.method_for(metric.need) for metric in metrics])
        return [self._read(rows, outputs, metric.need) for metric in metrics]

    def develop(self, rows: Rows, need: Need, outputs: Outputs | None = None) -> Predictions:
        """Predict rows that are not sealed. The first such call settles how to read the output."""
        method = self.method_for(need)
        outputs = outputs or self.outputs(rows, [method])
        if need not in self._readers:
            self._readers[need] = self._reader(need, method, outputs[method], _labels(rows))
        return self._read(rows, outputs, need)

    def _call(self, method: str, X: Any, n_rows: int) -> Array:
        if method == ITSELF:
            itself = np.empty(n_rows, dtype=object)
            itself.fill(self.model if self.is_estimator else _AsEstimator(self))
            return itself
        returned = getattr(self.model, method)(copy_of(X))
        output, named = as_array(returned, n_rows), named_classes(returned, self.classes)
        self._is_ordered |= named is not None
        if own := named or (method in METHODS[:2] and self._own_classes):
            return in_class_order(output, own, self.classes, method != "decision_function")
        return output

    def _reader(self, need: Need, method: str, output: Array, y: Array) -> Reader:
        is_own_word = method == "predict" and self.is_estimator
        if need.kind == "model" or (is_own_word and need.kind == "predict"):
            return as_it_is
        if is_own_word and need.kind == "labels" and hasattr(self.model, "classes_"):
            return as_it_is
        reader = choose_reader(need.kind, method, output, y, self.classes)
        if not self._is_ordered and reader is not as_it_is and need.kind != "numbers":
            check_order(output, y, self.classes)
        return reader

    def _read(self, rows: Rows, outputs: Outputs, need: Need) -> Predictions:
        output = self._readers[need](outputs[self.method_for(need)], _labels(rows))
        return Predictions.of(rows, output, self.classes, self.sampling)


class _NoSuchMethodError(InvalidParameterError, AttributeError):
    """Also an AttributeError, as in scikit-learn."""


class _AsEstimator(BaseEstimator):
    """For a scorer of ``(estimator, X, y)``: scikit-learn's methods on a model that lacks them."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, X: Any) -> Any:
        return self._respond(X, "predict", "predict")

    def predict_proba(self, X: Any) -> Any:
        return self._respond(X, "predict_proba", "probabilities")

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith("_"):
            raise AttributeError(name)
        if name == "classes_" and self.model.classes:
            return np.array(self.model.classes)
        return getattr(self.model.model, name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.model.classes else "regressor"
        return tags

    def _respond(self, X: Any, method: str, kind: Any) -> Any:
        if hasattr(self.model.model, method) and library_class(self.model.model) is None:
            return getattr(self.model.model, method)(X)
        # A scorer is always called on development rows first.
        return np.array(self.model.develop(Rows(X, None), Need(kind)).output.tolist())


def library_class(model: Any) -> str | None:
    """Name a booster's class, without importing its library."""
    for cls in type(model).__mro__:
        name = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        if name in (*_WRAP, "lightgbm.Booster"):
            return name
    return None


def fitted_columns(model: Any) -> list[str]:
    if library_class(model):
        return list(model.feature_name())
    return list(getattr(model, "feature_names_in_", ()))


def in_columns(X: Any, wanted: Sequence[str]) -> Any:
    """Return these columns of a dataframe that has them all, and else ``X``."""
    names = column_names(X) if wanted else None
    if names is None or names == tuple(wanted):
        return X
    # LightGBM writes a space in a name as an underscore.
    positions = {name.replace(" ", "_"): position for position, name in enumerate(names)}
    positions |= {name: position for position, name in enumerate(names)}
    frame = as_frame(X)
    if frame is None or not positions.keys() >= set(wanted):
        return X
    return frame[:, [positions[name] for name in wanted]].to_native()


def _in_fitted_columns(model: Any, X: Any) -> Any:
    return X if isinstance(X, np.ndarray) else in_columns(X, fitted_columns(model))


def _labels(rows: Rows) -> Array:
    return np.zeros(len(rows)) if rows.y is None else dense_array(rows.y)


def _classes_of(model: Any) -> Classes:
    classes = getattr(model, "classes_", None)
    if classes is None or (isinstance(classes, list) and any(map(np.ndim, classes))):
        return ()
    return tuple(np.asarray(classes).tolist()) if np.ndim(classes) == 1 else ()


def _all_classes(own: Classes, sealed: Classes | None) -> Classes:
    if sealed is None or not own or own == sealed:
        return sealed or ()
    if not (set(own) <= set(sealed) or set(own) >= set(sealed)):
        raise HoldoutMisuseError(
            "The model's classes are not the sealed labels. Train it on the labels that seal "
            "returned, or encode them before seal."
        )
    return tuple(sorted({*sealed, *own}))


def refuse_booster(model: Any) -> None:
    if (name := library_class(model)) in _WRAP:
        raise InvalidParameterError(
            f"An object of the class {name} does not say how to predict a table. Pass a function "
            f"in its place: {_WRAP[name]}."
        )


def _refuse_unusable(model: Any) -> None:
    is_usable = callable(model) or any(hasattr(model, name) for name in (*METHODS, "score"))
    if isinstance(model, type) or not is_usable:
        what = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise InvalidParameterError(
            "A model must be a fitted estimator or search, an object with predict or "
            "predict_proba, a function from rows to predictions, or StoredPredictions(values); "
            f"got {what}."
        )
