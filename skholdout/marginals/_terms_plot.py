"""Drawing what each feature adds to an additive model's score."""

from typing import Any

import numpy as np

from skholdout.exceptions import InvalidParameterError
from skholdout.marginals._additive import Terms
from skholdout.marginals._domain import Bins, ColumnDomain, Domain
from skholdout.marginals._summary import as_text

_SHOWN, _MOST_BARS, _MOST_TICKS, _LONGEST_LABEL = 12, 20, 6, 22
_SCORES = {"logit": "adds to the log-odds", "log": "adds to the log", "identity": "adds"}


def plot_terms(terms: Terms, features: Any, classes: Any, axes: Any) -> Any:
    import matplotlib.pyplot as plt

    domain = Domain.from_json(terms["domain"])
    tables = dict(zip(terms["columns"], terms["tables"], strict=True))
    if classes is not None and len(classes) == 2:
        tables, classes = {p: np.diff(table) for p, table in tables.items()}, classes[1:]
    if features is None:
        chosen = sorted(tables, key=lambda position: -tables[position].std())[:_SHOWN]
    else:
        names = [features] if isinstance(features, str | int) else features
        chosen = [domain.position(name) for name in names]
    if not chosen or set(chosen) - tables.keys():
        raise InvalidParameterError(
            "`features` must name one or more of those that the model uses."
        )
    if axes is None:
        width = min(len(chosen), 3)
        height = -(-len(chosen) // width)
        size = (4 * width, 3.2 * height)
        figure = plt.figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(height, width, 1 + place) for place in range(len(chosen))]
    axes = np.ravel(axes)
    if len(axes) < len(chosen):
        raise InvalidParameterError(
            f"Give {len(chosen)} axes, one for each feature, not {len(axes)}."
        )
    reach = 1.1 * max(abs(tables[position]).max() for position in chosen) or 1.0
    title = _SCORES[terms["link"]] + (
        f" of {classes[0]}" if np.size(classes) == 1 and classes is not None else ""
    )
    for ax, position in zip(axes, chosen, strict=False):
        drawn = _draw(ax, domain.columns[position], tables[position])
        ax.axhline(0, color="grey", linewidth=0.8)
        ax.set(
            title=as_text(str(domain.names[position])), ylabel=as_text(title), ylim=(-reach, reach)
        )
        if ax is axes[0] and len(drawn) > 1:
            ax.legend(drawn, [as_text(str(label)) for label in classes])
    return axes[: len(chosen)]


def _draw(ax: Any, cells: ColumnDomain, table: np.ndarray) -> list[Any]:
    """Draw bins as a line, evenly spaced by their rows, and categories as bars."""
    if isinstance(cells, Bins):
        n_bins = len(cells.edges) - 1
        drawn = ax.plot(np.arange(n_bins) + 0.5, table[:n_bins], marker="." if n_bins < 9 else "")
        ticks = np.unique(np.linspace(0, n_bins, _MOST_TICKS).round().astype(int)).tolist()
        labels = [
            cells._edge_texts[t][:10] if cells.dates else f"{float(f'{cells.edges[t]:.3g}'):,g}"
            for t in ticks
        ]
        if cells.missing:
            ticks, labels = [*ticks, 1.15 * n_bins], [*labels, "missing"]
            for line, score in zip(drawn, table[-1], strict=True):
                ax.plot(ticks[-1], score, "o", color=line.get_color())
    else:
        shown = np.sort(np.argsort(-abs(table).max(axis=1), kind="stable")[:_MOST_BARS])
        ticks, width = list(range(len(shown))), 0.8 / table.shape[1]
        offsets = (np.arange(table.shape[1]) - (table.shape[1] - 1) / 2) * width
        drawn = [
            ax.bar(np.add(ticks, o), s, width) for o, s in zip(offsets, table[shown].T, strict=True)
        ]
        labels = [cells.labels[cell][:_LONGEST_LABEL] for cell in shown]
    ax.set_xticks(
        ticks,
        list(map(as_text, labels)),
        rotation=45,
        ha="right",
        rotation_mode="anchor",
        fontsize=8,
    )
    return list(drawn)
