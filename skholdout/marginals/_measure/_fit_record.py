"""The terms on which a release was made, which travel with it into its file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from skholdout._validation import is_whole
from skholdout.accounting._privacy import PrivacyCost


@dataclass(frozen=True)
class FitRecord:
    """All of it is public or noisy, but for the cells of ``leaked_columns``.

    ``max_rows_per_group`` is ``None`` if the unit of privacy is a row. ``container`` is the kind
    of table that was given: "numpy", "pandas", "polars" or "pyarrow". ``shares`` says what part
    of the budget went to each purpose, and ``n_dropped`` is a noisy count of the rows past the cap.
    """

    cost: PrivacyCost
    seeded: bool
    leaked_columns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    max_rows_per_group: int | None = None
    container: str = "numpy"
    shares: tuple[tuple[str, float], ...] = ()
    n_dropped: int | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the record as plain JSON values."""
        rest = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {"epsilon": self.cost.epsilon, "delta": self.cost.delta, **rest}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "FitRecord":
        """Return the record that ``to_json`` described, or raise ``ValueError``."""
        leaked, texts = stored["leaked_columns"], stored["warnings"]
        cap, container = stored["max_rows_per_group"], stored["container"]
        if not (
            isinstance(stored["seeded"], bool)
            and all(isinstance(items, list | tuple) for items in (leaked, texts))
            and all(isinstance(text, str) for text in (*leaked, *texts))
            and (cap is None or (is_whole(cap) and cap >= 1))
            and (stored["n_dropped"] is None or is_whole(stored["n_dropped"]))
            and container in ("numpy", "pandas", "polars", "pyarrow")
        ):
            raise ValueError("its record of the fit has a field of the wrong type")
        cost = PrivacyCost(stored["epsilon"], stored["delta"])
        shares = tuple((str(purpose), float(share)) for purpose, share in stored["shares"])
        rest = cap, container, shares, stored["n_dropped"]
        return cls(cost, stored["seeded"], tuple(leaked), tuple(texts), *rest)
