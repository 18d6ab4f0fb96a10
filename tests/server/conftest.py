import os

import pytest

from workly.server.settings import load

REQUIRED = {"WORKLY_DATABASE_URL": "postgres://db/workly", "WORKLY_SIGNING_SECRET": "s" * 32}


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
