"""Cross-validate on the development folds, and keep the out-of-fold predictions."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from skholdout._holdout._hashing import Hashes, row_hashes, scramble
from skholdout._metrics._predictions import Sampling
from skholdout._pickling import StablePickle
from skholdout._rows import Columns, Indices, Rows, copy_of, count_rows, take_rows
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError
from skholdout.model_selection._model import ITSELF, METHODS, Model, in_columns
from skholdout.model_selection._outputs import Array
from skholdout.model_selection._reproducing import carried_parts, is_prefitted
from skholdout.model_selection._sealed._folds import Fold
from skholdout.model_selection._sealed._seal import Seal


class OutOfFold(NamedTuple):
    indices: Indices
    """The development rows that some fold validates, in their order."""
    outputs: dict[str, Array]


class TrainedModel(StablePickle):
    """A model that :meth:`ReusableHoldoutCV.train` fitted on the development rows.

    It predicts as its estimator does. It also knows its origin and its out-of-fold predictions,
    so statements about it are guaranteed and need no further fit. It holds no labels. Pickle it
    to keep it as next month's champion.

    Attributes
    ----------
    estimator_ : estimator
        A copy of the plain fitted model, to inspect or to ship.

    See Also
    --------
    ReusableHoldoutCV.train : Makes one.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skholdout import ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> X_dev, y_dev = cv.seal(*load_digits(return_X_y=True))
    >>> model = cv.train(GaussianNB())
    >>> model.predict(X_dev[:2]).shape, model.estimator_
    ((2,), GaussianNB())
    """

    _model: Any
    _account: str | None
    """The account whose development rows alone it has learned from."""
    _columns: tuple[str, ...]
    _classes: tuple[Any, ...]
    _row_keys: Hashes
    _is_validated: Any
    _outputs: dict[str, Array]

    @cached_property
    def estimator_(self) -> Any:
        """A copy, so that fitting it again leaves this model as it was certified."""
        return copy.deepcopy(self._model)

    def __getattr__(self, name: str) -> Any:
        if name in (*METHODS, "predict_log_proba", "score", "transform"):
            method = getattr(self._model, name)

            def in_own_columns(X: Any, *arguments: Any, **options: Any) -> Any:
                return method(in_columns(X, self._columns), *arguments, **options)

            in_own_columns.__name__ = name  # by which scikit-learn tells responses apart
            return in_own_columns
        if name in ("classes_", "n_features_in_", "feature_names_in_"):
            return getattr(self._model, name)
        hint = "" if name.startswith("_") else ". The plain model is its estimator_."
        raise AttributeError(f"A TrainedModel has no attribute {name!r}{hint}")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "estimator_"}

    def __repr__(self) -> str:
        return f"TrainedModel({self._model!r})"

    def _out_of_sample(self, model: Model, rows: Rows, methods: Sequence[str]) -> OutOfFold | None:
        """Return its predictions for today's development rows, or None if they are other rows."""
        if model.classes != self._classes or not self._outputs.keys() >= set(methods):
            return None
        keys = _row_keys(in_columns(rows.X, self._columns))
        order = np.argsort(self._row_keys)
        nearest = order[np.searchsorted(self._row_keys, keys, sorter=order) % len(order)]
        is_known = self._row_keys[nearest] == keys
        if is_known.sum() < min(len(keys), len(order)) / 2:
            return None
        known, new = (
            np.flatnonzero(is_known & self._is_validated[nearest]),
            np.flatnonzero(~is_known),
        )
        places = np.cumsum(self._is_validated)[nearest[known]] - 1
        parts = [(known, {method: self._outputs[method][places] for method in methods})]
        if len(new):  # which it was not trained on
            parts.append((new, model.outputs(rows.take(new), methods)))
        return _joined(parts)


