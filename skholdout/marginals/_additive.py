"""A generalised additive model, learnt from a summary's synthetic rows. It is post-processing."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._data import CodedRows
from skholdout.marginals._domain import Bins, ColumnDomain, Domain, with_edges
from skholdout.marginals._inference import JointModel, levels_in_bins
from skholdout.marginals._summary import MarginalSummary

_ROWS, _MOST_VALUES, _STEPS = 20_000, 2**22, 80
_MOST_RAKED, _SWEEPS, _DAMPING = 500, 4, 0.2
_PARTS_OF_A_BIN, _MOST_SMOOTHED = 6, 256
# The prior: how large a term is, and how much of it is each cell's own rather than smooth.
_LOGIT_VARIANCE, _NUMBER_VARIANCE, _ROUGHNESS, _REACH = 0.04, 0.12, 0.12, 0.3
# Noise in the pairs disturbs the fit as well as that in the tables with the target.
_NOISE_WEIGHT = 3.0

Terms = dict[str, Any]
"""Plain state, which pickles hold. ``domain`` has the model's cells, which cut bins finer. For
each of ``columns``, ``tables`` has each cell's score for each output. A row's scores and the
``intercept`` add up to its logits, its prediction, or the log of that, as ``link`` says."""


class _Column(NamedTuple):
    """A column's cells in the model, each synthetic row's cell, and a root of the prior.

    ``released`` gives the summary's cell for each of the model's.
    """

    cells: ColumnDomain
    codes: Ints
    released: Ints
    basis: Any


class _Sample(NamedTuple):
    """Weighted rows, as one-hot cells and a target."""

    one_hot: Any
    y: Floats
    weights: Floats


def learn_terms(summary: MarginalSummary, classes: Ints | None) -> Terms:
    """Fit a classifier of some of the target's cells, or else a regressor."""
    release, rng = summary._release, np.random.default_rng(0)
    domain, model = release.domain, JointModel(release, summary._estimator, with_triples=False)
    *positions, target = model.columns.tolist()
    n_rows = int(np.clip(_MOST_VALUES // len(model.columns), 5_000, _ROWS))
    drawn = [cells.astype(np.intp) for cells in model.draw(n_rows, rng)]
    own = [domain.with_target[position] for position in (*positions, target)]
    n_bins = {i: len(cells.edges) - 1 for i, cells in enumerate(own) if isinstance(cells, Bins)}
    levels = levels_in_bins(drawn, n_bins, rng)
    columns = [_column(domain, p, drawn[i], levels.get(i)) for i, p in enumerate(positions)]

    if classes is None:
        scale = domain.scale(target)
        assert scale is not None
        values, is_known = scale.means[:, None], scale.present
        y = _numbers(domain, target, drawn[-1], levels.get(len(positions), rng.random(n_rows)))
        y, bounds = np.nan_to_num(y)[:, None], scale.bounds
    else:
        values = np.eye(own[-1].size)[:, classes]
        y, is_known, bounds = values[drawn[-1]], values.sum(axis=1) > 0, (0.0, 1.0)
    weights = _raked(summary, model.columns, drawn) * is_known[drawn[-1]] + 1e-12
    shifts = []
    for position, column, cells in zip(positions, columns, drawn, strict=False):
        released = summary._estimator.tables(np.array([[position, target]]))[..., 0] * is_known
        shifts.append((_shortfall(released, cells, drawn[-1], weights) @ values)[column.released])
    one_hot = _one_hot(columns)
    weights /= weights.sum()
    variance = _NUMBER_VARIANCE if classes is None else _LOGIT_VARIANCE
    penalty = 1 / (variance * _effective_rows(summary))
    y = y + _realisable(one_hot, weights, shifts, penalty)
    sample = _Sample(one_hot, y, weights)
    links = (
        ["identity", *["log"] * bool(bounds[0] >= 0 < y.max())] if classes is None else ["logit"]
    )
    fits = [(*_fit(columns, sample, link, penalty), link) for link in links]
    _, intercept, tables, link = min(fits, key=lambda fit: fit[0])
    finer = list(domain.columns)
    for position, column in zip(positions, columns, strict=True):
        finer[position] = column.cells
    return {
        "domain": Domain(domain.names, tuple(finer)).to_json(),
        "columns": positions,
        "tables": tables,
        "intercept": intercept,
        "link": link,
        "range": bounds,
    }


def scores(terms: Terms, blocks: Iterable[CodedRows]) -> Floats:
    """Add up each row's terms. A value with no cell adds 0, which is the mean of its term."""
    parts = []
    for block in blocks:
        total = np.tile(terms["intercept"], (block.codes.shape[1], 1))
        for position, table in zip(terms["columns"], terms["tables"], strict=True):
            own = table[block.codes[position]]
            own[block.strays.get(position, [])] = 0
            total += own
        parts.append(total)
    return np.concatenate(parts)


def _raked(summary: MarginalSummary, columns: Ints, drawn: list[Ints]) -> Floats:
    """Weight the rows to match the estimated pairs, which the mixture only comes near."""
    lattice, weights = summary._release.plan.lattice, np.full(len(drawn[0]), 1 / len(drawn[0]))
    pairs = lattice.levels[2][np.argsort(lattice.levels[2][:, 1], kind="stable")]
    pairs = pairs[::-1][:_MOST_RAKED]  # The target's come first: the fit makes up what they lack.
    margins = []
    for pair in pairs:
        first, second = (drawn[place] for place in np.searchsorted(columns, pair))
        table = summary._estimator.tables(pair[None]).ravel()
        margins.append((first * lattice.sizes[pair[1]] + second, table))
    cushion = 3 / len(weights)
    for cells, table in margins * _SWEEPS:
        weights *= ((table + cushion) / (np.bincount(cells, weights, len(table)) + cushion))[cells]
    return weights


def _shortfall(released: Floats, cells: Ints, targets: Ints, weights: Floats) -> Floats:
    """Return the target's shares within each cell in a released table, less those in the rows."""
    sums = np.bincount(cells * released.shape[1] + targets, weights, released.size)
    drawn = sums.reshape(released.shape) + 1e-9 * released
    return released / released.sum(axis=1, keepdims=True) - drawn / drawn.sum(axis=1, keepdims=True)


def _one_hot(columns: list[_Column]) -> Any:
    starts = np.cumsum([0, *(column.cells.size for column in columns)])
    places = np.column_stack([c.codes + start for c, start in zip(columns, starts, strict=False)])
    pointers, shape = np.arange(0, places.size + 1, len(columns)), (len(places), starts[-1])
    return sparse.csr_array((np.ones(places.size), places.ravel(), pointers), shape)


def _realisable(one_hot: Any, weights: Floats, shifts: list[Floats], penalty: float) -> Floats:
    """Return a change in each row's target that moves each cell's mean by about its shift.

    Columns that say the same thing have different noise, which no change could follow. So this is
    a ridge regression, which gives up on such directions.
    """
    shares, wanted = weights @ one_hot, np.vstack(shifts)
    ridge = _DAMPING * (shares + penalty / 2)

    def times(effects: Floats) -> Floats:
        return one_hot.T @ (weights * (one_hot @ effects)) + ridge * effects

    system = LinearOperator((len(shares),) * 2, times, dtype=float)
    scaling = sparse.diags_array(1 / (shares + ridge))
    effects = [cg(system, shares * own, rtol=1e-2, maxiter=30, M=scaling)[0] for own in wanted.T]
    return one_hot @ np.transpose(effects)


def _effective_rows(summary: MarginalSummary) -> float:
    """Return the size of a sample whose tables with the target would be about as uncertain."""
    plan, rows = summary._release.plan, max(summary._release.noisy_rows, 1.0)
    is_own = plan.lattice.levels[2][:, -1] == plan.workload.n_features
    cells = np.diff(plan.lattice.offsets)[plan.lattice.span(2)][is_own]
    noise = np.mean(plan.residual_variance[plan.lattice.span(2)][is_own] * cells)
    return float(rows**2 / (rows + _NOISE_WEIGHT * noise))


def _numbers(domain: Domain, position: int, cells: Ints, levels: Floats) -> Floats:
    scale, numbers = domain.scale(position), np.full(len(cells), np.nan)
    assert scale is not None
    for cell in np.flatnonzero(scale.present).tolist():
        numbers[cells == cell] = scale.within(cell, levels[cells == cell])
    return numbers


def _column(domain: Domain, position: int, cells: Ints, levels: Floats | None) -> _Column:
    own, scale = domain.columns[position], domain.scale(position)
    if scale is None or own.size > _MOST_SMOOTHED:
        return _Column(own, cells, np.arange(own.size), sparse.identity(own.size, format="csr"))
    coarse = np.arange(own.size)
    places = np.where(scale.lows == scale.highs, np.argsort(np.argsort(scale.lows)), np.nan)
    if isinstance(own, Bins) and levels is not None:
        numbers, n_bins = _numbers(domain, position, cells, levels), len(own.edges) - 1
        cuts = np.arange(1, _PARTS_OF_A_BIN) / _PARTS_OF_A_BIN
        edges = np.unique(np.r_[own.edges, *(scale.within(cell, cuts) for cell in range(n_bins))])
        if own.dates:
            edges = np.unique(np.round(edges))
        coarse = np.searchsorted(own.edges[1:-1], edges[:-1], "right")
        first, counts = np.searchsorted(coarse, coarse), np.bincount(coarse)[coarse]
        places = coarse + (np.arange(len(coarse)) - first + 0.5) / counts
        fine = np.searchsorted(edges[1:-1], numbers, "right")
        cells, own = np.where(np.isnan(numbers), len(coarse), fine), with_edges(own, edges)
        places, coarse = (
            np.r_[places, [np.nan] * own.missing],
            np.r_[coarse, np.full(int(own.missing), n_bins)],
        )
    # Neighbouring numbers have like scores (a Matern kernel), and each cell has some of its own.
    distance = abs(places[:, None] - places) / (_REACH * max(len(set(coarse)), 2)) * np.sqrt(3)
    smooth = np.where(np.isnan(distance), np.eye(len(places)), (1 + distance) * np.exp(-distance))
    variances, vectors = np.linalg.eigh(smooth + _ROUGHNESS * (coarse[:, None] == coarse))
    kept = variances > 1e-3
    return _Column(own, cells, coarse, vectors[:, kept] * np.sqrt(variances[kept]))


def _fit(
    columns: list[_Column], sample: _Sample, link: str, penalty: float
) -> tuple[float, Floats, list[Floats]]:
    """Return the squared error, the intercept, and each column's table, centred on 0.

    Each link is canonical, so the target enters only through its mean in each cell.
    """
    one_hot, y, weights = sample
    centre, unit = (0.0, 1.0) if link == "logit" else (weights @ y[:, 0], y.std() or 1.0)
    y, shares = (y - centre) / unit, weights @ one_hot
    cuts = np.cumsum([column.cells.size for column in columns])[:-1]

    def centred(tables: Floats) -> list[Floats]:
        pairs = zip(np.split(tables, cuts), np.split(shares, cuts), strict=True)
        return [table - own @ table for table, own in pairs]

    basis = sparse.block_diag([column.basis for column in columns], format="csr")
    # Scaling each coefficient by its curvature makes the search converge in few steps.
    steps = (basis.multiply(basis).T @ shares + 4 * penalty)[:, None] ** -0.5

    def evaluate(point: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the tables, and each row's score, log partition and mean."""
        tables = basis @ (point[1:] * steps)
        total = one_hot @ tables + (point[0] - shares @ tables)
        if link == "logit":
            top = total.max(axis=1, keepdims=True)
            odds = np.exp(total - top)
            sums = odds @ np.ones((odds.shape[1], 1))
            return tables, total, top + np.log(sums), odds / sums
        if link == "identity":
            return tables, total, total**2 / 2, total
        # Here too a score of 1 is, near the mean, one standard deviation of the target.
        ratio = centre / unit
        growth = np.expm1(np.minimum(total / ratio, 50)) * ratio
        return tables, total, (growth - total) * ratio, growth

    def loss(flat: Floats) -> tuple[float, Floats]:
        point = flat.reshape(-1, y.shape[1])
        (_, total, partition, mean), coefficients = evaluate(point), point[1:] * steps
        value = weights @ partition[:, 0] - (weights @ (y * total)).sum()
        slope = (mean - y) * weights[:, None]
        by_cell = one_hot.T @ slope - shares[:, None] * slope.sum(axis=0)
        gradient = np.vstack(
            [slope.sum(axis=0), (basis.T @ by_cell + penalty * coefficients) * steps]
        )
        return value + penalty * (coefficients**2).sum() / 2, gradient.ravel()

    start, options = np.zeros((basis.shape[1] + 1) * y.shape[1]), {"maxiter": _STEPS, "ftol": 1e-7}
    point = minimize(loss, start, method="L-BFGS-B", jac=True, options=options).x
    point = point.reshape(-1, y.shape[1])
    tables, *_, mean = evaluate(point)
    if link == "log":
        centre, unit = np.log(centre), unit / centre
    return (weights @ (mean - y) ** 2).sum(), centre + unit * point[0], centred(unit * tables)
