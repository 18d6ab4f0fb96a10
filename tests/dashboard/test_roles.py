"""Each role's key on `serve`: what it is offered, and an incident that lasts through a restart."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.scene import set_scene, show
from tests.harness import Reply

KEY = "the-root-key"
# These change nothing on the server.
LOOKING = ("Copy the ", "See ", "Previous", "Next", "Created", "Latest", "Go ", "Find by label", "Narrow")
# What each role is offered, besides all that the one before it is.
ACTIONS = {
    "read": set(),
    "operator": {
        *("Pause", "Replay", "Replay all", "Replay failed", "Retry", "Retry now", "Run now"),
        *("Cancel", "Cancel pending"),
    },
    "admin": {
        *("Enqueue", "New queue", "Settings", "Limits", "Secret", "Copy as curl", "Delete", "Close"),
        *("Every 5 minutes", "Hourly", "Daily", "Weekdays", "Monthly"),
        *("New schedule", "Edit", "Save", "Create", "Erase these", "Send a signal"),
        *("Send a test event", "Show the secret", "Rotate the secret", "Disable", "Enable"),
        *("Add a channel", "Send a test", "Remove", "New key", "Revoke"),
    },
    "root": {"New workspace", "Quotas", "Open"},
}
FOR_ADMINS = ("/settings", "/edit", "/new-schedule", "/keys", "/audit")


def key_for(api, role):
    if role == "root":
        return KEY
    return api.post("/v1/api-keys", {"name": f"the {role}", "role": role}).expect(201)["key"]


@pytest.mark.slow
def test_each_role_is_offered_what_it_may_do_and_asks_for_nothing_else(start_server, endpoint, open_tab):
    api = start_server("serve", WORKLY_API_KEY=KEY).api
    views = set_scene(api, endpoint)
    tab = open_tab(api.url, private=True)
    tab.allow(401)  # A 403 would fail the test.
    tab.visit("/")
    expected = set()

    for role, added in ACTIONS.items():
        tab.sign_in(key_for(api, role))
        expect(tab.control("Sign out")).to_be_visible()
        offered = set()
        for path, text in views.items():
            if path == "/workspaces" and role != "root":
                text = "needs the root key"
            elif path.endswith(FOR_ADMINS) and role in ("read", "operator"):
                text = "needs an admin key"
            show(tab, path, text)
            offered |= tab.buttons()
        expected |= added
        assert {name for name in offered if not name.startswith(LOOKING)} == expected, role
        tab.click("Sign out")


@pytest.mark.slow
def test_an_incident_is_handed_from_role_to_role_through_restarts(start_server, endpoint, open_tab):
    server = start_server("serve", WORKLY_API_KEY=KEY)
    api, app = server.api, endpoint(Reply(503, b"database is down"), 200)
    api.put("/v1/queues/orders", {"max_attempts": 1}).expect(201)
    api.put("/v1/targets/shop", {"url": app.url}).expect(201)
    task = api.deliver("orders", None, "failed", target="shop")
    keys = {role: key_for(api, role) for role in ("read", "operator", "admin")}
    tab = open_tab(api.url, private=True)
    tab.allow(401, 503, "net")
    banner = tab.page.get_by_role("banner")

    tab.visit("/").sign_in(keys["read"])
    tab.click("orders", tab.card("Queues"))
    expect(tab.rows("Failures by cause")).to_contain_text(["database is down"])
    tab.click("Sign out")

    # The operator confirms while the server is away, and again once it is back with an empty Redis.
    tab.sign_in(keys["operator"])
    tab.click("Replay", tab.rows("Failures by cause"))
    expect(tab.control("Replay 1 task")).to_be_enabled()
    server.kill()
    tab.click("Replay 1 task")
    expect(tab.dialog).to_contain_text("did not answer")
    server.redis.call("FLUSHALL")
    server.start()
    tab.confirm("Replay 1 task")
    api.wait(task, state="succeeded")
    expect(tab.tile("Failed")).to_have_text("0")
    expect(banner).to_contain_text("Live")
    tab.click("Sign out")

    # The admin opens a page while the server is away, and it fills by itself.
    tab.sign_in(keys["admin"])
    expect(banner).to_contain_text("Live")
    server.stop()
    tab.click("Audit log")
    expect(banner).to_contain_text("Offline")
    server.start()
    expect(tab.rows("Entries").filter(has_text="retry_matching")).to_contain_text(["the operator"])
    tab.go("/targets/shop").click("Send a test event")
    expect(tab.field("Queue")).to_have_value("orders")
    tab.confirm("Send")
    expect(tab.rows("Deliveries")).to_contain_text(["workly.test", task["id"]])
    assert app.wait(3)[-1].json() == {"type": "workly.test"}
    assert app.count() == 3
