"""The only holder of sealed rows. The proof is in docs/proofs/holdout.md.

Every look takes one way: model, predictions, metric, symbol, ledger, statement. ``_look`` alone
touches the rows. What it returns is a secret, which each public method turns into one symbol.
That symbol is paid for in ``_commit``, and only the committed entries are returned.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from joblib import parallel_config
from numpy.typing import NDArray

from skholdout._holdout._account import AccountState, HoldoutAccount, Part
from skholdout._holdout._check import Check
from skholdout._holdout._claim import Claim, Predictor
from skholdout._holdout._grids import Shown
from skholdout._holdout._guess import Guess
from skholdout._holdout._hashing import outputs_digest
from skholdout._holdout._step import Look, Step, development_record
from skholdout._metrics._metric import Evaluation, Metric
from skholdout._metrics._opaque import Opaque
from skholdout._rows import Indices, Rows
from skholdout._withheld import hides_locals, run_withheld
from skholdout.exceptions import HoldoutScoringError
from skholdout.ledger import Record

T = TypeVar("T")
Outcome = tuple[AccountState, list[Record]]
Slicing = Callable[[Rows], dict[str, Indices]]

# The code expects one change of predictions in so many repeats, and learns from there.
_REPEATS_PER_CHANGE = 255
_STANDING = ("guaranteed", "approximate", "reason", "trusted", "verified", "assumes")
_USUAL_CAUSES = (
    "The original error is withheld, since it may quote holdout values. The usual causes are a "
    "category that only the holdout has (give the encoder a handle_unknown setting), and a "
    "missing value (add an imputer)."
)


class Request(NamedTuple):
    """Claims that are put to the holdout together."""

    claims: Sequence[Claim]
    log_delta: float
    key: str
    """Follows from the development predictions and the options, and finds the same request."""
    failure_key: str
    """Names the models that would fail alike."""
    slicing: Slicing | None = None


class _Secret(NamedTuple):
    evaluations: list[Evaluation | None]
    digest: str
    """Of the predictions on the sealed rows, and their scores."""


class Holdout:
    """Sealed rows, and the account that pays for every look at them.

    ``unit_size`` is the mean size of the development groups. ``salt`` keys the digests of
    predictions, so that none can be worked back from the ledger.
    """

    def __init__(
        self,
        rows: Rows,
        account: HoldoutAccount,
        reserve: NDArray[np.bool_] | None = None,
        unit_size: float = 1.0,
        salt: bytes = b"",
    ) -> None:
        self.account, self._salt = account, hashlib.sha256(salt).hexdigest()
        self.latest_state = AccountState()
        """As this process last saw it. Enough to spare a prediction, never to allow an answer."""
        has_reserve = reserve is not None and 0 < reserve.sum() < len(rows)
        reserved = reserve if reserve is not None and has_reserve else np.zeros(len(rows), bool)
        self._masks = {Part.CHECKED: ~reserved, Part.RESERVE: reserved}
        self._rows = {Part.ALL: rows} | ({} if has_reserve else {Part.CHECKED: rows})
        masks = self._masks | {Part.ALL: np.ones(len(rows), bool)}
        self.n_rows = {part: int(mask.sum()) for part, mask in masks.items()}
        self.planned_rows: dict[Part, float] = dict(self.n_rows)
        """The sizes that steps are planned for. With groups, the true ones must play no part."""
        if rows.groups is not None:
            for part, mask in masks.items():
                self.planned_rows[part] = unit_size * len(np.unique(rows.groups[mask]))

    def __repr__(self) -> str:
        return f"<holdout of {self.n_rows[Part.ALL]} rows>"

    @hides_locals
    def answer(
        self,
        model: Predictor,
        metric: Metric,
        guess: Guess,
        *,
        part: Part,
        max_wrong: int | None,
        failure_key: Callable[[], str],
        about: Record,
    ) -> float:
        """Return the guess if the holdout's score is within its tolerance, and else correct it."""

        def refuse(state: AccountState) -> None:
            state.refuse_if_halted(max_wrong)
            _refuse_known_failure(state, failure_key)

        def symbol_of(rows: Rows) -> int | None:
            score = metric.score(metric.prepare(*model.predict(rows, [metric])))
            # Rows that lack a class cannot refute a guess. A mean always has a value.
            return 0 if math.isnan(score) and not metric.is_bounded_mean else guess.symbol(score)

        refuse(self.latest_state)
        symbol = self._look(part, symbol_of)

        def decide(state: AccountState) -> Outcome:
            refuse(state)
            after = replace(state, transcript=state.transcript.after_answer(symbol))
            entry = about | {
                "kind": "answer",
                "guess": guess.value,
                "tolerance": guess.tolerance,
                "symbol": symbol,
                "answer": None if symbol is None else guess.answer(symbol),
                "precision": None if symbol is None else guess.precision(symbol),
                "log_level": after.transcript.whole.log_value,
            }
            if self.account.breaches(state):
                entry["mean_range"] = None
            return after.after_failure_of(failure_key()) if symbol is None else after, [entry]

        answer = self._commit(part, decide)[0]["answer"]
        if answer is None:
            raise _scoring_failure()
        return float(answer)

    @hides_locals
    def certify(self, request: Request, look: Look) -> list[Record]:
        """Return an interval for each claim."""
        state, stored = self.account.state(), self.account.numbered(request.key)
        part = self._part(request, state, stored)
        step = self._step(request, state, look, part)

        def reveal(state: AccountState, secrets: list[Evaluation | None]) -> Outcome:
            symbol = step.choose(state, secrets)
            shown = step.show(state, symbol)
            if step.look is Look.FINAL:  # which closes the account
                log_alpha = step.log_alpha(state, symbol)
                shown = [Shown(s.score, *s.bounds(log_alpha)) if s else None for s in secrets]
            if not all(math.isfinite(sum(each)) for each in shown if each):
                raise ArithmeticError("An interval is not finite.")
            return step.charge(state, symbol), step.describe(symbol, shown)

        return self._state(request, part, stored, reveal, lambda state: step.charge(state, None))

    @hides_locals
    def check(self, request: Request, threshold: float) -> Record:
        """Pass or fail the one claim that a score is above a threshold."""
        (claim,), log_delta = request.claims, request.log_delta
        state, stored = self.account.state(), self.account.numbered(request.key)
        part = self._part(request, state, stored)
        check = Check.plan(claim, threshold, state, part, self.planned_rows[part], log_delta)

        def reveal(state: AccountState, secrets: list[Evaluation | None]) -> Outcome:
            log_alpha = log_delta + state.wealth(part).log_value + check.log_probability(True)
            passed = bool(secrets[0] and secrets[0].exceeds(threshold, log_alpha))
            entry = claim.about | development_record(claim, claim.forecasts[0], log_delta)
            entry |= {
                "answer": None,
                "threshold": threshold,
                "passed": passed,
                "low": threshold if passed else None,
                "detectable": check.detectable,
            }
            return state.paying(check.log_probability(passed), 1), [entry]

        def fail(state: AccountState) -> AccountState:
            price = check.log_probability(None)
            return replace(state, transcript=state.transcript.after_statements(1, price, True))

        return self._state(request, part, stored, reveal, fail)[0]

    def preview(self, request: Request, look: Look, threshold: float) -> tuple[list[float], float]:
        """Return the half-widths of the next two statements, and a check's detectable gain.

        It touches no row, and supposes that the guesses hold.
        """
        state, (claim,), widths = self.account.state(), request.claims, list[float]()
        part = self._part(request, state, [])
        check = Check.plan(
            claim, threshold, state, part, self.planned_rows[part], request.log_delta
        )
        while len(widths) < 2 and not state.closed:
            step = self._step(request, state, look, self._part(request, state, []))
            widths.append(step.expected_width(state))
            state = step.charge(state, step.guessed)
        return widths, check.detectable

    def _state(
        self,
        request: Request,
        part: Part,
        stored: list[list[Record]],
        reveal: Callable[[AccountState, list[Evaluation | None]], Outcome],
        fail: Callable[[AccountState], AccountState],
    ) -> list[Record]:
        """Commit a statement; or, if the predictions are those of a stored one, return that."""
        state, earlier = self.account.state(), {each[0]["digest"]: each for each in stored}
        if not earlier:
            state.refuse_if_halted()
        _refuse_known_failure(state, lambda: request.failure_key)
        secret = self._look(part, lambda rows: self._evaluate(request, rows))
        same = earlier.get(secret.digest) if secret else None
        amended = same and [
            entry | {name: claim.about.get(name) for name in _STANDING}
            for entry, claim in zip(same, request.claims, strict=True)
        ]
        # The ledger must show a statement that has since been vouched for.
        is_amended = bool(same and amended and _gains_standing(same, amended))
        has_decided = False

        def decide(state: AccountState) -> Outcome:
            nonlocal has_decided
            has_decided = True
            if earlier and not state.closed:  # a closed account has nothing left to pay with
                state = _after_repeat(state, same is not None, len(earlier))
            if amended:
                return state, amended if is_amended else [{"kind": "repeat"}]
            state.refuse_if_halted()
            _refuse_known_failure(state, lambda: request.failure_key)
            common = {"part": part.value, "n_queries": state.transcript.n_queries}
            if secret and (outcome := run_withheld(lambda: reveal(state, secret.evaluations))):
                return outcome[0], [
                    each | common | {"digest": secret.digest} for each in outcome[1]
                ]
            entry: Record = {"answer": None, "passed": None, "failed": True, "digest": None}
            entry = request.claims[0].about | common | entry | {"guaranteed": False}
            return fail(state).after_failure_of(request.failure_key), [entry]

        is_new = secret is not None and (is_amended or same is None)
        entries = self._commit(part, decide, f"{request.key}:{len(stored)}" if is_new else None)
        if not has_decided:  # another process stored this request first
            return self._state(request, part, [*stored, entries], reveal, fail)
        if entries[0].get("failed"):
            raise _scoring_failure()
        return amended if amended and not is_amended else entries

    def _evaluate(self, request: Request, rows: Rows) -> _Secret:
        """From models to predictions, and from those to each claim's score and bounds."""
        claims, predictions = request.claims, {}
        for model in {id(model): model for claim in claims for model in claim.models}.values():
            metrics = list(
                dict.fromkeys(c.metric for c in claims if any(m is model for m in c.models))
            )
            for metric, seen in zip(metrics, model.predict(rows, metrics), strict=True):
                predictions[id(model), metric] = metric.prepare(seen)
        members = request.slicing(rows) if request.slicing else {}

        def evaluation_of(claim: Claim) -> Evaluation | None:
            seen = [predictions[id(model), claim.metric] for model in claim.models]
            if claim.slice is None:
                return claim.metric.evaluate(seen, claim.interval)
            seen = [each.take(members[claim.slice]) for each in seen]
            if not len(seen[0]):
                return None
            return run_withheld(lambda: claim.metric.evaluate(seen, claim.interval))

        evaluations = list(map(evaluation_of, claims))
        # Rounded predictions can hide a change of score, as can an edit to the user's metric.
        scores = [each.score if each else math.nan for each in evaluations]
        outputs = [
            seen.output
            for (_, metric), seen in predictions.items()
            if not (isinstance(metric, Opaque) and metric.need.kind == "model")
        ]
        digest = outputs_digest(self._salt, *outputs, *members.values(), np.array(scores))
        return _Secret(evaluations, digest)

    def _look(self, part: Part, compute: Callable[[Rows], T]) -> T | None:
        """Compute on sealed rows, with errors and warnings withheld. None is a failure."""
        if part not in self._rows:
            self._rows[part] = self._rows[Part.ALL].take(np.flatnonzero(self._masks[part]))
        # A model's own worker processes would print their warnings.
        with parallel_config(backend="threading"):
            return run_withheld(lambda: compute(self._rows[part]))

    def _commit(
        self, part: Part, decide: Callable[[AccountState], Outcome], key: str | None = None
    ) -> list[Record]:
        """Charge both wealths, or spare the reserve's if none of its rows was touched."""

        def settle(before: AccountState) -> Outcome:
            self.latest_state = before
            after, entries = decide(before)
            if part is Part.CHECKED and self.n_rows[Part.RESERVE]:
                spared = replace(after.transcript, reserve=before.transcript.reserve)
                after = replace(after, transcript=spared)
            sizes = {"holdout_size": self.n_rows[Part.ALL], "n_rows": self.n_rows[part]}
            return after, [entry | sizes for entry in entries]

        return self.account.commit(settle, key)

    def _part(self, request: Request, state: AccountState, stored: list[list[Record]]) -> Part:
        """Return the rows that a statement should use. The history decides, never the rows."""
        if stored:
            return Part(stored[0][0]["part"])
        if any(claim.interval.depends_on_size for claim in request.claims):
            return Part.ALL
        share = self.planned_rows[Part.RESERVE] / self.planned_rows[Part.ALL]
        return state.narrower_part(request.log_delta - math.log(4 * len(request.claims)), share)[0]

    def _step(self, request: Request, state: AccountState, look: Look, part: Part) -> Step:
        if look is Look.PRECISE and state.experience.get("has_looked"):
            look = Look.CONFIRM
        n_rows = self.planned_rows[part]
        return Step.plan(request.claims, state, look, part, n_rows, request.log_delta)


