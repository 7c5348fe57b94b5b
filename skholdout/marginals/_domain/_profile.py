"""What is public about a column beside its cells: its type, and where its numbers lie."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from skholdout.marginals._domain._cells import Bins, Categories, ColumnDomain
from skholdout.marginals._domain._values import OTHER, Plain

Kind = Literal[
    "boolean", "integer", "float", "date", "datetime", "duration", "text", "object", "unknown"
]


@dataclass(frozen=True)
class ValueType:
    """A column's type, in terms that pandas, polars and Arrow share.

    ``numpy`` names the width or the unit of time, and ``pandas`` the dtype, if it came from there.
    A categorical type has ``categories``, which may come from the rows: release only ``within``.
    Files of the first two formats have the kind "unknown".
    """

    kind: Kind = "unknown"
    nullable: bool = True
    numpy: str | None = None
    pandas: str | None = None
    zone: str | None = None
    categories: tuple[Plain, ...] | None = field(default=None, repr=False)
    ordered: bool = False

    @property
    def scale(self) -> Literal["number", "date", "category", "object"]:
        """How cells are sought. Of Python objects the type says nothing."""
        if self.kind in ("integer", "float", "duration"):
            return "number"
        if self.kind in ("date", "datetime"):
            return "date"
        return "object" if self.kind in ("object", "unknown") else "category"

    @property
    def is_period(self) -> bool:
        return (self.pandas or "").startswith("period")

    def within(self, cells: ColumnDomain) -> "ValueType":
        """Return the type with only those of its categories that have a cell."""
        if self.categories is None:
            return self
        if isinstance(cells, Bins):
            return ValueType("object")
        listed = [value for value in cells.values if value not in (None, OTHER)]
        if self.ordered:
            rank = {value: place for place, value in enumerate(self.categories)}
            listed.sort(key=lambda value: rank.get(value, len(rank)))
        return replace(self, categories=tuple(listed))

    def always_fits(self, cells: ColumnDomain) -> bool:
        """Tell whether every value of this type has one of the cells."""
        if cells.missing_cell is not None:
            return True
        if self.nullable:
            return False
        if isinstance(cells, Bins):
            return not cells.dates and self.kind in ("integer", "boolean")
        both = self.kind == "boolean" and {False, True} <= cells.by_spelling.keys()
        return both or cells.other_cell is not None


@dataclass(frozen=True)
class Profile:
    """A column's type, how it got its cells, and what the search for them saw.

    Nearly all values are multiples of ``step``, unless that is 0. Each of ``pieces`` is a left
    end, a right end and a noisy number of rows; equal ends are one common value. No guarantee
    rests on either.
    """

    type: ValueType = field(default_factory=ValueType)
    found: bool = False
    missing_added: bool = False
    step: float = 0.0
    pieces: tuple[tuple[float, float, float], ...] = ()

    def to_json(self) -> dict[str, Any]:
        record = asdict(self)
        if self.type.categories is not None:
            record["type"]["categories"] = values_to_json(self.type.categories)
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Profile":
        stored = ValueType(**record["type"])
        names = (stored.numpy, stored.pandas, stored.zone)
        if stored.kind not in get_args(Kind) or not all(isinstance(n, str | None) for n in names):
            raise ValueError("a column's type is unknown")
        if stored.numpy is not None and np.dtype(stored.numpy).kind not in "biufmM":
            raise ValueError("a column's type is unknown")
        if stored.categories is not None:
            listed = values_from_json(stored.categories)
            stored = replace(stored, categories=Categories(listed).values if listed else ())
        pieces = tuple((float(a), float(b), float(rows)) for a, b, rows in record["pieces"])
        step = float(record["step"])
        is_sound = all(-math.inf < a <= b < math.inf and 0 < n < math.inf for a, b, n in pieces)
        if not (is_sound and 0 <= step < math.inf):
            raise ValueError("a column's histogram is out of range")
        return cls(stored, bool(record["found"]), bool(record["missing_added"]), step, pieces)


def values_to_json(values: Any) -> list[Any]:
    # JSON has no infinity.
    return [{"float": str(v)} if v in (math.inf, -math.inf) else v for v in values]


def values_from_json(values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise ValueError("the cells are not a list")
    return [float(value["float"]) if isinstance(value, dict) else value for value in values]
