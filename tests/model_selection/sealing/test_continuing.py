"""Everyday changes continue an account, and a refusal says what differs."""

import io
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutMisuseError, HoldoutWarning
from tests.model_selection.sealing.tables import measured, seal, slow, surveyed
from tests.model_selection.studies import table, tree_search

X, y = measured()
PRICE = np.exp(X["a"] + X["b"])
OTHER = measured(seed=1)[0].set_axis(X.index).add_prefix("new ")


def last_bit(values):
    return (
        values.where(np.arange(len(values)) % 3 > 0, np.nextafter(values, np.inf), axis=0)
        if values.ndim == 1
        else values.apply(last_bit)
    )


def corrected(labels):
    return labels.where(np.arange(len(labels)) % 100 > 0, 1 - labels)


HARMLESS = {
    "a parser's last bit": (PRICE, last_bit(X), last_bit(PRICE)),
    "the last bit, and new columns": (PRICE, OTHER, last_bit(PRICE)),
    "single precision": (PRICE, X.astype("float32"), PRICE.astype("float32")),
    "a transformed target": (PRICE, X, np.log(PRICE)),
    "another target": (PRICE, X, y),
    "labels as text": (y, OTHER, y.astype(str)),
    "labels with names": (y, OTHER, y.map({0: "yes", 1: "no"})),
    "corrected labels": (y, X, corrected(y)),
    "columns added, dropped and moved": (y, OTHER.join(X[["c", "a"]]), y),
    "rescaled columns and corrected labels": (y, 3 * X - 1, corrected(y)),
}


@pytest.mark.parametrize(
    ("name", "by_id"),
    [("default", False), slow("new", False), slow("default", True), slow("new", True)],
)
@pytest.mark.parametrize("change", HARMLESS)
def test_the_same_rows_continue_the_account_under_any_name(ledger, change, name, by_id):
    labels, X_new, y_new = HARMLESS[change]
    ids = X.index if by_id else None
    first, second = seal(ledger, X, labels, ids=ids), seal(ledger, X_new, y_new, ids=ids, name=name)
    assert (second.account, second.held, second.reasons) == (first.account, first.held, ())


def test_a_new_name_keeps_the_count(ledger):
    X, y = table()
    for name in ("default", "again", "again"):
        cv = ReusableHoldoutCV(ledger=ledger, name=name)
        scorer = GuessAndCheckScorer(cv)
        search = tree_search(cv, scorer, [1]).fit(*cv.seal(X, y))
    assert ReusableHoldoutCV(ledger=ledger, name="again").status().n_queries == 15
    certificate = scorer.certify(search)
    assert certificate.guaranteed
    assert "'default'" in " ".join(certificate.notes)
    cv.seal(X, y)
    with pytest.raises(HoldoutMisuseError, match="their number"):
        ReusableHoldoutCV(ledger=ledger, name="again").seal(X[1:], y[1:])


@pytest.mark.slow
def test_the_account_continues_in_another_process(ledger, pytestconfig):
    X, y = surveyed()
    first = seal(ledger, X, y, ids=X.index.astype(str))
    script = f"""
from tests.model_selection.sealing.tables import *
X, y = surveyed()
print(seal({str(ledger)!r}, X[::-1], 5 - y[::-1], ids=X.index[::-1], name="new").account)
"""
    run = [sys.executable, "-c", script]
    assert first.account in subprocess.check_output(run, cwd=pytestconfig.rootpath, text=True)


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [
        ({"random_state": 1}, slice(None), "random_state was 0, and is now 1"),
        ({"holdout_size": 0.3}, slice(None), "holdout_size was 0.2"),
        ({"shuffle": False}, slice(None), "not sealed as ordered"),
        ({}, slice(None, None, -1), "row order"),
        ({}, slice(1, None), "1,000 rows, and now their number is 999"),
        ({}, np.r_[5:1000, 0:9], "do not come first"),
        ({"ids": X.index}, slice(None), "now with ids="),
    ],
)
def test_a_refusal_names_the_cause_and_loses_nothing(ledger, options, rows, cause):
    first = seal(ledger, X, y)
    with pytest.raises(HoldoutMisuseError, match=f"{cause}.*as holdout="):
        seal(ledger, X.iloc[rows], y.iloc[rows], **options)
    again = seal(ledger, X, y)
    assert (again.account, again.reasons) == (first.account, ())