def _after_repeat(state: AccountState, is_same: bool, n_stored: int) -> AccountState:
    """Pay for learning which stored statement, if any, has these predictions."""
    n_same, n_changed = state.experience.get("repeats", (0, 0))
    change = (1 + n_changed) / (1 + _REPEATS_PER_CHANGE + n_same + n_changed)
    after = state.paying(math.log((1 - change) / n_stored if is_same else change))
    return after.learning(repeats=[n_same + is_same, n_changed + (not is_same)])


def _gains_standing(stored: list[Record], now: list[Record]) -> bool:
    def holds(entry: Record) -> bool:
        return bool(entry.get("guaranteed") or entry.get("approximate"))

    return any(holds(new) and not holds(old) for old, new in zip(stored, now, strict=True))


def _refuse_known_failure(state: AccountState, failure_key: Callable[[], str]) -> None:
    if state.failures and failure_key() in state.failures:
        raise HoldoutScoringError(
            "A model of this kind has already failed on the sealed rows, so this one was not "
            f"scored, and nothing was charged. {_USUAL_CAUSES} Mend the model; or, to try it "
            "unchanged, seal the rows again."
        )


def _scoring_failure() -> HoldoutScoringError:
    return HoldoutScoringError(
        "Scoring failed on the sealed rows, or gave no finite score, and was charged as a wrong "
        f"guess. {_USUAL_CAUSES}"
    )
