"""From models and metrics to the claims that are put to the holdout."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import Any

import numpy as np

from skholdout._holdout._account import Part
from skholdout._holdout._claim import Claim, Forecast, variance_range
from skholdout._holdout._hashing import content_digest
from skholdout._holdout._holdout import Request
from skholdout._holdout._step import Look
from skholdout._metrics._metric import Interval, Metric
from skholdout._metrics._predictions import Predictions, dense_array
from skholdout._rows import Indices, Rows, sample_positions
from skholdout._validation import finite_number, log_error_rate, true_or_false
from skholdout._withheld import run_withheld
from skholdout.exceptions import HoldoutWarning, InvalidParameterError
from skholdout.ledger import Record
from skholdout.model_selection._candidate import Candidate, Seen
from skholdout.model_selection._certificate import (
    Certificate,
    Preview,
    Verdict,
    certificate_of,
    verdict_of,
)
from skholdout.model_selection._scoring import Scoring
from skholdout.model_selection._sealed._seal import Seal
from skholdout.model_selection._slices import Slicing

_LONGEST_LABEL = 1000
_UNKNOWN_SIZE = (
    "A sensitivity bounds the expected score on a known number of rows, and the size of a slice is "
    "secret. If the metric is a mean over rows, use a RowScore instead."
)
_EACH_ROW_ALONE = "The model treats each row on its own, and learns nothing from it."


class Inquiry:
    """One call's models and metrics, tried on the development rows."""

    def __init__(
        self,
        seal: Seal,
        models: Sequence[Any],
        scorings: Sequence[tuple[Scoring, bool]],
        *,
        guess: Any = None,
        trusted: Any = False,
        confidence_level: float = 0.95,
        label: Any = None,
    ) -> None:
        """``scorings`` come with whether they use the sealed weights."""
        self._log_delta = log_error_rate(confidence_level)
        if label is not None and not (isinstance(label, str) and len(label) <= _LONGEST_LABEL):
            raise InvalidParameterError(
                f"label must be text of at most {_LONGEST_LABEL:,} characters, such as 'week 12'."
            )
        self._guess = None if guess is None else finite_number("guess", guess)
        self._seal, self._contents, self.development = (
            seal,
            seal.contents(),
            cache(seal.development),
        )
        self._common = {"confidence_level": float(confidence_level), "label": label}
        self._state = seal.account.state()
        self._keys: dict[Claim, str] = {}
        trusted, distinct = (
            true_or_false("trusted", trusted),
            {id(model): model for model in models},
        )
        made = {at: Candidate(one, seal, self.development, trusted) for at, one in distinct.items()}
        self.candidates = [made[id(model)] for model in models]
        y, fitted = self._contents.development_sample.y, [c.origin.model for c in self.candidates]
        y_ndim, classes = 1 if y is None else dense_array(y).ndim, self._contents.sampling.classes
        self.metrics = [one.metric(fitted, y_ndim, classes, weighted) for one, weighted in scorings]
        for candidate in made.values():
            candidate.develop(self.metrics, cross_validate=guess is None)
        for alert in dict.fromkeys(alert for c in self.candidates for alert in c.origin.alerts):
            warnings.warn(alert, HoldoutWarning, stacklevel=5)

    def claim(
        self,
        candidates: Sequence[Candidate],
        metric: Metric,
        names: Mapping[str, str] | None = None,
    ) -> Claim:
        """Return the claim about one model's score, or about the first of two minus the second."""
        seen = [candidate.best[metric] for candidate in candidates]
        positions = _shared_positions(seen)
        interval = metric.interval([each.at(positions) for each in seen])
        forecasts = [self._forecast(metric, interval, seen, None)]
        if forecasts[0] is None:
            raise InvalidParameterError(
                f"{metric.name} is not finite for this model on the development rows, so nothing "
                "was charged. Choose a metric that suits the model and the labels."
            )
        forecasts[0] = self._with_outside_guess(forecasts[0], candidates, metric)
        forecasts += self._second_forecast(candidates, metric, interval, None)
        about = self.about(candidates, metric, interval) | dict(names or {})
        models = tuple(candidate.model for candidate in candidates)
        topic = f"{about['kind']} {metric.name}"
        claim = Claim(models, metric, interval, tuple(filter(None, forecasts)), topic, None, about)
        self._keys[claim] = content_digest(
            *(candidate.key(metric) for candidate in candidates),
            repr([about["model"], about["metric"], metric.name, metric.need, metric.value_range]),
            repr([metric.max_weight, metric.weighted]),
        )
        return claim

    def on_slice(
        self, whole: Claim, candidates: Sequence[Candidate], name: str, members: Indices
    ) -> tuple[Claim, int]:
        """Return the same claim about a slice, and the development rows that it rests on."""
        metric, interval, about = whole.metric, whole.interval, whole.about | {"slice": name}
        if interval.depends_on_size:
            interval = Interval("normal approximation", why_approximate=_UNKNOWN_SIZE)
            about |= self._standing(candidates, interval)
        seen = [candidate.best[metric] for candidate in candidates]
        n_rows = len(np.intersect1d(_shared_positions(seen), members, assume_unique=True))
        forecast = self._forecast(metric, interval, seen, members)
        if forecast is None:
            overall = whole.forecasts[0]
            error = overall.error * math.sqrt(overall.n_rows / max(n_rows, 1))
            forecast = replace(overall, error=error, n_effective=1.0)
        others = self._second_forecast(candidates, metric, interval, members)
        forecasts = forecast, *filter(None, others)
        topic = f"{whole.topic} {name}"
        claim = Claim(whole.models, metric, interval, forecasts, topic, name, about)
        self._keys[claim] = content_digest(self._keys[whole], name, members)
        return claim, n_rows

    def about(self, candidates: Sequence[Candidate], metric: Metric, interval: Interval) -> Record:
        """Return the ledger's record of what is stated, and on what grounds."""
        first, *others = (candidate.origin for candidate in candidates)
        alerts = [alert for origin in (first, *others) for alert in origin.alerts]
        assumes = [text for origin in (first, *others) for text in origin.assumes]
        return self._common | {
            "kind": "comparison" if others else "certificate",
            "metric": metric.name,
            "model": " - ".join(candidate.label for candidate in candidates),
            "slice": None,
            "fingerprint": " ".join(candidate.fingerprint for candidate in candidates),
            "parameters": [candidate.settings for candidate in candidates],
            "trusted": any(candidate.is_vouched_for for candidate in candidates),
            "verified": list(dict.fromkeys(t for one in (first, *others) for t in one.verified)),
            "assumes": list(dict.fromkeys([*assumes, _EACH_ROW_ALONE])),
            "notes": list(dict.fromkeys([*alerts, *self._seal.notes, *interval.notes])),
            **self._standing(candidates, interval),
        }

    def certify(
        self, claims: Sequence[Claim], look: Look, slicing: Slicing | None = None
    ) -> list[Certificate]:
        request = self.request(claims, look is Look.FINAL, slicing)
        if self._state.closed and not self._seal.account.numbered(request.key):
            request = self.request(claims, True, slicing)  # the final one serves for any
        entries = self._contents.holdout.certify(request, look)
        return [self.certificate(entry) for entry in entries]

    def certificate(self, entry: Record) -> Certificate:
        return certificate_of(entry, self._seal.account, self._state)

    def preview(self, claim: Claim, look: Look, threshold: float | None) -> Preview:
        if self._state.closed:  # so that a script that ends with final=True can be run again
            return Preview(math.inf, None, math.inf)
        self._state.refuse_if_halted()
        # With no threshold, the gain is the least by which the score must exceed one.
        threshold = claim.forecasts[0].score if threshold is None else threshold
        widths, gain = self._contents.holdout.preview(self.request([claim], None), look, threshold)
        return Preview(widths[0], widths[1] if len(widths) > 1 else None, gain)

    def check(self, claim: Claim, threshold: float) -> Verdict:
        metric, (new, *_, old) = claim.metric.name, [c.label for c in self.candidates * 2]
        text = f"{metric} of {new} is at least {threshold:g}"
        if claim.is_paired and threshold < 0:
            text = f"the new {new} is at most {-threshold:g} worse than the old {old} in {metric}"
        elif claim.is_paired:
            margin = f" by more than {threshold:g}" if threshold else ""
            text = f"the new {new} beats the old {old} in {metric}{margin}"
        checked = replace(claim, about=claim.about | {"kind": "check", "claim": text})
        self._keys[checked] = self._keys[claim]
        entry = self._contents.holdout.check(self.request([checked], threshold), threshold)
        return verdict_of(entry, self._seal.account, self._state)

    def request(
        self, claims: Sequence[Claim], option: Any, slicing: Slicing | None = None
    ) -> Request:
        subject = content_digest(self._seal.holdout_digest, *map(self._keys.get, claims))
        key = content_digest(subject, repr(option), repr(self._log_delta))
        return Request(
            claims, self._log_delta, key, content_digest(subject, self._seal.token), slicing
        )

    def _standing(self, candidates: Sequence[Candidate], interval: Interval) -> Record:
        broken = [reason for candidate in candidates for reason in candidate.reasons]
        broken += [*self._seal.flaws, *self._seal.account.breaches(self._state)]
        reasons = [*broken, *filter(None, [interval.why_approximate])]
        return {
            "guaranteed": not reasons,
            "approximate": bool(reasons) and not broken,
            "reason": " ".join(dict.fromkeys(reasons)) or None,
            "method": interval.method,
        }

    def _forecast(
        self,
        metric: Metric,
        interval: Interval,
        seen: Sequence[Seen],
        members: Indices | None,
    ) -> Forecast | None:
        positions, sampling = _shared_positions(seen), self._contents.sampling
        n_holdout = round(self._contents.holdout.planned_rows[Part.ALL])
        units = Rows(positions, None, seen[0].at(positions).groups)
        sample = positions[sample_positions(units, n_holdout, None, sampling.ordered)]

        def predictions(some: Indices) -> list[Predictions]:
            some = some if members is None else np.intersect1d(some, members, assume_unique=True)
            return [each.at(some) for each in seen]

        whole = run_withheld(lambda: metric.evaluate(predictions(positions), interval))
        if whole is None:
            if members is None:
                metric.score(predictions(positions)[0])  # shows the metric's own error, if any
            return None
        shape = run_withheld(lambda: metric.evaluate(predictions(sample), interval))
        is_folded = all(each.basis == "cross-validation" for each in seen)
        basis: Any = "cross-validation" if is_folded else "development rows"
        return Forecast.of(whole, len(positions), shape, variance_range(metric, len(seen)), basis)

    def _second_forecast(
        self,
        candidates: Sequence[Candidate],
        metric: Metric,
        interval: Interval,
        members: Indices | None,
    ) -> list[Forecast | None]:
        """A model that was fitted elsewhere may be unlike its clones, and is then its own guide."""
        seen = [
            (one.best if one.origin.verified else one.own).get(metric, one.best[metric])
            for one in candidates
        ]
        if all(each is one.best[metric] for each, one in zip(seen, candidates, strict=True)):
            return []
        return [self._forecast(metric, interval, seen, members)]

    def _with_outside_guess(
        self, forecast: Forecast, candidates: Sequence[Candidate], metric: Metric
    ) -> Forecast:
        """Use the caller's guess; or, if the model could not be cross-validated, its search's."""
        (low, high), guess = metric.score_range(len(candidates)), self._guess
        searched = [candidate.origin.search_scores.get(metric.name) for candidate in candidates]
        if guess is not None and not low <= guess <= high:
            raise InvalidParameterError(
                f"guess must be in the range of the score, [{low:g}, {high:g}]; got {guess}. Give "
                "a cross-validated score, in which greater is better, or leave it out."
            )
        if guess is None and (forecast.basis == "cross-validation" or None in searched):
            return forecast
        basis: Any = "cross-validation" if guess is None else "your guess"
        guess = searched[0] - sum(searched[1:]) if guess is None else guess  # type: ignore[operator,arg-type]
        variance, n_rows = forecast.error**2 * forecast.n_rows, self._contents.n_development
        if forecast.basis != "cross-validation":  # training rows lack the mistakes that vary
            gap = abs(guess - forecast.score)
            variance += gap * (gap if high - low == math.inf else max(high - low - gap, gap))
        error = math.sqrt(variance / n_rows)
        return replace(forecast, score=guess, error=error, n_rows=n_rows, basis=basis)


def _shared_positions(seen: Sequence[Seen]) -> Indices:
    positions = (each.positions for each in seen)
    return reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), positions)
