"""Find out whether a model learned from the development rows alone."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skholdout._rows import Rows
from skholdout._withheld import run_withheld
from skholdout.exceptions import InvalidParameterError
from skholdout.model_selection._model import fitted_columns, in_columns
from skholdout.model_selection._reproducing import carried_parts, is_prefitted, same_state
from skholdout.model_selection._sealed._seal import Seal
from skholdout.model_selection._training import OutOfFold, TrainedModel, cross_validate, fit_clone

_VOUCH = "pass trusted=True if it never saw the sealed rows"
_REMEDIES = f"Fit it with cv.train or a search on this splitter, or {_VOUCH}."
_UNKNOWN = "The model may have seen the sealed rows: {}. "
_PREFITTED = (
    _UNKNOWN.format("a part of it arrived already fitted")
    + f"Let that part be fitted too, or {_VOUCH}."
)

_refits: WeakKeyDictionary[Any, "Refits"] = WeakKeyDictionary()


@dataclass
class Origin:
    model: Any
    """What predicts: a search's winner, or in drop-in use a clone that never saw the holdout."""
    refits: "Refits | None" = None
    reason: str | None = None
    """Why it may have seen the sealed rows."""
    verified: list[str] = field(default_factory=list)
    assumes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    search_scores: dict[str, float] = field(default_factory=dict)
    """A search's score for its winner, by the metric's name."""


class Refits:
    """Clones of one estimator, fitted on one seal's development rows, each at most once."""

    def __init__(self, estimator: Any, seal: Seal, rows: Rows) -> None:
        self._blank, self._token = clone(estimator), seal.token
        self._columns = fitted_columns(estimator)
        self._rows = Rows(in_columns(rows.X, self._columns), rows.y, None, rows.sample_weight)
        self._folds, self._sampling = seal.contents().folds, seal.contents().sampling
        self._params: dict[str, Any] = {}
        self._out_of_fold: dict[bool, OutOfFold | None] = {}

    @classmethod
    def of(cls, estimator: Any, seal: Seal, rows: Rows | None) -> "Refits | None":
        """Return None for what cannot be fitted afresh, or would spend a privacy budget on it."""
        if rows is None or not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
            return None
        parts = run_withheld(lambda: list(carried_parts(estimator)))
        if parts is None or any(is_prefitted(one) or _is_budget(one) for one in parts):
            return None
        new = run_withheld(lambda: cls(estimator, seal, rows))
        with suppress(Exception):  # an estimator may be unhashable, or hold what has no state
            if new is not None and not new._repeats(_refits.get(estimator)):
                _refits[estimator] = new
            return _refits[estimator]
        return new

    def reproduces(self, model: Any) -> bool:
        if run_withheld(lambda: same_state(model, self.whole)):
            return True
        if self._rows.sample_weight is None or not run_withheld(
            lambda: same_state(model, self._weighted)
        ):
            return False
        self._params = {self._weight_name: self._rows.sample_weight}
        return True

    def out_of_fold(self, keep_models: bool) -> OutOfFold | None:
        """Return None if a fit fails, as one does that needs fit parameters."""
        if keep_models not in self._out_of_fold:
            self._out_of_fold[keep_models] = run_withheld(
                lambda: cross_validate(
                    _detached(self._blank),
                    self._rows,
                    self._folds,
                    self._sampling,
                    self._params,
                    keep_models,
                )
            )
        return self._out_of_fold[keep_models]

    @cached_property
    def whole(self) -> Any:
        if any(map(_is_our_scorer, self._blank.get_params().values())):  # which would be charged
            return None
        return run_withheld(lambda: fit_clone(self._blank, self._rows, {}))

    @cached_property
    def _weighted(self) -> Any:
        return fit_clone(self._blank, self._rows, {self._weight_name: self._rows.sample_weight})

    @property
    def _weight_name(self) -> str:
        steps = getattr(self._blank, "steps", None)
        return f"{steps[-1][0]}__sample_weight" if steps else "sample_weight"

    def _repeats(self, other: "Refits | None") -> bool:
        return (
            other is not None
            and (self._token, self._columns) == (other._token, other._columns)
            and same_state(self._blank, other._blank)
        )


def find_origin(
    given: Any, seal: Seal, development: Callable[[], Rows | None], trusted: bool
) -> Origin:
    is_search = all(hasattr(given, name) for name in ("refit", "estimator", "error_score", "cv"))
    if is_search and not hasattr(given, "best_estimator_"):
        raise _no_winner(given, seal)
    model = given.best_estimator_ if is_search else given
    model = given._model if isinstance(given, TrainedModel) else model
    origin = Origin(model, Refits.of(model, seal, development()))
    if is_search:
        _read_search(given, seal, origin)
    if seal.drop_in:  # whose account is never guaranteed
        if origin.refits and origin.refits.whole is not None:
            origin.model = origin.refits.whole
            origin.assumes.append(
                "This is the score of a clone that was refitted on the development rows, without "
                "fit parameters, since seal was not called."
            )
        return origin
    if isinstance(given, TrainedModel):
        _judge_trained(given, seal, origin)
    elif (is_search or _checking(getattr(given, "scoring", None))) and _account_of(given):
        _judge_search(given, seal, origin)
    elif trusted:
        origin.reason = "Nothing is refitted to find out."
    else:
        _judge_by_refit(origin)
    if origin.reason and trusted:
        origin.reason = None
        origin.assumes.append("The caller vouches that the model never saw the sealed rows.")
    elif not origin.reason:
        origin.assumes.append("Its settings and features were chosen without the sealed rows.")
    return origin


