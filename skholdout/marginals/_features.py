"""Turning rows into features, by looking up each row's cell in each marginal."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._data import CodedRows
from skholdout.marginals._domain import Bins, Categories, Domain
from skholdout.marginals._inference import TINY
from skholdout.marginals._measure import MAX_RELEASE_CELLS, MAX_RELEASE_SETS, Workload, group_rows
from skholdout.marginals._summary import MAX_TABLE_CELLS, MarginalSummary, batches

MAX_OUTPUT_VALUES = 2**29
_LOOKUPS_PER_STEP = 2**15

Lookups = dict[str, Any]
"""Plain arrays, which pickles hold. ``runs`` has marginals of one shape: their places in the
output, their ascending columns, and their values as ``[output column, set, cell]``. ``prior`` has
the values for a row with no cell."""


def require_transformable(workload: Workload, domain: Domain, n_rows: int = 0) -> None:
    """Refuse features whose tables, or whose output for so many rows, would be too large."""
    sizes, target = workload.sizes, workload.sizes[-1] if workload.has_target else 1
    if workload.named is None:
        sets, cells = workload.release_size(workload.order)
        marginals = sets // (1 + workload.has_target) - 1
        largest = target * prod(sorted(domain.sizes, reverse=True)[: workload.order])
    else:
        each = [target * prod(sizes[column] for column in group) for group in workload.named]
        marginals, cells, largest = len(each), sum(each), max(each)
    if marginals > MAX_RELEASE_SETS or cells > MAX_RELEASE_CELLS or largest > MAX_TABLE_CELLS:
        raise ValueError(
            f"There are too many features: {marginals:,} marginals with {cells:,} cells, "
            f"{largest:,} in the largest. The limits are {MAX_RELEASE_SETS:,}, "
            f"{MAX_RELEASE_CELLS:,} and {MAX_TABLE_CELLS:,}. Lower `order`, or name the "
            "`marginals` that you need."
        )
    columns = marginals * len(_suffixes(domain))
    if n_rows * columns > MAX_OUTPUT_VALUES:
        raise ValueError(
            f"The output would have {columns:,} columns and more than {MAX_OUTPUT_VALUES:,} "
            "values. Call `fit`, and then `transform` fewer rows at a time. Or lower `order`, or "
            "name the `marginals`."
        )


def feature_names(summary: MarginalSummary, inputs: Sequence[str]) -> list[str]:
    """Return the names of the output columns."""
    workload, domain = summary._release.plan.workload, summary._release.domain
    require_transformable(workload, domain)
    marginals: Iterable[Sequence[int]] = workload.named or (
        columns for _, sets in _marginals(workload) for columns in sets.tolist()
    )
    suffixes = _suffixes(domain)
    names = [
        " & ".join(inputs[column] for column in columns) + suffix
        for columns in marginals
        for suffix in suffixes
    ]
    if len(set(names)) == len(names):
        return names
    return [f"{name} #{position}" for position, name in enumerate(names)]  # A name has " & ".


def lookup_tables(summary: MarginalSummary) -> Lookups:
    """Return each cell's frequency, or the target's mean in it."""
    release = summary._release
    workload, domain = release.plan.workload, release.domain
    require_transformable(workload, domain)
    width, runs = len(_suffixes(domain)), []
    for places, sets in _marginals(workload):
        for shape, same in group_rows(release.plan.lattice.sizes[sets]):
            for rows in batches(same, prod(shape)):
                values = _values(summary, sets[rows]).reshape(prod(shape), width, len(rows))
                runs.append((places[rows], sets[rows], values.transpose(1, 2, 0).copy()))
    no_columns = np.zeros((1, 0), np.int64)
    prior = np.zeros(1) if domain.target is None else _values(summary, no_columns).ravel()
    return {"runs": runs, "prior": prior}


def look_up(lookups: Lookups, sizes: Ints, blocks: Iterable[CodedRows], n_rows: int) -> Floats:
    """Return the features of rows, which are given as blocks of cells."""
    prior, n_marginals = lookups["prior"], sum(len(run[0]) for run in lookups["runs"])
    output, start = np.empty((n_marginals, len(prior), n_rows)), 0
    for block in blocks:
        codes, rows = block.codes.astype(np.intp), slice(start, start + block.codes.shape[1])
        step = max(1, _LOOKUPS_PER_STEP // max(codes.shape[1], 1))
        is_stray = np.zeros(codes.shape if block.strays else (0, 0), bool)
        for position, mask in block.strays.items():
            is_stray[position] = mask
        for places, sets, tables in lookups["runs"]:
            for first in range(0, len(sets), step):
                some = slice(first, first + step)
                cells = _cells(sets[some], codes, sizes)
                for column, table in enumerate(tables):
                    values = table[some].take(cells)
                    if block.strays:
                        values[is_stray[sets[some]].any(axis=1)] = prior[column]
                    output[places[some], column, rows] = values
        start = rows.stop
    return output.reshape(n_marginals * len(prior), n_rows).T


def _cells(sets: Ints, codes: Ints, sizes: Ints) -> Ints:
    """Return each row's position in each set's table, with the tables end to end."""
    cells = codes[sets[:, 0]]
    if len(sets) > 1:
        cells += np.arange(len(sets))[:, None] * sizes[sets[0, 0]]
    for columns in sets.T[1:]:
        cells *= sizes[columns[0]]
        cells += codes[columns]
    return cells


def _marginals(workload: Workload) -> Iterator[tuple[Ints, Ints]]:
    """Yield, for each length, the marginals' places in the output and their ascending columns."""
    if (named := workload.named) is None:
        start = 0
        for sets in workload.feature_sets(workload.order)[1:]:
            yield np.arange(start, start := start + len(sets)), sets
    else:
        for _, rows in group_rows(np.array([[len(columns)] for columns in named])):
            yield rows, np.sort([named[row] for row in rows])


def _values(summary: MarginalSummary, sets: Ints) -> Floats:
    release = summary._release
    target = release.domain.target
    if target is None:
        return summary._answers(0.95).tables(sets).value
    joint = np.maximum(summary._estimator.tables(release.plan.workload.with_target(sets)), TINY)
    joint = joint[..., : _n_classes(release.domain), :]
    shares = joint / joint.sum(axis=-2, keepdims=True)
    if isinstance(target, Bins):
        return np.array(target.midpoints) @ shares
    return shares if shares.shape[-2] > 2 else shares[..., -1, :]


def _n_classes(domain: Domain) -> int:
    """Count the target's cells, less those for blanks and rare values that the fit gave it."""
    target, profile = domain.with_target[-1], domain.profile(len(domain.names))
    is_unlisted = isinstance(target, Bins) or profile.found or profile.missing_added
    n_cells = target.size - (is_unlisted and target.missing_cell is not None)
    has_rest = profile.found and isinstance(target, Categories) and target.other_cell is not None
    return max(n_cells - (has_rest and n_cells > 2), 1)


def _suffixes(domain: Domain) -> list[str]:
    """Return what tells a marginal's output columns apart."""
    target = domain.target
    if target is None or isinstance(target, Bins) or _n_classes(domain) <= 2:
        return [""]
    return [f"_{label}" for label in target.labels[: _n_classes(domain)]]
