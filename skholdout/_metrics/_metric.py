"""What every metric provides. Greater is always better. See docs/proofs/metrics.md."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from operator import sub

import numpy as np
from numpy.typing import ArrayLike

from skholdout._intervals import Floats, Span, ratio_bounds, shuffled, sign_test_passes
from skholdout._metrics._approximate import (
    Bounds,
    Linearisation,
    approximate_bounds,
    drift_tolerance,
    effective_rows,
    independent_units,
    sampling_tolerance,
    standard_error,
)
from skholdout._metrics._predictions import Classes, Need, Predictions

UNBOUNDED: Span = (-math.inf, math.inf)

# Fewer rows than this say nothing of how large an unbounded loss may be.
_FEWEST_ROWS_TO_CHECK = 5


@dataclass(frozen=True)
class Interval:
    """A way to bound one model's score, or the first of two minus the second.

    It is chosen from development rows alone.
    """

    method: str
    prepare: Callable[..., Bounds] | None = None
    """Takes each model's ``Predictions``. Without it, the bounds are the normal approximation's."""
    given_class_counts: bool = False
    """Whether the bounds hold given the labels, and so for a stratified holdout."""
    binomial: bool = False
    """Whether the score is a share of the rows, and the bounds follow from it alone."""
    gains: Callable[[Predictions, Predictions], Floats] | None = None
    """Gives independent values of -1, 0 or 1, whose mean has the sign of the difference."""
    depends_on_size: bool = False
    """Whether the quantity is defined at the holdout's size, so that fewer rows bound another."""
    why_approximate: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Evaluation:
    """An exact score, and its bounds at any level. That of sealed rows is a secret."""

    score: float
    error: float
    """The standard error."""
    bounds: Bounds
    """Each end is valid alone. Bounds at one level say nothing about those at another."""
    n_effective: float = math.inf
    """How many rows carry the error: few for a rare class or a heavy tail."""
    wins_and_losses: tuple[int, int] | None = None
    """For paired outcomes of 0 or 1: on how many rows each of two models beats the other."""

    def exceeds(self, threshold: float, log_alpha: float) -> bool:
        """Test whether the true score is above a threshold, wrongly with at most that chance."""
        if threshold == 0 and self.wins_and_losses is not None:
            return sign_test_passes(*self.wins_and_losses, log_alpha)
        return self.bounds(log_alpha)[0] > threshold


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    """A function of labels and predictions. With ``sign=-1`` it is a loss, and scores its negative.

    A family of metrics provides ``linearise``, and ``exact_interval`` if it has one.
    """

    name: str = ""
    sign: int = 1
    need: Need = field(default=Need("labels"))
    value_range: Span = UNBOUNDED
    max_weight: float | None = None
    weighted: bool = True

    pools_rows = False
    """Whether its exact intervals extend to groups and weights that have a ``max_weight``."""

    @property
    def is_bounded_mean(self) -> bool:
        """Whether the score is a mean of per-row values in a finite range."""
        return False

    @property
    def squares_errors(self) -> bool:
        return False

    def score_range(self, n_models: int = 1) -> Span:
        span = signed_range(self.value_range, self.sign)
        return span if n_models == 1 else difference_range(span)

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        """Whether it is defined for labels of this kind."""
        return True

    def prepare(self, seen: Predictions) -> Predictions:
        """Fix each row's weight and value, before any rows are picked out."""
        seen = seen if self.weighted else replace(seen, sample_weight=None)
        if self.need.kind == "numbers":  # a difference of small or unsigned integers wraps around
            seen = replace(seen, y=_as_floats(seen.y), output=_as_floats(seen.output))
        return seen.capped(self.max_weight)

    def score(self, seen: Predictions) -> float:
        """Return the score as scikit-learn defines it, or NaN if the rows lack a class it needs."""
        return self._signed(self.linearise(seen, None))

    def check(self, development: Predictions) -> None:
        """Refuse a metric whose scores on two sets of rows cannot be compared."""

    def guess(
        self, seen: Predictions, n_checked: int, rows_ahead: float = 0
    ) -> tuple[float, float]:
        """Return a fold's score, and how far that of ``n_checked`` other rows may be by chance.

        The tolerance is infinite where the fold is too small to tell.
        """
        linear, (low, high) = self.linearise(seen, None), self.value_range
        score = self._signed(linear)
        if not math.isfinite(score) or (
            len(seen) < _FEWEST_ROWS_TO_CHECK and high - low == math.inf
        ):
            return score, math.inf
        tolerance = sampling_tolerance(linear, independent_units(seen), n_checked, (low, high))
        if seen.sampling.ordered:
            tolerance += drift_tolerance(linear, rows_ahead, quadratic=self.squares_errors)
        return score, tolerance

    def interval(self, development: Sequence[Predictions]) -> Interval:
        """Choose the best interval that holds, for one model or for the difference of two."""
        first, paired = development[0], len(development) == 2
        exact = self.exact_difference(*development) if paired else self.exact_interval(first)
        reasons = [
            None if exact else self.why_approximate(development),
            _uncapped(first) if self.pools_rows else None,
            self._sampling_reason(first, exact),
        ]
        if first.classes != development[-1].classes and self.need.kind != "labels":
            reasons.append("The two models know different classes. Fit both on the same ones.")
        reason = " ".join(filter(None, reasons)) or None
        chosen = exact if exact and not reason else Interval("normal approximation")
        unit = "rows" if first.groups is None else "groups"
        by = f", by runs of {unit}" if first.sampling.ordered else ", by group" * (unit == "groups")
        return replace(
            chosen,
            method=chosen.method + by,
            binomial=chosen.binomial and self.sign > 0,
            why_approximate=reason,
            notes=(*self.notes(development), *_weight_notes(first, is_exact=not reason)),
        )

    def evaluate(self, seen: Sequence[Predictions], interval: Interval) -> Evaluation:
        """Score one model's predictions, or the first of two minus the second."""
        classes = seen[0].sampling.classes or ()
        linear = reduce(sub, [self.linearise(each, classes) for each in seen])
        units, score = independent_units(seen[0]), self.sign * linear.value
        lowest, highest = self.score_range(len(seen))
        if not (math.isfinite(score) and lowest - 1e-9 <= score <= highest + 1e-9):
            raise ValueError(f"{self.name} is not finite, or is outside its range.")
        score = min(max(score, lowest), highest)

        @cache
        def prepared() -> Bounds:
            return (
                interval.prepare(*seen) if interval.prepare else approximate_bounds(linear, units)
            )

        @cache
        def bounds(log_alpha: float) -> Span:
            low, high = map(float, signed_range(prepared()(log_alpha), self.sign))
            return min(max(low, lowest), score), max(min(high, highest), score)

        duels = None
        if interval.gains is not None:
            gains = self.sign * interval.gains(*seen)
            duels = int((gains > 0).sum()), int((gains < 0).sum())
        return Evaluation(
            score, standard_error(linear, units), bounds, effective_rows(linear, units), duels
        )

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        """Return the value, before its sign. If ``classes`` is None, those that appear are used."""
        raise NotImplementedError

    def exact_interval(self, development: Predictions) -> Interval | None:
        return None

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        single = self.exact_interval(first)
        if single is None or (prepare := single.prepare) is None:
            return None
        return replace(
            single,
            method=f"two intervals at half the error rate: {single.method}",
            prepare=lambda new, old: partial(subtract_bounds, prepare(new), prepare(old)),
            binomial=False,
        )

    def why_approximate(self, development: Sequence[Predictions]) -> str:
        return (
            "This metric has no finite-sample bound. For a guarantee, certify accuracy, recall, "
            "precision, F1, ROC AUC, or a loss with loss_range."
        )

    def notes(self, development: Sequence[Predictions]) -> tuple[str, ...]:
        """Return what a reader should know about the quantity that is bounded."""
        return ()

    def _signed(self, linear: Linearisation) -> float:
        return self.sign * linear.value if linear.is_defined else math.nan

    def _sampling_reason(self, seen: Predictions, exact: Interval | None) -> str | None:
        if seen.sampling.ordered:
            return (
                "The holdout is the last rows of ordered data, not a random sample. If the order "
                "does not matter, use shuffle=True."
            )
        if seen.is_pooled and exact and not self.pools_rows:
            return (
                f"With {'weights' if seen.groups is None else 'groups'}, only means and ratios of "
                "means over rows have a guarantee: accuracy, recall, precision, F1, or a loss with "
                "loss_range. Certify one of those, and declare max_weight."
            )
        if seen.sampling.stratified and exact and not exact.given_class_counts:
            return (
                "A stratified holdout reveals its class counts, so only unweighted recall, "
                "balanced accuracy and ROC AUC between pairs of classes keep their guarantee. Use "
                "stratify=False."
            )
        return None