def has_prefitted_part(estimator: Any) -> bool:
    return any(map(is_prefitted, carried_parts(estimator)))


def _judge_trained(trained: TrainedModel, seal: Seal, origin: Origin) -> None:
    if trained._account is None:
        origin.reason, origin.refits = _PREFITTED, None
    elif trained._account != seal.account.uid:
        origin.reason = _UNKNOWN.format("it was trained on another account") + _REMEDIES
    else:
        origin.verified.append("cv.train fitted it on this account's development rows.")


def _judge_search(search: Any, seal: Seal, origin: Origin) -> None:
    accounts = set(map(_account_of, [search, *_scorers(search.scoring).values()]))
    if accounts - {None, seal.account.uid}:
        origin.reason = _UNKNOWN.format("the search or its scorer used another account") + _REMEDIES
    elif has_prefitted_part(origin.model):
        origin.reason = _PREFITTED
    else:
        origin.verified.append("A search fitted it on this account's development rows.")
        origin.assumes.append("The search's winner has not been fitted again since.")


def _judge_by_refit(origin: Origin) -> None:
    if origin.refits is None:
        is_estimator = hasattr(origin.model, "get_params")
        if is_estimator and run_withheld(lambda: has_prefitted_part(origin.model)):
            origin.reason = _PREFITTED
        else:
            remedies = _REMEDIES if is_estimator else f"For a guarantee, {_VOUCH}."
            origin.reason = _UNKNOWN.format("it cannot be refitted to find out") + remedies
    elif origin.refits.reproduces(origin.model):
        origin.verified.append("A clone fitted on the development rows has the same state.")
    else:
        origin.reason = (
            _UNKNOWN.format(
                "a clone fitted on the development rows comes out differently, as it also does "
                "without a random_state or with fit parameters"
            )
            + _REMEDIES
        )


def _no_winner(search: Any, seal: Seal) -> Exception:
    way_on = "fit the model of your choice with cv.train, and certify that"
    if not search.refit and hasattr(search, "n_splits_"):
        return InvalidParameterError(
            f"This search has no best_estimator_. Search with refit=True, or {way_on}."
        )
    if _has_halted(_checking(search.scoring), seal):
        return NotFittedError(
            "This search has no winner: the holdout has halted after too many wrong guesses, so "
            f"candidates get no score. Certificates are still given: {way_on}. To let a search "
            "finish, give its scorer a larger max_wrong."
        )
    if hasattr(search, "n_splits_"):
        return NotFittedError(
            "This search has no winner, since its fit ended in an error. Mend that error and fit "
            f"it again, or {way_on}."
        )
    return NotFittedError("This search is not fitted yet. Call its fit method first.")


def _read_search(search: Any, seal: Seal, origin: Origin) -> None:
    """Note the winner's scores, and what the user should know of how the search went."""
    checked = _checking(search.scorer_)
    if not checked:
        return
    scores = {key: np.asarray(search.cv_results_[f"mean_test_{key}"], float) for key in checked}
    for key, scorer in checked.items() if hasattr(search, "best_index_") else ():
        if math.isfinite(score := float(scores[key][search.best_index_])):
            origin.search_scores[scorer._scoring.name] = score
    unscored = np.any([np.isnan(column) for column in scores.values()], axis=0)
    if unscored.any() and _has_halted(checked, seal):
        origin.alerts.append(
            f"The search was cut short: the holdout halted, and {unscored.sum()} of "
            f"{len(unscored)} candidates have no score. A better one may be among them."
        )
    elif unscored.all():
        origin.alerts.append(
            "Every candidate's score is NaN: the metric was undefined on some fold, as when a "
            "fold lacks a class or has one row, or fitting or scoring failed there. Search with "
            "error_score='raise' to see an error, or use fewer folds or another metric."
        )
    if not math.isfinite(getattr(search, "best_score_", 0.0)):
        origin.alerts.append(
            "The winner's own score is NaN, so the search chose it arbitrarily. The interval is "
            "for that model all the same."
        )


def _scorers(scoring: Any) -> dict[str, Any]:
    return scoring if isinstance(scoring, dict) else {"score": scoring}


def _checking(scoring: Any) -> dict[str, Any]:
    """Return those of a search's scorers that are ours."""
    scorers = _scorers(scoring).items()
    return {key: scorer for key, scorer in scorers if _account_of(scorer)}


def _account_of(user: Any) -> str | None:
    """Return the account of the splitter that a search or a scorer has as its ``cv``."""
    seal = getattr(getattr(getattr(user, "cv", None), "_shared", None), "seal", None)
    return seal and seal.account.uid


def _is_our_scorer(part: Any) -> bool:
    return hasattr(type(part), "certify")


def _detached(estimator: Any) -> Any:
    """Return a clone that can be fitted on a fold, as LogisticRegressionCV(cv=cv) cannot."""
    plain = {
        name: value.scoring if _is_our_scorer(value) else value.n_splits
        for name, value in estimator.get_params().items()
        if _is_our_scorer(value) or hasattr(type(value), "seal")
    }
    return clone(estimator).set_params(**plain) if plain else estimator


def _has_halted(scorers: dict[str, Any], seal: Seal) -> bool:
    limits = [scorer.max_wrong for scorer in scorers.values() if scorer.max_wrong is not None]
    return any(seal.account.state().n_wrong >= limit for limit in limits)


def _is_budget(part: Any) -> bool:
    return any(cls.__name__ == "PrivacyBudget" for cls in type(part).__mro__)
