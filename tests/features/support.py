"""Steps that several of these tests take."""

import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.harness import eventually

PUBLIC_URL = "https://workly.example"
SENDER = "alerts@example.com"
BACKLOG_DEADLINE = 60  # Seconds for hundreds of tasks on a busy machine.


def race(calls):
    """Make all these calls at once, and return their results in order."""
    start = threading.Barrier(len(calls))

    def when_all_are_ready(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(when_all_are_ready, calls))


def try_enqueue(api, queue, url, **fields):
    return api.post(f"/v1/queues/{queue}/tasks", {"url": url, **fields})


def enqueue_many(api, queue, count, **fields):
    sizes = [min(100, count - done) for done in range(0, count, 100)]
    return [task for size in sizes for task in api.enqueue_batch(queue, [fields] * size)]


def all_tasks(api, **query):
    return [task for page in api.pages("/v1/tasks", "tasks", limit=200, **query) for task in page]


def wait_stats(api, queue, **counts):
    return eventually(
        lambda: api.queue(queue)["stats"], lambda stats: counts.items() <= stats.items(), BACKLOG_DEADLINE
    )


def wait_idle(api, queue):
    return wait_stats(api, queue, due=0, scheduled=0, running=0)


def lane_path(queue, lane):
    return f"/v1/queues/{queue}/lanes/{quote(lane, safe='')}"


def get_lane(api, queue, lane):
    return api.get(lane_path(queue, lane)).expect(200)


def payloads(endpoint):
    return [request.json() for request in endpoint.requests]


def assert_refused(response, naming):
    assert response.verdict == (400, "invalid_request"), response
    assert naming in response.json()["error"]["message"]
