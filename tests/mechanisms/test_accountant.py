import contextlib
import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import Parallel, delayed
from scipy import sparse

from skholdout.exceptions import (
    HoldoutMisuseError,
    HoldoutScoringError,
    LedgerError,
)
from skholdout.ledger import Charge, open_ledger
from skholdout.mechanisms import (
    AboveThreshold,
    Accountant,
    CountingQuery,
    GuessAndCheck,
    MedianOracle,
    ReusableHoldout,
    SensitiveQuery,
    TruncatedEstimator,
)
from tests.ledger.counting import tamper
from tests.ledgers import new_ledger

COIN = np.arange(1000) % 2
COLUMNS = {"age": np.arange(1000) % 80, "town": ["a", "b", None, "d"] * 250}
AGES = COLUMNS["age"][:, None]

TABLES = {
    "array": (AGES, lambda table: table[:, 0] < 20),
    "list": (AGES.tolist(), lambda table: table[:, 0] < 20),
    "sparse": (sparse.coo_array(AGES), lambda table: table.toarray()[:, 0] < 20),
    "pandas": (pd.DataFrame(COLUMNS, index=[7] * 1000), lambda table: table.age < 20),
    "nullable": (pd.DataFrame(COLUMNS).convert_dtypes(), lambda table: table.age < 20),
    "series": (pd.Series(COLUMNS["age"]), lambda table: table < 20),
    "polars": (pl.DataFrame(COLUMNS), lambda table: table["age"] < 20),
    "arrow": (pa.table(COLUMNS), lambda table: table["age"].to_numpy() < 20),
    "pair": ((pd.DataFrame(COLUMNS), COIN), lambda table: table[0].age < 20),
}


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return {"ledger": tmp_path / "ledger.db"}
    return {"ledger": request.getfixturevalue("postgres_url"), "name": uuid.uuid4().hex}


@pytest.mark.parametrize(("table", "condition"), TABLES.values(), ids=TABLES)
def test_every_container_gets_the_same_answer(table, condition, tmp_path):
    expected = ReusableHoldout(AGES, ledger=new_ledger()).ask(CountingQuery(TABLES["array"][1]))
    assert (
        ReusableHoldout(table, ledger=tmp_path / "a.db").ask(CountingQuery(condition)) == expected
    )
    assert ReusableHoldout(table, ledger=tmp_path / "a.db").status().n_queries == 1
    with pytest.raises(HoldoutMisuseError, match="other rows"):
        ReusableHoldout(table, ledger=tmp_path / "a.db", random_state=1)


def overwrite_pandas(table):
    table.loc[:, "age"] = 0


def overwrite_polars(table):
    table[0, "age"] = 70
    table.drop_in_place("town")


