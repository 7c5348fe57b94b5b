"""Draw an account's history as inline SVG."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from skholdout.ledger import Record

Chart = tuple[str, str]
"""A title, which is the user's text, and an SVG element, which holds none."""

_MOST_POINTS, _MOST_CHARTS = 500, 12
_STYLES = {
    "a search's score": {"color": "#8aa9cf", "marker": "."},
    "after a wrong guess": {"color": "#c5221f", "marker": "x"},
    "guaranteed": {"color": "#17753a", "marker": "o"},
    "approximate": {"color": "#2b6cb0", "marker": "o", "markerfacecolor": "white"},
    "not guaranteed": {"color": "#a85600", "marker": "s", "markerfacecolor": "white"},
}


def score_charts(history: Sequence[Record]) -> Iterator[Chart]:
    """Yield a chart for each metric or difference that has a history. Slices are left out."""
    by_title = defaultdict(list)
    for row in history:
        if row["answer"] is not None and row.get("slice") is None:
            prefix = "difference in " * (row.get("kind") == "comparison")
            by_title[prefix + row.get("metric", "answers")].append(row)
    shown = [pair for pair in by_title.items() if len(pair[1]) > 1 or len(by_title) == 1]
    for title, rows in shown[-_MOST_CHARTS:]:
        figure = Figure((9, 2.2), layout="constrained")
        ax = figure.subplots()
        for name, style in _STYLES.items():
            if some := _thinned([row for row in rows if _style(row) == name]):
                numbers = [row["number"] for row in some]
                ax.plot(numbers, [row["answer"] for row in some], ls="", ms=4, label=name, **style)  # type: ignore[arg-type]
                if bars := [row for row in some if _has_bar(row)]:
                    ends = ([row[name] for row in bars] for name in ("number", "low", "high"))
                    ax.vlines(*ends, color=style["color"], linewidth=1)  # type: ignore[arg-type]
        figure.legend(loc="outside upper right", ncols=5, frameon=False)
        yield title, _svg(figure)


def total_chart(title: str, totals: Sequence[float]) -> Chart:
    """Return a running total, with one value for each entry, as a staircase."""
    figure = Figure((9, 1.6), layout="constrained")
    ax = figure.subplots()
    ax.step(range(len(totals) + 1), [0, *totals], where="post", color="#57606a")
    return title, _svg(figure)


def _has_bar(row: Record) -> bool:
    return row.get("kind", "answer") != "answer" and None not in (row["low"], row["high"])


def _style(row: Record) -> str:
    if row.get("kind", "answer") == "answer":
        return "after a wrong guess" if row["wrong"] else "a search's score"
    return (
        "guaranteed"
        if row["guaranteed"]
        else "approximate"
        if row["approximate"]
        else "not guaranteed"
    )


def _thinned(rows: list[Record]) -> list[Record]:
    return rows[:: -1 - len(rows) // _MOST_POINTS]


def _svg(figure: Figure) -> str:
    ax, stream = figure.axes[0], io.StringIO()
    ax.set_xlabel("ledger entry")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        figure.savefig(stream, format="svg")
    return re.sub("(?s)^.*?(?=<svg)|<metadata>.*?</metadata>", "", stream.getvalue())
