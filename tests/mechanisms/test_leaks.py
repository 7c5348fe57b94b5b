"""Honest slips that would reveal the holdout free of charge, or make an interval false."""

import traceback

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from skholdout.exceptions import (
    HoldoutHaltedError,
    HoldoutMisuseError,
    HoldoutScoringError,
)
from skholdout.mechanisms import (
    Accountant,
    CountingQuery,
    GuessAndCheck,
    Ladder,
    MedianOracle,
    ReusableHoldout,
    SensitiveQuery,
    StatisticalQuery,
)
from tests.ledgers import new_ledger
from tests.mechanisms.cases import CASES

NUMBERS = np.random.default_rng(0).random((400, 3))
CONTAINERS = {
    "array": np.array,
    "sparse": sparse.csr_array,
    "pandas": pd.DataFrame,
    "text": lambda rows: pl.Series(rows[:, 0].astype(str)),
    "pair": lambda rows: (pd.DataFrame(rows), rows[:, 0] < 0.5),
}


@pytest.mark.parametrize("contain", CONTAINERS.values(), ids=CONTAINERS)
def test_training_rows_that_contain_the_holdout_are_refused(contain):
    for holdout in (contain(NUMBERS[:99:-5]), Accountant(contain(NUMBERS))):
        with pytest.raises(HoldoutMisuseError, match="the training rows"):
            ReusableHoldout(contain(NUMBERS), holdout=holdout)
    ReusableHoldout(contain(NUMBERS[:200]), holdout=contain(NUMBERS[200:]))


@pytest.mark.parametrize("n_values", [1, 2, 300, 3000])
def test_rows_that_repeat_by_chance_pass_but_a_copy_does_not(n_values):
    train, holdout = np.random.default_rng(0).integers(n_values, size=(2, 500))
    ReusableHoldout(train, holdout=holdout)
    if n_values > 1:
        with pytest.raises(HoldoutMisuseError, match="the training rows"):
            ReusableHoldout(train, holdout=train.astype(float))


def test_the_holdout_is_refused_as_the_universe():
    with pytest.raises(HoldoutMisuseError, match="cannot be the holdout"):
        MedianOracle(Accountant(NUMBERS), universe=NUMBERS, method="multiplicative_weights")


def test_only_a_declared_sensitivity_is_guaranteed():
    one, other, both = (GuessAndCheck(Accountant(NUMBERS, ledger=new_ledger())) for _ in range(3))
    plain, declared = one.ask(np.mean, 0.5), other.ask(SensitiveQuery(np.mean), 0.5)
    both.ask(np.mean, 0.5)
    both.ask(SensitiveQuery(np.mean), 0.5)
    assert both.history()["guaranteed"].tolist() == [False, True]
    assert (plain.guaranteed, declared.guaranteed) == (False, True)
    assert (plain.low, plain.high) == (declared.low, declared.high)


def test_labelled_results_are_matched_by_label():
    train = pd.Series(["a"] * 800 + ["b"] * 200)
    holdout = pd.Series(["a"] * 200 + ["b"] * 800)
    shares = SensitiveQuery(lambda towns: towns.value_counts(normalize=True))
    guess = pd.Series({"a": 0.8, "b": 0.2})
    for answer in (
        ReusableHoldout(train, holdout=holdout, tolerance=0.01).ask(shares),
        GuessAndCheck(holdout, tolerance=0.01).ask(shares, guess),
    ):
        assert answer.value == pytest.approx([0.2, 0.8])
    others = holdout.replace("a", "c")
    for mechanism in (
        ReusableHoldout(train, holdout=others),
        MedianOracle(others, universe=pd.Series(["a", "b"]), n_queries=2),
    ):
        with pytest.raises(HoldoutScoringError, match="labels"):
            mechanism.ask(CountingQuery(pd.get_dummies))


def test_a_panic_is_a_failure():
    def panics(rows):
        raise pl.exceptions.PanicException(f"secret {rows[0]}")

    mechanism = GuessAndCheck(NUMBERS)
    with pytest.raises(HoldoutScoringError) as error:
        mechanism.ask(panics, 0.5)
    assert (error.value.__context__, mechanism.status().n_wrong) == (None, 1)


def shown_with_variables(error):
    frames = traceback.walk_tb(error.tb.tb_next)
    return "".join(traceback.StackSummary.extract(frames, capture_locals=True).format())


def secret_then_nan(rows):
    return np.tile([0.4141414, np.nan] if len(rows) == 4 else [0.4, 0.4], (len(rows), 1))


@pytest.mark.parametrize("build", CASES.values(), ids=CASES)
def test_a_failure_carries_no_holdout_value_in_its_frames(build):
    with pytest.raises(HoldoutScoringError) as error:
        build(np.zeros(4))[1](StatisticalQuery(secret_then_nan), 2)
    assert "41414" not in shown_with_variables(error)


def test_a_free_halt_carries_no_holdout_value_in_its_frames():
    with pytest.raises(HoldoutHaltedError) as error:
        GuessAndCheck(np.full(4, 0.4141414), width=0.01).ask(np.mean, 0.5)
    assert "41414" not in shown_with_variables(error)


def test_the_ladder_raises_no_floating_point_error():
    with np.errstate(under="raise"):
        assert Ladder(np.array([1e-200, 0, 0])).ask(StatisticalQuery(np.asarray)).wrong


def test_the_ladder_ranks_losses_of_any_scale():
    losses = StatisticalQuery(lambda rows: rows * [1e200, 1e199], value_range=(0, 1e200))
    assert Ladder(NUMBERS[:, :1]).ask(losses, size=2).wrong.all()
