"""Data frames as containers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from skholdout.marginals._data._columns import (
    Column,
    Container,
    object_array,
    with_gaps,
)
from skholdout.marginals._data._value_types import narwhals_type, pandas_type
from skholdout.marginals._domain import UNREADABLE, ValueType

_NESTED_TYPES = {nw.List, nw.Array, nw.Struct}
_OBJECT_TYPES = {nw.Decimal, nw.Int128, nw.UInt128, nw.Object, nw.Binary, nw.Time, nw.Unknown}
_TEXT_TYPES = {nw.String, nw.Categorical, nw.Enum}


class PandasContainer(Container):
    """Read natively: narwhals guesses an object column's type from its first rows."""

    library = "pandas"

    def __init__(self, data: Any) -> None:
        super().__init__(data, data.shape, data.columns)

    def rows(self, start: int, stop: int) -> Container:
        return PandasContainer(self.data.iloc[start:stop])

    def columns(self, positions: Sequence[int]) -> list[Column]:
        return [self._column(self.data.iloc[:, position]) for position in positions]

    @staticmethod
    def _column(series: Any) -> Column:
        dtype = series.dtype
        if isinstance(dtype, np.dtype):
            return Column(series.to_numpy())
        if dtype.name == "category":
            listed, codes = (
                PandasContainer._column(dtype.categories.to_series()),
                series.array.codes,
            )
            index = codes if listed.index is None else np.append(listed.index, -1)[codes]
            return Column(listed.values, index)
        if getattr(dtype, "tz", None) is not None:
            # In UTC: pandas fails on a local time past the end of its calendar.
            return Column(series.array.tz_convert(None).to_numpy())
        if getattr(dtype, "storage", None) == "pyarrow":
            import pyarrow as pa

            return _series_column(nw.from_native(pa.table({"x": pa.array(series)}))["x"])
        if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
            missing = series.isna().to_numpy()
            return with_gaps(Column(series[~missing].to_numpy(dtype.numpy_dtype)), missing)
        return Column(series.to_numpy(dtype=object))

    def value_type(self, position: int) -> ValueType:
        return pandas_type(self._dtypes[position])

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self.data.dtypes.tolist()


class FrameContainer(Container):
    def __init__(self, data: nw.DataFrame[Any]) -> None:
        super().__init__(data, data.shape, data.columns)
        library = str(data.implementation)
        self.library = library if library in ("polars", "pyarrow") else "pandas"

    def rows(self, start: int, stop: int) -> Container:
        return FrameContainer(self.data[start:stop])

    def columns(self, positions: Sequence[int]) -> list[Column]:
        names = self.data.columns
        return [_series_column(self.data.get_column(names[position])) for position in positions]

    def value_type(self, position: int) -> ValueType:
        return narwhals_type(self.data[:, position].dtype)


def _series_column(series: nw.Series[Any]) -> Column:
    dtype, kind = series.dtype, type(series.dtype)
    if series.implementation.is_pyarrow() and _is_period(series.to_native().type):
        return PandasContainer._column(series.to_native().to_pandas())
    if kind is nw.Categorical and series.implementation.is_pyarrow():
        # An Arrow dictionary may hold values of any type.
        native = series.to_native()
        return _series_column(nw.from_native(native.cast(native.type.value_type), series_only=True))
    if kind in _NESTED_TYPES:
        return Column(object_array([UNREADABLE]), -series.is_null().to_numpy().astype(np.intp))
    if kind in _OBJECT_TYPES:
        return Column(object_array(_python_values(series)))
    if kind in _TEXT_TYPES:
        try:
            series = series.cast(nw.String)
        except NotImplementedError:  # pyarrow 17 has no kernels for string views.
            return Column(object_array(_python_values(series)))
    elif isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if not series.null_count():
        return _complete_column(series)
    # Converted together, one null would turn all the integers into floats.
    return with_gaps(_complete_column(series.drop_nulls()), series.is_null().to_numpy())


def _is_period(arrow_type: Any) -> bool:
    return getattr(arrow_type, "extension_name", None) == "pandas.period"


def _python_values(series: nw.Series[Any]) -> list[Any]:
    """Return the values, where one that Python cannot hold does not stop the others."""
    try:
        return series.to_list()
    except Exception:  # An error would reveal the row.
        if len(series) <= 1:
            return [UNREADABLE] * len(series)
    middle = len(series) // 2
    return _python_values(series[:middle]) + _python_values(series[middle:])


def _complete_column(series: nw.Series[Any]) -> Column:
    if type(series.dtype) not in _TEXT_TYPES or not len(series):
        return Column(series.to_numpy())
    try:
        distinct = series.unique().to_list()
    except UnicodeDecodeError:  # Arrow does not check the text in a file.
        return Column(object_array(series.cast(nw.Binary).to_list()))
    index = series.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int64)
    return Column(object_array(distinct), index.to_numpy())
