import functools
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RELEASES = {1: "7a2bc9a", 2: "0216c49"}
SHARED_DATA = Path(os.environ.get("SKHOLDOUT_DATA", ROOT.parent / "shared" / "data"))

# The test processes already fill the cores, where the threads of BLAS and OpenMP would only spin.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


def pytest_collection_finish():
    """Spare every later garbage collection a walk through all the imported modules."""
    gc.freeze()


def skip_unless_required(reason):
    """CI provides everything, so there a missing resource is a failure."""
    if os.environ.get("SKHOLDOUT_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared_data():
    def path_of(name):
        if not (SHARED_DATA / name).exists():
            skip_unless_required(f"needs {name}: set SKHOLDOUT_DATA to the folder that holds it")
        return SHARED_DATA / name

    return path_of


@pytest.fixture(scope="session")
def postgres_url():
    url = os.environ.get("SKHOLDOUT_TEST_POSTGRES")
    if not url:
        skip_unless_required("needs a PostgreSQL server: set SKHOLDOUT_TEST_POSTGRES to its URL")
    return url


@pytest.fixture(scope="session")
def release_folder(tmp_path_factory):
    """Return a folder with the package, README and manual of the release with this number."""

    @functools.cache
    def unpacked(number):
        folder, commit = tmp_path_factory.mktemp(f"release-{number}"), RELEASES[number]
        archive = folder / "release.zip"
        command = ["git", "archive", "-o", archive, commit, "skholdout", "README.md", "docs"]
        found = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True)
        if not found or found.returncode:
            skip_unless_required(f"needs a git clone that has the commit {commit}")
        shutil.unpack_archive(archive, folder)
        return folder

    return unpacked


@pytest.fixture(scope="session")
def run_release(release_folder):
    """Run Python on a release's code, and return what it prints."""

    def run(*arguments, release=1):
        folder = release_folder(release)
        env = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
