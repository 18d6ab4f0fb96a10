import pytest

from tests.broker.rig import EPOCH, Rig
from tests.harness import Redis
from workly.broker import connection
from workly.broker.broker import Broker
from workly.broker.connection import connect, embedded_client, redis_address


@pytest.fixture(scope="session")
def shared_redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["fakeredis", "redis"])
def backend(request):
    """To choose one: `@pytest.mark.parametrize("backend", ["redis"])`."""
    return request.param


@pytest.fixture
async def client(backend, request, monkeypatch):
    if backend == "redis":
        monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 60)  # The tests of timeouts have their own client.
        client = connect(redis_address(request.getfixturevalue("shared_redis").url))
    else:
        client = embedded_client()
    await client.flushall()
    yield client
    await client.aclose()


@pytest.fixture
async def broker(client):
    broker = Broker(client, "install", EPOCH)
    await broker.begin_epoch(0)
    await broker.open_epoch()
    return broker


@pytest.fixture
def rig(broker, monkeypatch):
    return Rig(broker, monkeypatch)
