import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, PredefinedSplit, TimeSeriesSplit

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutMisuseError, LedgerError
from tests.model_selection.studies import sealed, table, tree_search

X, y = table()


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    n_rows=st.integers(40, 120),
    size=st.sampled_from([0.1, 0.35, 7]),
    seed=st.integers(0, 99),
    n_splits=st.integers(2, 4),
    way=st.sampled_from([{}, {"shuffle": False}, {"stratify": True}]),
)
def test_no_holdout_index_is_ever_yielded(n_rows, size, seed, n_splits, way):
    X, y = table(n_rows)
    options = dict(n_splits=n_splits, holdout_size=size, random_state=seed, **way)
    X_dev, _ = ReusableHoldoutCV(**options).seal(X, y)
    assert n_rows - len(X_dev) == (size if size > 1 else np.ceil(round(size * n_rows, 6)))

    drop_in = ReusableHoldoutCV(**options)
    for _ in range(2):
        folds = list(drop_in.split(X, y))
        assert len(folds) == drop_in.get_n_splits() == n_splits
        for train, validation in folds:
            assert sorted([*train, *validation]) == X_dev[:, 0].tolist()


def test_folds_are_stratified_for_classes_but_not_for_whole_numbered_targets():
    rare = (np.arange(400) % 10 == 0).astype(int)
    cv = ReusableHoldoutCV()
    X_dev, y_dev = cv.seal(X, rare)
    assert np.ptp([y_dev[rows].sum() for _, rows in cv.split(X_dev, y_dev)]) <= 1

    cv = ReusableHoldoutCV()
    assert len(list(cv.split(*cv.seal(X, np.arange(400))))) == 5


def test_a_stratified_holdout_has_the_class_shares():
    labels = np.repeat(["a", "b", "c"], [300, 80, 20])
    _, y_dev = ReusableHoldoutCV(stratify=True).seal(X, labels)
    assert np.unique(y_dev, return_counts=True)[1].tolist() == [240, 64, 16]


def test_no_group_is_on_both_sides_of_the_seal_or_a_fold():
    X, y = table(20)
    groups = np.repeat(list("abcd"), 5)
    cv = ReusableHoldoutCV(3)
    X_dev, y_dev, groups_dev = cv.seal(X, y, groups=groups)
    assert sorted(np.unique(groups_dev, return_counts=True)[1]) == [5, 5, 5]
    for train, validation in cv.split(X_dev, y_dev):
        assert set(groups_dev[train]).isdisjoint(groups_dev[validation])
    with pytest.raises(ValueError, match="change n_splits"):
        ReusableHoldoutCV(5).seal(X, y, groups=groups)


def test_groups_that_seal_never_saw_are_refused():
    cv, _, X_dev, y_dev = sealed()
    with pytest.raises(HoldoutMisuseError, match="Pass groups= to seal"):
        cv.split(X_dev, y_dev, np.arange(len(y_dev)) // 4)


def test_ordered_rows_hold_out_the_last_and_lose_the_guarantee():
    cv, scorer, X_dev, y_dev = sealed(shuffle=False, inner_cv=TimeSeriesSplit(gap=4))
    assert X_dev[:, 0].tolist() == list(range(320))
    assert all(rest[0] - train[-1] == 5 for train, rest in cv.split(X_dev, y_dev))
    certificate = scorer.certify(tree_search(cv, scorer).fit(X_dev, y_dev))
    assert not certificate.guaranteed
    assert "order" in certificate.reason


def test_the_users_own_holdout_is_used_and_copied():
    X_test, y_test = table(200, seed=1)
    cv = ReusableHoldoutCV()
    X_dev, y_dev = cv.seal(X, y, holdout=(X_test, y_test))
    scorer = GuessAndCheckScorer(cv)
    search = tree_search(cv, scorer).fit(X_dev, y_dev)
    expected = np.mean(search.predict(X_test) == y_test)
    y_test[:] = 1 - y_test
    assert len(X_dev) == len(X)
    assert scorer.certify(search).score == pytest.approx(expected, abs=0.006)


def test_a_splitter_sealed_on_20_rows_refuses_150_others():
    cv = ReusableHoldoutCV(2)
    cv.seal(*table(20))
    with pytest.raises(HoldoutMisuseError, match="16 development rows"):
        cv.split(*table(150, seed=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X * 2, y), "Pipeline"),
        (lambda X, y: (X[:, :2], y), "Pipeline"),
        (lambda X, y: (X[::-1], y[::-1]), "order"),
        (lambda X, y: (pd.DataFrame(X), y), "columns"),
        (lambda X, y: (X, 1 - y), "labels are not"),
    ],
)
def test_changed_development_rows_are_refused(change, message):
    cv, _, X_dev, y_dev = sealed()
    with pytest.raises(HoldoutMisuseError, match=message):
        cv.split(*change(X_dev, y_dev))


