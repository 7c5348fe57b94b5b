"""Check one model's score, from a validation fold or from the caller, against the sealed rows."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from skholdout._holdout._account import Part
from skholdout._holdout._claim import Predictor
from skholdout._holdout._guess import Guess
from skholdout._holdout._hashing import content_digest
from skholdout._metrics._metric import Metric
from skholdout._metrics._predictions import Predictions, Sampling, dense_array
from skholdout._rows import Rows
from skholdout._validation import is_number
from skholdout._withheld import run_withheld
from skholdout.exceptions import AccountClosedError
from skholdout.ledger import Record
from skholdout.model_selection._claims import Inquiry
from skholdout.model_selection._description import model_label
from skholdout.model_selection._model import Model
from skholdout.model_selection._origin import has_prefitted_part
from skholdout.model_selection._scoring import Scoring
from skholdout.model_selection._sealed._folds import sorted_classes
from skholdout.model_selection._sealed._recognition import Validation
from skholdout.model_selection._sealed._seal import Seal


@dataclass(frozen=True)
class Answers:
    seal: Seal
    scoring: Scoring
    weighted: bool
    tolerance: float | None
    """None is the automatic one."""
    max_wrong: int | None
    part: Part

    def of_fold(self, estimator: Any, validation: Validation) -> float:
        sampling = validation.sampling_in_form(self.seal.contents().sampling)
        model, metric, seen = _tried(
            self.scoring, estimator, validation.rows, sampling, self.weighted
        )
        metric.check(seen)
        guess = self._guess(metric, seen, validation.rows_before_holdout)
        if not math.isfinite(guess.value + guess.tolerance):
            return guess.value  # no score, or too few rows to say when it would be wrong
        is_sound = self._has_interval(metric, seen) and not has_prefitted_part(estimator)
        about = {"model": model_label(estimator)}
        in_form = _InForm(model, validation.in_form)
        return self._answer(in_form, metric, guess, about, is_sound, lambda: _structure(estimator))

    def of_model(self, model: Any, value: Any, trusted: Any, label: Any) -> float:
        if not (state := self.seal.account.state()).closed:
            state.refuse_if_halted(self.max_wrong)
        scorings = [(self.scoring, self.weighted)]
        inquiry = Inquiry(self.seal, [model], scorings, guess=value, trusted=trusted, label=label)
        (candidate,), (metric,) = inquiry.candidates, inquiry.metrics
        claim, seen = inquiry.claim([candidate], metric), candidate.best[metric].predictions
        tolerance = self._guess(metric, seen, len(seen) / 2).tolerance
        guess = Guess(claim.forecasts[0].score, tolerance, metric.score_range())
        if not math.isfinite(tolerance):
            return guess.value
        kept = ("model", "label", "fingerprint", "parameters", "trusted", "verified", "assumes")
        about = {name: claim.about[name] for name in kept}
        about["reason"] = " ".join(candidate.reasons) or None
        is_sound = self._has_interval(metric, seen) and not candidate.reasons
        return self._answer(
            candidate.model, metric, guess, about, is_sound, lambda: candidate.key(metric)
        )

    def _guess(self, metric: Metric, seen: Predictions, rows_before_holdout: float) -> Guess:
        if self.tolerance is not None:
            return Guess(metric.score(seen), self.tolerance, metric.score_range())
        n_checked = round(self.seal.contents().holdout.planned_rows[self.part])
        score, tolerance = metric.guess(seen, n_checked, rows_before_holdout + n_checked / 2)
        return Guess(score, tolerance, metric.score_range())

    def _has_interval(self, metric: Metric, seen: Predictions) -> bool:
        is_plain = not (seen.is_pooled or seen.sampling.ordered or seen.sampling.stratified)
        return is_plain and metric.is_bounded_mean and not self.seal.flaws

    def _answer(
        self,
        model: Predictor,
        metric: Metric,
        guess: Guess,
        about: Record,
        has_interval: bool,
        name_of_model: Callable[[], str],
    ) -> float:
        mean_range = list(metric.score_range()) if has_interval else None
        try:
            return self.seal.contents().holdout.answer(
                model,
                metric,
                guess,
                part=self.part,
                max_wrong=self.max_wrong,
                failure_key=cache(
                    lambda: content_digest(name_of_model(), metric.name, self.seal.token)
                ),
                about=about | {"metric": metric.name, "mean_range": mean_range},
            )
        except AccountClosedError:  # so that a script that is run again reaches its statements
            return guess.value


def plain_score(scoring: Scoring, estimator: Any, rows: Rows) -> float:
    """Score rows that are neither sealed nor a fold."""
    classes = sorted_classes(rows.y)
    if classes is not None and hasattr(estimator, "classes_"):
        classes = tuple(sorted({*classes, *list(estimator.classes_)}))
    _, metric, seen = _tried(scoring, estimator, rows, Sampling(classes), True)
    return metric.score(seen)


@dataclass(frozen=True)
class _InForm:
    """A model that takes the sealed rows in the form in which its search passed the fold."""

    model: Model
    convert: Callable[[Rows], Rows]

    def predict(self, rows: Rows, metrics: Sequence[Metric]) -> list[Predictions]:
        return self.model.predict(self.convert(rows), metrics)


def _tried(
    scoring: Scoring, estimator: Any, rows: Rows, sampling: Sampling, weighted: bool
) -> tuple[Model, Metric, Predictions]:
    model, y_ndim = Model(estimator, sampling), 1 if rows.y is None else dense_array(rows.y).ndim
    metric = scoring.metric([estimator], y_ndim, model.classes or None, weighted)
    return model, metric, metric.prepare(model.develop(rows, metric.need))


def _structure(estimator: Any) -> str:
    """Name all models that differ only in numeric settings, and so are likely to fail alike."""
    settings = run_withheld(lambda: estimator.get_params()) or {}
    parts = [
        (name, type(value) if hasattr(value, "get_params") else value)
        for name, value in settings.items()
        if not (is_number(value) or value is None or name.endswith(("steps", "transformers")))
    ]
    return re.sub(" at 0x[0-9a-f]+", "", repr([type(estimator), parts]))
