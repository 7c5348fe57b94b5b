"""Make a seal: split the table, fold the development rows, and last of all open the account."""

import uuid
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from skholdout._holdout._hashing import (
    content_digest,
    digest,
    probe_digest,
    probe_positions,
    row_hashes,
    with_labels,
)
from skholdout._holdout._holdout import Holdout
from skholdout._holdout._inputs import given_holdout
from skholdout._holdout._rows._flaws import flaws_of
from skholdout._holdout._rows._leakage import looks_stratified
from skholdout._holdout._rows._opening import open_split
from skholdout._holdout._rows._split import Split, SplitRequest
from skholdout._metrics._predictions import Sampling
from skholdout._rows import Columns, Rows, sample_positions
from skholdout._validation import is_number, is_whole, reserve_share
from skholdout.exceptions import HoldoutWarning, InvalidParameterError
from skholdout.ledger import Ledger
from skholdout.model_selection._sealed import _transport
from skholdout.model_selection._sealed._folds import (
    MAX_FOLDS,
    Fold,
    default_splitter,
    make_folds,
    sorted_classes,
)
from skholdout.model_selection._sealed._label_scales import earlier_scales
from skholdout.model_selection._sealed._seal import Contents, Seal, dtypes_of

_LEAST_SAMPLE = 200


@dataclass(frozen=True)
class Settings:
    """The splitter's parameters, checked."""

    n_splits: int
    holdout_size: float
    reserve: float | str
    inner_cv: Any
    shuffle: bool
    stratify: bool
    random_state: int
    name: str
    create: bool

    def __post_init__(self) -> None:
        if not is_whole(self.n_splits) or not 2 <= self.n_splits <= MAX_FOLDS:
            self._refuse("n_splits", f"a whole number from 2 to {MAX_FOLDS}")
        size = self.holdout_size
        if not (is_number(size) and size > 0 and (is_whole(size) or size < 1)):
            self._refuse("holdout_size", "a share between 0 and 1, or a whole number of rows")
        reserve_share(self.reserve, 0)
        if self.inner_cv is not None and not hasattr(self.inner_cv, "get_n_splits"):
            self._refuse("inner_cv", "a splitter such as KFold(5), or None")
        for flag in ("shuffle", "stratify", "create"):
            if not isinstance(getattr(self, flag), bool | np.bool_):
                self._refuse(flag, "True or False")
        if not is_whole(self.random_state) or not 0 <= self.random_state < 2**32:
            self._refuse(
                "random_state",
                "a whole number from 0 to 2**32 - 1, since a holdout drawn again is no holdout",
            )
        if not isinstance(self.name, str) or not 1 <= len(self.name) <= 200:
            self._refuse("name", "text of 1 to 200 characters")
        if self.stratify and not self.shuffle:
            raise InvalidParameterError(
                "stratify=True needs shuffle=True. Leave one of them at its default."
            )

    def _refuse(self, parameter: str, expected: str) -> None:
        got = getattr(self, parameter)
        raise InvalidParameterError(f"{parameter} must be {expected}; got {got!r}.")


