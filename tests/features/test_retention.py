"""What is forgotten, and when. This takes a server with settings of its own."""

from tests.harness import Reply, eventually


def test_each_kind_of_record_is_kept_for_its_own_period(start_server, mode, hook, endpoint):
    periods = {"WORKLY_RETENTION": "2s", "WORKLY_FAILED_RETENTION": "0", "WORKLY_RUN_RETENTION": "1s"}
    api, slow = start_server(mode, **periods).api, endpoint(Reply(held=True))
    queue, schedule = api.create_queue(), api.create_schedule(hook.url)

    failed = api.deliver(queue, endpoint(404).url, until="failed")
    waiting = api.enqueue(queue, hook.url, delay_seconds=600)
    cancelled_in_flight = api.enqueue(queue, slow.url)
    slow.wait()
    api.act(cancelled_in_flight, "cancel").expect(200)
    old_run, newest_run = api.trigger(schedule), api.trigger(schedule)
    open_group, done_group = api.create_group(), api.create_group()
    succeeded = api.enqueue(queue, hook.url, idempotency_key="k", group_id=open_group["id"])
    api.act(done_group, "close").expect(200)

    for path in (f"tasks/{succeeded['id']}", f"groups/{done_group['id']}", f"runs/{old_run['id']}"):
        eventually(lambda path=path: api.get(f"/v1/{path}").status == 404, timeout=20)
    for kept in (failed, waiting, cancelled_in_flight, newest_run):
        api.refresh(kept)
    assert api.refresh(open_group)["succeeded"] == 1
    assert [attempt["task_id"] for attempt in api.get("/v1/attempts").json()["attempts"]] == [failed["id"]]
    assert api.get(f"/v1/queues/{queue}/activity").expect(200)["retention_seconds"] == 2
    api.enqueue(queue, hook.url, idempotency_key="k")
