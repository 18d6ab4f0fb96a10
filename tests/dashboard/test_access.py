"""Signing in, API keys, alert channels, and what a read key is spared."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.tab import HOSTILE
from tests.harness import Api

KEY = "the-admin-key"
SECRET = "hunter2"
# All that a reader may press. None of it changes anything on the server.
HARMLESS = {
    "Created",
    "Previous",
    "Next",
    "Copy the id",
    "Copy the URL",
    "Copy the body",
    "Copy the response",
}


@pytest.fixture
def guarded(start_server):
    return start_server("serve", WORKLY_API_KEY=KEY).api


@pytest.mark.slow
def test_an_admin_signs_in_and_manages_keys_and_channels(guarded, endpoint, open_tab):
    tab = open_tab(guarded.url)
    tab.allow(401, 502)
    tab.visit("/keys").sign_in("wrong")
    expect(tab.main).to_contain_text("does not know this key")
    tab.sign_in(KEY)

    tab.click("New key")
    tab.field("Role").select_option("enqueue")
    tab.fill({"Name": HOSTILE, "Queues": " , "})
    tab.click("Create")
    expect(tab.dialog).to_contain_text("name a queue, or leave this blank")
    tab.fill({"Queues": "emails, sms"})
    tab.click("Create")
    made = tab.copy("Copy the key")
    tab.confirm("Done")
    assert Api(guarded.url, made).get("/v1/whoami").json() == {
        "name": HOSTILE,
        "role": "enqueue",
        "queues": ["emails", "sms"],
        "workspace": "default",
    }
    tab.page.reload()
    expect(tab.rows("Keys")).to_contain_text([HOSTILE])
    assert made not in tab.page.content()

    tab.click("Sign out")
    tab.sign_in(made)
    expect(tab.main).to_contain_text("can only enqueue")
    tab.sign_in(KEY)

    tab.click("Revoke")
    tab.confirm("Revoke the key")
    assert guarded.get("/v1/api-keys").json() == {"api_keys": []}

    receiver = endpoint(500, 200)
    tab.click("Alerts")
    tab.click("Add a channel")
    tab.field("Type").select_option("webhook")
    tab.fill({"URL": f"{receiver.url}?{HOSTILE}"})
    tab.confirm("Add")
    expect(tab.rows("Channels")).to_contain_text([HOSTILE])
    tab.click("Send a test")
    expect(tab.toasts.get_by_role("alert")).to_contain_text("500")
    tab.click("Send a test")
    expect(tab.toasts).to_contain_text("Sent a test alert")
    tab.click("Remove")
    tab.confirm("Remove the channel")
    expect(tab.card("Channels")).to_contain_text("No channels yet")

    tab.click("Sign out")
    tab.page.reload()
    expect(tab.field("API key")).to_be_visible()


@pytest.mark.slow
def test_a_read_key_sees_no_actions_and_no_secrets(guarded, endpoint, open_tab):
    url = f"{endpoint(404).url}?token={SECRET}"
    request = {"headers": {"X-Token": SECRET}, "on_complete": {"url": url, "headers": {"X-Token": SECRET}}}
    queue, group = (
        guarded.create_queue(standard_webhooks=True),
        guarded.create_group(on_complete={"url": url}),
    )
    task = guarded.deliver(queue, url, until="failed", group_id=group["id"], **request)
    guarded.enqueue(queue, url, lane="waiting", delay_seconds=600)
    schedule = guarded.create_schedule(url, **request)
    run = guarded.wait(guarded.trigger(schedule), state="failed")
    guarded.post("/v1/alert-channels", {"type": "webhook", "target": url}).expect(201)
    reader = guarded.post("/v1/api-keys", {"name": "on call", "role": "read"}).expect(201)

    tab = open_tab(guarded.url, private=True)
    tab.allow(401)
    # An admin was here first, and the reader's own reply is slow to come.
    tab.visit(f"/tasks/{task['id']}").sign_in(KEY)
    expect(tab.card("Request")).to_contain_text(SECRET)
    tab.click("Sign out")
    held = []
    tab.page.route(f"**/v1/tasks/{task['id']}", lambda route: held.append(route), times=1)
    with tab.page.expect_request(f"**/v1/tasks/{task['id']}"):
        tab.sign_in(reader["key"])
    assert SECRET not in tab.page.content()
    held.pop().continue_()
    expect(tab.page.get_by_role("banner")).to_contain_text("Read only")
    expect(tab.control("API keys")).to_have_count(0)
    for path, last_to_load in {
        "/": "HTTP 404",
        f"/queues/{queue}?state=failed": "[hidden]",
        f"/tasks/{task['id']}": "Gave up",
        "/schedules": "[hidden]",
        f"/schedules/{schedule}": "HTTP 404",
        f"/runs/{run['id']}": "Gave up",
        f"/groups/{group['id']}": task["id"],
        "/alerts": "[hidden]",
    }.items():
        expect(tab.go(path).main).to_contain_text(last_to_load)
        assert tab.buttons() <= HARMLESS | {"See the run", "See the task"}, path
        assert SECRET not in tab.page.content(), path
    for path in ("/keys", f"/queues/{queue}/settings", f"/schedules/{schedule}/edit", "/new-schedule"):
        expect(tab.go(path).main).to_contain_text("needs an admin key")

    tab.click("Overview")
    guarded.delete(f"/v1/api-keys/{reader['id']}").expect(204)
    guarded.pause(queue)
    expect(tab.main).to_contain_text("no longer accepts your key")
    assert queue not in tab.page.content()


@pytest.mark.slow
def test_an_operator_pauses_a_queue_and_is_offered_no_settings(guarded, open_tab):
    queue = guarded.create_queue()
    operator, app = (
        guarded.post("/v1/api-keys", {"name": "kim", "role": role}).expect(201)["key"]
        for role in ("operator", "app")
    )
    tab = open_tab(guarded.url)
    tab.allow(401)
    tab.visit(f"/queues/{queue}").sign_in(app)
    expect(tab.main).to_contain_text("for an application")
    tab.sign_in(operator)

    tab.click("Pause")

    expect(tab.main.get_by_role("button", name="Resume").first).to_be_visible()
    expect(tab.main).to_contain_text("paused, by kim. It takes")
    expect(tab.main.get_by_role("link", name="Settings")).to_have_count(0)
    expect(tab.main.get_by_role("button", name="Enqueue")).to_have_count(0)
