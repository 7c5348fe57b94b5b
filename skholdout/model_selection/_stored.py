"""Predictions that already exist, in the place of a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skholdout._ids import canonical_id
from skholdout._metrics._predictions import Need
from skholdout._pickling import StablePickle
from skholdout._rows import Rows, count_rows, take_rows
from skholdout.exceptions import InvalidParameterError
from skholdout.model_selection._model import Model
from skholdout.model_selection._outputs import Array, as_array, in_class_order, named_classes
from skholdout.model_selection._sealed._seal import Contents


class StoredPredictions(StablePickle):
    """A prediction for every row of the sealed table, such as a log of answers.

    Pass it wherever a model goes, with ``trusted=True``. It must cover the development rows and
    the sealed ones. Predictions for other ids are ignored.

    Parameters
    ----------
    values : mapping, Series, dataframe or array-like
        A mapping, or a pandas object, is read by id. Anything else is in the order of the table
        that was sealed, with the rows of a ``holdout=`` last.
    ids : array-like, optional
        The id of each value, in place of an index. If ``seal`` was given no ids, a row's id is
        its pandas index, or else its position.

    See Also
    --------
    RowScore : Grades each prediction with your own function.

    Examples
    --------
    >>> from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, StoredPredictions
    >>> ids = [f"q{number}" for number in range(1000)]
    >>> truth = [number % 7 for number in range(1000)]
    >>> log = {id: label if label else 1 for id, label in zip(ids, truth)}
    >>> cv = ReusableHoldoutCV(random_state=5)
    >>> _ = cv.seal(ids, truth, ids=ids)
    >>> certificate = GuessAndCheckScorer(cv).certify(StoredPredictions(log), trusted=True)
    >>> certificate.low < 6 / 7 < certificate.high
    True
    """

    def __init__(self, values: Any, ids: Any = None) -> None:
        if isinstance(values, Mapping):
            if ids is not None:
                raise InvalidParameterError("A mapping has its own ids. Leave ids= out.")
            values, ids = list(values.values()), list(values)
        if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
            raise InvalidParameterError(
                "StoredPredictions takes the predictions themselves: a mapping or a Series by id, "
                f"or an array; got {type(values).__name__}."
            )
        self.values = values
        self.ids = values.index if ids is None and hasattr(values, "iloc") else ids
        if self.ids is not None and len(self.ids) != count_rows(values):
            raise InvalidParameterError(
                f"There are {count_rows(values):,} predictions and {len(self.ids):,} ids. Give "
                "one id for each."
            )

    def __repr__(self) -> str:
        return f"StoredPredictions(<{count_rows(self.values):,} values>)"


class Lookup(Model):
    """Stored predictions, put in the table's order."""

    def __init__(self, stored: StoredPredictions, contents: Contents) -> None:
        values = _in_table_order(stored, contents)
        self._values = as_array(values, contents.n_table)
        super().__init__(self._values.take, contents.sampling)
        if named := named_classes(values, self.classes):
            self._values = in_class_order(self._values, named, self.classes, True)
            self._is_ordered = True

    def method_for(self, need: Need) -> str:
        if need.kind == "model":
            raise InvalidParameterError(
                "This scorer calls a model, and stored predictions have none. Use a scoring name, "
                "make_scorer or a RowScore."
            )
        needs_all = need.kind != "labels" and self._values.dtype.kind == "f"
        if needs_all and (n_missing := np.isnan(self._values).sum()):
            raise InvalidParameterError(
                f"{n_missing:,} of the stored predictions are NaN, so nothing was charged. "
                "Give those rows a value, such as the lowest score."
            )
        return "__call__"

    def outputs(self, rows: Rows, methods: Sequence[str]) -> dict[str, Array]:
        return {"__call__": self._values[rows.positions]}


def _in_table_order(stored: StoredPredictions, contents: Contents) -> Any:
    if stored.ids is None:
        if count_rows(stored.values) != contents.n_table:
            raise InvalidParameterError(
                f"There are {count_rows(stored.values):,} stored predictions, and the sealed table "
                f"has {contents.n_table:,} rows, the holdout included. Give one for each row, in "
                "the table's order, or give them by id."
            )
        return stored.values
    if contents.ids is None:
        raise InvalidParameterError("Ids are known only to the process that sealed. Ask there.")
    given, wanted = _keys(stored.ids), _keys(contents.ids)
    for keys, whose in ((given, "stored predictions"), (wanted, "rows of the sealed table")):
        if repeated := [key for key, count in Counter(keys).items() if count > 1]:
            raise InvalidParameterError(
                f"Among the {whose}, {len(repeated):,} ids are repeated, such as {repeated[0]!r}, "
                "so nothing was charged. Keep one prediction for each id. If rows share an id, "
                "pass the predictions as an array in the table's order."
            )
    positions = {key: position for position, key in enumerate(given)}
    if missing := [key for key in wanted if key not in positions]:
        raise InvalidParameterError(
            f"{len(missing):,} of the table's {len(wanted):,} rows have no stored prediction, such "
            f"as the id {missing[0]!r}, so nothing was charged. Predict every row that was given "
            "to seal, and name it by the id that seal got as ids= (or else by its index)."
        )
    return take_rows(stored.values, np.array([positions[key] for key in wanted]))


def _keys(ids: Any) -> list[Any]:
    return [canonical_id(one) for one in (ids.to_list() if hasattr(ids, "to_list") else ids)]
