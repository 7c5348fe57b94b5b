"""The cells of one column: listed categories, or bins."""

import bisect
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skholdout._pickling import StablePickle
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._domain._dates import date_seconds, seconds_datetime64
from skholdout.marginals._domain._private_cells import PrivateCells
from skholdout.marginals._domain._values import (
    OTHER,
    Plain,
    as_float,
    duration_seconds,
    plain,
    spelled,
)

MAX_CELLS = 1_000_000
"""The most cells that one column may have."""
INFINITIES = (math.inf, -math.inf)


def ordered_list(items: Any, what: str) -> list[Any]:
    if isinstance(items, numbers.Integral):
        raise InvalidParameterError(
            f"{what} must be a list, not a number. For codes, use range({items})."
        )
    if isinstance(items, str | bytes | Mapping | Set) or not isinstance(items, Iterable):
        raise InvalidParameterError(f"{what} must be an ordered list, not {type(items).__name__}.")
    if not isinstance(items, Sized):
        raise InvalidParameterError(
            f"{what} must be a list, which can be read twice, not an iterator."
        )
    listed = list(itertools.islice(items, MAX_CELLS + 1))
    if len(listed) > MAX_CELLS:
        raise ValueError(f"{what} may have at most {MAX_CELLS:,} entries. Use coarser cells.")
    return listed


def _exact_text(edge: float) -> str:
    return repr(edge).removesuffix(".0")


def _rounded_texts(edges: tuple[float, ...]) -> list[str]:
    """Round fractions to six digits, or to as many more as keep the edges apart."""
    for digits in range(6, 18):
        rounded = [
            round(edge, 0) if abs(edge) >= 10**digits else float(f"{edge:.{digits}g}")
            for edge in edges
        ]
        if len(set(rounded)) == len(edges):
            break
    return list(map(_exact_text, rounded))


def _date_text(edge: float) -> str:
    return str(plain(seconds_datetime64(np.array(edge))[()]) if math.isfinite(edge) else edge)


def _bin_labels(inner: Sequence[str]) -> list[str]:
    """Name bins by their inner edges, since the outer bins hold whatever lies beyond theirs."""
    if not inner:
        return ["any"]
    between = (f"[{left}, {right})" for left, right in itertools.pairwise(inner))
    return [f"< {inner[0]}", *between, f">= {inner[-1]}"]


def _middle(left: float, right: float) -> float:
    finite = [edge for edge in (left, right) if math.isfinite(edge)]
    return sum((edge / len(finite) for edge in finite), 0.0)


@dataclass(frozen=True, init=False, repr=False)
class Bins(StablePickle):
    """The cells of a column of numbers or dates.

    A bin holds its left edge. The outer bins also hold all values beyond the outer edges, which
    bound means and synthetic values. Choose the edges without looking at the sensitive rows.

    Parameters
    ----------
    edges : sequence of float or of dates
        At least two, increasing. The first may be ``-inf`` and the last ``inf``. A date may also
        be text, such as ``"2024-01-31"``. Durations are numbers of seconds.
    missing : bool, default=False
        Whether to add a last cell for missing values and for anything that is not a number, or
        not a date. A fit adds one by itself if a noisy count shows that it is needed.

    Attributes
    ----------
    dates : bool
        Whether the edges are dates. `edges` then holds them as seconds since 1970, in UTC.

    See Also
    --------
    PrivateBins : Bins that are found from the rows, privately.

    Examples
    --------
    >>> from skholdout import Bins
    >>> Bins([17, 30, 90], missing=True).labels
    ('< 30', '>= 30', 'missing')
    >>> Bins(["2022-01-01", "2023-01-01", "2024-01-01", float("inf")]).labels
    ('< 2023-01-01', '[2023-01-01, 2024-01-01)', '>= 2024-01-01')
    """

    edges: tuple[float, ...]
    missing: bool
    dates: bool = False

    def __init__(self, edges: Iterable[Any], *, missing: bool = False) -> None:
        given = [plain(edge) for edge in ordered_list(edges, "The edges of Bins")]
        given = [e if (length := duration_seconds(e)) is None else length for e in given]
        dates = any(isinstance(edge, str) for edge in given)
        if dates:
            given = [edge if edge in INFINITIES else date_seconds(edge) for edge in given]
        if not all(isinstance(edge, int | float) for edge in given):
            raise InvalidParameterError(
                "The edges of Bins must all be numbers or all be dates, with none missing."
            )
        values = tuple(as_float(edge) for edge in given)
        if len(values) < 2:
            raise InvalidParameterError(
                "Bins needs at least two edges, as in Bins([0, 18, 65, 120])."
            )
        if any(left >= right for left, right in itertools.pairwise(values)):
            raise InvalidParameterError(
                "The edges of Bins must increase. Sort them and drop repeats."
            )
        if not isinstance(missing, bool | np.bool_):
            raise InvalidParameterError(f"missing must be True or False, not {missing!r}.")
        vars(self).update(edges=values, missing=bool(missing), dates=dates)

    def __getstate__(self) -> dict[str, Any]:
        # Without the cached labels, so that using a parameter does not change its hash.
        return {"edges": self.edges, "missing": self.missing, "dates": self.dates}

    def __repr__(self) -> str:
        edges = ", ".join(
            repr(_date_text(edge)) if self.dates and math.isfinite(edge) else _exact_text(edge)
            for edge in self.edges
        )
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
        """The middle of each bin, or the finite edge of an open one. The missing cell has none."""
        return tuple(itertools.starmap(_middle, itertools.pairwise(self.edges)))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The name of each cell."""
        return (*_bin_labels(self._edge_texts[1:-1]), *["missing"] * self.missing)

    @cached_property
    def _edge_texts(self) -> list[str]:
        return list(map(_date_text, self.edges)) if self.dates else _rounded_texts(self.edges)

    def cell(self, value: Any) -> int:
        """Return the position of the cell that holds a value, or that has this label.

        Parameters
        ----------
        value : float, date, str or None
            A number or date, one of ``labels``, a bin's edges as in ``"[60, 90]"``, or ``None``
            for the cell of missing values.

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
        for cell, (left, right) in enumerate(itertools.pairwise(self._edge_texts)):
            if isinstance(value, str) and value in (f"[{left}, {right})", f"[{left}, {right}]"):
                return cell
        kind = "date" if self.dates else "number"
        raise ValueError(f"{value!r} has no cell in {self!r}. Give a {kind} or one of its labels.")

    def _to_number(self, value: Any) -> float | None:
        """Return a value on the scale of `edges`.

        Parameters
        ----------
        value : object
            A number or date, or a text that spells one.

        Returns
        -------
        float or None
            ``None`` if the value is missing, or not of the kind that these bins hold.
        """
        return bin_number(plain(value), self.dates)

    def _from_numbers(self, numbers: ArrayLike) -> np.ndarray:
        """Return the values that lie at some points on the scale of `edges`.

        Parameters
        ----------
        numbers : array-like of float
            The points. nan is a missing value.

        Returns
        -------
        ndarray
            The same floats, or ``datetime64`` values if the edges are dates.
        """
        floats = np.asarray(numbers, float)
        return seconds_datetime64(floats) if self.dates else floats


