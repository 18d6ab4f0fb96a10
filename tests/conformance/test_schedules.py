"""Schedules, their cron expressions and their runs."""

import itertools
from datetime import timedelta

import pytest

from tests.harness import (
    ABSENT,
    DEADLINE,
    LONG_BACKOFF,
    NO_BACKOFF,
    RUN,
    SCHEDULE,
    Reply,
    assert_all_invalid,
    assert_fields,
    assert_signed,
    assert_stays,
    distant_cron,
    eventually,
    ids,
    next_millisecond,
    now,
    parse_time,
    preview_cron,
    retry_wait,
    seconds_between,
)

DEFAULT_SETTINGS = {
    "timezone": "UTC",
    "method": "POST",
    "headers": {},
    "payload": ABSENT,
    "body": ABSENT,
    "timeout_seconds": 30,
    "max_attempts": 3,
    "min_backoff_seconds": 5,
    "max_backoff_seconds": 300,
    "backoff_multiplier": 2,
    "retry_on_4xx": False,
    "overlap": "skip",
    "missed": "skip",
}
CUSTOM_SETTINGS = {
    "timezone": "Europe/Lisbon",
    "method": "PATCH",
    "payload": {"report": "stock"},
    "timeout_seconds": 4.5,
    "max_attempts": 9,
    "min_backoff_seconds": 0.5,
    "max_backoff_seconds": 20,
    "backoff_multiplier": 1.5,
    "retry_on_4xx": True,
    "overlap": "allow",
    "missed": "catch_up",
}


class TestSettings:
    def test_a_new_schedule_has_the_defaults_and_five_next_runs(self, api, hook):
        name, cron = api.schedule_name(), distant_cron()

        created = api.put(f"/v1/schedules/{name}", {"cron": cron, "url": hook.url})

        schedule = created.expect(201, SCHEDULE)
        assert_fields(schedule, name=name, cron=cron, url=hook.url, **DEFAULT_SETTINGS)
        assert_fields(schedule, paused=False, last_run=ABSENT, next_run_at=schedule["next_runs"][0])
        assert [parse_time(slot) for slot in schedule["next_runs"]] == preview_cron(api, cron)

    def test_put_replaces_every_setting_but_not_the_pause(self, api, hook):
        name = api.create_schedule(hook.url, **CUSTOM_SETTINGS)
        before = api.post(f"/v1/schedules/{name}/pause").expect(200, SCHEDULE)

        after = api.put(f"/v1/schedules/{name}", {"cron": "@yearly", "url": hook.url}).expect(200)

        assert_fields(before, **CUSTOM_SETTINGS)
        assert_fields(after, cron="@yearly", **DEFAULT_SETTINGS)
        assert_fields(after, paused=True, created_at=before["created_at"])

    def test_a_new_cron_expression_moves_the_next_run(self, api, hook):
        name = api.create_schedule(hook.url)

        api.put(f"/v1/schedules/{name}", {"cron": "@yearly", "url": hook.url}).expect(200)

        assert parse_time(api.schedule(name)["next_run_at"]) == preview_cron(api, "@yearly")[0]

    def test_invalid_settings_and_names_are_refused(self, api, hook):
        path = f"/v1/schedules/{api.schedule_name()}"
        valid = {"cron": distant_cron(), "url": hook.url}
        changes = [
            {"cron": ""},
            {"cron": "now and then"},
            {"timezone": "Atlantis/Harbour"},
            {"url": "/hook"},
            {"method": "HEAD"},
            {"headers": {"Workly-Schedule": "x"}},
            {"payload": 1, "body": "both"},
            {"max_attempts": 0},
            {"timeout_seconds": 1801},
            {"min_backoff_seconds": 10, "max_backoff_seconds": 5},
            {"overlap": "queue"},
            {"missed": "all"},
        ]

        assert_all_invalid(lambda change: api.put(path, valid | change), changes)
        assert_all_invalid(lambda tail: api.put(path + tail, valid), ["X", ".x", "x" * 64])
        assert api.get(path).status == 404

    def test_schedules_are_listed_by_name(self, api, hook):
        names = [api.create_schedule(hook.url) for _ in range(4)]

        listed = [s["name"] for s in api.get("/v1/schedules").expect(200)["schedules"]]

        assert [name for name in listed if name in names] == sorted(names)

    def test_a_paused_schedule_has_no_next_run(self, api, hook):
        name = api.create_schedule(hook.url)
        before = api.schedule(name)

        paused = api.post(f"/v1/schedules/{name}/pause").expect(200, SCHEDULE)
        resumed = api.post(f"/v1/schedules/{name}/resume").expect(200, SCHEDULE)

        assert_fields(paused, paused=True, next_run_at=ABSENT, next_runs=before["next_runs"])
        assert_fields(resumed, paused=False, next_run_at=before["next_run_at"])

    def test_deleting_a_schedule_deletes_its_runs(self, api, hook):
        name = api.create_schedule(hook.url)
        run = api.wait(api.trigger(name), state="succeeded")
        path, run_path = f"/v1/schedules/{name}", f"/v1/runs/{run['id']}"

        api.delete(path).expect(204)

        gone = [api.get(path), api.get(f"{path}/runs"), api.delete(path)]
        gone += [api.post(f"{path}/{action}") for action in ("pause", "resume", "trigger")]
        assert {response.verdict for response in gone} == {(404, "schedule_not_found")}
        gone = [api.get(run_path + tail) for tail in ("", "/attempts", "/delivery")]
        gone += [api.act(run, action) for action in ("cancel", "retry")]
        assert {response.verdict for response in gone} == {(404, "run_not_found")}


