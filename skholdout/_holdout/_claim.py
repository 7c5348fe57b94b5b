"""What is put to the holdout, and what the development rows expect of it.

A bad forecast costs bits, and never validity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, Self

from skholdout._holdout._account import normal_quantile
from skholdout._intervals import Span
from skholdout._metrics._approximate import Scale
from skholdout._metrics._metric import UNBOUNDED, Evaluation, Interval, Metric
from skholdout._metrics._predictions import Predictions
from skholdout._rows import Rows
from skholdout._withheld import run_withheld
from skholdout.ledger import Record

Basis = Literal["cross-validation", "development rows", "your guess"]

# The level at which the shape of the bounds is measured. At a laxer one, the ends of a betting
# interval show more luck than shape.
_LOG_SHAPE_LEVEL = math.log(0.005)


class Predictor(Protocol):
    def predict(self, rows: Rows, metrics: Sequence[Metric]) -> list[Predictions]:
        """Return what each metric needs. It must not change or keep the rows."""


@dataclass(frozen=True)
class Forecast:
    """A development estimate of a score, and how the holdout's bounds will lie around its own."""

    score: float
    error: float
    """The standard error of ``score``."""
    n_rows: int
    """The development rows behind it, those outside a slice included."""
    basis: Basis = "cross-validation"
    n_effective: float = math.inf
    below: float = 1.0
    above: float = 1.0
    """The reach of the bounds to either side, over that of a normal interval."""

    @classmethod
    def of(
        cls, whole: Evaluation, n_rows: int, sample: Evaluation | None, span: Span, basis: Basis
    ) -> Self:
        """Make it from all development rows, and from a sample of the holdout's size."""
        below = above = 1.0
        if sample and (bounds := run_withheld(lambda: sample.bounds(_LOG_SHAPE_LEVEL))):
            scale = Scale(*span, sample.error)
            normal = scale.error(sample.score, sample.error) * normal_quantile(_LOG_SHAPE_LEVEL)
            down, up = (abs(scale(end) - scale(sample.score)) / normal for end in bounds)
            if math.isfinite(down + up):
                below, above = max((3 * down + up) / 4, 0.9), max((down + 3 * up) / 4, 0.9)
        return cls(whole.score, whole.error, n_rows, basis, whole.n_effective, below, above)

    def error_on(self, n_rows: float) -> float:
        return self.error * math.sqrt(self.n_rows / n_rows)

    def spread(self, n_rows: float) -> float:
        """Return how far the score of so many sealed rows will be, in their standard errors."""
        # Even a refitted model differs a little from those of its folds.
        return math.sqrt(1.1 + n_rows / self.n_rows)

    def ordinary_interval(self, span: Span, log_delta: float) -> Span:
        """Return the normal interval, which holds only if these rows did not choose the model."""
        scale = Scale(*span, self.error)
        reach = normal_quantile(log_delta - math.log(2)) * scale.error(self.score, self.error)
        low, high = (scale.inverse(scale(self.score) + side) for side in (-reach, reach))
        return min(low, self.score), max(high, self.score)


@dataclass(frozen=True, eq=False)
class Claim:
    """The score of one model, or that of the first of two minus that of the second."""

    models: tuple[Predictor, ...]
    metric: Metric
    interval: Interval
    forecasts: tuple[Forecast, ...]
    """The likeliest first. A second stands by where it is not known how a model was fitted."""
    topic: str = ""
    """Claims on one topic share what the holdout has corrected."""
    slice: str | None = None
    about: Record = field(default_factory=dict)
    """What the ledger records of it, besides what the holdout says."""

    @property
    def is_paired(self) -> bool:
        return len(self.models) == 2

    @property
    def score_range(self) -> Span:
        return self.metric.score_range(len(self.models))

    @property
    def variance_range(self) -> Span:
        return variance_range(self.metric, len(self.models))


def variance_range(metric: Metric, n_models: int) -> Span:
    """Return the limits near which a score's variance shrinks. A difference has none."""
    return metric.score_range() if n_models == 1 else UNBOUNDED
