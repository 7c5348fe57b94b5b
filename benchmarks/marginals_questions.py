"""The coverage and width of intervals for sets and rates, and the time of a long query.

Run as ``python -m benchmarks.marginals_questions``, with the names of tables if you like.
"""

import itertools
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm

from benchmarks._harness import report
from benchmarks._marginals_data import coded_table
from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals import MarginalSummary, PrivateMarginalsTransformer

DATA = ("adult_discrete", "diamonds", "nltcs", "plants")
LONG_QUERIES = {"nltcs": (12, 16), "plants": (20,)}


def meets(X: np.ndarray, literals: dict[int, list[int]]) -> np.ndarray:
    met = np.ones(len(X), dtype=bool)
    for column, cells in literals.items():
        met &= np.isin(X[:, column], cells)
    return met


def worst_sets(error: np.ndarray) -> list[list[int]]:
    """Return cells of each axis whose product has a large sum, by improving one axis at a time."""
    masks = [
        np.arange(m) == c
        for m, c in zip(error.shape, np.unravel_index(error.argmax(), error.shape), strict=True)
    ]
    for axis in list(range(error.ndim)) * 3:
        others = [np.ones_like(mask) if a == axis else mask for a, mask in enumerate(masks)]
        sums = np.moveaxis(error[np.ix_(*others)], axis, 0).reshape(len(masks[axis]), -1).sum(1)
        masks[axis] = sums > 0
    return [np.flatnonzero(mask).tolist() for mask in masks]


def misses_of_picked_questions(
    summary: MarginalSummary, X: np.ndarray, column_sets: Iterable[Sequence[int]], level: float
) -> float:
    """Pick the sets and rates that the noise harms most, knowing both the release and the rows.

    Return the largest error of an interval's middle, over its half-width. Above 1 is a miss.
    """
    worst = 0.0
    for columns in column_sets:
        linear = summary.query_table(list(columns)).linear
        truth = np.zeros(linear.shape)
        np.add.at(truth, tuple(X[:, columns].T), 1 / len(X))
        for sign in (1, -1):
            picked = dict(zip(columns, worst_sets(sign * (linear - truth)), strict=True))
            rest = [{}] + [{c: picked[c] for c in columns if c != left} for left in columns]
            for given in rest:
                if not (among := meets(X, given)).any():
                    continue
                _, low, high = summary.query(picked, given=given, confidence_level=level)
                share = meets(X, picked)[among].mean()
                if low > 0 or high < 1:
                    # An interval that ends at 0 or 1 cannot miss on that side.
                    below = 0.0 if low == 0 else (low + high - 2 * share) / (high - low + 1e-300)
                    above = 0.0 if high == 1 else (2 * share - low - high) / (high - low + 1e-300)
                    worst = max(worst, below, above)
    return worst


class SingleQueryFigures(NamedTuple):
    """Each has an entry for a cell, a range and a rate."""

    coverage: np.ndarray
    coverage_of_half: np.ndarray
    width_ratio: np.ndarray
    standard_error_ratio: np.ndarray


def single_query_figures(
    summaries: Iterable[MarginalSummary], X: np.ndarray, columns: tuple[int, int]
) -> SingleQueryFigures:
    """Ask fixed questions of many releases. The ratios are to the linear estimate's real error."""
    cell = {c: [int(np.bincount(X[:, c]).argmax())] for c in columns}
    lower = {c: list(range(max(int(np.median(X[:, c])), 1))) for c in columns}
    given = {columns[0]: lower[columns[0]]}
    truth = [meets(X, cell).mean(), meets(X, lower).mean(), meets(X, lower)[meets(X, given)].mean()]
    answers = []
    for summary in summaries:
        asked = [
            summary.query(literals, given=among, simultaneous=False)
            for literals, among in ((cell, None), (lower, None), (lower, given))
        ]
        answers.append([(a.low, a.high, a.linear, a.standard_error) for a in asked])
    low, high, linear, error = np.transpose(answers, (2, 0, 1))
    deviation = np.sqrt(np.mean((linear - truth) ** 2, axis=0))
    off = np.abs(2 * np.array(truth) - low - high) / (high - low)
    return SingleQueryFigures(
        (off <= 1).mean(axis=0),
        (off <= 1 / 2).mean(axis=0),
        (high - low).mean(axis=0) / (2 * norm.ppf(0.975) * deviation),
        error.mean(axis=0) / deviation,
    )


def release(X: np.ndarray, sizes: Sequence[int], seed: int, **options: Any) -> MarginalSummary:
    domain = dict(enumerate(map(range, sizes)))
    options |= {"domain": domain, "handle_unknown": "error", "random_state": seed}
    return PrivateMarginalsTransformer(**options).fit(X).summary_


def coded_array(name: str) -> tuple[np.ndarray, list[int]]:
    frame, domain = coded_table(name)
    return frame.to_numpy(), [len(cells) for cells in domain.values()]


def some_sets(n_columns: int, length: int, count: int, seed: int) -> list[tuple[int, ...]]:
    sets = list(itertools.combinations(range(n_columns), length))
    return [sets[i] for i in np.random.default_rng(seed).permutation(len(sets))[:count]]


def intervals(name: str) -> None:
    X, sizes = coded_array(name)
    misses = []
    for seed in range(5):
        sets = some_sets(len(sizes), 2, 5, seed) + some_sets(len(sizes), 3, 2, seed)
        misses.append(misses_of_picked_questions(release(X, sizes, seed, order=3), X, sets, 0.95))
    report(f"{name}: worst picked question, error over half-width", max(misses), at_most=1)
    figures = single_query_figures((release(X, sizes, seed) for seed in range(100)), X, (2, 3))
    report(f"{name}: single queries, mean coverage in 100 releases", figures.coverage.mean())
    report(f"{name}: widest of them over the normal one", figures.width_ratio.max(), at_most=1.5)


def long_query(name: str, length: int) -> None:
    X = coded_array(name)[0][:, :20]
    start = time.process_time()
    summary = release(X, [2] * X.shape[1], 0, order=length)
    fitted = time.process_time()
    summary.query(dict.fromkeys(range(length), 0))
    ratio = (time.process_time() - fitted) / (fitted - start)
    report(
        f"{name}: a query of {length} columns over its fit of {fitted - start:.1f} s",
        ratio,
        at_most=1,
    )


def main() -> None:
    warnings.simplefilter("ignore", PrivacyLeakWarning)
    for name in sys.argv[1:] or ("adult_discrete", "nltcs"):
        intervals(name)
        for length in LONG_QUERIES.get(name, ()):
            long_query(name, length)


if __name__ == "__main__":
    main()