class TestCronPreview:
    @pytest.mark.parametrize(
        ("cron", "interval", "matches"),
        [
            ("*/15 * * * *", 900, lambda t: t.minute % 15 == 0),
            ("10,40 8-9 * * *", 1800, lambda t: t.minute in (10, 40) and t.hour in (8, 9)),
            (
                "30 6 * * mon-fri",
                86400,
                lambda t: (t.hour, t.minute) == (6, 30) and t.weekday() < 5,
            ),
        ],
        ids=["step", "list-and-range", "day-names"],
    )
    def test_the_next_five_slots_are_listed(self, api, cron, interval, matches):
        earliest = now()
        preview = api.get("/v1/cron/preview", cron=cron).expect(200)

        start = earliest.replace(second=0, microsecond=0)
        slots = filter(matches, (start + timedelta(minutes=n) for n in itertools.count(1)))
        expected = list(itertools.islice(slots, 6))
        allowed = [expected[:5]]
        if expected[0] <= now():  # A slot came up during the request: either answer is right.
            allowed.append(expected[1:])
        assert [parse_time(slot) for slot in preview["next_runs"]] in allowed
        assert preview["interval_seconds"] == interval

    def test_macros_stand_for_the_usual_expressions(self, api):
        macros = {
            "@hourly": "0 * * * *",
            "@daily": "0 0 * * *",
            "@weekly": "0 0 * * 0",
            "@monthly": "0 0 1 * *",
            "@yearly": "0 0 1 1 *",
        }

        for macro, cron in macros.items():
            before, actual, after = (preview_cron(api, text) for text in (cron, macro, cron))
            assert actual in (before, after), macro

    def test_the_expression_is_read_in_the_timezone(self, api):
        slots = preview_cron(api, "0 9 * * *", timezone="Asia/Tokyo")

        assert [slot.timestamp() % 86400 for slot in slots] == [0] * 5

    def test_invalid_expressions_are_refused(self, api):
        crons = ["* * * *", "* * * * * *", "60 * * * *", "* 24 * * *", "* * 0 * *", "* * * 13 *"]
        queries = [{"cron": cron} for cron in [*crons, "*/0 * * * *", "@sometimes"]]
        queries += [{}, {"cron": "@daily", "timezone": "Atlantis/Harbour"}]

        assert_all_invalid(lambda query: api.get("/v1/cron/preview", **query), queries)


