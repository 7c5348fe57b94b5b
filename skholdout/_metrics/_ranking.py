"""ROC AUC and average precision."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import sub
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skholdout._intervals import Floats, Span, block_aucs, deal_blocks, mean_bounds
from skholdout._metrics._approximate import Bounds, Linearisation, unseen_rows_variance
from skholdout._metrics._metric import Interval, Metric, average_bounds
from skholdout._metrics._predictions import Classes, Predictions
from skholdout._rows import Indices


class _Contest(NamedTuple):
    """Positive rows, which should score above the negative rows."""

    scores: Floats
    positives: Indices
    negatives: Indices


@dataclass(frozen=True, eq=False)
class RocAuc(Metric):
    """The AUC of two classes, or its plain average over classes, pairs of classes or labels."""

    multi_class: str = "raise"

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        if classes is None:
            return y_ndim == 2
        return len(classes) == 2 or (len(classes) > 2 and self.multi_class in ("ovo", "ovr"))

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        contests = list(self._contests(seen))
        values, influence, floor = [], np.zeros(len(seen.y)), 0.0
        for scores, positives, negatives in contests:
            floor += unseen_rows_variance(min(len(positives), len(negatives)))
            if not (seen.weights[positives].any() and seen.weights[negatives].any()):
                continue
            up, down = (seen.weights[rows] for rows in (positives, negatives))
            beaten, beating = _placements(scores[positives], up, scores[negatives], down)
            values.append(float(np.average(beaten, weights=up)))
            influence[positives] += up * (beaten - values[-1]) / up.sum()
            influence[negatives] += down * (beating - values[-1]) / down.sum()
        return Linearisation(
            float(np.mean(values)) if values else 0.5,
            influence / max(len(values), 1),
            floor / len(contests) ** 2 * float(np.mean(seen.weights**2)),
            is_defined=bool(values),
        )

    def exact_interval(self, development: Predictions) -> Interval | None:
        if self._is_between_classes(development):
            return Interval("betting on blocks of rows from each class", self._all_pairs, True)
        return Interval("betting on blocks of rows, for each class", self._each_contest)

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        if self._is_between_classes(first):
            return Interval("betting on per-block differences", self._all_pairs, True)
        return Interval("betting on per-block differences, for each class", self._each_contest)

    def _is_between_classes(self, seen: Predictions) -> bool:
        return seen.y.ndim == 1 and (self.multi_class == "ovo" or len(seen.classes) == 2)

    def _contests(self, seen: Predictions) -> Iterator[_Contest]:
        scores = seen.output
        if self._is_between_classes(seen):
            members = _members(seen)
            for high, low in _pairs(len(members)):
                yield _Contest(scores[:, high], members[high], members[low])
            return
        for column, is_positive in enumerate(_indicators(seen).T):
            rows = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
            yield _Contest(scores[:, column], *rows)

    def _all_pairs(self, *models: Predictions) -> Bounds:
        members = _members(models[0])
        if not all(len(rows) for rows in members):
            return partial(mean_bounds, np.empty(0), _range_for(models))
        dealt, pairs = deal_blocks(members), _pairs(len(members))

        def blocks(scores: Floats) -> Floats:
            total = sum(block_aucs(scores[:, high], dealt[high], dealt[low]) for high, low in pairs)
            return np.asarray(total) / len(pairs)

        values = reduce(sub, [blocks(seen.output) for seen in models])
        return partial(mean_bounds, values, _range_for(models))

    def _each_contest(self, *models: Predictions) -> Bounds:
        samples = []
        for contests in zip(*map(self._contests, models), strict=True):
            _, *members = contests[0]
            if all(len(rows) for rows in members):
                dealt = deal_blocks(members)
                samples.append(reduce(sub, [block_aucs(each.scores, *dealt) for each in contests]))
            else:
                samples.append(np.empty(0))
        return partial(
            average_bounds, [partial(mean_bounds, s, _range_for(models)) for s in samples]
        )


@dataclass(frozen=True, eq=False)
class AveragePrecision(Metric):
    """The average precision of one of two classes."""

    pos_label: Any = 1

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        return classes is not None and len(classes) == 2

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        column = seen.classes.index(self.pos_label)
        is_positive = _indicators(seen)[:, column]
        ranks = np.unique(-seen.output[:, column], return_inverse=True)[1]
        found = np.bincount(ranks, seen.weights * is_positive)
        retrieved = np.maximum(np.bincount(ranks, seen.weights).cumsum(), np.finfo(float).tiny)
        if not found.any():
            return Linearisation(
                0.0, np.zeros(len(seen)), unseen_rows_variance(0), is_defined=False
            )
        precision = found.cumsum() / retrieved
        value = float(found @ precision / found.sum())
        # A row also changes the precision at every positive that ranks no higher.
        leverage = found / retrieved
        later, later_precision = (a[::-1].cumsum()[::-1] for a in (leverage, leverage * precision))
        pull = is_positive * (precision - value + later)[ranks] - later_precision[ranks]
        floor = unseen_rows_variance(found.sum()) * float(np.mean(seen.weights**2))
        return Linearisation(value, seen.weights * pull / found.sum(), floor)


def _placements(high: Floats, up: Floats, low: Floats, down: Floats) -> tuple[Floats, Floats]:
    """Return the share of negatives under each positive, and of positives over each negative."""
    levels, ranks = np.unique(np.concatenate([high, low]), return_inverse=True)
    high_ranks, low_ranks = ranks[: len(high)], ranks[len(high) :]

    def share_below(ranks: Indices, weights: Floats) -> Floats:
        mass = np.bincount(ranks, weights, minlength=len(levels)) / weights.sum()
        return mass.cumsum() - mass / 2

    return share_below(low_ranks, down)[high_ranks], 1 - share_below(high_ranks, up)[low_ranks]


def _range_for(models: tuple[Predictions, ...]) -> Span:
    return (0.0, 1.0) if len(models) == 1 else (-1.0, 1.0)


def _indicators(seen: Predictions) -> NDArray[np.bool_]:
    if seen.y.ndim == 2:
        return np.asarray(seen.y == 1)
    return seen.true_columns[:, None] == np.arange(len(seen.classes))


def _members(seen: Predictions) -> list[Indices]:
    return [np.flatnonzero(column) for column in _indicators(seen).T]


def _pairs(n_classes: int) -> list[tuple[int, int]]:
    return [(1, 0)] if n_classes == 2 else list(itertools.permutations(range(n_classes), 2))
