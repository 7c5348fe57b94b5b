"""One step of certificates: its possible symbols, the price of each, and what each states.

A step is planned from the history and the development rows alone. Any plan is valid; the constants
here only trade this step's width against that of later ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, Self

from skholdout._holdout._account import AccountState, Part, normal_quantile
from skholdout._holdout._claim import Claim, Forecast
from skholdout._holdout._grids import BinomialGrid, Cell, Grid, Shown
from skholdout._metrics._approximate import Scale
from skholdout._metrics._metric import Evaluation
from skholdout.accounting import FINAL_FAILURE, FINE_STEP, FIRST_SHARE, log_grid_symbol
from skholdout.ledger import Record

_FAILURE = 1 / 32
_NO_SCORE = 1 / 16
# The chance that an account's first confirmation fails, by whether all its guesses are out of
# sample, and how fast that chance falls while confirmations succeed. It has a finite sum.
_FIRST_MISS = {"out_of_sample": 0.1, "unknown": 0.2}
_MISS_DECAY = 1.25
# A near miss is cheap, and stretches the margins from then on.
_STRETCH, _MOST_STRETCHES = 1.25, 3
_SHIFTS_KEPT = 64
_MOST_ROUNDS = 1000


class Look(Enum):
    FINAL = "spend all, and round nothing"
    PRECISE = "spend a share, on a fine grid"
    CONFIRM = "state the guesses, if the holdout bears them out"


class Option(NamedTuple):
    """One family of symbols: a grid for each claim, or only the guessed cell of each."""

    chance: float
    grids: Sequence[Grid | BinomialGrid]
    is_fixed: bool
    is_stretched: bool = False


class Symbol(NamedTuple):
    option: int
    cells: tuple[Cell | None, ...]
    """None for a claim that has no score, such as one on an empty slice."""


@dataclass(frozen=True)
class Step:
    claims: Sequence[Claim]
    look: Look
    part: Part
    log_delta: float
    n_rows: float
    options: Sequence[Option] = ()

    @classmethod
    def plan(
        cls,
        claims: Sequence[Claim],
        state: AccountState,
        look: Look,
        part: Part,
        n_rows: float,
        log_delta: float,
    ) -> Self:
        step = cls(claims, look, part, log_delta, n_rows)
        # Guess with what earlier corrections showed; then without; then by the second forecast.
        guesses = [[remembered(claim, state) for claim in claims]]
        for rank in (0, -1):
            plain = [(claim.forecasts[rank], claim.forecasts[rank].score) for claim in claims]
            guesses += [plain] * (plain not in guesses)
        first, *others = (step._grids(each, state, 0) for each in guesses)
        if look is not Look.CONFIRM:
            rest = [Option(0.15 / len(others), grids, False) for grids in others]
            options = [Option(1 - _FAILURE - 0.15 * bool(others), first, False), *rest]
            return replace(step, options=options)
        run, n_missed = state.experience.get(step._record, (0, 0))
        miss = min(0.5, _FIRST_MISS[step._record] * (1 + 2 * n_missed) / (1 + run) ** _MISS_DECAY)
        options = [
            Option(1 - miss, first, True),
            *(Option(0.3 * miss / len(others), grids, True) for grids in others),
            Option(0.3 * miss, first, False),
        ]
        if state.experience.get("stretches", 0) < _MOST_STRETCHES:
            stretched = step._grids(guesses[0], state, 1)
            options.insert(-1, Option((0.35 if others else 0.65) * miss, stretched, True, True))
        return replace(step, options=options)

    @property
    def guessed(self) -> Symbol:
        return Symbol(0, (Cell(),) * len(self.claims))

    def log_probability(self, symbol: Symbol | None) -> float:
        """Return the code of the step's one symbol. None is a failure."""
        if self.look is Look.FINAL:
            # Nothing follows any other symbol, so those need no price.
            return -math.log(2) if symbol is None else 0.0
        if symbol is None:
            return math.log1p(-sum(option.chance for option in self.options))
        option = self.options[symbol.option]
        if option.is_fixed:
            return math.log(option.chance) if symbol.cells == self.guessed.cells else -math.inf
        code = self._log_corrections if self.look is Look.CONFIRM else self._log_precise
        return math.log(option.chance) + code(option.grids, symbol.cells)

    def log_alpha(self, state: AccountState, symbol: Symbol) -> float:
        """Return the log chance with which each end of each interval may miss."""
        if self._share:
            return self._log_spent(state)
        log_level = self.log_delta + state.wealth(self.part).log_value
        # Two ends that may each miss more than half the time need not make an interval.
        return min(log_level + self.log_probability(symbol), -math.log(2))

    def choose(self, state: AccountState, secrets: Sequence[Evaluation | None]) -> Symbol:
        """Return a symbol whose intervals contain the holdout's bounds at that symbol's level."""
        if self.look is Look.FINAL:
            return self.guessed
        found = []
        for number, option in enumerate(self.options):
            symbol = self.guessed._replace(option=number)
            if not option.is_fixed:
                found.append(self._search(state, symbol, secrets))
            elif self._holds(state, symbol, secrets):
                return symbol
        best = max(found, key=self.log_probability)
        grid, cell, secret = self.options[best.option].grids[0], best.cells[0], secrets[0]
        if self.look is Look.PRECISE and isinstance(grid, Grid) and cell and secret:
            return best._replace(cells=(grid.trimmed(cell, secret, self._log_spent(state)),))
        return best

    def show(self, state: AccountState, symbol: Symbol) -> list[Shown | None]:
        log_alpha, grids = self.log_alpha(state, symbol), self.options[symbol.option].grids
        pairs = zip(grids, symbol.cells, strict=True)
        return [None if cell is None else grid.show(cell, log_alpha) for grid, cell in pairs]

    def expected_width(self, state: AccountState) -> float:
        """Return the half-width of the first claim's interval, if its guess holds."""
        grid = self.options[0].grids[0]
        shown = grid.show(Cell(), self.log_alpha(state, self.guessed))
        rounding = 1 + FINE_STEP / 2 if self.look is Look.FINAL else 1
        return (shown.high - shown.low) / 2 / rounding

    def charge(self, state: AccountState, symbol: Symbol | None) -> AccountState:
        """Return the state after this symbol."""
        transcript = state.transcript
        if self._share:
            name = "reserve" if self.part is Part.RESERVE else "whole"
            transcript = replace(transcript, **{name: state.wealth(self.part).spend(self._share)})  # type: ignore[arg-type]
        count, price = len(symbol.cells) if symbol else 1, self.log_probability(symbol)
        after = replace(state, transcript=transcript.after_statements(count, price, not symbol))
        if symbol is None or self.look is Look.FINAL:
            return replace(after, closed=symbol is not None)
        return after.learning(**self._lessons(state, symbol))

    def describe(self, symbol: Symbol, shown: Sequence[Shown | None]) -> list[Record]:
        """Return each claim's entry, which follows from the symbol and what is shown."""
        entries = []
        for claim, grid, cell, seen in zip(
            self.claims, self.options[symbol.option].grids, symbol.cells, shown, strict=True
        ):
            forecast = grid.forecast
            score, low, high = seen or (math.nan, *claim.score_range)
            is_guess = self.look is Look.CONFIRM and score == forecast.score
            is_off = (
                not is_guess if self.look is Look.CONFIRM else self._is_off(claim, forecast, score)
            )
            numbers = {"answer": score, "low": low, "high": high}
            entries.append(
                claim.about
                | development_record(claim, forecast, self.log_delta)
                | {name: float(x) if math.isfinite(x) else None for name, x in numbers.items()}
                | {
                    "source": "development" if is_guess else "holdout",
                    "corrected": bool(seen and is_off),
                    "final": self.look is Look.FINAL,
                    "symbols": None if self.look is Look.FINAL else [symbol.option, cell],
                }
            )
        return entries

    @property
    def _share(self) -> float:
        return {Look.FINAL: 1 - FINAL_FAILURE, Look.PRECISE: FIRST_SHARE}.get(self.look, 0.0)

    @property
    def _record(self) -> str:
        """The name of the record of confirmations that this step adds to."""
        is_known = all(claim.forecasts[0].basis != "development rows" for claim in self.claims)
        return "out_of_sample" if is_known else "unknown"

    def _log_spent(self, state: AccountState) -> float:
        share = self._share / (2 * len(self.claims))
        return self.log_delta + state.wealth(self.part).log_value + math.log(share)

    def _grids(
        self, guesses: Sequence[tuple[Forecast, float]], state: AccountState, stretches: int
    ) -> list[Grid | BinomialGrid]:
        grids: list[Grid | BinomialGrid] = []
        stretch = _STRETCH ** (state.experience.get("stretches", 0) + stretches)
        for claim, (forecast, guess) in zip(self.claims, guesses, strict=True):
            scale, error = self._scale(claim, forecast)
            place = forecast, guess, scale, error, claim.score_range
            if self.look is Look.CONFIRM:
                margin = stretch * self._margin(claim, forecast)
                grids.append(Grid(*place, margin, margin, 3))
                continue
            step = FINE_STEP * normal_quantile(self._log_spent(state))
            if claim.interval.binomial and claim.slice is None:  # the size of a slice is a secret
                grids.append(BinomialGrid(forecast, guess, step, round(self.n_rows)))
            else:
                grids.append(Grid(*place, step, step / 2, 6))
        return grids

    def _scale(self, claim: Claim, forecast: Forecast) -> tuple[Scale, float]:
        """Return the claim's scale, and the holdout's standard error on it."""
        scale = Scale(*claim.variance_range, forecast.error_on(self.n_rows))
        error = scale.error(forecast.score, forecast.error)
        return scale, error * math.sqrt(forecast.n_rows / self.n_rows)

    def _margin(self, claim: Claim, forecast: Forecast) -> float:
        """Return the standard errors within which honest guesses are nearly always all right."""
        margin = forecast.spread(self.n_rows) * math.sqrt(
            4.5 + 2 * math.log(max(len(self.claims), 4))
        )
        n_effective = forecast.n_effective * min(self.n_rows / forecast.n_rows, 1)
        # A score's luck is shared by next week's model, whereas a difference has its own.
        return margin * (1.15 if claim.is_paired else 1.0) + 1.5 / math.sqrt(max(n_effective, 1))

    def _is_off(self, claim: Claim, forecast: Forecast, score: float) -> bool:
        scale, error = self._scale(claim, forecast)
        return abs(scale(score) - scale(forecast.score)) > self._margin(claim, forecast) * error

    def _holds(
        self, state: AccountState, symbol: Symbol, secrets: Sequence[Evaluation | None]
    ) -> bool:
        log_alpha = self.log_alpha(state, symbol)
        return all(
            shown and shown.contains(secret.bounds(log_alpha) if secret else claim.score_range)
            for claim, shown, secret in zip(
                self.claims, self.show(state, symbol), secrets, strict=True
            )
        )

    def _search(
        self, state: AccountState, symbol: Symbol, secrets: Sequence[Evaluation | None]
    ) -> Symbol:
        grids = self.options[symbol.option].grids
        least = symbol.cells if self.look is Look.CONFIRM else (None,) * len(grids)
        log_alpha = self.log_alpha(state, symbol)
        for _ in range(_MOST_ROUNDS):
            least = tuple(
                grid.choose(secret, log_alpha, start) if secret else None
                for grid, secret, start in zip(grids, secrets, least, strict=True)
            )
            symbol = symbol._replace(cells=least)
            if (own_level := self.log_alpha(state, symbol)) == log_alpha:
                return symbol
            log_alpha = own_level
        raise ArithmeticError("No symbol holds at its own level.")

    def _log_precise(
        self, grids: Sequence[Grid | BinomialGrid], cells: Sequence[Cell | None]
    ) -> float:
        (grid,), (cell,) = grids, cells
        assert cell is not None
        spread = grid.forecast.spread(self.n_rows)
        is_unsure = grid.forecast.basis == "development rows"
        price = _log_mixture(
            log_grid_symbol(cell.shift, spread / grid.step),
            log_grid_symbol(cell.shift, (12 if is_unsure else 2) * spread / grid.step),
        )
        if isinstance(grid, BinomialGrid):
            return price
        return price + log_grid_symbol(cell.widening, 1.5) + log_grid_symbol(cell.trim, 0.4)

    def _log_corrections(
        self, grids: Sequence[Grid | BinomialGrid], cells: Sequence[Cell | None]
    ) -> float:
        """Code the cells in turn. A leak moves most claims, and moves them alike."""
        price, n_moved, last = 0.0, 0, Cell(-2, 0)
        for number, cell in enumerate(cells):
            moves = (n_moved + 0.5) / (number + 1) if len(cells) > 1 else 0.99
            price += math.log(1 - moves if cell == Cell() else moves)
            if cell == Cell():
                continue
            n_moved += 1
            price += math.log(_NO_SCORE if cell is None else 1 - _NO_SCORE)
            if cell is not None:
                near_last = log_grid_symbol(cell.shift - last.shift, max(1, abs(last.shift) / 3))
                price += _log_mixture(near_last, log_grid_symbol(cell.shift, 3))
                price += _log_mixture(
                    log_grid_symbol(cell.widening - last.widening, 0.5),
                    log_grid_symbol(cell.widening, 1),
                )
                last = cell
        return price

    def _lessons(self, state: AccountState, symbol: Symbol) -> Record:
        shifts, option = dict(state.experience.get("shifts", {})), self.options[symbol.option]
        for claim, shown in zip(self.claims, self.show(state, symbol), strict=True):
            forecast = claim.forecasts[0]
            shifts.pop(claim.topic, None)
            if shown is None or shown.score == forecast.score:
                continue
            if self.look is Look.CONFIRM or self._is_off(claim, forecast, shown.score):
                shifts[claim.topic] = shown.score - forecast.score
        lessons: Record = {"shifts": dict(list(shifts.items())[-_SHIFTS_KEPT:])}
        if self.look is Look.PRECISE:
            return lessons | {"has_looked": True}
        run, n_missed = state.experience.get(self._record, (0, 0))
        return lessons | {
            self._record: [run + 1, n_missed] if symbol.option == 0 else [0, n_missed + 1],
            "stretches": state.experience.get("stretches", 0) + option.is_stretched,
        }


def remembered(claim: Claim, state: AccountState) -> tuple[Forecast, float]:
    """Return the claim's first forecast, and its score as earlier corrections would move it."""
    forecast, (low, high) = claim.forecasts[0], claim.score_range
    shift = state.experience.get("shifts", {}).get(claim.topic, 0.0)
    return forecast, min(max(forecast.score + shift, low), high)


def development_record(claim: Claim, forecast: Forecast, log_delta: float) -> Record:
    lowest, highest = claim.score_range
    low, high = forecast.ordinary_interval(claim.variance_range, log_delta)
    return {
        "guess": forecast.score,
        "basis": forecast.basis,
        "development_low": max(low, lowest),
        "development_high": min(high, highest),
    }


def _log_mixture(likelier: float, other: float) -> float:
    return math.log(0.7 * math.exp(likelier) + 0.3 * math.exp(other))
