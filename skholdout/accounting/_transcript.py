"""The running price of all that a holdout has revealed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skholdout._display import html_table
from skholdout._pickling import StablePickle
from skholdout.accounting._code import (
    ESTIMATE_FAILURE,
    FAILURE_GIVEN_WRONG,
    Pattern,
    log_wrong_symbol,
)
from skholdout.accounting._wealth import Wealth

_RESERVE_WEALTH = 0.25
# The reserve bounds the harm of wrong guesses, so the other wealth can bet on there being none.
_NEVER_WRONG_WITH_RESERVE = 0.97


@dataclass(frozen=True)
class Status(StablePickle):
    """How much of a holdout has been used.

    Attributes
    ----------
    n_queries : int
        The number of queries charged so far.
    n_wrong : int
        The number of wrong guesses, failures included.
    n_certificates : int
        The number of certificates, comparisons and checks. Each row of a report is one.
    bits : float
        The description length of all that the holdout has revealed.
    final_width : float or None
        How many times as wide a final 95% interval would now be as that of a holdout used once.
        None for a closed account, or a bare mechanism's.

    Examples
    --------
    >>> from skholdout import ReusableHoldoutCV
    >>> print(ReusableHoldoutCV().status())
    0 queries, 0 wrong guesses and 0 statements have revealed 0.00 bits.
    A final interval would now be about 1.0 times as wide as that of a holdout used once.
    """

    n_queries: int
    n_wrong: int
    n_certificates: int
    bits: float
    final_width: float | None = None

    def __str__(self) -> str:
        used = (
            f"{self.n_queries:,} queries, {self.n_wrong:,} wrong guesses and "
            f"{self.n_certificates:,} statements have revealed {self.bits:,.2f} bits."
        )
        if self.final_width is None:
            return used
        return (
            f"{used}\nA final interval would now be about {self.final_width:.1f} times as wide as "
            "that of a holdout used once."
        )

    def _repr_html_(self) -> str:
        return html_table("Status", [(line,) for line in str(self).splitlines()])


@dataclass(frozen=True)
class Transcript:
    """Counts and wealths: of constant size, whatever the length of the history.

    Every symbol is charged to both wealths. Only the holdout knows when the reserve was not
    touched, and it alone spares that wealth.
    """

    n_queries: int = 0
    n_wrong: int = 0
    n_certificates: int = 0
    whole: Wealth = field(default_factory=Wealth)
    """Backs statements about any rows."""
    reserve: Wealth | None = None
    """Backs statements about the reserve's rows."""

    @classmethod
    def with_reserve(cls, start: Wealth | None = None) -> Self:
        """Divide a wealth, by default that of a new account, in two."""
        start = start or Wealth()
        whole = replace(start, pattern=Pattern(never_wrong=_NEVER_WRONG_WITH_RESERVE))
        return cls(whole=whole.spend(_RESERVE_WEALTH), reserve=start.spend(1 - _RESERVE_WEALTH))

    @property
    def bits(self) -> float:
        return max(0.0, -self.whole.log_weight / math.log(2))

    def status(self, final_width: float | None = None) -> Status:
        return Status(self.n_queries, self.n_wrong, self.n_certificates, self.bits, final_width)

    def after_answer(self, symbol: int | None) -> Self:
        """Charge one guess: 0 is right, another integer wrong, and ``None`` a failure."""
        wrong = symbol != 0
        detail = log_wrong_symbol(symbol) if wrong else 0.0
        return self._charged(lambda w: w.guessed(w.pattern.after(wrong)).pay(detail), 1, wrong)

    def after_guesses(self, wrong: NDArray[np.bool_], log_details: float = 0.0) -> Self:
        """Charge a run of guesses, none a failure, and what the wrong ones revealed besides."""
        n_wrong = int(np.count_nonzero(wrong))
        detail = n_wrong * math.log(1 - FAILURE_GIVEN_WRONG) + log_details
        return self._charged(
            lambda w: w.guessed(w.pattern.after_all(wrong)).pay(detail), len(wrong), n_wrong
        )

    def after_estimates(self, count: int, bits: int, failed: bool) -> Self:
        """Charge ``count`` unguessed answers of ``bits`` bits each, and then perhaps a failure."""
        price = count * (math.log(1 - ESTIMATE_FAILURE) - bits * math.log(2))
        price += failed * math.log(ESTIMATE_FAILURE)
        return self._charged(lambda w: w.pay(price), count + failed, failed)

    def after_statements(self, count: int, log_probability: float, failed: bool = False) -> Self:
        """Charge the one symbol of ``count`` certificates, comparisons or checks."""
        charged = self._charged(lambda w: w.pay(log_probability), 0, failed)
        return replace(charged, n_certificates=self.n_certificates + count)

    def to_record(self) -> dict[str, Any]:
        reserve = self.reserve and self.reserve.to_record()
        return {**vars(self), "whole": self.whole.to_record(), "reserve": reserve}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        whole, reserve = (record[n] and Wealth.from_record(record[n]) for n in ("whole", "reserve"))
        return cls(**{**record, "whole": whole, "reserve": reserve})

    def _charged(self, charge: Callable[[Wealth], Wealth], n_queries: int, n_wrong: int) -> Self:
        return type(self)(
            self.n_queries + n_queries,
            self.n_wrong + n_wrong,
            self.n_certificates,
            charge(self.whole),
            self.reserve and charge(self.reserve),
        )