class TestRuns:
    def test_a_triggered_run_is_delivered_with_run_headers(self, api, hook):
        name = api.create_schedule(hook.url, method="PUT", payload=[1], headers={"X-A": "b"})

        run = api.trigger(name)

        assert run["id"].startswith("run_")
        assert_fields(run, schedule=name, trigger="manual", state="pending", attempt_count=0)
        assert_fields(run, method="PUT", url=hook.url, payload=[1], skip_reason=ABSENT)
        [request] = hook.wait()
        headers = request.headers
        assert (request.method, request.json(), headers["X-A"]) == ("PUT", [1], "b")
        assert (headers["Workly-Run-Id"], headers["Workly-Schedule"]) == (run["id"], name)
        assert abs(seconds_between(headers["Workly-Scheduled-For"], run["scheduled_for"])) < 1
        assert headers["Workly-Attempt"] == "1"
        assert "Workly-Task-Id" not in headers and "Workly-Queue" not in headers
        assert_signed(headers, request.body)

    def test_a_run_is_recorded_and_leaves_the_timetable_alone(self, api, endpoint):
        name = api.create_schedule(endpoint(Reply(202, b"on it")).url)
        before = api.schedule(name)

        run = api.wait(api.trigger(name), state="succeeded")

        assert_fields(run, attempt_count=1, last_status=202, last_outcome="success")
        [attempt] = api.attempts(run)
        assert_fields(attempt, number=1, status_code=202, response_body="on it")
        after = api.schedule(name)
        summary = ("id", "state", "trigger", "scheduled_for", "finished_at", "last_status")
        assert_fields(after["last_run"], **{key: run[key] for key in summary})
        assert after["next_run_at"] == before["next_run_at"]
        assert api.get(f"/v1/queues/{name}").status == 404

    def test_a_trigger_ignores_pause_and_overlap(self, api, endpoint):
        slow = endpoint(Reply(held=True))
        name = api.create_schedule(slow.url, overlap="skip")
        api.post(f"/v1/schedules/{name}/pause").expect(200)

        runs = [api.trigger(name), api.trigger(name)]

        assert {request.headers["Workly-Run-Id"] for request in slow.wait(2)} == set(ids(runs))

    def test_runs_follow_the_retry_policy_of_their_schedule(self, api, endpoint):
        for status, retry_on_4xx, attempts in [(500, False, 3), (404, False, 1), (404, True, 3)]:
            name = api.create_schedule(endpoint(status).url, retry_on_4xx=retry_on_4xx, **NO_BACKOFF)

            run = api.wait(api.trigger(name), state="failed")

            assert_fields(run, attempt_count=attempts, last_status=status)
            assert api.schedule(name)["last_run"]["last_error"] == run["last_error"]

    def test_a_run_times_out(self, api, endpoint):
        name = api.create_schedule(endpoint(Reply(held=True)).url, timeout_seconds=1, max_attempts=1)

        api.wait(api.trigger(name), state="failed", last_outcome="timeout")

    def test_a_retried_run_keeps_its_request_but_takes_the_new_policy(self, api, endpoint, hook):
        broken = endpoint(500)
        name = api.create_schedule(broken.url, body="old", max_attempts=1)
        run = api.wait(api.trigger(name), state="failed")
        settings = {"cron": distant_cron(), "url": hook.url, "body": "new", "max_attempts": 2}
        api.put(f"/v1/schedules/{name}", settings | NO_BACKOFF).expect(200)

        retried = api.act(run, "retry").expect(200, RUN)

        assert_fields(retried, state="pending", url=broken.url, body="old", finished_at=ABSENT)
        api.wait(run, state="failed", attempt_count=3)
        assert [request.body for request in broken.requests] == [b"old"] * 3
        assert api.attempts(run)[1]["retried_at"] == retried["retried_at"]

    def test_a_run_waiting_to_retry_can_be_cancelled_and_replayed(self, api, endpoint):
        run = api.trigger(api.create_schedule(endpoint(500, 200).url, **LONG_BACKOFF))
        waiting = api.wait(run, state="pending", last_status=500)
        assert retry_wait(waiting) == pytest.approx(600, abs=1)

        assert [api.act(run, "cancel").expect(200)["state"] for _ in range(2)] == ["cancelled"] * 2

        api.act(run, "retry").expect(200)
        api.wait(run, state="succeeded", attempt_count=2)
        assert api.act(run, "cancel").verdict == (409, "invalid_state")

    def test_a_running_run_can_be_cancelled_but_not_retried(self, api, endpoint):
        slow = endpoint(Reply(500, held=True))
        run = api.trigger(api.create_schedule(slow.url, **NO_BACKOFF))
        slow.wait()

        assert api.act(run, "retry").verdict == (409, "invalid_state")
        assert api.act(run, "cancel").expect(200)["state"] == "cancelled"
        slow.release()

        assert api.wait(run, last_status=500)["state"] == "cancelled"
        assert_stays(slow.count, 1)

    def test_runs_are_listed_newest_first_and_by_state(self, api, endpoint):
        name = api.create_schedule(endpoint(200, 400, 200).url)
        runs = []
        for state in ("succeeded", "failed", "succeeded"):
            runs.append(api.wait(api.trigger(name), state=state))
            next_millisecond()
        first, second, third = ids(runs)

        pages = api.pages(f"/v1/schedules/{name}/runs", "runs", limit=2)

        assert [ids(page) for page in pages] == [[third, second], [first]]
        assert ids(api.runs(name, state="failed")) == [second]
        invalid = [{"state": "asleep"}, {"limit": 0}, {"limit": 201}]
        assert_all_invalid(lambda query: api.get(f"/v1/schedules/{name}/runs", **query), invalid)

    def test_the_delivery_of_a_run_can_be_inspected(self, api, hook):
        run = api.wait(api.trigger(api.create_schedule(hook.url, body="hi")), state="succeeded")

        preview = api.delivery(run)

        assert_fields(preview, method="POST", url=hook.url, body="hi")
        assert_fields(preview["headers"], **{"Workly-Run-Id": run["id"], "Workly-Attempt": "1"})
        assert_signed(preview["headers"], b"hi")


