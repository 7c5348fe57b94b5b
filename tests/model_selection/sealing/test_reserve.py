"""Which rows form the reserve, and that they stay in it."""

import numpy as np
import pytest

from skholdout import ReusableHoldoutCV
from skholdout._holdout._account import Part
from skholdout.exceptions import HoldoutMisuseError, InvalidParameterError
from tests.model_selection.sealing.tables import measured, seal

X, y = measured(2000)


def n_reserved(sealed):
    return sealed.cv._shared.seal.contents().holdout.n_rows[Part.RESERVE]


@pytest.mark.parametrize(
    ("n_rows", "options", "expected"),
    [
        (1000, {}, 100),
        (990, {}, 0),
        (990, {"reserve": 0.5}, 99),
        (2000, {"reserve": 0.25}, 100),
        (2000, {"reserve": 0}, 0),
        (2000, {"groups": np.arange(2000) // 2}, 200),
        (2000, {"groups": np.arange(2000) // 4}, 0),
    ],
)
def test_its_size(n_rows, options, expected):
    assert n_reserved(seal(None, X[:n_rows], y[:n_rows], **options)) == expected


@pytest.mark.parametrize("way", [{}, {"ids": X.index}, {"shuffle": False}])
def test_it_does_not_depend_on_what_the_rows_hold(way):
    X_other, y_other = (part.set_axis(X.index) for part in measured(2000, seed=1))
    assert seal(None, X, y, **way).reserve == seal(None, X_other, y_other, **way).reserve


def test_it_is_spread_over_the_table_or_else_the_latest_rows():
    assert 0.4 < np.mean(np.array(list(seal(None, X, y).reserve)) < 1000) < 0.6
    assert seal(None, X, y, shuffle=False).reserve == set(range(1800, 2000))


@pytest.mark.parametrize("way", ["groups", "ids", "ordered"])
def test_it_holds_whole_groups(way):
    groups = np.arange(2000) // 7
    options = {"ids" if way == "ids" else "groups": groups, "shuffle": way != "ordered"}
    sealed = seal(None, X, y, reserve=0.5, **options)
    assert set(groups[list(sealed.reserve)]).isdisjoint(groups[list(sealed.checked)])


def test_it_follows_the_ids_as_rows_move_and_arrive(ledger):
    first = seal(ledger, X[:1500], y[:1500], ids=X.index[:1500])
    second = seal(ledger, X[::-1], y[::-1], ids=X.index[::-1])
    assert first.reserve < second.reserve
    assert first.checked < second.checked


def test_the_seed_of_the_folds_does_not_move_it(ledger):
    holdout = measured(400, seed=1)
    first = seal(ledger, X, y, holdout=holdout)
    assert seal(ledger, X, y, holdout=holdout, random_state=5).reserve == first.reserve


def test_it_is_given_up_rather_than_take_in_checked_rows(ledger):
    X_test, y_test = measured(400, seed=1)
    seal(ledger, X, y, holdout=(X_test, y_test))
    grouped = seal(ledger, X, y, groups=X.index // 2, holdout=(X_test, y_test, X_test.index // 2))
    assert n_reserved(grouped) == 0


def test_its_share_is_fixed_when_the_account_is_opened(ledger):
    first = seal(ledger, X, y, reserve=0.25)
    assert seal(ledger, X, y).reserve == seal(ledger, X, y, reserve=0).reserve == first.reserve
    with pytest.raises(HoldoutMisuseError, match=r"opened with reserve=0\.25"):
        seal(ledger, X, y, reserve=0.5)
    small = measured(2000, seed=1)
    seal(ledger, small[0][:500], small[1][:500], name="small")
    assert n_reserved(seal(ledger, *small, name="small")) == 0


@pytest.mark.parametrize("reserve", [1, -0.1, "half", None, True, float("nan")])
def test_a_bad_share_is_refused(reserve):
    with pytest.raises(InvalidParameterError, match="reserve"):
        ReusableHoldoutCV(reserve=reserve)
