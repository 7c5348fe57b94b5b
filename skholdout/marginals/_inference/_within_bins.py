"""Where in its bin each synthetic value lies, in view of the rest of its row.

Binned columns are taken to be coarse views of normal scores that depend linearly on the other
columns: a Gaussian copula, fitted by stochastic expectation-maximisation.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from skholdout.marginals._arrays import Floats

_ROUNDS, _RIDGE = 5, 1e-3
_MOST_PREDICTORS, _MOST_VALUES, _MOST_CELLS_EACH = 256, 2**25, 32


def levels_in_bins(
    cells: Sequence[np.ndarray], n_bins: dict[int, int], rng: np.random.Generator
) -> dict[int, Floats]:
    """Return, for each binned column, numbers that are spread evenly from 0 to 1 within each bin.

    ``n_bins`` gives those columns' numbers of bins. A later cell is for missing values.
    """
    n_rows = len(cells[0])
    levels = {column: _even(cells[column], rng.random(n_rows), rng) for column in n_bins}
    room = min(_MOST_PREDICTORS, _MOST_VALUES // max(n_rows, 1), n_rows // 20)
    if not n_bins or len(n_bins) > room or len(cells) == 1:
        return levels
    ends = {column: _shares_around(cells[column], size) for column, size in n_bins.items()}
    predictors = [ndtri(a + levels[column] * (b - a)) for column, (a, b) in ends.items()]
    for column, own in enumerate(cells):
        size = int(own.max())
        if column not in n_bins and size < min(_MOST_CELLS_EACH, room - len(predictors)):
            predictors += [(own == cell) - np.mean(own == cell) for cell in range(size)]
    scores = np.array(predictors)
    moments = scores @ scores.T / n_rows
    for _ in range(_ROUNDS):
        for place, (column, (below, above)) in enumerate(ends.items()):
            precision = np.linalg.solve(
                moments + _RIDGE * np.eye(len(scores)), np.eye(len(scores))[place]
            )
            mean, spread = (
                scores[place] - precision @ scores / precision[place],
                precision[place] ** -0.5,
            )
            low, high = (ndtri(end) for end in (below, above))
            a, b = ndtr((low - mean) / spread), ndtr((high - mean) / spread)
            drawn = mean + spread * ndtri(
                np.clip(a + rng.random(n_rows) * (b - a), 1e-12, 1 - 1e-12)
            )
            levels[column] = _even(cells[column], drawn, rng)
            scores[place] = ndtri(below + levels[column] * (above - below))
            moments[place] = moments[:, place] = scores @ scores[place] / n_rows
    return levels


def _shares_around(cells: np.ndarray, n_bins: int) -> tuple[Floats, Floats]:
    """Return the shares below each row's bin, and up to its end. A blank may be anywhere."""
    counts = np.bincount(cells, minlength=n_bins + 1)[:n_bins] + 1e-9
    ends = np.r_[0, np.cumsum(counts) / counts.sum()].clip(1e-9, 1 - 1e-9)
    return np.r_[ends[:-1], ends[0]][cells], np.r_[ends[1:], ends[-1]][cells]


def _even(cells: np.ndarray, scores: Floats, rng: np.random.Generator) -> Floats:
    """Spread each cell's rows evenly from 0 to 1, in the order of their scores."""
    order = np.argsort(scores)
    order = order[np.argsort(cells[order], kind="stable")]
    counts, levels = np.bincount(cells, minlength=1), np.empty(len(cells))
    ranks = np.arange(len(cells)) - (np.cumsum(counts) - counts)[cells[order]]
    levels[order] = (ranks + rng.random(len(cells))) / counts[cells[order]]
    return levels
