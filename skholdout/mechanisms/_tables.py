"""The user's table as ``Rows``, which neither its owner nor a query can change by accident.

A table is one container, or a tuple of them. ``X`` is the first, and ``y`` a tuple of any others.
"""

import copy
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skholdout._holdout._rows._sketches import Piece
from skholdout._rows import Indices, Rows, take_rows
from skholdout._validation import finite_number, whole_number
from skholdout.exceptions import InvalidParameterError


def as_rows(table: Any, role: str, indices: Indices | None = None) -> Rows:
    """Return a private copy of a table, or of some of its rows."""
    if isinstance(table, Rows):
        return table
    first, *others = (_private_copy(part, indices) for part in _checked_parts(table, role))
    return Rows(first, tuple(others) if isinstance(table, tuple) else None)


def parts_of(rows: Rows) -> list[Any]:
    return [rows.X, *(rows.y or ())]


def as_table(rows: Rows) -> Any:
    """Return the rows for a query: read-only where that is free, and else a copy."""
    parts = tuple(map(_protected, parts_of(rows)))
    return parts[0] if rows.y is None else parts


def split_table(data: Any, holdout_size: Any, random_state: Any) -> tuple[Rows, Rows, Piece]:
    """Return the training rows and the holdout, each in its original order, and the whole."""
    parts = _checked_parts(data, "data")
    n_rows = parts[0].shape[0]
    if isinstance(holdout_size, int | np.integer):
        n_holdout = whole_number("holdout_size", holdout_size)
    else:
        n_holdout = int(round(finite_number("holdout_size", holdout_size) * n_rows, 6))
    if not 0 < n_holdout < n_rows:
        raise InvalidParameterError(
            f"holdout_size={holdout_size} of {n_rows} rows leaves one side empty. Give a fraction "
            "between 0 and 1, or a number of rows below the table's."
        )
    # RandomState's stream is frozen, so a ledger's account outlives upgrades of numpy.
    seed = whole_number("random_state", random_state, at_least=0)
    held = np.zeros(n_rows, dtype=bool)
    held[np.random.RandomState(seed).permutation(n_rows)[:n_holdout]] = True
    train, holdout = (as_rows(data, "data", np.flatnonzero(side)) for side in (~held, held))
    return train, holdout, (parts, held)


def _checked_parts(data: Any, role: str) -> list[Any]:
    parts = [_container(part, role) for part in (data if isinstance(data, tuple) else (data,))]
    lengths = [part.shape[0] for part in parts]
    if len(set(lengths)) > 1:
        raise InvalidParameterError(
            f"The parts of the {role} must have equally many rows; got {lengths}."
        )
    if not any(lengths):
        raise InvalidParameterError(f"The {role} has no rows.")
    return parts


def _container(part: Any, role: str) -> Any:
    if sparse.issparse(part):
        return part.tocsr()
    wrapped = nw.from_native(part, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped.to_native()
    if isinstance(part, np.ndarray | list) and (array := np.asanyarray(part)).ndim:
        return array
    raise InvalidParameterError(
        f"The {role} must be an array, a sparse matrix, a pandas, polars or Arrow table in "
        f"memory, or a tuple of these such as (X, y); got {type(part).__name__}."
    )


def _private_copy(part: Any, rows: Indices | None) -> Any:
    if isinstance(part, np.ndarray):
        return part.copy() if rows is None else part[rows]
    if rows is None:
        return copy.deepcopy(part)
    return take_rows(part, rows)


def _protected(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        view = part.view()
        view.flags.writeable = False
        return view
    if (pandas := nw.dependencies.get_pandas()) and isinstance(
        part, pandas.DataFrame | pandas.Series
    ):
        # From version 3 a shallow copy is copied on writing.
        return part.copy(deep=int(pandas.__version__.split(".")[0]) < 3)
    return part.copy() if sparse.issparse(part) else copy.copy(part)