def _as_floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)


def _uncapped(seen: Predictions) -> str | None:
    if not seen.is_pooled or seen.sampling.ordered or seen.max_weight is not None:
        return None
    unit = "heavy row" if seen.groups is None else "large group"
    return (
        f"A rare {unit} could move the score by any amount. For a guarantee, declare the most "
        f"that one may count for: max_weight={rounded_up(seen.unit_weights().max()):g} covers the "
        "development rows, and less gives a narrower interval."
    )


def _weight_notes(seen: Predictions, *, is_exact: bool) -> list[str]:
    if seen.max_weight is None:
        return []
    unit = "row" if seen.groups is None else "group"
    at_limit = (seen.unit_weights() >= seen.max_weight * (1 - 1e-9)).mean()
    notes = [
        f"A {unit} counts for at most {seen.max_weight:g}, with heavier ones scaled down, in the "
        f"holdout and on fresh data alike. Among the development rows, {at_limit:.1%} of {unit}s "
        "reach that limit."
    ]
    if is_exact and seen.groups is not None:
        notes.append(
            "Groups are taken as independent draws, and the model as chosen without regard to "
            "the sizes of the sealed ones."
        )
    return notes


def bound_mean(
    seen: Predictions, values: Floats, value_range: Span, sizes: Floats | None = None
) -> Bounds:
    """Bound the weighted mean of a value for each row.

    ``sizes``, from 0 to 1, say how much each row counts; its value is already scaled by that.
    """
    low, high = value_range
    sizes = np.ones(len(values)) if sizes is None else sizes
    share = bound_ratio(seen, np.clip((values - low * sizes) / (high - low), 0, sizes), sizes)

    def bounds(log_alpha: float) -> Span:
        lower, upper = share(log_alpha)
        return low + (high - low) * lower, high - (high - low) * (1 - upper)

    return bounds


