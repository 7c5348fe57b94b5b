"""Metrics that average one value for each row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skholdout._intervals import Floats, Span, binomial_bounds
from skholdout._metrics._approximate import Bounds, Linearisation, root_bounds, unseen_rows_variance
from skholdout._metrics._losses import is_halved
from skholdout._metrics._metric import Interval, Metric, bound_mean, difference_range, rounded_up
from skholdout._metrics._predictions import Classes, Predictions, mixed_labels
from skholdout.exceptions import InvalidParameterError

# A skewed loss often has a larger value in the holdout than any in a fold.
HEAVY_TAIL = 12.0


@dataclass(frozen=True, eq=False)
class RowMean(Metric):
    """The mean of ``per_row``, clipped to ``value_range``."""

    per_row: Callable[[Predictions], NDArray[Any]]
    zero_or_one: bool = False
    takes_loss_range: bool = False
    is_clipped: bool = False
    surprise: float = 0.0
    """The size of a loss that a good sample may lack, where there is no bound on it."""
    is_quadratic: bool = False
    y_ndims: tuple[int, ...] = (1, 2)

    pools_rows = True

    @property
    def is_bounded_mean(self) -> bool:
        return math.isfinite(self.value_range[1] - self.value_range[0])

    @property
    def squares_errors(self) -> bool:
        return self.is_quadratic

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        return y_ndim in self.y_ndims and (
            self.need.kind == "numbers" or classes is not None or y_ndim == 2
        )

    def clipped_to(self, loss_range: Span) -> Self:
        return replace(self, value_range=loss_range, zero_or_one=False, is_clipped=True)

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        values, n_rows = self._values(seen), len(seen)
        mean = float(values @ seen.weights) / n_rows
        low, high = self._range_for(seen)
        reach = high - low if self.is_bounded_mean else max(self.surprise, abs(mean))
        return Linearisation(
            mean,
            seen.weights * (values - mean) / n_rows,
            floor=reach**2 * unseen_rows_variance(n_rows) * float(np.mean(seen.weights**2)),
            tail=0.0 if self.is_bounded_mean else HEAVY_TAIL,
        )

    def exact_interval(self, development: Predictions) -> Interval | None:
        if not self.is_bounded_mean:
            return None
        if self.zero_or_one and development.max_weight is None:
            return Interval("exact binomial", self._binomial, binomial=True)
        return Interval("betting on rows", self.betting)

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        if not self.is_bounded_mean:
            return None
        gains = self._differences if self.zero_or_one and first.max_weight is None else None
        return Interval("betting on per-row differences", self.paired_betting, gains=gains)

    def why_approximate(self, development: Sequence[Predictions]) -> str:
        return _unbounded(self.largest_loss(development))

    def notes(self, development: Sequence[Predictions]) -> tuple[str, ...]:
        if not self.is_clipped:
            return ()
        share = np.mean([self.per_row(seen) != self._values(seen) for seen in development])
        return (
            "Each row's loss is clipped to loss_range, and the statement is about that clipped "
            f"loss. Among the development rows, {share:.1%} of losses are clipped.",
        )

    def largest_loss(self, development: Sequence[Predictions]) -> float:
        """Return the largest loss seen, or a typical mistake's if the model memorised the rows."""
        seen = development[0]
        largest = max(self.surprise, *(self.per_row(each).max() for each in development))
        mistakes = self.per_row(replace(seen, y=seen.y[mixed_labels(len(seen))]))
        return float(max(largest, np.quantile(mistakes, 0.75)))

    def betting(self, seen: Predictions) -> Bounds:
        return bound_mean(seen, self._values(seen), self._range_for(seen))

    def paired_betting(self, first: Predictions, second: Predictions) -> Bounds:
        widest = max(self._range_for(first), self._range_for(second))
        return bound_mean(first, self._differences(first, second), difference_range(widest))

    def _range_for(self, seen: Predictions) -> Span:
        """The range for this model, which must not depend on the rows."""
        return self.value_range

    def _values(self, seen: Predictions) -> Floats:
        return np.clip(np.asarray(self.per_row(seen), dtype=float), *self.value_range)

    def _binomial(self, seen: Predictions) -> Bounds:
        return partial(binomial_bounds, int(self._values(seen).sum()), len(seen))

    def _differences(self, first: Predictions, second: Predictions) -> Floats:
        return self._values(first) - self._values(second)


