"""Forms: what they say when refused, and what they keep from being lost or leaked."""

import json

import pytest
from playwright.sync_api import expect


def test_a_refusal_is_said_in_plain_words_at_its_field(api, tab, paused_queue, hook):
    tab.allow(400)

    def expect_refused(values, button, label, message):
        tab.fill(values)
        tab.click(button)
        expect(tab.page.get_by_role("alert")).to_have_text(message)
        expect(tab.page.locator(".field", has=tab.field(label))).to_contain_text(message)
        expect(tab.field(label)).to_be_focused()
        expect(tab.field(label)).to_be_in_viewport()

    tab.visit(f"/queues/{paused_queue}").click("Enqueue")
    twice = "Headers: x-tag is given twice. Put its values on one line, with commas between them."
    expect_refused({"URL": hook.url, "Headers": "X-Tag: a\nx-tag: b"}, "Enqueue", "Headers", twice)
    tab.dialog.get_by_text("More options").click()
    tab.fill({"Headers": "", "Delay (seconds)": -1})
    tab.dialog.get_by_text("More options").click()
    expect_refused({}, "Enqueue", "Delay (seconds)", "Delay (seconds) must be at least 0.")
    assert api.search(queue=paused_queue) == []

    tab.visit(f"/queues/{paused_queue}/settings")
    label = "Lane auto-pause after"
    expect_refused({label: 0}, "Save", label, f"{label} must be at least 1.")
    tab.fill({label: ""})
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    shortest, longest = "Shortest backoff (seconds)", "Longest backoff (seconds)"
    expect_refused({shortest: 9, longest: 2}, "Save", longest, f"{longest}: 2 is less than {shortest} (9).")


def test_leaving_a_half_filled_form_asks_first(tab, queue, hook):
    question, settings = tab.page.get_by_role("alertdialog"), f"/queues/{queue}/settings"
    tab.visit(f"/queues/{queue}").click("Enqueue")
    tab.fill({"URL": hook.url})
    for _ in range(2):  # A browser lets a page refuse only the first Escape.
        tab.page.keyboard.press("Escape")
        expect(question).to_be_visible()
        tab.page.keyboard.press("Escape")
        expect(question).to_have_count(0)
    expect(tab.field("URL")).to_have_value(hook.url)
    tab.click("Go back")
    tab.click("Discard")
    expect(tab.dialog).to_have_count(0)

    tab.click("Settings")
    tab.fill({"Concurrency": 7})
    for leave in (lambda: tab.click("Schedules"), tab.page.go_back):
        leave()
        tab.click("Keep editing")
        tab.expect_at(settings)
        expect(tab.field("Concurrency")).to_have_value("7")
    tab.page.go_back()
    tab.click("Discard")
    tab.expect_at(f"/queues/{queue}")

    tab.click("Settings")
    tab.click("Go back")  # Nothing was typed, so nothing is asked.
    tab.click("Settings")
    tab.fill({"Concurrency": 7})
    with tab.page.expect_event("dialog") as asked:
        tab.page.reload()
    assert asked.value.type == "beforeunload"


def test_saving_a_schedule_does_not_undo_what_someone_else_did(api, tab, hook):
    name = api.create_schedule(hook.url)
    path, alert = f"/v1/schedules/{name}", tab.main.get_by_role("alert")
    tab.allow(404)
    tab.visit(f"/schedules/{name}/edit").fill({"Most attempts": 7})
    api.put(path, {"url": hook.url, "cron": "@yearly", "timeout_seconds": 11}).expect(200)
    tab.click("Save")
    expect(alert).to_contain_text("someone else has changed Cron expression and Timeout (seconds)")
    expect(tab.field("Timeout (seconds)")).to_have_value("11")
    assert api.schedule(name)["max_attempts"] == 3
    tab.click("Save")
    tab.expect_at(f"/schedules/{name}")
    saved = api.schedule(name)
    assert (saved["cron"], saved["timeout_seconds"], saved["max_attempts"]) == ("@yearly", 11, 7)

    tab.click("Edit")
    tab.fill({"Most attempts": 8})
    api.delete(path).expect(204)
    tab.click("Save")
    expect(alert).to_contain_text("someone else has deleted this")
    assert api.get(path).status == 404


def test_saving_settings_or_limits_warns_of_another_change_to_them(api, tab, queue):
    tab.visit(f"/queues/{queue}/settings").fill({"Concurrency": 7})
    api.patch(f"/v1/queues/{queue}", {"max_concurrency": 9}).expect(200)
    tab.click("Save")
    expect(tab.main.get_by_role("alert")).to_contain_text("replaces their Concurrency (9) with yours")
    expect(tab.field("Concurrency")).to_have_value("7")
    assert api.queue(queue)["max_concurrency"] == 9
    tab.click("Save")
    tab.expect_at(f"/queues/{queue}")
    assert api.queue(queue)["max_concurrency"] == 7

    lane = f"/v1/queues/{queue}/lanes/a"
    api.put(lane, {"max_concurrency": 1}).expect(200)
    tab.go(f"/queues/{queue}?lane=a").click("Limits")
    tab.fill({"Rate per second": 5})
    api.put(lane, {"max_concurrency": 2}).expect(200)
    tab.click("Save")
    expect(tab.dialog).to_contain_text("someone else has changed Concurrency")
    tab.confirm("Save")
    saved = api.get(lane).json()
    assert (saved["max_concurrency"], saved["rate_per_second"]) == (2, 5)


