"""The public description of a table: the cells of each column."""

import bisect
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Set, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skholdout.marginals._values import Plain, as_float, plain, spelled

MAX_CELLS = 1_000_000
"""The most cells that one column may have."""
MAX_COLUMNS = 100_000

Name = str | int


def _listed(items: Any, what: str) -> list[Any]:
    if isinstance(items, numbers.Integral):
        raise TypeError(f"{what} must be a list, not a number. For codes, use range({items}).")
    if isinstance(items, str | bytes | Mapping | Set) or not isinstance(items, Iterable):
        raise TypeError(f"{what} must be an ordered list, not {type(items).__name__}.")
    if not isinstance(items, Sized):
        raise TypeError(f"{what} must be a list, which can be read twice, not an iterator.")
    listed = list(itertools.islice(items, MAX_CELLS + 1))
    if len(listed) > MAX_CELLS:
        raise ValueError(f"{what} may have at most {MAX_CELLS:,} entries. Use coarser cells.")
    return listed


def _edge_text(edge: float) -> str:
    return repr(edge).removesuffix(".0")


@dataclass(frozen=True, init=False, repr=False)
class Bins:
    """The cells of a numeric column.

    A bin holds its left edge, and the last bin holds both. Numbers outside the edges are clipped
    to the outer bins. Choose the edges without looking at the sensitive rows.

    Parameters
    ----------
    edges : sequence of float
        At least two finite numbers, increasing.
    missing : bool, default=False
        Whether to add a last cell for missing values and for anything that is not a number.
        Without it they are counted in the first bin.

    Examples
    --------
    >>> Bins([17, 30, 90], missing=True).labels
    ('[17, 30)', '[30, 90]', 'missing')
    """

    edges: tuple[float, ...]
    missing: bool

    def __init__(self, edges: Iterable[float], *, missing: bool = False) -> None:
        given = [plain(edge) for edge in _listed(edges, "The edges of Bins")]
        if not all(isinstance(edge, int | float) for edge in given):
            raise ValueError("The edges of Bins must all be numbers, with none missing.")
        values = tuple(as_float(edge) for edge in given)
        if len(values) < 2:
            raise ValueError("Bins needs at least two edges, as in Bins([0, 18, 65, 120]).")
        if not all(map(math.isfinite, values)):
            raise ValueError(
                "The edges of Bins must be finite. Numbers beyond them fall in the outer bins."
            )
        if any(left >= right for left, right in itertools.pairwise(values)):
            raise ValueError("The edges of Bins must increase. Sort them and drop repeats.")
        if not isinstance(missing, bool | np.bool_):
            raise TypeError(f"missing must be True or False, not {missing!r}.")
        object.__setattr__(self, "edges", values)
        object.__setattr__(self, "missing", bool(missing))

    def __getstate__(self) -> dict[str, Any]:
        # Without the cached labels, so that using a parameter does not change its hash.
        return {"edges": self.edges, "missing": self.missing}

    def __repr__(self) -> str:
        edges = ", ".join(map(_edge_text, self.edges))
        return f"Bins([{edges}]{', missing=True' if self.missing else ''})"

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self.edges) - 1 + self.missing

    @property
    def missing_cell(self) -> int | None:
        """The position of the cell for missing values, if there is one."""
        return self.size - 1 if self.missing else None

    @property
    def midpoints(self) -> tuple[float, ...]:
        """The middle of each bin. The cell for missing values has none."""
        return tuple(left / 2 + right / 2 for left, right in itertools.pairwise(self.edges))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The name of each cell."""
        texts = map(_edge_text, self.edges)
        labels = [f"[{left}, {right})" for left, right in itertools.pairwise(texts)]
        labels[-1] = labels[-1][:-1] + "]"
        return (*labels, "missing") if self.missing else tuple(labels)

    def cell(self, value: Any) -> int:
        """Return the position of the cell that holds a number, or that has this label.

        Parameters
        ----------
        value : float, str or None
            A number, one of ``labels``, or ``None`` for the cell of missing values.

        Returns
        -------
        int
            A position in ``labels``.
        """
        cell = find_cell(self, value)
        if cell is not None:
            return cell
        if isinstance(value, str) and value in self.labels:
            return self.labels.index(value)
        raise ValueError(f"{value!r} has no cell in {self!r}. Give a number or a bin's label.")


@dataclass(frozen=True, init=False)
class Categories:
    """The cells of a column of listed values. ``None`` is the cell for all others."""

    values: tuple[Plain, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        given = _listed(values, "The categories")
        if not given:
            raise ValueError("The list of categories is empty. List at least one value.")
        if any(isinstance(v, list | tuple | Set | Mapping | np.ndarray | Bins) for v in given):
            raise TypeError(
                "A category must be a single value. To give each column its own cells, "
                "use a dict from column to categories or Bins."
            )
        object.__setattr__(self, "values", tuple(map(plain, given)))
        for cell, value in enumerate(self.values):
            if self.listed[value] != cell:
                raise ValueError(
                    f"The category {value!r} is listed twice. Note that 1, 1.0 and True are one "
                    "value, and so are None and nan."
                )

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values}

    @cached_property
    def listed(self) -> dict[Plain, int]:
        """The cell of each value as it is listed."""
        return {value: cell for cell, value in enumerate(self.values)}

    @cached_property
    def by_spelling(self) -> dict[Plain, int]:
        """The cell of each value, with the numbers that listed texts spell."""
        cells: dict[Plain, int] = {}
        for value, cell in self.listed.items():
            cells.setdefault(spelled(value), cell)
        return cells | self.listed

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def missing_cell(self) -> int | None:
        return self.listed.get(None)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        labels = tuple("missing" if value is None else str(value) for value in self.values)
        return labels if len(set(labels)) == len(labels) else tuple(map(repr, self.values))

    def cell(self, value: Any) -> int:
        """Return the cell of a listed value."""
        cell = find_cell(self, value)
        if cell is None:
            shown = ", ".join(map(repr, self.values[:10])) + (", ..." if self.size > 10 else "")
            raise ValueError(f"{value!r} is not among the categories [{shown}].")
        return cell


ColumnDomain = Bins | Categories


def find_cell(column: ColumnDomain, value: Any) -> int | None:
    """Return the cell of one value, or ``None`` if it has none of its own. Never raises.

    This is the definition of coding; the vectorised paths must agree with it.
    """
    value = plain(value)
    if isinstance(column, Categories):
        cell = column.by_spelling.get(value)
        return column.by_spelling.get(spelled(value)) if cell is None else cell
    number = spelled(value)
    if number is None:
        return column.missing_cell
    if isinstance(number, str):
        return None
    return bisect.bisect_right(column.edges, as_float(number), 1, len(column.edges) - 1) - 1


def column_domain(spec: Any, where: str = "the column") -> ColumnDomain:
    """Return the cells that a list of categories or a ``Bins`` describes."""
    if isinstance(spec, Bins | Categories):
        return spec
    try:
        return Categories(spec)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The domain of {where} is not valid. {error}") from None


def column_position(names: tuple[Name, ...], name: Any) -> int:
    """Return the position of a column that is given by name or by position."""
    if isinstance(name, str) and name in names:
        return names.index(name)
    if isinstance(name, int | np.integer) and not isinstance(name, bool) and 0 <= name < len(names):
        return int(name)
    shown = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    raise ValueError(f"There is no column {name!r}. The columns are [{shown}].")


@dataclass(frozen=True)
class Domain:
    """The names and cells of a table's features, and the cells of its target."""

    names: tuple[Name, ...]
    columns: tuple[ColumnDomain, ...]
    target: ColumnDomain | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "columns", tuple(self.columns))
        if not 0 < len(self.names) <= MAX_COLUMNS:
            raise ValueError(f"A domain has 1 to {MAX_COLUMNS:,} columns, not {len(self.names):,}.")
        if len(self.names) != len(self.columns):
            raise ValueError("A domain needs one name for each column.")
        named = all(isinstance(name, str) for name in self.names)
        if not named and self.names != tuple(range(len(self.names))):
            raise ValueError("The columns must all be names, or else the positions 0, 1, 2, ...")
        if len(set(self.names)) != len(self.names):
            raise ValueError("The names of the columns must differ.")

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of cells of each feature."""
        return tuple(column.size for column in self.columns)

    @property
    def with_target(self) -> tuple[ColumnDomain, ...]:
        """The features, followed by the target if there is one."""
        return self.columns if self.target is None else (*self.columns, self.target)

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
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Domain":
        """Return the domain that ``to_json`` described."""
        try:
            target = None if record["target"] is None else _column_from_json(record["target"])
            columns = tuple(map(_column_from_json, record["columns"]))
            return cls(tuple(record["names"]), columns, target)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The stored domain is damaged: {error}") from None


def _column_to_json(column: ColumnDomain) -> dict[str, Any]:
    if isinstance(column, Bins):
        return {"edges": list(column.edges), "missing": column.missing}
    # JSON has no infinity.
    infinite = (math.inf, -math.inf)
    return {"categories": [{"float": str(v)} if v in infinite else v for v in column.values]}


def _column_from_json(record: Mapping[str, Any]) -> ColumnDomain:
    if "edges" in record:
        return Bins(record["edges"], missing=record["missing"])
    values = _listed(record["categories"], "The categories")
    return Categories([float(v["float"]) if isinstance(v, dict) else v for v in values])
