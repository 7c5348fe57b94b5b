"""A metric that can only be called, and what the user may declare about it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skholdout._intervals import Floats, Span, sensitive_radius
from skholdout._metrics._approximate import (
    Bounds,
    Linearisation,
    independent_units,
    unseen_rows_variance,
)
from skholdout._metrics._metric import Interval, Metric
from skholdout._metrics._predictions import Classes, Predictions, mixed_labels
from skholdout._metrics._row_means import Graded
from skholdout._rows import Indices
from skholdout._withheld import run_withheld
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError

NOT_A_ROW_MEAN = (
    "loss_range needs a metric that is the mean of its values on single rows, and {name} is not. "
    "Leave loss_range out, or declare sensitivity instead."
)

_N_BLOCKS = 20
_BLOCK_TAIL = 2.0
_ROWS_TRIED, _REPLACEMENTS_TRIED, _MISTAKES_TRIED = 200, 32, 12


@dataclass(frozen=True, eq=False)
class Opaque(Metric):
    """Its standard error comes from scoring parts of the rows."""

    function: Callable[[Predictions], float]
    sensitivity: float | None = None
    """Declares that replacing one of n rows moves the score by at most ``sensitivity / n``."""

    @property
    def squares_errors(self) -> bool:
        return True

    def score(self, seen: Predictions) -> float:
        value, (low, high) = self.function(seen), self.value_range
        if value < low - 1e-9 or value > high + 1e-9:
            raise InvalidParameterError(
                f"{self.name} gave {self.sign * value:g}, outside its range {self.score_range()}. "
                "score_range is that of the scorer's own values, which are negative for a loss."
            )
        return self.sign * value

    def check(self, development: Predictions) -> None:
        some = np.arange(min(len(development), _ROWS_TRIED))
        once, twice = (self._try(development.take(np.tile(some, copies))) for copies in (1, 2))
        if once and math.isfinite(once) and math.isclose(twice, 2 * once, rel_tol=1e-4):
            raise HoldoutMisuseError(
                f"{self.name} is a sum over rows, so the score of some rows says nothing of the "
                "holdout's. Divide it by their number, as in scoring=lambda model, X, y=None: "
                "model.score(X, y) / len(X)."
            )

    def linearise(self, seen: Predictions, classes: Classes | None) -> Linearisation:
        """Use the block jackknife; or batch means, if each score calls the model again."""
        value, leaves_out = self.sign * self.score(seen), self.need.kind != "model"
        blocks = _blocks(seen)
        n_blocks = int(blocks.max()) + 1
        parts = [np.flatnonzero((blocks == block) != leaves_out) for block in range(n_blocks)]
        scores = np.array([self._try(seen.take(rows)) for rows in parts])
        usable, totals = np.isfinite(scores), np.zeros(n_blocks)
        if usable.sum() > 1:
            scale = (1 - n_blocks if leaves_out else 1) / n_blocks / math.sqrt(usable.mean())
            totals[usable] = (scores[usable] - scores[usable].mean()) * scale
        # Rounding error is no evidence of variance.
        totals[np.abs(totals) < 1e-13 * abs(value)] = 0
        floor = 2 * self._effect_of_one_mistake(seen, value) ** 2
        if not usable.all():
            floor += value**2 * unseen_rows_variance(usable.sum())
        influence = (totals / np.bincount(blocks))[blocks]
        return Linearisation(value, influence, floor, tail=_BLOCK_TAIL, blocks=blocks)

    def exact_interval(self, development: Predictions) -> Interval | None:
        return self._mcdiarmid([development])

    def exact_difference(self, first: Predictions, second: Predictions) -> Interval | None:
        return self._mcdiarmid([first, second])

    def why_approximate(self, development: Sequence[Predictions]) -> str:
        if self.sensitivity is not None:
            return (
                "Replacing one development row moved the score by more than sensitivity / n, so "
                "the declared sensitivity is false. Declare one that holds for every table."
            )
        return (
            "No finite-sample bound is known for this metric with these options. For a guarantee, "
            "use a RowScore if it is a mean over rows, or declare its sensitivity."
        )

    def clipped_to(self, loss_range: Span) -> Graded:
        """Return the mean of clipped losses, each minus the score of one row alone."""
        grade = partial(self._losses, loss_range)
        shared = {name: getattr(self, name) for name in ("name", "need", "max_weight", "weighted")}
        return Graded(grade=grade, sign=-1, **shared).clipped_to(loss_range)

    def _try(self, seen: Predictions) -> float:
        # A part may lack a class. Its errors and warnings are not the user's concern.
        value = run_withheld(partial(self.function, seen))
        return math.nan if value is None else value

    def _effect_of_one_mistake(self, seen: Predictions, value: float) -> float:
        """Make or mend a mistake in the rarest class, which may be all right or all wrong."""
        counts = np.bincount(seen.true_columns) if seen.sampling.classes else np.zeros(0)
        present = np.flatnonzero(counts)
        if len(present) < 2:
            return 0.0
        by_size = present[np.argsort(counts[present], kind="stable")]
        rare, common = (np.flatnonzero(seen.true_columns == by_size[at]) for at in (0, -1))
        swapped = np.arange(len(seen))
        swapped[[rare[0], common[0]]] = common[0], rare[0]
        changed = [seen.with_labels_of(swapped)]
        if self.need.kind in ("labels", "predict") and np.shape(seen.output) == seen.y.shape:
            output = np.array(seen.output, dtype=np.result_type(seen.y, np.asarray(seen.output)))
            missed = rare[output[rare] != seen.y[rare]][:1]
            output[missed] = seen.y[missed]
            changed.append(replace(seen, output=output))
        effects = [abs(self._try(each) - value) for each in changed]
        return max(filter(math.isfinite, effects), default=0.0)

    def _mcdiarmid(self, development: Sequence[Predictions]) -> Interval | None:
        if self.sensitivity is None or any(map(self._refutes_sensitivity, development)):
            return None
        sensitivity = len(development) * self.sensitivity

        def prepare(*seen: Predictions) -> Bounds:
            value = self.function(seen[0]) - sum(map(self.function, seen[1:]))

            def bounds(log_alpha: float) -> Span:
                reach = sensitivity * sensitive_radius(len(seen[0]), log_alpha + math.log(2))
                return value - reach, value + reach

            return bounds

        method = "McDiarmid, for the expected score at this holdout size"
        return Interval(method, prepare, depends_on_size=True)

    def _refutes_sensitivity(self, development: Predictions) -> bool:
        assert self.sensitivity is not None
        seen = development.take(np.arange(min(len(development), _ROWS_TRIED)))
        value, n_rows = self.function(seen), len(seen)
        limit = self.sensitivity / n_rows * (1 + 1e-6) + 1e-12 * abs(value)

        def replaced(row: int, other: int) -> Indices:
            return np.where(np.arange(n_rows) == row, other, np.arange(n_rows))

        pairs = np.random.default_rng(0).integers(n_rows, size=(_REPLACEMENTS_TRIED, 2))
        # Copying rows makes no mistake if the model has memorised them, but relabelling does.
        changed = [seen.take(replaced(*pair)) for pair in pairs]
        changed += [seen.with_labels_of(replaced(*pair)) for pair in _mistakes(seen)]
        return not all(abs(self._try(each) - value) <= limit for each in changed)

    def _losses(self, loss_range: Span, seen: Predictions) -> Floats:
        # Weights apply to the rows' losses, so the scorer need not know of them.
        seen = replace(seen, sample_weight=None)
        whole, values = self.function(seen), self._each_row(seen)
        if not _is_mean(whole, values):
            raise ValueError(NOT_A_ROW_MEAN.format(name=self.name))
        # All metrics look like means on rows that a model has memorised, so add some mistakes.
        wrong, labels = _mistakes(seen).T
        rows = np.r_[wrong, labels, wrong[::2]]
        order = np.r_[len(wrong) + np.arange(len(wrong)), len(wrong) : len(rows)]
        mixed = seen.take(rows).with_labels_of(order)
        whole, more = self._try(mixed), self._each_row(mixed)
        # A scorer may rightly fail on a label that does not belong to its row.
        if len(more) and np.isfinite([whole, *more]).all() and not _is_mean(whole, more):
            raise ValueError(NOT_A_ROW_MEAN.format(name=self.name))
        losses, (low, high) = -self.sign * (values if values.any() else more), loss_range
        if losses.any() and (low >= 0 >= losses.max() or high <= 0 <= losses.min()):
            raise ValueError(
                "loss_range bounds the loss, which is minus the score, but it has the sign of "
                "this scorer's scores. For scores between a and b, pass loss_range=(-b, -a)."
            )
        return -self.sign * values

    def _each_row(self, seen: Predictions) -> Floats:
        rows = np.arange(len(seen))[:, None]
        values = run_withheld(lambda: np.array([self.function(seen.take(row)) for row in rows]))
        return np.full(len(seen), np.nan) if values is None else values


def _is_mean(whole: float, values: Floats) -> bool:
    return bool(abs(whole - values.mean()) <= 1e-4 * np.abs(values).mean())


def _blocks(seen: Predictions) -> Indices:
    """Deal whole units into blocks: at random, or in runs if the rows are ordered."""
    units = independent_units(seen)
    units = np.arange(len(seen)) if units is None else units
    n_units = int(units.max()) + 1
    places = np.random.default_rng(0).permutation(n_units)
    places = np.arange(n_units) if seen.sampling.ordered else places
    return np.asarray((places * min(_N_BLOCKS, n_units) // n_units)[units])


def _mistakes(seen: Predictions) -> Indices:
    """Return a few pairs of rows whose labels differ."""
    y = seen.y.reshape(len(seen), -1)
    order, mixed = np.random.default_rng(0).permutation(len(y)), mixed_labels(len(y))
    rows = order[(y[order] != y[mixed[order]]).any(axis=1)][:_MISTAKES_TRIED]
    return np.column_stack([rows, mixed[rows]])
