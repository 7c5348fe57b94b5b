"""A picture of an account's history."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skholdout._pickling import StablePickle
from skholdout.exceptions import InvalidParameterError
from skholdout.model_selection._report import new_figure
from skholdout.model_selection._splitter import ReusableHoldoutCV


class HoldoutDisplay(StablePickle):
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
        Their figure.

    See Also
    --------
    ReusableHoldoutCV.history : The same as a table.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skholdout import GuessAndCheckScorer, HoldoutDisplay, ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> X_dev, y_dev = cv.seal(*load_digits(return_X_y=True))
    >>> _ = cross_val_score(GaussianNB(), X_dev, y_dev, cv=cv, scoring=GuessAndCheckScorer(cv))
    >>> display = HoldoutDisplay.from_splitter(cv)  # doctest: +SKIP
    """

    def __init__(self, history: Mapping[str, NDArray[Any]], *, metric: str | None = None) -> None:
        self.history = history
        self.metric = metric

    @classmethod
    def from_splitter(
        cls, cv: ReusableHoldoutCV, *, metric: str | None = None, ax: Any = None
    ) -> Self:
        """Plot the whole account of a splitter.

        Parameters
        ----------
        cv : ReusableHoldoutCV
            The splitter.
        metric : str, optional
            The metric to draw. By default the latest entry's.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        HoldoutDisplay
            The display, drawn.
        """
        if not isinstance(cv, ReusableHoldoutCV):
            raise InvalidParameterError(
                f"Only a ReusableHoldoutCV has a history; got {type(cv).__name__}."
            )
        return cls(cv.history(), metric=metric).plot(ax)

    @classmethod
    def from_estimator(cls, search: Any, *, metric: str | None = None, ax: Any = None) -> Self:
        """Plot the whole account of the splitter that a search uses.

        Parameters
        ----------
        search : estimator
            A search whose ``cv`` is a :class:`ReusableHoldoutCV`.
        metric : str, optional
            The metric to draw. By default the latest entry's.
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        HoldoutDisplay
            The display, drawn.
        """
        return cls.from_splitter(search.cv, metric=metric, ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the history.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        HoldoutDisplay
            The display, drawn.
        """
        metric = self._chosen_metric()
        self.ax_ = new_figure((8, 5)).subplots() if ax is None else ax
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
            raise InvalidParameterError(
                f"No entry has metric {self.metric!r}; try {sorted(set(metrics))}."
            )
        return str(self.metric or metrics[-1])

    def _draw_scores(self, metric: str) -> None:
        rows = {
            name: column[self.history["metric"] == metric] for name, column in self.history.items()
        }
        number, guess, answer = rows["number"], rows["guess"], rows["answer"]
        asked, failed = rows["kind"] == "answer", np.isnan(answer)
        wrong = asked & rows["wrong"] & ~failed
        self.ax_.plot(number[asked], guess[asked], "o", mfc="none", c="C0", label="guess")
        self.ax_.plot(number[asked], answer[asked], ".", c="C0", label="answer")
        if wrong.any():
            self.ax_.vlines(number[wrong], guess[wrong], answer[wrong], color="C3", linewidth=0.6)
            self.ax_.plot(number[wrong], answer[wrong], "x", c="C3", label="wrong guess")
        if (broken := failed & rows["wrong"]).any():
            self.ax_.plot(number[broken], guess[broken], "X", c="k", label="failed on the holdout")
        whole = np.equal(rows.get("slice"), None)  # type: ignore[call-overload]
        certified = (rows["kind"] == "certificate") & ~failed & whole
        approximate = rows.get("approximate", np.zeros(len(number), bool))
        for shown, colour, label in (
            (certified & rows["guaranteed"], "C2", "certificate"),
            (certified & approximate, "C9", "certificate, approximate"),
            (certified & ~rows["guaranteed"] & ~approximate, "C1", "certificate, not guaranteed"),
        ):
            if shown.any():
                reach = [(answer - rows["low"])[shown], (rows["high"] - answer)[shown]]
                self.ax_.errorbar(
                    number[shown], answer[shown], reach, fmt="s", c=colour, capsize=4, label=label
                )
