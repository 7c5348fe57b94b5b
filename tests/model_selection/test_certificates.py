import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutMisuseError, HoldoutWarning
from tests.model_selection.studies import SIGNAL, Vote, sealed, table, tree, tree_search

X, y = table()


def test_a_first_certificate_contains_the_exact_interval_and_little_more():
    X_test, y_test = table(4000, seed=1)
    cv = ReusableHoldoutCV()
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
    assert cv.status() == status

    scorer.certify(model, confidence_level=0.9)
    GuessAndCheckScorer(cv, "recall").certify(model)
    model.intercept_ += 1e-9
    last = scorer.certify(model)
    assert cv.status().n_certificates == 4
    assert last.high - last.low > first.high - first.low


def flip_or_not(X):
    return flip_or_not.sign * X


def test_a_redefined_function_does_not_get_the_old_certificate():
    _, scorer, _, _ = sealed()
    model = make_pipeline(FunctionTransformer(flip_or_not), Vote(SIGNAL).fit())
    scores = []
    for flip_or_not.sign in (1, -1):
        scores.append(scorer.certify(model).score)
    assert scores[0] > 0.7 > 0.3 > scores[1]


def test_scorers_that_agree_in_name_and_on_development_rows_get_their_own_certificates():
    cv, _, X_dev, y_dev = sealed()
    model = tree().fit(X_dev, y_dev)

    def certified(price):
        scorer = GuessAndCheckScorer(cv, lambda m, X, y: -price * np.mean(m.predict(X) != y))
        return scorer.certify(model).score

    assert certified(10) < 5 * certified(1) == 5 * certified(1)
    assert cv.status().n_certificates == 2


def test_a_model_with_a_lambda_is_certified_once():
    cv, scorer, _, _ = sealed()
    model = make_pipeline(FunctionTransformer(lambda X: X), Vote(SIGNAL).fit())
    assert scorer.certify(model) == scorer.certify(model)
    assert cv.status().n_certificates == 1


def test_drop_in_use_is_checked_but_not_guaranteed():
    cv = ReusableHoldoutCV()
    scorer = GuessAndCheckScorer(cv)
    search = tree_search(cv, scorer, [None], n_jobs=2).fit(X, y)
    certificate = scorer.certify(search)
    assert cv.status().n_queries == 5
    assert np.mean(search.predict(X) == y) == 1
    assert certificate.high < 0.97
    assert not certificate.guaranteed
    assert "call seal" in certificate.reason
    assert not cv.history()["guaranteed"].any()


def test_a_drop_in_search_gets_no_guarantee_from_a_later_seal(tmp_path):
    drop_in = ReusableHoldoutCV(ledger=tmp_path / "study.db")
    search = tree_search(drop_in, GuessAndCheckScorer(drop_in)).fit(X, y)
    cv, scorer, X_dev, y_dev = sealed(ledger=tmp_path / "study.db")
    assert "without seal" in scorer.certify(search).reason
    assert "without seal" in scorer.certify(Vote(SIGNAL).fit()).reason
    assert scorer.certify(tree_search(cv, scorer).fit(X_dev, y_dev)).guaranteed


def test_a_search_without_the_scorer_is_said_to_be_unchecked():
    cv, scorer, X_dev, y_dev = sealed()
    with pytest.warns(HoldoutWarning, match="not checked"):
        certificate = scorer.certify(tree_search(cv, "accuracy").fit(X_dev, y_dev))
    assert "not checked" in certificate.notes[0]


def test_a_search_on_another_account_is_not_guaranteed():
    _, scorer, X_dev, y_dev = sealed()
    other, other_scorer, _, _ = sealed()
    for search in (tree_search(5, None), tree_search(other, other_scorer)):
        with pytest.warns(HoldoutWarning, match="not checked"):
            assert not scorer.certify(search.fit(X_dev, y_dev)).guaranteed


