import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.pipeline import make_pipeline

from skholdout import GuessAndCheckScorer
from skholdout.exceptions import InvalidParameterError
from tests.ledgers import splitter
from tests.model_selection.studies import SIGNAL, Vote, table


def people(n_rows, seed):
    X, y = table(n_rows, seed)
    frame = pd.DataFrame(X[:, 1:], columns=["signal", "a", "b"])
    return frame.assign(sex=np.where(frame["a"] > 0.3, "<F>", "M"), old=frame["b"] > 0), y


DEVELOPMENT, HELD = people(6000, 0), people(2000, 1)


def fitted(*columns):
    chosen = make_column_transformer(("passthrough", list(columns)))
    return make_pipeline(chosen, LogisticRegression()).fit(*DEVELOPMENT)


MODELS = {"new": fitted("signal"), "old": fitted("a", "b")}


def sealed(development=DEVELOPMENT, held=HELD):
    cv = splitter()
    cv.seal(*development, holdout=held)
    return cv


@pytest.mark.parametrize("final", [True, False])
def test_a_report_has_the_holdouts_scores_in_order_and_is_stored(final):
    cv, metrics = sealed(), ["accuracy", "roc_auc", "f1"]
    report = cv.report(MODELS, metrics, by="sex", baseline="old", final=final)
    frame = report.to_frame()
    assert frame["slice"].tolist() == ["all"] * 9 + ["sex=<F>"] * 9 + ["sex=M"] * 9
    assert frame["model"].tolist() == (["new"] * 3 + ["old"] * 3 + ["new - old"] * 3) * 3
    assert frame["metric"][:9].tolist() == metrics * 2 + [f"difference in {m}" for m in metrics]
    for row in report:
        rows = HELD[0]["sex"].isin([row.slice[4:]] if row.slice else ["<F>", "M"])
        scorer = get_scorer(row.metric.split()[-1])
        scores = [scorer(MODELS[n], HELD[0][rows], HELD[1][rows]) for n in row.model.split(" - ")]
        assert row.guaranteed
        assert row.low < scores[0] - sum(scores[1:]) < row.high
        assert not final or row.score == pytest.approx(scores[0] - sum(scores[1:]))
    assert all(row.low > 0 for row in report[6:9])
    status = cv.status()
    assert status.n_certificates == 27
    assert status.bits < 8
    assert cv.report(MODELS, metrics, by="sex", baseline="old", final=final) == report
    assert cv.status().n_certificates == 27
    assert cv.status().bits < status.bits + 0.01
    assert pickle.loads(pickle.dumps(report)) == report
    assert "&lt;F&gt;" in report._repr_html_()
    assert len(report.plot(Figure().subplots()).get_yticks()) == 27


def test_a_final_report_divides_its_level_among_its_rows():
    report = sealed().report(MODELS, by=["sex", "old"], final=True)
    rows = (HELD[0]["sex"] == "M") & HELD[0]["old"]
    right = MODELS["new"].predict(HELD[0][rows]) == HELD[1][rows]
    level = 0.05 * 0.75 * (63 / 64) / 10
    exact = binomtest(int(right.sum()), len(right)).proportion_ci(1 - level)
    assert report[-2].slice == "sex=M, old=True"
    assert (report[-2].low, report[-2].high) == pytest.approx(exact)


@pytest.mark.parametrize("final", [True, False])
def test_slices_are_those_of_the_development_rows(final):
    X, X_held = DEVELOPMENT[0].copy(), HELD[0].copy()
    X.loc[0, "sex"], X.loc[1:300, "sex"], X_held.loc[:99, "sex"] = "rare", None, "secret"
    report = sealed((X, DEVELOPMENT[1]), (X_held, HELD[1])).report(
        MODELS["new"], by="sex", final=final
    )
    assert [row.slice for row in report] == [None, "sex=<F>", "sex=M", "sex=rare", "sex=missing"]
    assert "secret" not in repr(report)
    for empty in report[3:]:
        assert np.isnan(empty.score)
        assert (empty.low, empty.high) == (0, 1)


def test_slices_of_an_array_and_by_a_function_and_named_scorers():
    cv = sealed(table(3000), table(1000, seed=1))
    scoring = {"F2": make_scorer(f1_score, pos_label=0), "hits": GuessAndCheckScorer(cv)}
    report = cv.report(
        Vote(SIGNAL).fit(), scoring, by=lambda X: np.where(X[:, 2] > 0, "up", "down")
    )
    assert [(row.slice, row.metric) for row in report[:4]] == [
        (None, "F2"),
        (None, "hits"),
        ("down", "F2"),
        ("down", "hits"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "age"}, "not a column"),
        ({"by": "signal"}, "at most 100"),
        ({"by": []}, "empty list"),
        ({"by": lambda X: X["a"] > X["a"].median()}, "depends on the other rows"),
        ({"by": lambda X: pd.qcut(X["a"], 3, labels=False)}, "depends on the other rows"),
        ({"by": lambda X: X}, "one value for each row"),
        ({"baseline": "older"}, "baseline must be"),
        ({"scoring": ["f1", "f1"]}, "two of one name"),
        ({"scoring": "acuracy"}, "Did you mean"),
        ({"models": list(MODELS.values())}, "dict of models"),
    ],
)
def test_a_bad_report_costs_nothing(options, message):
    cv = sealed()
    with pytest.raises(InvalidParameterError, match=message):
        cv.report(**{"models": MODELS, "final": True, **options})
    assert cv.report(MODELS)[0].guaranteed