@pytest.mark.parametrize(
    ("table", "overwrite"),
    [
        (AGES.copy(), lambda table: table.fill(0)),
        (sparse.csr_array(AGES), lambda table: table.data.fill(0)),
        (pd.DataFrame(COLUMNS), overwrite_pandas),
        (pl.DataFrame(COLUMNS), overwrite_polars),
    ],
)
def test_neither_a_query_nor_the_owner_changes_the_holdout(table, overwrite):
    def cells(rows):
        return (rows.toarray() if sparse.issparse(rows) else np.asarray(rows)).astype(str).tolist()

    mechanism, before, seen = GuessAndCheck(table), cells(table), []
    with contextlib.suppress(HoldoutScoringError):
        mechanism.ask(overwrite, 0.5)
    overwrite(table)
    mechanism.ask(lambda rows: seen.append(cells(rows)) or 0.5, 0.5)
    assert seen[0] == before != cells(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([], "no rows"),
        ((), "no rows"),
        ((COIN, COIN[1:]), "equally many rows"),
        ("rows.csv", "got str"),
        (pl.LazyFrame(COLUMNS), "got LazyFrame"),
    ],
)
def test_what_is_no_table_is_refused(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Accountant(table)


def test_a_mechanism_is_not_its_accountant():
    with pytest.raises(TypeError, match=r"\.accountant"):
        GuessAndCheck(ReusableHoldout(COIN))


def test_a_sparse_result_is_read_as_dense():
    query = CountingQuery(lambda table: table > 19)
    answer = ReusableHoldout(sparse.csr_array(AGES)).ask(query)
    assert answer.value == ReusableHoldout(AGES).ask(query).value


@pytest.mark.parametrize(
    ("table", "function", "message"),
    [
        (pd.DataFrame(COLUMNS).convert_dtypes(), lambda table: table.town == "a", "NaN"),
        (pd.DataFrame(COLUMNS), lambda table: table.town, "real numbers"),
        (pl.DataFrame(COLUMNS), lambda table: pl.col("age") < 20, "got Expr"),
    ],
)
def test_what_is_no_number_is_explained(table, function, message):
    with pytest.raises(HoldoutMisuseError, match=message):
        ReusableHoldout(table).ask(CountingQuery(function))


def test_each_mechanism_pays_for_what_the_others_revealed():
    account = Accountant(COIN)
    assert all(len(column) == 0 for column in account.history().values())
    AboveThreshold(account, threshold=0.4).ask(np.mean)
    TruncatedEstimator(account, bits=8).ask(np.mean)
    bits = account.status().bits
    answer = GuessAndCheck(account, tolerance=0.01).ask(np.mean, 0.5)
    assert bits > 8 + 3
    # Three calls have spent, and the right guess itself is paid for.
    assert account.status().bits > bits
    level = 0.05 * (3 / 4) * (8 / 9) * (15 / 16) * 2 ** -account.status().bits
    assert answer.high == pytest.approx(0.51 + np.sqrt(-np.log(level) / 2000))
    assert pd.DataFrame(account.history())["mechanism"].tolist() == [
        "AboveThreshold",
        "TruncatedEstimator",
        "GuessAndCheck",
    ]


def test_an_account_outlives_its_objects(place):
    rows = np.random.default_rng().permutation(COIN)
    GuessAndCheck(Accountant(rows, **place)).ask(np.mean, 0.9)
    continued = GuessAndCheck(Accountant(pl.Series(rows.astype(float)), **place))
    unbroken = GuessAndCheck(Accountant(rows, ledger=new_ledger()))
    unbroken.ask(np.mean, 0.9)
    assert continued.ask(pl.Series.mean, 0.5) == unbroken.ask(np.mean, 0.5)
    pd.testing.assert_frame_equal(
        pd.DataFrame(continued.history()), pd.DataFrame(unbroken.history())
    )


def test_worker_processes_charge_one_account(tmp_path):
    mechanism = GuessAndCheck(Accountant(COIN, ledger=tmp_path / "a.db"), max_wrong=None)
    tasks = (delayed(mechanism.ask)(np.mean, guess) for guess in [0.5, 0.9] * 6)
    answers = Parallel(n_jobs=2, backend="multiprocessing")(tasks)
    assert sorted(mechanism.history()["low"]) == sorted(answer.low for answer in answers)
    assert mechanism.status().n_wrong == 6


def test_nothing_is_learnt_from_an_answer_that_could_not_be_recorded(tmp_path):
    account = Accountant(COIN * 0, ledger=tmp_path / "a.db")
    oracle = MedianOracle(account, universe=[0, 1], n_queries=5, tolerance=0.1)
    before = oracle.n_candidates
    for path in tmp_path.iterdir():
        path.unlink()
    with pytest.raises(LedgerError):
        oracle.ask(CountingQuery(np.asarray))
    assert oracle.n_candidates == before


def stored_account(path):
    stored = json.loads((Path(__file__).parent / "account_v1.json").read_text())
    ledger = open_ledger(path)
    uid = ledger.open_account("mechanism", "default", stored["identity"], stored["state"]).uid
    ledger.charge(uid, lambda _: Charge(stored["state"], stored["entries"]))
    tamper(ledger, "UPDATE skholdout_version SET version = 1")
    return ReusableHoldout(pd.DataFrame(COLUMNS), ledger=path)


def test_the_first_stored_format_opens(tmp_path):
    mechanism = stored_account(tmp_path / "a.db")
    history = mechanism.history()
    np.testing.assert_allclose(history["answer"], [0.25, 0.75, np.nan])
    assert history["wrong"].tolist() == [False, True, True]
    assert history["call"].tolist() == [1, 1, 2]
    answer = mechanism.ask(SensitiveQuery(lambda table: (table.age < 20).mean()))
    assert (answer.wrong, mechanism.status().n_queries) == (False, 4)
    # Its two calls left a third of the wealth, and the new one spends a quarter of that.
    level = 0.05 / 3 * (3 / 4) * 2 ** -mechanism.status().bits
    assert mechanism.status().bits > history["bits"][-1]
    assert answer.high - answer.value == pytest.approx(0.02**0.5 + np.sqrt(-np.log(level) / 1000))
