"""``skholdout report`` gives a reviewer every statement, and nothing that is not theirs to see."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from skholdout import GuessAndCheckScorer, PrivacyBudget, ReusableHoldoutCV
from skholdout._cli import main
from skholdout.ledger import Charge, open_ledger
from tests.release import work
from tests.release.conftest import FIXTURES

MARKUP = '</title></svg><script>alert("é")</script><img src=//x>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, tag, style=None):
        return sum(t == tag and style in (None, given.get("class")) for t, given in self.tags)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "study.db"
    cv = ReusableHoldoutCV(holdout_size=600, ledger=path, name=MARKUP)
    X, y = work.table("frame", 2000)
    X = X.assign(side=[MARKUP if value > 0 else "left" for value in X["c"]]).drop(columns="c")
    X_dev, y_dev = cv.seal(X, y)
    scorer = GuessAndCheckScorer(cv)
    old, new = (
        DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X_dev[["a", "b"]], y_dev)
        for depth in (1, 4)
    )
    certificates = [scorer.certify(old, label=MARKUP), scorer.compare(new, old)]
    checks = [scorer.check(new, at_least=floor) for floor in (0.6, 0.99)]
    certificates += cv.report(new, scoring="accuracy", by="side", final=True)
    return SimpleNamespace(path=path, cv=cv, certificates=certificates, checks=checks)


@pytest.fixture
def report(capsys):
    def report(*words):
        assert main(["report", *map(str, words)]) == 0
        out = capsys.readouterr().out
        return json.loads(out) if "json" in words else Page(out)

    return report


def test_the_json_has_every_statement_with_its_evidence(report, study):
    dossier = report(study.path, "--format", "json")
    assert dossier["account"]["closed"]
    assert len(dossier["history"]) == len(study.cv.history()["number"])
    intervals = [each for each in dossier["statements"] if each["kind"] != "check"]
    assert [(s["answer"], s["low"], s["high"], s["guaranteed"]) for s in intervals] == [
        (c.score, c.low, c.high, c.guaranteed) for c in study.certificates
    ]
    assert [s["passed"] for s in dossier["statements"] if s["kind"] == "check"] == [True, False]
    first = intervals[0]
    assert (first["label"], first["holdout_size"]) == (MARKUP, 600)
    assert str(first["parameters"][0]["max_depth"]) == "1"
    assert first["fingerprint"] == intervals[1]["fingerprint"].split()[1]
    assert first["verified"]
    assert abs(datetime.fromisoformat(first["time"]) - datetime.now(UTC)) < timedelta(hours=1)


def test_the_page_says_what_the_json_does(report, study):
    page, dossier = report(study.path), report(study.path, "--format", "json")
    assert len(dossier["statements"]) == 7
    headings = ["Latest scorecard", "Gates passed: 1 of 2", "What is guaranteed", "Bits revealed"]
    assert sorted(headings, key=page.text.index) == headings
    for statement in dossier["statements"]:
        texts = [*statement["fingerprint"].split(), *statement["verified"], *statement["assumes"]]
        assert all(text in page.text for text in [*texts, *dossier["assumes"]])
    for certificate in study.certificates:
        assert f"[{certificate.low:.4g}, {certificate.high:.4g}]" in page.text
    assert "not claimed" in page.text
    assert page.count("svg") == 2  # accuracy, and the bits


def test_the_page_loads_nothing_and_users_text_stays_text(report, study):
    page = report(study.path)
    assert page.text.count(MARKUP) >= 4
    assert not {"script", "img", "link", "a", "iframe"} & {tag for tag, _ in page.tags}
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)


def test_no_fingerprint_of_rows_or_path_is_shown(study, tmp_path):
    ledger = open_ledger(study.path)
    (account,) = ledger.accounts()
    of_rows = [entry for entry in ledger.entries(account.uid) if entry["kind"] == "rows"]
    secrets = re.findall("[0-9a-zA-Z+/]{16,}", json.dumps([account.uid, of_rows]))
    assert len(secrets) > 1
    before = study.path.read_bytes()
    for name in ("report.html", "report.json"):
        assert main(["report", str(study.path), "-o", str(tmp_path / name)]) == 0
        text = (tmp_path / name).read_text()
        assert text.startswith("{" if name.endswith("json") else "<!DOCTYPE html>")
        assert not [secret for secret in [*secrets, str(study.path.parent)] if secret in text]
    assert study.path.read_bytes() == before


def test_a_withdrawn_guarantee_is_not_reported_as_one(report, study, tmp_path):
    ledger = open_ledger(shutil.copy(study.path, tmp_path))
    model = report(study.path, "--format", "json")["statements"][0]["fingerprint"]
    entry = {"kind": "withdrawal", "fingerprint": model, "reason": "It saw the holdout."}
    ledger.charge(ledger.accounts()[0].uid, lambda account: Charge(account.state, [entry]))
    page = report(ledger.path)
    assert page.count("td", "n not-guaranteed") == 2
    assert page.text.index("It saw the holdout.") < page.text.index("What is guaranteed")


def test_an_account_that_was_used_without_seal_says_so(report, tmp_path):
    cv = ReusableHoldoutCV(3, ledger=tmp_path / "study.db")
    GridSearchCV(*work.TREES, cv=cv, scoring=GuessAndCheckScorer(cv)).fit(*work.table("array"))
    text = report(tmp_path / "study.db").text
    assert "once used without seal" in text
    assert "No statement of this account is recorded as guaranteed" in text


@pytest.mark.parametrize("name", ["array", "ordered", "questions", "survey"])
def test_a_ledger_of_the_first_release_is_reported_unchanged(report, name, tmp_path):
    path = shutil.copy(FIXTURES / "1" / "study.db", tmp_path)
    page = report(path, "--name", name)
    assert page.count("svg") >= 1
    assert ("Every statement (2)" in page.text) == (name in work.STUDIES)
    assert report(path, "--name", name, "--format", "json")["history"]
    assert (tmp_path / "study.db").read_bytes() == (FIXTURES / "1" / "study.db").read_bytes()


def test_an_empty_account_is_reported(report, tmp_path):
    ReusableHoldoutCV(ledger=tmp_path / "new.db").seal(*work.table("array"))
    PrivacyBudget(1.0, ledger=tmp_path / "new.db")
    for kind in ("holdout", "privacy"):
        assert "no entries yet" in report(tmp_path / "new.db", "--kind", kind).text


def test_a_bad_output_is_explained_and_harms_no_ledger(study, tmp_path, capsys):
    before = study.path.read_bytes()
    for output, reason in ((study.path, "is a database"), (tmp_path / "no" / "a", "No such file")):
        assert main(["report", str(study.path), "-o", str(output)]) == 1
        assert reason in capsys.readouterr().err
    assert study.path.read_bytes() == before


def test_an_old_report_is_kept_if_the_new_one_cannot_be_written(study, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert main(["report", str(study.path), "-o", str(tmp_path / "report.html")]) == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_command_never_imports_scikit_learn():
    program = """
import sys
from skholdout._cli import main
for command in ("status", "history", "report"):
    for name in ("array", "questions", "survey"):
        assert main([command, sys.argv[1], "--name", name]) == 0
assert not {"sklearn", "pandas"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", program, FIXTURES / "1" / "study.db"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