@pytest.mark.parametrize("options", [{}, {"stratify": True}])
def test_the_way_on_that_a_refusal_offers_works(ledger, options):
    first = seal(ledger, X, y, **options)
    held = sorted(first.held)
    X_dev, y_dev = first.X[:0:-1], corrected(first.y[:0:-1])
    second = seal(ledger, X_dev, y_dev, holdout=(X.loc[held], y.loc[held]), **options)
    assert (second.account, second.reserve, second.reasons) == (first.account, first.reserve, ())


def test_a_stratified_holdout_stays_in_place_as_labels_are_corrected(ledger):
    first = seal(ledger, X, y, stratify=True)
    assert seal(None, X, corrected(y), stratify=True).held != first.held
    for columns in (X, X[["a"]].join(OTHER)):
        assert seal(ledger, columns, corrected(y), stratify=True).held == first.held
    with pytest.raises(HoldoutMisuseError, match="random_state"):
        seal(ledger, X, y, stratify=True, random_state=1)
    with pytest.raises(HoldoutMisuseError, match="which takes stratify=True"):
        seal(ledger, X, y)


@pytest.mark.parametrize("n_rows", [1000, 1100])
def test_a_late_row_that_gives_way_to_new_ones_is_noticed_though_the_labels_agree(ledger, n_rows):
    X, y = measured(n_rows + 1)
    y[980:] = 0
    seal(ledger, X[:1000], y[:1000])
    with pytest.raises(HoldoutMisuseError, match="another holdout"):
        seal(ledger, X.drop(980).assign(new=1), y.drop(980))


def test_two_rows_of_one_class_that_swap_sides_are_noticed(ledger):
    first = seal(ledger, X, y)
    one, other = (next(row for row in side if y[row]) for side in (first.seen, first.held))
    order = np.arange(len(X))
    order[[one, other]] = other, one
    with pytest.raises(HoldoutMisuseError, match="row order"):
        seal(ledger, X.iloc[order].assign(e=1.0), y.iloc[order])


@pytest.mark.parametrize("labels", [np.repeat([0, 1], 500), np.arange(1000) % 2])
def test_regular_labels_and_a_counter_do_not_vouch_for_other_rows(ledger, labels):
    first = seal(ledger, X.assign(number=range(1000)), labels)
    assert seal(ledger, 3 * X - 1, labels).account == first.account
    other = OTHER.assign(number=range(1000))
    with pytest.raises(HoldoutMisuseError, match="sorted labels"):
        seal(ledger, other, labels)
    fresh = seal(ledger, other, labels, name="fresh")
    assert (fresh.account == first.account, fresh.reasons) == (False, ())


@pytest.mark.parametrize("make", [measured, slow(surveyed)])
def test_appended_rows_leave_the_others_on_their_sides(ledger, make):
    X, y = make(2000)
    seals = [seal(ledger, X[:n], y[:n]) for n in (1000, 1500, 2000, 1000)]
    assert len({one.account for one in seals}) == 1
    for earlier, later in pairwise(seals[:3]):
        assert earlier.seen < later.seen
        assert earlier.reserve < later.reserve
        assert earlier.checked < later.checked
    assert 360 < len(seals[2].held) < 440
    with pytest.raises(HoldoutMisuseError, match="another holdout"):
        seal(ledger, X.drop(1700), y.drop(1700))
    with pytest.raises(HoldoutMisuseError, match="now in the holdout"):
        seal(ledger, pd.concat([X, X]), pd.concat([y, y]))


def test_a_given_holdout_may_grow_but_not_from_the_development_rows(ledger):
    X_test, y_test = measured(600, seed=1)
    first = seal(ledger, X, y, holdout=(X_test[:400], y_test[:400]))
    second = seal(ledger, X[500:], y[500:], holdout=(X_test, y_test))
    assert first.account == second.account
    assert first.reserve < second.reserve
    taken = pd.concat([X_test, X[:100]]), pd.concat([y_test, y[:100]])
    with pytest.raises(HoldoutMisuseError, match="now in the holdout"):
        seal(ledger, X[500:], y[500:], holdout=taken)


