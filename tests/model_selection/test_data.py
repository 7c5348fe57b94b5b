"""Containers, targets, groups and weights."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, f1_score, make_scorer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from skholdout import GuessAndCheckScorer
from skholdout._holdout._hashing import row_hashes
from skholdout.exceptions import HoldoutMisuseError, SearchAborted
from tests.ledgers import splitter
from tests.model_selection.studies import SIGNAL, Vote, table, tree, tree_search

X, y = table()
FRAME = pd.DataFrame(X, columns=list("abcd"))
WEIGHTS = np.r_[100.0, np.ones(399)] * np.where(y, 3, 1)


def study(model, X, y, scoring="accuracy", **sealing):
    cv = splitter(3)
    X_dev, y_dev, *_ = cv.seal(X, y, **sealing)
    scorer = GuessAndCheckScorer(cv, scoring, tolerance=0.01)
    search = GridSearchCV(model, {}, cv=cv, scoring=scorer, return_train_score=True)
    certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert cv.status().n_queries == 3
    return search.best_score_, certificate


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (X.tolist(), y.tolist()),
        (X, y[:, None]),
        (sparse.csr_matrix(X), y),
        (sparse.coo_array(X), y),
        (FRAME, pd.Series(y)),
        (pd.DataFrame(X), pd.Series(y, dtype="category")),
        (FRAME.set_axis(range(1, 401)), pd.Series(y, index=range(1, 401))),
        (FRAME.set_axis([7] * 400), pd.Series(y, index=[7] * 400)),
        (FRAME.convert_dtypes(), pd.Series(np.array(["no", "yes"])[y], dtype="string")),
        (pl.DataFrame(X, schema=list("abcd")), pl.Series(y)),
    ],
)
def test_every_container_gives_the_result_of_an_array(rows, labels):
    assert study(tree(max_depth=2), rows, labels) == study(tree(max_depth=2), X, y)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_text(container):
    texts = [f"{'good' if value > 0 else 'bad'} number{row}" for row, value in enumerate(X[:, 1])]
    model = make_pipeline(CountVectorizer(), tree(max_depth=1))
    assert study(model, container(texts), y)[0] == study(Vote(SIGNAL), X, y)[0]


def test_rows_that_are_dicts():
    model = make_pipeline(DictVectorizer(), tree(max_depth=2))
    assert study(model, FRAME.to_dict("records"), y)[0] == study(tree(max_depth=2), X, y)[0]


def test_hashes_agree_across_containers_and_tell_rows_apart():
    frame = pd.DataFrame(
        {
            "text": ["a", None, "b", "a"],
            "number": [0.0, np.nan, -0.0, 1.5],
            "flag": [True, False, True, True],
            "when": pd.to_datetime(["2020-01-01", None, "2020-01-02", "2020-01-01"]),
        }
    )
    hashes = row_hashes(frame)
    assert len(set(hashes)) == 4
    for other in (frame.to_numpy(), frame.to_numpy().tolist(), pl.from_pandas(frame)):
        assert row_hashes(other).tolist() == hashes.tolist()
    assert len(set(row_hashes(np.array([[0, 1], [1, 0], [1, 1], [0, 0], [-1, -1]])))) == 5


def test_changed_column_types_are_refused():
    cv = splitter()
    X_dev, y_dev = cv.seal(FRAME.assign(e=y), y)
    with pytest.raises(HoldoutMisuseError, match="types"):
        cv.split(X_dev.astype({"e": "category"}), y_dev)


def test_regression_multilabel_and_unsupervised_targets():
    _, regression = study(Ridge(), X, X[:, 1] + X[:, 2] ** 2 / 10, "r2")
    assert regression.low < regression.score < regression.high
    assert regression.score > 0.9
    _, multilabel = study(tree(max_depth=3), X, (X[:, 1:3] > 0).astype(int))
    assert multilabel.guaranteed
    assert multilabel.score > 0.9
    _, density = study(GaussianMixture(), X[:, 1:], None, None)
    assert density.low < -1.5 * np.log(2 * np.pi * np.e) < density.high


def test_pos_label_first_in_sort_order_matches_scikit_learn():
    plain = make_scorer(f1_score, pos_label="ham")
    cv = splitter()
    X_dev, y_dev = cv.seal(X, np.array(["ham", "spam"])[y])
    scores = [
        cross_val_score(tree(max_depth=2), X_dev, y_dev, cv=cv, scoring=scoring).tolist()
        for scoring in (plain, GuessAndCheckScorer(cv, plain))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-12)


@pytest.mark.parametrize("way", ["fit parameter", "dict of scorers", "routed", "only sealed"])
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_guess_and_holdout_are_both_weighted(way):
    cv = splitter()
    X_dev, y_dev, groups, weights = cv.seal(X, y, groups=np.arange(400) // 2, sample_weight=WEIGHTS)
    scorer = GuessAndCheckScorer(cv, tolerance=1e-4)
    with sklearn.config_context(enable_metadata_routing=way == "routed"):
        model = LogisticRegression(max_iter=1000)
        if way == "routed":
            model.set_fit_request(sample_weight=True)
        scoring = {"score": scorer} if way == "dict of scorers" else scorer
        search = GridSearchCV(model, {}, cv=cv, scoring=scoring, refit="score")
        extras = {} if way == "only sealed" else {"sample_weight": weights}
        search.fit(X_dev, y_dev, groups=groups, **extras)

    held = ~np.isin(X[:, 0], X_dev[:, 0])
    train, fold = next(cv.split(X_dev, y_dev))
    model.fit(X_dev[train], y_dev[train], **{name: w[train] for name, w in extras.items()})
    guess = accuracy_score(y_dev[fold], model.predict(X_dev[fold]), sample_weight=weights[fold])
    truth = accuracy_score(y[held], model.predict(X[held]), sample_weight=WEIGHTS[held])
    assert cv.history()["guess"][0] == pytest.approx(guess)
    assert cv.history()["answer"][0] == pytest.approx(truth, abs=1e-4)
    assert not scorer.certify(search).guaranteed


def test_mismatched_weights_are_refused_unless_only_the_fits_are_weighted():
    plain, weighted = splitter(), splitter()
    X_dev, y_dev = plain.seal(X, y)
    *_, weights = weighted.seal(X, y, sample_weight=WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=True):

        def fit(cv, scorer, weights):
            search = tree_search(cv, scorer)
            search.estimator.set_fit_request(sample_weight=True)
            return search.fit(X_dev, y_dev, sample_weight=weights)

        with pytest.raises(SearchAborted, match="holdout is not"):
            fit(plain, GuessAndCheckScorer(plain), weights)
        with pytest.raises(SearchAborted, match="weights that seal returned"):
            fit(weighted, GuessAndCheckScorer(weighted), weights[::-1])
        assert plain.status().n_queries == weighted.status().n_queries == 0
        scorer = GuessAndCheckScorer(plain).set_score_request(sample_weight=False)
        assert scorer.certify(fit(plain, scorer, weights)).guaranteed


@pytest.mark.slow
def test_adult_end_to_end(shared_data):
    adult = pd.read_csv(shared_data("adult.csv.gz"), na_values="?")
    income = adult.pop("income")
    cv = splitter(3)
    X_dev, y_dev = cv.seal(adult[:30_000], income[:30_000])
    scorer = GuessAndCheckScorer(cv)
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    grid = {"decisiontreeclassifier__max_depth": [2, 8]}
    search = GridSearchCV(make_pipeline(columns, tree()), grid, cv=cv, scoring=scorer, n_jobs=2)
    certificate = scorer.certify(search.fit(X_dev, y_dev))
    assert (cv.status().n_queries, cv.status().n_wrong) == (6, 0)
    assert certificate.guaranteed
    assert 0.83 < certificate.low < search.score(adult[30_000:], income[30_000:]) < certificate.high


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
def test_labels_renumbered_after_the_seal_stop_the_search_before_a_charge(model):
    cv = splitter()
    X_dev, y_dev = cv.seal(X[:, 1:], y + 1)
    with pytest.raises(SearchAborted, match="Encode labels before seal"):
        cross_val_score(model, X_dev, y_dev - 1, cv=cv, scoring=GuessAndCheckScorer(cv, None))
    assert cv.status().n_queries == 0


def test_fresh_data_may_have_columns_that_the_model_ignores():
    cv = splitter()
    model = make_pipeline(make_column_transformer(("passthrough", ["b"])), tree())
    search = GridSearchCV(model, {}, cv=cv, scoring=GuessAndCheckScorer(cv))
    X_fresh, y_fresh = table(100, seed=1)
    fresh = pd.DataFrame(X_fresh, columns=list("abcd")).assign(extra=1)
    search.fit(*cv.seal(FRAME, y))
    assert search.score(fresh, y_fresh) == search.best_estimator_.score(fresh, y_fresh)


def test_column_names_are_not_read_as_patterns():
    frame = pl.DataFrame(X, schema=["*", "^a.*$", "a b", "ab"])
    assert study(tree(max_depth=2), frame, y) == study(tree(max_depth=2), X, y)
