"""Where a column's cells lie on the number line, and how values spread within each."""

from dataclasses import dataclass

import numpy as np

from skholdout.marginals._arrays import Floats
from skholdout.marginals._domain._cells import Bins, ColumnDomain
from skholdout.marginals._domain._profile import Profile
from skholdout.marginals._domain._values import OTHER, as_float, spelled


@dataclass(frozen=True, eq=False)
class Scale:
    """The least and the greatest value of each cell, once values are clipped to ``bounds``.

    Both are nan for the cell of missing values. Rare numbers may lie anywhere in the bounds.
    """

    lows: Floats
    highs: Floats
    cells: ColumnDomain
    profile: Profile

    @classmethod
    def of(cls, cells: ColumnDomain, profile: Profile) -> "Scale | None":
        """Return the scale of bins or of categories that are numbers, and otherwise ``None``."""
        if isinstance(cells, Bins):
            edges = np.array(cells.edges)
            if not len(finite := edges[np.isfinite(edges)]):
                return None
            edges = edges.clip(finite[0], finite[-1])
            lows, highs = edges[:-1], edges[1:].copy()
            # A table in parts is taken as nullable, and its later parts may hold fractions.
            if profile.type.kind == "integer" and not profile.type.nullable:
                highs[:-1] = np.maximum(np.ceil(highs[:-1]) - 1, lows[:-1])
            blank = [np.nan] * cells.missing
            return cls(np.r_[lows, blank], np.r_[highs, blank], cells, profile)
        values = [None if value == OTHER else spelled(value) for value in cells.values]
        if any(isinstance(value, str) for value in values) or set(values) == {None}:
            return None
        lows = np.array([np.nan if value is None else as_float(value) for value in values])
        if np.isinf(lows).any():
            return None
        highs = lows.copy()
        if (other := cells.other_cell) is not None:
            lows[other], highs[other] = np.nanmin(lows), np.nanmax(lows)
        return cls(lows, highs, cells, profile)

    @property
    def bounds(self) -> tuple[float, float]:
        return float(np.nanmin(self.lows)), float(np.nanmax(self.highs))

    @property
    def present(self) -> np.ndarray:
        """Which cells hold numbers."""
        return ~np.isnan(self.lows)

    @property
    def means(self) -> Floats:
        """A guess at the mean of each cell, which is 0 for missing values."""
        grid = (np.arange(200) + 0.5) / 200
        within = (self.within(cell, grid) for cell in np.flatnonzero(self.present).tolist())
        means = np.zeros(len(self.lows))
        means[self.present] = [(values / len(grid)).sum() for values in within]
        return means

    def within(self, cell: int, levels: Floats) -> Floats:
        """Return quantiles of one cell's values, by the histogram that found it, or else evenly."""
        low, high = self.lows[cell], self.highs[cell]
        pieces = np.array(self.profile.pieces).reshape(-1, 3)
        if isinstance(self.cells, Bins):
            pieces = pieces[np.searchsorted(self.cells.edges[1:-1], pieces[:, 0], "right") == cell]
        if not len(pieces):
            return (1 - levels) * low + levels * high
        lefts, rights, rows = pieces.T
        ends = np.cumsum(rows / rows.sum())
        piece = np.minimum(np.searchsorted(ends, levels, "right"), len(ends) - 1)
        part = np.clip(1 - (ends[piece] - levels) * rows.sum() / rows[piece], 0, 1)
        left, right, step = lefts[piece], rights[piece], self.profile.step
        # A gap holds neither of its ends, and a power of ten thins out toward its larger values.
        inset = np.minimum(step / 2, right / 2 - left / 2)
        values = (1 - part) * (left + inset) + part * (right - inset)
        with np.errstate(all="ignore"):
            ratio = (right - inset) / (left + inset)
            is_decade = np.isfinite(ratio) & (ratio > 0) & (np.maximum(ratio, 1 / ratio) > 5)
            # The outermost one is a tail, and falls as a Pareto law of index 2.
            ends_of_all = self.profile.pieces[0][0], self.profile.pieces[-1][1]
            is_tail = np.where(left > 0, right == ends_of_all[1], left == ends_of_all[0])
            is_tail &= len(self.profile.pieces) > 1
            near, outward = np.where(left > 0, left, right), np.where(left > 0, part, 1 - part)
            tail = near / np.sqrt(1 - outward * (1 - np.minimum(ratio, 1 / ratio) ** 2))
            values = np.where(
                is_decade, np.where(is_tail, tail, (left + inset) * ratio**part), values
            )
        return values.clip(low, high)
