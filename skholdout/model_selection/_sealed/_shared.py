"""The state that a splitter, its scorers and all their copies have in common.

A search clones and pickles splitter and scorer separately. Their identity is therefore a token
fixed at construction, and within a process one token has one ``Shared``.
"""

import math
import threading
import uuid
import weakref
from typing import Any

from skholdout.exceptions import HoldoutMisuseError
from skholdout.model_selection._sealed._seal import Seal

_by_token: weakref.WeakValueDictionary[str, "Shared"] = weakref.WeakValueDictionary()
LOCK = threading.RLock()


class Shared:
    def __init__(self, token: str | None = None) -> None:
        self.token = token or uuid.uuid4().hex
        self.seal: Seal | None = None
        self.highest_max_wrong: float = 0
        _by_token.setdefault(self.token, self)

    def allow_wrong(self, max_wrong: int | None) -> None:
        limit = math.inf if max_wrong is None else max_wrong
        self.highest_max_wrong = max(self.highest_max_wrong, limit)

    def required_seal(self) -> Seal:
        if self.seal is None:
            raise HoldoutMisuseError(
                "The splitter has no holdout yet. Call its seal method, and work on the rows that "
                "it returns."
            )
        return self.seal

    def to_state(self) -> dict[str, Any]:
        return {
            "token": self.token,
            "seal": self.seal and self.seal.to_state(),
            "max_wrong": self.highest_max_wrong,
        }

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Shared":
        """Return this process's object for the token, with the later of the two seals."""
        seal = state["seal"] and Seal.from_state(state["seal"])
        with LOCK:
            shared = _by_token.get(state["token"])
            if shared is None or _sealed_apart(shared.seal, seal):
                shared = Shared(state["token"])
            if seal and (shared.seal is None or shared.seal.generation < seal.generation):
                shared.seal = seal
            shared.highest_max_wrong = max(shared.highest_max_wrong, state["max_wrong"])
            return shared


def _sealed_apart(one: Seal | None, other: Seal | None) -> bool:
    """Whether copies made before sealing were then sealed separately, in two processes."""
    if one is None or other is None:
        return False
    return (one.account.uid, one.drop_in) != (other.account.uid, other.drop_in)
