"""Rates of one class or several, and the bounds that each way of averaging them allows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from skholdout._intervals import (
    Floats,
    Span,
    binomial_bounds,
    class_average_bounds,
    deal_blocks,
    mean_bounds,
    ratio_difference_bounds,
)
from skholdout._metrics._approximate import Bounds, Linearisation, unseen_rows_variance
from skholdout._metrics._confusion import JACCARD, PRECISION, RECALL, Outcomes, Rate, outcomes_of
from skholdout._metrics._metric import (
    Interval,
    Metric,
    average_bounds,
    bound_mean,
    bound_ratio,
    independent_terms,
    signed_range,
    subtract_bounds,
)
from skholdout._metrics._predictions import Classes, Predictions

_GIVEN_DENOMINATOR = "exact binomial, given the denominator"
# With more classes, a union bound over them loses more than pairing the models gains.
_MOST_PAIRED_CLASSES = 10


@dataclass(frozen=True, eq=False)
class Counting(Metric):
    """A rate for one class, or pooled (micro) or averaged (macro, weighted) over several."""

    rate: Rate
    average: str
    labels: Classes | None = None
    zero_division: float = 0.0
    skip_absent: bool = False
    """Leave out classes that are predicted but never true, as balanced accuracy does."""

    pools_rows = True

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        if self.average == "binary":
            return classes is not None and len(classes) <= 2
        return classes is not None or y_ndim == 2

    def why_approximate(self, development: Sequence[Predictions]) -> str:
        return (
            "A weighted average takes its class weights from the holdout itself. For a guarantee, "
            "use average='macro' or 'micro'."
        )

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        table = self._outcomes(seen, classes)
        counts = table.by_class(seen.weights)
        support = counts[0] + counts[1]
        if self.average == "micro":
            counts = counts.sum(axis=1, keepdims=True)
        sizes = self.rate.denominator(counts)
        safe_sizes = np.where(sizes > 0, sizes, np.inf)
        rates = np.where(sizes > 0, counts[0] / safe_sizes, self.zero_division)
        shares = self._shares(seen, counts) * ~np.isnan(rates)
        rates = np.nan_to_num(rates)
        if shares.any():
            shares = shares / shares.sum()
            value = float(shares @ rates)
        else:
            value = self.zero_division
        slopes = np.array([1 - rates, -self.rate[0] * rates, -self.rate[1] * rates])
        slopes *= shares / safe_sizes
        if self.average == "weighted" and support.any():
            slopes[:2] += (rates - value) / support.sum()
        influence = seen.weights * table.by_row(np.broadcast_to(slopes, (3, len(support))))
        # An absent class drops out of the average here, but may count in another sample.
        stakes = shares if self.average == "weighted" else np.full(len(sizes), 1 / len(sizes))
        floors = stakes**2 * np.array([unseen_rows_variance(size) for size in sizes])
        floor = float(floors.sum() * np.mean(seen.weights**2))
        if math.isnan(value):
            # No denominator is positive. The interval is then [0, 1], and needs a score inside it.
            return Linearisation(0.0, np.zeros(len(seen)), floor, is_defined=False)
        return Linearisation(value, influence, floor)

    def exact_interval(self, development: Predictions) -> Interval | None:
        classes = development.sampling.classes or ()
        one_label = development.y.ndim == 1
        table = self._outcomes(development, classes)
        by_class = one_label and self.rate == RECALL
        follows_from_accuracy = self._follows_from_accuracy(development)
        if self.average == "weighted" and not (follows_from_accuracy or self._is_one_class(table)):
            return None
        if development.max_weight is not None:
            return Interval("betting on each row's counts", partial(self._betting, classes))
        if follows_from_accuracy:
            return Interval("exact binomial", self._from_accuracy, binomial=self.rate != JACCARD)
        if self._is_one_class(table):
            return Interval(_GIVEN_DENOMINATOR, partial(self._pooled, classes), by_class)
        if self.average == "micro":
            if one_label and self.rate in (RECALL, PRECISION):
                return Interval(_GIVEN_DENOMINATOR, partial(self._pooled, classes))
            return Interval("betting on each row's counts", partial(self._betting, classes))
        # Between two classes every error is shared, so a joint bound has nothing to gain.
        if not one_label or (table.n_classes == 2 and all(self.rate)):
            return Interval("exact binomial for each class", partial(self._each_class, classes))
        counts = table.by_class(development.weights)
        class_shares = np.maximum(counts[0] + counts[1], 1) / len(development.y)
        joint = partial(self._joint, classes, class_shares)
        return Interval("joint bound on the classes' rates", joint, by_class)

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        classes = first.sampling.classes or ()
        single, table = self.exact_interval(first), self._outcomes(first, classes)
        if single is None:
            return None
        gains = None
        if first.max_weight is None and self._follows_from_accuracy(first):
            gains = partial(self._gains, None)
        if single.given_class_counts:
            method = "paired differences within each class"
            gains = partial(self._gains, classes) if table.n_classes == 1 else None
            return Interval(method, partial(self._paired_recall, classes), True, gains=gains)
        is_joint = first.y.ndim == 1 and first.max_weight is None and self.average == "macro"
        if is_joint and table.n_classes > _MOST_PAIRED_CLASSES:
            return super().exact_difference(first, second)
        ratios = zip(self._ratios(classes, first), self._ratios(classes, second), strict=True)
        swaps = [own[1].sum() < other[1].sum() for own, other in ratios]
        prepare = partial(self._paired_betting, classes, swaps)
        return Interval("betting on per-row differences", prepare, gains=gains)

    def _is_one_class(self, table: Outcomes) -> bool:
        # Without labels, micro and weighted averages take in whatever classes the holdout has.
        return table.n_classes == 1 and bool(self.labels or self.average == "macro")

    def _follows_from_accuracy(self, seen: Predictions) -> bool:
        pooled = self.average == "micro" or (self.average == "weighted" and self.rate == RECALL)
        return pooled and self.labels is None and seen.y.ndim == 1

    def _outcomes(self, seen: Predictions, classes: Classes | None) -> Outcomes:
        # Only a macro average changes when a class that is almost never seen is added.
        return outcomes_of(seen, self.labels or (classes if self.average == "macro" else None))

    def _shares(self, seen: Predictions, counts: Floats) -> Floats:
        support = counts[0] + counts[1]
        if self.average == "weighted" and support.any():
            return support
        if self.labels is not None or seen.y.ndim != 1:
            return np.ones(len(support))
        return ((support if self.skip_absent else counts.sum(axis=0)) > 0).astype(float)

    def _counts(self, classes: Classes | None, seen: Predictions) -> Floats:
        return self._outcomes(seen, classes).by_class(np.ones(len(seen.y)))

    def _pooled(self, classes: Classes, seen: Predictions) -> Bounds:
        return partial(self.rate.bounds, self._counts(classes, seen).sum(axis=1))

    def _from_accuracy(self, seen: Predictions) -> Bounds:
        hits = round(self._counts(None, seen)[0].sum())

        def bounds(log_alpha: float) -> Span:
            low, high = binomial_bounds(hits, len(seen.y), log_alpha)
            return (low / (2 - low), high / (2 - high)) if self.rate == JACCARD else (low, high)

        return bounds

    def _ratios(self, classes: Classes, seen: Predictions) -> Iterator[tuple[Floats, Floats]]:
        """Yield each row's part and whole, from 0 to 1, in every ratio that is averaged."""
        table = self._outcomes(seen, classes)
        columns: Sequence[int | None] = range(table.n_classes)
        most = 1.0
        if self.average != "macro" and not self._is_one_class(table):
            columns, most = [None], table.n_classes if seen.y.ndim == 2 else sum(self.rate)
        for counts in map(table.row_counts, columns):
            yield counts[0] / most, self.rate.denominator(counts) / most

    def _betting(self, classes: Classes, seen: Predictions) -> Bounds:
        each = [bound_ratio(seen, *ratio) for ratio in self._ratios(classes, seen)]
        return partial(average_bounds, each)

    def _each_class(self, classes: Classes, seen: Predictions) -> Bounds:
        each = [partial(self.rate.bounds, counts) for counts in self._counts(classes, seen).T]
        return partial(average_bounds, each)

    def _joint(self, classes: Classes, class_shares: Floats, seen: Predictions) -> Bounds:
        hits, false_negatives, false_positives = self._counts(classes, seen)
        misses = false_negatives * bool(self.rate[0]) + false_positives * bool(self.rate[1])
        shared = all(self.rate)
        planned = class_shares * len(seen.y) * (0.6 if self.rate == JACCARD else 1)
        return partial(
            class_average_bounds,
            hits,
            misses,
            planned_sizes=planned if shared else hits + misses,
            halve_hits=self.rate == JACCARD,
            halve_misses=shared,
        )

    def _paired_betting(
        self, classes: Classes, swaps: list[bool], first: Predictions, second: Predictions
    ) -> Bounds:
        ratios = zip(self._ratios(classes, first), self._ratios(classes, second), strict=True)
        each = []
        for (own, other), swap in zip(ratios, swaps, strict=True):
            if self.rate == RECALL or (self._follows_from_accuracy(first) and self.rate != JACCARD):
                each.append(bound_mean(first, own[0] - other[0], (-1.0, 1.0), own[1]))
            else:
                terms = independent_terms(first, *(other + own if swap else own + other))
                each.append(partial(_ratio_difference, terms, -1 if swap else 1))
        return partial(average_bounds, each)

    def _gains(self, classes: Classes | None, first: Predictions, second: Predictions) -> Floats:
        hits = [self._outcomes(seen, classes).row_counts()[0] for seen in (first, second)]
        return hits[0] - hits[1]

    def _paired_recall(self, classes: Classes, first: Predictions, second: Predictions) -> Bounds:
        table, gains = self._outcomes(first, classes), self._gains(classes, first, second)
        if table.n_classes == 1:
            return self._paired_betting(classes, [False], first, second)
        if table.n_classes == 2:
            members = [np.flatnonzero(table.row_counts(k)[:2].any(axis=0)) for k in range(2)]
            blocks = np.empty(0)
            if all(map(len, members)):
                blocks = np.mean([gains[rows].mean(axis=2) for rows in deal_blocks(members)], 0)
            return partial(mean_bounds, blocks, (-1.0, 1.0))
        sizes = table.by_class(np.ones(len(gains)))[:2].sum(axis=0)

        def share_of(chosen: NDArray[np.bool_]) -> Bounds:
            count = table.by_class(chosen.astype(float))[:2].sum(axis=0)
            return partial(class_average_bounds, count, sizes - count, planned_sizes=sizes)

        return partial(subtract_bounds, share_of(gains > 0), share_of(gains < 0))


