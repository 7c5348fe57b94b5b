"""The scikit-learn estimator that makes a release and turns rows into features."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skholdout.marginals._coding import coded_rows
from skholdout.marginals._data import DomainDraft, open_source, unlisted_values
from skholdout.marginals._domain import Domain
from skholdout.marginals._estimator import ReleasingEstimator
from skholdout.marginals._features import (
    Lookups,
    feature_names,
    look_up,
    lookup_tables,
    require_transformable,
)
from skholdout.marginals._measure import PrivacyBudget, Workload
from skholdout.marginals._releasing import Purpose, draft_domain, make_release
from skholdout.marginals._summary import MarginalSummary


class _ForFeatures(Purpose):
    def __init__(self, n_rows: int) -> None:
        self._n_rows = n_rows

    def before_the_charge(self, draft: DomainDraft, workload: Workload) -> DomainDraft:
        require_transformable(workload, draft.smallest_domain, self._n_rows)
        return draft

    def require_size(self, workload: Workload, domain: Domain) -> None:
        require_transformable(workload, domain)


class PrivateMarginalsTransformer(TransformerMixin, ReleasingEstimator):
    """Release a table's marginals with differential privacy, and use them as features.

    `fit` keeps only noisy counts, `summary_`. They protect any one row, or with `groups`, all the
    rows of any one person. `transform` gives one column per marginal: the estimated frequency of
    the row's cell, or with a target, the target's estimated mean in that cell.

    The fitted transformer is private. Transformed rows are not, and nor is a model trained on
    the sensitive rows. Every `fit` spends `epsilon` anew, each clone's in a search included.

    Parameters
    ----------
    order : int, default=2
        The most features in a query or a marginal. The target does not count.
    degree : int or "auto", default="auto"
        The most features in a coefficient, at most `order`. A lower degree gives less noise, and
        bias on longer queries. "auto" weighs the error bound and the tables' accuracy. It may
        read the rows a second time, and warns if it measures no pair of features.
    marginals : list of tuples of columns, optional
        Release these column sets only. They then decide the order, and the output columns. Other
        columns are not read.
    epsilon : float, default=1.0
        The privacy loss of one fit.
    delta : float, default=1e-9
        0 gives pure epsilon, with Laplace noise. Otherwise the noise is Gaussian.
    domain : mapping, list, Bins, "private" or "observed", optional
        The cells of the columns. A mapping gives a list of categories, :class:`Bins`,
        :class:`PrivateCategories` or :class:`PrivateBins` for each column, and may describe more
        columns than the table has. One of these alone serves for all columns. ``None`` among the
        categories takes missing and unlisted values. A column with no entry is "private": its
        cells are found from the rows by its type, for about a quarter of the fit's budget.
        "observed" reads them without noise, which is for exploring and is not private.
    target_domain : list, Bins, "private" or "observed", optional
        The cells of `y`, in the same forms: categories for classes, and bins for a number. With
        two classes the features give the share of the second; with more, one column per class.
        ``domain="observed"`` covers the target too.
    handle_unknown : {"missing", "error"}, default="missing"
        What becomes of a value that a listed column has no cell for. With "missing", a noisy count
        gives the column the cell ``None``; rows too few for it to see are left out, and the
        intervals allow for them. "error" declares that there is no such value, which saves that
        count's budget and width. If there is one, the error reveals that fact.
    sums : list of columns, optional
        Columns of numbers whose means and sums matter. Each marginal that holds one also measures
        its clipped sums over the other columns. That takes about two thirds of the budget.
    n_bins : int, default=10
        The number of bins for a numeric column that is "private" or "observed".
    max_rows_per_group : int, optional
        Protect all the rows of a group, such as a person. `fit` then needs `groups`, and keeps at
        most this many rows of each, at random. The noise grows in proportion.
    n_rows : int, optional
        A public, rough number of rows, for choosing the degree and the polynomial. Without it,
        0.5% of the budget buys a noisy count when one is needed.
    polynomial : {"optimal", "chebyshev"}, default="optimal"
        "chebyshev" is the construction of Thaler, Ullman and Vadhan (2012), for comparison.
    budget : PrivacyBudget, optional
        An account that every fit is charged to, before any row is read. It refuses cells that
        are "observed".
    n_jobs : int, optional
        The number of joblib workers that count. It does not change the result.
    random_state : int, RandomState or Generator, optional
        For tests and demos only: whoever has the seed can remove the noise. The default takes
        the noise from the operating system.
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
    plan_release : The size and error of a release, without any data.
    PrivacyBudget : One account for every fit on a table.

    Notes
    -----
    Each value finds its cell by itself. Text counts as the number that it spells, unless it is
    listed as it stands; ``"1,5"`` spells none. A ``float32`` is its shortest decimal. Dates are
    matched to the microsecond, and zoned ones in UTC. The encoding of accents does not matter.

    A column may have 1,000,000 cells, and a table 100,000 columns. For `transform`, the marginals
    may have 67,108,864 cells in all and 8,388,608 each, and one call returns at most 536,870,912
    values, or 4 GiB. The first call also estimates the tables, so it is slower. A pickle holds
    them, so its features never change. There is no ``partial_fit``, which would leave exact
    counts on the estimator.

    References
    ----------
    Thaler, Ullman and Vadhan (2012), "Faster Algorithms for Privately Releasing Marginals".

    Examples
    --------
    >>> from skholdout import Bins, PrivateMarginalsTransformer
    >>> X = [["F", 25], ["M", 52], ["F", 61], ["F", 33]] * 5_000
    >>> domain = {0: ["F", "M"], 1: Bins([18, 40, 90])}
    >>> transformer = PrivateMarginalsTransformer(domain=domain).fit(X)
    >>> transformer.get_feature_names_out()
    array(['x0', 'x1', 'x0 & x1'], dtype=object)
    >>> transformer.transform([["F", 30]]).shape
    (1, 3)
    """

    # The first two releases pickled none of these.
    handle_unknown, sums, max_rows_per_group = "missing", None, None
    _cache: Lookups | None = None

    def __init__(
        self,
        order: int = 2,
        *,
        degree: int | str = "auto",
        marginals: Any = None,
        epsilon: float = 1.0,
        delta: float = 1e-9,
        domain: Any = None,
        target_domain: Any = None,
        handle_unknown: str = "missing",
        sums: Any = None,
        n_bins: int = 10,
        max_rows_per_group: int | None = None,
        n_rows: int | None = None,
        polynomial: str = "optimal",
        budget: PrivacyBudget | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.order = order
        self.degree = degree
        self.marginals = marginals
        self.epsilon = epsilon
        self.delta = delta
        self.domain = domain
        self.target_domain = target_domain
        self.handle_unknown = handle_unknown
        self.sums = sums
        self.n_bins = n_bins
        self.max_rows_per_group = max_rows_per_group
        self.n_rows = n_rows
        self.polynomial = polynomial
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Count the rows, and release their noisy marginals.

        Parameters
        ----------
        X : table, iterable of tables, Parquet path or Dask dataframe
            An array, a list of rows, a sparse matrix, or a pandas or polars frame. An iterable
            yields such chunks, or ``(X, y)`` pairs; its first is taken before the budget is asked.
            In Parquet, ``key=value`` folders give a column of text, and a pandas index is left out.
        y : array-like or str, optional
            The target, or the name of the column of `X` that holds it.
        groups : array-like or str, optional
            Each row's person, or the name of the column of `X` that holds it, which is then not a
            feature. It goes with `max_rows_per_group`. A row with a missing id is left out.

        Returns
        -------
        self
            The fitted transformer.
        """
        source = open_source(X, y, groups)
        return self._keep(
            make_release(self.get_params(deep=False), source, groups, Purpose()), source
        )

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> NDArray[np.float64]:
        """Fit, then transform the same rows. The result is not private.

        Parameters
        ----------
        X : table
            Rows in memory.
        y : array-like or str, optional
            The target, or the name of the column of `X` that holds it.
        groups : array-like or str, optional
            Each row's person, or the name of the column of `X` that holds it, which is then not a
            feature. It goes with `max_rows_per_group`. A row with a missing id is left out.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out)
            A column for each marginal, and for each class if there are more than two.
        """
        source = open_source(X, y, groups)
        if not source.in_memory:
            raise ValueError(
                "fit_transform needs a table in memory. For chunks, Parquet files or Dask, call "
                "`fit`, and then `transform` one chunk at a time."
            )

        purpose = _ForFeatures(source.n_rows() or 0)
        release = make_release(self.get_params(deep=False), source, groups, purpose)
        return self._keep(release, source).transform(X)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Look up each row's cell in each marginal. This spends no privacy.

        Parameters
        ----------
        X : table
            Rows in memory, with the columns seen by `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out)
            A column for each marginal, and for each class if there are more than two.
        """
        check_is_fitted(self)
        (blocks, n_rows), release = coded_rows(self, X), self.summary_._release
        require_transformable(release.plan.workload, release.domain, n_rows)
        return look_up(self._lookups(), release.plan.lattice.sizes, blocks, n_rows)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the output columns, such as ``"age & sex"``.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns. They must match `feature_names_in_` if that is set.

        Returns
        -------
        ndarray of str
            One name for each column of :meth:`transform`.
        """
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        if input_features is not None and known is not None:
            others = {self._target_column, self._group_column}.difference(known)
            input_features = [name for name in input_features if name not in others]
        if input_features is None:
            default = [f"x{position}" for position in range(self.n_features_in_)]
            input_features = default if known is None else known
        elif known is not None and not np.array_equal(known, input_features):
            raise ValueError("input_features is not equal to feature_names_in_.")
        elif len(input_features) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(input_features)}."
            )
        names = feature_names(self.summary_, list(map(str, input_features)))
        return np.array(names, dtype=object)

    def check_domain(self, X: Any, y: Any = None, groups: Any = None) -> dict[Any, dict[Any, int]]:
        """List the values that `domain` has no cell for, without privacy.

        It needs no fit and charges no budget. **The result is exact**, so it is only for someone
        who may see the rows. Columns whose cells are not listed are left out.

        Parameters
        ----------
        X : table, iterable of tables, Parquet path or Dask dataframe
            As in :meth:`fit`.
        y, groups : array-like or str, optional
            As in :meth:`fit`.

        Returns
        -------
        dict
            For each column that has such values, the 20 commonest, with their numbers of rows.
        """
        draft, source = draft_domain(self.get_params(deep=False), open_source(X, y, groups))
        listed = {p: draft.listed[p] for p in source.positions if p in draft.listed}
        return unlisted_values(source, listed)

    @classmethod
    def from_summary(cls, summary: MarginalSummary) -> Self:
        """Make a fitted transformer from a summary, such as one that was loaded from its file.

        Parameters
        ----------
        summary : MarginalSummary
            The release. Nothing is spent.

        Returns
        -------
        PrivateMarginalsTransformer
            It gives the same features as the one that made the summary.

        Examples
        --------
        >>> from skholdout import PrivateMarginalsTransformer
        >>> X = [[0, 1], [1, 1]] * 5_000
        >>> summary = PrivateMarginalsTransformer(domain=[0, 1]).fit(X).summary_
        >>> PrivateMarginalsTransformer.from_summary(summary).transform([[0, 1]]).shape
        (1, 3)
        """
        terms = cls._terms_of(summary)
        names = (*summary.columns, summary.target)
        sums = [names[column] for column in summary._release.sums] or None
        transformer = cls(summary.order, marginals=summary.marginals, sums=sums, **terms)
        return transformer._adopt(summary, summary.target)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "summary_" in state:
            state["_cache"] = None
            with suppress(ValueError):  # A release can be too large to give features.
                state["_cache"] = dict(self._lookups())
        return state

    def _adopt(self, summary: MarginalSummary, target_column: str | None) -> Self:
        self._cache = {}
        return super()._adopt(summary, target_column)

    def _lookups(self) -> Lookups:
        if self._cache is None:
            self._cache = {}
        if not self._cache:
            self._cache.update(lookup_tables(self.summary_))
        return self._cache
