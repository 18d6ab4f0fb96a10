"""A server set up as a careful operator would. Here `server` and `api` are that one, with its admin key."""

import contextlib
import functools

import pytest
import trustme

from tests.conftest import log_shown_on_failure, start_workly
from tests.harness import Api, Endpoint
from tests.production.secrets import ADMIN_KEY, PREVIOUS_SECRET, PROXY_LOGIN


@pytest.fixture(scope="package")
def private_authority():
    return trustme.CA()


@pytest.fixture(scope="package")
def proxy():
    """Stands in for a proxy, through which only the host name `localhost` is reached."""
    with Endpoint(200) as listening:
        yield listening


@pytest.fixture(scope="package")
def guarded_servers(request, private_authority, proxy):
    with contextlib.ExitStack() as stack:
        settings = {
            "WORKLY_API_KEY": ADMIN_KEY,
            "WORKLY_SIGNING_SECRET_PREVIOUS": PREVIOUS_SECRET,
            "WORKLY_API_PROCESSES": 1,
            "WORKLY_MCP": "full",
            "WORKLY_LOG_LEVEL": "debug",
            "WORKLY_DENY_NETWORKS": "private",
            "WORKLY_ALLOW_NETWORKS": "127.0.0.1/32",
            "SSL_CERT_FILE": stack.enter_context(private_authority.cert_pem.tempfile()),
            "HTTP_PROXY": proxy.origin.replace("//", f"//{PROXY_LOGIN}@"),
            "NO_PROXY": "127.0.0.0/8,::ffff:0:0/96",
        }
        yield functools.cache(lambda mode: start_workly(request, stack, mode, **settings))


@pytest.fixture
def server(guarded_servers, mode):
    guarded = guarded_servers(mode)
    if not guarded.running:
        guarded.start()
    with log_shown_on_failure(guarded):
        yield guarded
    guarded.require_running()


@pytest.fixture
def api(server, endpoint):
    with Api(server.url, ADMIN_KEY) as client:
        yield client


@pytest.fixture
def with_role(api, exit_stack):
    """Make clients that have keys of their own: `with_role("enqueue", queues=["emails"])`."""

    def make(role, **limits):
        made = api.post("/v1/api-keys", {"name": role, "role": role, **limits}).expect(201)
        exit_stack.callback(api.delete, f"/v1/api-keys/{made['id']}")
        client = Api(api.url, made["key"])
        client.key, client.key_id = made["key"], made["id"]
        return client

    return make


@pytest.fixture
def webhook_channel(api, exit_stack):
    """Add an alert channel for the length of the test."""

    def add(target):
        channel = api.post("/v1/alert-channels", {"type": "webhook", "target": target}).expect(201)
        exit_stack.callback(api.delete, f"/v1/alert-channels/{channel['id']}")
        return channel

    return add
