"""The cells of a table's columns, which are public."""

from skholdout.marginals._domain._cells import (
    MAX_CELLS,
    Bins,
    Categories,
    ColumnDomain,
    bin_number,
    column_domain,
    find_cell,
    with_edges,
)
from skholdout.marginals._domain._dates import (
    datetime64_seconds,
    seconds_datetime64,
    timedelta64_seconds,
)
from skholdout.marginals._domain._number_line import (
    ALL_POWERS_OF_TEN,
    POWERS_OF_TEN,
    NoisyHistogram,
    NumberLine,
)
from skholdout.marginals._domain._private_cells import (
    MAX_FOUND_BINS,
    PrivateBins,
    PrivateByType,
    PrivateCategories,
    PrivateCells,
)
from skholdout.marginals._domain._profile import Kind, Profile, ValueType
from skholdout.marginals._domain._scale import Scale
from skholdout.marginals._domain._table_domain import (
    MAX_COLUMNS,
    Domain,
    Name,
    column_position,
    labels_look_like_positions,
)
from skholdout.marginals._domain._values import OTHER, UNREADABLE, Plain, as_float, plain, spelled

__all__ = [
    "ALL_POWERS_OF_TEN",
    "MAX_CELLS",
    "MAX_COLUMNS",
    "MAX_FOUND_BINS",
    "OTHER",
    "POWERS_OF_TEN",
    "UNREADABLE",
    "Bins",
    "Categories",
    "ColumnDomain",
    "Domain",
    "Kind",
    "Name",
    "NoisyHistogram",
    "NumberLine",
    "Plain",
    "PrivateBins",
    "PrivateByType",
    "PrivateCategories",
    "PrivateCells",
    "Profile",
    "Scale",
    "ValueType",
    "as_float",
    "bin_number",
    "column_domain",
    "column_position",
    "datetime64_seconds",
    "find_cell",
    "labels_look_like_positions",
    "plain",
    "seconds_datetime64",
    "spelled",
    "timedelta64_seconds",
    "with_edges",
]
