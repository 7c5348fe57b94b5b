"""Match the user's domain to a table's schema. No row is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from skholdout._validation import is_whole
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arguments import listing
from skholdout.marginals._data._schema import Schema
from skholdout.marginals._data._source import Source
from skholdout.marginals._domain import (
    MAX_FOUND_BINS,
    Bins,
    Categories,
    ColumnDomain,
    Domain,
    PrivateBins,
    PrivateByType,
    PrivateCategories,
    PrivateCells,
    Profile,
    column_domain,
    labels_look_like_positions,
)

ONE_CELL = Categories([None])
BOOLEAN = Categories([False, True])
_RELABEL = "Give the columns text labels: X.columns = [str(label) for label in X.columns]."


@dataclass(frozen=True)
class DomainDraft:
    """Each column's cells, or how to find them privately, or ``None`` to read them as they are.

    The target comes last. ``unmatched`` has the keys of the user's domain that name no column, and
    ``unnamed`` the positions of the columns that it leaves out.
    """

    schema: Schema
    columns: tuple[ColumnDomain | PrivateCells | None, ...]
    n_bins: int
    unmatched: tuple[Any, ...] = ()
    unnamed: frozenset[int] = frozenset()

    @property
    def unresolved(self) -> tuple[str, ...]:
        """The names of the columns whose cells would be read from the rows, without noise."""
        names = self.schema.names_with_target
        return tuple(str(n) for n, cells in zip(names, self.columns, strict=True) if cells is None)

    @cached_property
    def listed(self) -> dict[int, ColumnDomain]:
        """The columns whose cells are known, by position."""
        return {p: cells for p, cells in enumerate(self.columns) if isinstance(cells, ColumnDomain)}

    @cached_property
    def private(self) -> dict[int, PrivateCells]:
        """The columns whose cells are to be found privately, by position."""
        return {p: spec for p, spec in enumerate(self.columns) if isinstance(spec, PrivateCells)}

    @property
    def thresholded(self) -> list[int]:
        """The positions of those that may turn out to be categories, which cost some delta."""
        return [
            position
            for position, spec in self.private.items()
            if isinstance(spec, PrivateCategories)
            or (
                not isinstance(spec, PrivateBins)
                and self.schema.types[position].scale not in ("number", "date")
            )
        ]

    @property
    def domain(self) -> Domain:
        """The finished domain."""
        known = [column for column in self.columns if isinstance(column, ColumnDomain)]
        if len(known) < len(self.columns):
            raise ValueError(
                f"No cells are given for {list(self.unresolved)}. Give each column its categories "
                "or Bins in domain, and the target's in target_domain."
            )
        pairs = zip(self.schema.types, known, strict=True)
        profiles = tuple(Profile(held.within(cells)) for held, cells in pairs)
        target = known.pop() if self.schema.has_target else None
        return Domain(self.schema.names, tuple(known), target, profiles)

    @property
    def smallest_domain(self) -> Domain:
        """The domain with the fewest cells that those still unknown can be cut down to."""
        unknown = {p: ONE_CELL for p, cells in enumerate(self.columns) if cells is None}
        return self.filled(unknown | dict.fromkeys(self.private, Categories([0, None]))).domain

    def filled(self, found: Mapping[int, ColumnDomain]) -> "DomainDraft":
        """Return the draft with other cells at some positions."""
        return replace(self, columns=tuple(found.get(*item) for item in enumerate(self.columns)))

    def measuring(self, positions: Collection[int]) -> "DomainDraft":
        """Return the draft in which a column that is not measured needs nothing from the table."""
        measured = set(positions)
        draft = self.filled(
            {
                position: ONE_CELL
                for position, cells in enumerate(self.columns)
                if position not in measured and not isinstance(cells, ColumnDomain)
            }
        )
        names = self.schema.names_with_target
        lacking = [names[p] for p in sorted(self.unnamed) if p in draft.private]
        if draft.unmatched and lacking:  # More likely a slip than a wider domain.
            raise InvalidParameterError(
                f"domain does not match X. There is no column {listing(draft.unmatched)}, and no "
                f"cells are given for {listing(lacking)}. Mend the name, or mark those 'private'."
            )
        return draft

    def require_readable(self, source: Source) -> None:
        """Refuse bins that no value can be in, and a search that the source does not allow."""
        names = self.schema.names_with_target
        for name, cells, held in zip(names, self.columns, self.schema.types, strict=True):
            if held.scale == "date" and isinstance(cells, Bins) and not cells.dates:
                raise InvalidParameterError(
                    f"{name!r} holds dates, but the edges of its Bins are numbers. Give dates, "
                    "as in Bins(['2020-01-01', '2021-01-01'])."
                )
        if not source.can_reread and (self.unresolved or self.private):
            lacking = [*self.unresolved, *(names[position] for position in self.private)]
            raise InvalidParameterError(
                "Chunks are read once, so domain and target_domain must list the cells of every "
                f"column. Add [{listing(lacking, 50)}]. Or write the rows to Parquet, from which "
                "they can be found privately."
            )
        if self.unresolved and not source.in_memory:
            raise InvalidParameterError(
                "domain='observed' needs a table in memory. For Parquet files and Dask dataframes, "
                f"list the cells of [{listing(self.unresolved, 50)}], or use domain='private'."
            )


def resolve_domain(schema: Schema, domain: Any, target_domain: Any, n_bins: int) -> DomainDraft:
    """Return the cells that the arguments and the columns' types give."""
    if not is_whole(n_bins) or not 2 <= n_bins <= MAX_FOUND_BINS:
        raise InvalidParameterError(
            f"n_bins must be an integer from 2 to {MAX_FOUND_BINS:,}, not {n_bins!r}."
        )
    by_position = schema.labels is not None and schema.labels != schema.names
    if by_position and labels_look_like_positions(schema.labels or ()):
        raise InvalidParameterError(
            "Some of the table's column labels are numbers that could be taken for the positions "
            f"of other columns. {_RELABEL}"
        )

    def cells(spec: Any, where: str) -> ColumnDomain | PrivateCells | None:
        if _is_word(spec):
            return PrivateByType(int(n_bins)) if spec == "private" else None
        return spec if isinstance(spec, PrivateCells) else column_domain(spec, where)

    given: dict[int, ColumnDomain | PrivateCells | None] = {}
    unmatched = []
    if isinstance(domain, Mapping):
        if by_position:
            raise InvalidParameterError(
                "The table's column labels are neither all text nor all integers, so the keys of "
                f"domain are ambiguous. {_RELABEL} Then use those as keys."
            )
        places = {name: position for position, name in enumerate(schema.names)}
        for name, spec in domain.items():
            if (position := _position(schema, places, name)) is None:
                if schema.has_target and name == schema.target_label:
                    target_domain = spec if target_domain is None else target_domain
                elif name != schema.group_column:
                    unmatched.append(name)
            elif position in given:
                raise InvalidParameterError(
                    f"domain gives {schema.names[position]!r} twice, by name and by position."
                )
            else:
                given[position] = cells(spec, f"column {name!r}")
    elif domain is not None:
        given = dict.fromkeys(range(schema.n_features), cells(domain, "the columns"))
    if target_domain is None and _is_word(domain):
        target_domain = domain
    if target_domain is not None:
        target = cells(target_domain, "the target")
        if schema.has_target:
            given[schema.n_features] = target
    unnamed = frozenset(range(len(schema.types))) - given.keys()
    columns = [given.get(p, PrivateByType(int(n_bins))) for p in range(len(schema.types))]
    # Only booleans have their cells by type: categoricals and enums are often made from the rows.
    for position, held in enumerate(schema.types):
        if held.kind == "boolean" and isinstance(columns[position], PrivateByType | None):
            columns[position] = BOOLEAN
    return DomainDraft(schema, tuple(columns), int(n_bins), tuple(unmatched), unnamed)


def _is_word(spec: Any) -> bool:
    return isinstance(spec, str) and spec in ("private", "observed")


def _position(schema: Schema, places: Mapping[Any, int], name: Any) -> int | None:
    """Find a key of the domain. An integer is a position only if no label is an integer."""
    if (isinstance(name, str) or is_whole(name)) and name in places:
        return places[name]
    is_position = is_whole(name) and schema.feature_names and 0 <= name < schema.n_features
    return int(name) if is_position else None
