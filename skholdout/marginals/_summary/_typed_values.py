"""Giving synthetic values the type that their column had."""

import importlib
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._domain import (
    OTHER,
    Bins,
    Categories,
    Domain,
    Plain,
    Profile,
    ValueType,
    bin_number,
    seconds_datetime64,
    spelled,
)
from skholdout.marginals._summary._frames import as_array, of_one_type


class Typed(NamedTuple):
    """Values in the nearest numpy type. Those that ``is_missing`` marks mean nothing."""

    values: np.ndarray
    is_missing: np.ndarray
    type: ValueType


def typed_categories(cells: Categories, held: ValueType, marker: Any) -> tuple[np.ndarray, Any]:
    """Return each cell's value, and whether the type can hold it."""
    values = [marker if value == OTHER else value for value in cells.values]
    is_text = held.kind == "text" and (held.categories is None or held.numpy is None)
    if held.kind in ("object", "unknown") or is_text:
        if is_text and held.categories is None:
            values = [value if value is None else str(value) for value in values]
        fits = np.array([v != OTHER or not held.is_period for v in cells.values])
        return np.fromiter(values, object, len(values)), fits
    kept = [_held_as(held, value) for value in cells.values]
    fits = np.array(
        [v is not None or own is None for v, own in zip(kept, cells.values, strict=True)]
    )
    filler = np.zeros(1, _storage(held))[0]
    return np.array([filler if value is None else value for value in kept], _storage(held)), fits


def class_labels(domain: Domain) -> tuple[np.ndarray, Ints]:
    """Return the target's classes in its own type, in sorted order, and their cells."""
    cells, held = domain.target, domain.profile(len(domain.names)).type
    assert isinstance(cells, Categories)
    values, fits = typed_categories(cells, held, OTHER)
    is_class = np.array([value not in (OTHER, None) for value in cells.values])
    if not fits[is_class].all():
        values = np.fromiter(cells.values, object)
    places = np.flatnonzero(is_class)
    labels = (
        as_array(of_one_type(values[places].tolist()))
        if values.dtype.kind == "O"
        else values[places]
    )
    order = np.argsort(labels)
    return labels[order], places[order]


def _storage(held: ValueType) -> np.dtype:
    return np.dtype(held.numpy or ("int64" if held.kind == "integer" else "float64"))


def _held_as(held: ValueType, value: Plain) -> Any:
    """Return a listed value in a type of numbers or times, or ``None`` if it is no such value."""
    dtype = _storage(held)
    number: Any = bin_number(value, dtype.kind == "M") if dtype.kind in "mM" else spelled(value)
    if number is None or isinstance(number, str):
        return None
    if dtype.kind in "mM":
        return _times(np.array(number), dtype)[()]
    if dtype.kind == "f":
        return bin_number(number, False)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return int(number) if least <= number <= most and number == int(number) else None


def _times(seconds: Floats, dtype: np.dtype) -> np.ndarray:
    limit = 9.2e9 if np.datetime_data(dtype)[0] == "ns" else 9.2e12
    seconds = np.clip(seconds, -limit, limit)
    micro = (
        seconds_datetime64(seconds)
        if dtype.kind == "M"
        else np.round(seconds * 1e6).astype("m8[us]")
    )
    return micro.astype(dtype)


def typed_numbers(numbers: Floats, cells: np.ndarray, bins: Bins, profile: Profile) -> np.ndarray:
    """Round numbers as the column's were, within their bins, and give them its type."""
    held = profile.type
    step = profile.step or {"integer": 1.0, "boolean": 1.0, "date": 86_400.0}.get(held.kind, 0.0)
    edges = np.r_[bins.edges, np.nan]
    left, right = edges[cells], np.where(cells == len(edges) - 3, np.inf, edges[cells + 1])
    if step:
        with np.errstate(invalid="ignore", over="ignore"):
            first, last = np.ceil(left / step - 1e-9), np.ceil(right / step - 1e-9) - 1
            last = np.minimum(last, np.floor(bins.edges[-1] / step + 1e-9))
            steps = np.clip(np.rint(numbers / step), first, np.maximum(first, last))
            numbers = steps * step if step >= 1 else steps / round(1 / step)
    else:
        numbers = np.minimum(numbers, np.nextafter(right, -np.inf))
    numbers = np.nan_to_num(numbers)
    if bins.dates:
        is_time = held.kind in ("date", "datetime")
        unit = "D" if held.kind == "object" and step == 86_400 else "us"
        return _times(numbers, _storage(held) if is_time else np.dtype(f"M8[{unit}]"))
    if held.kind not in ("boolean", "integer", "float", "duration"):
        is_whole = step == 1 and abs(numbers).max(initial=0) < 2**62
        return numbers.astype(np.int64) if is_whole else numbers
    dtype = _storage(held)
    if dtype.kind in "iu":
        numbers = numbers.clip(np.iinfo(dtype).min, np.nextafter(np.iinfo(dtype).max + 1.0, 0))
    return _times(numbers, dtype) if dtype.kind == "m" else numbers.astype(dtype)


