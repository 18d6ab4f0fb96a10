"""A workspace's quotas, and what its keys hear and see of others."""

import contextlib
import http.client
import json
import signal
import time
from collections import Counter
from urllib.parse import urlsplit

import pytest

from tests.conftest import log_shown_on_failure, start_workly
from tests.harness import DEADLINE, Api, Reply, eventually, unique_name
from tests.metrics.scraping import scrape
from workly.engine.quotas import FULL_COUNT_LASTS_SECONDS

ROOT_KEY = "the-root-key-of-the-quota-tests"
SLOW_RATE = 0.001
MAX_IN_FLIGHT = 40
NEVER_SENT = {"url": "http://127.0.0.1/never-sent", "delay_seconds": 3600}


@pytest.fixture(scope="module", params=["dev", "serve"])
def servers(request):
    """The first dispatches. On `serve`, the last is another that only accepts tasks."""
    settings = {
        "WORKLY_API_KEY": ROOT_KEY,
        "WORKLY_LOG_FORMAT": "json",
        "WORKLY_MAX_IN_FLIGHT": MAX_IN_FLIGHT,
    }
    settings |= {"WORKLY_API_PROCESSES": 1, "WORKLY_DISPATCHER_PROCESSES": 1}
    with contextlib.ExitStack() as stack:
        started = [start_workly(request, stack, request.param, **settings)]
        if request.param == "serve":
            started.append(
                start_workly(request, stack, "serve", "--role", "api", **settings, **started[0].storage)
            )
        yield started


class Within(Api):
    def __init__(self, url, headers):
        super().__init__(url)
        self._credentials = headers


class Tenant:
    """It calls with a key of its own. `dev` has no keys, so there it names its workspace."""

    def __init__(self, servers, **quotas):
        self.root, self.name = servers[0].api, unique_name()
        self.path = f"/v1/workspaces/{self.name}"
        self.root.put(self.path, quotas).expect(201)
        self.headers = {"Workly-Workspace": self.name}
        if servers[0].mode == "serve":
            made = self.root.post("/v1/api-keys", {"name": "a", "role": "admin"}, self.headers).expect(201)
            self.headers = {"Authorization": f"Bearer {made['key']}"}
        self.api, self.replica = Within(servers[0].url, self.headers), Within(servers[-1].url, self.headers)

    def set_quotas(self, **quotas):
        self.root.put(self.path, quotas).expect(200)


@pytest.fixture
def tenant(servers, endpoint):
    made = []
    with log_shown_on_failure(servers[0]):
        yield lambda **quotas: made.append(Tenant(servers, **quotas)) or made[-1]
    for one in made:
        one.root.delete(one.path)


def enqueue(api, queue="q", **fields):
    return api.post(f"/v1/queues/{queue}/tasks", NEVER_SENT | fields)


def enqueue_batch(api, count, queue="q"):
    return api.post(f"/v1/queues/{queue}/tasks:batch", {"tasks": [NEVER_SENT] * count})


def assert_refused(reply, status, quota):
    assert reply.verdict == (status, "quota_exceeded" if status == 403 else "overloaded")
    assert quota in reply.json()["error"]["message"]


def test_max_queues_counts_schedules_too(tenant, hook):
    api = tenant(max_queues=2).api
    api.create_schedule(hook.url)
    enqueue(api).expect(201)
    assert_refused(enqueue(api, "more"), 403, "max_queues")
    assert_refused(api.put("/v1/queues/more", {}), 403, "max_queues")
    assert_refused(api.put("/v1/schedules/more", {"url": hook.url, "cron": "0 0 1 1 *"}), 403, "max_queues")
    assert_refused(
        api.post("/v1/groups", {"on_complete": {"url": hook.url, "queue": "more"}}), 403, "max_queues"
    )
    assert api.get("/v1/groups").expect(200)["groups"] == []
    api.post("/v1/groups", {"on_complete": {"url": hook.url, "queue": "q"}}).expect(201)
    api.put("/v1/queues/q", {}).expect(200)
    api.delete("/v1/queues/q").expect(204)
    enqueue(api, "more").expect(201)


def test_max_unfinished_tasks(tenant):
    one = tenant(max_unfinished_tasks=3)
    first = enqueue(one.api, idempotency_key="first").expect(201)
    assert_refused(enqueue_batch(one.api, 3), 403, "max_unfinished_tasks")
    enqueue_batch(one.api, 2, "other").expect(200)
    for api in (one.api, one.replica):
        assert_refused(enqueue(api, "new"), 403, "max_unfinished_tasks")
        assert_refused(enqueue(api, idempotency_key="second"), 403, "max_unfinished_tasks")
        assert enqueue(api, idempotency_key="first").expect(200)["id"] == first["id"]
    assert one.api.get("/v1/queues/new").status == 404
    assert len(one.api.search()) == 3
    enqueue(tenant(max_unfinished_tasks=1).api).expect(201)

    one.api.act(first, "cancel").expect(200)
    eventually(lambda: enqueue(one.api).status == 201)
    one.set_quotas()
    enqueue_batch(one.replica, 5).expect(200)
    one.set_quotas(max_unfinished_tasks=0)
    assert_refused(enqueue(one.replica), 403, "max_unfinished_tasks")


