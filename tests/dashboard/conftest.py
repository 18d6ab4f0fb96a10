import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.tab import PATIENCE_MS, Tab
from tests.harness import require


# Not for the whole session: while Playwright runs, its event loop keeps async tests from starting theirs.
@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=require("chromium"), args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture
def mode():
    """The page is the same in both modes, so only a few journeys ask for `serve` too."""
    return "dev"


@pytest.fixture
def open_tab(browser):
    """Opens a tab on a server: `open_tab(server.url, color_scheme="dark")`.

    The test fails if the tab logs an error that was not announced with `Tab.allow`.
    """
    tabs = []

    def open_on(url, **options):
        tabs.append(Tab(browser, url, **options))
        return tabs[-1]

    yield open_on
    errors = [error for tab in tabs for error in tab.close()]
    assert not errors


@pytest.fixture
def tab(api, open_tab):
    """A tab on the shared server. It closes before `api` deletes what it is showing."""
    return open_tab(api.url)
