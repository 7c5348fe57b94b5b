"""Synthetic rows, as values in the user's kind of table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skholdout._validation import whole_number
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arrays import Floats
from skholdout.marginals._domain import OTHER, Bins, Categories, Profile, Scale, ValueType
from skholdout.marginals._inference import JointModel, levels_in_bins
from skholdout.marginals._measure import Release, group_rows
from skholdout.marginals._summary._frames import FRAMES, require_container
from skholdout.marginals._summary._queries import column_names
from skholdout.marginals._summary._typed_values import (
    Typed,
    typed_categories,
    typed_numbers,
    typed_table,
)

MAX_SAMPLE_VALUES = 2**29


def synthetic_rows(
    release: Release,
    model: Callable[[], JointModel],
    n: Any,
    random_state: Any,
    container: Any,
    other: Any = OTHER,
) -> Any:
    """Check the arguments, and only then fit the model and draw from it."""
    n = max(round(release.noisy_rows), 0) if n is None else whole_number("n", n, at_least=0)
    container = release.record.container if container is None else container
    require_container(container, (*FRAMES, "numpy"))
    if not isinstance(other, str | None):
        raise InvalidParameterError(f"other must be text or None, not {other!r}.")
    rng = _generator(random_state)
    columns = release.plan.lattice.levels[1][:, 0].tolist()
    if n * len(columns) > MAX_SAMPLE_VALUES:
        raise InvalidParameterError(
            f"{n:,} rows of {len(columns):,} columns are more than the limit of "
            f"{MAX_SAMPLE_VALUES:,} values. Draw several smaller samples."
        )
    domain, names = release.domain, column_names(release)
    drawn = [
        _without_impossible(cells, _possible_cells(release, number, column), rng)
        for number, (column, cells) in enumerate(zip(columns, model().draw(n, rng), strict=True), 1)
    ]
    own_cells = [domain.with_target[column] for column in columns]
    n_bins = {i: len(own.edges) - 1 for i, own in enumerate(own_cells) if isinstance(own, Bins)}
    levels, values = levels_in_bins(drawn, n_bins, rng), []
    for place, (column, own, cells) in enumerate(zip(columns, own_cells, drawn, strict=True)):
        profile, is_missing = domain.profile(column), cells == own.missing_cell
        if isinstance(own, Bins):
            typed = typed_numbers(_numbers(own, profile, cells, levels[place]), cells, own, profile)
        else:
            listed, fits = typed_categories(own, profile.type, other)
            typed, is_missing = listed[cells], is_missing | ~fits[cells]
            is_missing |= cells == (own.other_cell if other is None else None)
        values.append(Typed(typed, is_missing, _type_of(profile, bool(is_missing.any()))))
    return typed_table(container, [names[column] for column in columns], values)


def _type_of(profile: Profile, has_blanks: bool) -> ValueType:
    """Return the column's type, unless nothing is known of its values and it can hold no blank."""
    held = profile.type
    return replace(held, pandas=None) if has_blanks and not held.nullable else held


def _possible_cells(release: Release, number: int, column: int) -> np.ndarray:
    """Tell which cells the type can hold. One for blanks or rare values must clearly have rows."""
    cells, profile = release.domain.with_target[column], release.domain.profile(column)
    possible, held = np.ones(cells.size, bool), profile.type
    rest = [cells.missing_cell]
    if isinstance(cells, Categories):
        possible, rest = typed_categories(cells, held, OTHER)[1], [*rest, cells.other_cell]
    if cells.missing_cell is not None and not held.nullable:
        possible[cells.missing_cell] = False
    start, plan = release.plan.lattice.offsets[number], release.plan
    noise = np.sqrt(plan.residual_variance[number] + plan.residual_variance[0] / cells.size**2)
    for cell in (cell for cell in rest if cell is not None):
        was_seen = cell == cells.missing_cell and (profile.found or profile.missing_added)
        rows = release.noisy_rows / cells.size + release.residuals[start + cell]
        possible[cell] &= rows > (1.5 if was_seen else 3) * noise
    if not possible.any():
        possible[-1] = True
    return possible


def _without_impossible(cells: np.ndarray, possible: np.ndarray, rng: np.random.Generator) -> Any:
    """Give the rows in impossible cells those of other rows."""
    is_kept = possible[cells]
    others = cells[is_kept] if is_kept.any() else np.flatnonzero(possible)
    cells[~is_kept] = rng.choice(others, len(cells) - is_kept.sum())
    return cells


def _numbers(bins: Bins, profile: Profile, cells: np.ndarray, levels: Floats) -> Floats:
    """Return the values at some levels of their bins. An open bin is as wide as its neighbour."""
    edges = np.array(bins.edges)
    finite = edges[np.isfinite(edges)] if np.isfinite(edges).any() else np.zeros(1)
    widths = np.diff(finite) if len(finite) > 1 else np.ones(1)
    edges = np.nan_to_num(edges, neginf=finite[0] - widths[0], posinf=finite[-1] + widths[-1])
    if not profile.pieces:  # Rounding to the nearest then gives each whole number its share.
        edges -= {"integer": 0.5, "date": 43_200}.get(profile.type.kind, 0)
    scale, numbers = Scale(edges[:-1], edges[1:], bins, profile), np.full(len(cells), np.nan)
    for (cell,), rows in group_rows(cells[:, None]):
        if cell != bins.missing_cell:
            numbers[rows] = scale.within(cell, levels[rows])
    return numbers


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(list(random_state.bytes(16)))
    seed = None if random_state is None else whole_number("random_state", random_state, at_least=0)
    return np.random.default_rng(seed)
