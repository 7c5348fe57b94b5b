"""Which columns of a table are features, which is the target, and which names the groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skholdout._validation import is_whole
from skholdout.marginals._data._columns import Column, Container
from skholdout.marginals._data._containers import as_container, as_vector
from skholdout.marginals._data._discretising import rows_per_block
from skholdout.marginals._domain import MAX_COLUMNS, Name, ValueType, column_position


@dataclass(frozen=True)
class Schema:
    """What is known of a table without its rows.

    In ``types`` the target comes last. ``target_column`` and ``group_column`` are set if the table
    holds them.
    """

    labels: tuple[Any, ...] | None
    n_features: int
    has_target: bool
    types: tuple[ValueType, ...]
    target_column: str | None
    group_column: str | None
    library: str
    target_label: str = "y"

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The labels of the features, if they are all text."""
        if self.labels is None or not all(isinstance(label, str) for label in self.labels):
            return None
        return tuple(map(str, self.labels))

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """The features' labels if they are all text or all integers, or else their positions."""
        if self.labels is not None and all(map(is_whole, self.labels)):
            return tuple(map(int, self.labels))
        return self.feature_names or tuple(range(self.n_features))

    @property
    def target_name(self) -> str | None:
        """A name for the target that differs from those of the features."""
        name = self.target_label
        while name in self.names:
            name += "_"
        return name if self.has_target else None

    @property
    def names_with_target(self) -> tuple[Name, ...]:
        return self.names if self.target_name is None else (*self.names, self.target_name)

    def allowing_blanks(self) -> "Schema":
        """Return the schema of a table whose later parts may have other types than its first."""
        return replace(self, types=tuple(replace(held, nullable=True) for held in self.types))

    def labels_at(self, positions: Sequence[int]) -> list[Any]:
        """Return the labels under which the table holds some features, and perhaps the target."""
        labels = (*(self.labels or ()), *([self.target_column] if self.target_column else []))
        return [labels[position] for position in positions if position < len(labels)]


def _role(table: Container, given: Any, name: str) -> Container | int | None:
    """Return the target or the groups, as a position in the table or a table of one column."""
    if isinstance(given, str):
        if table.labels is None:
            raise ValueError(f"{name}={given!r} names a column, but X has no column names.")
        return column_position(table.labels, given)
    if given is None:
        return None
    vector = as_vector(given, name)
    if vector.n_rows != table.n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples. Give one value for each row."
        )
    return vector


@dataclass(frozen=True, eq=False)
class Chunk:
    """Rows in memory. The target is a column of ``table``, a table of its own, or absent.

    So are the groups. A feature is ``None`` if it was not read. If there is a mask ``kept``, only
    its rows are in the columns.
    """

    table: Container
    features: tuple[Any, ...]
    target: Container | int | None
    groups: Container | int | None = None
    kept: np.ndarray | None = None

    @classmethod
    def of(cls, X: Any, y: Any = None, groups: Any = None) -> "Chunk":
        """Return the rows of ``X`` with their target, after checking shapes alone."""
        table = as_container(X)
        roles = _role(table, y, "y"), _role(table, groups, "groups")
        if isinstance(y, str) and roles[0] == roles[1]:
            raise ValueError(f"y and groups both name {y!r}. Give each a column of its own.")
        features = tuple(position for position in range(table.width) if position not in roles)
        if not features:
            raise ValueError(
                "Found a table with 0 feature(s) (shape=(0, 0)) while a minimum of 1 is required."
            )
        if len(features) > MAX_COLUMNS:
            raise ValueError(f"X has {len(features):,} columns; the limit is {MAX_COLUMNS:,}.")
        return cls(table, features, *roles)

    @classmethod
    def of_some_columns(cls, X: Any, y: Any, schema: Schema) -> "Chunk":
        """Return rows of which only some of the schema's columns were read."""
        table = as_container(X)
        place = {label: position for position, label in enumerate(table.labels or ())}
        target = place.get(y) if isinstance(y, str) else _role(table, y, "y")
        features = tuple(map(place.get, schema.labels or ()))
        return cls(table, features, target, place.get(schema.group_column))

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def n_kept(self) -> int:
        return self.n_rows if self.kept is None else int(np.count_nonzero(self.kept))

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """The labels of the features."""
        labels = self.table.labels
        return None if labels is None else tuple(labels[position] for position in self.features)

    def schema(self) -> Schema:
        places = [(self.table, position) for position in self.features]
        if self.target is not None:
            places.append(self._place(self.target))
        labels = self.table.labels or ()
        return Schema(
            labels=self.labels,
            n_features=len(self.features),
            has_target=self.target is not None,
            types=tuple(table.value_type(position) for table, position in places),
            target_column=labels[self.target] if isinstance(self.target, int) else None,
            group_column=labels[self.groups] if isinstance(self.groups, int) else None,
            library=self.table.library,
        )

    def matched_to(self, schema: Schema, where: str = "A later chunk") -> "Chunk":
        """Return this chunk with its features in the schema's order."""
        if (self.target is not None) != schema.has_target:
            raise ValueError(f"{where} differs from the first: give a target with all or none.")
        labels = self.labels
        if labels == schema.labels and len(self.features) == schema.n_features:
            return self
        if labels is None or schema.labels is None:
            raise ValueError(f"{where} differs from the first in its number of columns or names.")
        if odd := set(labels) ^ set(schema.labels):
            raise ValueError(
                f"{where} differs from the first in the columns {sorted(map(str, odd))}. "
                "All must have the same columns."
            )
        positions = dict(zip(labels, self.features, strict=True))
        return replace(self, features=tuple(positions[label] for label in schema.labels))

    def rows(self, start: int, stop: int) -> "Chunk":
        target, groups = (
            role.rows(start, stop) if isinstance(role, Container) else role
            for role in (self.target, self.groups)
        )
        kept = None if self.kept is None else self.kept[start:stop]
        return Chunk(self.table.rows(start, stop), self.features, target, groups, kept)

    def blocks(self) -> Iterator["Chunk"]:
        """Yield the rows in blocks that are small enough to copy."""
        step = rows_per_block(len(self.features))
        for start in range(0, self.n_rows, step):
            yield self.rows(start, start + step)

    def columns(self, positions: Sequence[int]) -> list[Column]:
        """Return the columns at some ascending positions. The target follows the features."""
        features = [self.features[p] for p in positions if p < len(self.features)]
        columns = self.table.columns(features) if features else []
        if len(features) < len(positions):
            columns.append(self._column(self.target))
        return columns if self.kept is None else [column.take(self.kept) for column in columns]

    def group_ids(self) -> Column:
        """Return the group of every row, kept or not."""
        return self._column(self.groups)

    def _place(self, role: Any) -> tuple[Container, int]:
        return (role, 0) if isinstance(role, Container) else (self.table, role)

    def _column(self, role: Any) -> Column:
        table, position = self._place(role)
        return table.columns([position])[0]
