import os
from pathlib import Path

import pytest

SHARED_DATA = Path(os.environ.get("SKHOLDOUT_DATA", Path(__file__).parents[2] / "shared" / "data"))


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
