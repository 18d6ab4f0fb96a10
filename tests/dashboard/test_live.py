"""Live updates: what they must not disturb, what they cost, and what happens when they stop."""

import pytest
from playwright.sync_api import expect


def test_an_update_keeps_scroll_focus_and_typed_text(api, tab, paused_queue, hook):
    api.enqueue_batch(paused_queue, [{"url": hook.url}] * 30)
    expect(tab.visit(f"/queues/{paused_queue}").rows("Tasks")).to_have_count(25)
    tab.wait_until_loaded()
    field = tab.field("Idempotency key")
    field.press_sequentially("half typed")
    field.press("ArrowLeft")
    tab.page.evaluate("scrollTo(0, 400)")

    newest = api.enqueue(paused_queue, hook.url)

    expect(tab.tile("Due")).to_have_text("31")
    expect(tab.rows("Tasks").first).to_contain_text(newest["id"])
    assert tab.page.evaluate("scrollY") == 400
    tab.page.keyboard.type("!")
    expect(field).to_have_value("half type!d")


def test_rows_hold_still_under_the_keyboard(api, tab, paused_queue, hook):
    first = api.enqueue(paused_queue, hook.url)
    rows = tab.visit(f"/queues/{paused_queue}").rows("Tasks")
    expect(rows).to_have_count(1)
    tab.field("Order").press("Tab")
    expect(tab.control(first["id"])).to_be_focused()

    api.enqueue(paused_queue, hook.url)
    expect(tab.tile("Due")).to_have_text("2")
    expect(tab.card("Tasks")).to_contain_text("held still")
    expect(rows).to_have_count(1)

    tab.page.keyboard.press("Shift+Tab")
    expect(rows).to_have_count(2)


@pytest.mark.slow
def test_an_open_tab_asks_little_and_says_when_the_connection_is_lost(start_server, hook, open_tab):
    server = start_server("dev")
    queue = server.api.create_queue(paused=True)
    tab = open_tab(server.url, private=True)
    clock, banner = tab.page.clock, tab.page.get_by_role("banner")
    clock.install()
    requests = tab.visit("/").record_requests()
    expect(banner).to_contain_text("Live")

    def lists_asked_for_in(seconds):
        before = len(requests)
        for _ in range(seconds):
            clock.run_for(1000)
        return requests[before:].count(f"{server.url}/v1/queues")

    lists_asked_for_in(5)  # The stream's opening counts as a change.
    assert lists_asked_for_in(20) <= 2

    tab.allow("net")
    server.kill()
    expect(tab.page.get_by_role("alert")).to_contain_text("connection was lost")
    expect(banner).to_contain_text("Offline")
    expect(tab.rows("Queues")).to_contain_text([queue])

    server.start().api.enqueue(queue, hook.url)
    expect(tab.tile("Due")).to_have_text("1")
    expect(banner).to_contain_text("Live")
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_a_hidden_tab_rests_and_catches_up(api, open_tab, paused_queue, hook):
    tab = open_tab(api.url, private=True)

    def set_hidden(hidden):
        tab.page.evaluate(
            """hidden => {
                Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    tab.page.clock.install()
    expect(tab.visit(f"/queues/{paused_queue}").page.get_by_role("banner")).to_contain_text("Live")
    with tab.page.expect_event("requestfailed", lambda request: request.url.endswith("/v1/events")):
        set_hidden(True)
    requests = tab.record_requests()
    api.enqueue(paused_queue, hook.url)
    tab.page.clock.fast_forward("05:00")
    tab.page.clock.run_for(2000)
    assert requests == []

    set_hidden(False)
    expect(tab.tile("Due")).to_have_text("1")


def test_without_the_stream_it_polls(api, open_tab, paused_queue, hook):
    tab = open_tab(api.url, private=True)
    tab.allow(403)
    tab.page.route("**/v1/events", lambda route: route.fulfill(status=403))
    expect(tab.visit(f"/queues/{paused_queue}").page.get_by_role("banner")).to_contain_text("Polling")
    api.enqueue(paused_queue, hook.url)
    expect(tab.tile("Due")).to_have_text("1")
