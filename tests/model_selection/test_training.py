"""Trained models, and reports that confirm their cross-validated scores."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV, RowScore
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError
from tests.ledgers import splitter
from tests.model_selection.studies import tree

METRICS = ["accuracy", "roc_auc", "average_precision", "neg_log_loss", "f1", "recall"]


def table(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    X = X.assign(sex=rng.integers(2, size=n_rows))
    return X, 1 * (X["a"] + rng.normal(size=n_rows) > 0.5)


def forest():
    return RandomForestClassifier(10, random_state=0)


@pytest.mark.parametrize("way", ["train", "jobs", "fit", "search"])
def test_every_guess_is_out_of_fold(way):
    cv = splitter()
    X, y = cv.seal(*table())
    new, old = {
        "train": lambda: (cv.train(forest()), cv.train(tree())),
        "jobs": lambda: (cv.train(forest(), n_jobs=2), cv.train(tree())),
        "fit": lambda: (forest().fit(X, y), tree().fit(X, y)),
        "search": lambda: (GridSearchCV(forest(), {}, cv=cv).fit(X, y), cv.train(tree())),
    }[way]()
    report = cv.report({"new": new, "old": old}, ["accuracy", "roc_auc"], by="sex", baseline="old")
    chances = [
        cross_val_predict(m, X, y, cv=cv, method="predict_proba")[:, 1] for m in (forest(), tree())
    ]
    expected = []
    for rows in (X["sex"] >= 0, X["sex"] == 0, X["sex"] == 1):
        a, b = (
            np.array([accuracy_score(y[rows], p[rows] > 0.5), roc_auc_score(y[rows], p[rows])])
            for p in chances
        )
        expected += [*a, *b, *(a - b)]
    assert [row.score for row in report] == pytest.approx(expected)
    assert {(row.source, row.basis, row.guaranteed) for row in report} == {
        ("development", "cross-validation", True)
    }
    assert all(r.low < r.development_low < r.score < r.development_high < r.high for r in report)
    assert cv.status().bits < 0.3


def test_a_scorer_that_calls_the_model_is_guessed_out_of_fold_too():
    cv = splitter()
    cv.seal(*table())
    scorer = GuessAndCheckScorer(cv, lambda model, X, y: model.score(X, y))
    model = cv.train(tree())
    assert scorer.certify(model).guess == pytest.approx(cv.report(model)[0].score)


def test_an_estimator_is_cross_validated_once_and_not_at_all_with_a_guess():
    class Counted(LogisticRegression):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    cv, sizes = splitter(), []
    scorer, model = GuessAndCheckScorer(cv), Counted().fit(*cv.seal(*table()))
    assert scorer.certify(model, guess=0.77).basis == "your guess"
    assert sizes == [2400] * 2
    cv.report(model, METRICS)
    scorer.check(model, at_least=0.5)
    assert sizes == [2400] * 2 + [1920] * 5


def test_a_trained_model_predicts_pickles_and_is_next_months_champion(tmp_path):
    (X, y), cv = table(4000), ReusableHoldoutCV(ledger=tmp_path / "study.db")
    X_dev, y_dev = cv.seal(
        X[:3000], y[:3000].map({0: "stays", 1: "leaves"}), ids=3 * X.index[:3000]
    )
    champion = cv.train(RandomForestClassifier(10))  # no seed, so no refit could give it again
    expected = champion.predict_proba(X)
    assert get_scorer("roc_auc")(champion, X_dev, y_dev) > 0.99
    champion.estimator_.fit(X, 1 - y)
    champion = pickle.loads(pickle.dumps(champion))
    assert np.array_equal(champion.estimator_.predict_proba(X), expected)
    assert not np.array_equal(champion._outputs["predict"], y_dev)

    cv = ReusableHoldoutCV(ledger=tmp_path / "study.db", create=False)
    later = X.assign(d=X["a"] ** 2)[::-1], y.map({0: "stays", 1: "leaves"})[::-1]
    cv.seal(*later, ids=3 * X.index[::-1])
    certificate = GuessAndCheckScorer(cv).certify(champion)
    assert (certificate.guaranteed, certificate.corrected) == (True, False)
    assert 0.68 < certificate.guess < 0.78
    assert GuessAndCheckScorer(cv, "roc_auc").check(
        cv.train(LogisticRegression()), beats=champion, by=-0.02
    )


def test_fit_parameters_reach_every_fit_and_are_cut_to_the_folds():
    cv = splitter()
    X, y = cv.seal(*table())
    weights = 1 + 9 * y
    model = cv.train(LGBMClassifier(n_estimators=5, verbose=-1), sample_weight=weights)
    oracle = cross_val_predict(model.estimator_, X, y, cv=cv, params={"sample_weight": weights})
    assert cv.report(model)[0].score == pytest.approx(accuracy_score(y, oracle))


def test_folds_that_leave_rows_out_serve_a_report():
    cv = splitter(shuffle=False, inner_cv=TimeSeriesSplit(3))
    cv.seal(*table())
    models = {"model": cv.train(LogisticRegression()), "rule": lambda X: X["a"] > 0.5}
    report = cv.report(models, by="sex", baseline="rule", trusted=True)
    assert all(row.approximate and not row.guaranteed for row in report)


@pytest.mark.filterwarnings("ignore::skholdout.exceptions.HoldoutWarning")
@pytest.mark.parametrize("leak", ["duplicates", "selection"])
def test_a_report_corrects_a_leak_says_so_and_remembers_it(leak):
    rng, cv = np.random.default_rng(0), splitter()
    if leak == "duplicates":
        (X, y), held, model = table(2000), table(1000, 1), KNeighborsClassifier(1)
        cv.seal(pd.concat([X, X]), pd.concat([y, y]), holdout=held)
    else:
        X, y, model = (
            rng.normal(size=(1400, 3000)),
            rng.integers(2, size=1400),
            LogisticRegression(),
        )
        X = SelectKBest(k=60).fit(X[:400], y[:400]).transform(X)
        held = X[400:], y[400:]
        cv.seal(X[:400], y[:400], holdout=held)
    model = cv.train(model)
    report = cv.report(model, ["accuracy", "roc_auc"])
    for row in report:
        assert (row.source, row.corrected, row.guaranteed) == ("holdout", True, True)
        assert row.low < get_scorer(row.metric)(model, *held) < row.high < row.guess + 0.02
    assert "corrected" in str(report)
    bits = cv.status().bits
    again = cv.report({"next week": model}, ["accuracy", "roc_auc"])
    assert [row.score for row in again] == pytest.approx([row.score for row in report])
    assert cv.status().bits < bits + 0.6


def test_only_the_first_certificate_and_a_final_one_give_the_holdouts_score():
    cv = splitter()
    cv.seal(*table())
    models = [cv.train(tree(max_depth=depth)) for depth in (1, 2, 3)]
    scorer = GuessAndCheckScorer(cv)
    made = [cv.report(models[0])[0], scorer.certify(models[1]), scorer.certify(models[2])]
    made += [
        GuessAndCheckScorer(cv, "f1").certify(models[0]),
        scorer.certify(models[0], final=True),
    ]
    sources = ["development", "holdout", "development", "development", "holdout"]
    assert [each.source for each in made] == sources
    assert all(len(str(each).splitlines()) <= 3 and "opened on 20" in str(each) for each in made)


@pytest.mark.slow
def test_a_detectable_gain_passes_four_times_in_five():
    """The new model is right where the old one is wrong on a share of rows that is the gain."""

    def attempt(seed, gain):
        cv = ReusableHoldoutCV()
        cv.seal(
            np.random.default_rng(seed).random(6000),
            np.ones(6000, int),
            holdout=(np.random.default_rng([seed, 1]).random(2000), np.ones(2000, int)),
        )
        new, old = lambda X: 1.0 * (X > 0.05), lambda X: 1.0 * ((X < 0.05) | (0.1 + gain < X))
        return GuessAndCheckScorer(cv, RowScore(score_range=(0, 1))).check(
            new, beats=old, trusted=True
        )

    gain = attempt(0, attempt(0, 0.02).detectable).detectable
    passes = [np.mean([attempt(s, share * gain).passed for s in range(100)]) for share in (1, 0.5)]
    assert passes[1] < 0.5 < 0.65 < passes[0] < 0.95


def test_a_failed_check_says_what_it_could_have_found():
    cv = splitter()
    cv.seal(*table())
    new, old, scorer = (
        cv.train(tree(max_depth=3)),
        cv.train(tree(max_depth=2)),
        GuessAndCheckScorer(cv),
    )
    detectable = scorer.preview(new, beats=old).detectable
    assert cv.status().bits == 0
    verdict = scorer.check(new, beats=old)
    assert (verdict.passed, verdict.detectable) == (False, detectable)
    assert f"{detectable:.2g} had an 80% chance" in str(verdict)


def test_nothing_is_guaranteed_without_a_ledger_and_approximate_is_another_matter():
    for cv, has_ledger in ((ReusableHoldoutCV(), False), (splitter(), True)):
        cv.seal(*table())
        exact, approximate = cv.report(cv.train(LogisticRegression()), ["f1", "average_precision"])
        assert (exact.guaranteed, approximate.approximate) == (has_ledger, has_ledger)
        assert (exact.approximate, approximate.guaranteed) == (False, False)
        assert (
            ("NOT guaranteed" in str(approximate)) == ("ledger=" in str(exact)) == (not has_ledger)
        )
        GuessAndCheckScorer(cv).ask(cv.train(tree()))
        assert cv.history()["guaranteed"][-1] == has_ledger


def test_create_false_opens_no_ledger_and_no_account(tmp_path):
    path = tmp_path / "study.db"
    with pytest.raises(HoldoutMisuseError, match="create=True"):
        ReusableHoldoutCV(ledger=path, create=False).seal(*table())
    assert not path.exists()
    ReusableHoldoutCV(ledger=path).seal(*table())
    ReusableHoldoutCV(ledger=path, create=False).seal(*table())
    with pytest.raises(HoldoutMisuseError, match="no account 'typo'"):
        ReusableHoldoutCV(ledger=path, name="typo", create=False).seal(*table(seed=1))


def test_a_model_of_the_labels_before_they_were_transformed_is_refused():
    X, cv = table()[0], splitter()
    y = np.exp(X["a"] + 0.3 * X["b"])
    cv.seal(X, y)
    old = cv.train(DecisionTreeRegressor(max_depth=6))
    cv.seal(X, np.log(y))
    scorer = GuessAndCheckScorer(cv, "neg_mean_absolute_error", loss_range=(0, 5))
    with pytest.raises(HoldoutMisuseError, match="labels have changed"):
        scorer.check(cv.train(DecisionTreeRegressor(max_depth=1)), beats=old)
    assert cv.status().bits == 0
    assert scorer.certify(cv.train(LinearRegression())).guaranteed


def test_mistakes_in_training_name_their_remedy():
    cv = splitter()
    with pytest.raises(HoldoutMisuseError, match="Call its seal"):
        cv.train(tree())
    X, _ = cv.seal(*table())
    for wrong in (LogisticRegression, lambda X: X):
        with pytest.raises(InvalidParameterError, match="takes an estimator"):
            cv.train(wrong)
    with pytest.raises(AttributeError, match="estimator_"):
        _ = cv.train(tree()).feature_importances_
    X["a"] = 0.0
    with pytest.raises(HoldoutMisuseError, match="changed them in place"):
        cv.train(tree())


def test_users_text_stays_text_and_long_names_wrap():
    cv, name = splitter(), "\x1b[31m<b>" + "x" * 300
    cv.seal(*table())
    report = cv.report(cv.train(tree()), by=lambda X: X["sex"].map({0: name, 1: "$_"}), label=name)
    texts = [
        str(report),
        report.details(),
        str(report[1]),
        report[1].details(),
        report._repr_html_(),
    ]
    assert not any("\x1b" in text for text in texts)
    assert "<b>" not in texts[-1]
    assert max(map(len, texts[0].splitlines())) < 150
    report.plot().figure.canvas.draw()
