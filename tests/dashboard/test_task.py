"""A task's page, and finding one from anywhere."""

from playwright.sync_api import expect

from tests.harness import LONG_BACKOFF, NO_BACKOFF, Reply, unique_name


def test_the_timeline_follows_a_task_to_its_end(api, tab, endpoint):
    flaky = endpoint(Reply(500, b"out of memory"), Reply(200, b'{"ok":true}', held=True))
    task = api.enqueue(api.create_queue(**LONG_BACKOFF), flaky.url, payload={"order": 42})
    steps = tab.visit(f"/tasks/{task['id']}").card("Attempts").get_by_role("listitem")
    expect(steps).to_contain_text(["Attempt 2 comes in", "HTTP 500 Internal Server Error"])
    expect(tab.state).to_have_text("Retrying")
    expect(tab.card("Request")).to_contain_text('"order": 42')

    tab.click("Retry now")
    expect(steps.first).to_have_text("Attempt 2 is in flight")
    flaky.release()
    expect(tab.state).to_have_text("Succeeded")
    expect(steps).to_contain_text(["HTTP 200", "Retried by hand", "HTTP 500"])
    expect(steps.get_by_text("out of memory")).to_be_visible()

    tab.click("Replay")
    expect(tab.dialog).to_contain_text("already succeeded")
    assert flaky.count() == 2
    tab.confirm("Send again")
    flaky.wait(3)
    expect(steps.filter(has_text="HTTP 200")).to_have_count(2)


def test_cancel_then_delete(api, tab, paused_queue, hook):
    task = api.enqueue(paused_queue, hook.url)
    tab.visit(f"/tasks/{task['id']}")
    expect(tab.card("Attempts")).to_contain_text("its queue is paused")

    tab.click("Cancel")
    tab.confirm("Cancel the task")
    expect(tab.state).to_have_text("Cancelled")
    tab.allow(404)
    tab.click("Delete")
    tab.confirm("Delete the task")
    tab.expect_at(f"/queues/{paused_queue}")
    tab.page.go_back()
    expect(tab.main.get_by_role("heading")).to_have_text("Not found")


def test_a_long_history_is_shown_in_parts(api, tab, endpoint):
    task = api.deliver(api.create_queue(max_attempts=22, **NO_BACKOFF), endpoint(500).url, until="failed")
    attempts = tab.visit(f"/tasks/{task['id']}").card("Attempts").locator("summary")
    expect(attempts).to_have_count(20)
    expect(attempts.first).to_contain_text("#22")
    tab.click("Show more")
    expect(attempts).to_have_count(22)


def test_only_a_response_that_was_cut_is_marked(api, tab, endpoint):
    wordy = endpoint(Reply(500, b"x" * 4097), Reply(200, b"x" * 4096))
    task = api.deliver(api.create_queue(**NO_BACKOFF), wordy.url)
    attempts = tab.visit(f"/tasks/{task['id']}").card("Attempts").locator("details")
    expect(attempts.filter(has_text="cut short").locator("summary")).to_contain_text(["HTTP 500"])
    expect(attempts.filter(has_not_text="cut short").locator("summary")).to_contain_text(["HTTP 200"])


def test_a_payload_is_shown_and_copied_as_it_was_written(api, tab, paused_queue, hook):
    payload = '{"2":12345678901234567890, "1":[1.0,{}],"payload":"\\u00e9,\\"}"}'
    body = f'{{"url":"{hook.url}","payload":{payload}}}'.encode()
    task = api.post(f"/v1/queues/{paused_queue}/tasks", body).expect(201)
    tab.visit(f"/tasks/{task['id']}")
    expect(tab.field("Body")).to_have_text(
        '{ "2": 12345678901234567890, "1": [ 1.0, {} ], "payload": "\\u00e9,\\"}" }'
    )
    assert tab.copy("Copy the body") == payload


def test_search_by_keyboard_alone(api, tab, paused_queue, hook):
    key = unique_name()
    keyed, other = (
        api.enqueue(paused_queue, hook.url, idempotency_key=key),
        api.enqueue(paused_queue, hook.url),
    )
    run = api.wait(api.trigger(api.create_schedule(hook.url)), state="succeeded")
    keyboard = tab.visit("/alerts").page.keyboard

    for text, label, path in [
        (key, keyed["id"], f"/tasks/{keyed['id']}"),
        (f"ERROR id={other['id'].lower()} failed", other["id"], f"/tasks/{other['id']}"),
        (run["id"], run["id"], f"/runs/{run['id']}"),
        (paused_queue[3:], paused_queue, f"/queues/{paused_queue}"),
    ]:
        keyboard.press("/")
        expect(tab.dialog.get_by_role("combobox")).to_be_focused()
        keyboard.insert_text(text)
        expect(tab.dialog.get_by_role("option", selected=True)).to_contain_text(label)
        keyboard.press("Enter")
        tab.expect_at(path)
        expect(tab.main.get_by_role("heading", level=1)).to_have_text(label)
