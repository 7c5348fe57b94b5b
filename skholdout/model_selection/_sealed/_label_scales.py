"""Notice a model of the labels as they were before someone transformed them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skholdout._holdout._account import HoldoutAccount
from skholdout._holdout._hashing import number_bits, scramble
from skholdout._intervals import Floats, Span
from skholdout._metrics._predictions import Predictions, dense_array
from skholdout.exceptions import HoldoutMisuseError

_NOTE, _WATCHED_VALUES, _SCALES_KEPT = "label_scales", 16, 8


def earlier_scales(account: HoldoutAccount, y: Any) -> list[Span]:
    """Note these development labels, and return the mean and deviation of any that they replace."""
    labels = np.zeros(0) if y is None else dense_array(y)
    if labels.dtype.kind not in "iuf" or len(values := np.unique(labels.astype(np.float32))) < 3:
        return []
    hashes = np.sort(scramble(number_bits(values)) >> np.uint64(32))
    noted = account.state().notes.get(_NOTE, [])
    gone = [one for one in noted if np.isin(one["values"], hashes).mean() < 0.5]
    if len(gone) == len(noted):
        scale = {"values": hashes[:_WATCHED_VALUES].tolist(), "scale": _scale(labels)}
        account.note(_NOTE, [*noted, scale][-_SCALES_KEPT:])
    return [one["scale"] for one in gone]


def refuse_stale_labels(earlier: Sequence[Span], seen: Predictions) -> None:
    """Raise if predictions are far from today's labels, and near to earlier ones."""
    if not earlier:
        return
    (mean, deviation), now = _scale(seen.output), _scale(seen.y)

    def distance(scale: Span) -> float:
        return abs(mean - scale[0]) + max(deviation - scale[1], 0.0)

    then = min(earlier, key=distance)
    if distance(now) > max(now[1] / 4, 3 * distance(then)):
        raise HoldoutMisuseError(
            f"The labels have changed since this model was fitted: their mean was {then[0]:.3g} "
            f"and is now about {now[0]:.3g}, while the model predicts about {mean:.3g}. Fit it "
            "again on today's labels; or seal the labels as they were, and transform them inside "
            "the new model with TransformedTargetRegressor. Nothing was charged."
        )


def _scale(values: Floats) -> Span:
    return float(np.mean(values, dtype=float)), float(np.std(values, dtype=float))
