from datetime import UTC, datetime

import pytest

import workly
from tests.harness import distant_cron


def test_a_schedule_and_its_runs(client, api, endpoint):
    name, work, report = api.schedule_name(), endpoint(200), endpoint(200)
    schedule = client.schedules.put(
        name,
        cron=distant_cron(),
        url=work.url,
        body=b"\xff",
        overlap="allow",
        on_complete={"url": report.url},
    )
    assert (schedule.overlap, schedule.body_base64, schedule.on_complete.url) == ("allow", "/w==", report.url)
    assert schedule.next_run_at == schedule.next_runs[0]
    paused = client.schedules.pause(name)
    assert paused.paused_at and paused.next_runs_if_resumed == schedule.next_runs
    assert not client.schedules.resume(name).paused

    runs = [client.runs.wait(client.schedules.trigger(name).id) for _ in range(3)]
    newest_first = [run.id for run in reversed(runs)]
    assert {(run.state, run.trigger) for run in runs} == {("succeeded", "manual")}
    assert [run.id for run in client.runs.list(schedule=name, page_size=2)] == newest_first
    assert [run.id for run in client.schedules.runs(name, page_size=2)] == newest_first
    assert client.runs.list_page(schedule=name, state="failed").runs == []
    assert client.schedules.runs_page(name, limit=1).next_cursor
    assert client.schedules.get(name).last_run.id == runs[-1].id
    assert {request.json()["run_id"] for request in report.wait(3)} == set(newest_first)
    assert client.runs.delivery(runs[0].id).body_base64 == "/w=="

    with pytest.raises(workly.ConflictError):
        client.runs.cancel(runs[0].id)
    client.runs.wait(client.runs.retry(runs[0].id).id)
    assert [attempt.number for attempt in client.runs.attempts(runs[0].id)] == [1, 2]
    client.schedules.delete(name)
    assert name not in [schedule.name for schedule in client.schedules.list()]


def test_a_cron_preview_over_a_period(client):
    start, end = datetime(2040, 1, 1, tzinfo=UTC), datetime(2040, 1, 2, tzinfo=UTC)
    preview = client.schedules.preview_cron("@hourly", timezone="Europe/Lisbon", from_=start, until=end)
    assert (len(preview.next_runs), preview.interval_seconds) == (5, 3600)
    assert preview.spans == [workly.CronSpan(start, every_seconds=3600, count=24)]
