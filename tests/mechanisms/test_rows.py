"""Which rows continue an account, and what happens when accounts share rows."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from skholdout import ReusableHoldoutCV
from skholdout.exceptions import HoldoutMisuseError, HoldoutWarning
from skholdout.ledger import Account, open_ledger
from skholdout.ledger._upgrades import upgraded_account
from skholdout.mechanisms import Accountant, GuessAndCheck, ReusableHoldout, SensitiveQuery

HALF = SensitiveQuery(lambda rows: 0.5)


def survey(seed, n_rows=2000):
    rng = np.random.default_rng(seed)
    columns = {"income": rng.lognormal(size=n_rows), "age": rng.integers(18, 80, n_rows)}
    return pd.DataFrame({**columns, "smokes": rng.random(n_rows) < 0.2})


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.db"


def is_guaranteed(accountant):
    return GuessAndCheck(accountant).ask(HALF, 0.5).guaranteed


HARMLESS = {
    "last bit": lambda rows: rows.assign(income=np.nextafter(rows.income, 9)),
    "single precision": lambda rows: rows.astype(np.float32),
    "nullable": lambda rows: rows.convert_dtypes(),
    "numbers as text": lambda rows: rows.astype({"age": str}),
    "categories": lambda rows: rows.astype({"age": "category"}),
    "names": lambda rows: rows.rename(columns=str.upper),
    "polars": lambda rows: pl.DataFrame(rows.to_dict("list")),
    "array": lambda rows: rows.to_numpy(float),
    "objects": lambda rows: rows.to_numpy(object),
    "records": lambda rows: rows.to_records(index=False),
    "parts": lambda rows: (rows.income, sparse.csr_array(rows[["age"]]), rows.smokes.tolist()),
    "sparse": lambda rows: sparse.csr_array(rows.to_numpy(float)),
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_change_continues_the_account(change, ledger):
    ReusableHoldout(survey(0), ledger=ledger).ask(HALF)
    again = ReusableHoldout(change(survey(0)), ledger=ledger)
    assert again.ask(HALF).guaranteed
    assert again.status().n_queries == 2


@pytest.mark.parametrize(
    ("rows", "difference"),
    [
        (survey(0)[1:], "2,000 rows, and these are 1,999"),
        (survey(0)[::-1], "row order"),
        (survey(1), "values"),
    ],
)
def test_a_refusal_says_what_differs_and_costs_nothing(rows, difference, ledger):
    account = Accountant(survey(0), ledger=ledger)
    with pytest.raises(HoldoutMisuseError, match=difference) as error:
        Accountant(rows, ledger=ledger)
    assert not re.search("[0-9a-f]{16}", str(error.value))
    assert is_guaranteed(account)


def test_one_hot_rows_are_told_apart(ledger):
    rows = sparse.csr_array(np.eye(5)[survey(0).age % 5])
    ReusableHoldout(rows, ledger=ledger)
    with pytest.raises(HoldoutMisuseError, match="other rows"):
        ReusableHoldout(rows, ledger=ledger, random_state=1)


def test_the_same_rows_under_a_new_name_continue_their_account(ledger):
    first = Accountant(survey(0), ledger=ledger)
    with pytest.warns(HoldoutWarning, match="'default', which 'again' continues"):
        second = Accountant(survey(0).astype(np.float32), ledger=ledger, name="again")
    assert is_guaranteed(first)
    assert is_guaranteed(second)
    assert first.status().n_queries == 2


REUSES = {
    "another seed": (lambda rows: rows, 1),
    "a row fewer and a column more": (lambda rows: rows[1:].assign(new=1.0), 0),
    "shuffled": (lambda rows: rows.sample(frac=1, random_state=0), 0),
}


@pytest.mark.parametrize(("change", "seed"), REUSES.values(), ids=REUSES)
def test_shared_rows_under_a_new_name_end_both_guarantees(change, seed, ledger):
    first = ReusableHoldout(survey(0), ledger=ledger)
    assert first.ask(HALF).guaranteed
    with pytest.warns(HoldoutWarning, match="No answer is guaranteed.*'default'") as caught:
        second = ReusableHoldout(change(survey(0)), ledger=ledger, name="new", random_state=seed)
    assert len(caught) == 1
    assert not second.ask(HALF).guaranteed
    assert not first.ask(HALF).guaranteed


def test_another_seed_is_noticed_on_a_table_of_few_distinct_rows(ledger):
    rows = survey(0)[["age", "smokes"]]
    ReusableHoldout(rows, ledger=ledger)
    with pytest.warns(HoldoutWarning, match="No answer is guaranteed"):
        second = ReusableHoldout(rows, ledger=ledger, name="new", random_state=1)
    assert not second.ask(HALF).guaranteed


def test_training_rows_cannot_become_a_holdout(ledger):
    train = survey(0)
    first = ReusableHoldout(train, holdout=Accountant(survey(1), ledger=ledger))
    with pytest.warns(HoldoutWarning, match="used for development"):
        assert not is_guaranteed(Accountant(train[:1000], ledger=ledger, name="new"))
    assert first.ask(HALF).guaranteed


def test_the_rows_of_a_sealed_search_are_noticed(ledger):
    rows = survey(0)
    ReusableHoldoutCV(ledger=ledger).seal(rows[["income", "age"]], rows.smokes)
    with pytest.warns(HoldoutWarning, match="No answer is guaranteed"):
        assert not is_guaranteed(Accountant(rows, ledger=ledger))


@pytest.mark.parametrize("columns", [["income", "age"], ["age", "smokes"], ["smokes"]])
def test_fresh_rows_are_guaranteed_beside_other_accounts(columns, ledger):
    for seed in range(4):
        mechanism = ReusableHoldout(survey(seed)[columns], ledger=ledger, name=str(seed))
        assert mechanism.ask(HALF).guaranteed
        assert mechanism.status().n_queries == 1


def first_release_account(ledger, name):
    """Open the stored account, and return the rows that it split."""
    stored = json.loads((Path(__file__).parent / "account_v1.json").read_text())
    old = upgraded_account(Account("", "mechanism", name, stored["identity"], stored["state"], 0))
    open_ledger(ledger).open_account("mechanism", name, old.identity, old.state)
    return pd.DataFrame({"age": np.arange(1000) % 80, "town": ["a", "b", None, "d"] * 250})


def test_an_account_of_the_first_release_learns_to_outlast_a_last_bit(ledger):
    rows = first_release_account(ledger, "old")
    reread = rows.assign(age=rows.age * (1 + 2e-16))
    with pytest.raises(HoldoutMisuseError, match="first release"):
        ReusableHoldout(reread, ledger=ledger, name="old")
    with pytest.warns(HoldoutWarning, match="'old', which 'default' continues"):
        ReusableHoldout(rows, ledger=ledger)
    assert ReusableHoldout(reread, ledger=ledger, name="old").status().n_queries == 3


def test_two_accounts_of_the_first_release_on_one_holdout_are_not_guaranteed(ledger):
    first_release_account(ledger, "one")
    rows = first_release_account(ledger, "two")
    with pytest.warns(HoldoutWarning, match="'two' held out too"):
        assert not ReusableHoldout(rows, ledger=ledger, name="one").ask(HALF).guaranteed
