"""The frame of counts, means and quartiles that ``describe`` returns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._domain import Bins
from skholdout.marginals._inference import Selection
from skholdout.marginals._summary._frames import Coded, build_table, frame_kind
from skholdout.marginals._summary._numbers import Numbers
from skholdout.marginals._summary._queries import Estimate, column_names, nest, read_columns
from skholdout.marginals._summary._whole_table import WholeTable

_MOST_GROUPS = 10_000
_NAMES = ("column", "statistic", "value", "low", "high")


def describe(answers: WholeTable, columns: Any, by: Any, container: Any) -> Any:
    """Return a row for each column, group and statistic."""
    release = answers.release
    container, names = frame_kind(container, release.record.container), column_names(release)
    groups = [] if by is None else read_columns(release, by).tolist()
    given: Selection = dict.fromkeys(sorted(groups))
    shape = [release.plan.workload.sizes[group] for group in groups]
    if np.prod(shape, dtype=float) > _MOST_GROUPS:
        raise InvalidParameterError(f"`by` makes more than {_MOST_GROUPS:,} groups. Use fewer.")
    described = _columns(answers, columns, groups)
    places = np.indices(shape).reshape(len(shape), int(np.prod(shape)))
    keys, parts = [], []
    for column in described:
        statistics = dict(_statistics(answers, column, given))
        # The answers have their axes in the order of the table's columns.
        block = np.array(
            [
                [part[tuple(places[np.argsort(groups)])] for part in map(np.asarray, a)]
                for a in statistics.values()
            ]
        ).reshape(len(statistics), 3, -1)
        parts.append(block.transpose(2, 0, 1).reshape(-1, 3))
        keys += [(names[column], g, name) for g in range(places.shape[1]) for name in statistics]
    own_names, group_numbers, statistic_names = zip(*keys, strict=True)
    rows, labels, titles = np.arange(len(keys)), [], list(_NAMES)
    for group, cells in zip(groups, places, strict=True):
        domain, title = release.domain.with_target[group], names[group]
        shown = domain.labels if isinstance(domain, Bins) else domain.values
        labels.append(Coded(shown, cells[list(group_numbers)]))
        while title in titles:
            title = f"{title}_"
        titles.insert(len(labels), title)
    table = [Coded(own_names, rows), *labels, Coded(statistic_names, rows), *np.vstack(parts).T]
    return build_table(container, titles, table)


def _columns(answers: WholeTable, columns: Any, groups: Sequence[int]) -> list[int]:
    release, workload = answers.release, answers.release.plan.workload
    if columns is not None:
        several = [columns] if isinstance(columns, str | int) else list(columns)
        if not several:
            raise InvalidParameterError("`columns` is empty. Name at least one column.")
        return [int(read_columns(release, [name])[0]) for name in several]
    others = [column for column in workload.measured_columns if column not in groups]
    found = [c for c in others if workload.answers(np.sort([[c, *groups]]))[0]]
    if not found:
        raise InvalidParameterError(
            "No other column was released together with those of `by`. Fit again with a higher "
            "`order`, or add the pairs to `marginals`."
        )
    return found


def _statistics(
    answers: WholeTable, column: int, given: Selection
) -> Iterator[tuple[str, Estimate]]:
    release = answers.release
    if column in given:
        name = column_names(release)[column]
        raise InvalidParameterError(f"{name!r} cannot be grouped by itself. Use another column.")
    cells = release.domain.with_target[column]
    is_missing = np.arange(cells.size) == cells.missing_cell
    numbers = None
    if release.domain.scale(column) is not None and not getattr(cells, "dates", False):
        numbers = Numbers(answers, column, given)
    present, missing = (nest(release, {column: m}, given)[0] for m in (~is_missing, is_missing))
    yield "count", answers.count(present) if numbers is None else numbers.count()
    yield "missing", answers.count(missing)
    if numbers is not None:
        yield "mean", numbers.mean()
        for percent in (25, 50, 75):
            yield f"{percent}%", numbers.quantile(percent / 100)
