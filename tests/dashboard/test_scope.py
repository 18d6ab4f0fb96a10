"""An action does what the screen says, and nothing more, whatever arrives meanwhile."""

from playwright.sync_api import expect

from tests.harness import eventually, unique_name


def hold_requests(tab, pattern, is_held):
    """Return a function that waits for the first such request, and gives its route."""
    held = []
    tab.page.route(pattern, lambda route: held.append(route) if is_held(route.request) else route.continue_())

    def first():
        eventually(lambda: tab.page.evaluate("0") or held)  # Playwright runs handlers only within its calls.
        return held[0]

    return first


def test_a_task_that_is_enqueued_on_a_lane_s_page_is_in_that_lane(api, tab, paused_queue, hook):
    api.enqueue(paused_queue, hook.url, lane="acme")
    tab.visit(f"/queues/{paused_queue}?lane=acme").click("Enqueue")
    expect(tab.dialog.get_by_label("Lane", exact=True)).to_be_visible()
    tab.fill({"URL": hook.url})
    tab.confirm("Enqueue")
    assert [task.get("lane") for task in api.search(queue=paused_queue)] == ["acme", "acme"]


def test_an_edited_body_keeps_its_line_ends(api, tab, hook):
    name = api.create_schedule(hook.url, body="a\r\n1\r\n")
    tab.visit(f"/schedules/{name}/edit").fill({"Body": "a\n2\n"})
    tab.click("Save")
    tab.expect_at(f"/schedules/{name}")
    assert api.schedule(name)["body"] == "a\r\n2\r\n"


def test_a_saved_header_does_not_follow_someone_else_s_move_unasked(api, tab, hook, endpoint):
    name = api.create_schedule(hook.url, headers={"Authorization": "for the first host"})
    tab.visit(f"/schedules/{name}/edit").fill({"Headers": "Authorization: for the first host\nX-Trace: 1"})
    moved = {"cron": api.schedule(name)["cron"], "url": endpoint(200).url}
    api.put(f"/v1/schedules/{name}", moved).expect(200)

    tab.click("Save")
    expect(tab.main).to_contain_text("someone else has changed")
    tab.click("Save")

    expect(tab.main).to_contain_text("Remove them, or confirm")
    assert "Authorization" not in api.schedule(name)["headers"]


def test_a_late_reply_leaves_the_page_that_the_user_has_gone_to(api, open_tab, queue):
    tab = open_tab(api.url, private=True)
    save = hold_requests(tab, f"**/v1/queues/{queue}", lambda request: request.method == "PATCH")
    tab.visit(f"/queues/{queue}/settings").fill({"Concurrency": 7})
    tab.click("Save")
    route = save()
    tab.go("/new-schedule").fill({"Body": "typed at length"})

    route.continue_()

    expect(tab.toasts).to_contain_text("Saved")
    tab.expect_at("/new-schedule")
    expect(tab.field("Body")).to_have_value("typed at length")


def test_going_back_during_the_recount_erases_nothing(api, open_tab, paused_queue, hook):
    tab, customer = open_tab(api.url, private=True), unique_name()
    task = api.enqueue(paused_queue, hook.url, labels={"customer": customer})
    tab.visit(f"/labels?label.customer={customer}").click("Erase these")
    expect(tab.control("Erase 1 task")).to_be_enabled()
    recount = hold_requests(tab, "**/v1/tasks:erase", lambda request: "dry_run" in request.post_data)
    tab.click("Erase 1 task")
    route, requests = recount(), tab.record_requests()
    tab.confirm("Go back")

    with tab.page.expect_request_finished(lambda request: request.url.endswith(":erase")):
        route.continue_()
    expect(tab.go(f"/tasks/{task['id']}").state).to_have_text("Pending")

    assert not [url for url in requests if url.endswith(":erase")]


def test_a_bound_of_the_period_that_was_not_touched_stays(api, tab, paused_queue, hook):
    api.enqueue(paused_queue, hook.url)
    tab.visit(f"/queues/{paused_queue}?created_after=2026-01-01T10:00:45Z").click("Created")
    tab.fill({"Created before": "2099-01-01T00:00"})
    tab.confirm("Apply")
    assert "10%3A00%3A45Z" in tab.page.url


def test_a_run_that_has_started_its_workflow_offers_no_replay(api, tab, hook):
    workflow = unique_name()
    api.put(f"/v1/workflows/{workflow}", {"steps": [{"name": "a", "url": hook.url}]}).expect(201)
    run = api.wait(api.trigger(api.create_schedule(None, workflow=workflow)), state="succeeded")
    expect(tab.visit(f"/runs/{run['id']}").state).to_have_text("Succeeded")
    assert "Replay" not in tab.buttons()
    api.delete(f"/v1/workflows/{workflow}")