@pytest.mark.parametrize(("size", "quota"), [(1, 20), (100, 1001)])
def test_a_burst_at_one_process_stays_within_max_unfinished_tasks(tenant, size, quota):
    for one in [tenant(max_unfinished_tasks=quota) for _ in range(3)]:
        enqueue(one.api).expect(201)
        time.sleep(FULL_COUNT_LASTS_SECONDS)  # So that the first request that does not fit counts again.
        clients = [
            http.client.HTTPConnection(urlsplit(one.api.url).netloc, timeout=DEADLINE) for _ in range(40)
        ]
        for client in clients:
            client.connect()
        for client in clients:
            client.request(
                "POST", "/v1/queues/q/tasks:batch", json.dumps({"tasks": [NEVER_SENT] * size}), one.headers
            )
        statuses = Counter(client.getresponse().status for client in clients)
        for client in clients:
            client.close()
        assert statuses.keys() == {200, 403}
        assert 1 + size * statuses[200] <= quota


def test_max_enqueues_per_second_holds_over_all_servers(tenant):
    one = tenant(max_enqueues_per_second=SLOW_RATE)
    enqueue_batch(one.api, 5).expect(200)  # There is allowance for one.
    for api in (one.api, one.replica):
        for queue in ("q", "q", "new"):
            reply = enqueue(api, queue)
            assert_refused(reply, 429, "max_enqueues_per_second")
            assert 4 / SLOW_RATE < int(reply.headers["Retry-After"]) <= 5 / SLOW_RATE
    assert one.api.get("/v1/queues/new").status == 404
    assert len(one.api.search()) == 5

    one.set_quotas()
    eventually(lambda: enqueue(one.replica).status == 201)


def test_a_new_rate_holds_for_a_queue_that_is_in_use(tenant):
    one = tenant()
    enqueue(one.replica).expect(201)
    one.set_quotas(max_enqueues_per_second=SLOW_RATE)
    assert [enqueue(one.replica).status for _ in range(2)] == [201, 429]


def test_callbacks_and_runs_are_never_refused(tenant, hook):
    one = tenant()
    schedule = one.api.create_schedule(hook.url)
    queue = one.api.create_queue(paused=True)
    one.api.enqueue(queue, hook.url, on_complete={"url": hook.url})
    one.set_quotas(max_queues=0, max_unfinished_tasks=0, max_enqueues_per_second=SLOW_RATE)
    one.api.resume(queue)
    one.api.trigger(schedule)
    hook.wait(3)


def test_many_hung_queues_leave_slots_for_another_workspace(tenant, endpoint, hook):
    hung, flooder = endpoint(Reply(held=True)), tenant().api
    for number in range(MAX_IN_FLIGHT + 5):
        flooder.enqueue(f"q{number}", hung.url, timeout_seconds=600)
    hung.wait(MAX_IN_FLIGHT * 95 // 100)
    tenant().api.deliver("q", hook.url)
    assert hung.count() == MAX_IN_FLIGHT * 95 // 100


def follow_events(one, run):
    connection = http.client.HTTPConnection(*one.replica.address, timeout=DEADLINE)
    run(contextlib.closing(connection)).request("GET", "/v1/events", headers=one.headers)
    stream = connection.getresponse()
    assert b"ready" in b"".join(stream.readline() for _ in range(4))
    return stream


def hear_a_change(stream):
    assert b"".join(stream.readline() for _ in range(3)) == b"event: change\ndata: {}\n\n"


def test_a_workspace_hears_when_its_quotas_change(tenant, run):
    one = tenant()
    stream = follow_events(one, run)
    for most in range(10, 14):  # More than its making and the subscription could account for.
        one.root.put(one.path, {"max_queues": most}).expect(200)
        hear_a_change(stream)


def test_events_tell_only_of_the_keys_workspace(tenant, hook, run):
    def changes_until_revoked(one, stream):
        one.root.delete(one.path).expect(204)
        return stream.read().count(b"event: change")

    quiet, busy = tenant(), tenant()
    heard = follow_events(busy, run)
    # The making of `quiet`'s key is a change too, and each process publishes on its own beat. So wait for a
    # later change by the same process, which a delivery is not. The first event may be the subscription's.
    for _ in range(2):
        busy.api.post("/v1/groups", {}).expect(201)
        hear_a_change(heard)
    unheard = follow_events(quiet, run)
    for _ in range(2):
        busy.api.deliver("q", hook.url)
        hear_a_change(heard)
    assert changes_until_revoked(quiet, unheard) == 0


def test_metrics_and_logs_name_the_workspace(servers, tenant, endpoint):
    first, second, root = tenant(), tenant(), servers[0].api
    first.api.deliver("q", endpoint(404).url, until="failed")
    enqueue_batch(second.api, 2).expect(200)
    enqueue(root).expect(201)

    def workspaces(api):
        return {sample.labels.get("workspace") for sample in scrape(api).samples}

    eventually(lambda: scrape(first.api)("queue_failed", workspace=first.name, queue="q") == 1)
    assert [scrape(root)("tasks_enqueued_total", workspace=one.name) for one in (first, second)] == [1, 2]
    if servers[0].mode == "serve":
        assert workspaces(first.api) == {first.name}
        reader = root.post("/v1/api-keys", {"name": "reader", "role": "read"}).expect(201)["key"]
        assert workspaces(Api(root.url, reader)) == {"default", None}
    eventually(lambda: any(record.get("workspace") == first.name for record in servers[0].log_records()))

    root.delete(first.path).expect(204)
    root.put(first.path, {}).expect(201)
    assert first.name not in workspaces(root)


@pytest.mark.parametrize("servers", ["serve"], indirect=True)
def test_enqueues_go_on_while_redis_is_frozen(servers, tenant):
    api = tenant(max_enqueues_per_second=SLOW_RATE).api
    servers[0].redis.signal(signal.SIGSTOP)
    try:
        assert [enqueue(api).status for _ in range(5)] == [201] * 5
    finally:
        servers[0].redis.signal(signal.SIGCONT)
