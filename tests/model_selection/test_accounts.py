"""When sealing again continues an account, and when it is refused."""

import subprocess
import sys

import numpy as np
import pytest

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutMisuseError
from tests.model_selection.studies import table, tree_search

X, y = table()


def search_once(ledger, X, y, ids=None, **options):
    cv = ReusableHoldoutCV(ledger=ledger, **options)
    X_dev, y_dev = cv.seal(X, y, ids=ids)
    tree_search(cv, GuessAndCheckScorer(cv), [1]).fit(X_dev, y_dev)
    return cv, X_dev


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "study.db"


def test_the_account_continues_in_another_process_with_new_features(ledger, pytestconfig):
    labels = np.array(["no", "yes"])[y]
    search_once(ledger, X, labels)
    script = f"""
from tests.model_selection.test_accounts import *
labels = np.array(["no", "yes"])[y].tolist()
search_once({str(ledger)!r}, np.column_stack([X, X[:, 1] ** 2]), labels)
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=pytestconfig.rootpath, timeout=300
    )
    unsealed = ReusableHoldoutCV(ledger=ledger)
    assert unsealed.status().n_queries == 10
    assert unsealed.history()["number"].tolist() == list(range(1, 11))


@pytest.mark.parametrize(
    ("options", "order", "reason"),
    [
        ({"random_state": 1}, slice(None), "random_state"),
        ({"holdout_size": 0.3}, slice(None), "holdout_size"),
        ({}, slice(None, None, -1), "row order"),
        ({}, slice(1, None), "their number"),
        ({"ids": X[:, 0]}, slice(None), "now with ids="),
    ],
)
def test_another_holdout_needs_a_new_name(ledger, options, order, reason):
    search_once(ledger, X, y)
    with pytest.raises(HoldoutMisuseError, match=reason):
        search_once(ledger, X[order], y[order], **options)
    cv, _ = search_once(ledger, X[order], y[order], name="second", **options)
    assert cv.status().n_queries == ReusableHoldoutCV(ledger=ledger).status().n_queries == 5


def test_a_reordering_that_leaves_the_labels_alike_is_noticed(ledger):
    by_label, reshuffled = np.argsort(y, kind="stable"), np.lexsort([X[:, 2], y])
    assert (y[by_label] == y[reshuffled]).all()
    search_once(ledger, X[by_label], y[by_label])
    with pytest.raises(HoldoutMisuseError, match="row order"):
        search_once(ledger, X[reshuffled], y[reshuffled])


def test_a_second_account_on_the_same_labels_is_noted(ledger):
    search_once(ledger, X, y)
    cv = ReusableHoldoutCV(ledger=ledger, name="again")
    scorer = GuessAndCheckScorer(cv)
    certificate = scorer.certify(tree_search(cv, scorer).fit(*cv.seal(X, y)))
    assert "'default'" in certificate.notes[0]


def test_ids_keep_seen_rows_out_of_the_holdout_as_rows_move_and_arrive(ledger):
    _, first = search_once(ledger, X[:300], y[:300], ids=np.arange(300))
    order = np.random.default_rng(0).permutation(400)
    as_text = [str(key) for key in order]
    for ids in (order.astype(float), as_text):
        cv, later = search_once(ledger, X[order], y[order], ids=ids)
        assert set(later[later[:, 0] < 300, 0]) == set(first[:, 0])
        assert 0 < (later[:, 0] >= 300).sum() < 100
    assert cv.status().n_queries == 15


def test_ids_that_name_other_rows_are_refused(ledger):
    search_once(ledger, X, y, ids=np.arange(400))
    for ids in (np.arange(400)[::-1], [f"row-{key}" for key in range(400)]):
        with pytest.raises(HoldoutMisuseError, match="no longer name"):
            search_once(ledger, X, y, ids=ids)
    with pytest.raises(HoldoutMisuseError, match="holdout_size"):
        search_once(ledger, X, y, ids=np.arange(400), holdout_size=0.3)


def test_rows_that_share_an_id_are_a_group():
    cv = ReusableHoldoutCV()
    X_dev, y_dev = cv.seal(X, y, ids=np.arange(400) // 4)
    scorer = GuessAndCheckScorer(cv)
    assert set(np.unique(X_dev[:, 0] // 4, return_counts=True)[1]) == {4}
    assert not scorer.certify(tree_search(cv, scorer).fit(X_dev, y_dev)).guaranteed


def test_one_splitter_can_be_sealed_again_but_not_on_another_account():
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


def test_sealing_after_drop_in_use_is_refused():
    cv = ReusableHoldoutCV()
    cv.split(X, y)
    with pytest.raises(HoldoutMisuseError, match="already used without seal"):
        cv.seal(X, y)


def test_sorted_labels_do_not_vouch_for_other_rows(ledger):
    blocks, other = np.repeat([0, 1], 200), table(seed=1)[0]
    search_once(ledger, X, blocks)
    search_once(ledger, np.column_stack([X[:, 1] ** 2, 3 * X - 1]), blocks)
    with pytest.raises(HoldoutMisuseError, match="sorted labels"):
        search_once(ledger, other, blocks)

    own = ReusableHoldoutCV(ledger=ledger, name="own")
    own.seal(*table(seed=2), holdout=(X, blocks))
    with pytest.raises(HoldoutMisuseError, match="sorted labels"):
        own.seal(*table(seed=2), holdout=(other, blocks))


def test_row_numbers_that_shift_are_no_ids(ledger):
    X, y = table(2000)
    search_once(ledger, X, y, ids=range(2000))
    with pytest.raises(HoldoutMisuseError, match="now in the holdout"):
        search_once(ledger, np.delete(X, 1750, 0), np.delete(y, 1750), ids=range(1999))


def test_a_new_name_does_not_make_seen_rows_new(ledger):
    search_once(ledger, X, y)
    for name, rows, guaranteed in (
        ("redrawn", (X[1:], y[1:]), False),
        ("new", table(seed=1), True),
    ):
        cv = ReusableHoldoutCV(ledger=ledger, name=name)
        scorer = GuessAndCheckScorer(cv)
        assert scorer.certify(tree_search(cv, scorer).fit(*cv.seal(*rows))).guaranteed == guaranteed
        assert set(cv.history()["guaranteed"]) == {guaranteed}


def test_the_account_remembers_how_the_users_holdout_was_drawn(ledger):
    ReusableHoldoutCV(ledger=ledger, shuffle=False).seal(X, y, holdout=table(seed=1))
    with pytest.raises(HoldoutMisuseError, match="sealed as ordered"):
        ReusableHoldoutCV(ledger=ledger).seal(X, y, holdout=table(seed=1))
