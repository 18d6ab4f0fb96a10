"""This version migrates the database while the first release is at work on it."""

import pytest

from tests.faults.conftest import at_production_timings
from tests.faults.footprint import assert_no_work_is_left
from tests.faults.ledger import AFTER_A_CRASH, WIDE, outcomes
from tests.harness import eventually
from tests.harness.released import FORMAT_1, unpack_release


@pytest.mark.slow
@at_production_timings  # The released version has no others.
def test_the_old_server_stops_taking_work_and_nothing_is_lost(start_server, ledger, endpoint, tmp_path):
    old = start_server("serve", binary=unpack_release(FORMAT_1, tmp_path))
    assert "workly_stalled_seconds" not in old.api.get("/metrics").body.decode(), "this is not the old code"
    reports, interrupted = endpoint(200), ledger.hold(old.api)
    callback, queue = {"url": reports.url}, old.api.create_queue(paused=True, **WIDE)
    group = old.api.create_group(on_complete=callback)

    def enqueue_with_reactions(api):
        return ledger.enqueue(api, queue, 20, group_id=group["id"], on_complete=callback)

    called_back = enqueue_with_reactions(old.api)
    with ledger.load(old):
        new = start_server("serve", **old.storage)
        eventually(lambda: ledger.refusals)
    assert all(refusal.status >= 500 for refusal in ledger.refusals)
    ledger.release(interrupted)  # The old server has these answers, and can no longer record them.

    # It goes on running, on the same Redis, while the new one leads and delivers.
    with ledger.load(new):
        new.api.resume(queue)
        called_back += enqueue_with_reactions(new.api)
        for fields in {}, {"idempotency_key": "k"}, {"debounce_key": "k"}, {"group_id": group["id"]}:
            assert old.api.post(f"/v1/queues/{queue}/tasks", ledger.task(**fields)).status >= 500
        ledger.wait_for(called_back)
        ledger.wait_for(interrupted, attempt=2)
        eventually(lambda: "history moved" in new.log(), timeout=AFTER_A_CRASH)
        ledger.wait_for_flow()
    new.api.act(group, "close").expect(200)

    ledger.audit(new.api)
    assert [outcomes(new.api, task_id) for task_id in interrupted] == [["lost", "success"]] * 3
    assert new.api.wait(group, status="succeeded")["succeeded"] == len(called_back)
    eventually(
        lambda: {request.json().get("task_id") for request in reports.requests}, {*called_back, None}.__eq__
    )
    old.kill()
    assert_no_work_is_left(old.redis)
    assert not [record for record in new.log_records() if record["level"] == "ERROR"]
