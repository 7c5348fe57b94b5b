"""From a user's ``scoring`` to a metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri_exp
from sklearn.metrics import check_scoring, get_scorer

from skholdout.bounds._binomial import binomial_interval
from skholdout.model_selection._metrics._protocol import (
    Evidence,
    Metric,
    Procedure,
    Reading,
    Sampling,
    Trial,
)


def resolve_metric(scoring: Any, *, loss_range: Any = None, sensitivity: Any = None) -> Metric:
    get_scorer(scoring)
    return _BlockMetric(scoring)


@dataclass(frozen=True)
class _BlockMetric:
    scoring: Any

    @property
    def name(self) -> str:
        return str(getattr(self.scoring, "__name__", self.scoring))

    @property
    def is_bounded_row_mean(self) -> bool:
        return bool(self.scoring == "accuracy")

    @property
    def score_range(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.is_bounded_row_mean else (-math.inf, math.inf)

    def score(self, trial: Trial) -> float:
        model, rows = trial
        weights = {} if rows.sample_weight is None else {"sample_weight": rows.sample_weight}
        return float(check_scoring(model, self.scoring)(model, rows.X, rows.y, **weights))

    def read(self, trial: Trial) -> Reading:
        n = len(trial.rows)
        if self.is_bounded_row_mean:
            score = self.score(trial)
            share = (score * n + 2) / (n + 4)
            return Reading(score, math.sqrt(share * (1 - share)))
        blocks = [trial.rows.take(np.delete(np.arange(n), slice(i, n, 8))) for i in range(8)]
        scores = [self.score(Trial(trial.model, rows)) for rows in blocks]
        return Reading(self.score(trial), float(np.std(scores) * math.sqrt(7 * n)) or 1.0)

    def procedure(self, development: Sequence[Trial], sampling: Sampling) -> Procedure:
        exact = self.is_bounded_row_mean and sampling.plain and len(development) == 1
        low, high = self.score_range

        def read(trials: Sequence[Trial]) -> Reading:
            first, *rest = map(self.read, trials)
            return Reading(
                first.score - sum(r.score for r in rest), first.spread + sum(r.spread for r in rest)
            )

        def measure(trials: Sequence[Trial]) -> Evidence:
            n = len(trials[0].rows)
            score, spread = read(trials)
            if exact:
                return Evidence(score, partial(binomial_interval, round(score * n), n))

            def interval(log_delta: float) -> tuple[float, float]:
                half = -float(ndtri_exp(log_delta - math.log(2))) * spread / math.sqrt(n)
                return score - half, score + half

            return Evidence(score, interval)

        return Procedure(
            "exact binomial" if exact else "normal approximation",
            None if exact else "No finite-sample bound is known for this metric and sampling.",
            (low, high) if len(development) == 1 else (low - high, high - low),
            read(development),
            exact,
            measure,
        )
