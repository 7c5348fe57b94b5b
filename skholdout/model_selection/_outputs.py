"""Read a model's output as what a metric needs.

The way to read it is chosen once, on development rows. It then works row by row, so that no sealed
row bears on how another is read.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from skholdout._metrics._predictions import Classes
from skholdout._rows import as_frame
from skholdout.exceptions import InvalidParameterError

Array = NDArray[Any]
Reader = Callable[[Array, Array], Array]
"""From an output and the rows' labels to what the metric takes."""

_FEW_CLASSES = 10
_ROUNDING = 1e-6


def as_array(returned: Any, n_rows: int) -> Array:
    """Return an array with one entry for each row, in which no row changes another's type."""
    if hasattr(returned, "__next__"):
        returned = list(returned)
    if hasattr(returned, "toarray"):
        returned = returned.toarray()
    elif _is_one_array_per_label(returned, n_rows):
        returned = np.column_stack([part[:, -1] for part in returned])
    if isinstance(returned, list | tuple) and not _is_numeric(returned):
        output = np.fromiter(returned, object, len(returned))
    else:
        output = np.asarray(returned)
    if output.shape[:1] != (n_rows,):
        got = f"{len(output)} predictions" if output.ndim else f"one {type(returned).__name__}"
        raise InvalidParameterError(
            f"The model returned {got} for {n_rows} rows. It is given all the rows at once, and "
            "must return one prediction for each, in their order."
        )
    return output[:, 0] if output.shape[1:] == (1,) else output


def named_classes(returned: Any, classes: Classes) -> Classes | None:
    """Return the classes in the order of a dataframe's columns, if these name them all."""
    frame = as_frame(returned)
    by_spelling = {} if frame is None else {_spelling(label): label for label in classes}
    if frame is None or sorted(map(_spelling, frame.columns)) != sorted(by_spelling):
        return None
    return tuple(by_spelling[_spelling(name)] for name in frame.columns)


def in_class_order(output: Array, own: Classes, classes: Classes, is_probability: bool) -> Array:
    """Turn scores for the model's ``own`` classes into a column for each of ``classes``."""
    if output.ndim == 1 and len(own) == 2:
        output = np.column_stack([1 - output if is_probability else -output, output])
    output = output.reshape(len(output), -1)
    if own == classes or output.shape[1] != len(own):
        return output
    dtype = np.result_type(output, np.float32)
    lowest = 0 if is_probability else np.finfo(dtype).min
    columns = np.full((len(output), len(classes)), lowest, dtype)
    columns[:, [classes.index(label) for label in own]] = output
    return columns


def choose_reader(kind: str, method: str, output: Array, y: Array, classes: Classes) -> Reader:
    """Return the way to read what ``method`` gives, or refuse output that does not suit."""
    if kind == "numbers":
        if np.isnan(_numbers(output)).any() or output.shape != y.shape:
            raise _refusal(output, f"{_count(y)} for each row, and none missing")
        return lambda output, y: _numbers(output)
    if kind in ("probabilities", "scores"):
        return _scores_reader(kind == "probabilities", output, y, classes)
    if kind == "anything":
        return as_it_is
    reader = _labels_reader(method, output, y, classes)
    if reader is None and kind == "labels":
        labels = f"the sealed labels {_some(np.array(classes))}" if classes else "0 or 1"
        raise _refusal(output, f"{labels}, or a probability for each class")
    return reader or as_it_is


def as_it_is(output: Array, y: Array) -> Array:
    return output


def check_order(output: Array, y: Array, classes: Classes) -> None:
    """Refuse unnamed columns that the development rows show not to be in the classes' order."""
    if output.dtype.kind != "f" or classes in ((-1, 1), tuple(range(len(classes)))):
        return
    columns = np.column_stack([-output, output]) if output.ndim == 1 else output
    if columns.shape[1:] != (len(classes),) or not np.isfinite(columns).all():
        return
    for label, column in zip(classes, columns.T, strict=True):
        is_label = 1.0 * (y == label)
        agreement = np.ptp(is_label) and np.ptp(column) and np.corrcoef(is_label, column)[0, 1]
        if agreement * np.sqrt(len(column)) < ndtri(1e-4):
            raise InvalidParameterError(
                f"The model's scores were read in the order {_some(np.array(classes))} (one "
                f"number stands for the last), but on development rows the one for {label!r} "
                "is lower where that is the label. Return them in that order, or as a "
                "dataframe with the classes as its column names."
            )


def _scores_reader(are_probabilities: bool, output: Array, y: Array, classes: Classes) -> Reader:
    values, width = _numbers(output), y.shape[1] if y.ndim == 2 else len(classes)
    noun = "a probability" if are_probabilities else "a probability or a score"
    is_single = values.ndim == 1 and width == 2 and y.ndim == 1
    if np.isnan(values).any() or not (is_single or values.shape[1:] == (width,)):
        raise _refusal(output, f"{noun} for each of the {width} classes, and none missing")
    adds_up = is_single or y.ndim == 2 or np.allclose(values.sum(axis=1), 1, atol=0.02)
    if are_probabilities and not (adds_up and _in_unit_range(values)):
        raise _refusal(output, "probabilities: numbers from 0 to 1 that add up to 1")

    def read(output: Array, y: Array) -> Array:
        values = _numbers(output)
        if np.isnan(values).any():
            raise InvalidParameterError("The model gives NaN for some rows. Predict every row.")
        values = values.clip(0, 1) if are_probabilities else values
        return in_class_order(values, classes, classes, are_probabilities) if is_single else values

    return read


