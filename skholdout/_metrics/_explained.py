"""R² and explained variance. They divide by the target's variance, so they have no guarantee."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skholdout._metrics._approximate import Linearisation, unseen_rows_variance
from skholdout._metrics._losses import regression_columns, regression_loss, squared_error
from skholdout._metrics._metric import Metric, rounded_up
from skholdout._metrics._predictions import Classes, Predictions
from skholdout._metrics._row_means import HEAVY_TAIL, RowMean


@dataclass(frozen=True, eq=False)
class Explained(Metric):
    """One minus the errors' mean square, or their variance, over the target's variance."""

    centre_errors: bool

    @property
    def squares_errors(self) -> bool:
        return True

    def why_approximate(self, development: Sequence[Predictions]) -> str:
        largest = RowMean(partial(regression_loss, squared_error)).largest_loss(development)
        name = "neg_mean_squared_error"
        if development[0].y.ndim == 1:
            name, largest = "neg_root_mean_squared_error", math.sqrt(largest)
        return (
            "This metric divides by the variance of the target, which no finite sample bounds. "
            f"For a guarantee, certify {name!r} with a loss_range; the development rows suggest "
            f"loss_range=(0, {rounded_up(largest):g})."
        )

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        truth, predicted = regression_columns(seen)
        shares = seen.weights / len(truth)
        errors = truth - predicted
        if self.centre_errors:
            errors = errors - shares @ errors
        deviations = (truth - shares @ truth) ** 2
        variance = shares @ deviations
        # As in scikit-learn, a constant target scores 1 if it is predicted exactly, and else 0.
        is_constant, squares = variance == 0, shares @ errors**2
        variance = np.where(is_constant, np.inf, variance)
        unexplained = np.where(is_constant, squares > 0, squares / variance)
        pull = ((unexplained * deviations - errors**2) / variance).mean(axis=1)
        return Linearisation(
            1 - float(unexplained.mean()),
            shares * pull,
            floor=float(unexplained.mean()) ** 2 * unseen_rows_variance(len(truth)),
            tail=HEAVY_TAIL,
            is_defined=len(truth) > 1,
        )