def test_the_account_remembers_how_a_given_holdout_was_drawn(ledger):
    seal(ledger, X, y, holdout=measured(seed=1), shuffle=False)
    with pytest.raises(HoldoutMisuseError, match="sealed as ordered"):
        seal(ledger, X, y, holdout=measured(seed=1))


TIMES = pd.date_range("2020-01-01", periods=1000, freq="D")
SPELLINGS = {
    "numbers": [np.arange(1000) * 7, np.arange(1000) * 7.0, [f"{7 * n:05}" for n in range(1000)]],
    "times": [
        TIMES.to_numpy("M8[ns]"),
        TIMES.to_numpy("M8[us]"),
        pd.Series(TIMES),
        pl.Series(TIMES.to_numpy("M8[ns]")),
        list(TIMES.strftime("%Y-%m-%d")),
    ],
}


@pytest.mark.parametrize(
    ("kind", "at"),
    [slow("numbers", 0), ("numbers", 2), ("times", 0), *(slow("times", n) for n in range(1, 5))],
)
def test_ids_continue_however_a_file_spells_them(ledger, kind, at):
    first = seal(ledger, X, y, ids=SPELLINGS[kind][at])
    for ids in SPELLINGS[kind]:
        assert seal(ledger, X, y, ids=ids).held == first.held


def test_ids_that_name_other_rows_are_refused(ledger):
    seal(ledger, X, y, ids=X.index)
    for ids in (X.index[::-1], [f"row-{key}" for key in X.index]):
        for table_ in (X, OTHER):
            with pytest.raises(HoldoutMisuseError, match="Ids may have shifted"):
                seal(ledger, table_, y, ids=ids)
    with pytest.raises(HoldoutMisuseError, match="holdout_size"):
        seal(ledger, X, y, ids=X.index, holdout_size=0.3)


@pytest.mark.parametrize("dropped", [slow(0), slow(500), 970])
@pytest.mark.parametrize("columns", [slow(X), slow(X[["b"]] ** 2), OTHER])
@pytest.mark.parametrize("labels", [y, pd.Series(np.sort(y))])
def test_row_numbers_that_shift_are_no_ids(ledger, labels, columns, dropped):
    seal(ledger, X, labels, ids=range(1000))
    with pytest.raises(HoldoutMisuseError, match="row numbers"):
        seal(ledger, columns.drop(dropped), labels.drop(dropped), ids=range(999))


def test_row_numbers_serve_while_rows_are_only_appended_or_cut_off(ledger):
    seals = [seal(ledger, X[:n], y[:n], ids=range(n)) for n in (600, 1000, 300)]
    assert seals[2].held < seals[0].held < seals[1].held


