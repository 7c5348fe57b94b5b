"""Labels, what a model predicted for them, and how much each row counts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skholdout._intervals import Floats
from skholdout._rows import Indices, Rows, take_rows

Classes = tuple[Any, ...]

_FEW_CLASSES = 8


class Need(NamedTuple):
    """What a metric takes, and the methods of an estimator that give it, best first.

    Probabilities and scores have a column for each class, in sorted order, or for each label.
    "predict" is what an estimator's ``predict`` would give, "anything" is the model's output as it
    is, and "model" is the model itself.
    """

    kind: Literal["labels", "probabilities", "scores", "numbers", "predict", "anything", "model"]
    methods: tuple[str, ...] = ("predict",)


@dataclass(frozen=True)
class Sampling:
    """How the holdout was drawn. Nothing here is computed from its rows."""

    classes: Classes | None = None
    """The sorted development labels, for a binary or multi-class target."""
    stratified: bool = False
    ordered: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """A model's output for some rows, with their labels, groups and weights as arrays."""

    y: NDArray[Any]
    output: Any
    classes: Classes = ()
    """The classes that the model or the development rows have, sorted."""
    sampling: Sampling = field(default_factory=Sampling)
    sample_weight: Floats | None = None
    groups: Indices | None = None
    max_weight: float | None = None
    """If it is set, no group, or row without one, weighs more."""
    source: tuple[Rows, Indices] | None = None
    """A table and these rows' positions in it, for code that takes the user's own containers."""

    @classmethod
    def of(cls, rows: Rows, output: Any, classes: Classes, sampling: Sampling) -> "Predictions":
        y = np.zeros(len(rows)) if rows.y is None else dense_array(rows.y)
        source = rows, np.arange(len(rows))
        return cls(y, output, classes, sampling, rows.sample_weight, rows.groups, None, source)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, indices: Indices) -> "Predictions":
        """Return some of the rows, with the weights that they have among all."""
        parts = ("y", "output", "sample_weight", "groups")
        taken = {name: take_rows(getattr(self, name), indices) for name in parts}
        source = self.source and (self.source[0], self.source[1][indices])
        return replace(self, source=source, **taken)

    def with_labels_of(self, indices: Indices) -> "Predictions":
        """Return the same rows, each with the label of another."""
        rows = Rows(self.original("X"), take_rows(self.original("y"), indices))
        return replace(self, y=self.y[indices], source=(rows, np.arange(len(self))))

    def original(self, part: Literal["X", "y"]) -> Any:
        """Return a copy of the rows' features or labels, in the container that they came in."""
        assert self.source is not None
        return take_rows(getattr(self.source[0], part), self.source[1])

    @property
    def is_pooled(self) -> bool:
        return self.groups is not None or self.sample_weight is not None

    @cached_property
    def weights(self) -> Floats:
        """The rows' weights, scaled to average 1."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        if not self.sample_weight.any():
            raise ValueError("Every row has a weight of zero.")
        return np.asarray(self.sample_weight / self.sample_weight.mean())

    @cached_property
    def units(self) -> Indices:
        """Each row's group, numbered from 0, or its own number if there are no groups."""
        if self.groups is None:
            return np.arange(len(self.y))
        return np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def true_columns(self) -> Indices:
        return class_codes(self.y, self.classes)

    def unit_weights(self) -> Floats:
        return np.bincount(self.units, self.sample_weight).astype(float)

    def capped(self, max_weight: float | None) -> "Predictions":
        """Scale down the rows of each unit that weighs more than ``max_weight``."""
        if max_weight is None or not self.is_pooled:
            return self
        weights = self.sample_weight
        scales = max_weight / np.maximum(self.unit_weights(), max_weight)
        if (scales < 1).any():
            weights = scales[self.units] * (1.0 if weights is None else weights)
        return replace(self, sample_weight=weights, max_weight=max_weight)

    def unit_totals(self, values: Floats) -> Floats:
        """Turn a value for each row into an independent one for each unit, of no larger a size."""
        if self.max_weight is None:
            return values
        weighted = values if self.sample_weight is None else values * self.sample_weight
        return np.asarray(np.clip(np.bincount(self.units, weighted) / self.max_weight, -1, 1))


def dense_array(values: Any) -> NDArray[Any]:
    """Return an array with a single column flattened. Lists of unequal lengths stay lists."""
    if hasattr(values, "iloc"):  # asarray is slow to find out what this is
        values = values.to_numpy()
    try:
        array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError:
        array = np.fromiter(values, dtype=object)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def class_codes(labels: NDArray[Any], classes: Classes) -> Indices:
    """Return each label's position in ``classes``, or ``len(classes)`` if it is not there."""
    if len(classes) <= _FEW_CLASSES and labels.dtype.kind in "biu":
        codes = np.full(len(labels), len(classes))
        for code, label in enumerate(classes):
            codes[labels == label] = code
        return codes
    values = labels.tolist()
    positions = dict.fromkeys(values, len(classes)) | {c: i for i, c in enumerate(classes)}
    return np.fromiter(map(positions.__getitem__, values), np.intp, len(values))


def mixed_labels(n_rows: int) -> Indices:
    """Return row numbers with which to give about half of the rows the label of another."""
    rng = np.random.default_rng(0)
    labels, moved = np.arange(n_rows), np.flatnonzero(rng.random(n_rows) < 0.5)
    labels[moved] = rng.permutation(moved)
    return labels
