"""What a summary of marginals says about itself."""

import warnings
from typing import Any

from skholdout.exceptions import PrivacyLeakWarning
from skholdout.marginals._arguments import listing
from skholdout.marginals._domain import Bins, ColumnDomain, Name
from skholdout.marginals._measure import Release
from skholdout.marginals._summary._base_summary import BaseSummary
from skholdout.marginals._summary._queries import column_names, position_of
from skholdout.marginals._summary._statement import privacy_statement
from skholdout.marginals._summary._summary_file import load_release, save_release


class SummaryContents(BaseSummary[Release]):
    """The part of ``MarginalSummary`` that describes the release and answers nothing."""

    _release_type = Release
    _made_by = "a fitted transformer's summary_"
    _write = staticmethod(save_release)
    _read = staticmethod(load_release)

    @property
    def columns(self) -> tuple[Name, ...]:
        """The labels of the features, or their positions if they have none."""
        return self._release.domain.names

    @property
    def target(self) -> str | None:
        """The name that queries use for the target, or None if there is none."""
        return self._release.target_name

    @property
    def domain(self) -> dict[Name, Any]:
        """Each feature's categories or :class:`Bins`, in the form that `fit` takes them."""
        domain = self._release.domain
        self._warn_if_read([name for name in self.leaked_columns if name != self.target])
        return dict(zip(domain.names, map(_as_parameter, domain.columns), strict=True))

    @property
    def target_domain(self) -> Any:
        """The target's classes or :class:`Bins`, or None if there is no target."""
        target = self._release.domain.target
        self._warn_if_read([name for name in self.leaked_columns if name == self.target])
        return None if target is None else _as_parameter(target)

    @property
    def marginals(self) -> list[tuple[Name, ...]] | None:
        """The marginals that were named, or None if all of up to `order` features are held."""
        named = self._release.plan.workload.named
        return None if named is None else [tuple(self.columns[c] for c in own) for own in named]

    @property
    def max_rows_per_group(self) -> int | None:
        """The most rows kept of each protected group, or None if single rows are protected."""
        return self._release.record.max_rows_per_group

    @property
    def noisy_n_dropped(self) -> int | None:
        """With groups, a noisy count of the rows that had no id or were past the cap.

        It counts at most three times the cap of any one group.
        """
        return self._release.record.n_dropped

    @property
    def order(self) -> int:
        """The most features in a query."""
        return self._release.plan.workload.order

    @property
    def degree(self) -> int:
        """The most features in a coefficient. Queries up to this length have no bias."""
        return self._release.plan.degree

    @property
    def n_coefficients(self) -> int:
        """The number of noisy integers released."""
        return sum(len(measurement.values) for measurement in self._release.measurements)

    @property
    def leaked_columns(self) -> tuple[str, ...]:
        """The columns whose categories or bins were read from the data, without noise."""
        return self._release.record.leaked_columns

    def labels(self, column: Name) -> tuple[str, ...]:
        """Return the names of a column's cells, in the order that :meth:`table` uses.

        Parameters
        ----------
        column : str or int
            A column's name or position.

        Returns
        -------
        tuple of str
            One name for each cell.
        """
        return self._release.domain.with_target[position_of(self._release, column)].labels

    def privacy_statement(self) -> str:
        """Say what the release protects and assumes, for a reviewer.

        Returns
        -------
        str
            The unit of privacy, epsilon and delta, the noise, how the budget was divided, what was
            taken as public, what was clipped or left out, and what is not covered.
        """
        return privacy_statement(self._release, self._leaks())

    def _public_cells(self) -> dict[Any, Any]:
        """Return the cells of the features and the target, but for those read from the data."""
        columns = zip(column_names(self._release), self._release.domain.with_target, strict=True)
        leaked = set(self.leaked_columns)
        return {name: _as_parameter(cells) for name, cells in columns if str(name) not in leaked}

    def _warn_if_read(self, columns: list[str]) -> None:
        if columns:
            warnings.warn(
                f"The cells of {listing(columns)} were read from the data, without noise. A fit "
                "that reuses them is not private, though it cannot tell. Use domain='private'.",
                PrivacyLeakWarning,
                stacklevel=3,
            )

    def _leaks(self) -> list[str]:
        read = f"cells read from the data for {listing(self.leaked_columns)}"
        return super()._leaks() + ([read] if self.leaked_columns else [])

    def _facts(self) -> dict[str, str]:
        named = self._release.plan.workload.named
        reach = ", so no pair of features is measured" if self.degree == 1 < self.order else ""
        if self._release.refinement is not None:
            reach = f", and the large cells of order {self.order}"
        dropped = self.noisy_n_dropped
        return {
            "columns": listing(self.columns),
            **({} if self.target is None else {"target": repr(self.target)}),
            "rows": self._rows_text()
            + ("" if dropped is None else f", and {max(dropped, 0):,} or more left out"),
            "order": f"{self.order}" + (f" ({len(named):,} named marginals)" if named else ""),
            "degree": f"{self.degree}{reach} ({self.n_coefficients:,} coefficients)",
            "privacy": self._privacy_text(),
        }


def _as_parameter(cells: ColumnDomain) -> Bins | list[Any]:
    return cells if isinstance(cells, Bins) else list(cells.values)
