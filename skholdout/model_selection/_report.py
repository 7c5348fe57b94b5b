"""Certificates that were made together, as a table and a plot."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from skholdout._display import html_table, printable
from skholdout._pickling import StablePickle
from skholdout.model_selection._certificate import Certificate

_COLUMNS = (
    *("model", "metric", "score", "low", "high", "guaranteed", "reason", "approximate"),
    *("source", "corrected", "guess", "development_low", "development_high"),
)
_WIDEST_NAME = 40


class Report(StablePickle, Sequence[Certificate]):
    """A sequence of certificates that hold together.

    The whole holdout comes first, and then each slice. Within each, models and metrics are in the
    order given, and differences from the baseline come last.

    Parameters
    ----------
    certificates : iterable of Certificate
        The rows of the report.

    See Also
    --------
    ReusableHoldoutCV.report : Makes a report.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skholdout import ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> _ = cv.seal(*load_digits(return_X_y=True))
    >>> report = cv.report(cv.train(GaussianNB()), scoring=["accuracy", "f1_macro"])
    >>> [(row.metric, row.source) for row in report]
    [('accuracy', 'development'), ('f1_macro', 'development')]
    """

    def __init__(self, certificates: Iterable[Certificate]) -> None:
        self._certificates = tuple(certificates)

    def __len__(self) -> int:
        return len(self._certificates)

    def __getitem__(self, index: Any) -> Any:
        return self._certificates[index]

    def __eq__(self, other: object) -> bool:
        # The text compares equal where a slice's score is NaN.
        return isinstance(other, Report) and list(map(repr, self)) == list(map(repr, other))

    def to_frame(self) -> Any:
        """Return the report as a table. It needs pandas.

        Returns
        -------
        pandas.DataFrame
            A row for each certificate, with its ``slice`` ("all" for the whole holdout),
            ``model``, ``metric``, ``score``, ``low``, ``high``, ``guaranteed``, ``reason``,
            ``approximate``, ``source``, ``corrected``, ``guess``, ``development_low`` and
            ``development_high``.
        """
        import pandas as pd

        rows = [(row.slice or "all", *(getattr(row, name) for name in _COLUMNS)) for row in self]
        return pd.DataFrame(rows, columns=["slice", *_COLUMNS])

    def details(self) -> str:
        """Return the report with all its grounds.

        Returns
        -------
        str
            The table, and a line for each reason, check, assumption and note.
        """
        return "\n".join([repr(self), *(printable(": ".join(pair)) for pair in self._grounds())])

    def plot(self, ax: Any = None) -> Any:
        """Draw each interval, with the development interval beneath it.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure, with a panel and a scale for each metric.

        Returns
        -------
        matplotlib Axes
            The axes, or the last of the panels.
        """
        metrics = list(dict.fromkeys(row.metric for row in self))
        panels = [[row for row in self if row.metric == metric] for metric in metrics]
        if ax is not None:
            _draw([row for panel in panels for row in panel], ax, with_metric=True)
            return ax
        heights = [0.25 + 0.3 * len(panel) for panel in panels]
        figure = new_figure((8, 1 + sum(heights) + 0.45 * len(panels)))
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for panel, ax in zip(panels, grid, strict=True):
            _draw(panel, ax, with_metric=False)
            ax.set_title(_short(panel[0].metric), loc="left", fontsize="medium", parse_math=False)
        keys = {
            label: line
            for ax in grid
            for line, label in zip(*ax.get_legend_handles_labels(), strict=True)
        }
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=3, frameon=False)
        figure.suptitle(self._caption())
        return ax

    def __repr__(self) -> str:
        wrapped = [
            [textwrap.wrap(printable(cell), _WIDEST_NAME) for cell in row] for row in self._table()
        ]
        table = [line for row in wrapped for line in zip_longest(*row, fillvalue="")]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n".join([self._caption(), *lines, *map(printable, self._remarks())])

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        remarks = html_table("", [("", line) for line in self._remarks()])
        grounds = f"<details><summary>Details</summary>{html_table('', self._grounds())}</details>"
        return html_table(self._caption(), rows, header) + remarks + grounds

    def _caption(self) -> str:
        return f"Intervals that hold together at {100 * self[0].confidence_level:g}%"

    def _table(self) -> list[list[str]]:
        header = ["slice", "model", "metric", "score", "interval", "", "source", "development"]
        table = [header, *map(_texts, self)]
        return table if any(row.slice for row in self) else [row[1:] for row in table]

    def _remarks(self) -> list[str]:
        remarks = [row.reason for row in self if not (row.guaranteed or row.approximate)]
        if any(row.corrected for row in self):
            remarks.append(
                "The holdout corrected the development estimate of the rows marked so. Look for "
                "duplicated rows, or features chosen on all development rows."
            )
        if any(row.basis == "development rows" for row in self):
            remarks.append(
                "A model that cannot be refitted is guessed by its score on development rows."
            )
        if any(row.slice for row in self):
            remarks.append("The report covers the slices that the development rows have.")
        account = max(self, key=lambda row: row.trusted)._account()
        return [*filter(None, dict.fromkeys(remarks)), account]

    def _grounds(self) -> list[tuple[str, str]]:
        pairs = (pair for row in self for pair in row._grounds())
        return list(
            dict.fromkeys(p for p in pairs if p[0] not in ("Method", "Development estimate"))
        )


def new_figure(size: tuple[float, float]) -> Any:
    import matplotlib.pyplot as plt  # which is slow

    return plt.figure(figsize=size, layout="constrained")


def _texts(row: Certificate) -> list[str]:
    development = f"[{row.development_low:.4g}, {row.development_high:.4g}]" if row.basis else ""
    source = "holdout, corrected" if row.corrected else row.source
    numbers = [f"{row.score:.4g}", f"[{row.low:.4g}, {row.high:.4g}]", row._standing, source]
    if math.isnan(row.score):
        numbers = ["", "too few rows", "", ""]
    return [row.slice or "all", row.model, row.metric, *numbers, development]


def _draw(rows: Sequence[Certificate], ax: Any, with_metric: bool) -> None:
    for at, row in enumerate(rows):
        if math.isnan(row.score):
            continue
        colour, style = (
            ("C0", "-") if row.guaranteed else ("C0", "--") if row.approximate else ("C1", ":")
        )
        ax.plot([row.low, row.high], [at, at], style, color=colour, label=row._standing)
        ordinary = [row.development_low, row.development_high]
        ax.plot(ordinary, [at + 0.25] * 2, color="0.65", linewidth=3, label="development interval")
        marker, name = ("X", "corrected by the holdout") if row.corrected else ("o", "score")
        ax.plot(row.score, at, marker, color="C3" if row.corrected else colour, label=name)
    if any(row.metric.startswith("difference in ") for row in rows):
        ax.axvline(0, color="0.7", linewidth=0.8)
    names = [f"{row.metric}: " * with_metric + f"{row.model}, {row.slice or 'all'}" for row in rows]
    ax.set_yticks(range(len(rows)), list(map(_short, names)), parse_math=False)
    ax.set_ylim(len(rows) - 0.4, -0.5)


def _short(name: str) -> str:
    text = printable(name)
    return text if len(text) <= 60 else f"{text[:29]}…{text[-30:]}"
