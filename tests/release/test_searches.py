"""Searches, splitters and ledgers that a release stored open whole, and go on."""

import pickle
from dataclasses import asdict

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV

from skholdout import Certificate, Status
from tests.release import work


def numbers(certificate):
    return [certificate[name] for name in ("score", "low", "high")]


def counts(status):
    return [status[name] for name in ("n_queries", "n_wrong", "n_certificates")]


@pytest.mark.parametrize("name", work.STUDIES)
def test_an_account_continues_on_the_same_holdout(committed, name):
    shown, study = committed.shown[name], work.Study(name, committed.ledger)
    assert np.asarray(study.X).sum() == pytest.approx(shown["development_sum"])
    assert counts(asdict(study.cv.status())) == counts(shown["status"])
    assert study.cv.history()["answer"].tolist() == shown["answers"]

    certificate = study.scorer.certify(study.search({key: [2] for key in study.grid}))
    assert certificate.low < certificate.score < certificate.high
    assert certificate.guaranteed or not shown["certificate"]["guaranteed"]
    n_queries, _, n_certificates = counts(asdict(study.cv.status()))
    assert (n_queries, n_certificates) == (9, 3)
    assert study.cv.history()["answer"][:8].tolist() == shown["answers"]


@pytest.mark.parametrize("name", work.STUDIES)
def test_a_stored_search_finds_its_certificate_with_no_new_charge(stored, name):
    shown, study = stored.shown[name], work.Study(name, stored.ledger)
    before = study.cv.status()
    certificate = study.scorer.certify(stored.load(f"search-{name}"))
    assert numbers(asdict(certificate)) == numbers(shown["certificate"])
    assert certificate.guaranteed == shown["certificate"]["guaranteed"]
    assert study.cv.status() == before


@pytest.mark.parametrize("name", work.STUDIES)
def test_models_fitted_again_find_their_comparison_with_no_new_charge(stored_here, name):
    shown, study = stored_here.shown[name], work.Study(name, stored_here.ledger)
    before = study.cv.status()
    comparison = study.scorer.compare(study.model(1), study.model(0))
    assert numbers(asdict(comparison)) == numbers(shown["comparison"])
    assert study.cv.status() == before


@pytest.mark.parametrize(
    "file", [*work.STUDIES, "array-no-ledger", "frame-no-ledger", "regression-no-ledger"]
)
def test_a_search_predicts_scores_and_is_saved_again(stored, file):
    name = file.removesuffix("-no-ledger")
    shown, (X, y) = stored.shown[name], work.table(name, 50, seed=2)
    opened = stored.load(f"search-{file}")
    for search in (opened, pickle.loads(pickle.dumps(opened))):
        assert search.best_score_ == pytest.approx(shown["best_score"])
        assert len(search.predict(X)) == 50
        assert search.score(X, y) == pytest.approx(shown["fresh_score"])
        assert f"name={name!r}" in repr(search.scoring)
        assert "GuessAndCheckScorer" in search.scoring._repr_html_()
        if file == name:
            assert counts(asdict(search.cv.status())) == counts(shown["status"])


def test_a_drop_in_search_with_two_metrics_opens(stored):
    search = stored.load("search-drop-in")
    X, y = work.table("array", 50, seed=2)
    assert search.score(X, y) == np.mean(search.predict(X) == y)
    assert search.scoring["accuracy"].cv.n_splits == 3


def test_a_scorer_is_sealed_again_and_finds_its_certificate(stored, monkeypatch):
    monkeypatch.chdir(stored.folder)  # it was given ledger="study.db"
    scorer, search = stored.load("scorer"), stored.load("search-array")
    scorer.cv.seal(*work.table("array"))
    shown = stored.shown["array"]
    assert numbers(asdict(scorer.certify(search))) == numbers(shown["certificate"])
    assert counts(asdict(scorer.cv.status())) == counts(shown["status"])


def test_a_splitter_shows_its_history(stored):
    assert stored.load("splitter").history()["answer"].tolist() == stored.shown["array"]["answers"]


def test_an_unsealed_scorer_runs_a_search(stored):
    scorer = stored.load("scorer-unsealed")
    assert (scorer.scoring, scorer.max_wrong) == ("f1", 7)
    rows = scorer.cv.seal(*work.table("array"))
    search = GridSearchCV(*work.TREES, cv=scorer.cv, scoring=scorer).fit(*rows)
    assert scorer.certify(search).guaranteed
    assert scorer.cv.status().n_queries == 8


def test_results_open(committed):
    shown = committed.shown["array"]
    certificate, status = committed.load("certificate"), committed.load("status")
    assert isinstance(certificate, Certificate)
    assert isinstance(status, Status)
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in shown["certificate"].items()}
    assert {name: getattr(certificate, name) for name in fields} == fields
    assert counts(asdict(status)) == counts(shown["status"])
    assert status.bits == shown["status"]["bits"]
    for result in (certificate, status):
        assert pickle.loads(pickle.dumps(result)) == result
        assert all([str(result), repr(result), result._repr_html_()])


def test_a_display_is_plotted(committed):
    ax = Figure().subplots()
    committed.load("display").plot(ax)
    assert ax.has_data()
