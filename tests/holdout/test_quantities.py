"""A statement is about a quantity that was fixed beforehand, and about the one that was asked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from skholdout import GuessAndCheckScorer
from skholdout.exceptions import InvalidParameterError
from tests.ledgers import splitter

N_ITEMS, N_HELD = 1000, 2000


@pytest.fixture
def study():
    """A tree that has memorised its rows, so that all slices of them score alike."""
    rng, n_rows = np.random.default_rng(0), 8000
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "item": rng.integers(N_ITEMS, size=n_rows)})
    cv = splitter(holdout_size=N_HELD)
    development = cv.seal(X, X["a"] + rng.normal(size=n_rows) > 0)
    return cv, DecisionTreeClassifier(random_state=0).fit(*development)


def distinct_share(model, X, y):
    return X["item"].nunique() / len(X)


def test_a_sensitivity_bounds_the_score_at_the_size_of_the_whole_holdout(study):
    cv, tree = study
    accuracy = GuessAndCheckScorer(cv)
    for _ in range(8):
        accuracy.ask(tree, guess=1.0)
    assert "reserve" in accuracy.certify(tree).method
    scorer = GuessAndCheckScorer(cv, distinct_share, sensitivity=1)
    truth = N_ITEMS * (1 - (1 - 1 / N_ITEMS) ** N_HELD) / N_HELD
    certificate = scorer.certify(tree, guess=truth)
    assert certificate.guaranteed
    assert "reserve" not in certificate.method
    assert certificate.low < truth < certificate.high
    assert not scorer.check(tree, at_least=truth + 0.01)

    whole, *slices = cv.report(tree, scorer, by=lambda X: X["a"] > 0)
    assert whole.guaranteed
    assert whole.low < truth < whole.high
    assert [each.guaranteed for each in slices] == [False, False]
    assert "size of a slice" in slices[0].reason


def test_a_stored_report_is_not_returned_for_other_slices(study, tmp_path):
    (cv, tree), path = study, str(tmp_path / "cut.txt")

    def is_above(X):
        with open(path) as file:
            return X["a"] > float(file.read())

    counts = []
    for cut in ("0", "0", "1.5"):
        (tmp_path / "cut.txt").write_text(cut)
        report = cv.report(tree, "accuracy", by=is_above)
        counts.append(cv.status().n_certificates)
    assert counts == [3, 3, 6]
    assert report[2].score > 0.8


def test_a_slice_of_rare_categories_must_name_them(study):
    cv, tree = study
    with pytest.raises(InvalidParameterError, match="depends on the other rows"):
        cv.report(tree, "accuracy", by=lambda X: X["item"].map(X["item"].value_counts()) < 5)
    assert cv.status().n_certificates == 0
