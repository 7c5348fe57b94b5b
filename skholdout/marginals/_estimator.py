"""What every estimator that makes a release has: its summary, its columns and its groups."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skholdout._pickling import StablePickle
from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._data import Source
from skholdout.marginals._measure import Release
from skholdout.marginals._summary import MarginalSummary


class ReleasingEstimator(StablePickle, BaseEstimator):
    """Keeps a summary, and nothing else that comes from the rows."""

    max_rows_per_group: int | None
    _group_column: str | None = None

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    def _keep(self, release: Release, source: Source) -> Self:
        self._group_column = source.schema.group_column
        self._adopt(MarginalSummary(release), source.schema.target_column)
        for text in release.record.warnings:
            warnings.warn(text, UserWarning, stacklevel=3)
        return self

    def _adopt(self, summary: MarginalSummary, target_column: str | None) -> Self:
        self.summary_, self._target_column = summary, target_column
        self.n_features_in_ = len(summary.columns)
        if isinstance(summary.columns[0], str):
            self.feature_names_in_ = np.array(summary.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @staticmethod
    def _terms_of(summary: MarginalSummary) -> dict[str, Any]:
        """Return the parameters with which a fit would make such a summary again."""
        if not isinstance(summary, MarginalSummary):
            raise InvalidParameterError(
                f"Expected a MarginalSummary, not {type(summary).__name__}. For a file, pass "
                "MarginalSummary.load(path)."
            )
        # Cells that were read from the data are left out, or a new fit would take them as public.
        cells = summary._public_cells()
        return {
            "epsilon": summary.epsilon,
            "delta": summary.delta,
            "target_domain": cells.pop(summary.target, None),
            "domain": cells,
            "max_rows_per_group": summary.max_rows_per_group,
        }
