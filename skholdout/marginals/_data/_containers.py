"""One view of arrays, lists, sparse matrices and data frames, which never infers a dtype."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import (
    get_pyarrow,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_series,
)
from scipy import sparse

from skholdout.marginals._data._columns import (
    Column,
    Container,
    object_array,
    with_gaps,
)
from skholdout.marginals._data._frames import FrameContainer, PandasContainer
from skholdout.marginals._data._value_types import numpy_type
from skholdout.marginals._domain import ValueType


class _Array(Container):
    def __init__(self, data: Any) -> None:
        if data.ndim == 1 and data.dtype.names:
            raise ValueError("Expected a 2D array, got records. Make a data frame of them first.")
        if data.ndim != 2:
            raise ValueError(
                f"Expected a 2D array of rows and columns, got a {data.ndim}D array. Reshape your "
                "data with array.reshape(-1, 1) for one column or array.reshape(1, -1) for one row."
            )
        if data.dtype.kind == "c":
            raise ValueError("Complex data not supported. Give the parts as two columns.")
        super().__init__(data, data.shape)

    def rows(self, start: int, stop: int) -> Container:
        return _Array(self.data[start:stop])

    def columns(self, positions: Sequence[int]) -> list[Column]:
        data = self.data.toarray() if sparse.issparse(self.data) else self.data
        by_column = _transposed(np.asarray(data))
        if not isinstance(data, np.ma.MaskedArray):
            return [Column(by_column[position]) for position in positions]
        masks = np.ma.getmaskarray(data).T
        return [with_gaps(Column(by_column[j][~masks[j]]), masks[j]) for j in positions]

    def value_type(self, position: int) -> ValueType:
        held = numpy_type(self.data.dtype)
        return replace(held, nullable=True) if isinstance(self.data, np.ma.MaskedArray) else held


def _transposed(array: np.ndarray) -> np.ndarray:
    """Return the columns as contiguous rows, copied in strips that stay in the cache."""
    if array.strides[0] == array.itemsize or array.dtype.kind not in "biuf":
        return array.T
    # The padding keeps rows from sharing a cache set when their length is a power of two.
    result = np.empty((array.shape[1], len(array) + 64), array.dtype)[:, : len(array)]
    step = max(256, 2**18 // max(1, array.shape[1] * array.itemsize))
    for start in range(0, len(array), step):
        result[:, start : start + step] = array[start : start + step].T
    return result


class _ListOfRows(Container):
    def rows(self, start: int, stop: int) -> Container:
        rows = self.data[start:stop]
        return _ListOfRows(rows, (len(rows), self.width))

    def columns(self, positions: Sequence[int]) -> list[Column]:
        return [Column(object_array([row[j] for row in self.data])) for j in positions]


def is_row(item: Any) -> bool:
    """Return whether an item is a sequence of values that is indexed by position."""
    return isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim == 1)


def is_container(X: Any) -> bool:
    """Return whether ``X`` is a two-dimensional array or an eager data frame."""
    return len(getattr(X, "shape", ())) == 2


def as_container(X: Any) -> Container:
    """Return a view of a table in memory, after checking its shape and labels alone."""
    container = _view(X)
    repeated = [label for label, count in Counter(container.labels or ()).items() if count > 1]
    if repeated:
        raise ValueError(f"The column {repeated[0]!r} appears more than once. Rename or drop one.")
    return container


def _view(X: Any) -> Container:
    if isinstance(X, np.ndarray):
        return _Array(X)
    if sparse.issparse(X):
        return _Array(X.tocsr() if X.ndim == 2 else X)
    if is_pandas_dataframe(X):
        return PandasContainer(X)
    if isinstance(X, list | tuple):
        return _ListOfRows(X, (len(X), _row_width(X)))
    if (pa := get_pyarrow()) is not None and isinstance(X, pa.RecordBatch):
        X = pa.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return FrameContainer(frame)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("Expected a table in memory, got a lazy one. Collect or compute it first.")
    if is_polars_series(X) and not X.dtype.is_nested():
        raise ValueError("Expected a 2D table, got a series. Give series.to_frame().")
    if hasattr(X, "__array__"):
        return _Array(np.asarray(X))
    hint = " Make a data frame of it first." if isinstance(X, Mapping) else ""
    raise TypeError(
        "Expected a 2D array, a list of rows, a sparse matrix or a data frame, "
        f"got {type(X).__name__}.{hint}"
    )


def _row_width(rows: Sequence[Any]) -> int:
    if not rows:
        raise ValueError("An empty list has no columns. For no rows, give np.empty((0, width)).")
    if not all(map(is_row, rows)):
        raise ValueError("Expected a 2D table: each row must be a list of values.")
    widths = set(map(len, rows))
    if len(widths) > 1:
        raise ValueError(
            "The rows differ in length. Fill the short ones with None. If each is a chunk of "
            "rows, pass iter(chunks)."
        )
    return widths.pop()


def _listed_vector(y: Sequence[Any]) -> Container:
    """Read ``[1]`` as 1, whether or not the other rows have brackets."""
    values = y
    if any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, y))):
        if all(is_row(value) and len(value) > 1 for value in y):
            return _view(y)
        values = [value[0] if is_row(value) and len(value) == 1 else value for value in y]
    return _Array(object_array(values)[:, None])


def as_vector(y: Any, name: str = "y") -> Container:
    """Return a vector as a table of one column."""
    series = nw.from_native(y, series_only=True, pass_through=True)
    if is_pandas_series(y):
        target: Container = PandasContainer(y.to_frame())
    elif isinstance(series, nw.Series):
        target = FrameContainer(series.alias("y").to_frame())
    elif isinstance(y, list | tuple | range):
        target = _listed_vector(y)
    elif (pa := get_pyarrow()) is not None and isinstance(y, pa.Array):
        target = _view(pa.table({"y": y}))
    elif hasattr(y, "__array__") and not is_container(y):
        array = np.asanyarray(y)
        target = _Array(array.reshape(-1, 1) if array.ndim < 2 else array)
    elif is_container(y):
        target = _view(y)
    else:
        raise TypeError(f"{name} must be a vector or the name of a column, not {type(y).__name__}.")
    if target.width != 1:
        raise ValueError(f"{name} should be a 1d array, got {target.width} columns. Give one.")
    return target
