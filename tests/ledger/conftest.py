import pytest

from skholdout.ledger import MemoryLedger, open_ledger
from tests.conftest import skip_unless_required
from tests.ledger.postgres_server import PostgresServer, find_binaries, private_schema


@pytest.fixture
def sqlite_address(tmp_path):
    return str(tmp_path / "study.db")


@pytest.fixture
def postgres_address(postgres_url):
    with private_schema(postgres_url) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def address(request):
    """The address of a durable ledger that does not exist yet."""
    return request.getfixturevalue(f"{request.param}_address")


@pytest.fixture
def durable_ledger(address):
    return open_ledger(address)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def ledger(request):
    if request.param == "memory":
        return MemoryLedger()
    return open_ledger(request.getfixturevalue(f"{request.param}_address"))


@pytest.fixture(scope="session")
def own_server():
    """A server that no other test process uses. Leave it running."""
    if find_binaries() is None:
        skip_unless_required("needs PostgreSQL's initdb and postgres programs")
    with PostgresServer() as server:
        yield server


@pytest.fixture
def own_address(own_server):
    with private_schema(own_server.url) as url:
        yield url
