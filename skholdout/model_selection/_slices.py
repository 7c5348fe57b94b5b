"""Divide rows into the slices of a report."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from skholdout._rows import Indices, Rows, as_frame, copy_of, count_rows
from skholdout._validation import is_whole
from skholdout._withheld import run_withheld
from skholdout.exceptions import InvalidParameterError

MAX_SLICES = 100


class Slicing:
    """The slices that the development rows have. A row of any other belongs to none."""

    def __init__(self, by: Any, development: Rows) -> None:
        self._by = by
        self._columns = [] if callable(by) else list(by) if isinstance(by, list) else [by]
        if not callable(by) and not self._columns:
            raise InvalidParameterError("by is an empty list. Name a column, or leave it out.")
        groups = self._groups(development)
        if len(groups) > MAX_SLICES:
            raise InvalidParameterError(
                f"by makes {len(groups):,} slices, and a report takes at most {MAX_SLICES}. Pass a "
                "function that bins the values, such as lambda X: X['age'] // 10."
            )
        if callable(by):
            self._refuse_batch_statistics(development, groups)
        ordered = sorted(groups, key=lambda key: [_rank(value) for value in key])
        self._names = {key: self._name(key, str) for key in ordered}
        if len(set(self._names.values())) < len(ordered):
            self._names = {key: self._name(key, repr) for key in ordered}

    def __call__(self, rows: Rows) -> dict[str, Indices]:
        groups = self._groups(rows)
        return {name: np.array(groups.get(key, []), np.intp) for key, name in self._names.items()}

    def _groups(self, rows: Rows) -> dict[tuple[Any, ...], list[int]]:
        if self._columns:
            columns = [_column(rows.X, name) for name in self._columns]
        else:
            columns = [self._by(copy_of(rows.X))]
        groups = defaultdict(list)
        for row, key in enumerate(zip(*(_values(c, len(rows)) for c in columns), strict=True)):
            groups[key].append(row)
        return groups

    def _name(self, key: tuple[Any, ...], spell: Any) -> str:
        texts = ["missing" if value is None else spell(value) for value in key]
        pairs = zip(self._columns, texts, strict=False)
        return ", ".join(f"{column}={text}" for column, text in pairs) or texts[0]

    def _refuse_batch_statistics(
        self, development: Rows, groups: dict[tuple[Any, ...], list[int]]
    ) -> None:
        """A cut at a quantile moves within a slice, and one at a count moves among fewer rows."""
        numbers, slice_of = {key: i for i, key in enumerate(groups)}, np.empty(len(development))
        for key, members in groups.items():
            slice_of[members] = numbers[key]
        thinned = [np.arange(0, len(development), step) for step in (3, 31)]
        for rows in [*map(np.array, groups.values()), *thinned]:
            again = run_withheld(lambda: self._groups(development.take(rows)))  # noqa: B023
            if again is None or any(
                (slice_of[rows[members]] != numbers.get(key, -1)).any()
                for key, members in again.items()
            ):
                raise InvalidParameterError(
                    "The function given as by= puts a row in a slice that depends on the other "
                    "rows, as a median, pd.qcut or value_counts does. Work out the cut points or "
                    "the categories on the development rows, and use those in the function."
                )


def _column(X: Any, name: Any) -> Any:
    frame = as_frame(X)
    if frame is not None and name in frame.columns:
        return frame.get_column(name)
    width = X.shape[1] if len(getattr(X, "shape", ())) == 2 else 0
    if frame is None and is_whole(name) and -width <= name < width:
        return X.tocsr()[:, [name]].toarray()[:, 0] if sparse.issparse(X) else X[:, name]
    known = f"numbers below {width}" if frame is None else f"{frame.columns[:20]}"
    raise InvalidParameterError(
        f"by={name!r} is not a column of the sealed table, whose columns are {known}. Seal the "
        "column with the features (a pipeline can drop it), or pass a function of the rows."
    )


def _values(column: Any, n_rows: int) -> list[Any]:
    """Return hashable values, with None for every kind of missing one."""
    is_column = isinstance(column, list) or len(getattr(column, "shape", ())) == 1
    if not is_column or count_rows(column) != n_rows:
        raise InvalidParameterError("The function given as by= must return one value for each row.")
    values = column.to_list() if hasattr(column, "to_list") else list(np.asarray(column, object))
    return [None if type(v).__name__ in ("NAType", "NaTType") or v != v else v for v in values]


def _rank(value: Any) -> tuple[int, Any]:
    value = getattr(value, "left", value)  # a pandas interval
    if isinstance(value, int | float):
        return 0, value
    return (2, "") if value is None else (1, str(value))
