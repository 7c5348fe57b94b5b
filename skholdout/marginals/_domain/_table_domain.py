"""The public description of a table: the names and cells of its columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from skholdout._validation import is_whole
from skholdout.marginals._arguments import listing
from skholdout.marginals._domain._cells import (
    INFINITIES,
    Bins,
    Categories,
    ColumnDomain,
    column_domain,
    with_missing_cell,
)
from skholdout.marginals._domain._profile import Profile, values_from_json, values_to_json
from skholdout.marginals._domain._scale import Scale
from skholdout.marginals._domain._values import OTHER, plain

MAX_COLUMNS = 100_000

Name = str | int


def column_position(names: tuple[Name, ...], name: Any) -> int:
    """Return the position of a column that is given by name or by position.

    Where integer labels could be taken for other columns' positions, only labels are accepted.
    """
    if (isinstance(name, str) or is_whole(name)) and name in names:
        return names.index(name)
    if is_whole(name) and 0 <= name < len(names) and not labels_look_like_positions(names):
        return int(name)
    text = f"There is no column {name!r}. The columns are [{listing(names, 20)}]."
    if not is_whole(name) and names == tuple(range(len(names))):
        text += " They go by position unless the table's labels are all text or all integers."
    raise ValueError(text)


def labels_look_like_positions(labels: tuple[Any, ...]) -> bool:
    """Return whether some column's label is the position of another."""
    return any(
        isinstance(label, Real) and label != position and label in range(len(labels))
        for position, label in enumerate(labels)
    )


@dataclass(frozen=True)
class Domain:
    """The names and cells of a table's features, and the cells of its target.

    ``profiles`` is empty, or has one for each feature and then the target.
    """

    names: tuple[Name, ...]
    columns: tuple[ColumnDomain, ...]
    target: ColumnDomain | None = None
    profiles: tuple[Profile, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "columns", tuple(self.columns))
        if not 0 < len(self.names) <= MAX_COLUMNS:
            raise ValueError(f"A domain has 1 to {MAX_COLUMNS:,} columns, not {len(self.names):,}.")
        if len(self.names) != len(self.columns):
            raise ValueError("A domain needs one name for each column.")
        named = all(isinstance(name, str) for name in self.names)
        if not named and not all(map(is_whole, self.names)):
            raise ValueError("The names of the columns must all be text, or all be integers.")
        if len(set(self.names)) != len(self.names):
            raise ValueError("The names of the columns must differ.")
        if len(self.profiles) not in (0, len(self.with_target)):
            raise ValueError("A domain needs one type for each column.")

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of cells of each feature."""
        return tuple(column.size for column in self.columns)

    @property
    def with_target(self) -> tuple[ColumnDomain, ...]:
        """The features, followed by the target if there is one."""
        return self.columns if self.target is None else (*self.columns, self.target)

    def profile(self, position: int) -> Profile:
        return self.profiles[position] if self.profiles else Profile()

    def scale(self, position: int) -> Scale | None:
        return Scale.of(self.with_target[position], self.profile(position))

    def with_missing_cells(self, positions: Iterable[int]) -> "Domain":
        """Return the domain in which some more columns have a cell for missing values."""
        cells = list(self.with_target)
        profiles = list(map(self.profile, range(len(cells))))
        for position in positions:
            own = cells[position]
            # Cells that were found keep rare values apart from blanks.
            if isinstance(own, Categories) and profiles[position].found and own.other_cell is None:
                own = Categories([*own.values, OTHER])
            cells[position] = with_missing_cell(own)
            profiles[position] = replace(profiles[position], missing_added=True)
        target = None if self.target is None else cells.pop()
        return Domain(self.names, tuple(cells), target, tuple(profiles))

    def position(self, name: Any) -> int:
        """Return the position of a feature that is given by name or by position."""
        return column_position(self.names, name)

    @classmethod
    def from_mapping(cls, domain: Mapping[Any, Any], target_domain: Any = None) -> "Domain":
        """Return the domain that a dict describes by itself, with no table."""
        if not isinstance(domain, Mapping):
            raise ValueError(
                "Without a table, domain must be a dict from each column to its categories or "
                "Bins, such as dict.fromkeys(range(16), [0, 1])."
            )
        names = list(domain)
        if all(isinstance(name, int | np.integer) for name in names):
            names = sorted(map(int, names))
        columns = tuple(column_domain(domain[name], f"column {name!r}") for name in names)
        target = None if target_domain is None else column_domain(target_domain, "the target")
        return cls(tuple(names), columns, target)

    def to_json(self) -> dict[str, Any]:
        """Return the domain as plain JSON values."""
        return {
            "names": list(self.names),
            "columns": [_column_to_json(column) for column in self.columns],
            "target": None if self.target is None else _column_to_json(self.target),
            "profiles": [profile.to_json() for profile in self.profiles],
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Domain":
        """Return the domain that ``to_json`` described."""
        try:
            target = None if record["target"] is None else _column_from_json(record["target"])
            columns = tuple(map(_column_from_json, record["columns"]))
            profiles = tuple(map(Profile.from_json, record["profiles"]))
            return cls(tuple(record["names"]), columns, target, profiles)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The stored domain is damaged: {error}") from None


def _column_to_json(column: ColumnDomain) -> dict[str, Any]:
    if isinstance(column, Categories):
        return {"categories": values_to_json(column.values)}
    edges: Any = column.edges
    if column.dates:
        dates = map(plain, column._from_numbers(edges))
        edges = [e if e in INFINITIES else date for e, date in zip(edges, dates, strict=True)]
    return {"edges": values_to_json(edges), "missing": column.missing}


def _column_from_json(record: Mapping[str, Any]) -> ColumnDomain:
    if "edges" in record:
        return Bins(values_from_json(record["edges"]), missing=record["missing"])
    return Categories(values_from_json(record["categories"]))
