"""Store what a user of a release could have stored, with what that release showed of it.

The arguments are a folder and the release's number. ``conftest.py`` runs this on the release's
code. The files in ``fixtures/`` came from it, and never change.
"""

import json
import os
import pickle
import sys
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skholdout
from skholdout import (
    Bins,
    GuessAndCheckScorer,
    HoldoutDisplay,
    Not,
    PrivacyBudget,
    PrivateMarginalsTransformer,
    ReusableHoldoutCV,
    mechanisms,
)
from tests.release import work


def searches(objects, shown):
    for name in work.STUDIES:
        study = work.Study(name, "study.db")
        search = study.search()
        certificate = study.scorer.certify(search)
        comparison = study.scorer.compare(study.model(1), study.model(0))
        objects[f"search-{name}"] = search
        shown[name] = {
            "certificate": asdict(certificate),
            "comparison": asdict(comparison),
            "status": asdict(study.cv.status()),
            "answers": study.cv.history()["answer"].tolist(),
            "development_sum": float(np.asarray(study.X).sum()),
            "best_score": search.best_score_,
            "fresh_score": search.score(*work.table(name, 50, seed=2)),
        }
        if name == "array":
            objects["scorer"], objects["splitter"] = study.scorer, study.cv
            objects["certificate"], objects["status"] = certificate, study.cv.status()
            objects["display"] = HoldoutDisplay(study.cv.history(), metric="accuracy")

    for name in ("array", "frame", "regression"):
        objects[f"search-{name}-no-ledger"] = work.Study(name, None).search()
    objects["scorer-unsealed"] = GuessAndCheckScorer(ReusableHoldoutCV(4), "f1", max_wrong=7)

    cv = ReusableHoldoutCV(3)
    scoring = {name: GuessAndCheckScorer(cv, name) for name in ("accuracy", "roc_auc")}
    search = GridSearchCV(*work.TREES, cv=cv, scoring=scoring, refit="accuracy")
    objects["search-drop-in"] = search.fit(*work.table("array"))


def questions(objects, shown):
    query = mechanisms.CountingQuery(work.first_is_set)
    accountant = mechanisms.Accountant(work.questions(0), ledger="study.db", name="questions")
    reusable = mechanisms.ReusableHoldout(work.questions(1), ledger="study.db", name="reusable")
    made = {
        "GuessAndCheck": mechanisms.GuessAndCheck(accountant, tolerance=0.1),
        "OneWrongGuess": mechanisms.OneWrongGuess(accountant, tolerance=0.3),
        "AboveThreshold": mechanisms.AboveThreshold(accountant, threshold=0.9),
        "TruncatedEstimator": mechanisms.TruncatedEstimator(accountant, bits=3),
        "Ladder": mechanisms.Ladder(accountant),
        "MedianOracle": mechanisms.MedianOracle(
            accountant,
            universe=np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]),
            n_queries=2,
            tolerance=0.4,
        ),
        "ReusableHoldout": reusable,
    }
    answer = made["GuessAndCheck"].ask(query, 0.9)
    for name, mechanism in made.items():
        mechanism.ask(query, *([0.5] if "Guess" in name else []))
        objects[name] = mechanism
    objects["Accountant"], objects["answer"] = accountant, answer
    objects["queries"] = [
        query,
        mechanisms.StatisticalQuery(work.second, value_range=(0, 2)),
        mechanisms.SensitiveQuery(work.mean_of_second),
    ]
    shown["answer"] = [answer.value, answer.low, answer.high]
    shown["questions"], shown["reusable"] = asdict(accountant.status()), asdict(reusable.status())
    shown["reusable_train"] = reusable.train[:, 0].tolist()