def _labels_reader(method: str, output: Array, y: Array, classes: Classes) -> Reader | None:
    if y.ndim == 2 or not classes:
        values = _numbers(output)
        if output.shape != y.shape or not np.isin(y, (0, 1)).all() or not _in_unit_range(values):
            return None
        return lambda output, y: 1 * (_numbers(output) > 0.5)
    if output.ndim > 1 or (len(output) and isinstance(output[0], list | tuple | np.ndarray)):
        return partial(_likeliest, classes, 0.0) if output.shape[1:] == (len(classes),) else None
    values = _numbers(output)
    values = values[~np.isnan(values)]
    matched = _matched(classes, output, y)
    is_label = np.isin(matched, classes) | (matched == y)
    if len(classes) == 2 and method == "decision_function":
        return partial(_likeliest, classes, 0.0)
    # A tree gives 0.0 and 1.0 on the rows that it has learnt, and other probabilities elsewhere.
    is_float = output.dtype.kind == "f" or (values % 1).any()
    may_be_chances = len(classes) == 2 and is_float and len(values) and _in_unit_range(values)
    if may_be_chances and (classes == (0, 1) or not is_label.all()):
        return partial(_likeliest, classes, 0.5)
    # Numbers that miss some classes and hit others are likelier another coding than mistakes.
    is_recoded = len(classes) <= _FEW_CLASSES and not np.isin(classes, matched).all()
    if not is_label.any() or (
        output.dtype.kind in "biuf"
        and is_label.sum() < len(values)
        and (is_recoded or (values % 1).any())
    ):
        return None
    return partial(_matched, classes)


def _likeliest(classes: Classes, threshold: float, output: Array, y: Array) -> Array:
    values = _numbers(output)
    codes = values.argmax(axis=1) if values.ndim > 1 else 1 * (values > threshold)
    codes[np.isnan(values).reshape(len(values), -1).any(axis=1)] = len(classes)
    return np.array([*classes, None], dtype=object)[codes]


def _matched(classes: Classes, output: Array, y: Array) -> Array:
    """Match each answer to a label, but for case and outer spaces. None stands for any other."""
    exact = {str(label): label for label in classes}
    loose = {_spelling(label): label for label in classes}

    def match(answer: Any, own: Any) -> Any:
        if answer is None or (isinstance(answer, float) and answer != answer):
            return None
        for text in (str(answer), str(answer).strip()):
            if text == str(own) or text in exact:
                return exact.get(text, own)
        spelling = _spelling(answer)
        return own if spelling == _spelling(own) else loose.get(spelling)

    if output.dtype.kind in "biuf" and y.dtype.kind in "biuf":
        return np.where(np.isin(output, classes) | (output == y), output.astype(object), None)  # type: ignore[call-overload]
    return np.fromiter(map(match, output.tolist(), y.tolist()), object, len(y))


def _numbers(output: Array) -> Array:
    """Return floats of the output's own precision, with NaN for all that is no number."""
    if output.dtype.kind in "biuf":
        return output if output.dtype.kind == "f" else output.astype(np.float64)
    cells = output.ravel().tolist()
    values = [float(cell) if _is_numeric(cell) and not np.ndim(cell) else np.nan for cell in cells]
    return np.reshape(values, output.shape)


def _is_numeric(values: Any) -> bool:
    try:
        return np.asarray(values).dtype.kind in "biuf"
    except ValueError:  # sequences of different lengths
        return False


def _is_one_array_per_label(values: Any, n_rows: int) -> bool:
    """Whether this is what ``predict_proba`` returns for several targets."""
    if not isinstance(values, list) or not values:
        return False
    return all(getattr(part, "ndim", 0) == 2 and part.shape[0] == n_rows for part in values)


def _in_unit_range(values: Array) -> bool:
    return not (np.abs(values - 0.5) > 0.5 + _ROUNDING).any()


def _spelling(value: Any) -> str:
    return str(value).strip().casefold().removesuffix(".0")


def _count(y: Array) -> str:
    return "one number" if y.ndim == 1 else f"{y.shape[1]} numbers"


def _some(values: Array) -> str:
    shown = list(dict.fromkeys(repr(value)[:40] for value in values[:100].tolist()))
    return f"[{', '.join(shown[:5])}{', ...' * (len(shown) > 5)}]"


def _refusal(output: Array, needed: str) -> InvalidParameterError:
    given = f"values such as {_some(output)}"
    if output.ndim > 1:
        given = f"an array of shape {output.shape[1:]} for each row"
    if output.dtype.kind == "f" and np.isnan(output).any():
        given = "NaN for some rows"
    return InvalidParameterError(
        f"The model gives {given}, but this metric needs {needed}. Return that, or choose another "
        "metric. Nothing was charged."
    )