def bound_ratio(seen: Predictions, parts: Floats, wholes: Floats) -> Bounds:
    """Bound a ratio of weighted sums over rows, each with ``0 <= part <= whole <= 1``."""
    return partial(ratio_bounds, *independent_terms(seen, parts, wholes))


def independent_terms(seen: Predictions, *columns: Floats) -> Floats:
    """Total each column by unit, and shuffle the units that add to any of them."""
    totals = np.array([seen.unit_totals(column) for column in columns])
    return shuffled(totals[:, totals.any(axis=0)])


def subtract_bounds(first: Bounds, second: Bounds, log_alpha: float) -> Span:
    (first_low, first_high), (second_low, second_high) = (
        bounds(log_alpha - math.log(2)) for bounds in (first, second)
    )
    return first_low - second_high, first_high - second_low


def average_bounds(each: Sequence[Bounds], log_alpha: float) -> Span:
    """Average bounds that may depend on one another, by the union bound."""
    low, high = np.mean([bounds(log_alpha - math.log(len(each))) for bounds in each], axis=0)
    return float(low), float(high)


def difference_range(span: Span) -> Span:
    return span[0] - span[1], span[1] - span[0]


def signed_range(span: Span, sign: int) -> Span:
    return span if sign > 0 else (0.0 - span[1], 0.0 - span[0])


def rounded_up(value: float) -> float:
    """Return a number of two digits to suggest as a limit."""
    if not 0 < value < math.inf:
        return 1.0
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / step - 1e-9) * step:.2g}")
