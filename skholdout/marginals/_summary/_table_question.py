"""A labelled table of shares, counts or rates."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._domain import Bins
from skholdout.marginals._inference import Selection
from skholdout.marginals._measure import Release
from skholdout.marginals._summary._answers import MAX_TABLE_CELLS
from skholdout.marginals._summary._frames import Coded, build_table, frame_kind
from skholdout.marginals._summary._queries import (
    column_names,
    nest,
    read_columns,
    read_selection,
    require_answerable,
)
from skholdout.marginals._summary._whole_table import WholeTable

_RESULTS = ("value", "low", "high")


class TableQuestion:
    """Each cell of ``columns``, among the rows that meet literals or in each cell of others."""

    def __init__(self, release: Release, columns: Any, given: Any) -> None:
        self._release, self._shown = release, read_columns(release, columns).tolist()
        event = dict.fromkeys(self._shown)
        self._given: Selection = {}
        if isinstance(given, Mapping):
            self._given = read_selection(release, given, "`given`") if given else {}
        elif given is not None:
            self._given = dict.fromkeys(read_columns(release, given).tolist())
            self._shown = [*self._given, *self._shown]
            require_answerable(release, np.sort(self._shown)[None])
        self.inner, self._outer = nest(release, event, self._given)
        cells = prod(release.plan.workload.sizes[column] for column in self._shown)
        if cells > MAX_TABLE_CELLS:
            raise InvalidParameterError(
                f"The frame would have {cells:,} rows, and the limit is {MAX_TABLE_CELLS:,}. Ask "
                "for fewer columns."
            )

    def frame(self, answers: WholeTable, counts: bool, container: Any) -> Any:
        """Return one row for each cell that ``given`` allows, with the last column the fastest."""
        container = frame_kind(container, self._release.record.container)
        if counts:
            answer = answers.count(self.inner)
        else:
            inner = self.inner
            answer = answers.rate(inner, self._outer) if self._given else answers.share(inner)

        domains = [self._release.domain.with_target[column] for column in self._shown]
        allowed = [
            np.arange(domain.size) if (mask := self._outer[column]) is None else mask.nonzero()[0]
            for column, domain in zip(self._shown, domains, strict=True)
        ]
        cells = [grid.ravel() for grid in np.meshgrid(*allowed, indexing="ij")]
        ascending = tuple(cells[axis] for axis in np.argsort(self._shown))
        labels = [
            Coded(domain.labels if isinstance(domain, Bins) else domain.values, own)
            for domain, own in zip(domains, cells, strict=True)
        ]
        names = [column_names(self._release)[column] for column in self._shown]
        for place, name in enumerate(names):
            while names[place] in (*_RESULTS, *names[:place]):
                names[place] = name = f"{name}_"
        results = [part[ascending] for part in answer]
        return build_table(container, [*names, *_RESULTS], [*labels, *results])