@pytest.mark.parametrize(
    "options",
    [
        {"n_splits": 1},
        {"n_splits": 2.5},
        {"holdout_size": 0},
        {"holdout_size": 1.0},
        {"holdout_size": "0.2"},
        {"holdout_size": float("nan")},
        {"inner_cv": 5},
        {"shuffle": "no"},
        {"stratify": y},
        {"stratify": True, "shuffle": False},
        {"random_state": None},
        {"random_state": np.random.RandomState(0)},
        {"name": ""},
        {"ledger": ":memory:"},
    ],
)
def test_a_nonsensical_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ReusableHoldoutCV(**options)


GROUPS = np.arange(400) // 4


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, {"X": X[:4], "y": y[:4]}, "Too few rows"),
        ({}, {"X": X[:0], "y": y[:0]}, "Too few rows"),
        ({"holdout_size": 400}, {}, "Too few rows"),
        ({}, {"y": y[:-1]}, "400 rows but y has 399"),
        ({}, {"y": np.where(X[:, 0] == 7, np.nan, y)}, "missing values"),
        ({}, {"y": [None, *y[1:]]}, "missing values"),
        ({}, {"X": iter(X)}, "X must be an array"),
        ({}, {"X": rbf_kernel(X)}, "precomputed kernel"),
        ({}, {"groups": GROUPS[:9]}, "groups has 9"),
        ({}, {"groups": [None, *GROUPS[1:]]}, "groups has missing"),
        ({}, {"sample_weight": -np.ones(400)}, "none negative"),
        ({}, {"holdout": X}, r"tuple \(X_test, y_test\)"),
        ({}, {"holdout": (X[:50, :2], y[:50])}, "columns differ"),
        ({}, {"holdout": (X[:50], y[:49])}, "In holdout"),
        ({}, {"holdout": (X[:50], y[:50])}, "also in X"),
        ({}, {"holdout": (X[:50] + 1, y[:50] + 2)}, "No holdout label"),
        ({}, {"X": pd.DataFrame(X, columns=list("abca"))}, "two columns of one name"),
        ({}, {"holdout": table(50, 1), "groups": GROUPS}, "groups_test"),
        ({}, {"holdout": (*table(50, 1), GROUPS[:50]), "groups": GROUPS}, "group is in both"),
        ({}, {"holdout": table(50, 1), "ids": X[:, 0]}, "Give one"),
        ({}, {"ids": X[:, 0], "groups": GROUPS}, "ids=groups"),
        ({"holdout_size": 50}, {"ids": X[:, 0]}, "must be a share"),
        ({"stratify": True}, {"y": X[:, 1]}, "multi-class"),
        ({"stratify": True}, {"groups": GROUPS}, "cannot be stratified"),
        ({"inner_cv": TimeSeriesSplit()}, {}, "shuffle=False"),
        ({"inner_cv": GroupKFold()}, {}, "groups"),
        ({"inner_cv": KFold(shuffle=True)}, {"groups": GROUPS}, "both sides of a fold"),
        ({"inner_cv": PredefinedSplit(np.arange(400) % 2)}, {}, "among the 320"),
        ({"inner_cv": LeaveOneOut()}, dict(zip("Xy", table(1300), strict=True)), "1000 folds"),
    ],
)
def test_bad_data_is_refused_before_an_account_is_opened(options, data, message, tmp_path):
    cv = ReusableHoldoutCV(ledger=tmp_path / "study.db", **options)
    with pytest.raises((TypeError, ValueError), match=message):
        cv.seal(**{"X": X, "y": y, **data})
    assert not (tmp_path / "study.db").exists()
    assert cv.status().n_queries == 0


def test_a_holdout_of_discrete_rows_is_not_taken_for_an_overlap():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(900, 9))
    X_dev, _ = ReusableHoldoutCV().seal(
        rows[:600, 1:], rows[:600, 0], holdout=(rows[600:, 1:], rows[600:, 0])
    )
    assert len(X_dev) == 600


def test_a_corrupt_or_unwritable_ledger_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.db").write_text("not a database, but somebody's notes" * 10)
    for path in (tmp_path / "notes.db", tmp_path / "no-such-folder" / "study.db", tmp_path):
        with pytest.raises(LedgerError):
            ReusableHoldoutCV(ledger=path).seal(X, y)
    assert (tmp_path / "notes.db").read_text().startswith("not a database")


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))]
)
def test_copies_made_separately_before_sealing_share_one_account(duplicate):
    cv = ReusableHoldoutCV()
    scorer, twin = duplicate(GuessAndCheckScorer(cv)), duplicate(cv)
    tree_search(twin, scorer).fit(*cv.seal(X, y))
    assert cv.status().n_queries == twin.status().n_queries == 10


def test_reprs_show_no_password_and_keep_text_as_text():
    cv = ReusableHoldoutCV(ledger="postgresql://ann:hunter2@localhost/db", name="<b>&")
    scorer = GuessAndCheckScorer(cv)
    assert "hunter2" not in repr(scorer) + scorer._repr_html_() + str(pickle.dumps(scorer))
    assert "&lt;b&gt;&amp;" in scorer._repr_html_()
    assert "<b>" not in scorer._repr_html_()
