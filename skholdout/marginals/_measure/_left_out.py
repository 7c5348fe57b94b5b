"""The rows that have no cell in some column, and the part of the error rate that they take.

docs/proofs/questions.md has the proof.
"""

from dataclasses import dataclass
from math import exp, log, log1p, sqrt

from skholdout._validation import log_error_rate
from skholdout.marginals._measure._error_model import gaussian_margin, laplace_margin
from skholdout.marginals._measure._plan import Plan

# Of the error rate: for the first count of them, for a second, for the number of rows that
# were kept, for the sizes of groups, and for measured sums.
_COUNT_SHARES, _ROWS_SHARE, _GROUPS_SHARE, _SUMS_SHARE = (0.3, 0.06), 0.01, 0.03, 0.2


@dataclass(frozen=True)
class LeftOut:
    """A noisy count of the rows that are in no table. A fit makes at most two such ``look``s."""

    count: int
    deviation: float
    pure: bool
    look: int = 1

    def at_most(self, nats: float) -> float:
        """Return a number that the true count exceeds with probability at most ``exp(-nats)``."""
        if self.pure:
            scale = self.deviation / sqrt(2)
            margin = scale * max(nats - log1p(exp(-1 / scale)), 0)
        else:
            margin = float(gaussian_margin(self.deviation**2, 1.0, nats))
        return max(self.count + margin, 0.0)


@dataclass(frozen=True)
class ErrorRates:
    """One error rate, divided. ``tables`` and ``groups`` are confidence levels.

    At most ``n_left_out`` rows were left out, and ``log_sums`` is the log of what sums may use.
    """

    tables: float
    groups: float
    log_sums: float
    n_left_out: float
    rows_nats: float

    @classmethod
    def of(cls, level: float, left_out: LeftOut | None, has_sums: bool) -> "ErrorRates":
        log_rate, taken, most = log_error_rate(level), _SUMS_SHARE * has_sums, 0.0
        if left_out is not None:
            taken += sum(_COUNT_SHARES) + _ROWS_SHARE + _GROUPS_SHARE
            most = left_out.at_most(-log_rate - log(_COUNT_SHARES[left_out.look - 1]))
        # A level within rounding of 1 has no smaller error rate.
        tables, groups = (min(1 - (1 - level) * s, 1 - 2**-53) for s in (1 - taken, _GROUPS_SHARE))
        rows_nats = -log_rate - log(_ROWS_SHARE)
        return cls(tables if taken else level, groups, log_rate + log(_SUMS_SHARE), most, rows_nats)

    def left_out_share(self, plan: Plan, noisy_rows: float) -> float:
        """Return the most of the whole table that was left out."""
        if not self.n_left_out:
            return 0.0
        variance = plan.residual_variance[0]
        if plan.pure:
            margin = laplace_margin(variance, plan.residual_peak[0], self.rows_nats)
        else:
            margin = gaussian_margin(variance, float("inf"), self.rows_nats)
        return self.n_left_out / (self.n_left_out + max(float(noisy_rows - margin), 0.0))
