import os
import socket
import ssl

import pytest
import trustme
import uvloop

from tests.delivery.peers import Peer, until
from tests.harness.logs import errors_logged
from workly.delivery.client import Client
from workly.delivery.guard import Guard


def pytest_asyncio_loop_factories():
    """The server's loop, whose transports differ from asyncio's in the corners tested here."""
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    authority = trustme.CA()
    authority.path = str(tmp_path_factory.mktemp("authority") / "ca.pem")
    authority.cert_pem.write_to_path(authority.path)
    return authority


@pytest.fixture
def certified(authority):
    """Makes a server's TLS context: `certified("127.0.0.1")`."""

    def context_for(*names, issuer=authority, **validity):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        issuer.issue_cert(*names, **validity).configure_cert(context)
        return context

    return context_for


@pytest.fixture(autouse=True)
def environment(monkeypatch, authority):
    """No proxy, and the test authority in place of the system's bundle."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)


class Names(dict):
    """Stands in for DNS, so that no query leaves the machine. The system still reads numeric hosts."""

    def __init__(self):
        super().__init__(localhost=["127.0.0.1"])
        self.asked = []
        self._system = socket.getaddrinfo

    def getaddrinfo(self, host, port, family=0, type=0, proto=0, flags=0):
        name = host.decode() if isinstance(host, bytes) else host
        self.asked.append(name)
        return [
            record
            for address in self.get(name, [name])
            for record in self._system(address, port, family, type, proto, flags | socket.AI_NUMERICHOST)
        ]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    names = Names()
    monkeypatch.setattr(socket, "getaddrinfo", names.getaddrinfo)
    return names


@pytest.fixture(autouse=True)
def no_errors_logged(caplog):
    """A fault inside a callback fails nothing: the loop only logs it."""
    yield
    assert not errors_logged(caplog)


@pytest.fixture
async def serve():
    """Starts peers: `await serve(response("500 Oops"), OK)`."""
    peers = []

    async def start(*replies, tls=None, host="127.0.0.1", port=0, reads_bodies=True):
        peers.append(await Peer(replies, tls, reads_bodies).start(host, port))
        return peers[-1]

    yield start
    for peer in peers:
        await peer.close()


@pytest.fixture(params=["http", "https"])
def tls(request, certified):
    """Runs a test both without TLS and with it."""
    return certified("127.0.0.1") if request.param == "https" else None


@pytest.fixture
def refusing_endpoint():
    """A port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class Caller(Client):
    """The client, with defaults for what a test does not care about."""

    async def call(self, url, method="POST", headers="", body=b"", timeout_ms=8000):
        return await self.fetch(method, url, headers, body, timeout_ms)

    def run_out_of_time(self):
        """A short timeout could pass, on a busy machine, before the test has got as far as it needs."""
        for exchange in self._deadlines.unfinished():
            exchange._end_in(0)

    async def until_rested(self):
        await until(lambda: not any(self._pool._resting))


@pytest.fixture
async def make_client(monkeypatch):
    """Makes clients. Other keywords are environment variables."""
    clients = []

    def make(deny="", allow="", max_connections=100, external_allow="", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        clients.append(Caller(Guard.parse(deny, allow, external_allow), max_connections=max_connections))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
async def client(make_client):
    return make_client()
