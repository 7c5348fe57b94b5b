"""Hashes of rows that are the same in any process and any container.

A row's hash is a sum over its cells, and a zero adds nothing. So a frame, the array that
scikit-learn makes of it and a sparse matrix of the same values all agree.
"""

import datetime as dt
import hashlib
import numbers
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skholdout._rows import (
    Indices,
    Rows,
    as_frame,
    as_wide_integers,
    count_rows,
    spaced_positions,
    take_rows,
)

Hashes = NDArray[np.uint64]
Floats = NDArray[np.float64]
CellBits = Callable[[Any], int]
"""From a Python object to the 64 bits that stand for it."""

MISSING = np.array(np.nan).view(np.uint64)[()]

_COLUMNS_AT_ONCE = 64
_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_DEEPEST = 8
_CELLS_AT_ONCE = 2**15  # they stay in the processor's cache
_PROBED_ROWS = 64


def content_digest(*parts: Any) -> str:
    """Return a SHA-256 of text, numbers, arrays, tables and nested lists, by their values."""
    running = hashlib.sha256()
    for part in parts:
        for chunk in _chunks(part):
            running.update(len(chunk).to_bytes(8))
            running.update(chunk)
    return running.hexdigest()


def outputs_digest(*parts: Any) -> str:
    """Digest a model's outputs in single precision, since threads add in varying order."""
    with np.errstate(over="ignore"):
        rounded = [
            part.astype(np.float32) if getattr(part, "dtype", None) == np.float64 else part
            for part in parts
        ]
    return content_digest(*rounded)


def _chunks(part: Any) -> Iterator[bytes]:
    """Yield a header that tells what follows, and then the values."""
    if isinstance(part, str):
        yield from (b"text", part.encode("utf-8", "surrogatepass"))
    elif isinstance(part, bytes):
        yield from (b"bytes", part)
    elif part is None or isinstance(part, numbers.Integral):
        yield from (b"whole", b"" if part is None else hex(int(part)).encode())
    elif isinstance(part, list | tuple):
        yield from (b"list", _object_bits(list(part), exact_bits).tobytes())
    elif not getattr(part, "shape", None):
        yield from (b"value", exact_bits(part).to_bytes(8))
    elif not isinstance(part, np.ndarray):
        yield from (f"table {tuple(part.shape)}".encode(), row_hashes(part).tobytes())
    else:
        yield f"array {part.shape}".encode()
        cells = np.asarray(part).ravel()
        if cells.dtype.kind not in "biufmM":
            cells = _object_bits(cells.tolist(), exact_bits)
        yield number_bits(cells).tobytes()
        # What a double rounds off a large integer.
        is_large = cells.dtype.kind in "iu" and np.abs(cells.astype(float)).max(initial=0) >= 2**53
        yield cells.astype("<u8").tobytes() if is_large else b""


def row_hashes(data: Any) -> Hashes:
    """Return one hash for each row of a table or a vector."""
    if not sparse.issparse(data):
        return hash_blocks(column_blocks(data), count_rows(data))
    matrix = sparse.csr_array(data)
    cells = cell_hashes(number_bits(matrix.data), matrix.indices)
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    return np.diff(running[matrix.indptr])


def hash_blocks(blocks: Iterable[tuple[Indices, NDArray[Any]]], n_rows: int) -> Hashes:
    total = np.zeros(n_rows, dtype=np.uint64)
    for positions, cells in blocks:
        step = _CELLS_AT_ONCE // len(positions)
        for start in range(0, n_rows, step):
            bits = number_bits(cells[start : start + step])
            total[start : start + step] += cell_hashes(bits, positions).sum(axis=1)
    return total


def with_labels(hashes: Hashes, y: Any) -> Hashes:
    """Return the hashes of labelled rows, from those of the rows alone."""
    return hashes if y is None else scramble(hashes.copy()) + row_hashes(y)


def labelled_hashes(X: Any, *others: Any) -> Hashes:
    """Return one hash for each row of a table that comes in parts, such as ``X`` and ``y``."""
    hashes = row_hashes(X)
    for part in others:
        hashes = with_labels(hashes, part)
    return hashes


def digest(values: NDArray[Any]) -> str:
    """Return a fingerprint of whole numbers in their order."""
    return hashlib.sha256(np.ascontiguousarray(values, "<u8").data).hexdigest()[:32]