def marginals(objects, shown):
    budget = PrivacyBudget(4.0, 1e-9, ledger="study.db", name="survey")
    domain = {"age": Bins([18, 35, 50, 80], missing=True), "town": ["north", "south", "east"]}
    X, y = work.survey()
    fitted = {
        "binary": PrivateMarginalsTransformer(3, degree=2, domain=[0, 1]).fit(work.switches()),
        "pure": PrivateMarginalsTransformer(delta=0, domain=[0, 1]).fit(work.switches()),
        "target": PrivateMarginalsTransformer(domain=domain, target_domain=["no", "yes"]).fit(X, y),
        "budget": PrivateMarginalsTransformer(domain=domain, budget=budget).fit(X),
        "no-domain": PrivateMarginalsTransformer(n_bins=3).fit(X),
        "tables": PrivateMarginalsTransformer(domain=domain, marginals=[("age", "town")]).fit(X),
    }
    for name, transformer in fitted.items():
        rows, cell = work.cell_of(name)
        objects[f"transformer-{name}"], objects[f"summary-{name}"] = (
            transformer,
            transformer.summary_,
        )
        shown[f"transformer-{name}"] = {
            "features": transformer.transform(rows[:5]).tolist(),
            "names": transformer.get_feature_names_out().tolist(),
            "estimate": list(transformer.summary_.query(cell))[:3],
            "is_private": transformer.summary_.is_private,
        }
    steps = (
        PrivateMarginalsTransformer(domain=domain, target_domain=["no", "yes"]),
        work.LOGISTIC[0],
    )
    objects["pipeline"] = make_pipeline(*steps).fit(X, y)
    shown["pipeline"] = objects["pipeline"].predict_proba(X[:5]).tolist()

    lists = [([("rain", 1, 0), ("sun", 1, 1)], 0)] * 1400 + [([("rain", 0, 0)], 1)] * 600
    summary = skholdout.release_decision_lists(lists, variables=["rain", "sun"], max_length=2)
    shown["decision-lists"] = list(summary.query({"rain": 0, "sun": 1}))[:3]
    objects["decision-lists"], objects["budget"] = summary, budget
    objects["transformer-unfitted"] = PrivateMarginalsTransformer(epsilon=2.0, domain=domain)
    objects["bins"], objects["not"] = domain["age"], Not("north")
    objects["estimate"] = fitted["binary"].summary_.query(work.cell_of("binary")[1])
    objects["plan"] = plan = skholdout.plan_release(domain, 3000)
    shown["plan"] = [plan.n_rows, plan.order, plan.error_bound]


def statements(objects, shown):
    """What the second release added to holdouts."""
    X, y = work.table("frame", 2001, seed=3)
    ids = [f"person-{i}" for i in range(len(y))]
    cv = ReusableHoldoutCV(3, ledger="weekly.db", name="weekly")
    X_dev, y_dev = cv.seal(X, y, ids=ids)
    scorer = GuessAndCheckScorer(cv)
    new = GridSearchCV(*work.LOGISTIC, cv=cv, scoring=scorer).fit(X_dev, y_dev)
    old = clone(work.TREES[0]).set_params(max_depth=1).fit(X_dev, y_dev)
    scorer.ask(old, label="by hand")
    scorer.certify(work.remote_rule, label="a service")
    scorer.certify(type(old)(random_state=0).fit(X, y), label="saw everything")
    objects["preview"], objects["verdict"] = scorer.preview(new), scorer.check(new, beats=old)
    report = cv.report({"new": new, "old": old}, ["accuracy", "r2"], by=lambda X: X["c"] > 0)
    objects["report"], objects["search-weekly"] = report, new
    shown["weekly"] = {
        "report": [asdict(each) for each in report],
        "verdict": asdict(objects["verdict"]),
        "preview": asdict(objects["preview"]),
        "status": asdict(cv.status()),
        "answers": np.nan_to_num(cv.history()["answer"]).tolist(),
        "guaranteed": cv.history()["guaranteed"].tolist(),
    }

    cv = ReusableHoldoutCV(3, ledger="weekly.db", name="closed")
    X_dev, y_dev = cv.seal(*work.table("array", 1001, seed=4))
    search = GridSearchCV(*work.TREES, cv=cv, scoring=GuessAndCheckScorer(cv)).fit(X_dev, y_dev)
    shown["closed"] = asdict(search.scoring.certify(search, final=True))
    objects["search-closed"] = search

    budget = PrivacyBudget(4.0, 1e-9, ledger="weekly.db", name="explored")
    PrivateMarginalsTransformer(budget=budget).fit(work.survey()[0])


def write(folder, release):
    os.chdir(folder)
    folder = tempfile.tempdir = os.getcwd()  # so that every stored path starts with it
    warnings.simplefilter("ignore")
    objects, shown = {}, {"versions": work.versions()}
    for part in (searches, questions, marginals, *[statements] * (release >= 2)):
        part(objects, shown)
    for name, value in objects.items():
        Path(f"{name}.pkl").write_bytes(work.relocated(pickle.dumps(value), folder, work.FOLDER))
    Path("shown.json").write_text(json.dumps(shown) + "\n")


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]))
