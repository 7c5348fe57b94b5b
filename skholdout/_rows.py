"""A table with its labels, in whatever containers the user brought."""

import copy
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.intp]


@dataclass(frozen=True, repr=False, eq=False)
class Rows:
    """Rows of ``X`` and ``y``; ``groups`` are integer codes."""

    X: Any
    y: Any
    groups: Indices | None = None
    sample_weight: NDArray[np.float64] | None = None
    positions: Indices | None = None
    """Where they stood in the table that was sealed. A holdout that was given comes last."""

    def __len__(self) -> int:
        return count_rows(self.X)

    def take(self, indices: Indices) -> "Rows":
        """Return a copy of the rows at these positions."""
        return Rows(*(take_rows(part, indices) for part in vars(self).values()))


def copy_of(data: Any) -> Any:
    """Return data that the user's code may overwrite."""
    is_flat = hasattr(data, "copy") and not isinstance(data, list)
    return data.copy() if is_flat else copy.deepcopy(data)


def count_rows(data: Any) -> int:
    return int(data.shape[0]) if hasattr(data, "shape") else len(data)


def take_rows(data: Any, indices: Indices) -> Any:
    """Select by position, whatever the index, and keep the kind of container."""
    if data is None:
        return None
    if sparse.issparse(data):
        return data.tocsr()[indices]
    if isinstance(data, list | tuple):
        return [data[index] for index in indices]
    if hasattr(data, "iloc"):  # quicker than through narwhals, and a search does it for each score
        return data.take(indices)
    wrapped = _wrapped(data)
    if wrapped is None:
        return np.asarray(data).take(indices, axis=0)
    return wrapped[indices].to_native()


def spaced_positions(n_rows: int, most: int) -> Indices:
    return np.linspace(0, n_rows - 1, min(n_rows, most)).astype(np.intp)


def sample_positions(
    rows: Rows, size: int, classes: tuple[Any, ...] | None, ordered: bool
) -> Indices:
    """Return the positions of the latest or of random rows, by whole groups, with every class."""
    if size >= len(rows):
        return np.arange(len(rows))
    if ordered:
        order = np.arange(len(rows))[::-1]
    elif rows.groups is None:
        order = np.random.RandomState(0).permutation(len(rows))
    else:
        ranks = np.random.RandomState(0).permutation(rows.groups.max() + 1)
        order = np.argsort(ranks[rows.groups], kind="stable")
    chosen = np.zeros(len(rows), bool)
    chosen[order[:size]] = True
    if classes is not None and len(classes) <= size / 10:
        labels = np.asarray(rows.y).ravel()
        for label in set(classes) - set(labels[chosen].tolist()):
            chosen[np.flatnonzero(labels == label)[-1:]] = True
    if rows.groups is not None:
        chosen = np.isin(rows.groups, rows.groups[chosen])
    return np.flatnonzero(chosen)


def as_frame(data: Any) -> nw.DataFrame[Any] | None:
    """Return a pandas, polars or Arrow table behind one interface, and None for anything else."""
    wrapped = None if getattr(data, "ndim", 2) == 1 else _wrapped(data)
    return wrapped if isinstance(wrapped, nw.DataFrame) else None


def column_names(data: Any) -> tuple[str, ...] | None:
    frame = data if hasattr(data, "iloc") and data.ndim == 2 else as_frame(data)
    return None if frame is None else tuple(map(str, list(frame.columns)))


def as_wide_integers(data: Any) -> list[int | None] | None:
    """Return the values of a series of 128-bit integers, of which no array can be made."""
    is_wide = type(getattr(data, "dtype", None)).__name__ in ("Int128", "UInt128")
    return data.to_list() if is_wide else None


def _wrapped(data: Any) -> nw.DataFrame[Any] | nw.Series[Any] | None:
    if isinstance(data, np.ndarray):
        return None
    wrapped = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


@dataclass(frozen=True)
class Columns:
    """The shape of one row and the names of its cells, as far as the container tells."""

    shape: tuple[int, ...] | None
    names: tuple[str, ...] | None

    @classmethod
    def of(cls, X: Any) -> "Columns":
        return cls(
            tuple(X.shape[1:]) if hasattr(X, "shape") else None,
            column_names(X),
        )

    def admit(self, other: "Columns") -> bool:
        """Whether ``other`` may be these columns, or an array that was made of them."""
        if self.shape is not None and other.shape is not None and self.shape != other.shape:
            return False
        return other.names is None or other.names == self.names

    def same_as(self, other: "Columns") -> bool:
        return self.admit(other) and other.admit(self)
