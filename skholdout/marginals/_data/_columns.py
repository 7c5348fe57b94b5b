"""A column of values, and what every table in memory offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skholdout.marginals._domain import ValueType


@dataclass(frozen=True)
class Column:
    """The values of a column, in the container's own dtype.

    With ``index``, row ``i`` holds ``values[index[i]]``, and -1 marks a missing value.
    """

    values: np.ndarray
    index: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Column":
        if self.index is None:
            return Column(self.values[rows])
        return Column(self.values, self.index[rows])

    def by_row(self, per_value: np.ndarray, missing: Any) -> np.ndarray:
        """Return for each row what ``per_value`` has for its value."""
        if self.index is None:
            return per_value
        return np.append(per_value, per_value.dtype.type(missing)).take(self.index)


def object_array(values: Any) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))


def with_gaps(present: Column, missing: np.ndarray) -> Column:
    index = np.full(len(missing), -1)
    index[~missing] = np.arange(len(present.values)) if present.index is None else present.index
    return Column(present.values, index)


class Container:
    """A table in memory. ``labels`` are its column labels, if it has any."""

    library = "numpy"

    def __init__(self, data: Any, shape: tuple[int, int], labels: Sequence[Any] | None = None):
        self.data = data
        self.n_rows, self.width = shape
        self.labels = None if labels is None else tuple(labels)

    def rows(self, start: int, stop: int) -> "Container":
        """Return a range of the rows, without a copy where the container allows."""
        raise NotImplementedError

    def columns(self, positions: Sequence[int]) -> list[Column]:
        """Return some columns. This may copy them, so take a block of rows first."""
        raise NotImplementedError

    def value_type(self, position: int) -> ValueType:
        """Return what a column's dtype says of its values, whatever its rows hold."""
        return ValueType("object")
