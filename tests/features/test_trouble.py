"""What is going wrong beside a queue's counts, and lists and actions that keep to what was counted."""

from tests.harness import LONG_BACKOFF, eventually, from_now, unique_name
from tests.workflows.support import Flows, step


def test_troubled_lanes_come_first_with_their_errors(api, endpoint, hook):
    queue = api.create_queue(lanes={"auto_pause": {"after_failures": 1}}, **LONG_BACKOFF)
    lanes = f"/v1/queues/{queue}/lanes"
    api.enqueue_batch(queue, [{"url": hook.url, "lane": lane, "delay_seconds": 600} for lane in "aBw"])
    api.post(f"{lanes}/w/pause").expect(200)
    for lane, status in [("x", 404), ("y", 408), ("z", 500)]:
        api.wait(api.enqueue(queue, endpoint(status).url, lane=lane), last_status=status)
    eventually(lambda: "auto_paused" in api.get(f"{lanes}/z").json())

    listed, page = [], {"next_cursor": ""}
    while "next_cursor" in page:
        page = api.get(lanes, sort="trouble", limit=1, cursor=page["next_cursor"]).expect(200)
        listed += [lane["name"] + lane.get("last_error", "")[4:8] for lane in page["lanes"]]
    assert listed == ["z 500", "y 408", "w", "x 404", "B", "a"]
    assert [lane["name"] for lane in api.get(lanes, search="b").expect(200)["lanes"]] == ["B"]

    found = api.get("/v1/trouble").expect(200)
    assert [one["state"] for one in found["lanes"] if one["queue"] == queue] == [
        "auto_paused",
        "retrying",
        "paused",
    ]
    assert [one["count"] for one in found["retrying"] if one["queue"] == queue] == [1, 1]
    assert {task["lane"] for task in api.search(queue=queue, phase="retrying")} == {"y", "z"}
    in_lane = api.get("/v1/trouble", queue=queue, lane="y").expect(200)
    assert [(one["count"], one["partial"]) for one in in_lane["retrying"]] == [(1, False)]
    for lane, causes in {"x": 1, "y": 0}.items():
        assert len(api.get(f"/v1/queues/{queue}/failures", lane=lane).expect(200)["groups"]) == causes


def test_a_schedule_is_failing_until_a_run_succeeds(api, endpoint):
    schedule = api.create_schedule(endpoint(403, 200).url)

    def failing_runs():
        return [
            one["run_id"]
            for one in api.get("/v1/trouble").expect(200)["schedules"]
            if one["name"] == schedule
        ]

    run = api.wait(api.trigger(schedule), state="failed")
    assert failing_runs() == [run["id"]]
    api.wait(api.trigger(schedule), state="succeeded")
    assert failing_runs() == []


def test_a_phase_lists_what_a_figure_counts(api, paused_queue, hook):
    due, later = (api.enqueue(paused_queue, hook.url, delay_seconds=delay)["id"] for delay in (0, 600))
    for phase, ids in {
        "due": [due],
        "scheduled": [later],
        "unfinished": [later, due],
        "retrying": [],
    }.items():
        assert [task["id"] for task in api.search(queue=paused_queue, phase=phase)] == ids


def test_a_cancel_keeps_to_what_its_dry_run_counted(api, paused_queue, hook):
    path = f"/v1/queues/{paused_queue}/tasks:cancel"
    api.enqueue(paused_queue, hook.url)
    as_of = api.post(path, {"dry_run": True}).expect(200)["as_of"]
    eventually(lambda: api.post(path, {"dry_run": True}).json()["as_of"] != as_of)
    api.enqueue(paused_queue, hook.url)
    assert api.post(path, {"as_of": as_of}).expect(200) == {"matched": 1, "cancelled": 1}


def test_a_group_is_found_by_its_key_and_shows_its_failed_callback(api, endpoint):
    key = unique_name()
    group = api.post(
        "/v1/groups", {"idempotency_key": key, "on_complete": {"url": endpoint(404).url}}
    ).expect(201)
    api.post(f"/v1/groups/{group['id']}/close").expect(200)

    def states():
        return [
            one.get("callback_state") for one in api.get("/v1/groups", idempotency_key=key).json()["groups"]
        ]

    eventually(lambda: states() == ["failed"])


