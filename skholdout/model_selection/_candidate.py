"""One model in one call, and all that the development rows tell about it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from skholdout._holdout._claim import Basis
from skholdout._holdout._hashing import content_digest, outputs_digest
from skholdout._metrics._metric import Metric
from skholdout._metrics._opaque import Opaque
from skholdout._metrics._predictions import Predictions
from skholdout._metrics._row_means import Graded
from skholdout._rows import Indices, Rows, sample_positions
from skholdout._withheld import run_withheld
from skholdout.model_selection._description import model_label, model_settings
from skholdout.model_selection._model import ITSELF, Model, refuse_booster
from skholdout.model_selection._origin import find_origin
from skholdout.model_selection._outputs import Array
from skholdout.model_selection._sealed._label_scales import refuse_stale_labels
from skholdout.model_selection._sealed._seal import Seal
from skholdout.model_selection._stored import Lookup, StoredPredictions
from skholdout.model_selection._training import OutOfFold, TrainedModel

_FEWEST_ROWS, _MOST_PROBED = 40, 30
_DEPENDS_ON_BATCH = (
    "The model's prediction for a row depends on the other rows that it is given, so its errors "
    "are not independent. Learn such statistics in fit, not in predict."
)


class Seen(NamedTuple):
    """Prepared predictions for some of the development rows."""

    positions: Indices
    """In the sealed table, ascending."""
    predictions: Predictions
    basis: Basis

    def at(self, positions: Indices) -> Predictions:
        if len(positions) == len(self.positions):
            return self.predictions
        return self.predictions.take(np.searchsorted(self.positions, positions))


class Candidate:
    def __init__(
        self, given: Any, seal: Seal, development: Callable[[], Rows | None], trusted: bool
    ) -> None:
        self._given, self._seal, self._development = given, seal, development
        contents = seal.contents()
        is_stored = isinstance(given, StoredPredictions)
        refuse_booster(given)
        self.origin = find_origin(given, seal, development, trusted)
        self.model = (
            Lookup(given, contents) if is_stored else Model(self.origin.model, contents.sampling)
        )
        self.label, self.settings = (
            model_label(self.origin.model),
            model_settings(self.origin.model),
        )
        self.reasons = [self.origin.reason] if self.origin.reason else []
        self.is_vouched_for = trusted and not self.origin.verified
        self.fingerprint = ""
        self.own: dict[Metric, Seen] = {}
        """The model's own predictions. They are training predictions if it was fitted on these."""
        self.best: dict[Metric, Seen] = {}
        """Out-of-fold predictions where they can be had, and else its own."""

    def develop(self, metrics: Sequence[Metric], cross_validate: bool) -> None:
        """Predict development rows. An error here is the user's to see, and costs nothing."""
        model, rows = self.model, self._own_rows()
        methods = [model.method_for(metric.need) for metric in metrics]
        outputs = self._own_outputs(rows, methods)
        raw = {metric: model.develop(rows, metric.need, outputs) for metric in metrics}
        for metric, seen in raw.items():
            if metric.need.kind == "numbers":
                refuse_stale_labels(self._seal.contents().earlier_label_scales, seen)
        folded = self._out_of_fold(methods, cross_validate)
        if folded is not None:
            development = self._development()
            assert development is not None
            is_whole = len(folded.indices) == len(development)
            validated = development if is_whole else development.take(folded.indices)
        for metric in metrics:
            if folded is not None:
                seen = model.develop(validated, metric.need, folded.outputs)
                self.best[metric] = _seen(metric, validated, seen, "cross-validation")
            if folded is None or not isinstance(metric, Graded):  # grading is dear
                self.own[metric] = _seen(metric, rows, raw[metric], "development rows")
                self.best.setdefault(metric, self.own[metric])
        # How many threads it runs on makes no other model of it.
        settings = [
            (k, v) for k, v in self.settings.items() if not k.endswith(("n_jobs", "verbose"))
        ]
        told = [output for method, output in outputs.items() if method != ITSELF]
        self.fingerprint = outputs_digest(self.label, repr(settings), *told[:1])[:32]
        self._outputs_digest = outputs_digest(self.fingerprint, *told)

    def key(self, metric: Metric) -> str:
        """Return what the same model and metric would give again."""
        own, edits = self.own.get(metric), None
        if own and isinstance(metric, Graded):
            edits = own.predictions.output
        elif own and isinstance(metric, Opaque):
            edits = np.array([metric.score(own.predictions)])
        return outputs_digest(self._outputs_digest, edits)

    def _own_rows(self) -> Rows:
        contents = self._seal.contents()
        sample, sampling = contents.development_sample, contents.sampling
        if isinstance(self.model, Lookup):
            return self._development() or sample
        if self.model.is_estimator:
            return sample
        # A function may be billed by the row, so it gets no more than the holdout has.
        size = max(contents.n_table - contents.n_development, _FEWEST_ROWS)
        size -= 4 * _n_probed(size)
        return sample.take(sample_positions(sample, size, sampling.classes, sampling.ordered))

    def _own_outputs(self, rows: Rows, methods: list[str]) -> dict[str, Array]:
        model, finest = self.model, self.model.methods[0]
        try:
            outputs = model.outputs(rows, methods)
        except Exception as error:
            error.add_note(
                f"The model was given {len(rows)} development rows at once, as one "
                f"{type(rows.X).__name__}, and must return a prediction for each. Nothing was "
                "charged."
            )
            raise
        # Labels alone would not tell apart two models that have memorised these rows.
        if finest not in outputs and (model.is_estimator or methods == [ITSELF]):
            outputs |= run_withheld(lambda: model.outputs(rows, [finest])) or {}
        outputs = dict(sorted(outputs.items(), key=lambda item: item[0] != finest))
        called = [method for method in outputs if method != ITSELF]
        if not isinstance(model, Lookup) and any(
            _depends_on_batch(model, rows, method, outputs[method]) for method in called
        ):
            self.reasons.append(_DEPENDS_ON_BATCH)
        return outputs

    def _out_of_fold(self, methods: list[str], may_fit: bool) -> OutOfFold | None:
        development, refits = self._development(), self.origin.refits
        given = self._given
        is_trained = isinstance(given, TrainedModel) and given._account and development
        if is_trained and (stored := given._out_of_sample(self.model, development, methods)):
            return stored
        if (
            refits is None
            or not may_fit
            or self.model.classes != (self.model.sampling.classes or ())
        ):
            return None
        folded = refits.out_of_fold(keep_models=ITSELF in methods)
        return folded if folded and folded.outputs.keys() >= set(methods) else None


