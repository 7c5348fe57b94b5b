"""Searches, splitters and ledgers that a release stored open whole, and go on."""

import pickle
from dataclasses import asdict

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV

from skholdout import Certificate, ReusableHoldoutCV, Status
from skholdout._cli import main
from tests.release import work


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
def test_a_stored_search_is_certified_again(stored, name):
    shown, study = stored.shown[name]["certificate"], work.Study(name, stored.ledger)
    certificate = study.scorer.certify(stored.load(f"search-{name}"))
    assert certificate.low < shown["score"] < certificate.high
    assert certificate.guaranteed == shown["guaranteed"]


@pytest.mark.parametrize("release", [2], indirect=True)
def test_an_upgrade_keeps_every_statement_and_drops_secrets_and_labels_by_id(committed, capsys):
    path, shown = committed.folder / "weekly.db", committed.shown["weekly"]
    secrets = (b"hunter2", b"sesame", b"id_labels")
    assert all(secret in path.read_bytes() for secret in secrets)
    cv = ReusableHoldoutCV(3, ledger=path, name="weekly")
    for is_upgraded in (False, True):
        assert np.nan_to_num(cv.history()["answer"]).tolist() == shown["answers"]
        assert cv.history()["guaranteed"].tolist() == shown["guaranteed"]
        assert main(["report", str(path), "--name", "weekly"]) == 0
        page = capsys.readouterr().out.encode()
        assert not any(secret in page for secret in secrets)
        assert any(secret in path.read_bytes() for secret in secrets) != is_upgraded
        X, y = work.table("frame", 2001, seed=3)
        cv.seal(X.assign(d=1), y, ids=[f"person-{i}" for i in range(len(y))])
    assert main(["report", str(path), "--name", "explored"]) == 0
    assert capsys.readouterr().out.split("<body>")[1].index("Not all releases are private") < 400
    for name in ("report", "verdict", "preview"):
        result = committed.load(name)
        assert str(result)
        assert pickle.loads(pickle.dumps(result)) is not None
    report = committed.load("report")
    assert report.to_frame()["low"].tolist() == [row["low"] for row in shown["report"]]
    assert report.plot(Figure().subplots()).has_data()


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


def test_a_scorer_is_sealed_again_and_goes_on(stored, monkeypatch):
    monkeypatch.chdir(stored.folder)  # it was given ledger="study.db"
    scorer, search = stored.load("scorer"), stored.load("search-array")
    scorer.cv.seal(*work.table("array"))
    shown = stored.shown["array"]
    assert counts(asdict(scorer.cv.status())) == counts(shown["status"])
    assert scorer.certify(search).guaranteed


def test_a_splitter_shows_its_history(stored):
    assert stored.load("splitter").history()["answer"].tolist() == stored.shown["array"]["answers"]


def test_an_unsealed_scorer_runs_a_search(stored):
    scorer = stored.load("scorer-unsealed")
    assert (scorer.scoring, scorer.max_wrong) == ("f1", 7)
    rows = scorer.cv.seal(*work.table("array"))
    search = GridSearchCV(*work.TREES, cv=scorer.cv, scoring=scorer).fit(*rows)
    assert "ledger=" in scorer.certify(search).reason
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
