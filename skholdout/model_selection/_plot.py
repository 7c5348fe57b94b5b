"""A picture of an account's history."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skholdout.model_selection._splitter import ReusableHoldoutCV


class HoldoutDisplay:
    """Fold scores and answers by query, with wrong guesses, certificates and bits revealed.

    Make one with :meth:`from_splitter` or :meth:`from_estimator`. It draws only what the ledger
    holds, so it costs no bits.

    Parameters
    ----------
    history : dict of arrays
        What :meth:`ReusableHoldoutCV.history` returns.
    metric : str, optional
        The metric to draw. By default the latest entry's. Bits are drawn for all entries.

    Attributes
    ----------
    ax_, bits_ax_ : matplotlib Axes
        The axes of the scores and of the bits.
    figure_ : matplotlib Figure
    """

    def __init__(self, history: Mapping[str, NDArray[Any]], *, metric: str | None = None) -> None:
        self.history = history
        self.metric = metric

    @classmethod
    def from_splitter(
        cls, cv: ReusableHoldoutCV, *, metric: str | None = None, ax: Any = None
    ) -> Self:
        """Plot the whole account of a splitter."""
        if not isinstance(cv, ReusableHoldoutCV):
            raise TypeError(f"Only a ReusableHoldoutCV has a history; got {type(cv).__name__}.")
        return cls(cv.history(), metric=metric).plot(ax)

    @classmethod
    def from_estimator(cls, search: Any, *, metric: str | None = None, ax: Any = None) -> Self:
        """Plot the whole account of the splitter that a search uses."""
        return cls.from_splitter(search.cv, metric=metric, ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        try:
            import matplotlib.pyplot as plt
        except ImportError as error:
            raise ImportError("Plots need matplotlib: install skholdout's 'plot' extra.") from error
        metric = self._chosen_metric()
        self.ax_ = plt.subplots(figsize=(8, 5), layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self.bits_ax_ = self.ax_.twinx()
        self._draw_scores(metric)
        numbers, bits = (np.append(0, self.history[column]) for column in ("number", "bits"))
        line = self.bits_ax_.step(numbers, bits, where="post", color="0.55", label="bits revealed")
        self.bits_ax_.set_ylabel("bits revealed")
        self.bits_ax_.set_ylim(bottom=0)
        self.ax_.set_xlabel("ledger entry")
        self.ax_.set_ylabel(metric, parse_math=False)
        handles = self.ax_.get_legend_handles_labels()[0] + line
        self.ax_.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False
        )
        return self

    def _chosen_metric(self) -> str:
        metrics = list(self.history["metric"])
        if not metrics:
            raise ValueError("The account has no entries to plot yet. Run a search first.")
        if self.metric is not None and self.metric not in metrics:
            raise ValueError(f"No entry has metric {self.metric!r}; try {sorted(set(metrics))}.")
        return str(self.metric or metrics[-1])

    def _draw_scores(self, metric: str) -> None:
        rows = {
            name: column[self.history["metric"] == metric] for name, column in self.history.items()
        }
        number, guess, answer = rows["number"], rows["guess"], rows["answer"]
        asked, failed = rows["kind"] == "answer", np.isnan(answer)
        wrong = asked & rows["wrong"] & ~failed
        self.ax_.plot(number[asked], guess[asked], "o", mfc="none", c="C0", label="fold score")
        self.ax_.plot(number[asked], answer[asked], ".", c="C0", label="answer")
        if wrong.any():
            self.ax_.vlines(number[wrong], guess[wrong], answer[wrong], color="C3", linewidth=0.6)
            self.ax_.plot(number[wrong], answer[wrong], "x", c="C3", label="wrong guess")
        if failed.any():
            self.ax_.plot(number[failed], guess[failed], "X", c="k", label="failed on the holdout")
        certified = (rows["kind"] == "certificate") & ~failed
        for shown, colour, label in (
            (certified & rows["guaranteed"], "C2", "certificate"),
            (certified & ~rows["guaranteed"], "C1", "certificate, not guaranteed"),
        ):
            if shown.any():
                reach = [(answer - rows["low"])[shown], (rows["high"] - answer)[shown]]
                self.ax_.errorbar(
                    number[shown], answer[shown], reach, fmt="s", c=colour, capsize=4, label=label
                )
