"""Which rows a scorer takes for a fold, whatever their cells, their layout or the process."""

import datetime as dt
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    LeavePOut,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skholdout import GuessAndCheckScorer
from skholdout._holdout._hashing import labelled_hashes, row_hashes
from skholdout.exceptions import InvalidParameterError, SearchAborted
from tests.ledgers import splitter
from tests.model_selection.studies import table, tree, tree_search

X, y = table()
CELLS = {
    "strided arrays": list(np.asfortranarray(X)),
    "lists": X.tolist(),
    "dicts of arrays": [{"row": row[::-1]} for row in X],
    "sets of text": [{f"{value}" for value in row} for row in X],
    "objects": [SimpleNamespace(row=row[::2], tags={"a", "b"}) for row in X],
}


@pytest.mark.parametrize("kind", CELLS)
def test_a_cell_is_known_by_its_contents(kind):
    frame = pd.DataFrame({"cell": pd.Series(CELLS[kind], dtype=object)})
    hashes = row_hashes(frame)
    assert len(set(hashes)) == len(X)
    for other in (pickle.loads(pickle.dumps(frame)), frame.to_numpy(), frame["cell"]):
        assert row_hashes(other).tolist() == hashes.tolist()


def test_every_score_is_checked_in_workers_when_cells_are_arrays():
    frame = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in CELLS.items()})
    model = make_pipeline(
        FunctionTransformer(lambda rows: np.stack(rows["strided arrays"])), tree()
    )
    cv = splitter()
    cross_val_score(model, *cv.seal(frame, y), cv=cv, scoring=GuessAndCheckScorer(cv), n_jobs=2)
    assert cv.status().n_queries == 5


def test_a_time_is_the_same_in_any_unit_and_container():
    times = [dt.datetime(2020, 1, 1), None, dt.datetime(1960, 5, 6, 7, 8, 9, 10_000)]
    forms = [np.array(times, f"M8[{unit}]") for unit in ("ms", "us", "ns")]
    forms += [pd.Series(times), pl.Series(times), pl.DataFrame({"when": times})]
    forms += [pd.DataFrame({"when": pd.to_datetime(times, utc=True).tz_convert("Asia/Tokyo")})]
    forms += [forms[-1].to_numpy(object)]
    assert {tuple(row_hashes(form)) for form in forms} == {tuple(row_hashes(times))}


def test_a_table_in_parts_may_have_records():
    records = np.array([(1, "a"), (1, "b"), (1, "a")], dtype=[("n", "i4"), ("text", "U1")])
    hashes = labelled_hashes(records, np.zeros((3, 2, 2)))
    assert hashes[0] == hashes[2] != hashes[1]


def switches(n_rows, seed):
    rows = np.random.default_rng(seed).integers(2, size=(n_rows, 4))
    return rows[:, :3], rows[:, 0] ^ (rows[:, 1] & rows[:, 3])


def test_fresh_rows_of_a_few_binary_columns_get_the_plain_score():
    cv = splitter()
    scorer, rows = GuessAndCheckScorer(cv), cv.seal(*switches(10_000, 0))
    search = tree_search(cv, scorer).fit(*rows)
    for n_rows in (1, 50, 1000, 1600, 2000, 6000, 7000, 10_000):
        fresh = switches(n_rows, 1)
        assert search.score(*fresh) == search.best_estimator_.score(*fresh)
    assert cv.status().n_queries == 10
    with pytest.raises(SearchAborted, match="include sealed"):
        search.score(*switches(10_000, 0))


class Tagger(BaseEstimator):
    def fit(self, sentences, tags):
        return self

    def predict(self, sentences):
        return [["noun" if word.istitle() else "other" for word in words] for words in sentences]

    def score(self, sentences, tags):
        return np.mean([a == list(b) for a, b in zip(self.predict(sentences), tags, strict=True)])


@pytest.mark.parametrize("inner_cv", [KFold(3), None])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_one_list_of_tags_for_each_sentence(container, inner_cv):
    sentences = [[f"Name{n}", *["word"] * (n % 4)] for n in range(200)]
    tags = [["noun"] * (1 + (n % 8 == 1)) + ["other"] * (n % 4 - (n % 8 == 1)) for n in range(200)]
    cv = splitter(3, inner_cv=inner_cv)
    rows = cv.seal(container(sentences), container(tags))
    search = GridSearchCV(Tagger(), {}, cv=cv, scoring=GuessAndCheckScorer(cv, None)).fit(*rows)
    assert search.best_score_ == pytest.approx(cross_val_score(Tagger(), *rows, cv=cv).mean())
    assert cv.status().n_queries == 3
    assert search.scoring.certify(search).score == pytest.approx(7 / 8, abs=0.15)


@pytest.mark.parametrize("inner_cv", [LeaveOneOut(), LeavePOut(2)])
def test_too_many_folds_are_refused_before_one_is_made(inner_cv, monkeypatch):
    monkeypatch.setattr(inner_cv, "split", pytest.fail)
    with pytest.raises(InvalidParameterError, match="1000 folds"):
        splitter(inner_cv=inner_cv).seal(np.arange(10**6)[:, None], np.arange(10**6) % 2)


def test_leaving_one_out_of_60_rows_gives_the_plain_scores():
    cv, metric = splitter(inner_cv=LeaveOneOut()), "neg_mean_squared_error"
    rows = cv.seal(X[:60], X[:60, 1])
    plain, checked = (
        cross_val_score(DummyRegressor(), *rows, cv=cv, scoring=scoring)
        for scoring in (metric, GuessAndCheckScorer(cv, metric))
    )
    assert checked == pytest.approx(plain)


@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_sealed_weights_can_weight_the_fits_alone():
    weights, model = np.where(y, 5.0, 1.0), LogisticRegression()
    cv = splitter(reserve=0)
    X_dev, y_dev, _ = cv.seal(X[:, 1:], y, sample_weight=weights)
    scorer = GuessAndCheckScorer(cv, tolerance=1e-4).set_score_request(sample_weight=False)
    cross_val_score(model, X_dev, y_dev, cv=cv, scoring=scorer)
    train, fold = next(cv.split(X_dev, y_dev))
    held = ~np.isin(X[:, 1], X_dev[:, 0])
    unweighted = model.fit(X_dev[train], y_dev[train]).score(X[held, 1:], y[held])
    assert cv.history()["guess"][0] == pytest.approx(model.score(X_dev[fold], y_dev[fold]))
    assert cv.history()["answer"][0] == pytest.approx(unweighted, abs=1e-4)
    assert scorer.certify(model, trusted=True).guaranteed


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="an older polars")
def test_128_bit_integers_work_as_features_and_keys_and_are_refused_as_labels():
    wide = pl.Series("wide", [2**100 + 2**60 * n for n in range(400)], dtype=pl.Int128)
    frame = pl.DataFrame(X, schema=list("abcd")).with_columns(wide)
    model = make_pipeline(make_column_transformer(("passthrough", ["b"])), tree())
    for way in ({}, {"ids": wide}, {"groups": wide}):
        cv = splitter()
        rows = cv.seal(frame, y, **way)[:2]
        cross_val_score(model, *rows, cv=cv, scoring=GuessAndCheckScorer(cv))
        assert cv.status().n_queries == 5
    with pytest.raises(TypeError, match="Cast it to Int64"):
        splitter().seal(frame, pl.Series(y).cast(pl.Int128))