def typed_table(container: str, names: list[Any], columns: list[Typed]) -> Any:
    if container == "numpy":
        arrays = list(map(_array, columns))
        is_numeric = all(array.dtype.kind in "biuf" for array in arrays)
        alike = is_numeric or len({array.dtype for array in arrays}) == 1
        return np.column_stack(arrays if alike else [array.astype(object) for array in arrays])
    library = importlib.import_module(container)
    if container == "pandas":
        series = (_pandas_series(library, column) for column in columns)
        return library.DataFrame(dict(zip(names, series, strict=True)))
    series = (_series(library, column) for column in columns)
    return nw.from_dict(dict(zip(map(str, names), series, strict=True))).to_native()


def _array(column: Typed) -> np.ndarray:
    values, is_missing, held = column
    if values.dtype.kind == "O":
        return as_array(values.tolist()) if held.kind in ("object", "unknown") else values
    if not is_missing.any():
        return values
    if values.dtype.kind in "fmM":
        return np.where(
            is_missing, values.dtype.type("nan" if values.dtype.kind == "f" else "NaT"), values
        )
    return as_array(_objects(column).tolist())


def _objects(column: Typed) -> np.ndarray:
    objects = column.values.astype(object)
    objects[column.is_missing] = None
    return objects


def _pandas_series(pd: Any, column: Typed) -> Any:
    values, is_missing, held = column
    if values.dtype.kind in "biu" and is_missing.any():
        series = pd.Series(values).convert_dtypes().mask(is_missing)
    elif held.kind == "object" and values.dtype.kind != "O":
        series = pd.Series(_objects(column), dtype=object)
    elif held.kind == "object" or (held.categories is not None and values.dtype.kind == "O"):
        series = pd.Series(values, dtype=object)
    else:
        series = pd.Series(_array(column))
    if held.zone is not None and values.dtype.kind == "M":
        series = series.dt.tz_localize("UTC").dt.tz_convert(held.zone)
    if held.categories is not None:
        listed = _categories(column) if values.dtype.kind == "O" else None
        return pd.Series(pd.Categorical(series, listed, held.ordered))
    is_other_kind = (held.kind == "text") != (values.dtype.kind == "O") and not held.is_period
    if held.pandas is None or held.kind == "object" or is_other_kind:
        return series
    return series.astype(held.pandas)


def _categories(column: Typed) -> list[Any]:
    """Return the type's categories, and the marker of rare values if some row has it."""
    drawn = dict.fromkeys(column.values[~column.is_missing].tolist())
    return list(dict.fromkeys(column.type.categories or ()) | drawn)


def _series(library: Any, column: Typed) -> Any:
    values, is_missing, held = column
    if values.dtype.kind == "O":
        listed = of_one_type(values.tolist())
        kinds = set(map(type, listed)) - {type(None)}
        series = nw.new_series("x", listed, nw.String if kinds <= {str} else None, backend=library)
        if held.categories is None or not kinds <= {str}:
            return series
        is_enum = held.ordered and library.__name__ == "polars"
        return series.cast(nw.Enum(map(str, _categories(column))) if is_enum else nw.Categorical)
    if library.__name__ == "polars" and values.dtype.name.endswith("[s]"):
        values = values.astype(f"{values.dtype.kind}8[ms]")
    columns = {"x": values, "is_present": ~is_missing}
    kept = nw.when(nw.col("is_present")).then(nw.col("x")).alias("x")
    series = nw.from_dict(columns, backend=library).select(kept)["x"]
    if held.zone is not None and values.dtype.kind == "M":
        zone = "UTC" if held.zone.startswith("UTC") else held.zone  # Only pandas has "UTC+05:30".
        series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return series
