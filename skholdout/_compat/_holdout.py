"""The private names in the first release's pickled searches, scorers and splitters."""

from typing import Any

from skholdout._compat import _metric_names
from skholdout._holdout._account import HoldoutAccount
from skholdout._rows import Columns


class _FirstSeal:
    def __setstate__(self, state: dict[str, Any]) -> None:
        account, columns = state.pop("account"), state.pop("columns")
        token, flaws = state.pop("parcel"), state.pop("reasons")
        self.state = state | {
            "account": (account.ledger, account.uid, account.name),
            "columns": (columns.shape, columns.names),
            "token": token,
            "holdout_digest": "",
            "flaws": flaws,
        }


def _shared_state(token: str, seal: _FirstSeal | None, max_wrong: float, foreign: Any) -> Any:
    state = seal and seal.state
    return {"token": token, "seal": state, "max_wrong": max_wrong}


_MODULES: dict[str, dict[str, Any]] = {
    "_account": {"HoldoutAccount": HoldoutAccount},
    "_rows": {"Columns": Columns},
    "_seal": {"Seal": _FirstSeal},
    "_shared": {"_restore": _shared_state},
    "_transport": {"_receive": lambda name, path, checksum: name},
}
MOVED = {
    f"skholdout.model_selection.{module}": names for module, names in _MODULES.items()
} | _metric_names.MOVED
