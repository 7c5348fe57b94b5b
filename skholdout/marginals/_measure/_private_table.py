"""The only holder of exact counts. Whatever leaves it has noise, and was paid for."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from skholdout.accounting._privacy import PrivacyCost
from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals._arguments import MAX_ROWS
from skholdout.marginals._arrays import Floats, Ints
from skholdout.marginals._data import MISSING_KEY, DomainDraft, Histogram, PrivacyUnit
from skholdout.marginals._domain import Domain, NoisyHistogram
from skholdout.marginals._measure._budget import PrivacyBudget, charge_fit
from skholdout.marginals._measure._error_model import gaussian_margin, laplace_margin
from skholdout.marginals._measure._exact_counts import ExactCounts
from skholdout.marginals._measure._fit_record import FitRecord
from skholdout.marginals._measure._workload import Workload
from skholdout.noise import (
    RandomBits,
    discrete_gaussian,
    discrete_laplace,
    gaussian_variance,
    laplace_scale,
)

ROW_COUNT_SHARE = 0.005
_ROUNDING = 1e-12  # A cost leaves a thousand times this much unused.


def _unit_scale(pure: bool, max_rows_per_group: int | None) -> int:
    """Return a unit's cost over a row's: ``k`` rows move a sum at most ``k`` times as far."""
    return (max_rows_per_group or 1) ** (1 if pure else 2)


@dataclass(frozen=True)
class RowBudget:
    """What one row may cost: epsilon under Laplace noise if ``pure``, and otherwise rho."""

    amount: float
    pure: bool

    @classmethod
    def of(cls, cost: PrivacyCost, max_rows_per_group: int | None = None) -> "RowBudget":
        """Return all that a fit has."""
        return cls(cost.epsilon_or_rho / _unit_scale(cost.pure, max_rows_per_group), cost.pure)

    @property
    def deviation(self) -> float:
        """The standard deviation of the noise in one count that takes all of it."""
        return sqrt(2) / self.amount if self.pure else sqrt(1 / (2 * self.amount))

    def share(self, share: float) -> "RowBudget":
        return replace(self, amount=self.amount * share)


class NoisePlan(Protocol):
    """Blocks of integers that are sums over the rows, each block with its level of noise."""

    @property
    def noise(self) -> Floats:
        """Each block's Laplace scale under a pure budget, and otherwise its variance."""

    @property
    def lengths(self) -> Any:
        """The number of integers in each block."""

    @property
    def spent(self) -> float:
        """The most that any one row costs."""


PlanType = TypeVar("PlanType", bound=NoisePlan)


@dataclass(frozen=True, eq=False, repr=False)
class Measurement(Generic[PlanType]):
    """What was measured, and its noisy values, block after block."""

    plan: PlanType
    values: Ints


class Countable(Protocol):
    """Exact sums over rows. No row is read until one is asked for."""

    @property
    def unit(self) -> PrivacyUnit: ...
    @property
    def container(self) -> str: ...
    def tally(self, name: str, pure: bool) -> tuple[Any, int]:
        """Return some counts, and the most that a row moves them: in L1 if ``pure``, else L2."""

    def evaluate(self, plan: Any) -> Ints: ...


CountsType = TypeVar("CountsType", bound=Countable)


