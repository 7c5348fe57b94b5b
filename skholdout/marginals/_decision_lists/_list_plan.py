"""How much noise each coefficient of a release of decision lists gets, and the error it causes."""

from dataclasses import dataclass
from math import comb, log
from typing import Any

import numpy as np

from skholdout._validation import log_error_rate, whole_number
from skholdout.marginals._arguments import fixed_degree, public_row_count
from skholdout.marginals._arrays import Floats
from skholdout.marginals._decision_lists._prefix_polynomials import (
    PrefixPolynomials,
    prefix_polynomials,
)
from skholdout.marginals._measure import ROW_COUNT_SHARE, RowBudget, gaussian_margin, laplace_margin
from skholdout.noise import gaussian_variance, laplace_scale

MAX_LENGTH = 16
MAX_VARIABLES = 2**16
MAX_COEFFICIENTS = 2**22
_BALANCING_ROUNDS = 40


def block_sizes(n_variables: int, degree: int) -> list[int]:
    """Return how many values are released: the row count, then the parities of each level."""
    return [1, *(comb(n_variables, level) for level in range(degree + 1))]


def require_size(n_variables: int, degree: int) -> None:
    """Refuse a release that is too large for memory."""
    if (size := sum(block_sizes(n_variables, degree))) > MAX_COEFFICIENTS:
        raise ValueError(
            f"The release is too large: {n_variables:,} variables at degree {degree} make "
            f"{size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. Lower `degree`, or "
            "use fewer variables."
        )


@dataclass(frozen=True, eq=False)
class ListPlan:
    """``noise`` has each block's Laplace scale if ``pure``, or else its variance, on the grid."""

    n_variables: int
    polynomials: PrefixPolynomials
    pure: bool
    noise: Floats

    @property
    def lengths(self) -> list[int]:
        return block_sizes(self.n_variables, self.polynomials.degree)

    @property
    def spent(self) -> float:
        """The epsilon, or the rho, that the costliest list takes."""
        return float((_costs(self.polynomials, self.pure) @ (1 / self.noise)).max())

    @property
    def deviation(self) -> float:
        """In rows, a bound on the standard deviation of the noise at any input."""
        variances = 2 * self.noise**2 if self.pure else self.noise
        total = (_answer_weights(self.polynomials) ** 2 * variances) @ self.lengths
        return float(np.sqrt(total)) / self.polynomials.grid

    def margin(self, confidence_level: Any) -> float:
        """Return, in rows, the most by which the noise strays at any input."""
        nats = (self.n_variables + 1) * log(2) - log_error_rate(confidence_level)
        weights = _answer_weights(self.polynomials)
        if self.pure:
            scales = weights * self.noise
            margin = laplace_margin(2 * scales**2 @ self.lengths, scales.max(), nats)
        else:
            variance = (weights**2 * self.noise) @ self.lengths
            margin = gaussian_margin(variance, float(weights @ self.lengths), nats)
        return float(margin) / self.polynomials.grid


def make_list_plan(
    n_variables: int, polynomials: PrefixPolynomials, pure: bool, budget: float
) -> ListPlan:
    """Divide the budget among the levels, so that an answer has nearly the least variance.

    High levels have many coefficients, to which a list adds little, so they get far less noise.
    The best division has a closed form for one list. Here it is applied to a mixture of lists,
    which moves step by step toward the costliest.
    """
    costs = _costs(polynomials, pure)
    weights = _answer_weights(polynomials) ** 2 * block_sizes(n_variables, polynomials.degree)
    power = 2 if pure else 1
    mixture = np.maximum(costs.mean(axis=0), 1.0)
    candidates = []
    for step in range(_BALANCING_ROUNDS):
        noise = (mixture / weights) ** (1 / (power + 1))
        spent = costs @ (1 / noise)
        candidates.append(noise * spent.max() / budget)
        mixture += (costs[spent.argmax()] - mixture) / (step + 2)
    noise = min(candidates, key=lambda candidate: weights @ candidate**power)
    try:
        noise = laplace_scale(noise) if pure else gaussian_variance(noise)
    except ValueError:
        raise ValueError(
            "`epsilon` is so small that the noise would not fit in 64-bit integers. Raise it, or "
            "lower `max_length` or `degree`."
        ) from None
    return ListPlan(n_variables, polynomials, pure, noise)


class ListPlanner:
    """Checks the public settings at once, and later picks the degree for a number of rows."""

    def __init__(
        self, n_variables: int, max_length: Any, degree: Any, budget: RowBudget, n_rows: Any
    ) -> None:
        asked_length = whole_number("max_length", max_length)
        self.max_length = min(asked_length, n_variables)
        if self.max_length > MAX_LENGTH:
            raise ValueError(f"`max_length` may be at most {MAX_LENGTH}, not {max_length}.")
        self.public_rows = public_row_count(n_rows)

        if (fixed := fixed_degree(degree)) is None:
            self._degrees = [
                candidate
                for candidate in range(1, self.max_length + 1)
                if sum(block_sizes(n_variables, candidate)) <= MAX_COEFFICIENTS
            ]
        elif fixed > asked_length:
            raise ValueError(
                f"`degree` must be 'auto', or from 1 to `max_length`={max_length}, not {degree!r}."
            )
        else:
            self._degrees = [min(fixed, self.max_length)]
            require_size(n_variables, self._degrees[0])

        share = ROW_COUNT_SHARE * (n_rows is None and len(self._degrees) > 1)
        self._n_variables = n_variables
        self.row_count_cost, self._budget = budget.amount * share, budget.share(1 - share)
        # Made now, so that `choose` cannot fail once the budget is spent.
        self._lowest = self._plan(self._degrees[0])

    def choose(self, n_rows: int) -> ListPlan:
        """Return the plan with the least error bound for a public or noisy number of rows."""

        def bound(plan: ListPlan) -> float:
            return plan.polynomials.bias + plan.margin(0.95) / max(n_rows, 1)

        best = self._lowest
        for degree in reversed(self._degrees[1:]):
            if prefix_polynomials(self.max_length, degree).bias >= bound(best):
                break  # Lower degrees have more bias still.
            try:
                best = min(best, self._plan(degree), key=bound)
            except ValueError:  # Its noise is past the samplers' limit.
                continue
        return best

    def _plan(self, degree: int) -> ListPlan:
        polynomials = prefix_polynomials(self.max_length, degree)
        return make_list_plan(
            self._n_variables, polynomials, self._budget.pure, self._budget.amount
        )


def _costs(polynomials: PrefixPolynomials, pure: bool) -> Floats:
    """Return what a list spends on a block whose noise is 1, indexed ``[outputs, block]``."""
    power = 1 if pure else 2
    norms = polynomials.level_norms(power)
    return np.column_stack([np.full(len(norms), float(polynomials.grid) ** power), norms]) / power


def _answer_weights(polynomials: PrefixPolynomials) -> Floats:
    """Return the largest weight of each block's noise in the error of an answer."""
    return np.r_[0.5 + polynomials.bias, np.ones(polynomials.degree + 1)]
