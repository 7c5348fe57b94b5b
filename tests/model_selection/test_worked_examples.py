"""The gallery's examples of the protected search show what they say."""

import re
import runpy
import subprocess
import sys

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier

from skholdout import ReusableHoldoutCV

pytestmark = pytest.mark.filterwarnings("ignore:.*non-interactive")


@pytest.fixture
def run(pytestconfig, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(sys, "argv", ["example"])
    yield lambda name: runpy.run_path(str(pytestconfig.rootpath / "examples" / name))
    plt.close("all")


def test_quickstart(run, capsys):
    kinds = run("quickstart.py")["cv"].history()["kind"].tolist()
    assert [kinds.count(kind) for kind in ("answer", "check", "comparison")] == [6, 2, 2]
    printed = capsys.readouterr().out
    assert "guaranteed" in printed
    assert "NOT" not in printed
    run("quickstart.py")
    assert capsys.readouterr().out == printed


def test_two_prompts_are_compared_from_their_logs(run):
    result = run("plot_two_prompts.py")
    assert result["verdict"].passed
    assert all(row.guaranteed for row in result["report"])


@pytest.mark.slow
def test_the_scheduled_job_exits_with_the_gate(pytestconfig, tmp_path):
    page = (pytestconfig.rootpath / "docs" / "guide" / "holdout.md").read_text()
    (job,) = re.findall(r"```{code-block} python\n(.*?)```", page, re.DOTALL)
    X, y = make_classification(4000, random_state=0)
    table = (
        pd.DataFrame(X).add_prefix("x").assign(churned=y, id=7 * np.arange(4000), region=y[::-1])
    )
    table.to_parquet(tmp_path / "customers.parquet")
    command = [sys.executable, "-c", job.replace("/srv/churn/", "")]

    def attempt():
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "create=True" in attempt().stderr
    cv = ReusableHoldoutCV(ledger=tmp_path / "study.db")
    cv.seal(table.drop(columns=["id", "churned"]), y, ids=table["id"])
    joblib.dump(cv.train(DummyClassifier()), tmp_path / "champion.joblib")
    assert [attempt().returncode for _ in range(2)] == [0, 1]


def test_only_plain_cross_validation_finds_skill_in_noise(run):
    result = run("plot_leaky_selection.py")
    assert result["plain"].best_score_ > 0.7
    assert result["protected"].best_score_ == pytest.approx(0.5, abs=0.07)
    assert result["certificate"].low < 0.5 < result["certificate"].high


def test_duplicated_rows_mislead_only_the_plain_search(run):
    result = run("plot_duplicated_rows.py")
    plain, protected = result["plain"], result["protected"]
    fresh = result["X_fresh"], result["y_fresh"]
    assert plain.best_params_["max_depth"] == 16 > protected.best_params_["max_depth"]
    assert protected.score(*fresh) > plain.score(*fresh) + 0.03


@pytest.mark.slow
def test_only_the_reusable_holdout_is_right_and_narrow_for_a_year(run):
    result = run("plot_weekly_models.py")
    naive, split, ours = (np.array(result[team]) for team in ("naive", "split", "ours"))
    assert naive[-1, 0] < naive[-1, 2]
    assert ((ours[:, 2] <= ours[:, 0]) & (ours[:, 0] <= ours[:, 3])).all()
    assert (ours[:, 3] - ours[:, 2]).max() < 0.6 * np.median(split[:, 3] - split[:, 2])