def test_a_channel_keeps_its_failure_until_a_message_is_sent(api, endpoint):
    channel = api.post("/v1/alert-channels", {"type": "webhook", "target": endpoint(500, 200).url}).expect(
        201
    )
    path = f"/v1/alert-channels/{channel['id']}"
    for status, is_failing in [(502, True), (204, False)]:
        assert api.post(f"{path}/test").status == status
        [shown] = [
            one for one in api.get("/v1/alert-channels").json()["channels"] if one["id"] == channel["id"]
        ]
        assert ("last_error" in shown) == is_failing
        assert (shown in api.get("/v1/trouble").json()["channels"]) == is_failing
    assert api.delete(path).status == 204


def test_failing_and_disabled_targets_and_failed_workflow_runs_are_listed(api, endpoint):
    queue, down = api.create_queue(**LONG_BACKOFF), endpoint(500)
    failing, disabled = (api.create_target(down.url, disable_after_seconds=3600) for _ in range(2))
    api.post(f"/v1/targets/{disabled}/disable").expect(200)
    api.post(f"/v1/queues/{queue}/tasks", {"target": failing}).expect(201)

    def listed(kind, field):
        return {one["name"]: one[field] for one in api.get("/v1/trouble").expect(200)[kind]}

    eventually(lambda: listed("targets", "state").items() >= {(failing, "failing"), (disabled, "disabled")})
    with Flows(api) as flows:
        run = flows.wait(flows.start(step("a", endpoint(404, 200))), "failed")
        assert listed("workflows", "run_id")[run["workflow"]] == run["id"]
        flows.act(run, "retry").expect(200)
        assert run["workflow"] not in listed("workflows", "run_id")


def test_a_chart_says_how_many_of_its_failures_were_replayed(api, queue, endpoint):
    mended, _ = (api.deliver(queue, endpoint(404, 404, 200).url, until="failed") for _ in range(2))
    series = f"/v1/queues/{queue}/series"
    assert "replayed" not in api.get(series).expect(200)
    for attempts, state in [(1, "failed"), (2, "succeeded")]:
        retry = f"/v1/tasks/{mended['id']}/retry"
        assert api.post(retry, {"if_attempt_count": attempts - 1}).status == 409
        api.post(retry, {"if_attempt_count": attempts}).expect(200)
        api.wait(mended, state=state)
    chart = api.get(series).expect(200)
    assert (sum(bucket["failed"] for bucket in chart["buckets"]), chart["replayed"]) == (3, 2)
    assert api.get("/v1/activity").expect(200)["replayed"] >= 2


def test_a_replay_takes_tasks_past_their_expiry_only_if_asked(api, queue, endpoint):
    api.deliver(queue, endpoint(404).url, until="failed", expires_at=from_now(3))
    path = f"/v1/queues/{queue}/tasks:retry"
    eventually(lambda: api.post(path, {"dry_run": True}).expect(200)["matched"] == 0)
    assert api.post(path, {"include_expired": True}).expect(200) == {"matched": 1, "retried": 1}


def test_mending_the_lanes_of_one_page_hides_none_of_the_next(api, endpoint):
    queue, refusing = api.create_queue(), endpoint(404)
    failed = {
        lane: api.wait(api.enqueue(queue, refusing.url, lane=lane), state="failed") for lane in "abcdef"
    }
    listed, page = [], {"next_cursor": ""}
    while "next_cursor" in page:
        page = api.get(
            f"/v1/queues/{queue}/lanes", sort="trouble", limit=2, cursor=page["next_cursor"]
        ).json()
        for lane in page["lanes"]:
            listed.append(lane["name"])
            api.delete(f"/v1/tasks/{failed[lane['name']]['id']}").expect(204)
    assert listed == list("abcdef")


def test_a_lane_is_found_by_its_own_name_in_any_script(api, hook):
    queue, names = api.create_queue(), ["Österreich", "Москва"]
    api.enqueue_batch(queue, [{"url": hook.url, "lane": lane, "delay_seconds": 600} for lane in names])
    for name in names:
        assert [one["name"] for one in api.get(f"/v1/queues/{queue}/lanes", search=name).json()["lanes"]] == [
            name
        ]
