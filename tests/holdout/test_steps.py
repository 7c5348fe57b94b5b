"""Codes sum to at most one, and what is shown contains the exact bounds at the level paid for."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import beta

from skholdout._holdout._account import AccountState, Part
from skholdout._holdout._check import Check
from skholdout._holdout._grids import Cell
from skholdout._holdout._step import Look, Step, Symbol
from skholdout.ledger._upgrades import upgraded_account
from tests.holdout.analyst import Analyst, claim_of

HEADS = np.array([0.0, 1.0])


def coin(n_heads, n_rows=1000, reserve=()):
    return Analyst([1] * n_heads + [0] * (n_rows - n_heads), reserve)


def wealth(analyst, name="whole"):
    return math.exp(getattr(analyst.account.state().transcript, name).log_value)


def exact(n_heads, n_rows, alpha):
    n_tails = n_rows - n_heads
    return beta.ppf(alpha, n_heads, n_tails + 1), beta.isf(alpha, n_heads + 1, n_tails)


@pytest.mark.parametrize("second_guess", [None, 0.9])
@pytest.mark.parametrize(
    ("look", "n_before", "n_claims", "binomial"),
    [
        (Look.PRECISE, 0, 1, True),
        (Look.PRECISE, 0, 1, False),
        (Look.CONFIRM, 0, 1, False),
        (Look.CONFIRM, 9, 1, True),
        (Look.CONFIRM, 0, 2, False),
    ],
)
def test_the_code_of_a_step_sums_to_nearly_one(look, n_before, n_claims, binomial, second_guess):
    analyst = coin(700)
    for _ in range(n_before):
        analyst.report([HEADS], [0.7])
    claims = [claim_of(HEADS, 0.7, binomial, second_guess)] * n_claims
    step = Step.plan(claims, analyst.account.state(), look, Part.ALL, 1000, -3)
    shifts, widenings = (range(-150, 151), range(-12, 13)) if n_claims == 1 else [range(-6, 7)] * 2
    is_exact = look is Look.PRECISE and binomial
    trims = range(-2, 3) if look is Look.PRECISE and not binomial else [0]
    cells = list(
        itertools.starmap(Cell, itertools.product(shifts, [0] if is_exact else widenings, trims))
    )
    cells += [None] * (look is Look.CONFIRM)
    symbols = [None] + [
        Symbol(number, each)
        for number, option in enumerate(step.options)
        for each in (
            [step.guessed.cells] if option.is_fixed else itertools.product(cells, repeat=n_claims)
        )
    ]
    assert 0.95 < math.fsum(math.exp(step.log_probability(z)) for z in symbols) <= 1 + 1e-12


@pytest.mark.parametrize("chance", [0.001, 0.5, 0.999])
def test_the_code_of_a_check_sums_to_one(chance):
    assert sum(
        math.exp(Check(chance, 0).log_probability(z)) for z in (True, False, None)
    ) == pytest.approx(1)


@pytest.mark.parametrize("binomial", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_each_certificate_contains_the_exact_bounds_at_what_it_paid(binomial, seed):
    rng = np.random.default_rng(seed)
    n_heads = int(rng.integers(1, 1000))
    analyst = coin(n_heads)
    for number in range(8):
        before, bits = wealth(analyst), analyst.account.state().transcript.bits
        guess = float(np.clip(n_heads / 1000 + rng.choice([0.01, 0.2]) * rng.normal(), 0, 1))
        entry = analyst.certify(HEADS, guess, binomial=binomial)
        paid = 2 ** (bits - entry["bits"])
        assert paid < 1
        assert wealth(analyst) == pytest.approx(before * paid * (1 if number else 0.6))
        low, high = exact(n_heads, 1000, 0.05 * (wealth(analyst) if number else 0.2 * before))
        assert entry["low"] <= low + 1e-9 < high - 1e-9 <= entry["high"]


def test_a_report_is_confirmed_as_one_symbol_and_spends_by_the_union_bound():
    analyst = coin(700)
    entries = analyst.report([HEADS, 1 - HEADS] * 6, [0.7, 0.3] * 6)
    assert entries[0]["bits"] < 0.5
    assert entries[0]["low"] <= exact(700, 1000, 0.05 * wealth(analyst))[0]
    level = 0.05 * wealth(analyst) * (63 / 64) / 24
    final = analyst.report([HEADS] * 12, [0.7] * 12, final=True)[5]
    assert (final["low"], final["high"]) == pytest.approx(exact(700, 1000, level))
    assert final["answer"] == 0.7


def test_right_guesses_stop_widening_the_certificates():
    analyst = coin(700)
    entries = [analyst.certify(HEADS, 0.705) for _ in range(200)]
    widths = [entry["high"] - entry["low"] for entry in entries]
    assert widths[0] < widths[1] < widths[-1] < 1.06 * widths[1]


def test_asking_again_returns_the_stored_statement_and_stays_nearly_free():
    analyst = coin(700, reserve=[1, 0] * 100)
    first = analyst.certify(HEADS, 0.7, key="a")
    before = wealth(analyst), wealth(analyst, "reserve")
    assert all(analyst.certify(HEADS, 0.1, key="a")["low"] == first["low"] for _ in range(100))
    after = wealth(analyst), wealth(analyst, "reserve")
    assert after == pytest.approx(np.multiply(before, 255 / 355))
    assert analyst.certify(1 - HEADS, 0.3, key="a")["high"] < 0.5
    assert wealth(analyst) < after[0] / 356


def test_only_steps_that_touch_the_reserve_are_charged_to_it():
    analyst = coin(350, 500, reserve=[1] * 330 + [0] * 170)
    assert (wealth(analyst), wealth(analyst, "reserve")) == pytest.approx((0.75, 0.25))
    for _ in range(30):
        analyst.ask(HEADS, 0.2, 0.01)
    assert wealth(analyst, "reserve") == pytest.approx(0.25)
    entry = analyst.certify(HEADS, 0.66)
    low, high = exact(330, 500, 0.05 * 0.25 * 0.2)
    assert (entry["part"], entry["n_rows"]) == ("reserve", 500)
    assert entry["low"] <= low < high <= entry["high"] < entry["low"] + 1.08 * (high - low)
    for step in (
        lambda: analyst.ask(HEADS, 0.2, 0.01, Part.ALL),
        lambda: analyst.check(HEADS, 0.6, 0.6),
    ):
        before = wealth(analyst, "reserve")
        step()
        assert wealth(analyst, "reserve") < before


def test_a_failed_final_statement_leaves_the_account_open_on_what_it_held_back():
    analyst = coin(700)
    with pytest.raises(RuntimeError, match="Scoring failed"):
        analyst.certify(np.array([0.0]), 0.7, final=True)
    assert not analyst.account.state().closed
    assert wealth(analyst) == pytest.approx(1 / 128)


@pytest.mark.parametrize(("n_queries", "n_certificates"), [(0, 0), (1000, 0), (30, 4)])
def test_an_account_of_the_first_release_keeps_only_its_unused_shares(n_queries, n_certificates):
    analyst = coin(1)
    pattern = dict.fromkeys(["wrong_after_right", "right_after_wrong", "wrong_after_wrong"], 0)
    old = {
        "n_queries": n_queries,
        "n_wrong": 0,
        "n_certificates": n_certificates,
        "pattern": {"right_after_right": 0, "last_wrong": False, **pattern},
        "log_detail": -5.0,
    }
    stored = {"transcript": old, "latest": {}, "drop_in": False}
    account = analyst.account.ledger.open_account("holdout", "old", {}, stored)
    transcript = AccountState.of(upgraded_account(account)).transcript
    used = sum(0.2 / (i * (i + 1)) for i in range(1, n_queries + 1))
    used += sum(0.8 / (j * (j + 1)) for j in range(1, n_certificates + 1))
    values = [math.exp(each.log_value) for each in (transcript.whole, transcript.reserve)]
    assert values == pytest.approx(math.exp(-5) * (1 - used) * np.array([0.75, 0.25]))
    assert transcript.bits == pytest.approx(5 / math.log(2))
