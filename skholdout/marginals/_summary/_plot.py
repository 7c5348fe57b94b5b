"""Drawing a table with its intervals."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from skholdout.marginals._summary._queries import Estimate

MAX_BARS = 400
_MAX_SERIES = 10


def plot_table(
    estimate: Estimate, names: Sequence[Any], labels: Sequence[Sequence[str]], ax: Any
) -> Any:
    """Draw one bar per cell. The last column picks the colour, if it has few cells."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]

    coloured = len(names) > 1 and len(labels[-1]) <= _MAX_SERIES
    grouped = len(names) - coloured
    series = labels[-1] if coloured else [""]
    groups = [as_text(", ".join(cell)) for cell in product(*labels[:grouped])]
    value, low, high = (part.reshape(len(groups), len(series)) for part in estimate)
    width = 0.8 / len(series)
    bars = [
        ax.bar(
            np.arange(len(groups)) + (column - (len(series) - 1) / 2) * width,
            value[:, column],
            width,
            yerr=np.maximum([(value - low)[:, column], (high - value)[:, column]], 0),
            capsize=3 if value.size <= 40 else 0,
            error_kw={"linewidth": 1},
        )
        for column in range(len(series))
    ]
    crowded = len(groups) * max(map(len, groups)) > 60
    tilt = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(groups)), groups, **tilt)
    ax.set_xlabel(as_text(", ".join(map(str, names[:grouped]))))
    ax.set_ylabel("share of rows")
    if coloured:
        ax.legend(bars, list(map(as_text, series)), title=as_text(str(names[-1])))
    return ax


def as_text(text: str) -> str:
    """Keep matplotlib from reading a label such as "$10 to $20" as mathematics."""
    return text.replace("$", r"\$")
