"""The splitter's methods that train a model, report on it, and read the account."""

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from skholdout._holdout._account import AccountState, HoldoutAccount
from skholdout._holdout._history import history_of
from skholdout._validation import log_error_rate
from skholdout._withheld import hides_locals
from skholdout.accounting import Status
from skholdout.model_selection._report import Report
from skholdout.model_selection._reporting import make_report
from skholdout.model_selection._training import TrainedModel, train


class AccountViews:
    if TYPE_CHECKING:
        _shared: Any

        def _account(self) -> HoldoutAccount | None: ...

    def train(
        self, estimator: Any, *, n_jobs: int | None = None, **fit_params: Any
    ) -> TrainedModel:
        """Cross-validate a clone on the folds, and then fit one on all development rows.

        It touches no sealed row, and costs the account nothing.

        Parameters
        ----------
        estimator : estimator
            Any scikit-learn estimator or pipeline.
        n_jobs : int, optional
            How many fits to run at once. -1 is one for each core.
        **fit_params
            Passed to ``fit``. One with a value for each development row, such as
            ``sample_weight``, is cut to each fold. They must hold no sealed row.

        Returns
        -------
        TrainedModel
            The fitted model, with its origin and its out-of-fold predictions.
        """
        return train(self._shared.required_seal(), estimator, n_jobs, fit_params)

    def status(self) -> Status:
        """Return how much of the holdout has been used.

        Returns
        -------
        Status
            The account's ``n_queries``, ``n_wrong``, ``n_certificates`` and ``bits``.
        """
        account = self._account()
        return (account.state() if account else AccountState()).status()

    def history(self, *, confidence_level: float = 0.95) -> dict[str, NDArray[Any]]:
        """Return all that the account has stated as a dict of columns, like ``cv_results_``.

        Parameters
        ----------
        confidence_level : float, default=0.95
            The level of the answers' intervals. Other statements keep their own.

        Returns
        -------
        dict of arrays
            ``number``; ``kind`` (answer, certificate, comparison or check); ``metric``;
            ``model``; ``wrong``; ``guess``; ``tolerance``; ``answer``; ``low``, ``high`` and
            their ``confidence_level``; the ``bits`` revealed so far; ``guaranteed``;
            ``approximate``; whether a check ``passed``; the score's ``source``; a report's
            ``slice``; your ``label``; the ``time`` in UTC; the model's ``fingerprint``; and the
            ``holdout_size``. NaN or None marks what an entry lacks.
        """
        log_error_rate(confidence_level)
        account = self._account()
        return history_of(account.entries() if account else [], confidence_level)

    @hides_locals
    def report(
        self,
        models: Any,
        scoring: Any = "accuracy",
        *,
        by: Any = None,
        baseline: str | None = None,
        final: bool = False,
        trusted: bool = False,
        confidence_level: float = 0.95,
        label: str | None = None,
    ) -> Report:
        """Certify several models, metrics and slices in one step.

        It shows the cross-validated scores, and has the holdout confirm them all at once, which
        costs almost nothing. A score that the holdout refutes is corrected.

        Parameters
        ----------
        models : model or dict of models
            What :meth:`GuessAndCheckScorer.certify` takes; a dict gives them names.
        scoring : str, scorer, list or dict, default="accuracy"
            The metrics. A :class:`GuessAndCheckScorer` brings its options, such as ``loss_range``.
        by : column, list of columns or callable, optional
            Also report on each slice that the development rows have, up to 100. A list slices by
            every combination of its columns. A function takes ``X``, and returns a value for each
            row that depends on that row alone.
        baseline : str, optional
            The name of one of the models. Every other model's paired difference from it is added.
        final : bool, default=False
            Spend all that is left, for the narrowest intervals, and close the account.
        trusted : bool, default=False
            Vouch that the models never saw the sealed rows.
        confidence_level : float, default=0.95
            The probability with which all of the account's statements hold together.
        label : str, optional
            A note for the ledger.

        Returns
        -------
        Report
            A sequence of certificates, with ``to_frame`` and ``plot``.
        """
        return make_report(
            self._shared.required_seal(),
            models,
            scoring,
            by=by,
            baseline=baseline,
            final=final,
            trusted=trusted,
            confidence_level=confidence_level,
            label=label,
        )
