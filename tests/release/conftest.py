import functools
import gc
import json
import pickle
import shutil
from pathlib import Path

import pytest

from tests.release import work

FIXTURES = Path(__file__).parent / "fixtures"


class Stored:
    """A fresh copy of what a release stored."""

    def __init__(self, source, folder):
        self.folder = shutil.copytree(source, folder / "stored")
        self.ledger = self.folder / "study.db"
        self.shown = json.loads((source / "shown.json").read_text())

    def load(self, name):
        pickled = (self.folder / f"{name}.pkl").read_bytes()
        return pickle.loads(work.relocated(pickled, work.FOLDER, str(self.folder)))


@pytest.fixture(scope="session", params=[1, 2], ids="release{}".format)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def written_here(run_release, tmp_path_factory):
    @functools.cache
    def written(release):
        folder = tmp_path_factory.mktemp("written")
        run_release("-m", "tests.release.write_fixtures", folder, str(release), release=release)
        return folder

    return written


@pytest.fixture
def committed(release, tmp_path):
    """The committed files, which may come from other versions of the dependencies."""
    gc.collect()  # a living copy of a splitter would lend this one its ledger
    return Stored(FIXTURES / str(release), tmp_path)


@pytest.fixture
def stored(release, written_here, tmp_path):
    """The committed files if they suit the installed dependencies, and else newly written ones."""
    gc.collect()
    source = FIXTURES / str(release)
    suits = json.loads((source / "shown.json").read_text())["versions"] == work.versions()
    return Stored(source if suits else written_here(release), tmp_path)
