"""How a model chooses its release: from public facts, and from a noisy number of rows."""

from dataclasses import replace

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._data import DomainDraft
from skholdout.marginals._domain import (
    OTHER,
    Bins,
    Categories,
    Domain,
    PrivateBins,
    PrivateByType,
    PrivateCategories,
)
from skholdout.marginals._measure import Design, Workload
from skholdout.marginals._releasing import Purpose

# The signal is the rows over the noise of one count. Bins grow as its root, within these limits,
# and pairs need this much of it for each feature.
_BIN_RATE, _BINS, _SIGNAL_FOR_PAIRS = 0.38, (4, 24), 20
_MOST_COLUMNS_FOR_PAIRS = 100


class ForModel(Purpose):
    needs_rows = True

    def before_the_charge(self, draft: DomainDraft, workload: Workload) -> DomainDraft:
        if draft.schema.n_features in draft.listed:
            self.require_cells(draft.smallest_domain)
        return draft

    def adapt(
        self, draft: DomainDraft, design: Design, signal: float
    ) -> tuple[DomainDraft, Design]:
        n_features = draft.schema.n_features
        n_bins = int(np.clip(_BIN_RATE * np.sqrt(signal / np.sqrt(n_features)), *_BINS))
        columns = (
            PrivateByType(n_bins) if isinstance(c, PrivateByType) else c for c in draft.columns
        )
        has_pairs = 1 < n_features <= min(_MOST_COLUMNS_FOR_PAIRS, signal / _SIGNAL_FOR_PAIRS)
        design = replace(design, order=1 + has_pairs, degree=1 + has_pairs, for_prediction=True)
        return replace(draft, columns=tuple(columns)), design


class ForClassifier(ForModel):
    def __init__(self, delta: float) -> None:
        self._delta = delta

    def before_the_charge(self, draft: DomainDraft, workload: Workload) -> DomainDraft:
        *features, target = super().before_the_charge(draft, workload).columns
        # At delta=0 no category can be found, but a few numbers still can.
        if isinstance(target, PrivateByType) and self._delta:
            return replace(draft, columns=(*features, PrivateCategories()))
        return draft

    def require_cells(self, domain: Domain) -> None:
        cells = domain.target
        if not isinstance(cells, Categories) or len(set(cells.values) - {OTHER, None}) < 2:
            raise ValueError(
                "Fewer than two classes of y are listed, or are common enough to be found "
                "privately. List the classes, as in target_domain=['no', 'yes']. With one class "
                "there is nothing to learn. For a continuous y, use PrivateMarginalsRegressor."
            )


class ForRegressor(ForModel):
    def before_the_charge(self, draft: DomainDraft, workload: Workload) -> DomainDraft:
        is_number = draft.schema.types[-1].scale in ("number", "object")
        if isinstance(draft.columns[-1], PrivateByType) and not is_number:
            raise InvalidParameterError(
                "y holds text, categories or dates. Use PrivateMarginalsClassifier, or if it "
                "spells numbers, give target_domain=PrivateBins()."
            )
        return super().before_the_charge(draft, workload)

    def adapt(
        self, draft: DomainDraft, design: Design, signal: float
    ) -> tuple[DomainDraft, Design]:
        draft, design = super().adapt(draft, design, signal)
        *features, target = draft.columns
        if isinstance(target, PrivateByType):
            draft = replace(draft, columns=(*features, PrivateBins(target.n_bins)))
        return draft, design

    def require_cells(self, domain: Domain) -> None:
        is_dates = isinstance(domain.target, Bins) and domain.target.dates
        if is_dates or domain.scale(len(domain.names)) is None:
            raise ValueError(
                "No range of numbers is given for y, or could be found privately. Give one, as in "
                "target_domain=Bins([0, 10, 20, 50, 100])."
            )