def test_saved_headers_go_to_another_host_only_if_confirmed(api, tab, hook, endpoint):
    secret, elsewhere = {"Authorization": "Bearer secret"}, endpoint(200)
    name = api.create_schedule(hook.url, headers=secret, on_complete={"url": hook.url, "headers": secret})
    consent = tab.page.get_by_label(f"Send these headers to {elsewhere.origin}")
    tab.visit(f"/schedules/{name}/edit")
    expect(tab.field("Callback headers")).to_have_value("Authorization: Bearer secret")

    tab.fill({"URL": f"{hook.url}/same-host", "Callback URL": elsewhere.url})
    tab.click("Save")
    expect(tab.main.get_by_role("alert")).to_contain_text(
        f"Callback headers: these were saved for {hook.origin}"
    )
    assert api.schedule(name)["on_complete"]["url"] == hook.url

    tab.fill({"Callback headers": "", "URL": elsewhere.url})
    tab.click("Save")
    expect(tab.field("Headers")).to_have_attribute("aria-invalid", "true")
    consent.check()
    tab.click("Save")
    tab.expect_at(f"/schedules/{name}")
    saved = api.schedule(name)
    assert (saved["headers"], saved["on_complete"]) == (secret, {"url": elsewhere.url})


@pytest.mark.slow
def test_a_form_and_a_search_opened_during_a_restart_recover(start_server, open_tab):
    server = start_server("dev")
    queue = server.api.create_queue(max_concurrency=7)
    tab = open_tab(server.url).visit(f"/queues/{queue}")
    expect(tab.control("Settings")).to_be_visible()
    tab.allow("net")
    server.kill()

    tab.click("Settings")
    expect(tab.main).to_contain_text("The server did not answer")
    tab.click("Search")
    tab.dialog.get_by_role("combobox").fill(queue)
    expect(tab.dialog.get_by_role("alert")).to_contain_text("The server did not answer")
    expect(tab.dialog.get_by_role("option")).to_have_count(0)

    server.start()
    expect(tab.dialog.get_by_role("option").first).to_have_text(f"{queue}Queue")
    tab.page.keyboard.press("Escape")
    expect(tab.field("Concurrency")).to_have_value("7")


def test_an_edit_keeps_the_mixed_line_endings_around_it(api, tab, hook):
    body = "--b\r\n\r\none\ntwo\r\n--b--\r\n"
    name = api.create_schedule(hook.url, body=body, content_type="multipart/mixed; boundary=b")
    tab.visit(f"/schedules/{name}/edit").fill({"Body": body.replace("two", "three").replace("\r", "")})
    tab.click("Save")
    tab.expect_at(f"/schedules/{name}")
    assert api.schedule(name)["body"] == body.replace("two", "three")


@pytest.mark.parametrize(
    "fields",
    [{"payload": [{"a": "b"}] * 95_000}, {"body": "é" * 40_000}, {"headers": {"X-A": "1", "x-a": "2"}}],
    ids=["many quotes", "long text", "names that differ in case"],
)
def test_what_the_api_took_can_be_saved_again(api, tab, hook, fields):
    name = api.create_schedule(hook.url)
    path, settings = f"/v1/schedules/{name}", {"url": hook.url, "cron": "@yearly", **fields}
    api.put(path, json.dumps(settings, separators=(",", ":")).encode()).expect(200)
    before = api.schedule(name)
    tab.visit(f"/schedules/{name}/edit").fill({"Most attempts": 7})
    tab.click("Save")
    tab.expect_at(f"/schedules/{name}")
    after = api.schedule(name)
    assert after == before | {"max_attempts": 7, "updated_at": after["updated_at"]}


def test_another_kind_of_request_is_not_merged(api, tab, hook):
    name = api.create_schedule(hook.url, body="old")
    tab.visit(f"/schedules/{name}/edit").fill({"Body": "ping"})
    api.put(f"/v1/schedules/{name}", {"url": hook.url, "cron": "@yearly", "body_base64": "/wD+"}).expect(200)
    for _ in range(2):
        with tab.page.expect_response(f"**/v1/schedules/{name}"):
            tab.click("Save")
        expect(tab.main.get_by_role("alert")).to_contain_text("changed the kind of request")
    assert api.schedule(name)["body_base64"] == "/wD+"


def test_a_long_text_is_still_sent_as_text(api, tab, hook):
    name = api.create_schedule(hook.url)
    tab.visit(f"/schedules/{name}/edit").fill({"Body": "é" * 40_000})
    tab.click("Save")
    tab.expect_at(f"/schedules/{name}")
    saved = api.schedule(name)
    assert (saved["body"], saved["headers"]) == ("é" * 40_000, {"Content-Type": "text/plain; charset=utf-8"})