def train(seal: Seal, estimator: Any, n_jobs: int | None, params: dict[str, Any]) -> TrainedModel:
    estimator = estimator._model if isinstance(estimator, TrainedModel) else estimator
    if isinstance(estimator, type) or not all(hasattr(estimator, n) for n in ("fit", "get_params")):
        raise InvalidParameterError(
            "train takes an estimator, such as LogisticRegression(). Give a function or a booster "
            "to certify or report as it is, with trusted=True."
        )
    rows, contents = seal.development(), seal.contents()
    if rows is None or seal.drop_in:
        raise HoldoutMisuseError(
            "train needs the development rows as seal returned them, in the process that sealed. "
            "If you changed them in place, make that change to the whole table and seal it again, "
            "or make it a step of a Pipeline."
        )
    folds = [*contents.folds, (np.arange(len(rows)), np.arange(0))]
    *validated, (fitted, _) = Parallel(n_jobs)(
        delayed(_fit_fold)(estimator, rows, fold, contents.sampling, params, False)
        for fold in folds
    )
    indices, outputs = _joined([part for _, part in validated])
    is_own_work = not any(
        map(is_prefitted, carried_parts([estimator, [*map(_Held, params.values())]]))
    )
    trained = TrainedModel()
    vars(trained).update(
        _model=fitted,
        _account=seal.account.uid if is_own_work else None,
        _columns=Columns.of(rows.X).names or (),
        _classes=Model(fitted, contents.sampling).classes,
        _row_keys=_row_keys(rows.X),
        _is_validated=np.isin(np.arange(len(rows)), indices),
        _outputs=outputs,
    )
    return trained


def cross_validate(
    estimator: Any,
    rows: Rows,
    folds: Sequence[Fold],
    sampling: Sampling,
    params: Mapping[str, Any],
    keep_models: bool,
) -> OutOfFold:
    shown = tqdm(folds, "Cross-validating for a guess", leave=False, delay=2, unit="fold")
    return _joined(
        [_fit_fold(estimator, rows, fold, sampling, params, keep_models)[1] for fold in shown]
    )


def fit_clone(estimator: Any, rows: Rows, params: Mapping[str, Any]) -> Any:
    fitted = clone(estimator)
    fitted.fit(copy_of(rows.X), *([] if rows.y is None else [copy_of(rows.y)]), **params)
    return fitted


class _Held:
    """A fit parameter, which is used as it is."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _fit_fold(
    estimator: Any,
    rows: Rows,
    fold: Fold,
    sampling: Sampling,
    params: Mapping[str, Any],
    keep_model: bool,
) -> tuple[Any, tuple[Indices, dict[str, Array]]]:
    """Return the model if the fold validates nothing, and else its outputs."""
    training, validation = fold
    own = {
        name: take_rows(value, training) if _is_by_row(value, len(rows)) else value
        for name, value in params.items()
    }
    fitted = fit_clone(estimator, rows.take(training), own)
    if not len(validation):
        return fitted, (validation, {})
    methods = [name for name in METHODS if hasattr(fitted, name)] + [ITSELF] * keep_model
    return None, (validation, Model(fitted, sampling).outputs(rows.take(validation), methods))


def _is_by_row(value: Any, n_rows: int) -> bool:
    is_sequence = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
    return is_sequence and count_rows(value) == n_rows


def _joined(parts: Sequence[tuple[Indices, dict[str, Array]]]) -> OutOfFold:
    """Keep the first prediction of each row."""
    indices, first = np.unique(np.concatenate([rows for rows, _ in parts]), return_index=True)
    methods = parts[0][1]
    return OutOfFold(
        indices,
        {name: np.concatenate([part[name] for _, part in parts])[first] for name in methods},
    )


def _row_keys(X: Any) -> Hashes:
    """Name rows by their features, and equal ones by their turn."""
    hashes = row_hashes(X)
    order = np.argsort(hashes, kind="stable")
    turns = np.empty(len(hashes), np.uint64)
    turns[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return hashes + scramble(turns)
