"""Slots, fired once whoever looks; and the routes that conformance leaves out."""

from datetime import timedelta
from functools import partial

import pytest

from tests.features.support import assert_refused, race
from tests.harness import (
    ABSENT,
    LONG_BACKOFF,
    Reply,
    assert_fields,
    assert_signed,
    assert_stays,
    eventually,
    ids,
    now,
    parse_time,
)


@pytest.fixture
def slot():
    """A time that passed five minutes ago."""
    return now().replace(second=0, microsecond=0) - timedelta(minutes=5)


@pytest.fixture
def late(slot, hook):
    """The settings of an hourly schedule that makes up for that slot."""
    return {"cron": f"{slot.minute} * * * *", "url": hook.url, "missed": "catch_up"}


def fired(api, schedule):
    return eventually(lambda: [run for run in api.runs(schedule) if run["trigger"] == "schedule"])


class TestMissed:
    def test_catch_up_runs_only_the_newest_slot(self, api, cluster, hook, slot, late):
        schedule = api.create_schedule(**late)
        cluster.make_due(schedule)
        (request,) = hook.wait()
        assert_signed(request.headers, request.body)
        assert request.headers["Workly-Scheduled-For"] == f"{slot:%Y-%m-%dT%H:%M:00Z}"
        (run,) = api.runs(schedule)
        assert (run["trigger"], parse_time(run["scheduled_for"])) == ("schedule", slot)
        assert parse_time(api.schedule(schedule)["next_run_at"]) == slot + timedelta(hours=1)

    def test_skip_records_it_and_it_can_be_replayed(self, api, cluster, hook, late):
        schedule = api.create_schedule(**late | {"missed": "skip"})
        cluster.make_due(schedule)
        (run,) = fired(api, schedule)
        assert_fields(
            run, state="skipped", skip_reason="missed", attempt_count=0, finished_at=run["created_at"]
        )
        assert_fields(api.schedule(schedule)["last_run"], id=run["id"], state="skipped")
        assert api.act(run, "cancel").verdict == (409, "invalid_state")
        assert hook.count() == 0

        api.act(run, "retry").expect(200)
        assert_fields(
            api.wait(run, state="succeeded"), skip_reason=ABSENT, scheduled_for=run["scheduled_for"]
        )

    def test_a_slot_under_a_minute_late_is_not_missed(self, api, cluster, hook):
        schedule = api.create_schedule(hook.url, cron="* * * * *")
        cluster.make_due(schedule)
        api.wait(fired(api, schedule)[-1], state="succeeded")


@pytest.mark.parametrize("reply", [Reply(held=True), 500], ids=["running", "waiting to retry"])
def test_overlap_skips_or_allows_a_slot_while_a_run_is_unfinished(api, cluster, endpoint, late, reply):
    busy = endpoint(reply)
    settings = late | LONG_BACKOFF | {"url": busy.url}
    skipping, allowing = (api.create_schedule(**settings, overlap=rule) for rule in ("skip", "allow"))
    for schedule in (skipping, allowing):
        api.trigger(schedule)
    busy.wait(2)
    cluster.make_due(skipping, allowing)
    assert_fields(fired(api, skipping)[0], state="skipped", skip_reason="overlap")
    assert busy.wait(3)[2].headers["Workly-Schedule"] == allowing


def test_runs_have_no_concurrency_limit_and_are_not_tasks(api, endpoint):
    slow = endpoint(Reply(held=True))
    schedule = api.create_schedule(slow.url)
    run, *_ = [api.trigger(schedule) for _ in range(25)]
    slow.wait(25)
    assert api.get(f"/v1/tasks/{run['id']}").verdict == (404, "task_not_found")
    assert api.delete(f"/v1/tasks/{run['id']}").verdict == (404, "task_not_found")
    assert api.get(f"/v1/queues/{schedule}").verdict == (404, "queue_not_found")
    assert api.search(state="running") == []


def test_a_slot_fires_once_among_replicas_and_edits(api, any_replica, cluster, hook, late):
    schedules = [api.create_schedule(**late) for _ in range(12)]

    def edit(client, some):
        for schedule in some:
            client.put(f"/v1/schedules/{schedule}", late | {"max_attempts": 7}).expect(200)

    def pause_and_resume(client, some):
        for schedule in some:
            for action in ("pause", "resume"):
                client.post(f"/v1/schedules/{schedule}/{action}").expect(200)

    for _ in range(2):  # The second time, it is as if the clock had stepped back.
        cluster.make_due(*schedules)
        editors = [partial(edit, any_replica(), schedules[:8]) for _ in range(2)]
        race([*editors, partial(pause_and_resume, any_replica(), schedules[4:10])])
        for schedule in schedules:
            eventually(
                partial(api.schedule, schedule), lambda found: parse_time(found["next_run_at"]) > now()
            )
        assert [len(api.runs(schedule)) for schedule in schedules] == [1] * 12
    hook.wait(12)
    assert_stays(hook.count, 12)


