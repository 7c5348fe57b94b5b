"""One sealing of a table: a small ``Seal`` that pickles carry, and the ``Contents`` they do not."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from skholdout._holdout._account import HoldoutAccount
from skholdout._holdout._hashing import Hashes, labelled_hashes
from skholdout._holdout._holdout import Holdout
from skholdout._intervals import Span
from skholdout._metrics._predictions import Sampling
from skholdout._rows import Columns, Indices, Rows
from skholdout.exceptions import HoldoutMisuseError
from skholdout.model_selection._sealed import _transport
from skholdout.model_selection._sealed._folds import Fold


@dataclass(frozen=True, repr=False, eq=False)
class Contents:
    """The holdout, and what is known of the development rows. Only workers get a copy."""

    holdout: Holdout
    sampling: Sampling
    folds: list[Fold]
    development: Rows
    """All development rows. In a worker, only their groups, weights and positions."""
    development_sample: Rows
    """Development rows to try a model on before it is charged; in drop-in use, all of them."""
    development_positions: Indices
    """Where the development rows stood in the table that was sealed."""
    development_hashes: Hashes
    holdout_hashes: Hashes
    """Only ever compared with rows that the user passes, in order to refuse sealed ones."""
    duplicate_share: float
    """The share of the development rows that equal another."""
    development_features: Hashes
    """The hashes of the development rows without their labels."""
    n_table: int
    """The rows of the whole table. A holdout that was given comes last."""
    ids: Any
    """One for each row of the whole table. A worker gets none."""
    earlier_label_scales: list[Span]

    @property
    def n_development(self) -> int:
        return len(self.development_hashes)

    def __getstate__(self) -> dict[str, Any]:
        extras = replace(self.development, X=None, y=None)
        return {**vars(self), "development": extras, "ids": None}


@dataclass(frozen=True, repr=False, eq=False)
class Seal:
    """Small enough to go with every task, and to stay in a saved search."""

    account: HoldoutAccount
    token: str
    generation: int
    drop_in: bool
    columns: Columns
    dtypes: tuple[str, ...] | None
    n_given: int
    """How many rows a search is given: the development rows, or in drop-in use all."""
    features_digest: str
    given_digest: str
    holdout_digest: str
    """Changes with the sealed rows, their labels, groups or weights."""
    fold_by_digest: dict[str, int]
    unlabelled_folds: frozenset[str]
    fold_sizes: frozenset[int]
    forbidden_sums: dict[int, int]
    """By their number of rows, the sums of the hashes of the holdout and of the whole table."""
    flaws: tuple[str, ...]
    """Why no statement is guaranteed, as far as that was known at sealing."""
    notes: tuple[str, ...]
    spill: tuple[str, str] | None = None
    """In another process, the path and checksum of the contents."""
    held: Contents | None = None
    """In the process that sealed, the contents themselves."""

    def development(self) -> Rows | None:
        """Return the development rows; or None in a worker, or if the user has changed them."""
        contents = self.contents()
        rows = contents.development
        if rows.X is None or not self.columns.same_as(Columns.of(rows.X)):
            return None
        hashes = labelled_hashes(rows.X, rows.y) if len(rows) == contents.n_development else None
        return rows if np.array_equal(hashes, contents.development_hashes) else None  # type: ignore[arg-type]

    def reachable_contents(self) -> Contents | None:
        return self.held or _transport.fetch(self.token, self.spill)

    def contents(self) -> Contents:
        contents = self.reachable_contents()
        if contents is None:
            raise HoldoutMisuseError(
                "The sealed rows are out of this process's reach. A saved search does not hold "
                "them: make a new ReusableHoldoutCV on the same ledger, and seal the data again. "
                "Workers on other machines need joblib's Dask backend."
            )
        return contents

    def to_state(self) -> dict[str, Any]:
        state = {item.name: getattr(self, item.name) for item in fields(self)}
        held = state.pop("held")
        return state | {
            "account": (self.account.ledger, self.account.uid, self.account.name),
            "columns": (self.columns.shape, self.columns.names),
            "spill": self.spill if held is None else _transport.spill(held),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "account": HoldoutAccount(*state["account"]),
            "columns": Columns(*state["columns"]),
            "held": _transport.MADE_HERE.get(state["token"]),
        }
        return cls(**state | parts)


def dtypes_of(X: Any) -> tuple[str, ...] | None:
    """Return a frame's column types, which models can act on though the values are equal."""
    return tuple(map(str, X.dtypes)) if hasattr(X, "dtypes") and len(X.shape) == 2 else None
