"""Which marginals a release must answer, and how large that makes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skholdout._validation import whole_number
from skholdout.marginals._arrays import Ints
from skholdout.marginals._domain import Domain
from skholdout.marginals._measure._lattice import Lattice, distinct_rows
from skholdout.marginals._measure._polynomial import elementary_symmetric

MAX_ORDER = 64
MAX_RELEASE_CELLS = 2**26
MAX_RELEASE_SETS = 2**21


@dataclass(frozen=True)
class Workload:
    """All sets of at most ``order`` features, or else the ``named`` ones and their subsets.

    With a target, which is the last of ``sizes``, every set also comes with the target added.
    """

    sizes: tuple[int, ...]
    has_target: bool
    order: int
    named: tuple[tuple[int, ...], ...] | None = None

    @classmethod
    def of(cls, domain: Domain, order: Any, marginals: Any) -> "Workload":
        """Check the user's ``order`` and ``marginals`` against a domain."""
        order = whole_number("order", order)
        named = None if marginals is None else _named_sets(domain, marginals)
        order = min(order, len(domain.sizes)) if named is None else max(map(len, named))
        if order > MAX_ORDER:
            raise ValueError(f"A marginal may have at most {MAX_ORDER} columns, not {order}.")
        target = () if domain.target is None else (domain.target.size,)
        return cls((*domain.sizes, *target), bool(target), order, named)

    @property
    def n_features(self) -> int:
        return len(self.sizes) - self.has_target

    @property
    def measured_columns(self) -> Sequence[int]:
        """The positions of the columns that are in some marginal, with the target's last."""
        if self.named is None:
            return range(len(self.sizes))
        return sorted(set().union(*self.named, range(self.n_features, len(self.sizes))))

    def total(self, per_column: Iterable[int], most_features: int) -> int:
        """Sum, over sets of at most so many features, the product of their columns' values.

        A set within several named marginals is counted for each, which gives an upper bound.
        """
        values = list(per_column)
        groups = self.named or [range(self.n_features)]
        total = sum(
            sum(elementary_symmetric([values[column] for column in group], most_features))
            for group in groups
        )
        return total * (1 + values[-1]) if self.has_target else total

    def release_size(self, degree: int) -> tuple[int, int]:
        """Return the number of column sets at a degree, and of the cells in their tables."""
        return self.total([1] * len(self.sizes), degree), self.total(self.sizes, degree)

    def require_size(self, degree: int) -> None:
        """Refuse a release that is too large for memory."""
        sets, cells = self.release_size(degree)
        if sets > MAX_RELEASE_SETS or cells > MAX_RELEASE_CELLS:
            raise ValueError(
                f"The release is too large: at degree {degree} it has {sets:,} column sets with "
                f"{cells:,} cells, and the limits are {MAX_RELEASE_SETS:,} sets and "
                f"{MAX_RELEASE_CELLS:,} cells. Lower `degree` or `order`, use fewer columns, "
                "categories or bins, or name the `marginals` that you need."
            )

    def lattice(self, degree: int) -> Lattice:
        """List the sets that a release of this degree measures."""
        self.require_size(degree)
        levels = self.feature_sets(degree)
        if self.has_target:
            joint = [self.with_target(sets) for sets in levels]
            merged = (np.concatenate(pair) for pair in zip(levels[1:], joint, strict=False))
            levels = [levels[0], *(distinct_rows(sets)[0] for sets in merged), joint[-1]]
        return Lattice(np.array(self.sizes), levels)

    def feature_sets(self, longest: int) -> list[Ints]:
        """List the sets of 0, 1, ..., ``longest`` features, each level in sorted order."""
        levels = [np.zeros((1, 0), dtype=np.int64)]
        for length in range(1, longest + 1):
            if self.named is None:
                levels.append(_extend(levels[-1], self.n_features))
            else:
                subsets = {s for group in self.named for s in combinations(sorted(group), length)}
                levels.append(np.array(sorted(subsets), dtype=np.int64))
        return levels

    def with_target(self, sets: Ints) -> Ints:
        return np.column_stack([sets, np.full(len(sets), self.n_features)])

    def count_features(self, columns: Ints) -> int:
        """Return the number of features in one set of ascending columns."""
        return int((columns < self.n_features).sum())

    def answers(self, sets: Ints) -> NDArray[np.bool_]:
        """Tell which rows of distinct columns are in the workload."""
        if self.named is None:
            return (sets < self.n_features).sum(axis=1) <= self.order
        # One bit per named marginal says that it has the column. They all have the target.
        member = np.zeros((len(self.sizes), len(self.named)), dtype=bool)
        member[self.n_features :] = True
        for position, group in enumerate(self.named):
            member[list(group), position] = True
        distinct, places = distinct_rows(sets)
        common = np.bitwise_and.reduce(np.packbits(member, axis=1)[distinct], axis=1)
        return common.any(axis=1)[places]


def _extend(sets: Ints, n_columns: int) -> Ints:
    """Append to each set, in turn, every later column."""
    first = sets[:, -1] + 1 if sets.shape[1] else np.zeros(1, dtype=np.int64)
    counts = n_columns - first
    last = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    return np.column_stack([np.repeat(sets, counts, axis=0), last])


def _named_sets(domain: Domain, marginals: Any) -> tuple[tuple[int, ...], ...]:
    form = "`marginals` must be a non-empty list of tuples of columns, like [('a', 'b'), ('c',)]"
    if not isinstance(marginals, list | tuple | np.ndarray) or len(marginals) == 0:
        raise ValueError(f"{form}, not {marginals!r}.")
    named: dict[frozenset[int], tuple[int, ...]] = {}
    for group in marginals:
        if not isinstance(group, list | tuple | range | np.ndarray) or len(group) == 0:
            raise ValueError(f"{form}, but it holds {group!r}.")
        try:
            columns = tuple(domain.position(name) for name in group)
        except ValueError as error:
            if domain.target is None:
                raise
            raise ValueError(f"{error} The target joins every marginal, so leave it out.") from None
        if len(set(columns)) < len(columns):
            raise ValueError(f"The marginal {group!r} names a column twice.")
        if frozenset(columns) in named:
            raise ValueError(f"`marginals` lists the columns {group!r} twice. Remove one.")
        named[frozenset(columns)] = columns
    return tuple(named.values())