@dataclass(frozen=True, eq=False)
class Brier(RowMean):
    """The Brier score, whose range is halved along with it."""

    halve: bool | str = "auto"

    def _range_for(self, seen: Predictions) -> Span:
        low, high = self.value_range
        halved = is_halved(self.halve, len(seen.classes))
        return (low, 1.0) if halved and low < 1 < high else (low, high)


def _grades(seen: Predictions) -> Floats:
    return np.asarray(seen.output)


@dataclass(frozen=True, eq=False)
class Graded(RowMean):
    """The mean of a value that the user's code gives each row, which may be slow and random.

    So ``prepare`` grades each row once, and puts the grade in place of the prediction.
    """

    per_row: Callable[[Predictions], NDArray[Any]] = _grades
    grade: Callable[[Predictions], Floats] = _grades

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        return True

    def check(self, development: Predictions) -> None:
        (low, high), grades = self.value_range, development.output
        if not self.is_clipped and not low <= grades.min() <= grades.max() <= high:
            raise InvalidParameterError(
                f"The development rows have grades from {grades.min():g} to {grades.max():g}, "
                f"outside score_range=({low:g}, {high:g}). Give the range of all possible grades."
            )

    def prepare(self, seen: Predictions) -> Predictions:
        return super().prepare(replace(seen, output=self.grade(seen), classes=()))


@dataclass(frozen=True, eq=False)
class RootMean(Metric):
    """The square root of a mean of squared errors, for one output."""

    squares: RowMean

    pools_rows = True

    @property
    def squares_errors(self) -> bool:
        return True

    def covers(self, y_ndim: int, classes: Classes | None) -> bool:
        return y_ndim == 1

    def clipped_to(self, loss_range: Span) -> Self:
        squares = self.squares.clipped_to((loss_range[0] ** 2, loss_range[1] ** 2))
        return replace(self, squares=squares, value_range=loss_range)

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        mean = self.squares.linearise(seen, classes)
        root = math.sqrt(mean.value)
        # The floor keeps the slope finite at a perfect fit.
        slope = 1 / (root + math.sqrt(mean.value + math.sqrt(mean.floor)) or 1.0)
        influence, floor = mean.influence * slope, mean.floor * slope**2
        return replace(mean, value=root, influence=influence, floor=floor, square=mean)

    def exact_interval(self, development: Predictions) -> Interval | None:
        inner = self.squares.exact_interval(development)
        return inner and replace(inner, prepare=self._root)

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        inner = self.squares.exact_difference(first, second)
        return inner and replace(inner, prepare=self._difference)

    def why_approximate(self, development: Sequence[Predictions]) -> str:
        return _unbounded(math.sqrt(self.squares.largest_loss(development)))

    def notes(self, development: Sequence[Predictions]) -> tuple[str, ...]:
        return self.squares.notes(development)

    def _root(self, seen: Predictions) -> Bounds:
        return partial(root_bounds, self.squares.betting(seen))

    def _difference(self, first: Predictions, second: Predictions) -> Bounds:
        roots = self._root(first), self._root(second)
        return partial(_root_difference, self.squares.paired_betting(first, second), roots)


def _root_difference(squares: Bounds, roots: tuple[Bounds, Bounds], log_alpha: float) -> Span:
    """Bound ``a - b`` as ``(a**2 - b**2) / (a + b)``. An end rests on three ends of the roots."""
    low, high = squares(log_alpha + math.log(0.85))
    first, second = (root(log_alpha + math.log(0.05)) for root in roots)
    smallest, largest = first[0] + second[0], first[1] + second[1]
    apart = first[0] - second[1], first[1] - second[0]
    if smallest == 0:
        return apart
    low, high = min(low / smallest, low / largest), max(high / smallest, high / largest)
    return max(low, apart[0]), min(high, apart[1])


def _unbounded(largest_loss: float) -> str:
    return (
        "This loss has no upper bound, so rare rows could move its mean by any amount. For a "
        "guarantee on the loss clipped to a range, pass loss_range; the development rows suggest "
        f"loss_range=(0, {rounded_up(largest_loss):g})."
    )
