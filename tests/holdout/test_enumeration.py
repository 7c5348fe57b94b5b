"""The exact chance of any false statement, by running an analyst on every possible holdout."""

import itertools
import math
import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, multinomial

from skholdout._holdout._account import Part
from skholdout.accounting import Transcript, Wealth
from tests.holdout.analyst import Analyst

DELTA = 0.3
SIDES = 6
DIE, FACES = np.full(SIDES, 1 / SIDES), np.eye(SIDES)


def samples(n_rows):
    for rows in itertools.combinations_with_replacement(range(SIDES), n_rows):
        yield rows, multinomial.pmf(np.bincount(rows, minlength=SIDES), n_rows, DIE)


def chance_of_error(strategy, n_checked, n_reserved):
    total = 0.0
    for (checked, p), (reserve, q) in itertools.product(samples(n_checked), samples(n_reserved)):
        analyst = Analyst(checked, reserve, DELTA)
        strategy(analyst)
        total += p * q * analyst.erred(DIE)
    return total


def counts_by_search(analyst, part):
    n_rows = analyst.holdout.n_rows[part]
    return np.array([round(n_rows * analyst.ask(face, 0, 0.5 / n_rows, part)) for face in FACES])


def exploit(analyst, suspects, route):
    """Claim more of the model that is right on the suspected rows than is true of it."""
    model = (suspects > 0).astype(float)
    if route == "check":
        analyst.check(model, model.mean(), guess=1.0)
    elif route == "report":
        analyst.report([model, 1 - model], [1.0, 0.0], final=True)
    elif route == "confirm":
        analyst.report([model], [1.0])
    else:
        analyst.certify(model, 1.0, final=route == "final")


def learns_all_rows(route, analyst):
    exploit(analyst, counts_by_search(analyst, Part.ALL), route)


def learns_the_reserve(route, analyst):
    checked = counts_by_search(analyst, Part.CHECKED)
    exploit(analyst, counts_by_search(analyst, Part.ALL) - checked, route)


def learns_by_asking_again(analyst):
    """A repeat that is no stored statement tells that two models differ on a sealed row."""
    nothing, suspects = np.zeros(SIDES), []
    for side, face in enumerate(FACES):
        analyst.certify(nothing, 0.0, key=f"side {side}")
        n_before = len(analyst.models)
        analyst.certify(face, 0.0, key=f"side {side}")
        suspects.append(len(analyst.models) - n_before)
    exploit(analyst, np.array(suspects), "check")


def mixes_all_steps(seed, analyst):
    """Choose each step, and the model that it is about, from all that was revealed before."""
    belief, seen = np.zeros(SIDES), [seed]
    for turn in range(5):
        draw = zlib.crc32(repr(seen).encode())
        model = np.maximum(FACES[(turn + seed) % SIDES], belief > 0) if draw & 64 else FACES[turn]
        truth, kind = model.mean(), draw % 5
        if kind < 2:
            shown = analyst.ask(model, truth, 0.1, [Part.CHECKED, Part.ALL][kind])
        elif kind == 2:
            shown = analyst.certify(model, min(truth + 0.3, 1))["answer"]
        elif kind == 3:
            shown = truth + analyst.check(model, truth, guess=1.0) - 0.5
        else:
            shown = analyst.report([model, 1 - model], [truth, 1 - truth])[0]["answer"]
        belief += model * (shown - truth)
        seen.append(round(shown, 6))
    exploit(analyst, belief, ["check", "final", "report"][draw % 3])


@pytest.fixture
def without_weights(monkeypatch):
    monkeypatch.setattr(Wealth, "log_weight", 0.0)


@pytest.fixture
def with_an_unpaid_reserve(monkeypatch):
    honest = Transcript._charged
    monkeypatch.setattr(
        Transcript, "_charged", lambda self, *a: replace(honest(self, *a), reserve=self.reserve)
    )


