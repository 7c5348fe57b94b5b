"""Turning columns of labels and numbers into the user's kind of table."""

import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arrays import Ints
from skholdout.marginals._domain import Name, Plain

FRAMES = ("pandas", "polars", "pyarrow")


class Coded(NamedTuple):
    """A column whose row ``i`` holds ``values[cells[i]]``."""

    values: Sequence[Plain]
    cells: Ints


def require_container(container: Any, allowed: tuple[str, ...]) -> None:
    """Refuse a kind of table that is unknown, or whose library is not installed."""
    if not isinstance(container, str) or container not in allowed:
        raise InvalidParameterError(f"container must be one of {allowed}; got {container!r}.")
    try:
        importlib.import_module(container)
    except ImportError as error:
        raise ImportError(
            f"The result would be a {container} table. Install {container}, or choose another "
            f"`container` of {allowed}."
        ) from error


def frame_kind(container: Any, fitted_on: str) -> str:
    """Return the kind of frame asked for, or else the kind that was fitted on, or pandas."""
    if container is None:
        container = fitted_on if fitted_on in FRAMES else "pandas"
    require_container(container, FRAMES)
    return str(container)


def build_table(
    container: str, names: Sequence[Name], columns: Sequence[Coded | np.ndarray]
) -> Any:
    """Return the columns as a data frame of that library."""
    library = importlib.import_module(container)
    if container == "pandas":
        series = [
            library.Series(as_array(c.values)).array[c.cells] if isinstance(c, Coded) else c
            for c in columns
        ]
        return library.DataFrame(dict(zip(names, series, strict=True)))
    if container == "polars":
        series = [
            library.Series(of_one_type(c.values)).gather(c.cells.astype(np.int64))
            if isinstance(c, Coded)
            else library.Series(c, nan_to_null=True)
            for c in columns
        ]
        return library.DataFrame(dict(zip(map(str, names), series, strict=True)))
    series = [
        library.array(of_one_type(c.values)).take(c.cells)
        if isinstance(c, Coded)
        else library.array(c, from_pandas=True)
        for c in columns
    ]
    return library.table(series, names=list(map(str, names)))


def as_array(values: Sequence[Plain]) -> np.ndarray:
    """Return numbers as numbers, with nan for a missing one, unless that would change a value."""
    kinds = set(map(type, values))
    if kinds <= {int, float, type(None)} and kinds != {int}:
        array = np.array(values, dtype=object if any(map(_is_long, values)) else float)
    else:
        array = np.array(values, dtype=None if kinds in ({int}, {bool}) else object)
    return array


def _is_long(value: Plain) -> bool:
    return isinstance(value, int) and abs(value) > 2**53


def of_one_type(values: Sequence[Plain]) -> list[Any]:
    """Make mixed values floats or else texts. A text names the same cell as what it spells."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1:
        return list(values)
    as_one = float if kinds == {int, float} else str
    return [None if value is None else as_one(value) for value in values]
