"""Accounts that the first release opened continue, on the rows that it held out."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from skholdout.exceptions import HoldoutMisuseError
from tests.model_selection.sealing.tables import seal

pytestmark = pytest.mark.slow

TABLE = """
import numpy as np, pandas as pd
def table(seed, n_rows=1200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a", "b"])
    X["when"] = pd.to_datetime(rng.integers(10**9, size=1500), unit="s")
    X["town"], X["flag"] = rng.choice(["north", "south", None], 1500), X["a"] > 1
    return X[:n_rows], np.exp(X["a"] + rng.normal(size=1500))[:n_rows]
WAYS = {
    "drawn": {},
    "ids": {"ids": np.arange(1200) * 7},
    "ordered": {"shuffle": False},
    "groups": {"groups": np.arange(1200) // 3 % 350},
}
"""
SCRIPT = """
import json, sys
from skholdout import ReusableHoldoutCV
seen = {}
for seed, (name, way) in enumerate(WAYS.items()):
    cv = ReusableHoldoutCV(ledger=sys.argv[1], name=name, shuffle=way.pop("shuffle", True))
    seen[name] = cv.seal(*table(seed), **way)[0].index.tolist()
print(json.dumps(seen))
"""
SHARED = {}
exec(TABLE, SHARED)
WAYS = SHARED["WAYS"]


def table(name, *n_rows):
    return SHARED["table"](list(WAYS).index(name), *n_rows)


@pytest.fixture(scope="module")
def written(run_release, tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "study.db"
    return path, json.loads(run_release("-c", TABLE + SCRIPT, path))


@pytest.fixture
def seen(written, ledger):
    shutil.copy(written[0], ledger)
    return {name: set(rows) for name, rows in written[1].items()}


@pytest.mark.parametrize("name", WAYS)
@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X, y),
        lambda X, y: (X[["b"]] ** 2, y),
        lambda X, y: (X, np.log(y)),
        lambda X, y: (X, y.where(y.index % 3 > 0, np.nextafter(y, 0))),
    ],
    ids=["none", "columns", "target", "last bit"],
)
def test_everyday_changes_continue(ledger, seen, name, change):
    if name == "ids":  # its identity knows rows only with their labels
        seal(ledger, *table(name), name=name, **WAYS[name])
    sealed = seal(ledger, *change(*table(name)), name=name, **WAYS[name])
    assert (sealed.seen, sealed.reasons) == (seen[name], ())
    assert 0.4 < len(sealed.reserve) / len(sealed.held) < 0.6
    assert seal(ledger, *table(name), name="new", **WAYS[name]).account == sealed.account


@pytest.mark.parametrize("name", ["drawn", "ordered"])
def test_rows_may_have_been_appended(ledger, seen, name):
    sealed = seal(ledger, *table(name, 1500), name=name, **WAYS[name])
    assert seen[name] < sealed.seen
    assert seal(ledger, *table(name, 1500), name=name, **WAYS[name]).held == sealed.held


@pytest.mark.parametrize(
    "change", [lambda X: X, lambda X: X.assign(new=1.0), lambda X: X[::-1].assign(new=1.0)]
)
def test_another_holdout_is_refused_and_a_new_name_does_not_help(ledger, seen, change):
    X, y = table("drawn")
    X = change(X[1:])
    with pytest.raises(HoldoutMisuseError, match="another holdout"):
        seal(ledger, X, y[X.index], name="drawn")
    assert "'drawn'" in seal(ledger, X, y[X.index], name="new").reasons[0]


def test_another_seed_is_refused_and_other_columns_do_not_hide_it(ledger, seen):
    X, y = table("drawn")
    with pytest.raises(HoldoutMisuseError, match="random_state"):
        seal(ledger, X, y, name="drawn", random_state=1)
    assert seal(ledger, pd.DataFrame({"new": X["b"] ** 2}), y, name="new", random_state=1).reasons


def test_ids_continue_in_another_order_and_with_other_labels(ledger, seen):
    (X, y), ids = table("ids"), WAYS["ids"]["ids"]
    assert seal(ledger, X[::-1][["a"]], y[::-1], name="ids", ids=ids[::-1]).seen == seen["ids"]
    assert seal(ledger, X, np.log(y), name="ids", ids=ids).seen == seen["ids"]


def test_respelt_ids_are_named_as_the_cause(ledger, seen):
    with pytest.raises(HoldoutMisuseError, match="leading zeros"):
        seal(ledger, *table("ids"), name="ids", ids=[f"{7 * n:04}" for n in range(1200)])