@dataclass(frozen=True, init=False)
class Categories:
    """Listed values. ``None`` takes missing ones, and the rest too unless ``OTHER`` is listed."""

    values: tuple[Plain, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        given = ordered_list(values, "The categories")
        if not given:
            raise ValueError("The list of categories is empty. List at least one value.")
        if any(
            isinstance(v, list | tuple | Set | Mapping | np.ndarray | Bins | PrivateCells)
            for v in given
        ):
            raise InvalidParameterError(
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

    @property
    def other_cell(self) -> int | None:
        return self.listed.get(OTHER)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        labels = tuple("missing" if value is None else str(value) for value in self.values)
        return labels if len(set(labels)) == len(labels) else tuple(map(repr, self.values))

    def cell(self, value: Any) -> int:
        """Return the cell of a listed value."""
        cell = find_cell(self, value)
        if cell is None:
            shown = ", ".join(map(repr, self.values[:10])) + (", ..." if self.size > 10 else "")
            shared = OTHER if OTHER in self.listed else None
            is_shared = shared in self.listed and plain(value) is not None
            rest = f" All other values share the cell {shared!r}." * is_shared
            raise ValueError(f"{value!r} is not among the categories [{shown}].{rest}")
        return cell


ColumnDomain = Bins | Categories


def find_cell(column: ColumnDomain, value: Any) -> int | None:
    """Return the cell of one value, or ``None`` if it has none of its own. Never raises.

    This is the definition of discretising; the vectorised paths must agree with it.
    """
    value = plain(value)
    if isinstance(column, Categories):
        cell = column.by_spelling.get(value)
        return column.by_spelling.get(spelled(value)) if cell is None else cell
    number = bin_number(value, column.dates)
    if number is None:
        return column.missing_cell if spelled(value) is None else None
    return bisect.bisect_right(column.edges, number, 1, len(column.edges) - 1) - 1


def bin_number(value: Plain, dates: bool) -> float | None:
    """Return a value on the scale of bins of numbers or of dates, if it is one. Never raises."""
    number = spelled(value)
    if dates:
        return as_float(number) if number in INFINITIES else date_seconds(value)
    if isinstance(number, str):
        return duration_seconds(number)
    return None if number is None else as_float(number)


def with_missing_cell(cells: ColumnDomain) -> ColumnDomain:
    """Return the cells with one more, for missing values. They must have none."""
    if isinstance(cells, Categories):
        return Categories([*cells.values, None])
    return with_edges(cells, cells.edges, missing=True)


def with_edges(bins: Bins, edges: Iterable[float], missing: bool = False) -> Bins:
    """Return bins of the same kind with other edges, which for dates are in seconds."""
    other = Bins(list(edges), missing=bins.missing or missing)
    vars(other)["dates"] = bins.dates
    return other


def column_domain(spec: Any, where: str = "the column") -> ColumnDomain:
    """Return the cells that a list of categories or a ``Bins`` describes."""
    if isinstance(spec, Bins | Categories):
        return spec
    if isinstance(spec, PrivateCells) or (
        isinstance(spec, str) and spec in ("private", "observed")
    ):
        raise InvalidParameterError(
            f"The cells of {where} can be found only by a fit, from a table. Here, give "
            "categories or Bins of about the number that you expect."
        )
    if isinstance(spec, type) and issubclass(spec, PrivateCells):
        raise InvalidParameterError(f"For {where}, write {spec.__name__}() with its brackets.")
    if isinstance(spec, str):
        raise InvalidParameterError(
            f"The domain of {where} must be an ordered list, Bins, 'private' or 'observed', "
            f"not {spec!r}."
        )
    try:
        return Categories(spec)
    except (TypeError, ValueError) as error:
        raise InvalidParameterError(f"The domain of {where} is not valid. {error}") from None
