"""A ledger of every released format opens whole, and its accounts go on."""

import json
import shutil

import pytest

from skholdout import GuessAndCheckScorer, ReusableHoldoutCV
from skholdout.exceptions import HoldoutHaltedError
from skholdout.ledger import open_ledger
from skholdout.ledger._schema import MIGRATIONS
from tests.ledger.postgres_server import run_sql
from tests.ledger.searching import Stump, table
from tests.ledger.study import FIXTURES, HOLDOUTS, Study


def assert_holds(shown, saved):
    """Later versions may show more fields, but no fewer and no other values."""
    assert {name: shown[name] for name in saved} == pytest.approx(saved)


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_saved_ledger_opens_whole_and_continues(address, version):
    stem = FIXTURES / f"ledger-v{version}"
    if address.startswith("postgres"):
        run_sql(address, stem.with_suffix(".sql").read_text())
        saved = json.loads(stem.with_suffix(".json").read_text())["postgres"]
    else:
        shutil.copyfile(stem.with_suffix(".db"), address)
        saved = json.loads(stem.with_suffix(".json").read_text())["sqlite"]

    study = Study(address)
    assert [f"{a.kind}/{a.name}" for a in open_ledger(address).accounts()][:5] == list(saved)
    for label, shown in study.shown().items():
        assert_holds(shown["status"], saved[label]["status"])
        for row, saved_row in zip(shown["history"], saved[label]["history"], strict=True):
            assert_holds(row, saved_row)

    for name in HOLDOUTS:
        study.score(name, tolerance=0.001)
    study.ask()
    study.release(1.0, 1e-9)
    continued = study.shown()
    assert continued.pop("privacy/questions")["status"] == {"spent": 2.5, "remaining": 0.5}
    for label, shown in continued.items():
        assert shown["status"]["n_wrong"] == saved[label]["status"]["n_wrong"] + 1
        assert shown["status"]["bits"] > saved[label]["status"]["bits"]
    if version > 1:
        closed = ReusableHoldoutCV(3, shuffle=False, ledger=address, name="closed")
        model = Stump(0.5).fit(*closed.seal(*table(600, 4)))
        with pytest.raises(HoldoutHaltedError, match="closed"):
            GuessAndCheckScorer(closed).certify(model)


def fields_of(record):
    for name, value in record.items():
        yield name
        # These are keyed by the user's data.
        if isinstance(value, dict) and name not in ("shifts",):
            yield from fields_of(value)


def stored_fields(path):
    ledger = open_ledger(path)
    return {
        (account.kind, field)
        for account in ledger.accounts()
        for record in (account.identity, account.state, *ledger.entries(account.uid))
        for field in fields_of(record)
    }


def test_the_fixture_and_the_format_page_have_every_field_that_is_stored(tmp_path, pytestconfig):
    Study(tmp_path / "new.db").run()
    fields = stored_fields(tmp_path / "new.db")
    assert fields == stored_fields(
        shutil.copy(FIXTURES / f"ledger-v{len(MIGRATIONS)}.db", tmp_path)
    )
    page = (pytestconfig.rootpath / "docs" / "formats" / "ledger.md").read_text()
    assert {field for _, field in fields if f"`{field}`" not in page} == set()