def seal_table(
    rows: Rows,
    settings: Settings,
    ledger: Ledger,
    generation: int,
    *,
    drop_in: bool = False,
    holdout: Any = None,
    groups: Any = None,
    ids: Any = None,
) -> Seal:
    """Return the seal of these rows. Bad input leaves no trace in the ledger."""
    request = _request(rows, settings, holdout, groups, ids)

    def fold(split: Split) -> tuple[tuple[Any, ...] | None, list[Fold]]:
        classes = sorted_classes(split.development.y)
        seed = settings.random_state if settings.shuffle else None
        splitter = settings.inner_cv or default_splitter(
            split.development, classes is not None, settings.n_splits, seed
        )
        return classes, make_folds(split.development, splitter)

    opened, (classes, folds) = open_split(
        request, ledger, settings.name, settings.reserve, settings.create, fold
    )
    split, account = opened.split, opened.account
    development, hashes = split.development, split.development_hashes
    if drop_in:
        account.note("drop_in", True)
    sampling = Sampling(
        classes=classes,
        stratified=request.stratified,
        ordered=request.ordered,
    )
    n_sampled = len(development) if drop_in else max(len(split.holdout), _LEAST_SAMPLE)
    sampled = sample_positions(development, n_sampled, classes, request.ordered)
    n_units = len(development if development.groups is None else np.unique(development.groups))
    unit_size, salt = len(development) / n_units, content_digest("salt", split.holdout_hashes)
    contents = Contents(
        holdout=Holdout(split.holdout, account, opened.reserve, unit_size, salt.encode()),
        sampling=sampling,
        folds=folds,
        development=development,
        development_sample=development.take(sampled),
        development_positions=split.kept,
        development_hashes=hashes,
        holdout_hashes=split.holdout_hashes,
        duplicate_share=float(split.duplicated.mean()),
        development_features=split.development_features,
        earlier_label_scales=[] if request.ordered else earlier_scales(account, development.y),
        n_table=len(development) + len(split.held),
        ids=_row_names(rows, request.holdout) if ids is None else ids,
    )
    flaws, notes, alerts = flaws_of(split, classes is not None)
    for alert in (*opened.alerts, *alerts):
        warnings.warn(alert, HoldoutWarning, stacklevel=4)
    features = split.development_features
    given = row_hashes(rows.X) if drop_in else features
    probes = [(at[probe_positions(len(at))], len(at)) for _, at in folds]
    held_sum = split.holdout_hashes.sum(keepdims=True)
    token = uuid.uuid4().hex
    _transport.MADE_HERE[token] = contents
    _transport.remove_orphans()
    return Seal(
        account=account,
        token=token,
        generation=generation,
        drop_in=drop_in,
        columns=Columns.of(development.X),
        dtypes=dtypes_of(development.X),
        n_given=len(given),
        features_digest=digest(given),
        given_digest=digest(with_labels(given, rows.y) if drop_in else hashes),
        holdout_digest=split.holdout_digest,
        fold_by_digest={probe_digest(hashes[at], n): fold for fold, (at, n) in enumerate(probes)},
        unlabelled_folds=frozenset(probe_digest(features[at], n) for at, n in probes),
        fold_sizes=frozenset(n for _, n in probes),
        forbidden_sums={
            len(split.holdout): int(held_sum[0]),
            len(split.holdout) + len(hashes): int((held_sum + hashes.sum())[0]),
        },
        flaws=(*opened.flaws, *flaws),
        notes=(*opened.notes, *notes, *alerts),
        held=contents,
    )


def _request(rows: Rows, settings: Settings, holdout: Any, groups: Any, ids: Any) -> SplitRequest:
    in_time = isinstance(settings.inner_cv, TimeSeriesSplit)
    stratified = bool(settings.stratify)
    if holdout is not None:
        if ids is not None:
            raise InvalidParameterError(
                "holdout= and ids= are two ways to choose the holdout. Give one."
            )
        classes = sorted_classes(rows.y)
        holdout = given_holdout(holdout, rows, groups, classes)
        stratified = stratified or (classes is not None and looks_stratified(rows.y, holdout.y))
    elif settings.shuffle and in_time:
        raise InvalidParameterError(
            "With TimeSeriesSplit, a shuffled holdout would lie among the training rows' past. "
            "Pass shuffle=False to hold out the last rows."
        )
    elif stratified and ids is None and sorted_classes(rows.y) is None:
        raise InvalidParameterError(
            "stratify=True needs a binary or multi-class y. Leave it False."
        )
    size = settings.holdout_size
    return SplitRequest(
        rows,
        size=int(size) if is_whole(size) else float(size),
        seed=int(settings.random_state),
        ordered=not settings.shuffle or in_time,
        stratified=stratified,
        holdout=holdout,
        ids=ids,
    )


def _row_names(rows: Rows, holdout: Rows | None) -> Any:
    """Return what stands for ids where none were given: a pandas index, or else positions."""
    tables = [part.X for part in (rows, holdout) if part is not None]
    if not all(hasattr(table, "iloc") for table in tables):
        return range(len(rows) + len(holdout or ()))
    return tables[0].index.append([table.index for table in tables[1:]])
