"""Where a column's numbers lie, from noisy counts on a decimal grid that zooms in.

Nothing here sees a row. No guarantee rests on any of it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._domain._values import Plain


def _powers(most: int) -> Floats:
    powers = np.array([float(f"1e{exponent}") for exponent in range(-most, most + 1)])
    return np.r_[-powers[::-1], 0.0, powers]


POWERS_OF_TEN, ALL_POWERS_OF_TEN = _powers(30), _powers(307)
_EDGE_SHARE = 1 / 200
_FINEST_SHARE = 1 / 4000


@dataclass(frozen=True, eq=False)
class NoisyHistogram:
    """Noisy counts. For a histogram of values, only those that passed, with the ``values``."""

    counts: Ints
    deviation: float
    laplace: bool
    values: Sequence[Plain] = ()

    def clear(self, z: float) -> float:
        """Return a count that noise reaches about as seldom as ``z`` normal deviations."""
        return self.deviation * ((z * z / 2 + 1.5) / math.sqrt(2) if self.laplace else z)


class NumberLine:
    """Estimated rows at each of some points, and in the gap that follows each.

    The values are taken to be multiples of ``step``, unless that is 0.
    """

    def __init__(self, powers: Floats, by_power: NoisyHistogram, step: float = 0.0) -> None:
        """Start from the histogram on powers of ten, in which nearly all cells are empty."""
        self.points, self._noise, self._step = powers, by_power, step
        counts = by_power.counts[1:-1].astype(float)
        if step:  # Nothing lies between 0 and the step.
            counts[0::2][(powers != 0) & (abs(powers) < step / 1.001)] = 0
            counts[1:-1:2][~self._has_room(powers)] = 0
        kept = counts > by_power.clear(4.8 if len(powers) < 200 else 5.3)
        beside = np.convolve(kept, np.ones(5), "same") > 0
        counts[~(kept | (beside & (counts > by_power.clear(3))))] = 0
        self._at, self._after = counts[0::2], counts[1::2]
        around_zero = self._after[len(powers) // 2 - 1 : len(powers) // 2 + 1]
        beyond = max(by_power.counts[0], self._after[-1], *around_zero)
        self.is_off_scale = bool(beyond > by_power.clear(4.8))
        self._after[-1] = 0
        self.has_missing = bool(by_power.counts[-1] > by_power.clear(4))

    @property
    def n_rows(self) -> float:
        return float(self._at.sum() + self._after.sum())

    def finer_points(self, n_bins: int) -> Floats | None:
        """Return the points with every full gap cut at its next digit, if any is still too full."""
        left, right, rows = self.points[:-1], self.points[1:], self._after[:-1]
        full = rows > max(self._noise.clear(5), self.n_rows * _FINEST_SHARE)
        full &= (np.sign(left) == np.sign(right)) & self._has_room(self.points)
        # A gap next to an empty stretch may hold the end of the range, so it is cut sooner.
        mass = np.r_[0, self._at + self._after]
        is_outer = (mass[:-2] + self._at[:-1] == 0) | (mass[2:] == 0) | (self._after[1:] == 0)
        share = _equal_share(np.r_[self._at, self._after], n_bins) / 3
        limit = np.where(is_outer, min(share, _EDGE_SHARE * self.n_rows), share)
        if not (full & (rows > np.maximum(limit, self._noise.clear(6)))).any():
            return None
        cuts = [_next_digits(*gap) for gap in zip(left[full], right[full], strict=True)]
        return np.unique(np.concatenate([self.points, *cuts]))

    def refine(self, points: Floats, noisy: NoisyHistogram) -> None:
        """Share out the rows of each gap that was cut, by the histogram on the finer points."""
        counts, old = noisy.counts[1:-1], np.searchsorted(points, self.points)
        rows, has_room = np.zeros(len(counts)), self._has_room(points)
        rows[2 * old], rows[2 * old + 1] = self._at, self._after
        for gap in np.flatnonzero(np.diff(old) > 1):
            parts = slice(2 * old[gap] + 1, 2 * old[gap + 1])
            spread = 0 if has_room[old[gap]] else 1
            joins = self._after[gap - 1] > 0, self._after[gap + 1] > 0
            rows[parts] = _shared_out(
                self._after[gap], counts[parts].astype(float), noisy, spread, joins
            )
        self.points, self._at, self._after, self._noise = points, rows[0::2], rows[1::2], noisy

    def _has_room(self, points: Floats) -> np.ndarray:
        """Tell which gaps between some points can hold a value."""
        return np.diff(points) > self._step * 1.001

    def pieces(self) -> list[tuple[float, float, float]]:
        """Return the ends and the rows of each point and gap that has some, in order."""
        pieces = []
        for place in self._used().tolist():
            left, right = self.points[place : place + 2].tolist()
            pieces += [(left, left, self._at[place]), (left, right, self._after[place])]
        return [(left, right, round(float(n), 1)) for left, right, n in pieces if n >= 0.1]

    def few_values(self, most: int) -> list[tuple[float, float]] | None:
        """Return the values and their rows, if at most so many points hold nearly all rows."""
        elsewhere, used = self._after.sum(), self._at > 0
        tolerated = min(max(self._noise.clear(8), 0.005 * self.n_rows), 0.1 * self.n_rows)
        if not 0 < used.sum() <= most or elsewhere > tolerated:
            return None
        return list(zip(self.points[used].tolist(), self._at[used].tolist(), strict=True))

    def edges(self, n_bins: int) -> list[float]:
        """Return the edges of at most so many bins of about equal rows."""
        if not (pieces := self.pieces()):
            return []
        share = _equal_share(np.array([rows for *_, rows in pieces]), n_bins)
        lefts: list[float] = []
        rows: list[float] = []
        for place, (left, _, n) in enumerate(pieces):
            if not lefts or lefts[-1] < left:
                lefts.append(left)
                rows.append(n)
            elif self._step and pieces[place - 1][2] >= share:  # The gap after a common value.
                lefts.append(float(f"{left + self._step:.13g}"))
                rows.append(n)
            else:
                rows[-1] += n
        starts = _bin_starts(np.array(rows), n_bins)
        last = max(pieces[-1][1], lefts[-1])
        if last == lefts[starts[-1]]:  # The last bin is one value.
            after = self.points[np.searchsorted(self.points, last, "right")]
            last = last + self._step if self._step else after if last else 1.0
        edges = [*(lefts[start] for start in starts), float(last)]
        # A common value's bin ends at the next step, and not at the next value that was seen.
        for place, start in enumerate(starts[:-1]):
            is_alone = starts[place + 1] == start + 1 and rows[start] >= share
            step = self._step or float(edges[place] == 0)
            if (
                step
                and is_alone
                and [p[1] for p in pieces if p[0] == edges[place]] == [edges[place]]
            ):
                edges[place + 1] = min(edges[place + 1], float(f"{edges[place] + step:.13g}"))
        return sorted(set(edges))

    def _used(self) -> Ints:
        """Return the cells with rows, less far ones that may be mere noise."""
        used = np.flatnonzero((self._at + self._after)[:-1] > 0)
        if not len(used):
            return used
        rows = (self._at + self._after)[used]
        few = min(self._noise.clear(6), 0.025 * rows.sum())
        is_inner = (rows.cumsum() > few) & (rows[::-1].cumsum()[::-1] > few)
        sure = used[is_inner | (rows > self._noise.clear(3.5))]
        low, high = self.points[sure[0]], self.points[sure[-1] + 1]
        reach = high / 2 - low / 2
        return used[(self.points[used] >= low - reach) & (self.points[used + 1] <= high + reach)]


def _next_digits(left: float, right: float) -> list[float]:
    is_decade = abs(math.log10(right / left)) > 0.99
    cuts = np.linspace(left, right, 10 if is_decade else 11)[1:-1]
    return [float(f"{cut:.13g}") for cut in cuts]


def _shared_out(
    total: float, noisy_parts: Floats, noisy: NoisyHistogram, spread: int, joins: tuple[bool, bool]
) -> Floats:
    """Estimate a gap's parts, which are gaps and points in turn, from their noisy counts.

    Rows that no part clearly holds go to the gaps if ``spread`` is 0, and to the points if it is 1.
    They keep to one stretch, which reaches each side that ``joins`` a gap with rows.
    """
    rows = np.where(noisy_parts > noisy.clear(3.5), noisy_parts, 0.0)
    if spread:
        rows[0::2] = 0
    rest = total - rows.sum()
    gains = np.r_[0, np.cumsum(noisy_parts[spread::2] - noisy.clear(0.8))]
    stretches = np.where(np.tri(len(gains), dtype=bool), -np.inf, gains - gains[:, None])
    if joins[0]:
        stretches[1:] = -np.inf
    if joins[1]:
        stretches[:, :-1] = -np.inf
    start, stop = np.unravel_index(stretches.argmax(), stretches.shape)
    unclear = (start + np.flatnonzero(rows[spread::2][start:stop] == 0)) * 2 + spread
    # The unclear parts measure the rest again. The two readings are weighted by inverse variance.
    n_clear = int(np.count_nonzero(rows))
    precisions = 1 / (1 + n_clear), 1 / max(len(rows) - n_clear, 1)
    rest = np.average([rest, noisy_parts[rows == 0].sum()], weights=precisions)
    if len(unclear) and rest > noisy.clear(1.7) / math.sqrt(sum(precisions)):
        # The nearest non-negative counts that add up to the rest.
        ordered = np.sort(noisy_parts[unclear])[::-1]
        shift = ((ordered.cumsum() - rest) / np.arange(1, len(ordered) + 1)).max()
        # The rest may lie outside the stretch, and must not pile up in it.
        rows[unclear] = np.clip(noisy_parts[unclear] - max(shift, 0), 0, noisy.clear(3.5))
    if not n_clear and rows.sum() < total / 2:  # A thin tail, which must not be lost.
        shares = np.maximum(noisy_parts[spread::2], 1e-9)
        rows[spread::2] += (total - rows.sum()) * shares / shares.sum()
    return rows


def _equal_share(rows: Floats, n_bins: int) -> float:
    """Return the rows of a bin, once each cell that holds more has a bin to itself."""
    ordered = np.sort(rows)[::-1]
    left = (ordered.sum() - ordered.cumsum() + ordered)[:n_bins]
    return max(float((left / (n_bins - np.arange(len(left)))).min()), 0.0)


def _bin_starts(rows: Floats, n_bins: int) -> list[int]:
    """Return the cells at which bins start."""
    if len(rows) <= n_bins:
        return list(range(len(rows)))
    share = _equal_share(rows, n_bins)
    weights, is_large = np.minimum(rows, share), rows >= share
    quantile = (weights.cumsum() - weights / 2) // share
    is_start = (np.diff(quantile) > 0) | is_large[1:] | is_large[:-1]
    starts = [0, *(np.flatnonzero(is_start) + 1).tolist()]
    while len(starts) > n_bins:
        sizes = np.add.reduceat(rows, starts)
        del starts[int(np.argmin(sizes[1:] + sizes[:-1])) + 1]
    return starts
