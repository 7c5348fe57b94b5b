"""Release rows that are decision lists."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from skholdout.accounting._privacy import PrivacyCost
from skholdout.marginals._arguments import check_counting_options
from skholdout.marginals._arrays import Ints
from skholdout.marginals._data import ONE_ROW
from skholdout.marginals._decision_lists._coefficients import exact_values
from skholdout.marginals._decision_lists._list_file import ListRelease
from skholdout.marginals._decision_lists._list_plan import ListPlan, ListPlanner
from skholdout.marginals._decision_lists._list_summary import DecisionListSummary
from skholdout.marginals._decision_lists._reading import (
    CodedList,
    Variables,
    read_variables,
    require_rows,
    tally_lists,
)
from skholdout.marginals._measure import PrivacyBudget, PrivateTable, RowBudget, rows_to_plan_for
from skholdout.noise import RandomBits


def release_decision_lists(
    lists: Iterable[Any],
    *,
    variables: int | Sequence[str],
    max_length: int,
    degree: int | Literal["auto"] = "auto",
    epsilon: float = 1.0,
    delta: float = 1e-9,
    n_rows: int | None = None,
    budget: PrivacyBudget | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> DecisionListSummary:
    """Privately release what share of some decision lists output 1, for every input.

    The guarantee covers adding or removing one list, whatever it holds. Every call spends privacy.

    Parameters
    ----------
    lists : iterable of (rules, default)
        One decision list per person, read once. A rule is ``(variable, value, output)``. The first
        rule whose variable equals its value gives the output, and `default` does if there is
        none. Values, outputs and defaults are 0 or 1. A malformed row raises no error, which
        would reveal it: it counts as the list that always outputs 0.
    variables : int or list of str
        The number of variables, which rules then name by position, or their names. At most
        65,536. It must not be derived from the lists.
    max_length : int
        The most rules in a list, up to 16. It must not be derived from the lists. Rules that
        change no output are dropped; a list that is still longer keeps its first rules and its
        default.
    degree : int or "auto", default="auto"
        The most variables in a coefficient, up to `max_length`. A lower degree has less noise but
        a bias. ``"auto"`` takes the least error bound among the releases within the size limit
        of 4,194,304 coefficients.
    epsilon : float, default=1.0
        The privacy loss. Smaller is more private.
    delta : float, default=1e-9
        0 gives pure epsilon, with discrete Laplace noise. Otherwise the noise is discrete Gaussian.
    n_rows : int, optional
        A public guess at the number of lists, for ``degree="auto"``. Without it, 0.5% of the
        budget buys a noisy count.
    budget : PrivacyBudget, optional
        An account to charge before any list is read.
    random_state : int, RandomState or Generator, optional
        For tests and demonstrations only. A seeded release is not private.
    n_jobs : int, optional
        The number of joblib workers that count. It does not change the result.
    verbose : int, default=0
        Above 0, show a progress bar while counting.

    Returns
    -------
    DecisionListSummary
        The release.

    Raises
    ------
    ValueError, TypeError
        If a setting is invalid or the release too large. Nothing was read or spent.
    BudgetExceededError
        If `budget` cannot pay. Nothing was read or spent.

    Warns
    -----
    UserWarning
        If a noisy count shows that many lists were malformed or too long.
    PrivacyLeakWarning
        If `random_state` is set.

    See Also
    --------
    DecisionListSummary : The queries, and the file.

    Notes
    -----
    Each row is read by itself. ``True``, ``1.0`` and ``"1"`` are the number 1. A rule that repeats
    an earlier rule's variable and value never fires, and is dropped. One that tests that variable
    for the other value always fires, and ends the list. Last rules that output the default are
    dropped. None of this changes what a list means.

    Cutting a list that is still too long does, and so does an unknown variable or a missing value.
    The bounds describe the lists as counted. One percent of the budget buys a noisy count of such
    rows, for the warning.

    Below `max_length`, the degree has a bias that no number of lists removes. It is at most:

    ============  ========  =====  =====  =====  =====
    `max_length`  degree 2  3      4      6      8
    ============  ========  =====  =====  =====  =====
    4             0.200     0.063  0
    8             0.412     0.231  0.115  0.016  0
    16            0.664     0.492  0.338  0.134  0.039
    ============  ========  =====  =====  =====  =====

    Memory holds each distinct list once. The running time is not private.

    References
    ----------
    Thaler, Ullman and Vadhan (2012), "Faster Algorithms for Privately Releasing Marginals".

    Examples
    --------
    >>> from skholdout import release_decision_lists
    >>> cautious = ([("rain", 1, 0), ("weekend", 1, 1)], 0)
    >>> eager = ([], 1)
    >>> lists = [cautious] * 7_000 + [eager] * 3_000
    >>> summary = release_decision_lists(lists, variables=["rain", "weekend"], max_length=2)
    >>> round(summary.query({"rain": 1, "weekend": 1}).value, 1)
    0.3
    """
    # Everything that can be refused is refused here, before a row is read or budget spent.
    cost, bits = PrivacyCost(epsilon, delta), RandomBits(random_state)
    require_rows(lists)
    names = read_variables(variables)
    check_counting_options(n_jobs, verbose)
    planner = ListPlanner(len(names), max_length, degree, RowBudget.of(cost).share(0.99), n_rows)
    note = f"decision lists of length {planner.max_length}, {len(names)} variables"

    counts = _ListCounts(lists, names, planner.max_length, n_jobs, verbose)
    table = PrivateTable(counts, cost, bits, account=budget, note=note, stacklevel=2)
    planned_rows = rows_to_plan_for(table, planner.public_rows, planner.row_count_cost)
    measurement = table.measure(planner.choose(planned_rows))
    odd = table.tally("malformed", table.remaining.amount, "warnings")
    if odd.counts[0] > odd.clear(4.8) + 1:
        table.add_warning(
            f"About {odd.counts[0]:,} lists (a noisy count) were malformed and count as always 0, "
            f"or were cut to `max_length`={planner.max_length} rules. A list must look like "
            "([(variable, value, output), ...], default), with each variable from `variables` and "
            "the rest 0 or 1."
        )
    record = table.record
    for text in record.warnings:
        warnings.warn(text, UserWarning, stacklevel=2)
    return DecisionListSummary(ListRelease(names, measurement.plan, measurement.values, record))


@dataclass(repr=False)
class _ListCounts:
    """The exact sums of the lists, which are read once. Only a ``PrivateTable`` calls this."""

    lists: Iterable[Any]
    variables: Variables
    max_length: int
    n_jobs: int | None
    verbose: int
    unit = ONE_ROW
    container = "numpy"

    @cached_property
    def _read(self) -> tuple[Counter[CodedList], int]:
        return tally_lists(self.lists, self.variables, self.max_length)

    def tally(self, name: str, pure: bool) -> tuple[list[int], int]:
        return [self._read[0].total() if name == "rows" else self._read[1]], 1

    def evaluate(self, plan: ListPlan) -> Ints:
        return exact_values(self._read[0], plan, n_jobs=self.n_jobs, verbose=self.verbose)
