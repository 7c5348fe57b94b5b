import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split

from skholdout import GuessAndCheckScorer
from skholdout.exceptions import HoldoutMisuseError
from tests.ledgers import splitter
from tests.model_selection.studies import SIGNAL, Vote, sealed, table, tree, tree_search

X, y = table()


def test_a_first_certificate_contains_the_exact_interval_and_little_more():
    X_test, y_test = table(4000, seed=1)
    cv = splitter()
    scorer = GuessAndCheckScorer(cv)
    search = tree_search(cv, scorer).fit(*cv.seal(X, y, holdout=(X_test, y_test)))
    allowance = 0.4 * 2 ** -cv.status().bits
    certificate = scorer.certify(search)
    test = binomtest(int((search.predict(X_test) == y_test).sum()), 4000)
    paid_for, once = test.proportion_ci(1 - 0.05 * allowance), test.proportion_ci(0.95)
    assert certificate.guaranteed
    assert certificate.low <= paid_for.low + 1e-9 < paid_for.high - 1e-9 <= certificate.high
    assert certificate.high - certificate.low <= 1.35 * (once.high - once.low)
    assert "10 queries" in certificate.covers


def test_certifying_again_is_free_until_something_changes(tmp_path):
    cv, scorer, X_dev, y_dev = sealed(ledger=tmp_path / "study.db")
    model = LogisticRegression().fit(X_dev, y_dev)
    first, status = scorer.certify(model), cv.status()
    _, later_scorer, _, _ = sealed(ledger=tmp_path / "study.db")
    assert later_scorer.certify(pickle.loads(pickle.dumps(model))) == scorer.certify(model) == first
    assert status.bits < cv.status().bits < status.bits + 0.02

    scorer.certify(model, confidence_level=0.9)
    GuessAndCheckScorer(cv, "recall").certify(model)
    model.intercept_ += 1e-4
    last = scorer.certify(model)
    assert cv.status().n_certificates == 4
    assert last.high - last.low > first.high - first.low


def test_drop_in_use_is_checked_but_not_guaranteed():
    cv = splitter()
    scorer = GuessAndCheckScorer(cv)
    search = tree_search(cv, scorer, [None], n_jobs=2).fit(X, y)
    certificate = scorer.certify(search)
    assert cv.status().n_queries == 5
    assert np.mean(search.predict(X) == y) == 1
    assert certificate.high < 0.97
    assert not certificate.guaranteed
    assert "without seal" in certificate.reason
    assert not cv.history()["guaranteed"].any()


def test_a_drop_in_search_gets_no_guarantee_from_a_later_seal(tmp_path):
    drop_in = splitter(ledger=tmp_path / "study.db")
    search = tree_search(drop_in, GuessAndCheckScorer(drop_in)).fit(X, y)
    cv, scorer, X_dev, y_dev = sealed(ledger=tmp_path / "study.db")
    assert "without seal" in scorer.certify(search).reason
    assert "without seal" in scorer.certify(Vote(SIGNAL).fit()).reason
    assert not scorer.certify(tree_search(cv, scorer).fit(X_dev, y_dev)).guaranteed


def test_copied_rows_are_noted():
    cv = splitter()
    model = tree().fit(*cv.seal(np.vstack([X, X]), np.tile(y, 2)))
    assert "duplicate" in GuessAndCheckScorer(cv).certify(model).notes[0]


def test_bad_input_to_certify_costs_nothing():
    cv, scorer, X_dev, y_dev = sealed()
    unrefitted = tree_search(cv, None, refit=False).fit(X_dev, y_dev)
    for estimator, level, error, message in [
        (tree(), 0.95, NotFittedError, "not fitted"),
        (tree_search(cv, scorer), 0.95, NotFittedError, "not fitted"),
        (unrefitted, 0.95, ValueError, "refit=True"),
        (tree().fit(X_dev[:, :2], y_dev), 0.95, ValueError, "features"),
        (tree().fit(X_dev, y_dev + 1), 0.95, HoldoutMisuseError, "not the sealed labels"),
        (tree().fit(X_dev, y_dev), 95, ValueError, "confidence_level"),
    ]:
        with pytest.raises(error, match=message):
            scorer.certify(estimator, confidence_level=level)
    assert cv.status().bits == 0
    with pytest.raises(HoldoutMisuseError, match="seal"):
        GuessAndCheckScorer(splitter()).certify(tree())


def test_compare_is_paired_and_lets_the_old_model_keep_its_columns():
    X, y = table(5000)
    frame = pd.DataFrame(X, columns=["row", "signal", "a", "b"])
    cv = splitter()
    scorer = GuessAndCheckScorer(cv)

    def search(columns):
        grid = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv, scoring=scorer)
        return grid.fit(*cv.seal(frame[columns], y))

    blind, good, similar = search(["a"]), search(["signal"]), search(["b", "signal", "a"])
    alone, tie = scorer.certify(similar), scorer.compare(similar, good)
    assert tie.guaranteed
    assert tie.low < 0 < tie.high
    assert tie.high - tie.low < alone.high - alone.low
    truth = np.arctan(2) / np.pi  # the best rule's accuracy on this population, less one half
    better, worse = scorer.compare(good, blind), scorer.compare(blind, good)
    assert 0 < better.low < truth < better.high
    assert worse.low < -truth < worse.high < 0
    assert cv.history()["kind"][-2:].tolist() == ["comparison"] * 2


def test_a_certificate_keeps_text_as_text(tmp_path):
    _, scorer, _, _ = sealed(ledger=tmp_path / "study.db", name="<script>")
    html = scorer.certify(Vote(SIGNAL).fit())._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_a_class_too_rare_for_a_sample_of_development_rows_can_be_certified():
    X, _ = table(60_000)
    rare = (X[:, 0] < 3).astype(int)
    cv = splitter(2)
    model = LogisticRegression().fit(*cv.seal(X[:, 1:], rare, holdout=(X[:9, 1:] + 1, rare[:9])))
    assert GuessAndCheckScorer(cv, "roc_auc").certify(model).guaranteed


def test_an_oversampled_class_is_not_guaranteed():
    rare = (X[:, 0] < 20).astype(int)
    rows = np.r_[np.arange(400), np.tile(np.arange(20), 3)]
    cv = splitter()
    model = tree().fit(*cv.seal(X[rows], rare[rows]))
    assert "oversampled" in GuessAndCheckScorer(cv, "recall").certify(model).reason


@pytest.mark.parametrize(
    ("n_classes", "stratified", "declared", "guaranteed"),
    [(20, True, False, False), (20, False, False, True), (2, True, True, False)],
)
def test_the_users_stratified_holdout_does_not_guarantee_accuracy(
    n_classes, stratified, declared, guaranteed
):
    labels = np.random.default_rng(0).integers(n_classes, size=400)
    X_dev, X_test, y_dev, y_test = train_test_split(
        X, labels, stratify=labels if stratified else None, random_state=0
    )
    cv = splitter(stratify=declared)
    model = tree().fit(*cv.seal(X_dev, y_dev, holdout=(X_test, y_test)))
    assert GuessAndCheckScorer(cv).certify(model).guaranteed == guaranteed
