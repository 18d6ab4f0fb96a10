import os

import pytest
import uvloop

from workly.server.settings import load

REQUIRED = {"WORKLY_DATABASE_URL": "postgres://db/workly", "WORKLY_SIGNING_SECRET": "s" * 32}


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
def settings_of(monkeypatch):
    """Load settings from these variables alone. `serve` also gets those it requires, unless they are None."""

    def load_from(mode="serve", flags=None, **variables):
        for name in [name for name in os.environ if name.startswith("WORKLY_")]:
            monkeypatch.delenv(name)
        for name, text in ((REQUIRED if mode == "serve" else {}) | variables).items():
            if text is not None:
                monkeypatch.setenv(name, text)
        return load(mode, flags or {})

    return load_from


@pytest.fixture
def refusal(start_server):
    """Start a server that should refuse to, and return the one line in which it says why."""

    def start(mode, *arguments, **variables):
        server = start_server(mode, *arguments, wait=False, **variables)
        assert server.wait_exit() == 1
        *earlier, last = server.log().splitlines()
        assert last.startswith("error: ")
        assert all("WARN" in line or "INFO" in line for line in earlier), earlier
        assert "hunter" not in server.log()
        return last

    return start