class PrivateTable(Generic[CountsType]):
    """Rows behind a budget. Each measurement may be chosen in view of those before it.

    Making one charges ``account``, so check all that can be refused first.
    """

    def __init__(
        self,
        counts: CountsType,
        cost: PrivacyCost,
        bits: RandomBits,
        *,
        account: PrivacyBudget | None = None,
        note: str = "",
        stacklevel: int = 1,
    ) -> None:
        if account is not None:
            charge_fit(account, cost, seeded=bits.seeded, note=note, unit=counts.unit)
        if bits.seeded:
            warnings.warn(
                "This release is not private: whoever knows `random_state` can remove the noise. "
                "Leave it at None for a real release.",
                PrivacyLeakWarning,
                stacklevel=stacklevel + 1,
            )
        self._counts, self._bits = counts, bits
        cap = counts.unit.max_rows_per_group
        self._record = FitRecord(
            cost, bits.seeded, max_rows_per_group=cap, container=counts.container
        )
        self._scale, self._threshold_share = _unit_scale(cost.pure, cap), 1.0
        self._remaining = self._initial = RowBudget.of(cost, cap)

    def __reduce__(self) -> Any:
        raise TypeError("A PrivateTable holds exact counts, and cannot be pickled or copied.")

    @property
    def remaining(self) -> RowBudget:
        """What further measurements may cost for one row. It allows for the unit of privacy."""
        return self._remaining

    @property
    def record(self) -> FitRecord:
        return self._record

    @property
    def has_groups(self) -> bool:
        return self._record.max_rows_per_group is not None

    def measure(self, plan: PlanType, purpose: str = "tables") -> Measurement[PlanType]:
        """Spend ``plan.spent``, and return the plan's values with exactly its noise."""
        self._spend(plan.spent, purpose)
        values = self._noise(plan.noise, plan.lengths)
        values += self._counts.evaluate(plan)
        return Measurement(plan, values)

    def tally(self, name: str, amount: float, purpose: str) -> NoisyHistogram:
        """Spend ``amount`` on some counts of rows."""
        self._spend(amount, purpose)
        pure = self._remaining.pure
        counts, reach = self._counts.tally(name, pure)
        level = float(self._level(amount / reach ** (1 if pure else 2)))
        noisy = np.asarray(counts, np.int64) + self._noise(level, len(counts))
        return NoisyHistogram(noisy, sqrt(2) * level if pure else sqrt(level), pure)

    def add_warning(self, text: str) -> None:
        """Put a warning on the record. It must follow from noisy values alone."""
        self._record = replace(self._record, warnings=(*self._record.warnings, text))

    def histograms(
        self: "PrivateTable[ExactCounts]",
        asked: Mapping[int, tuple[Histogram, float]],
        threshold_share: float,
    ) -> dict[int, NoisyHistogram]:
        """Measure a histogram of each of some columns, at what one row may cost in each.

        They count one row of each unit, so the noise does not grow with the cap. Each histogram
        of values also spends ``threshold_share`` of the delta that is set aside for thresholds.
        """
        self._spend(sum(amount for _, amount in asked.values()), "finding cells")
        exact = self._counts.histograms({position: pair[0] for position, pair in asked.items()})
        # Values are sorted, so that nothing follows the order of the rows.
        keys = {p: sorted(exact[p]) for p in asked if isinstance(exact[p], Counter)}
        counts = [[exact[p][key] for key in keys[p]] if p in keys else exact[p] for p in asked]
        levels = self._level(np.array([amount for _, amount in asked.values()]) * self._scale)
        lengths = list(map(len, counts))
        draws = np.split(self._noise(levels, lengths), np.cumsum(lengths)[:-1])
        noisy, pure = {}, self._remaining.pure
        for p, level, some, noise in zip(asked, levels, counts, draws, strict=True):
            deviation = sqrt(2) * level if pure else sqrt(level)
            noisy[p] = NoisyHistogram(np.asarray(some, np.int64) + noise, deviation, pure)
            if p in keys:
                is_high = noisy[p].counts > self._threshold(level, threshold_share)
                is_high[keys[p].index(MISSING_KEY)] = True  # Every table has this count.
                passed = np.flatnonzero(is_high)
                values = [keys[p][place][1] for place in passed]
                noisy[p] = NoisyHistogram(noisy[p].counts[passed], deviation, pure, values)
        return noisy

    def read_cells(self: "PrivateTable[ExactCounts]", draft: DomainDraft) -> DomainDraft:
        """Read the cells that a draft lacks. This is NOT private, and the record says so."""
        self._record = replace(self._record, leaked_columns=draft.unresolved)
        return self._counts.read_cells(draft)

    @property
    def can_reread(self: "PrivateTable[ExactCounts]") -> bool:
        """Whether a plan may ask for tables beyond those that were prepared."""
        return self._counts.can_reread

    def prepare(
        self: "PrivateTable[ExactCounts]", domain: Domain, workload: Workload, degree: int
    ) -> None:
        """Declare the cells of later plans, and the degree to count ahead. This is free.

        A source that is read once counts all of its tables, and serves every plan from them.
        """
        self._counts.prepare(domain, workload, degree)

    def _spend(self, amount: float, purpose: str) -> None:
        left = self._remaining.amount - amount
        if not (amount >= 0 and left >= -_ROUNDING * self._initial.amount):
            raise RuntimeError("A measurement costs more than is left of the fit's budget.")
        self._remaining = replace(self._remaining, amount=left)
        shares = dict(self._record.shares)
        shares[purpose] = shares.get(purpose, 0.0) + amount / self._initial.amount
        self._record = replace(self._record, shares=tuple(shares.items()))

    def _level(self, amount: float | Floats) -> Floats:
        """Return the noise at which a change of 1 costs ``amount``, as the samplers round it."""
        if self._remaining.pure:
            return laplace_scale(1 / amount)
        return gaussian_variance(1 / (2 * amount))

    def _margin(self, level: float, nats: float) -> float:
        """Return what one draw exceeds with probability at most ``exp(-nats)``."""
        if self._remaining.pure:
            return float(laplace_margin(2 * level**2, level, nats))
        return float(gaussian_margin(level, 1.0, nats))

    def _noise(self, level: Any, lengths: Any) -> Ints:
        sample = discrete_laplace if self._remaining.pure else discrete_gaussian
        return sample(level, lengths, self._bits)

    def _threshold(self, level: float, share: float) -> float:
        """Spend some delta, and return a noisy count that one unit passes with at most that."""
        self._threshold_share -= share
        delta = self._record.cost.threshold_delta * share
        if not delta > 0 or self._threshold_share < -_ROUNDING:
            raise RuntimeError("A threshold costs more delta than the fit has set aside.")
        return 1 + self._margin(level, -log(delta))


def rows_to_plan_for(table: PrivateTable[Any], public_rows: int | None, cost: float) -> int:
    """Return the user's number of rows, or else a noisy one if there is a ``cost`` to pay."""
    if not cost:
        return public_rows or 0
    return min(max(int(table.tally("rows", cost, "counting rows").counts[0]), 0), MAX_ROWS)
