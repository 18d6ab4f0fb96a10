"""A server of these tests' own, since they compare all that is in a workspace, `default` included."""

import contextlib
import functools

import pytest

from tests.access.tenant import ROOT_KEY, Tenant
from tests.conftest import log_shown_on_failure, start_workly


@pytest.fixture(scope="package")
def own_servers(request):
    settings = {"WORKLY_API_KEY": ROOT_KEY, "WORKLY_API_PROCESSES": 1, "WORKLY_MCP": "full"}
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda mode: start_workly(request, stack, mode, **settings))


@pytest.fixture
def server(own_servers, mode):
    with log_shown_on_failure(own_servers(mode)):
        yield own_servers(mode)


@pytest.fixture
def tenant(server, endpoint):
    """A new workspace, which is deleted while the test's endpoints are still listening."""
    with Tenant(server) as made:
        yield made
