"""The release writes one of everything that it can store."""

import base64
import contextlib
import random
from dataclasses import dataclass

from tests.harness import LONG_BACKOFF, NO_BACKOFF, Server, distant_cron, eventually
from tests.migration.replies import BULK, Replies

TOMORROW = {"delay_seconds": 86_400}
PATIENCE = 60  # In seconds. The release has no short timings.
_BULK_TASKS = 1200
_DELETED_TASKS = 3100  # More than a DELETE purges before it replies.


@dataclass(frozen=True)
class Snapshot:
    database: object
    replies: Replies


class Written:
    """Two snapshots of one installation, and the `records` in them by name.

    `crashed` was taken after a kill, with attempts in flight and a deleted queue half purged. `quiet` was
    taken once the release had dealt with those, so nothing in it changes until a test asks.
    """

    def __init__(self, release, database, redis, receiver):
        self.receiver, self.records = receiver, {}
        self._release, self._database, self._redis = release, database, redis
        with self._running("all"):
            self._write_finished()
            self._write_waiting()
            self._write_groups()
            self._write_schedules()
            self._write_bulk()
            self._write_in_flight()
        with self._running("api"):
            self._api.delete("/v1/queues/deleted").expect(204)
            replies = Replies(self._api)
        assert self._unpurged() > 0
        self.crashed = Snapshot(database.copy(), replies)
        with self._running("all"):
            self._wait_for_recovery()
            replies = Replies(self._api)
        self.quiet = Snapshot(database.copy(), replies)
        receiver.mend()

    @contextlib.contextmanager
    def _running(self, role):
        """It ends with a kill."""
        settings = {"WORKLY_API_PROCESSES": 1, "WORKLY_DISPATCHER_PROCESSES": 1}
        settings |= {"WORKLY_DATABASE_URL": self._database.url, "WORKLY_REDIS_URL": self._redis.url}
        with Server("serve", "--role", role, binary=self._release, **settings) as server:
            self._api = server.api
            yield

    def _queue(self, name, **settings):
        self._api.put(f"/v1/queues/{name}", {"max_concurrency": 20, **settings}).expect(201)

    def _add(self, name, queue, path="ok", until=None, **fields):
        """Every payload and key holds the task's name, by which a trace of it can be found."""
        if not {"body", "body_base64"} & fields.keys():
            fields["payload"] = {"private": f"payload of {name}."}
        if "debounce_key" not in fields:
            fields["idempotency_key"] = f"key of {name}."
        self.records[name] = self._api.enqueue(queue, **self.receiver.task(path, **fields))
        return self._wait(name, **until or {})

    def _wait(self, name, **fields):
        self.records[name] = eventually(
            lambda: self._api.refresh(self.records[name]), lambda now: fields.items() <= now.items(), PATIENCE
        )
        return self.records[name]

    def _act(self, name, action, **until):
        self._api.act(self.records[name], action).expect(200)
        self._wait(name, **until)

    def _write_finished(self):
        add, callback = self._add, {"on_complete": self.receiver.task(headers={"X-Token": "of a callback"})}
        succeeded, failed, noise = {"state": "succeeded"}, {"state": "failed"}, random.Random(1).randbytes
        self._queue("mixed", max_attempts=3, **NO_BACKOFF)
        add("plain", "mixed", until=succeeded)
        add("retried", "mixed", "flaky", succeeded, lane="a", priority=5, timeout_seconds=7)
        add("exhausted", "mixed", "down", failed, lane="a", method="PUT", headers={"X-Tenant": "Zoë"})
        add("refused", "mixed", "gone", failed, lane="b", max_attempts=9)
        add("expired", "mixed", until=failed, expires_in_seconds=0)
        add("cancelled", "mixed", **TOMORROW)
        self._act("cancelled", "cancel")
        add("empty", "mixed", until=succeeded, method="GET", body="")
        add("text", "mixed", until=succeeded, body="tab\t quote' back\\slash ✓", content_type="text/csv")
        add("binary", "mixed", until=succeeded, body_base64=base64.b64encode(bytes(range(256))).decode())
        add("large", "mixed", until=succeeded, body_base64=base64.b64encode(noise(100_000)).decode())
        add("replayed", "mixed", "flaky", failed, max_attempts=2)
        self._act("replayed", "retry", state="succeeded")
        add("debounced", "mixed", until=succeeded, debounce_key="spent")
        add("called back", "mixed", "flaky", succeeded, **callback)
        add("called back twice", "mixed", "gone", failed, **callback)
        self._act("called back twice", "retry", state="failed", attempt_count=2)
        add("erased", "mixed", until=succeeded)
        self._api.delete(f"/v1/tasks/{self.records.pop('erased')['id']}").expect(204)
        self._api.post("/v1/alert-channels", {"type": "webhook", "target": self.receiver.url}).expect(201)

    def _write_waiting(self):
        add, api, tried_once = self._add, self._api, {"state": "pending", "attempt_count": 1}
        self._queue("waiting", **LONG_BACKOFF)
        add("backing off", "waiting", "down", tried_once)
        add("cancelled between attempts", "waiting", "down", tried_once)
        self._act("cancelled between attempts", "cancel")
        add("replayed and waiting", "waiting", "gone", {"state": "failed"})
        api.pause("waiting")
        self._act("replayed and waiting", "retry", state="pending")
        add("due", "waiting", lane="a", priority=-3, on_complete=self.receiver.task())
        add("due and large", "waiting", body="compressible " * 10_000, expires_in_seconds=86_400)
        add("delayed", "waiting", **TOMORROW)
        add("debouncing", "waiting", debounce_key="fresh", **TOMORROW)
        api.put("/v1/queues/waiting/lanes/a", {"max_concurrency": 2}).expect(200)
        api.post("/v1/queues/waiting/lanes/idle/pause").expect(200)

        self._queue("ordered", lanes={"ordered": True}, **LONG_BACKOFF)
        for lane in "xy":
            add(f"{lane}0", "ordered", until={"state": "succeeded"}, lane=lane)
            add(f"{lane}1", "ordered", "down", tried_once, lane=lane)
            for place in range(2, 5):
                add(f"{lane}{place}", "ordered", lane=lane)
        self._act("x3", "cancel")
        self._act("y0", "retry", state="pending")  # It goes to the back of its lane.

    def _write_groups(self):
        members = {
            "open": [("ok", "succeeded")],
            "running": [("ok", "succeeded"), ("gone", "failed")],
            "succeeded": [("ok", "succeeded"), ("flaky", "succeeded")],
            "failed": [("ok", "succeeded"), ("gone", "failed")],
        }
        for status, tasks in members.items():
            name = f"{status} group"
            group = self._api.create_group(name=name, idempotency_key=name, on_complete=self.receiver.task())
            self.records[name] = group
            for place, (path, state) in enumerate(tasks):
                self._add(f"member {place} of {name}", "mixed", path, {"state": state}, group_id=group["id"])
            if status in ("open", "running"):
                self._add(f"waiting member of {name}", "waiting", group_id=group["id"])
            if status != "open":
                self._act(name, "close", status=status)

    def _write_schedules(self):
        api = self._api
        for name, path in ("nightly", "flaky"), ("stuck", "down"):
            backoff = LONG_BACKOFF if name == "stuck" else NO_BACKOFF
            schedule = self.receiver.task(
                path, cron=distant_cron(), missed="catch_up", payload=name, **backoff
            )
            api.put(f"/v1/schedules/{name}", schedule).expect(201)
        for name in "older run", "newer run":
            self.records[name] = api.trigger("nightly")
            self._wait(name, state="succeeded")
        self.records["waiting run"] = api.trigger("stuck")
        self._wait("waiting run", state="pending", attempt_count=1)
        # As if its slot had come, while that run waits to retry.
        stuck = "SELECT id FROM queues WHERE name = 'stuck'"
        self._database.sql(f"UPDATE schedules SET next_run_at = 0 WHERE queue_id = ({stuck})")
        [self.records["skipped run"]] = eventually(
            lambda: api.runs("stuck", state="skipped"), timeout=PATIENCE
        )

    def _write_bulk(self):
        for queue, count in (BULK, _BULK_TASKS), ("deleted", _DELETED_TASKS):
            self._queue(queue)
            self._add(f"first of {queue}", queue, "flaky", {"attempt_count": 1}, max_attempts=1)
            for _ in range(count // 100):
                self._api.enqueue_batch(queue, [self.receiver.task(payload=f"in {queue}.", **TOMORROW)] * 100)
            self._api.post(f"/v1/queues/{queue}/cancel-pending").expect(200)
        self._add("waiting in deleted", "deleted", **TOMORROW)

    def _write_in_flight(self):
        eventually(lambda: self._api.queue("_callbacks")["stats"], lambda n: n["due"] + n["running"] == 0)
        for queue, name in (
            ("held", "in flight"),
            ("held", "cancelled in flight"),
            ("paused", "in flight, paused"),
        ):
            self._api.put(f"/v1/queues/{queue}", {"timeout_seconds": 1800, "max_attempts": 1})
            task = self._add(name, queue, "hang", {"state": "running"})
            eventually(lambda task=task: self.receiver.deliveries()[task["id"]])
        self._act("cancelled in flight", "cancel", state="cancelled")
        self._api.pause("paused")

    def _wait_for_recovery(self):
        self._wait("in flight", state="succeeded")
        self._wait("in flight, paused", state="pending")
        eventually(lambda: self._api.attempts(self.records["cancelled in flight"]), timeout=PATIENCE)
        eventually(self._unpurged, lambda count: not count, PATIENCE)

    def _unpurged(self):
        deleted = "SELECT id FROM queues WHERE deleted_at IS NOT NULL"
        return int(self._database.sql(f"SELECT count(*) FROM tasks WHERE queue_id IN ({deleted})"))
