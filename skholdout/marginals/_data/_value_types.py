"""Read a column's type from the dtype that its library gives it. No row is read."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from skholdout.marginals._domain import Kind, ValueType, plain

_KINDS: dict[str, Kind] = {
    "b": "boolean",
    "i": "integer",
    "u": "integer",
    "f": "float",
    "M": "datetime",
    "m": "duration",
    "O": "object",
}


def numpy_type(dtype: np.dtype) -> ValueType:
    kind = _KINDS.get(dtype.kind, "text")
    name = dtype.name if dtype.kind in "biufmM" else None
    return ValueType(kind, nullable=dtype.kind not in "biu", numpy=name)


def pandas_type(dtype: Any) -> ValueType:
    if isinstance(dtype, np.dtype):
        return replace(numpy_type(dtype), pandas=dtype.name)
    if dtype.name == "category":
        order = tuple(map(plain, dtype.categories)) if dtype.ordered else ()
        # Its categories are cells, whatever they hold, and only their unit of time is kept.
        held = pandas_type(dtype.categories.dtype)
        unit = held.numpy if held.kind == "datetime" else None
        return ValueType("text", True, unit, None, held.zone, order, bool(dtype.ordered))
    if hasattr(dtype, "pyarrow_dtype"):
        import pyarrow as pa

        empty = nw.from_native(pa.table({"x": pa.array([], dtype.pyarrow_dtype)}))
        arrow = narwhals_type(empty.schema["x"])
        return replace(arrow, pandas=dtype.name) if arrow.numpy else arrow
    if getattr(dtype, "tz", None) is not None:
        zone = str(dtype.tz)
        # The name of a dateutil zone is a path, which ends in the zone's usual name.
        zone = zone.partition("zoneinfo/")[2].rstrip("')") or "UTC" if zone[:2] == "tz" else zone
        return ValueType("datetime", numpy=f"datetime64[{dtype.unit}]", zone=zone)
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        return replace(numpy_type(dtype.numpy_dtype), nullable=True, pandas=dtype.name)
    if dtype.kind in "biuf":  # sparse
        return replace(numpy_type(dtype.subtype), nullable=True)
    name = f"string[{dtype.storage}]" if dtype.name == "string" else dtype.name
    return ValueType("text", pandas=name if name.startswith(("str", "period")) else None)


def narwhals_type(dtype: Any) -> ValueType:
    kind = type(dtype)
    if kind in (nw.Decimal, nw.Int128, nw.UInt128):
        return ValueType("float" if kind is nw.Decimal else "integer")
    if dtype.is_numeric() or kind is nw.Boolean:
        name = "bool" if kind is nw.Boolean else kind.__name__.lower()
        return replace(numpy_type(np.dtype(name)), nullable=True)
    if kind is nw.Date:
        return ValueType("date", numpy="datetime64[D]")
    if kind is nw.Datetime:
        return ValueType("datetime", numpy=f"datetime64[{dtype.time_unit}]", zone=dtype.time_zone)
    if kind is nw.Duration:
        return ValueType("duration", numpy=f"timedelta64[{dtype.time_unit}]")
    if kind is nw.Enum:
        return ValueType("text", categories=tuple(map(plain, dtype.categories)), ordered=True)
    if kind is nw.Categorical:
        return ValueType("text", categories=())
    return ValueType("object" if kind in (nw.Object, nw.Unknown) else "text")
