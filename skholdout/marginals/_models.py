"""A classifier and a regressor that learn from one private release, and from nothing else."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._additive import Terms, learn_terms, scores
from skholdout.marginals._coding import coded_rows
from skholdout.marginals._data import open_source
from skholdout.marginals._domain import (
    Domain,
)
from skholdout.marginals._estimator import ReleasingEstimator
from skholdout.marginals._measure import PrivacyBudget
from skholdout.marginals._model_design import ForClassifier, ForModel, ForRegressor
from skholdout.marginals._releasing import make_release
from skholdout.marginals._summary import MarginalSummary, class_labels
from skholdout.marginals._terms_plot import plot_terms

_FIXED = {"order": 1, "marginals": None, "degree": 1, "polynomial": "optimal", "sums": None}


class _PrivateModel(ReleasingEstimator):
    _terms: Terms

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-9,
        domain: Any = None,
        target_domain: Any = None,
        handle_unknown: str = "missing",
        max_rows_per_group: int | None = None,
        n_rows: int | None = None,
        budget: PrivacyBudget | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.domain = domain
        self.target_domain = target_domain
        self.handle_unknown = handle_unknown
        self.max_rows_per_group = max_rows_per_group
        self.n_rows = n_rows
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Make one release of the rows, and learn the model from it.

        Parameters
        ----------
        X : table, iterable of tables, Parquet path or Dask dataframe
            As for :meth:`PrivateMarginalsTransformer.fit`.
        y : array-like or str
            The target, or the name of the column of `X` that holds it. A row with a missing target
            teaches nothing.
        groups : array-like or str, optional
            Each row's person, or the name of the column of `X` that holds it.

        Returns
        -------
        self
            The fitted model.
        """
        source = open_source(X, y, groups)
        if not source.schema.has_target:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        asked = self.get_params(deep=False) | _FIXED | {"n_bins": 10}
        if getattr(y, "ndim", 1) == 2:
            text = "A column-vector y was passed when a 1d array was expected. Give y.ravel()."
            warnings.warn(text, DataConversionWarning, stacklevel=2)
        return self._keep(make_release(asked, source, groups, self._purpose()), source)

    @classmethod
    def from_summary(cls, summary: MarginalSummary) -> Self:
        """Learn a model from a summary that has a target. Nothing is spent.

        Parameters
        ----------
        summary : MarginalSummary
            The ``summary_`` of a model, which gives the same model again, or of a transformer.

        Returns
        -------
        model
            A fitted instance of this class.
        """
        model = cls(**cls._terms_of(summary))
        if summary.target is None:
            raise InvalidParameterError("This summary has no target. Fit again, and give `y`.")
        model._purpose().require_cells(summary._release.domain)
        return model._adopt(summary, summary.target)

    def plot(self, features: Any = None, *, axes: Any = None) -> Any:
        """Draw what each feature adds to the model's score.

        Parameters
        ----------
        features : list of str or int, optional
            The default is the 12 features whose scores vary most.
        axes : array-like of matplotlib.axes.Axes, optional
            One for each feature. The default is a new figure.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            The axes that were drawn on.
        """
        check_is_fitted(self)
        return plot_terms(self._terms, features, getattr(self, "classes_", None), axes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _purpose(self) -> ForModel:
        return ForClassifier(self.delta) if is_classifier(self) else ForRegressor()

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return scores(self._terms, coded_rows(self, X, Domain.from_json(self._terms["domain"]))[0])


class PrivateMarginalsClassifier(ClassifierMixin, _PrivateModel):
    """A classifier that is differentially private from end to end.

    It makes one release of the rows' marginals, and fits an additive model to that alone. It
    chooses its bins, its order and its penalty from noisy counts, so there is nothing to tune.

    Parameters
    ----------
    epsilon : float, default=1.0
        The privacy loss of one fit. It covers the cells, the classes and the model.
    delta : float, default=1e-9
        0 gives pure epsilon. Categories must then be listed.
    domain, target_domain : optional
        The cells of the features and of `y`, as for :class:`PrivateMarginalsTransformer`. Those
        that you leave out are found privately.
    handle_unknown : {"missing", "error"}, default="missing"
        What becomes of a value that a listed column has no cell for.
    max_rows_per_group : int, optional
        Protect all the rows of a group, such as a person. `fit` then needs `groups`.
    n_rows : int, optional
        A public, rough number of rows. Without it, 0.5% of the budget buys a noisy count.
    budget : PrivacyBudget, optional
        An account that each fit is charged to, once.
    n_jobs : int, optional
        The number of joblib workers that count.
    random_state : int, RandomState or Generator, optional
        For tests and demos only: whoever has the seed can remove the noise.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    classes_ : ndarray
        The classes that were listed or found, in sorted order. A class that is too rare to be found
        is never predicted.
    summary_ : MarginalSummary
        All that was released.
    n_features_in_ : int
        The number of features seen by `fit`.
    feature_names_in_ : ndarray of str
        Their names, if they are all strings.

    See Also
    --------
    PrivateMarginalsRegressor : The same for a target that is a number.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from skholdout import PrivateMarginalsClassifier
    >>> X, y = make_classification(20_000, 5, random_state=0)
    >>> model = PrivateMarginalsClassifier(epsilon=1.0).fit(X[1000:], y[1000:])
    >>> model.score(X[:1000], y[:1000]) > 0.75
    True
    """

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each class. This spends no privacy.

        Parameters
        ----------
        X : table
            Rows in memory, with the columns seen by `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._scores(X), axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class.

        Parameters
        ----------
        X : table
            Rows in memory, with the columns seen by `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            One of `classes_` for each row.
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _adopt(self, summary: MarginalSummary, target_column: str | None) -> Self:
        self.classes_, cells = class_labels(summary._release.domain)
        self._terms = learn_terms(summary, cells)
        return super()._adopt(summary, target_column)


class PrivateMarginalsRegressor(RegressorMixin, _PrivateModel):
    """A regressor that is differentially private from end to end.

    It makes one release of the rows' marginals, and fits an additive model to that alone. For a
    target that is never negative, the features' effects multiply instead if that fits better.
    Predictions stay within the range of the target's bins.

    Parameters
    ----------
    epsilon : float, default=1.0
        The privacy loss of one fit. It covers the cells, the classes and the model.
    delta : float, default=1e-9
        0 gives pure epsilon. Categories must then be listed.
    domain, target_domain : optional
        The cells of the features and of `y`, as for :class:`PrivateMarginalsTransformer`. Those
        that you leave out are found privately.
    handle_unknown : {"missing", "error"}, default="missing"
        What becomes of a value that a listed column has no cell for.
    max_rows_per_group : int, optional
        Protect all the rows of a group, such as a person. `fit` then needs `groups`.
    n_rows : int, optional
        A public, rough number of rows. Without it, 0.5% of the budget buys a noisy count.
    budget : PrivacyBudget, optional
        An account that each fit is charged to, once.
    n_jobs : int, optional
        The number of joblib workers that count.
    random_state : int, RandomState or Generator, optional
        For tests and demos only: whoever has the seed can remove the noise.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    summary_ : MarginalSummary
        All that was released.
    n_features_in_ : int
        The number of features seen by `fit`.
    feature_names_in_ : ndarray of str
        Their names, if they are all strings.

    See Also
    --------
    PrivateMarginalsClassifier : The same for a target of classes.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from skholdout import PrivateMarginalsRegressor
    >>> X, y = make_regression(20_000, 4, random_state=0)
    >>> model = PrivateMarginalsRegressor(epsilon=1.0).fit(X[1000:], y[1000:])
    >>> model.score(X[:1000], y[:1000]) > 0.8
    True
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the estimated mean of the target. This spends no privacy.

        Parameters
        ----------
        X : table
            Rows in memory, with the columns seen by `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            One number for each row.
        """
        total = self._scores(X)[:, 0]
        return np.clip(
            np.exp(total) if self._terms["link"] == "log" else total, *self._terms["range"]
        )

    def _adopt(self, summary: MarginalSummary, target_column: str | None) -> Self:
        self._terms = learn_terms(summary, None)
        return super()._adopt(summary, target_column)
