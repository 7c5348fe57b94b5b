"""A pickle holds its features. Those of the first two releases are estimated anew, once."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from skholdout import PrivateMarginalsTransformer
from skholdout.marginals._inference import TableEstimator

# Each entry has a transformer, some rows and their features, all from the first release.
FIXTURE = Path(__file__).parent / "fixtures" / "first_features.pkl"
NAMES = ["pairs", "triples with a target", "pure", "long binary", "long column"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", NAMES)
def test_old_features_stay_near_and_do_not_move_once_pickled_again(name, monkeypatch):
    opened, rows, then = pickle.loads(FIXTURE.read_bytes())[name]
    now, stored = opened.transform(rows), pickle.dumps(opened)
    assert abs(now - then).mean() < 0.01
    monkeypatch.setattr(TableEstimator, "tables", lambda *_: pytest.fail("estimated again"))
    np.testing.assert_array_equal(pickle.loads(stored).transform(rows), now)


def test_a_new_fit_has_its_own_features():
    opened, rows, _ = pickle.loads(FIXTURE.read_bytes())["pairs"]
    opened.transform(rows)
    opened.fit(np.tile(rows, (300, 1)))
    new = PrivateMarginalsTransformer.from_summary(opened.summary_)
    np.testing.assert_array_equal(opened.transform(rows), new.transform(rows))
