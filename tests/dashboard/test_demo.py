import pytest
from playwright.sync_api import expect

from tests.harness import eventually


@pytest.mark.slow
def test_the_demo_is_lively_stays_at_home_and_leaves_nothing_behind(start_server, open_tab):
    server = start_server("dev", "--demo")
    api = server.api
    eventually(lambda: api.get("/v1/groups").json()["groups"], timeout=60)

    tab = open_tab(server.url).visit("/")
    for trouble in ("crm-sync paused itself", "nightly-backup failed its last run", "reports is paused"):
        expect(tab.card("Needs attention")).to_contain_text(trouble)
    tab.leave()

    seen = api.search(queue="emails", limit=1)
    eventually(lambda: api.search(queue="emails", limit=1)[0]["id"] != seen[0]["id"])
    requests = [*api.search(limit=200), *api.get("/v1/schedules").json()["schedules"]]
    assert all(f":{server.port}/_dev/echo" in request["url"] for request in requests)
    assert api.search(state="succeeded")

    assert server.stop() == 0
    assert "Traceback" not in server.log()
    assert not list(server.folder.rglob("*.sqlite3"))
