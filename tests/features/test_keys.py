"""Debounce keys, and both kinds of key under racing clients."""

import random
from functools import partial

from tests.features.support import all_tasks, payloads, race, try_enqueue, wait_idle
from tests.harness import (
    ABSENT,
    LONG_BACKOFF,
    Reply,
    assert_fields,
    assert_stays,
    from_now,
    ids,
    seconds_between,
)


class TestDebounce:
    def test_a_match_takes_every_field_but_the_priority(self, api, any_replica, queue, endpoint):
        old, new, callback = endpoint(200), endpoint(200), endpoint(200)
        dropped = {"max_attempts": 9, "expires_in_seconds": 900, "on_complete": {"url": old.url}}
        first = any_replica().enqueue(
            queue, old.url, debounce_key="k", priority=5, delay_seconds=600, headers={"X-Old": "1"}, **dropped
        )
        taken = {"method": "PUT", "body": "new", "timeout_seconds": 7, "on_complete": {"url": callback.url}}
        match = try_enqueue(any_replica(), queue, new.url, debounce_key="k", priority=-5, **taken).expect(200)

        assert_fields(match, id=first["id"], priority=5, max_attempts=ABSENT, expires_at=ABSENT, **taken)
        (request,) = new.wait()
        assert (request.method, request.body, request.headers["X-Old"]) == ("PUT", b"new", None)
        callback.wait()
        assert old.count() == 0

    def test_each_match_postpones_it(self, api, paused_queue, hook):
        first = api.enqueue(paused_queue, hook.url, debounce_key="k")
        match = try_enqueue(api, paused_queue, hook.url, debounce_key="k", delay_seconds=600).expect(200)
        assert seconds_between(first["run_at"], match["run_at"]) > 599
        api.resume(paused_queue)
        assert_stays(hook.count, 0)

    def test_a_key_holds_within_one_queue_and_lane(self, api, queue, paused_queue, hook):
        places = [(queue, None), (queue, "a"), (queue, "b"), (paused_queue, "a")]
        fields = {"debounce_key": "k", "run_at": from_now(600)}
        made = [api.enqueue(name, hook.url, lane=lane, **fields) for name, lane in places]
        again = [try_enqueue(api, name, hook.url, lane=lane, **fields).expect(200) for name, lane in places]
        assert ids(again) == ids(made)
        api.enqueue(queue, hook.url, idempotency_key="k")

    def test_a_task_that_was_attempted_ended_or_replayed_does_not_match(self, api, paused_queue, endpoint):
        queue, slow = api.create_queue(**LONG_BACKOFF), endpoint(Reply(500, held=True))
        attempted = api.enqueue(queue, slow.url, debounce_key="k")
        slow.wait()
        second = api.enqueue(queue, slow.url, debounce_key="k", delay_seconds=600)
        api.act(second, "cancel").expect(200)
        slow.release()
        api.wait(attempted, last_status=500)
        api.enqueue(queue, slow.url, debounce_key="k", delay_seconds=600)

        replayed = api.enqueue(paused_queue, slow.url, debounce_key="k")
        for action in ("cancel", "retry"):
            api.act(replayed, action).expect(200)
        api.enqueue(paused_queue, slow.url, debounce_key="k")

    def test_in_a_batch_the_last_item_wins(self, api, queue, hook):
        batch = [{"url": hook.url, "debounce_key": key, "payload": n} for n, key in enumerate("abaa")]
        results = api.post(f"/v1/queues/{queue}/tasks:batch", {"tasks": batch}).expect(200)["results"]
        assert [result["created"] for result in results] == [True, True, False, False]
        assert [result["task"]["payload"] for result in results] == [3, 1, 3, 3]
        wait_idle(api, queue)
        assert sorted(payloads(hook)) == [1, 3]

    def test_racing_clients_make_one_task_and_each_is_shown_its_own_request(
        self, api, any_replica, paused_queue, hook
    ):
        send = partial(try_enqueue, queue=paused_queue, url=hook.url, debounce_key="k")
        replies = race([partial(send, any_replica(), payload=number) for number in range(24)])
        assert sorted(reply.status for reply in replies) == [200] * 23 + [201]
        assert [reply.json()["payload"] for reply in replies] == list(range(24))
        assert len(api.search(queue=paused_queue)) == 1

    def test_a_match_that_races_with_delivery_is_what_gets_sent(self, api, any_replica, hook):
        queue = api.create_queue(max_concurrency=10)

        def update(key, clients):
            replies = [
                try_enqueue(clients[n % 2], queue, hook.url, debounce_key=key, payload=n, delay_seconds=0.01)
                for n in range(25)
            ]
            return {reply.json()["id"]: n for n, reply in enumerate(replies)}

        updates = race([partial(update, key, (any_replica(), any_replica())) for key in "abc"])
        wait_idle(api, queue)
        sent = [(request.headers["Workly-Task-Id"], request.json()) for request in hook.requests]
        assert sorted(sent) == sorted(item for latest in updates for item in latest.items())


class TestIdempotency:
    def test_racing_clients_make_one_queue_and_one_task(self, api, any_replica, hook):
        queue = api.queue_name()
        replies = race(
            [partial(try_enqueue, any_replica(), queue, hook.url, idempotency_key="k") for _ in range(16)]
        )
        assert sorted(reply.status for reply in replies) == [200] * 15 + [201]
        assert len({reply.json()["id"] for reply in replies}) == 1
        wait_idle(api, queue)
        assert hook.count() == 1

    def test_racing_batches_in_any_order_agree_on_every_key(self, api, any_replica, paused_queue, hook):
        keys, group = [f"key-{number}" for number in range(40)], api.create_group()

        def send(client, seed):
            # With a group a batch takes a transaction, and without one a single statement.
            fields = {"url": hook.url, "group_id": group["id"] if seed % 4 < 2 else None}
            tasks = [fields | {"idempotency_key": key} for key in random.Random(seed).sample(keys, len(keys))]
            return client.post(f"/v1/queues/{paused_queue}/tasks:batch", {"tasks": tasks}).expect(200)

        batches = race([partial(send, any_replica(), seed) for seed in range(8)])
        results, stored = (
            [one for batch in batches for one in batch["results"]],
            all_tasks(api, queue=paused_queue),
        )
        assert sorted(one["task"]["idempotency_key"] for one in results if one["created"]) == sorted(keys)
        assert {one["task"]["id"] for one in results} == set(ids(stored))
        assert api.refresh(group)["total"] == sum("group_id" in task for task in stored)
