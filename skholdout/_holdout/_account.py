"""A holdout's account in a ledger, and all that its next charge needs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Self

from scipy.special import ndtri_exp

from skholdout.accounting import FINAL_FAILURE, Status, Transcript, Wealth
from skholdout.exceptions import AccountClosedError, HoldoutHaltedError
from skholdout.ledger import Account, Charge, Ledger, MissingLedgerError, Record

HOLDOUT_KIND = "holdout"
MECHANISM_KIND = "mechanism"

NO_LEDGER = 'There is no ledger, so earlier runs are forgotten: pass a path, as ledger="study.db".'
FRESH_ROWS = "For a guarantee, hold out rows that no account has used."

_FAILURES_KEPT = 64


class Part(Enum):
    ALL = "all"
    CHECKED = "checked"
    """The rows that a search's scores are checked against."""
    RESERVE = "reserve"


@dataclass(frozen=True)
class AccountState:
    transcript: Transcript = field(default_factory=Transcript)
    reserve_share: float = 0.0
    closed: bool = False
    experience: Record = field(default_factory=dict)
    """What earlier symbols tell about the next ones. It sets guesses and codes."""
    failures: list[str] = field(default_factory=list)
    """The keys of models that failed on the sealed rows."""
    notes: Record = field(default_factory=dict)
    """Facts that were not computed from the sealed rows."""

    @classmethod
    def new(cls, reserve_share: float = 0.0) -> Self:
        transcript = Transcript.with_reserve() if reserve_share else Transcript()
        return cls(transcript, float(reserve_share), notes={"opened": _now()})

    @classmethod
    def of(cls, account: Account) -> Self:
        transcript = Transcript.from_record(account.state["transcript"])
        return replace(cls(**account.state), transcript=transcript)

    def to_record(self) -> Record:
        return vars(self) | {"transcript": self.transcript.to_record()}

    @property
    def n_wrong(self) -> int:
        return self.transcript.n_wrong

    @property
    def breaches(self) -> tuple[str, ...]:
        """The reasons why no statement of this account is guaranteed, from now on."""
        drop_in = self.notes.get("drop_in") and (
            "This account was once used without seal, so a model was refitted on the holdout too, "
            f"and what was learned from it may have shaped this one. {FRESH_ROWS}"
        )
        return tuple(filter(None, [drop_in, self.notes.get("compromised")]))

    def wealth(self, part: Part) -> Wealth:
        wealth = self.transcript.reserve if part is Part.RESERVE else self.transcript.whole
        assert wealth is not None
        return wealth

    def narrower_part(self, log_level: float, reserve_share: float) -> tuple[Part, float]:
        """Return the rows on which an interval at this share of the wealth is narrower.

        Its half-width follows, in standard errors of the whole holdout.
        """
        shares = {Part.ALL: 1.0}
        if self.transcript.reserve is not None and reserve_share:
            shares[Part.RESERVE] = reserve_share
        widths = {
            part: normal_quantile(self.wealth(part).log_value + log_level) / math.sqrt(share)
            for part, share in shares.items()
        }
        return min(widths.items(), key=lambda item: item[1])

    def status(self) -> Status:
        if self.closed:
            return self.transcript.status()
        once = math.log(0.025)
        width = self.narrower_part(once + math.log1p(-FINAL_FAILURE), self.reserve_share)[1]
        return self.transcript.status(width / normal_quantile(once))

    def refuse_if_halted(self, max_wrong: int | None = None) -> None:
        """Raise if the account takes no more guesses. Call it whatever the next symbol is."""
        if self.closed:
            raise AccountClosedError(
                "This account was closed by a statement with final=True, so it makes no new one. "
                "What it stated still holds: read it with history(), or repeat the call on the "
                "same model (one that is fitted again needs a random_state to be the same). To "
                "practise, seal the development rows alone on a scratch ledger, such as "
                'ledger="scratch.db". A new statement needs new rows, as holdout= under a new name.'
            )
        if max_wrong is not None and self.n_wrong >= max_wrong:
            raise HoldoutHaltedError(
                f"The holdout has halted after {self.n_wrong} wrong guesses "
                f"(max_wrong={max_wrong}). The usual causes are leakage into the development rows "
                "(duplicated rows, or features chosen on all of them), which makes guesses too "
                "optimistic, and too small a tolerance. Earlier answers still hold. To go on, mend "
                "the leak or widen the tolerance, and ask again with a larger max_wrong, or with "
                "max_wrong=None; intervals stay valid, though wrong guesses widen them."
            )

    def paying(self, log_probability: float, n_statements: int = 0) -> Self:
        """Return the state after a symbol of this probability."""
        return replace(
            self, transcript=self.transcript.after_statements(n_statements, log_probability)
        )

    def after_failure_of(self, key: str) -> Self:
        return replace(self, failures=[*self.failures, key][-_FAILURES_KEPT:])

    def learning(self, **experience: Any) -> Self:
        return replace(self, experience=self.experience | experience)


@dataclass(frozen=True)
class HoldoutAccount:
    ledger: Ledger
    uid: str
    name: str

    @classmethod
    def of(cls, ledger: Ledger, account: Account) -> Self:
        return cls(ledger, account.uid, account.name)

    def state(self) -> AccountState:
        return AccountState.of(self.ledger.read(self.uid))

    def entries(self) -> list[Record]:
        return self.ledger.entries(self.uid)

    def numbered(self, key: str) -> list[list[Record]]:
        """Return the entries of the charges under ``key:0``, ``key:1``, and so on."""
        charges: list[list[Record]] = []
        while found := self.ledger.find(self.uid, f"{key}:{len(charges)}"):
            charges.append(found)
        return charges

    def breaches(self, state: AccountState) -> tuple[str, ...]:
        """Return why no statement is guaranteed, whatever it is about."""
        return (*state.breaches, *[NO_LEDGER] * (not self.ledger.durable))

    def commit(
        self,
        decide: Callable[[AccountState], tuple[AccountState, Sequence[Record]]],
        key: str | None = None,
    ) -> list[Record]:
        """Store the state and the entries that ``decide`` returns, and only then return those.

        It runs while the account is locked, perhaps repeatedly. If entries are already stored under
        ``key``, they are returned instead.
        """

        def charge(account: Account) -> Charge:
            after, entries = decide(AccountState.of(account))
            stamp = {"time": _now(), "bits": after.transcript.bits}
            return Charge(after.to_record(), [entry | stamp for entry in entries])

        return self.ledger.charge(self.uid, charge, key)

    def note(self, name: str, value: Any) -> None:
        self.commit(lambda state: (replace(state, notes=state.notes | {name: value}), []))


def accounts_in(ledger: Ledger) -> list[Account]:
    """Return the accounts that have a holdout."""
    try:
        return [one for one in ledger.accounts() if one.kind in (HOLDOUT_KIND, MECHANISM_KIND)]
    except MissingLedgerError:
        return []


def account_named(accounts: list[Account], name: str) -> Account | None:
    """Return the splitter's account that was opened, or later continued, under this name."""
    holdouts = [account for account in accounts if account.kind == HOLDOUT_KIND]
    named = [account for account in holdouts if account.name == name] or [
        account for account in holdouts if name in account.state["notes"].get("names", ())
    ]
    return named[0] if named else None


def normal_quantile(log_alpha: float) -> float:
    """Return the standard errors that one end needs, and at least a little at a lax level."""
    return max(float(-ndtri_exp(log_alpha)), 0.25)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