def test_racing_puts_and_deletes_all_get_an_answer(api, any_replica, late):
    path = f"/v1/schedules/{api.schedule_name()}"
    replies = race([partial(any_replica().put, path, late) for _ in range(6)])
    assert sorted(reply.status for reply in replies) == [200] * 5 + [201]

    def repeat(call):
        return {call().status for _ in range(20)}

    puts = [partial(repeat, partial(any_replica().put, path, late)) for _ in range(2)]
    *put_statuses, delete_statuses = race([*puts, partial(repeat, partial(any_replica().delete, path))])
    assert set.union(*put_statuses) <= {200, 201}
    assert delete_statuses <= {204, 404}


def test_a_pause_shows_what_a_resume_would_bring_and_nothing_is_made_up(api, late):
    schedule = api.create_schedule(**late)
    running = api.schedule(schedule)
    assert_fields(running, paused_at=ABSENT, next_runs_if_resumed=ABSENT)
    paused = api.post(f"/v1/schedules/{schedule}/pause").expect(200)
    assert paused["next_runs"] == paused["next_runs_if_resumed"] == running["next_runs"]
    assert api.post(f"/v1/schedules/{schedule}/pause").expect(200)["paused_at"] == paused["paused_at"]
    assert api.put(f"/v1/schedules/{schedule}", late).expect(200)["paused_at"] == paused["paused_at"]

    resumed = api.post(f"/v1/schedules/{schedule}/resume").expect(200)
    assert_fields(resumed, paused_at=ABSENT, next_runs_if_resumed=ABSENT, next_run_at=running["next_run_at"])
    assert api.runs(schedule) == []


def test_an_attempt_in_flight_ends_unrecorded_when_its_schedule_is_deleted(api, endpoint, hook):
    slow = endpoint(Reply(500, held=True), 200)
    settings = {"url": slow.url, "on_complete": {"url": hook.url}, "min_backoff_seconds": 0}
    schedule = api.create_schedule(**settings)
    run = api.trigger(schedule)
    slow.wait()
    api.delete(f"/v1/schedules/{schedule}").expect(204)
    api.put(f"/v1/schedules/{schedule}", settings | {"cron": "0 0 29 2 *"}).expect(201)
    slow.release()
    assert_stays(lambda: (slow.count(), hook.count()), (1, 0))
    assert api.get(f"/v1/runs/{run['id']}").verdict == (404, "run_not_found")
    assert api.runs(schedule) == []


def test_runs_of_all_schedules_are_listed_newest_first(api, hook, endpoint):
    good, bad = api.create_schedule(hook.url), api.create_schedule(endpoint(404).url)
    order = [(good, "succeeded"), (bad, "failed"), (good, "succeeded")]
    oldest, failed, newest = (api.wait(api.trigger(schedule), state=state) for schedule, state in order)
    assert api.pages("/v1/runs", "runs", limit=2) == [[newest, failed], [oldest]]
    assert ids(api.get("/v1/runs", schedule=good).expect(200)["runs"]) == ids([newest, oldest])
    assert ids(api.get("/v1/runs", state="failed").expect(200)["runs"]) == ids([failed])
    assert api.get("/v1/runs", schedule="unknown").verdict == (404, "schedule_not_found")


class TestPreview:
    def spans(self, api, cron, start, until, **query):
        preview = api.get("/v1/cron/preview", cron=cron, until=until, **{"from": start}, **query).expect(200)
        return [(span["start"], span["every_seconds"], span["count"]) for span in preview["spans"]]

    def test_a_period_is_summed_up_in_evenly_spaced_spans(self, api):
        assert self.spans(api, "*/15 9-10 * * *", "2030-01-01", "2030-01-02T09:15:00Z") == [
            ("2030-01-01T09:00:00Z", 900, 8),
            ("2030-01-02T09:00:00Z", 0, 1),
        ]
        assert self.spans(api, "* * * * *", "2030-01-01", "2030-02-05") == [
            ("2030-01-01T00:00:00Z", 60, 50_400)
        ]
        assert self.spans(api, "@yearly", "2030-02-01", "2030-02-02") == []
        assert "spans" not in api.get("/v1/cron/preview", cron="@daily").expect(200)

    def test_daylight_saving(self, api):
        spans = partial(self.spans, api, timezone="America/New_York")
        assert spans("30 2 * * *", "2027-03-14", "2027-03-15") == [("2027-03-14T07:00:00Z", 0, 1)]
        assert spans("*/30 1,2 * * *", "2027-11-07", "2027-11-08") == [
            ("2027-11-07T05:00:00Z", 1800, 2),
            ("2027-11-07T07:00:00Z", 1800, 2),
        ]

    def test_a_refusal_says_what_is_wrong(self, api):
        for naming, query in [
            ("until", {"from": "2030-01-01"}),
            ("from", {"until": "2030-01-01"}),
            ("35 days", {"from": "2030-01-01", "until": "2030-02-05T00:00:01Z"}),
            ("until", {"from": "2030-01-02", "until": "2030-01-01"}),
            ("timezone", {"timezone": "Mars/Olympus"}),
            ("hour", {"cron": "0 24 * * *"}),
        ]:
            assert_refused(api.get("/v1/cron/preview", **{"cron": "@daily"} | query), naming)
