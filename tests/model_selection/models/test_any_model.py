"""Functions, boosters and plain objects are certified as estimators are, at the same price."""

import re
import threading
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, get_scorer, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

from skholdout import GuessAndCheckScorer, RowScore
from skholdout.exceptions import InvalidParameterError, SearchAborted
from tests.ledgers import splitter

WORDS = np.array(["ham", "spam"])


def problem(n_rows, seed, labels=(0, 1)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a b", "c", "d"])
    target = X["a b"].to_numpy() + 0.6 * rng.normal(size=n_rows)
    if labels is None:
        return X, target
    return X, np.array(labels)[np.digitize(target, [0] if len(labels) == 2 else [-0.5, 0.5])]


def certified(model, scoring, labels=(0, 1)):
    cv = splitter()
    cv.seal(*problem(600, 0, labels), holdout=problem(300, 1, labels))
    return GuessAndCheckScorer(cv, scoring).certify(model, final=True, trusted=True)


def on_holdout(estimator, scoring, labels=(0, 1)):
    """The oracle: scikit-learn's own scorer, on an estimator that gives the same output."""
    return get_scorer(scoring)(estimator, *problem(300, 1, labels))


class OnlyProbabilities:
    def __init__(self, model):
        self.model, self.lock = model, threading.Lock()

    def predict_proba(self, X):
        with self.lock:
            return self.model.predict_proba(X)


FORMS = {
    "one probability": lambda m: lambda X: m.predict_proba(X)[:, 1],
    "a list": lambda m: lambda X: m.predict_proba(X)[:, 1].tolist(),
    "a series": lambda m: lambda X: pd.Series(m.predict_proba(X)[:, 1], index=X.index[::-1]),
    "a column": lambda m: lambda X: m.predict_proba(X)[:, 1:],
    "named columns": lambda m: (
        lambda X: pd.DataFrame(m.predict_proba(X), columns=m.classes_).iloc[:, ::-1]
    ),
    "a method": lambda m: m.predict_proba,
    "an object": OnlyProbabilities,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("labels", [(0, 1), ("ham", "spam")])
def test_probabilities_serve_every_metric(form, labels):
    estimator = LogisticRegression().fit(*problem(600, 0, labels))
    cv, metrics = splitter(), ["accuracy", "roc_auc", "neg_log_loss"]
    cv.seal(*problem(600, 0, labels), holdout=problem(300, 1, labels))
    scores = [row.score for row in cv.report(FORMS[form](estimator), metrics, final=True)]
    assert scores == pytest.approx([on_holdout(estimator, name, labels) for name in metrics])


@pytest.mark.parametrize(
    ("function", "scoring", "labels"),
    [
        (lambda m: lambda X: m.predict_proba(X)[:, 1], "accuracy", WORDS),
        (lambda m: lambda X: m.predict_proba(X)[:, 1], "roc_auc", WORDS),
        (lambda m: lambda X: m.predict_proba(X)[:, 1], "neg_brier_score", (0, 1)),
        (lambda m: lambda X: m.predict(X) == 1, "f1", (0, 1)),
        (lambda m: lambda X: (f" {word.upper()}\n" for word in m.predict(X)), "accuracy", WORDS),
        (lambda m: lambda X: m.predict(X).astype(str), "recall", (0, 1)),
        (lambda m: m.decision_function, "roc_auc", (0, 1)),
        (lambda m: m.decision_function, "f1_macro", ("a", "b", "c")),
        (lambda m: lambda X: softmax(m.decision_function(X), axis=1), "roc_auc_ovr", (1, 2, 3)),
        (OnlyProbabilities, "accuracy", ("a", "b", "c")),
    ],
)
def test_a_function_gets_its_estimators_score(function, scoring, labels):
    estimator = LogisticRegression().fit(*problem(600, 0, labels))
    certificate = certified(function(estimator), scoring, labels)
    assert certificate.score == pytest.approx(on_holdout(estimator, scoring, labels))
    assert certificate.guaranteed


def test_numbers_stay_numbers_even_if_the_target_looks_like_classes():
    for labels in (None, (0, 1), (1, 2, 3)):
        estimator = LinearRegression().fit(*problem(600, 0, labels))
        scoring = "neg_mean_squared_error"
        certificate = certified(lambda X, m=estimator: list(m.predict(X)), scoring, labels)
        assert certificate.score == pytest.approx(on_holdout(estimator, scoring, labels))


@pytest.mark.parametrize(
    ("scoring", "labels"), [("accuracy", WORDS), ("roc_auc", (0, 1)), ("accuracy", (0, 1, 2))]
)
def test_a_booster_on_some_columns_gets_its_estimators_score(scoring, labels):
    estimator = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    codes = tuple(range(len(labels)))
    (X, y), (X_test, y_test) = problem(600, 0, codes), problem(300, 1, codes)
    estimator.fit(X[["d", "a b"]], y)
    certificate = certified(estimator.booster_, scoring, labels)
    expected = get_scorer(scoring)(estimator, X_test[["d", "a b"]], y_test)
    assert certificate.score == pytest.approx(expected)
    assert certificate.guaranteed


def test_a_booster_that_does_not_say_how_to_predict_is_refused_with_the_function_to_pass():
    X, y = problem(600, 0)
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 3)
    settings = {"objective": "binary", "verbose": -1}
    folds = lightgbm.cv(settings, lightgbm.Dataset(X, y), 3, nfold=2, return_cvbooster=True)
    for model in (booster, folds["cvbooster"]):
        with pytest.raises(InvalidParameterError, match="lambda X") as error:
            certified(model, "roc_auc")
        text = re.search(r"lambda X: .*\)(?=, with|\.$)", str(error.value))[0]
        function = eval(text, {"booster": model, "xgboost": xgboost, "numpy": np})
        assert certified(function, "roc_auc").score > 0.85


def test_a_prompt_on_text_rows_may_give_an_answer_that_is_no_label():
    texts = [f"{'win' if i % 2 else 'hello'} {i}" for i in range(400)]
    cv = splitter()
    cv.seal(texts[:300], WORDS[np.arange(300) % 2], holdout=(texts[300:], WORDS[[0, 1] * 50]))

    def prompt(rows):
        return [None if t.endswith("0") else "Spam" if "win" in t else "ham" for t in rows]

    assert GuessAndCheckScorer(cv).certify(prompt, final=True).score == pytest.approx(0.9)


def test_a_scorer_of_the_users_can_call_a_function_as_an_estimator():
    def right(estimator, X, y):
        return np.mean(estimator.classes_[estimator.predict_proba(X).argmax(axis=1)] == y)

    X, y = problem(300, 1, WORDS)
    score = certified(lambda X: expit(X["a b"]), right, WORDS).score
    assert score == pytest.approx(np.mean(WORDS[1 * (X["a b"] > 0)] == y))


@pytest.mark.parametrize(
    ("model", "scoring", "labels", "message"),
    [
        (lambda X: X["a b"], "accuracy", (0, 1), "needs the sealed labels"),
        (lambda X: X["a b"], "neg_log_loss", (0, 1), "needs probabilities"),
        (lambda X: X["a b"], "accuracy", (0, 1, 2), "needs the sealed labels"),
        (lambda X: 1 * (X["a b"] > 0), "accuracy", WORDS, "needs the sealed labels"),
        (lambda X: 1 * (X["a b"] > 0), "accuracy", (1, 2), "needs the sealed labels"),
        (lambda X: WORDS[1 * (X["a b"] > 0)], "accuracy", (0, 1), "needs the sealed labels"),
        (lambda X: WORDS[1 * (X["a b"] > 0)], "roc_auc", WORDS, "a probability or a score"),
        (lambda X: expit(-X["a b"]), "roc_auc", WORDS, "in the order"),
        (lambda X: softmax(X, axis=1), "accuracy", (0, 1), "a probability for each class"),
        (lambda X: [0.2, 0.8], "accuracy", (0, 1), "one prediction for each"),
        (lambda X: None, "accuracy", (0, 1), "one prediction for each"),
        (lambda X: expit(X["a b"]).where(X["c"] < 1), "roc_auc", (0, 1), "NaN"),
        (LogisticRegression, "accuracy", (0, 1), "the class LogisticRegression"),
        ("model.pkl", "accuracy", (0, 1), "a function from rows"),
    ],
)
def test_unsuitable_output_is_refused_free_of_charge(model, scoring, labels, message):
    cv = splitter()
    cv.seal(*problem(600, 0, labels))
    with pytest.raises(InvalidParameterError, match=message):
        GuessAndCheckScorer(cv, scoring).certify(model)
    assert cv.status().bits == 0


def test_a_function_may_give_a_probability_for_each_of_several_labels():
    X, noise = np.random.default_rng(0).random((2, 400, 3))
    y, cv = 1 * (noise < X), splitter()
    cv.seal(X[:300], y[:300], holdout=(X[300:], y[300:]))
    f1, auc = cv.report(lambda X: X, scoring=["f1_macro", "roc_auc"], final=True)
    assert f1.score == pytest.approx(f1_score(y[300:], X[300:] > 0.5, average="macro"))
    assert auc.score == pytest.approx(roc_auc_score(y[300:], X[300:]))


def test_a_function_may_return_sequences_of_any_length():
    def tagger(sentences):
        return [["noun"] * len(sentence.split()) for sentence in sentences]

    def grade(sentences, y, tags):
        return [len(each) for each in tags]

    cv = splitter()
    cv.seal(["a"] * 50 + ["a b"] * 550, holdout=(["c", "c d e"] * 50, None))
    scorer = GuessAndCheckScorer(cv, RowScore(grade, score_range=(0, 3)))
    certificate = scorer.certify(tagger, final=True, trusted=True)
    assert (certificate.score, certificate.guaranteed) == (2, True)


def test_a_function_of_one_row_is_told_that_it_gets_many():
    with pytest.raises(ValueError, match="truth value") as error:
        certified(lambda row: 1 if row["c"] > 0 else 0, "accuracy")
    assert "rows at once, as one DataFrame" in error.value.__notes__[0]


def test_no_sealed_row_bears_on_how_another_is_read():
    development, scores = (np.tile([0.0, 1.0], 100), np.tile([0, 1], 100)), []
    for other in (0.0, 0.4, -7.0, None, "ERROR"):
        cv = splitter()
        cv.seal(*development, holdout=(np.arange(2.0, 5), [1, 0, 1]))
        answers = {0: 0.0, 1: 1.0, 2: 0.6, 3: 0.3, 4: other}
        model = partial(lambda answers, X: [answers[x] for x in X], answers)
        scores.append(GuessAndCheckScorer(cv).certify(model, final=True).score)
    assert scores == pytest.approx([2 / 3] * 5)


def test_a_model_that_overwrites_its_input_spoils_no_rows():
    def destructive(X):
        positive = X["a b"].to_numpy() > 0
        X.loc[:, "a b"] = 0.0
        return positive

    cv = splitter()
    cv.seal(*problem(600, 0))
    scorer = GuessAndCheckScorer(cv)
    assert scorer.certify(destructive).score > 0.7
    assert scorer.certify(lambda X: X["a b"] > 0).score > 0.7


class Billed:
    """Holds a lock and keeps count, as a client of a paid service does."""

    def __init__(self):
        self.lock, self.n_rows, self.seen = threading.Lock(), 0, []

    def __reduce__(self):
        raise RuntimeError("A client cannot be pickled.")

    def __call__(self, X):
        with self.lock:
            self.n_rows += len(X)
            self.seen.extend(X["d"])
        return expit(X["a b"])


CALLS = {
    "certify": lambda cv, model: GuessAndCheckScorer(cv).certify(model),
    "compare": lambda cv, model: GuessAndCheckScorer(cv).compare(model, lambda X: X["c"] > 0),
    "check": lambda cv, model: GuessAndCheckScorer(cv).check(model, at_least=0.6),
    "report": lambda cv, model: cv.report(
        model, scoring=["accuracy", "roc_auc", "neg_brier_score"], by=lambda X: X["c"] > 0
    ),
    "ask": lambda cv, model: GuessAndCheckScorer(cv).ask(model),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_predicts_each_sealed_row_once_and_no_more_development_rows(call):
    cv, model, held = splitter(), Billed(), problem(300, 1)
    cv.seal(*problem(2000, 0), holdout=held)
    CALLS[call](cv, model)
    sealed = pd.Series(model.seen).isin(held[0]["d"])
    assert 0 < sealed.sum() == pd.Series(model.seen)[sealed].nunique()
    assert (~sealed).sum() <= 300
    if call != "ask":
        before = cv.status()
        CALLS[call](cv, model)
        assert cv.status().n_certificates == before.n_certificates
        assert cv.status().bits < before.bits + 0.01


def sealed_and_scored(X, y, model, scoring, n_held=1000):
    cv = splitter()
    cv.seal(X[:-n_held], y[:-n_held], holdout=(X[-n_held:], y[-n_held:]))
    return GuessAndCheckScorer(cv, scoring).certify(model, final=True, trusted=True)


@pytest.mark.filterwarnings("ignore")
def test_an_answer_is_matched_to_its_own_rows_label():
    X = np.arange(3000)
    y = np.array([f"Answer {n}" for n in np.random.default_rng(0).integers(5000, size=3000)])
    certificate = sealed_and_scored(
        X, y, lambda X: [f" {y[n].lower()}" if n % 5 else "no idea" for n in X], "accuracy"
    )
    assert (certificate.score, certificate.guaranteed) == (0.8, True)


@pytest.mark.parametrize("blank", [None, np.nan, "ERROR", -1])
@pytest.mark.parametrize("seed", range(3))
def test_an_answer_that_is_no_label_makes_its_row_wrong(blank, seed):
    y, is_blank = 1 * (np.random.default_rng(seed).random((2, 3000)) < [[0.5], [0.03]])
    certificate = sealed_and_scored(
        np.arange(3000), y, lambda X: [blank if is_blank[n] else int(y[n]) for n in X], "f1"
    )
    assert certificate.score == pytest.approx(f1_score(y[2000:], (y ^ is_blank)[2000:]))
    assert certificate.guaranteed


class Given(ClassifierMixin, BaseEstimator):
    """Its input is its probabilities."""

    def __init__(self, order=(0, 1)):
        self.order = order
        self.classes_ = np.array(order)

    def predict_proba(self, X):
        return X[:, list(self.order)]


def test_single_precision_and_the_order_of_classes_change_no_score():
    rng = np.random.default_rng(0)
    logits = 30 * rng.normal(size=3000)
    X = np.column_stack([expit(-logits), expit(logits)]).astype(np.float32)
    y = 1 * (logits + 20 * rng.normal(size=3000) > 0)
    for scoring, metric in (("neg_log_loss", log_loss), ("roc_auc", roc_auc_score)):
        for model in (Given(), Given((1, 0)), lambda X: X, lambda X: X[:, 1]):
            found = abs(sealed_and_scored(X, y, model, scoring).score)
            assert found == pytest.approx(metric(y[2000:], X[2000:, 1]), rel=1e-4)


def test_unsigned_errors_do_not_wrap_around():
    X = np.arange(2000)
    y = (1 + X % 200).astype(np.uint8)
    assert sealed_and_scored(X, y, lambda X: y[X] + 1, "neg_max_error").score == -1


def test_labels_may_be_a_pandas_index():
    scoring = make_scorer(f1_score, labels=pd.Index([0, 2]), average="macro")
    model = LogisticRegression().fit(*problem(600, 0, (0, 1, 2)))
    certificate = certified(model, scoring, (0, 1, 2))
    assert certificate.score == pytest.approx(scoring(model, *problem(300, 1, (0, 1, 2))))
    assert certificate.guaranteed


def test_a_score_that_is_a_sum_over_rows_is_refused_at_once():
    cv = splitter()
    X_dev, _ = cv.seal(problem(600, 0)[0])
    scorer = GuessAndCheckScorer(cv, None)
    with pytest.raises(SearchAborted, match="sum over rows"):
        GridSearchCV(KernelDensity(), {"bandwidth": [1, 2]}, cv=cv, scoring=scorer).fit(X_dev)
    assert cv.status().n_queries == 0


def test_a_report_says_which_slices_it_covers():
    cv, (X, y), (X_held, y_held) = splitter(), problem(600, 0), problem(300, 1)
    cv.seal(X.assign(town="a"), y, holdout=(X_held.assign(town=["a", "b"] * 150), y_held))
    report = cv.report(lambda X: X["a b"] > 0, by="town", trusted=True)
    assert [row.slice for row in report] == [None, "town=a"]
    assert "covers the slices that the development rows have" in str(report)
