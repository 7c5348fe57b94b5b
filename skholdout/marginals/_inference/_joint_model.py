"""One distribution over whole rows, fitted to a release's tables, and drawing rows from it."""

from functools import cached_property

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._inference._mixture import Mixture
from skholdout.marginals._inference._point_estimates import TableEstimator
from skholdout.marginals._inference._slices import slice_tables
from skholdout.marginals._measure import Release, group_rows

MAX_LINKED_COLUMNS = 2_048
_CLASSES = 256
# More steps on pairs alone would stray from the distribution of greatest entropy.
_PAIR_STEPS, _MOMENTUM = 40, 0.8
_TRIPLE_STEPS, _TRIPLE_WORK = (30, 200), 2**25
_MOST_MODEL_CELLS, _MOST_OPTIONAL_CELLS = 1_024, 2**21
_POOLED_COLUMNS, _TABLES_AT_ONCE = range(41, 241), 1_024
_LEAST_ROWS_IN_A_SLICE = 10
_CANDIDATE_VALUES, _MOST_CANDIDATES_PER_ROW = 2**22, 32


class JointModel:
    """A mixture of the columns that share a measured table. Other columns are independent.

    ``columns`` lists the columns that the release says anything of, the target last. The mixture
    sees a very wide column's neighbouring cells merged, and they are told apart by their shares.
    """

    def __init__(
        self, release: Release, estimator: TableEstimator, with_triples: bool = True
    ) -> None:
        lattice = release.plan.lattice
        self.columns = lattice.levels[1][:, 0]
        self._shares: dict[int, Floats] = {}
        for _, rows in group_rows(lattice.sizes[lattice.levels[1]]):
            tables = estimator.tables(lattice.levels[1][rows]).T
            self._shares |= zip(self.columns[rows].tolist(), tables, strict=True)

        pairs, triples = (_informative_sets(release, length) for length in (2, 3))
        self._linked = np.unique(pairs)
        triples = triples[np.isin(triples, self._linked).all(axis=1) & with_triples]
        if len(self._linked) > MAX_LINKED_COLUMNS:
            raise ValueError(
                f"Synthetic rows can model at most {MAX_LINKED_COLUMNS:,} columns together, and "
                f"this summary relates {len(self._linked):,}. Fit again with fewer columns."
            )
        self._merged = [np.zeros(size, np.int64) for size in lattice.sizes]
        if not len(self._linked):
            return
        most = _most_cells_per_column(lattice.sizes[self._linked])
        for column in self._linked.tolist():
            self._merged[column] = _merge_neighbours(self._shares[column], most)

        levels = [self._linked[:, None], pairs, triples]
        least = _LEAST_ROWS_IN_A_SLICE / max(release.noisy_rows, 1)
        slices = slice_tables(estimator.tables, self._merged, levels, least)
        self._mixture = Mixture.near_independence(slices, _CLASSES).fitted(
            slices.pairs(), _PAIR_STEPS, _MOMENTUM
        )
        if len(triples):
            steps = int(np.clip(_TRIPLE_WORK // slices.shares.size, *_TRIPLE_STEPS))
            self._mixture = self._mixture.fitted(slices, steps, _MOMENTUM)

    def tables(self, sets: Ints) -> Floats | None:
        """Return the mixture's tables, if it has all the columns. None may have merged cells."""
        if not np.isin(sets, self._linked).all():
            return None
        places = np.searchsorted(self._linked, sets)
        parts = np.array_split(places, -(-len(sets) // _TABLES_AT_ONCE))
        tables = np.concatenate([self._mixture.tables(part) for part in parts], axis=-1)
        return tables / tables.sum(axis=tuple(range(sets.shape[1])))

    def draw(self, n: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the cells of ``n`` rows in random order, as one array for each of ``columns``."""
        drawn = {}
        if len(self._linked) and n:
            drawn = dict(zip(self._linked.tolist(), self._balanced_draw(n, rng), strict=True))
        return [
            _tell_apart(drawn.get(column, np.zeros(n, np.uint8)), self._merged[column], shares, rng)
            for column, shares in sorted(self._shares.items())
        ]

    def _balanced_draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw several times the rows, sort them, and keep evenly spaced ones.

        Independent rows would add more error to a small table than the noise of the release did.
        """
        spacing = _CANDIDATE_VALUES // (n * len(self._linked))
        spacing = min(max(spacing, 1), _MOST_CANDIDATES_PER_ROW)
        candidates = self._mixture.draw(n * spacing, rng)
        kept = np.arange(n)
        if spacing > 1:
            narrowest_last = np.argsort(-self._mixture.sizes, kind="stable")
            kept = np.lexsort(candidates[narrowest_last])[rng.integers(spacing) :: spacing]
        return candidates[:, rng.permutation(kept)]


class PooledEstimator(TableEstimator):
    """Reads the short tables of many binary columns from the joint model.

    Their triples are too noisy one by one, and the mixture pools them all.
    """

    def __init__(self, release: Release) -> None:
        super().__init__(release)
        sizes, self._first = release.plan.lattice.sizes, TableEstimator(release)
        is_binary = (sizes == 2).all() and len(sizes) in _POOLED_COLUMNS
        self.pools = bool(is_binary) and release.plan.degree >= 3

    @cached_property
    def joint_model(self) -> JointModel:
        return JointModel(self._release, self._first)

    def tables(self, sets: Ints) -> Floats:
        pooled = self.joint_model.tables(sets) if self.pools and 0 < sets.shape[1] <= 3 else None
        return self._first.tables(sets) if pooled is None else pooled


def _informative_sets(release: Release, length: int) -> Ints:
    """Return the sets of a length that the release measured, in whole or in their large cells.

    Triples, and pairs beyond the degree, are taken smallest first while they are affordable.
    """
    plan, sizes = release.plan, release.plan.lattice.sizes
    sets = np.zeros((0, length), np.int64)
    source = plan if release.refinement is None else release.refinement.plan
    if length < len(source.lattice.levels):
        sets = source.lattice.levels[length]
    features = (sets < plan.workload.n_features).sum(axis=1)
    kept = (sizes[sets] > 1).all(axis=1) & (features <= plan.degree + 1)
    sets, optional = sets[kept], (features[kept] > plan.degree) | (length > 2)
    cells = sizes[sets].prod(axis=1, dtype=float) * optional
    smallest_first = np.argsort(cells, kind="stable")
    return sets[smallest_first[np.cumsum(cells[smallest_first]) <= _MOST_OPTIONAL_CELLS]]


def _most_cells_per_column(sizes: Ints) -> int:
    caps = np.arange(8, _MOST_MODEL_CELLS // 2)
    fits = np.minimum(sizes[:, None], caps).sum(axis=0) <= _MOST_MODEL_CELLS
    return int(caps[fits].max(initial=caps[0]))


def _merge_neighbours(shares: Floats, most: int) -> Ints:
    """Return at most ``most`` runs of cells of about equal share. A large cell stays alone."""
    if len(shares) <= most:
        return np.arange(len(shares))
    # The square root leaves some runs for the others when one cell holds most rows.
    weights = np.sqrt(shares) + shares * np.sqrt(len(shares))
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.unique((middles * most).astype(int), return_inverse=True)[1]


def _tell_apart(runs: np.ndarray, merged: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Give each row a cell within its run, so that each cell gets about its share of the run."""
    if merged[-1] == len(merged) - 1:
        return runs
    order = np.lexsort((rng.random(len(runs)), runs))
    runs, counts = runs[order].astype(np.int64), np.bincount(runs, minlength=merged[-1] + 1)
    ranks = np.arange(len(runs)) - (np.cumsum(counts) - counts)[runs]
    stretches = np.cumsum(shares / np.bincount(merged, shares)[merged])
    found = np.searchsorted(
        stretches, runs + (ranks + rng.random(len(counts))[runs]) / counts[runs]
    )
    cells = np.empty(len(runs), np.int64)
    cells[order] = np.minimum(found, len(merged) - 1)
    return cells
