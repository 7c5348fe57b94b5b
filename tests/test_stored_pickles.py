"""Pickles of plain state keep opening. Running this file writes the fixture of a new format."""

import operator
import pickle
import pickletools
import warnings
from pathlib import Path

import numpy as np
import pytest

from skholdout import (
    Between,
    Bins,
    GuessAndCheckScorer,
    PrivateCategories,
    PrivateMarginalsClassifier,
    PrivateMarginalsTransformer,
    ReusableHoldoutCV,
    RowScore,
    StoredPredictions,
)
from tests.model_selection.studies import SIGNAL, Vote, table

FIXTURES = Path(__file__).parent / "fixtures"
X, y = table(2000)
PEOPLE = np.column_stack([X[:, 1], np.sign(X[:, 2])])
MODEL = Vote(SIGNAL).fit()


def objects():
    cv = ReusableHoldoutCV()
    cv.seal(X, y)
    scorer = GuessAndCheckScorer(cv)
    domain = {0: Bins([-9, -1, 0, 1, 9]), 1: PrivateCategories()}
    with warnings.catch_warnings(action="ignore"):
        private = PrivateMarginalsTransformer(domain=domain, target_domain=[0, 1], random_state=0)
        private.fit(PEOPLE, y)
        classifier = PrivateMarginalsClassifier(domain=domain, random_state=0).fit(PEOPLE, y)
    return {
        "trained": cv.train(MODEL),
        "logged": StoredPredictions(["yes", "no"], ids=[1, 2]),
        "row score": RowScore(operator.eq, score_range=(0, 1)),
        "classifier": classifier,
        "scorer": GuessAndCheckScorer(ReusableHoldoutCV(reserve=0.3), "f1", max_weight=3),
        "statements": [scorer.preview(MODEL), scorer.check(MODEL, at_least=0.6), *cv.report(MODEL)],
        "report": cv.report(MODEL, ["accuracy", "f1"], final=True),
        "transformer": private,
        "features": private.transform(PEOPLE[:20]).tolist(),
        "answer": private.summary_.query({0: Between(-1, 1)}),
    }


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("version", [2, 3])
def test_stored_objects_open_and_a_transformer_keeps_its_features(version):
    stored = pickle.loads((FIXTURES / f"pickles-v{version}.pkl").read_bytes())
    private, (preview, verdict, certificate) = stored["transformer"], stored["statements"]
    np.testing.assert_allclose(private.transform(PEOPLE[:20]), stored["features"], atol=1e-9)
    assert (
        stored["answer"].low
        < private.summary_.query({0: Between(-1, 1)}).value
        < stored["answer"].high
    )
    assert verdict.passed
    assert certificate.low < stored["report"][0].score < certificate.high
    assert "±" in str(preview)
    scorer = stored["scorer"]
    scorer.cv.seal(X, y)
    assert (scorer.certify(MODEL).metric, scorer.cv.reserve, scorer.max_weight) == ("f1", 0.3, 3)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_stored_models_and_scores_work():
    stored = pickle.loads((FIXTURES / "pickles-v3.pkl").read_bytes())
    np.testing.assert_array_equal(stored["trained"].predict(X), MODEL.predict(X))
    assert (stored["logged"].values, stored["logged"].ids) == (["yes", "no"], [1, 2])
    assert stored["row score"].score_range == (0, 1)
    assert stored["classifier"].score(PEOPLE, y) > 0.45


def test_a_pickle_names_no_module_that_may_move():
    texts = {
        text for _, text, _ in pickletools.genops(pickle.dumps(objects())) if isinstance(text, str)
    }
    assert {t for t in texts if t.startswith("skholdout.") and "._" in t} == {"skholdout._pickling"}


if __name__ == "__main__":
    (FIXTURES / "pickles-v3.pkl").write_bytes(pickle.dumps(objects()))