@pytest.mark.parametrize(
    "model",
    [
        tree(class_weight={0: 1, 1: 7}),
        FixedThresholdClassifier(tree()),
        RandomForestClassifier(3, class_weight="balanced", random_state=0),
        RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0),
        RandomForestClassifier(3, class_weight={0: 1, 1: 7}, random_state=0),
        BaggingClassifier(LogisticRegression(), 3, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_a_model_fitted_on_the_whole_table_is_noticed(model):
    _, scorer, X_dev, y_dev = sealed()
    assert scorer.certify(model.fit(X_dev, y_dev)).guaranteed
    assert "as many rows" in scorer.certify(model.fit(X, y)).reason


def test_a_model_that_looks_at_its_batch_is_noticed_and_a_random_one_is_not():
    _, scorer, X_dev, y_dev = sealed()
    centred = make_pipeline(FunctionTransformer(lambda X: X - X.mean(0)), LogisticRegression())
    assert "other rows" in scorer.certify(centred.fit(X_dev, y_dev)).reason
    for seed in (0, None):
        guesser = DummyClassifier(strategy="stratified", random_state=seed).fit(X_dev, y_dev)
        assert scorer.certify(guesser).guaranteed


def test_copied_rows_are_noted():
    cv = ReusableHoldoutCV()
    model = tree().fit(*cv.seal(np.vstack([X, X]), np.tile(y, 2)))
    assert "twin" in GuessAndCheckScorer(cv).certify(model).notes[0]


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
        GuessAndCheckScorer(ReusableHoldoutCV()).certify(tree())


def test_compare_is_paired_and_lets_the_old_model_keep_its_columns():
    X, y = table(5000)
    frame = pd.DataFrame(X, columns=["row", "signal", "a", "b"])
    cv = ReusableHoldoutCV()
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
    cv = ReusableHoldoutCV(2)
    model = LogisticRegression().fit(*cv.seal(X[:, 1:], rare, holdout=(X[:9, 1:] + 1, rare[:9])))
    assert GuessAndCheckScorer(cv, "roc_auc").certify(model).guaranteed


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(12, min_samples_leaf=5, n_jobs=2),
        HistGradientBoostingClassifier(max_iter=3),
    ],
)
def test_threads_and_saving_do_not_make_a_model_new(model, tmp_path):
    cv, scorer, X_dev, y_dev = sealed()
    joblib.dump(model.fit(X_dev, y_dev), tmp_path / "model")
    for same in (model, model, joblib.load(tmp_path / "model")):
        scorer.certify(same)
    assert cv.status().n_certificates == 1


def test_a_model_fitted_on_most_of_the_table_is_warned_of():
    _, scorer, _, _ = sealed()
    with pytest.warns(HoldoutWarning, match="more rows than the development set"):
        scorer.certify(tree().fit(X[:380], y[:380]))


@pytest.mark.filterwarnings("error::skholdout.exceptions.HoldoutWarning")
@pytest.mark.parametrize("total_weight", [len(y) - 20, len(y)])
def test_the_weights_of_a_tree_are_not_taken_for_rows(total_weight):
    _, scorer, X_dev, y_dev = sealed()
    weights = np.full(len(y_dev), total_weight / len(y_dev))
    assert scorer.certify(tree().fit(X_dev, y_dev, sample_weight=weights)).guaranteed


def test_a_search_whose_scorer_charged_another_account_is_not_guaranteed():
    _, stale_scorer, _, _ = sealed()
    cv, scorer, X_dev, y_dev = sealed()
    assert (
        "another account" in scorer.certify(tree_search(cv, stale_scorer).fit(X_dev, y_dev)).reason
    )


def test_an_oversampled_class_is_not_guaranteed():
    rare = (X[:, 0] < 20).astype(int)
    rows = np.r_[np.arange(400), np.tile(np.arange(20), 3)]
    cv = ReusableHoldoutCV()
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
    cv = ReusableHoldoutCV(stratify=declared)
    model = tree().fit(*cv.seal(X_dev, y_dev, holdout=(X_test, y_test)))
    assert GuessAndCheckScorer(cv).certify(model).guaranteed == guaranteed
