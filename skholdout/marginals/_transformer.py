"""The scikit-learn estimator that makes a release and turns rows into features."""

import warnings
from functools import cache
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skholdout._pickling import StablePickle
from skholdout.accounting._privacy import PrivacyCost
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._arguments import check_counting_options, listing
from skholdout.marginals._before_the_charge import (
    budget_note,
    cost_with_thresholds,
    measured_columns,
    warn_if_cells_leak,
)
from skholdout.marginals._data import (
    DomainDraft,
    PrivacyUnit,
    Source,
    as_container,
    discretise_blocks,
    name_of,
    open_source,
    resolve_domain,
    unlisted_values,
)
from skholdout.marginals._domain import ColumnDomain, Domain
from skholdout.marginals._features import feature_map, require_transformable
from skholdout.marginals._measure import (
    ExactCounts,
    Planner,
    PrivacyBudget,
    PrivateTable,
    RowBudget,
    Workload,
    measure_marginals,
    require_degree_within_order,
)
from skholdout.marginals._private_domain import find_domain, least_left
from skholdout.marginals._summary import MarginalSummary
from skholdout.noise import RandomBits


class PrivateMarginalsTransformer(StablePickle, TransformerMixin, BaseEstimator):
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
    domain : "private", mapping, list or Bins, optional
        The cells of the columns. "private" finds them from the rows by each column's type, for
        about a quarter of the fit's budget. A mapping gives a list of categories, :class:`Bins`,
        :class:`PrivateCategories`, :class:`PrivateBins` or "private" for each column, and may
        describe more columns than the table has. One of these alone serves for all columns.
        ``None`` among the categories takes missing and unlisted values, which otherwise count in
        the first cell. Booleans need no entry, and a polars enum without one publishes its
        categories. Any other column without one has its cells read from the data, which is not
        private.
    target_domain : "private", list or Bins, optional
        The cells of `y`, in the same forms: categories for classes, and bins for a number. With
        two classes the features give the share of the second; with more, one column per class.
        ``domain="private"`` covers the target too.
    n_bins : int, default=10
        The number of bins for a numeric column that is "private" or has no domain.
    max_rows_per_group : int, optional
        Protect all the rows of a group, such as a person. `fit` then needs `groups`, and keeps at
        most this many rows of each, at random. The noise grows in proportion.
    n_rows : int, optional
        A public, rough number of rows, for choosing the degree and the polynomial. Without it,
        0.5% of the budget buys a noisy count when one is needed.
    polynomial : {"optimal", "chebyshev"}, default="optimal"
        "chebyshev" is the construction of Thaler, Ullman and Vadhan (2012), for comparison.
    budget : PrivacyBudget, optional
        An account that every fit is charged to, before any row is read. It does not cover cells
        that are read from the data.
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
    may have 67,108,864 cells in all and 8,388,608 each, and one call returns at most 2,147,483,648
    values. The first call also estimates the tables, so it is slower. There is no
    ``partial_fit``, which would leave exact counts on the estimator.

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

    _group_column: str | None = None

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
        return self._fit(open_source(X, y, groups), groups, will_transform=False)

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
        return self._fit(source, groups, will_transform=True).transform(X)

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
        if others := [name for name in (self._target_column, self._group_column) if name]:
            frame = nw.from_native(X, pass_through=True)
            if isinstance(frame, nw.DataFrame):
                X = frame.drop(others, strict=False).to_native()
        table, release = as_container(X), self.summary_._release
        names, labels = release.domain.names, table.labels or ()
        # scikit-learn checks only labels that are all text, and refuses text among others.
        if len({isinstance(label, str) for label in labels}) < 2:
            validate_data(self, X, skip_check_array=True, reset=False)
        if labels != names != tuple(range(len(names))) and set(labels) == set(names):
            raise ValueError(f"The columns must be in the order of `fit`: [{listing(names)}].")
        features = [p for p in measured_columns(release.plan.workload) if p < len(names)]
        blocks = discretise_blocks(X, release.domain, positions=features)
        lookup = feature_map(self.summary_, hasattr(self, "_has_first_features"))
        return lookup.transform(blocks, table.n_rows)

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
        names = feature_map(self.summary_).names(list(map(str, input_features)))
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
        draft, source = self._draft(open_source(X, y, groups))
        listed = {p: c for p in source.positions if isinstance(c := draft.columns[p], ColumnDomain)}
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
        if not isinstance(summary, MarginalSummary):
            raise InvalidParameterError(
                f"Expected a MarginalSummary, not {type(summary).__name__}. For a file, pass "
                "MarginalSummary.load(path)."
            )
        # Cells that were read from the data are left out, or a new fit would take them as public.
        cells = summary._public_cells()
        target_domain = cells.pop(summary.target, None)
        transformer = cls(
            summary.order,
            marginals=summary.marginals,
            epsilon=summary.epsilon,
            delta=summary.delta,
            domain=cells,
            target_domain=target_domain,
            max_rows_per_group=summary.max_rows_per_group,
        )
        transformer._adopt(summary, summary.target)
        return transformer

    def get_metadata_routing(self) -> Any:
        """Return what scikit-learn routes to this estimator: `groups`, if it caps their rows.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            The request. ``set_fit_request`` overrides it.
        """
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=self.max_rows_per_group is not None)
        return request

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "max_rows_per_group" not in state:  # The first release pickled it.
            state = {**state, "max_rows_per_group": None}
            if "summary_" in state:
                state["_has_first_features"] = True
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    def _draft(self, source: Source) -> tuple[DomainDraft, Source]:
        """Return the cells that are known, and the source with only the measured columns."""
        draft = resolve_domain(source.schema, self.domain, self.target_domain, self.n_bins)
        measured = measured_columns(Workload.of(draft.smallest_domain, self.order, self.marginals))
        return draft.measuring(measured), source.reading(measured)

    def _fit(self, source: Source, groups: Any, will_transform: bool) -> Self:
        # Everything that can be refused is refused here, before a row is read or budget spent.
        cost, bits = PrivacyCost(self.epsilon, self.delta), RandomBits(self.random_state)
        unit = PrivacyUnit.of(self.max_rows_per_group, groups is not None, name_of(groups))
        require_degree_within_order(self.degree, self.order, self.marginals)
        check_counting_options(self.n_jobs, self.verbose)
        draft, source = self._draft(source)
        draft.require_readable(source)
        cost = cost_with_thresholds(cost, draft)

        def plan_for(domain: Domain, budget: RowBudget, n_rows: int = 0) -> Planner:
            workload = Workload.of(domain, self.order, self.marginals)
            planner = Planner(workload, self.degree, self.polynomial, budget, self.n_rows)
            if will_transform:
                require_transformable(workload, domain, n_rows)
            return planner

        least = least_left(draft, RowBudget.of(cost, unit.max_rows_per_group))
        planner = plan_for(draft.smallest_domain, least, source.n_rows() or 0)
        warn_if_cells_leak(draft, source, has_budget=self.budget is not None)
        note = budget_note(planner.workload, draft, unit)

        counts = ExactCounts(source, unit, bits, n_jobs=self.n_jobs, verbose=self.verbose)
        table = PrivateTable(counts, cost, bits, account=self.budget, note=note, stacklevel=3)
        replan = cache(lambda domain: plan_for(domain, table.remaining))
        domain = find_domain(table, draft, replan)
        table.use_domain(domain)
        if draft.unresolved or draft.private:
            planner = replan(domain)
        release = measure_marginals(table, planner, domain, draft.schema.target_name)

        self._adopt(MarginalSummary(release), draft.schema.target_column)
        self._group_column = draft.schema.group_column
        for text in release.record.warnings:
            warnings.warn(text, UserWarning, stacklevel=3)
        return self

    def _adopt(self, summary: MarginalSummary, target_column: str | None) -> None:
        self.summary_, self._target_column = summary, target_column
        self.__dict__.pop("_has_first_features", None)
        self.n_features_in_ = len(summary.columns)
        if isinstance(summary.columns[0], str):
            self.feature_names_in_ = np.array(summary.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
