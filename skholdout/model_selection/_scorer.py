"""The scorer that passes every candidate's score through guess-and-check."""

import inspect
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from skholdout._display import html_table
from skholdout._holdout._account import Part
from skholdout._holdout._claim import Claim
from skholdout._holdout._step import Look
from skholdout._pickling import StablePickle
from skholdout._rows import Rows
from skholdout._validation import finite_number, tolerance_value, true_or_false, whole_number
from skholdout._withheld import hides_locals
from skholdout.exceptions import (
    HoldoutMisuseError,
    InvalidParameterError,
    LedgerError,
    SearchAborted,
)
from skholdout.model_selection._answers import Answers, plain_score
from skholdout.model_selection._certificate import Certificate, Preview, Verdict
from skholdout.model_selection._claims import Inquiry
from skholdout.model_selection._scoring import Scoring
from skholdout.model_selection._sealed._recognition import recognise
from skholdout.model_selection._splitter import ReusableHoldoutCV

_METRIC_PARAMETERS = ("scoring", "loss_range", "sensitivity", "max_weight", "score_range")
_PARAMETERS = ("cv", "tolerance", "max_wrong", *_METRIC_PARAMETERS)


class GuessAndCheckScorer(StablePickle):
    """Score on a validation fold, and check that score against the sealed holdout.

    The fold's score is the guess. If the holdout agrees within the tolerance, the guess is
    returned, and almost nothing is revealed. Otherwise the guess is wrong, and the holdout's
    score is returned, rounded to within a quarter of the tolerance. Training rows and fresh data
    get their plain score, free.

    Parameters
    ----------
    cv : ReusableHoldoutCV
        The splitter that owns the holdout. Give the same one to the search.
    scoring : str, scorer or None, default="accuracy"
        Any scikit-learn scoring name or scorer, or a :class:`RowScore`. None is the estimator's
        ``score`` method.
    tolerance : "auto" or float, default="auto"
        How far a right guess may be from the holdout's score. "auto" is four standard errors
        of their difference, estimated from the fold.
    max_wrong : int or None, default=25
        Halt once the account has this many wrong guesses. None never halts.
    loss_range : (float, float), optional
        Declares that the metric is a mean of per-row losses, to be clipped to this range. An
        unbounded loss needs it for a guarantee.
    sensitivity : float, optional
        Declares that one of n rows moves the metric by at most ``sensitivity / n``.
    max_weight : float, optional
        Declares the most that one row or group can count for: its weight, or its number of rows.
        Groups and weights need it for a guarantee.
    score_range : (float, float), optional
        Declares the lowest and highest score of a metric of your own. Answers stay within it.

    See Also
    --------
    ReusableHoldoutCV : The splitter that owns the holdout.

    References
    ----------
    .. [1] P. Goebels, "Description Length Bounds III", 2019.
    .. [2] J. Feng et al., "Sequential algorithmic modification with test data reuse", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> X_dev, y_dev = cv.seal(*load_digits(return_X_y=True))
    >>> scorer = GuessAndCheckScorer(cv)
    >>> grid = {"n_neighbors": [1, 5]}
    >>> search = GridSearchCV(KNeighborsClassifier(), grid, cv=cv, scoring=scorer)
    >>> certificate = scorer.certify(search.fit(X_dev, y_dev))
    >>> certificate.low > 0.9
    True
    """

    def __init__(
        self,
        cv: ReusableHoldoutCV,
        scoring: Any = "accuracy",
        *,
        tolerance: float | str = "auto",
        max_wrong: int | None = 25,
        loss_range: tuple[float, float] | None = None,
        sensitivity: float | None = None,
        max_weight: float | None = None,
        score_range: tuple[float, float] | None = None,
    ) -> None:
        self.cv = cv
        self.scoring = scoring
        self.tolerance = tolerance
        self.max_wrong = max_wrong
        self.loss_range = loss_range
        self.sensitivity = sensitivity
        self.max_weight = max_weight
        self.score_range = score_range
        self._weight_request: bool | str | None = True
        self._adopt(vars(self))

    @hides_locals
    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the checked score on validation rows, and the plain score on others.

        Parameters
        ----------
        estimator : fitted estimator
            The candidate.
        X, y : array-like
            The rows to score it on.
        sample_weight : array-like, optional
            Their weights.

        Returns
        -------
        float
            The score. Greater is better.

        Raises
        ------
        HoldoutHaltedError, HoldoutScoringError
            After ``max_wrong`` wrong guesses, or if scoring fails on the sealed rows. A search
            records its ``error_score`` and goes on.
        SearchAborted
            On misuse or a ledger fault. It stops a search.
        """
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        given, shared = Rows(X, y, None, weights), self.cv._shared
        try:
            validation = recognise(shared, estimator, given, weighted=self._accept_sample_weight())
            if validation is None:
                return plain_score(self._scoring, estimator, given)
            return self._answers().of_fold(estimator, validation)
        except (HoldoutMisuseError, LedgerError) as error:
            raise SearchAborted(str(error)) from error

    @hides_locals
    def ask(
        self,
        model: Any,
        guess: float | None = None,
        *,
        trusted: bool = False,
        label: str | None = None,
    ) -> float:
        """Return a model's checked score, with no search.

        Parameters
        ----------
        model : model
            See :meth:`certify`.
        guess : float, optional
            The score that you expect. By default it is cross-validated.
        trusted : bool, default=False
            See :meth:`certify`. It decides whether the answer has an interval in ``history()``.
        label : str, optional
            A note for the ledger.

        Returns
        -------
        float
            The guess, or if that is wrong, a score within the tolerance of the holdout's.
        """
        return self._answers().of_model(model, guess, trusted, label)

    @hides_locals
    def certify(
        self,
        estimator: Any,
        *,
        guess: float | None = None,
        final: bool = False,
        trusted: bool = False,
        confidence_level: float = 0.95,
        label: str | None = None,
    ) -> Certificate:
        """Return an interval for a model's score on fresh data.

        It is valid however the model was chosen. An account's first ``certify`` or ``compare``
        gives the holdout's own score. Later ones confirm the cross-validated score, unless they
        are final. It works after a halt, and asking again for the same one is nearly free.

        Parameters
        ----------
        estimator : model
            What ``cv.train`` returns, a fitted search or estimator, any object with ``predict`` or
            ``predict_proba``, a function of the rows, or :class:`StoredPredictions`.
        guess : float, optional
            A cross-validated score, to spare the cross-validation that is otherwise run. A bad
            guess widens intervals, and never makes one false.
        final : bool, default=False
            Spend all that is left, for the narrowest interval, and close the account.
        trusted : bool, default=False
            Vouch that the model never saw the sealed rows. It is needed for a guarantee unless
            the model comes from ``cv.train`` or a search, or a refit gives it again.
        confidence_level : float, default=0.95
            The probability with which all of the account's statements hold together.
        label : str, optional
            A note for the ledger.

        Returns
        -------
        Certificate
            The score, its interval, and whether that is guaranteed.
        """
        return self._certify(
            [estimator],
            final,
            guess=guess,
            trusted=trusted,
            confidence_level=confidence_level,
            label=label,
        )

    @hides_locals
    def compare(
        self,
        new: Any,
        old: Any,
        *,
        guess: float | None = None,
        final: bool = False,
        trusted: bool = False,
        confidence_level: float = 0.95,
        label: str | None = None,
    ) -> Certificate:
        """Return a paired interval for the score of ``new`` minus that of ``old``.

        To learn only whether ``new`` is better, :meth:`check` is cheaper and finds smaller gains.

        Parameters
        ----------
        new, old : model
            A model fitted on some of the sealed frame's columns is given only those.
        guess : float, optional
            The difference of their cross-validated scores.
        final : bool, default=False
            Spend all that is left, for the narrowest interval, and close the account.
        trusted : bool, default=False
            Vouch that the model never saw the sealed rows. It is needed for a guarantee unless
            the model comes from ``cv.train`` or a search, or a refit gives it again.
        confidence_level : float, default=0.95
            The probability with which all of the account's statements hold together.
        label : str, optional
            A note for the ledger.

        Returns
        -------
        Certificate
            ``low > 0`` says that ``new`` is better.
        """
        return self._certify(
            [new, old],
            final,
            guess=guess,
            trusted=trusted,
            confidence_level=confidence_level,
            label=label,
        )

    @hides_locals
    def check(
        self,
        model: Any,
        *,
        beats: Any = None,
        by: float = 0.0,
        at_least: float | None = None,
        guess: float | None = None,
        trusted: bool = False,
        confidence_level: float = 0.95,
        label: str | None = None,
    ) -> Verdict:
        """Confirm that a model beats another, or reaches a score.

        An outcome that the development rows foretell costs almost nothing.

        Parameters
        ----------
        model : model
            See :meth:`certify`.
        beats : model, optional
            The model to beat. Give this or ``at_least``.
        by : float, default=0.0
            The margin to beat it by. A negative one checks that ``model`` is not much worse.
        at_least : float, optional
            The score to reach.
        guess : float, optional
            The cross-validated score; with ``beats``, the difference of the two.
        trusted : bool, default=False
            Vouch that the model never saw the sealed rows. It is needed for a guarantee unless
            the model comes from ``cv.train`` or a search, or a refit gives it again.
        confidence_level : float, default=0.95
            The probability with which all of the account's statements hold together.
        label : str, optional
            A note for the ledger.

        Returns
        -------
        Verdict
            True if it passed. A failed check claims nothing.
        """
        threshold = _threshold(beats, by, at_least)
        if threshold is None:
            raise InvalidParameterError("Give either beats=, with an optional by=, or at_least=.")
        options = {"trusted": trusted, "confidence_level": confidence_level, "label": label}
        inquiry, claim = self._claim(
            [model, *[beats] * (beats is not None)], guess=guess, **options
        )
        lowest, highest = claim.score_range
        if not lowest <= threshold <= highest:
            raise InvalidParameterError(
                f"{'at_least' if beats is None else 'by'}={threshold:g} is outside the range "
                f"[{lowest:g}, {highest:g}] of {claim.metric.name}. Greater is always better, so "
                "an error of at most 5 is at_least=-5."
            )
        return inquiry.check(claim, threshold)

    def preview(
        self,
        model: Any,
        *,
        beats: Any = None,
        by: float = 0.0,
        at_least: float | None = None,
        guess: float | None = None,
        final: bool = False,
        trusted: bool = False,
        confidence_level: float = 0.95,
    ) -> Preview:
        """Return how wide a certificate would be, and what gain a check could confirm.

        It touches no sealed row, and costs nothing. On a closed account both are infinite.

        Parameters
        ----------
        model : model
            See :meth:`certify`.
        beats, by, at_least : optional
            As for :meth:`check`. With ``beats``, the widths are those of a comparison.
        guess : float, optional
            A cross-validated score.
        final : bool, default=False
            Whether to preview a final certificate. The account stays open.
        trusted : bool, default=False
            See :meth:`certify`.
        confidence_level : float, default=0.95
            The certificate's level.

        Returns
        -------
        Preview
            The widths to expect now and next time, and the ``detectable`` gain.
        """
        look = Look.FINAL if true_or_false("final", final) else Look.PRECISE
        models, threshold = [model, *[beats] * (beats is not None)], _threshold(beats, by, at_least)
        inquiry, claim = self._claim(
            models, guess=guess, trusted=trusted, confidence_level=confidence_level
        )
        return inquiry.preview(claim, look, threshold)

    def stop_study_at_halt(self, study: Any, trial: Any) -> None:
        """Stop an Optuna study once the holdout has halted; pass it in ``callbacks=[...]``.

        Parameters
        ----------
        study, trial : object
            Optuna gives these.
        """
        if self.max_wrong is not None and self.cv.status().n_wrong >= self.max_wrong:
            study.stop()

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a search gives this scorer its ``sample_weight``, as it does at first.

        Parameters
        ----------
        sample_weight : bool, str or None
            False to weight the fits but not the scores, or a string for an alias.

        Returns
        -------
        GuessAndCheckScorer
            This scorer.
        """
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for ``sample_weight`` when metadata routing is on.

        Returns
        -------
        MetadataRequest
            The request of the ``score`` method.
        """
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without metadata routing, a search asks this of each scorer in a dict.
        return self._weight_request is not False

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PARAMETERS and "_weight_request" in vars(self):
            self._adopt(vars(self) | {name: value})
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scoring"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("_metric", None)  # the first release's own classes
        vars(self).update({"max_weight": None, "score_range": None} | state)

    def __getattr__(self, name: str) -> Any:
        message = f"{type(self).__name__!r} object has no attribute {name!r}"
        if name == "_score_func":
            message += (
                ". TunedThresholdClassifierCV takes a scorer apart, which would skip the check. "
                "Search over the threshold of a FixedThresholdClassifier instead."
            )
        raise AttributeError(message)

    def __repr__(self) -> str:
        changed = "".join(
            f", {name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(GuessAndCheckScorer).parameters.items()
            if name != "cv" and repr(getattr(self, name)) != repr(parameter.default)
        )
        return f"{type(self).__name__}({self.cv!r}{changed})"

    def _repr_html_(self) -> str:
        rows = [
            ("Metric", self._scoring.name),
            ("Tolerance", str(self.tolerance)),
            ("Wrong guesses allowed", "any" if self.max_wrong is None else str(self.max_wrong)),
        ]
        return html_table(type(self).__name__, rows) + self.cv._repr_html_()

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(*(getattr(self, name) for name in _METRIC_PARAMETERS))

    def _adopt(self, parameters: dict[str, Any]) -> None:
        """Check the parameters, and let them take effect."""
        cv, tolerance, max_wrong = (parameters[name] for name in _PARAMETERS[:3])
        if not isinstance(cv, ReusableHoldoutCV):
            raise InvalidParameterError(f"cv must be a ReusableHoldoutCV; got {type(cv).__name__}.")
        if isinstance(parameters["scoring"], GuessAndCheckScorer):
            raise InvalidParameterError(
                "scoring is already a GuessAndCheckScorer. Give its metric instead."
            )
        if not isinstance(tolerance, str):
            tolerance_value("tolerance", tolerance)
        elif tolerance != "auto":
            raise InvalidParameterError(
                f"tolerance must be 'auto' or a positive number; got {tolerance!r}."
            )
        if max_wrong is not None:
            whole_number("max_wrong", max_wrong)
        self._scoring = Scoring(*(parameters[name] for name in _METRIC_PARAMETERS))
        cv._shared.allow_wrong(max_wrong)

    def _answers(self) -> Answers:
        seal, weighted = self.cv._shared.required_seal(), self._accept_sample_weight()
        tolerance = None if isinstance(self.tolerance, str) else float(self.tolerance)
        part = Part.ALL if self.cv.reserve == 0 else Part.CHECKED
        return Answers(seal, self._scoring, weighted, tolerance, self.max_wrong, part)

    def _claim(self, models: list[Any], **options: Any) -> tuple[Inquiry, Claim]:
        scorings = [(self._scoring, self._accept_sample_weight())]
        inquiry = Inquiry(self.cv._shared.required_seal(), models, scorings, **options)
        return inquiry, inquiry.claim(inquiry.candidates, inquiry.metrics[0])

    def _certify(self, models: list[Any], final: Any, **options: Any) -> Certificate:
        look = Look.FINAL if true_or_false("final", final) else Look.PRECISE
        inquiry, claim = self._claim(models, **options)
        return inquiry.certify([claim], look)[0]


def _threshold(beats: Any, by: Any, at_least: Any) -> float | None:
    if (beats is not None and at_least is not None) or (beats is None and by != 0):
        raise InvalidParameterError("Give either beats=, with an optional by=, or at_least=.")
    if beats is not None:
        return finite_number("by", by)
    return None if at_least is None else finite_number("at_least", at_least)
