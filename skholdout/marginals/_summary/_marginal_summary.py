"""The public face of a release."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skholdout._validation import is_number, log_error_rate, whole_number
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._domain import OTHER, Name, seconds_datetime64
from skholdout.marginals._inference import PooledEstimator
from skholdout.marginals._summary._contents import SummaryContents
from skholdout.marginals._summary._description import describe
from skholdout.marginals._summary._numbers import Numbers
from skholdout.marginals._summary._plot import MAX_BARS, plot_table
from skholdout.marginals._summary._queries import (
    Estimate,
    column_names,
    nest,
    read_batch,
    read_columns,
    read_selection,
)
from skholdout.marginals._summary._sampling import synthetic_rows
from skholdout.marginals._summary._set_answers import is_measured
from skholdout.marginals._summary._table_question import TableQuestion
from skholdout.marginals._summary._whole_table import WholeTable


class MarginalSummary(SummaryContents):
    """A private release, which answers marginal queries at no further privacy cost.

    Get one from :attr:`PrivateMarginalsTransformer.summary_` or from :meth:`load`. Answers are
    shares of the rows. With probability `confidence_level`, every simultaneous interval at that
    level holds the true share, and every such query's value is within the :meth:`error_bound` for
    its kind.

    Parameters
    ----------
    release : object
        The noisy measurements. Users do not build a summary themselves.

    See Also
    --------
    PrivateMarginalsTransformer : Makes a summary from a table.

    References
    ----------
    .. [1] J. Thaler, J. Ullman and S. Vadhan, "Faster Algorithms for Privately Releasing
       Marginals", 2012.

    Examples
    --------
    >>> from skholdout import PrivateMarginalsTransformer
    >>> X = [[0, 1], [1, 1], [1, 1], [1, 0]] * 5_000
    >>> summary = PrivateMarginalsTransformer(domain=[0, 1]).fit(X).summary_
    >>> round(summary.query({0: 1, 1: 1}).value, 1)
    0.5
    >>> round(summary.query({1: 1}, given={0: 1}).value, 1)
    0.7
    >>> summary.sample(100, random_state=0).shape
    (100, 2)
    """

    def query(
        self,
        literals: Mapping[Any, Any],
        *,
        given: Mapping[Any, Any] | None = None,
        confidence_level: float = 0.95,
        simultaneous: bool = True,
    ) -> Estimate[float]:
        """Estimate the share of rows that meet all the literals.

        Parameters
        ----------
        literals : mapping
            For each column a value, a list of values or a :class:`Between`. :class:`Not` negates
            any of these. For :class:`Bins` that you chose, a number stands for its whole bin.
            Bins that were found privately are named by their labels.
        given : mapping, optional
            Literals of the same form. The answer is then the share among the rows that meet
            them. The two mappings together may name `order` features, and the target.
        confidence_level : float, default=0.95
            The probability that all intervals hold at once.
        simultaneous : bool, default=True
            False gives a narrower interval, which has that probability by itself. It is valid
            only for a query that was chosen without looking at the summary. Beyond the degree it
            changes nothing.

        Returns
        -------
        Estimate
            The share and its interval.
        """
        selection = read_selection(self._release, literals)
        if given is None or (isinstance(given, Mapping) and not given):
            return _floats(
                self._answers(confidence_level, simultaneous, selection).share(selection)
            )
        among = read_selection(self._release, given, "`given`")
        inner, outer = nest(self._release, selection, among)
        return _floats(self._answers(confidence_level, simultaneous, inner).rate(inner, outer))

    def any_of(
        self,
        literals: Mapping[Any, Any],
        *,
        confidence_level: float = 0.95,
        simultaneous: bool = True,
    ) -> Estimate[float]:
        """Estimate the share of rows that meet one literal or more.

        Parameters
        ----------
        literals, confidence_level, simultaneous : see :meth:`query`
            The literals, and the level of the interval.

        Returns
        -------
        Estimate
            The share and its interval.
        """
        return self.at_least(
            1, literals, confidence_level=confidence_level, simultaneous=simultaneous
        )

    def at_least(
        self,
        r: int,
        literals: Mapping[Any, Any],
        *,
        confidence_level: float = 0.95,
        simultaneous: bool = True,
    ) -> Estimate[float]:
        """Estimate the share of rows that meet `r` of the literals or more.

        Parameters
        ----------
        r : int
            From 1 to the number of literals.
        literals, confidence_level, simultaneous : see :meth:`query`
            The literals, and the level of the interval.

        Returns
        -------
        Estimate
            The share and its interval.
        """
        selection = read_selection(self._release, literals)
        answers = self._answers(confidence_level, simultaneous, selection)
        return _floats(answers.share(selection, _threshold(r, len(selection))))

    def query_batch(
        self,
        columns: ArrayLike,
        values: ArrayLike,
        *,
        negated: ArrayLike = False,
        r: int | None = None,
        confidence_level: float = 0.95,
        simultaneous: bool = True,
    ) -> Estimate[NDArray[np.float64]]:
        """Answer many queries of equal length at once.

        Parameters
        ----------
        columns : array-like of shape (n_queries, k) or (k,)
            The column of each literal, by name or position.
        values : array-like of shape (n_queries, k)
            The value of each literal.
        negated : bool or array-like of bool, default=False
            Which literals to negate. It is broadcast against `values`.
        r : int, optional
            How many literals a row must meet. The default is all of them.
        confidence_level, simultaneous : see :meth:`query`
            The level of the intervals.

        Returns
        -------
        Estimate
            Arrays of shape (n_queries,).
        """
        queries = read_batch(self._release, columns, values, negated)
        k = queries.sets.shape[1]
        answers = self._answers(confidence_level, simultaneous)
        return answers.at_least(_threshold(k if r is None else r, k), queries)

    def table(self, columns: Sequence[Name]) -> NDArray[np.float64]:
        """Estimate the share of rows in every cell of some columns.

        Parameters
        ----------
        columns : list of str or int
            At most `order` features, and the target if you like.

        Returns
        -------
        ndarray
            Non-negative shares that sum to 1, with the axes in the order given.

        Notes
        -----
        A cell always lies in its interval, and as a rule equals the value of :meth:`query`. Keeping
        the sum at 1 can move it from there, in a sparse table or one beyond the degree, and so can
        the pooling of more than 40 binary columns. Such a cell is sure to be within twice
        :meth:`error_bound` only.
        """
        return self.query_table(columns).value

    def query_table(
        self, columns: Sequence[Name], *, confidence_level: float = 0.95, simultaneous: bool = True
    ) -> Estimate[NDArray[np.float64]]:
        """Return :meth:`table` together with each cell's interval.

        Parameters
        ----------
        columns : list of str or int
            At most `order` features, and the target if you like.
        confidence_level, simultaneous : see :meth:`query`
            The level of the intervals.

        Returns
        -------
        Estimate
            Arrays with the axes in the order given.
        """
        positions = read_columns(self._release, columns)
        answers = self._answers(confidence_level, simultaneous)
        ascending = answers.tables(np.sort(positions)[None])
        axes = np.argsort(np.argsort(positions))
        parts = vars(ascending).values()
        return Estimate(*(np.ascontiguousarray(part[..., 0].transpose(axes)) for part in parts))

    def to_frame(
        self,
        columns: Sequence[Name],
        *,
        given: Mapping[Any, Any] | Sequence[Name] | None = None,
        counts: bool = False,
        confidence_level: float = 0.95,
        simultaneous: bool = True,
        container: str | None = None,
    ) -> Any:
        """Return a table as a data frame, with one row for each cell.

        Parameters
        ----------
        columns : list of str or int
            The columns of the table.
        given : mapping or list of columns, optional
            With literals, the table is of the rows that meet them. With a list of columns, there
            is one such table for each cell of those.
        counts : bool, default=False
            Whether to give numbers of rows instead of shares.
        confidence_level, simultaneous : see :meth:`query`
            The level of the intervals.
        container : {"pandas", "polars", "pyarrow"}, optional
            The kind of frame. The default is the kind that `fit` was given, or else pandas.

        Returns
        -------
        DataFrame
            Each cell's categories or bins, and then ``value``, ``low`` and ``high``.
        """
        question = TableQuestion(self._release, columns, given)
        answers = self._answers(confidence_level, simultaneous, question.inner)
        return question.frame(answers, _flag("counts", counts), container)

    def mean(
        self,
        column: Name,
        *,
        given: Mapping[Any, Any] | None = None,
        confidence_level: float = 0.95,
    ) -> Estimate[float]:
        """Estimate the mean of a column's numbers or dates.

        Values are clipped to the outer finite edges of the bins, or to the least and greatest
        category. Those in the cell ``None`` are skipped: missing values, and if you listed the
        categories without ``"<other>"``, unlisted ones. The interval allows for the widths of
        the bins. It is far narrower for a column that the fit had in `sums`.

        Parameters
        ----------
        column : str or int
            The column. Durations are in seconds, and dates come back as ``numpy.datetime64``.
        given : mapping, optional
            Literals as for :meth:`query`. The answer is then for the rows that meet them.
        confidence_level : float, default=0.95
            The probability that this interval and all the summary's others hold at once.

        Returns
        -------
        Estimate
            The mean and its interval.
        """
        numbers = self._numbers(column, given, confidence_level)
        return _in_own_unit(numbers.mean(), numbers)

    def sum(
        self,
        column: Name,
        *,
        given: Mapping[Any, Any] | None = None,
        confidence_level: float = 0.95,
    ) -> Estimate[float]:
        """Estimate the total of a column's numbers, which are clipped as for :meth:`mean`.

        Parameters
        ----------
        column, given, confidence_level : see :meth:`mean`
            The column, the rows and the level of the interval.

        Returns
        -------
        Estimate
            The sum and its interval.
        """
        numbers = self._numbers(column, given, confidence_level)
        if getattr(numbers.scale.cells, "dates", False):
            raise InvalidParameterError(f"{column!r} holds dates, which have no sum. Use `mean`.")
        return _floats(numbers.sum())

    def quantile(
        self,
        column: Name,
        q: float = 0.5,
        *,
        given: Mapping[Any, Any] | None = None,
        confidence_level: float = 0.95,
    ) -> Estimate[float]:
        """Estimate a quantile of a column's numbers or dates, clipped as for :meth:`mean`.

        Parameters
        ----------
        column : str or int
            The column.
        q : float, default=0.5
            From 0 to 1.
        given, confidence_level : see :meth:`mean`
            The rows, and the level of the interval.

        Returns
        -------
        Estimate
            The quantile, and an interval of whole bins.
        """
        if not is_number(q) or not 0 <= q <= 1:
            raise InvalidParameterError(f"q must be one number from 0 to 1, not {q!r}.")
        numbers = self._numbers(column, given, confidence_level)
        return _in_own_unit(numbers.quantile(float(q)), numbers)

    def describe(
        self,
        columns: Sequence[Name] | None = None,
        *,
        by: Name | Sequence[Name] | None = None,
        confidence_level: float = 0.95,
        container: str | None = None,
    ) -> Any:
        """Return each column's count and missing values, and for numbers, mean and quartiles.

        Parameters
        ----------
        columns : list of str or int, optional
            The default is all that were released together with `by`.
        by : str, int or list of them, optional
            Describe the rows in each cell of these columns.
        confidence_level, container : see :meth:`to_frame`
            The level of the intervals, and the kind of frame.

        Returns
        -------
        DataFrame
            ``column``, the cells of `by`, ``statistic``, and then ``value``, ``low`` and ``high``.
            Numbers are clipped as for :meth:`mean`.
        """
        return describe(self._answers(confidence_level), columns, by, container)

    def sample(
        self,
        n: int | None = None,
        random_state: Any = None,
        *,
        container: str | None = None,
        other: str | None = OTHER,
    ) -> Any:
        """Draw synthetic rows from one joint model of the release, at no further privacy cost.

        The rows imitate the released tables of up to three columns, and carry no error bound.
        They are balanced to match the model more closely than independent draws would.

        Parameters
        ----------
        n : int, optional
            The number of rows. The default is `noisy_n_rows`.
        random_state : int, RandomState or Generator, optional
            Makes the rows repeatable. This does no harm to privacy.
        container : {"pandas", "polars", "pyarrow", "numpy"}, optional
            The kind of table. The default is the kind that `fit` was given.
        other : str or None, default="<other>"
            What stands for text that was too rare to be released.

        Returns
        -------
        DataFrame or ndarray
            The features that lie in some released marginal, and then the target. Each has the type
            that it had in `fit`, but a categorical type lists only the released categories.
        """
        options = n, random_state, container, other
        return synthetic_rows(self._release, lambda: self._estimator.joint_model, *options)

    def error_bound(
        self,
        order: int | None = None,
        *,
        r: int | None = None,
        negated: bool = True,
        confidence_level: float = 0.95,
    ) -> float:
        """Bound the error of every query's value at once, bias and noise together.

        This covers literals that name one value. Sets, ranges, rates and answers with
        ``simultaneous=False`` have their intervals only.

        Parameters
        ----------
        order : int, optional
            Cover the queries of at most this many features. The default is the summary's order.
        r : int, optional
            Cover ``at_least(r, ...)``. The default covers conjunctions and disjunctions. Either
            way the target may be one more literal.
        negated : bool, default=True
            False covers only conjunctions with no :class:`Not`, which are the cells of tables.
            Their bound can be much smaller.
        confidence_level : float, default=0.95
            The probability that the bound holds.

        Returns
        -------
        float
            A share of the rows. It is 1 if the summary says nothing.
        """
        order = self.order if order is None else whole_number("order", order)
        if order > self.order:
            raise InvalidParameterError(
                f"This summary answers at most {self.order} columns at a time, not {order}. "
                "Fit again with a higher `order`."
            )
        if r is not None:
            r = _threshold(r, order + (self.target is not None))
        return self._answers(confidence_level).error_bound(order, r, _flag("negated", negated))

    def plot(
        self, columns: Sequence[Name], *, confidence_level: float = 0.95, ax: Any = None
    ) -> Any:
        """Draw a table as bars with their intervals.

        Parameters
        ----------
        columns, confidence_level : see :meth:`query_table`
            The table and the level of its intervals. It may have at most 400 cells.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        positions = read_columns(self._release, columns)
        names = [column_names(self._release)[position] for position in positions]
        labels = [self.labels(name) for name in names]
        if (cells := prod(map(len, labels))) > MAX_BARS:
            raise InvalidParameterError(
                f"The table has {cells:,} cells, and a plot shows at most {MAX_BARS}. Plot fewer "
                "columns, or draw the arrays of `query_table` yourself."
            )
        estimate = self.query_table(names, confidence_level=confidence_level)
        return plot_table(estimate, names, labels, ax)

    def _facts(self) -> dict[str, str]:
        bound, plain = self.error_bound(), self.error_bound(negated=False)
        cells = f", {plain:.3g} for plain cells" if plain < 0.9 * bound else ""
        text = f"{bound:.3g} for all conjunctions at once{cells} (95%)"
        return super()._facts() | {"error bound": text}

    def _answers(self, level: float, simultaneous: bool = True, columns: Any = ()) -> WholeTable:
        """Return the answers at a level. Beyond the degree, intervals are always simultaneous."""
        log_error_rate(level)
        together = _flag("simultaneous", simultaneous) or not is_measured(self._release, columns)
        return self._answers_at(level, together)

    @cached_property
    def _answers_at(self) -> Callable[[float, bool], WholeTable]:
        return lru_cache(maxsize=4)(partial(WholeTable, self._release, self._estimator))

    def _numbers(self, column: Name, given: Any, level: float) -> Numbers:
        if not isinstance(column, str | int | np.integer):
            raise InvalidParameterError(
                f"Name one column, not {column!r}. For several, use `describe`."
            )
        is_empty = given is None or (isinstance(given, Mapping) and not given)
        among = {} if is_empty else read_selection(self._release, given, "`given`")
        return Numbers(self._answers(level), int(read_columns(self._release, column)[0]), among)

    @cached_property
    def _estimator(self) -> PooledEstimator:
        return PooledEstimator(self._release)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InvalidParameterError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def _floats(answer: Estimate) -> Estimate[float]:
    return Estimate(*map(float, vars(answer).values()))


def _in_own_unit(answer: Estimate, numbers: Numbers) -> Estimate:
    if not getattr(numbers.scale.cells, "dates", False):
        return _floats(answer)
    *dates, error = map(float, vars(answer).values())
    parts: list[Any] = [*seconds_datetime64(np.array(dates)), error]
    return Estimate(*parts)


def _threshold(r: Any, n_literals: int) -> int:
    if whole_number("r", r) > n_literals:
        raise InvalidParameterError(
            f"`r` must be from 1 to the number of literals, {n_literals}, not {r}."
        )
    return int(r)