def test_rows_that_share_an_id_are_a_group():
    sealed = seal(None, X, y, ids=X.index // 4)
    assert set(np.unique(sealed.X.index // 4, return_counts=True)[1]) == {4}
    assert not sealed.certify().guaranteed


def test_a_table_that_went_through_a_file_continues(ledger):
    frame = X.assign(when=TIMES, code=[f"{n % 50:03}" for n in range(1000)], price=PRICE)
    first = seal(ledger, frame.drop(columns="price"), PRICE)
    read = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    assert seal(ledger, read.drop(columns="price"), read["price"]).account == first.account


def test_one_splitter_can_be_sealed_again_but_not_on_another_account():
    X, y = table()
    cv = ReusableHoldoutCV()
    scorer = GuessAndCheckScorer(cv)
    for columns in (X[:, :2], X):
        tree_search(cv, scorer, n_jobs=2).fit(*cv.seal(columns, y))
    assert cv.status().n_queries == 20
    with pytest.raises(HoldoutMisuseError, match="another holdout"):
        cv.seal(*table(seed=1))
    cv.name = "other"
    with pytest.raises(HoldoutMisuseError, match="new ReusableHoldoutCV"):
        cv.seal(X, y)


def test_of_two_tables_that_open_one_account_at_once_one_is_refused(ledger):
    from skholdout._holdout._inputs import checked_rows
    from skholdout._holdout._rows._opening import open_split
    from skholdout._holdout._rows._split import SplitRequest
    from skholdout.ledger import open_ledger

    def rival_is_first(split):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(seal, ledger, X[1:], y[1:]).result()

    request = SplitRequest(checked_rows(X, y), 0.2, 0, ordered=False, stratified=False)
    with pytest.raises(HoldoutMisuseError, match="another holdout"):
        open_split(request, open_ledger(ledger), "default", "auto", True, rival_is_first)


def test_rows_sorted_by_label_get_advice_on_the_seed(recwarn):
    order = np.argsort(y.to_numpy(), kind="stable")
    ReusableHoldoutCV(random_state=48_271).seal(X.iloc[order], y.iloc[order])
    ReusableHoldoutCV().seal(X, y)
    assert not recwarn
    with pytest.warns(HoldoutWarning, match="pick random_state at random") as warned:
        ReusableHoldoutCV().seal(X.iloc[order], y.iloc[order])
    assert warned[0].filename == __file__


@pytest.mark.slow
def test_a_ledger_holds_no_cell_and_does_not_grow_with_the_rows_or_with_repeats(tmp_path):
    def stored(n_rows, n_seals):
        path = tmp_path / f"{n_rows}-{n_seals}.db"
        X, y = measured(n_rows)
        for _ in range(n_seals):
            seal(
                path,
                X.assign(name=[f"patient {n}" for n in X.index]),
                y.map({0: "well", 1: "unwell"}),
            )
        return "".join(sqlite3.connect(path).iterdump())

    text = stored(2000, 1)
    assert "patient" not in text
    assert "unwell" not in text
    assert len(stored(2000, 3)) < 1.01 * len(text)
    assert len(stored(20_000, 1)) < 1.5 * len(text)


@pytest.mark.parametrize(
    ("relabel", "keeps_guarantee"),
    [
        (lambda stratum, y: stratum.map(lambda value: f"class {99 - value}"), True),
        (lambda stratum, y: 2 * stratum + (y.index % 2), True),
        (lambda stratum, y: y, False),
        (lambda stratum, y: stratum.where(y.index % 50 != 5, (stratum + 1) % 4), False),
    ],
    ids=["renamed", "split", "merged", "corrected"],
)
def test_a_stratified_holdout_is_guaranteed_only_within_its_strata(
    ledger, relabel, keeps_guarantee
):
    stratum = 2 * (X["b"] > 0) + y
    first = seal(ledger, X, stratum, stratify=True)
    second = seal(ledger, X, relabel(stratum, y), stratify=True)
    assert second.held == first.held
    assert ("stratified on other labels" not in " ".join(second.reasons)) == keeps_guarantee
    assert not seal(ledger, X, stratum, stratify=True).reasons


TIMES = pd.Series(pd.date_range("2024-03-01", periods=len(X), freq="7h", tz="Europe/Paris"))
SPANS = pd.Series(pd.to_timedelta(np.arange(len(X)) * 4321 - 10**5, unit="s"))
ZONED = [TIMES, TIMES.dt.tz_convert("Asia/Tokyo"), TIMES.dt.tz_convert("UTC"), pl.Series(TIMES)]
DURATIONS = [
    SPANS.astype("m8[ns]"),
    SPANS.to_numpy("m8[s]"),
    SPANS.to_numpy("m8[ns]"),
    pl.Series(SPANS.astype("m8[ms]")),
]


@pytest.mark.parametrize("forms", [ZONED, DURATIONS], ids=["zoned", "durations"])
@pytest.mark.parametrize("first", range(4))
def test_a_time_or_a_duration_is_one_id_in_any_zone_unit_or_library(ledger, forms, first):
    held = seal(ledger, X, y, ids=forms[first]).held
    assert all(seal(ledger, X, y, ids=ids).held == held for ids in forms)


def test_the_ledger_tells_no_label_to_someone_who_knows_the_ids(tmp_path):
    """Whichever one label is changed, no part that belongs to a single id changes with it."""
    ids = pd.Series([f"patient-{number * 7919}" for number in range(len(y))], y.index)

    def record(labels, name):
        account = seal(tmp_path / name, ids.to_frame(), labels, ids=ids).cv._shared.seal.account
        return account.entries()[0]

    one, other = record(y, "a.db"), record(1 - y, "b.db")
    assert (one["ids"], one["witnesses"]) == (other["ids"], other["witnesses"])
    whole_columns = {"digest", "marks", "sketch", "tail", "time"}
    assert {name for name in one if one[name] != other[name]} <= whole_columns