ROUTES = [
    "check",
    *(pytest.param(r, marks=pytest.mark.slow) for r in ("final", "report", "first", "confirm")),
]


@pytest.mark.parametrize("route", ROUTES)
def test_an_analyst_who_reads_the_holdout_errs_at_most_delta(route):
    assert chance_of_error(partial(learns_all_rows, route), 4, 0) <= DELTA
    assert chance_of_error(partial(learns_the_reserve, route), 1, 3) <= DELTA


@pytest.mark.parametrize("route", ROUTES[:3])
def test_and_more_often_when_the_weights_are_dropped(route, without_weights):
    assert chance_of_error(partial(learns_all_rows, route), 4, 0) > DELTA


@pytest.mark.slow
def test_and_more_often_when_the_reserve_goes_unpaid(with_an_unpaid_reserve):
    assert chance_of_error(partial(learns_the_reserve, "check"), 1, 3) > DELTA


@pytest.mark.parametrize(
    ("seed", "sizes"),
    [(0, (1, 2)), *(pytest.param(s, (2, 2), marks=pytest.mark.slow) for s in range(1, 9))],
)
def test_an_analyst_who_mixes_all_steps_errs_at_most_delta(seed, sizes):
    assert chance_of_error(partial(mixes_all_steps, seed), *sizes) <= DELTA


@pytest.mark.slow
def test_an_analyst_who_learns_by_asking_again_pays_for_it(monkeypatch):
    assert chance_of_error(learns_by_asking_again, 4, 0) <= DELTA
    monkeypatch.setattr(Wealth, "log_weight", 0.0)
    monkeypatch.setattr(Wealth, "spend", lambda self, share: self)
    assert chance_of_error(learns_by_asking_again, 4, 0) > DELTA


HEADS = np.array([0.0, 1.0])


def chance_on_a_coin(strategy, n_rows=200):
    """On so many rows an exact interval uses nearly all of its level."""
    total = 0.0
    for count in range(n_rows // 4, 3 * n_rows // 4):
        analyst = Analyst([1] * count + [0] * (n_rows - count), delta=DELTA)
        strategy(analyst)
        total += binom.pmf(count, n_rows, 0.5) * analyst.erred(np.array([0.5, 0.5]))
    return total


@pytest.mark.parametrize("guess", [0.3, 0.33, 0.36])
def test_a_confirmation_of_a_false_guess_keeps_its_level(guess, monkeypatch):
    """The worst case is a guess whose interval just misses the truth."""

    def chance():
        total = 0.0
        for count in range(50, 150):
            analyst = Analyst([1] * count + [0] * (200 - count), delta=DELTA)
            (entry,) = analyst.report([HEADS], [guess])
            just_outside = entry["high"] + 1e-9
            total += binom.pmf(count, 200, just_outside) * (entry["symbols"][0] == 0)
        return total

    assert chance() <= DELTA
    monkeypatch.setattr(Wealth, "log_value", property(lambda w: w.log_weight + math.log(2)))
    assert chance() > DELTA


@pytest.mark.parametrize(
    ("strategy", "share"),
    [
        (lambda analyst: analyst.certify(HEADS, 0.5), 0.4),
        (lambda analyst: analyst.certify(HEADS, 0.5, binomial=False), 0.4),
        (lambda analyst: analyst.certify(HEADS, 0.5, final=True), 1),
        (lambda analyst: analyst.report([HEADS, 1 - HEADS], [0.5, 0.5], final=True), 0.5),
        (lambda analyst: analyst.check(HEADS, 0.5, guess=0.9), 1),
    ],
)
def test_a_step_uses_so_much_of_its_level_that_twice_as_much_would_show(
    strategy, share, monkeypatch
):
    assert chance_on_a_coin(strategy) <= share * DELTA
    monkeypatch.setattr(Wealth, "log_value", property(lambda w: w.log_weight + math.log(2)))
    assert chance_on_a_coin(strategy) > share * DELTA