def _seen(metric: Metric, rows: Rows, raw: Predictions, basis: Basis) -> Seen:
    assert rows.positions is not None
    predictions = metric.prepare(raw)
    metric.check(predictions)
    return Seen(rows.positions, predictions, basis)


def _n_probed(n_rows: int) -> int:
    return min(_MOST_PROBED, n_rows // 12)


def _depends_on_batch(model: Model, rows: Rows, method: str, whole: Array) -> bool:
    """Predict again the rows at one end of the output, whose statistics are unlike the whole's."""
    column = whole.reshape(len(whole), -1)[:, -1]
    order = np.argsort(
        column if column.dtype.kind in "biuf" else [*map(str, column)], kind="stable"
    )
    count = _n_probed(len(rows))
    high, low, enough = order[len(order) - count :], order[:count], min(3, 1 + count // 4)

    def output(batch: Indices) -> Array | None:
        return run_withheld(lambda: model.outputs(rows.take(batch), [method])[method][:count])

    alone = output(high) if count > 1 else None
    if alone is None or _n_differing(whole[high], alone) < enough:
        return False
    # A model that answers at random differs from itself; or, if it is seeded, by position alone.
    mixed, again = output(np.r_[high, low]), output(high)
    if mixed is None or again is None:
        return False
    return _n_differing(alone, mixed) >= enough and not _n_differing(alone, again)


def _n_differing(one: Array, other: Array) -> int:
    if one.dtype.kind == other.dtype.kind == "f" and one.shape == other.shape:
        slack = 1e-4 * np.abs(one[np.isfinite(one)]).max(initial=0)  # single precision varies
        differs = ~np.isclose(one, other, rtol=0, atol=slack, equal_nan=True)
        return int(differs.reshape(len(one), -1).any(axis=1).sum())
    pairs = zip(one.tolist(), other.tolist(), strict=True)
    return sum(content_digest([a]) != content_digest([b]) for a, b in pairs)