@pytest.mark.slow
def test_a_cron_slot_fires_unless_paused_or_overlapping(api, endpoint):
    eventually(lambda: 1 <= now().second < 55, timeout=10)  # Set up within a single minute.
    prompt, slow = endpoint(200), endpoint(Reply(held=True))
    every_minute = {"cron": "* * * * *", "timeout_seconds": 120}
    plain, paused = (api.create_schedule(prompt.url, **every_minute) for _ in range(2))
    skipping = api.create_schedule(slow.url, overlap="skip", **every_minute)
    allowing = api.create_schedule(slow.url, overlap="allow", **every_minute)
    api.post(f"/v1/schedules/{paused}/pause").expect(200)
    api.trigger(skipping)
    api.trigger(allowing)
    slot = api.schedule(plain)["next_run_at"]

    [request] = prompt.wait(timeout=60 + DEADLINE)

    assert seconds_between(slot, request.headers["Workly-Scheduled-For"]) == 0
    [run] = api.runs(plain)
    assert_fields(run, trigger="schedule", scheduled_for=slot)
    assert seconds_between(slot, run["created_at"]) >= 0
    assert seconds_between(slot, api.schedule(plain)["next_run_at"]) == 60
    eventually(lambda: len(api.runs(allowing, state="running")) == 2)
    [skipped] = eventually(lambda: api.runs(skipping, state="skipped"))
    assert_fields(skipped, skip_reason="overlap", scheduled_for=slot, attempt_count=0)
    assert api.runs(paused) == []
    assert api.act(skipped, "cancel").verdict == (409, "invalid_state")
    slow.release()
    api.act(skipped, "retry").expect(200)
    api.wait(skipped, state="succeeded")