@dataclass(frozen=True, eq=False)
class AdjustedForChance(Counting):
    """Balanced accuracy, rescaled so that guessing scores 0."""

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        return classes is not None and len(classes) > 1

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        plain, n_classes = super().linearise(seen, classes), len(classes or set(seen.y.tolist()))
        slope = n_classes / max(n_classes - 1, 1)
        value, influence = 1 - slope * (1 - plain.value), slope * plain.influence
        return Linearisation(value, influence, slope**2 * plain.floor, is_defined=n_classes > 1)

    def exact_interval(self, development: Predictions) -> Interval | None:
        return _stretched(self._recall.exact_interval(development), development, about=1.0)

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        return _stretched(self._recall.exact_difference(first, second), first, about=0.0)

    @property
    def _recall(self) -> Counting:
        return Counting(**vars(self))


class Matthews(Metric):
    """The correlation between the true and the predicted class."""

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        return classes is not None

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        table, n_rows = outcomes_of(seen, None), len(seen.y)
        hits, false_negatives, false_positives = table.by_class(seen.weights) / n_rows
        true, given = hits + false_negatives, hits + false_positives
        # One row counts for more when few rows are, or are said to be, outside the largest class.
        few = math.sqrt(math.prod(max(n_rows * (1 - s.max()), 1) for s in (true, given)))
        floor = unseen_rows_variance(few) * float(np.mean(seen.weights**2))
        if min(np.count_nonzero(true), np.count_nonzero(given)) < 2:
            return Linearisation(0.0, np.zeros(n_rows), floor)
        true_variance, given_variance = 1 - true @ true, 1 - given @ given
        scale = math.sqrt(true_variance * given_variance)
        value = float(hits.sum() - true @ given) / scale
        by_truth = value * true / true_variance - given / scale
        by_prediction = value * given / given_variance - true / scale
        slopes = np.array([1 / scale + by_truth + by_prediction, by_truth, by_prediction])
        pull = table.by_row(slopes)
        centred = pull - np.average(pull, weights=seen.weights)
        return Linearisation(value, seen.weights * centred / n_rows, floor)


def _stretched(plain: Interval | None, seen: Predictions, *, about: float) -> Interval | None:
    if plain is None or plain.prepare is None or not seen.sampling.classes:
        return None
    prepare: Callable[..., Bounds] = plain.prepare
    slope = len(seen.sampling.classes) / (len(seen.sampling.classes) - 1)

    def stretch(bounds: Bounds, log_alpha: float) -> Span:
        low, high = bounds(log_alpha)
        return about + slope * (low - about), about + slope * (high - about)

    return replace(plain, prepare=lambda *seen: partial(stretch, prepare(*seen)))


def _ratio_difference(terms: Floats, sign: int, log_alpha: float) -> Span:
    return signed_range(ratio_difference_bounds(terms, log_alpha), sign)
