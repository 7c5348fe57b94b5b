"""The private names in the first release's pickled mechanisms."""

from typing import Any

from skholdout._rows import Rows
from skholdout.mechanisms._median_oracle import MultiplicativeWeights, VersionSpace


class _Table(Rows):
    def __setstate__(self, state: dict[str, Any]) -> None:
        first, *others = state["_parts"]
        self.__init__(first, tuple(others) if state["_is_tuple"] else None)  # type: ignore[misc]


MOVED: dict[str, dict[str, Any]] = {
    "skholdout.mechanisms._guessers": {
        "MultiplicativeWeights": MultiplicativeWeights,
        "VersionSpace": VersionSpace,
    },
    "skholdout.mechanisms._table": {"Table": _Table},
}
