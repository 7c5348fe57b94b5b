"""What the holdout states about a model, and what it would."""

import math
from dataclasses import dataclass, field
from typing import Any

from skholdout._display import html_table, printable
from skholdout._holdout._account import AccountState, HoldoutAccount
from skholdout._pickling import StablePickle
from skholdout.ledger import Record

_BASES = {
    "cross-validation": "cross-validated",
    "development rows": "on development rows",
    "your guess": "your guess",
}


@dataclass(frozen=True, kw_only=True)
class _Statement(StablePickle):
    """A field with a default may be missing from an earlier release's pickle."""

    guaranteed: bool
    confidence_level: float
    covers: str
    reason: str | None
    notes: tuple[str, ...]
    approximate: bool = False
    guess: float = math.nan
    basis: str | None = None
    development_low: float = math.nan
    development_high: float = math.nan
    trusted: bool = False
    verified: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()
    label: str | None = None
    opened: str | None = field(default=None, compare=False)
    time: str | None = field(default=None, compare=False)

    def details(self) -> str:
        """Return the statement with all its grounds.

        Returns
        -------
        str
            A line for the method, and for each reason, check, assumption and note.
        """
        lines = [self._headline(), *(f"  {name}: {text}" for name, text in self._grounds())]
        return "\n".join(map(printable, lines))

    def __str__(self) -> str:
        return "\n  ".join(map(printable, [self._headline(), *self._summary()]))

    def _repr_html_(self) -> str:
        summary = html_table(self._headline(), [("", line) for line in self._summary()])
        grounds = html_table("", self._grounds())
        return f"{summary}<details><summary>Details</summary>{grounds}</details>"

    @property
    def _standing(self) -> str:
        return (
            "guaranteed"
            if self.guaranteed
            else "approximate"
            if self.approximate
            else "NOT guaranteed"
        )

    def _headline(self) -> str:
        raise NotImplementedError

    def _evidence(self) -> str:
        raise NotImplementedError

    def _summary(self) -> list[str]:
        if self.guaranteed or self.approximate:
            return list(filter(None, [self._evidence(), self._account()]))
        return [self.reason or "", f"{self._evidence()} {self._account()}".strip()]

    def _account(self) -> str:
        opened = f"on {self.opened[:10]}" if self.opened else "by an earlier release"
        return "The model is taken on trust. " * self.trusted + f"The account was opened {opened}."

    def _development(self) -> str:
        interval = f"[{self.development_low:.4g}, {self.development_high:.4g}]"
        return f"{self.guess:.4g} {interval}, {_BASES[self.basis]}" if self.basis else ""

    def _grounds(self) -> list[tuple[str, str]]:
        return [
            *([("Label", self.label)] if self.label else []),
            *([("Reason", self.reason)] if self.reason else []),
            *([("Development estimate", self._development())] if self.basis else []),
            ("Covers", f"{self.covers}. {self._account()}"),
            *(("Verified", text) for text in self.verified),
            *(("Assumes", text) for text in self.assumes),
            *(("Note", note) for note in self.notes),
        ]


@dataclass(frozen=True, kw_only=True)
class Certificate(_Statement):
    """An interval for a model's score on fresh data, or for the difference of two models.

    Attributes
    ----------
    score : float
        The estimate. See ``source``.
    low, high : float
        The interval.
    guaranteed : bool
        If True, all guaranteed statements of this account hold together with probability
        ``confidence_level``, however long the search went on.
    approximate : bool
        True if reuse is paid for and all assumptions hold, but the metric has no finite-sample
        bound. The interval is then as good as a bootstrap's, and ``guaranteed`` is False.
    reason : str or None
        Why the interval is not guaranteed, and what to do about it.
    source : {"development", "holdout"}
        "development" if ``score`` is the guess, which the holdout confirmed. "holdout" if it is
        the holdout's score: rounded, or exact with ``final=True``.
    corrected : bool
        Whether the holdout refuted the guess.
    guess : float
        The development estimate.
    basis : {"cross-validation", "development rows", "your guess"}
        Where that came from.
    development_low, development_high : float
        Its ordinary interval, which has no guarantee.
    confidence_level : float
        The level that was asked for.
    metric, model, method : str
        What was scored (greater is better), the model's name, and the kind of interval.
    slice : str or None
        In a report, the rows that it is about. None is all of them.
    covers : str
        The history that was paid for. Looks at the holdout outside it are not covered.
    trusted : bool
        Whether the guarantee rests on ``trusted=True``.
    verified, assumes, notes : tuple of str
        What was checked about the model's origin, what is assumed, and what else to know.
    label : str or None
        The label that you gave.
    opened, time : str or None
        When the account was opened, and when the statement was made, in UTC.

    See Also
    --------
    GuessAndCheckScorer.certify, GuessAndCheckScorer.compare : Make a certificate.
    ReusableHoldoutCV.report : Make several in one step.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> _ = cv.seal(*load_digits(return_X_y=True))
    >>> certificate = GuessAndCheckScorer(cv).certify(cv.train(GaussianNB()))
    >>> certificate.source, 0.7 < certificate.low < certificate.high < 0.95
    ('holdout', True)
    """

    score: float
    low: float
    high: float
    metric: str
    method: str
    source: str = "holdout"
    corrected: bool = False
    model: str = ""
    slice: str | None = None

    def _headline(self) -> str:
        return (
            f"{self.metric}{f' where {self.slice}' if self.slice else ''} {self.score:.4g}, "
            f"{100 * self.confidence_level:g}% interval [{self.low:.4g}, {self.high:.4g}], "
            f"{self._standing}"
        )

    def _evidence(self) -> str:
        if not self.basis:
            return ""
        if self.source == "development":
            return f"The holdout confirmed the development estimate: {self._development()}."
        verb = "It corrects the development estimate" if self.corrected else "Development estimate"
        return f"The score is the holdout's. {verb}: {self._development()}."

    def _grounds(self) -> list[tuple[str, str]]:
        return [("Method", self.method), *super()._grounds()]


