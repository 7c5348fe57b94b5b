import gc
import os
from pathlib import Path

import pytest

SHARED_DATA = Path(os.environ.get("SKHOLDOUT_DATA", Path(__file__).parents[2] / "shared" / "data"))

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