def probe_positions(n_rows: int) -> Indices:
    """Return evenly spaced positions: enough to know a fold by, at a cost that does not grow."""
    return spaced_positions(n_rows, _PROBED_ROWS)


def probe_hashes(rows: Rows) -> tuple[Hashes, Any]:
    """Return the hashes of the probed rows, and their labels."""
    positions = probe_positions(len(rows))
    X, y = take_rows(rows.X, positions), take_rows(rows.y, positions)
    # For so few rows, one array is much quicker than a pandas frame's columns one by one.
    X, y = (part.to_numpy() if hasattr(part, "iloc") else part for part in (X, y))
    return row_hashes(X), y


def probe_digest(probed: Hashes, n_rows: int) -> str:
    return f"{n_rows}:{digest(probed)}"


def has_missing(data: Any) -> bool:
    return not sparse.issparse(data) and any(
        cells.dtype.kind not in "biu" and (number_bits(cells) == MISSING).any()
        for _, cells in column_blocks(data)
    )


def cell_hashes(bits: Hashes, positions: NDArray[Any]) -> Hashes:
    """Hash cells together with their columns' positions, in place."""
    scramble(bits)
    bits *= scramble(positions.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
    return scramble(bits)


def scramble(values: Hashes) -> Hashes:
    """Apply the SplitMix64 finaliser (Steele, Lea and Flood 2014) in place. It keeps zero."""
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def text_hash(text: str) -> int:
    return _bytes_hash(text.encode("utf-8", "surrogatepass"))


def plain_bits(value: Any) -> int | None:
    """Return the bits of text, a number or a missing value, and None for anything else."""
    if isinstance(value, str):
        return text_hash(value)
    if type(value) is float:
        return _float_bits(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return int(MISSING)
    if isinstance(value, numbers.Number | np.bool_) and not isinstance(value, np.timedelta64):
        with suppress(TypeError, OverflowError):
            return _float_bits(float(value))  # type: ignore[arg-type]
    return None


def exact_bits(value: Any, depth: int = 0) -> int:
    """Return bits that follow from a cell's contents. Times count in microseconds."""
    if (bits := plain_bits(value)) is not None:
        return bits
    if isinstance(value, dt.datetime):
        value = value - _EPOCH.replace(tzinfo=value.tzinfo and dt.UTC)
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    if isinstance(value, dt.timedelta):
        return _float_bits(float(value // _MICROSECOND))
    if isinstance(value, np.datetime64 | np.timedelta64):
        return int(number_bits(np.array([value]))[0])
    if isinstance(value, bytes):
        return _bytes_hash(value)
    if depth == _DEEPEST:  # an object may refer to itself
        return 0
    return _bytes_hash(_inner_bits(value, lambda item: exact_bits(item, depth + 1)).tobytes())


def column_blocks(
    data: Any, bits_of: CellBits = exact_bits, times_as_objects: bool = False
) -> Iterator[tuple[Indices, NDArray[Any]]]:
    """Yield positions of columns with their cells, for ``number_bits`` to finish."""
    kinds = "biuf" if times_as_objects else "biufmM"

    def block(array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype.kind in kinds or array.dtype == "V8":
            return array
        return _object_bits(array.ravel().tolist(), bits_of).reshape(array.shape)

    if (frame := as_frame(data)) is not None:
        numeric = defaultdict(list)
        for position, (name, dtype) in enumerate(frame.schema.items()):
            if dtype.is_numeric() and dtype not in (nw.Int128, nw.UInt128):
                numeric[dtype].append(position)
            else:
                cells = _series_cells(frame.get_column(name), bits_of, times_as_objects)
                yield np.array([position]), block(cells)
        for positions in numeric.values():
            for some in _in_batches(np.array(positions)):
                yield some, block(frame[:, some.tolist()].to_numpy())
    elif (integers := as_wide_integers(data)) is not None:
        yield np.array([0]), _object_bits(integers, bits_of)[:, None]
    elif isinstance(data, list | tuple):
        rows = [row if isinstance(row, list | tuple | np.ndarray) else (row,) for row in data]
        for position, column in enumerate(zip_longest(*rows, fillvalue=0)):
            yield np.array([position]), _object_bits(list(column), bits_of)[:, None]
    else:
        array = np.asarray(data)
        array = array.reshape(len(array), int(np.prod(array.shape[1:])))
        for some in _in_batches(np.arange(array.shape[1])):
            yield some, block(array[:, some[0] : some[-1] + 1])


def number_bits(cells: NDArray[Any]) -> Hashes:
    """Return a new array with the bits of each cell as a double, or of the object it was."""
    if cells.dtype.kind == "V":
        return cells.view(np.uint64).copy(order="F")
    if cells.dtype.kind in "mM":
        counts = cells.astype(f"{cells.dtype.kind}8[us]", copy=False).view(np.int64)
        floats = counts.astype(np.float64, order="F")
        floats[np.isnat(cells)] = np.nan
    else:
        floats = cells.astype(np.float64, order="F")
    if cells.dtype.kind == "f":
        floats += 0.0  # turns -0.0 into 0.0
        floats[np.isnan(floats)] = np.nan  # of which there are many
    return floats.view(np.uint64)


def loose_columns(data: Any, limit: int) -> Iterator[tuple[int, Floats]]:
    """Yield the first columns as numbers that survive a file: 7 for "007", and single precision."""
    if sparse.issparse(data):
        matrix = sparse.csr_array(data)
        data = np.column_stack([matrix.sum(axis=1), (matrix != 0).sum(axis=1)])
    elif (frame := as_frame(data)) is not None and frame.shape[1] > limit:
        data = frame[:, :limit].to_native()
    for positions, cells in column_blocks(data, _loose_bits):
        if positions[0] >= limit:
            return
        for position, cell in zip(positions[positions < limit].tolist(), cells.T, strict=False):
            column = number_bits(cell).view(np.float64)
            if cell.dtype.kind in "fV":
                with np.errstate(over="ignore"):
                    np.copyto(column, column.astype(np.float32), where=column != np.rint(column))
            yield position, column


def _series_cells(series: nw.Series[Any], bits_of: CellBits, as_objects: bool) -> NDArray[Any]:
    if not as_objects and series.dtype in (nw.Datetime, nw.Duration, nw.Boolean):
        return series.to_numpy()[:, None]
    native = series.to_native()
    if hasattr(native, "factorize"):  # several times quicker than making a Python object per cell
        with suppress(TypeError, NotImplementedError):  # unhashable cells
            codes, values = native.factorize()
            return _object_bits([*values.tolist(), None], bits_of)[codes, None]
    return _object_bits(series.to_list(), bits_of)[:, None]


def _in_batches(positions: Indices) -> Iterator[Indices]:
    starts = range(0, len(positions), _COLUMNS_AT_ONCE)
    return (positions[start : start + _COLUMNS_AT_ONCE] for start in starts)


def _object_bits(values: list[Any], bits_of: CellBits) -> NDArray[np.void]:
    """Return finished bits, typed as raw bytes so that nothing takes them for numbers."""
    with suppress(TypeError):  # unhashable cells, such as dicts
        bits_of = {value: bits_of(value) for value in set(values)}.__getitem__
    return np.fromiter(map(bits_of, values), np.uint64, len(values)).view("V8")


def _inner_bits(value: Any, bits_of: CellBits) -> Hashes:
    """Return the bits of what a cell holds. A pickle would also tell how it lies in memory."""
    if sparse.issparse(value):
        value = sparse.find(value)
    elif isinstance(value, np.void):
        value = value.item()
    elif hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        array = np.asarray(value).ravel()
        if array.dtype.kind in "biufmM":
            return number_bits(array)
        value = list(map(str, array)) if array.dtype.kind == "c" else array.tolist()
    elif getattr(value, "__dict__", None) and not isinstance(value, Mapping | Set | list | tuple):
        value = vars(value)
    if isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        return np.sort(np.fromiter(map(bits_of, items), np.uint64))
    if isinstance(value, list | tuple):
        return np.fromiter(map(bits_of, value), np.uint64)
    try:
        return np.array([text_hash(joblib.hash(value))], np.uint64)
    except Exception:  # it cannot be pickled, so the other cells must tell the rows apart
        return np.zeros(1, np.uint64)


def _loose_bits(value: Any) -> int:
    if isinstance(value, str) and value[-1:].isdigit():
        with suppress(ValueError):
            value = float(value)
    bits = exact_bits(value)
    is_number = isinstance(value, numbers.Number | np.bool_ | dt.date | dt.timedelta)
    return bits if is_number or bits == MISSING else _float_bits(float(bits >> 11))


def _float_bits(number: float) -> int:
    packed = struct.pack("d", number + 0.0)
    return struct.unpack("Q", packed)[0] if number == number else int(MISSING)


def _bytes_hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