@dataclass(frozen=True, kw_only=True)
class Verdict(_Statement):
    """The outcome of a check. It is true if the check passed.

    A passed check is a statement like a certificate, and holds together with all the others. A
    failed one claims nothing: the model may well be good enough.

    Attributes
    ----------
    passed : bool
        Whether the holdout confirmed the claim.
    claim : str
        What was checked.
    detectable : float
        The true gain that the check had an 80% chance to confirm: over the other model, or over
        ``at_least``. If ``guess`` promises less, a fail says little.
    guaranteed, approximate, reason, guess, basis, development_low, development_high : object
        As in a :class:`Certificate`.
    confidence_level, covers, trusted, verified, assumes, notes, label, opened, time : object
        As in a :class:`Certificate`.

    See Also
    --------
    GuessAndCheckScorer.check : Makes a verdict.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> _ = cv.seal(*load_digits(return_X_y=True))
    >>> bool(GuessAndCheckScorer(cv).check(cv.train(GaussianNB()), at_least=0.7))
    True
    """

    passed: bool
    claim: str
    detectable: float = math.nan

    def __bool__(self) -> bool:
        return self.passed

    def _headline(self) -> str:
        if not self.passed:
            return f"Not confirmed, and not refuted: {self.claim}"
        return f"Passed at {100 * self.confidence_level:g}%, {self._standing}: {self.claim}"

    def _evidence(self) -> str:
        if not self.basis:
            return ""
        power = f" A true gain of {self.detectable:.2g} had an 80% chance to pass."
        return f"Development estimate: {self._development()}." + power * (not self.passed)


@dataclass(frozen=True)
class Preview(StablePickle):
    """What statements about a model would be like. No sealed row was used to work it out.

    Attributes
    ----------
    width : float
        How far a certificate made now would reach to each side of its score.
    next_width : float or None
        The same for the certificate after that one. None with ``final=True``.
    detectable : float
        The true gain that a check would have an 80% chance to confirm: over ``beats``, or else
        over a score that is asked for.

    See Also
    --------
    GuessAndCheckScorer.preview : Makes a preview.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
    >>> cv = ReusableHoldoutCV()
    >>> _ = cv.seal(*load_digits(return_X_y=True))
    >>> round(GuessAndCheckScorer(cv).preview(cv.train(GaussianNB()), final=True).width, 2)
    0.04
    """

    width: float
    next_width: float | None
    detectable: float = math.nan

    def __str__(self) -> str:
        later = "then the account is closed"
        if self.next_width is not None:
            later = f"±{self.next_width:.2g} next time"
        return (
            f"about ±{self.width:.2g} now, and {later}; a check would likely confirm a gain of "
            f"{self.detectable:.2g}"
        )


def certificate_of(entry: Record, account: HoldoutAccount, state: AccountState) -> Certificate:
    score, low, high = (
        missing if entry.get(name) is None else entry[name]
        for name, missing in (("answer", math.nan), ("low", -math.inf), ("high", math.inf))
    )
    if math.isnan(score):
        entry = entry | {"notes": [*entry["notes"], "A slice with too few rows has no score."]}
    return Certificate(
        score=score,
        low=low,
        high=high,
        metric="difference in " * (entry["kind"] == "comparison") + entry["metric"],
        method=entry["method"] + ", on the reserve's rows" * (entry.get("part") == "reserve"),
        **{
            name: entry[name] for name in ("source", "corrected", "model", "slice") if name in entry
        },
        **_shared_fields(entry, account, state),
    )


def verdict_of(entry: Record, account: HoldoutAccount, state: AccountState) -> Verdict:
    own = {name: entry[name] for name in ("passed", "claim", "detectable")}
    return Verdict(**own, **_shared_fields(entry, account, state))


def _shared_fields(entry: Record, account: HoldoutAccount, state: AccountState) -> dict[str, Any]:
    fields = {name: entry[name] for name in _Statement.__dataclass_fields__ if name in entry}
    user = (
        f"the account {account.name!r} in the ledger" if account.ledger.durable else "this splitter"
    )
    queries = f", with its {entry['n_queries']:,} queries" if entry.get("n_queries") else ""
    return fields | {
        **{name: tuple(entry[name]) for name in ("notes", "verified", "assumes")},
        "covers": f"all use of {user}{queries}",
        "opened": state.notes.get("opened"),
    }
