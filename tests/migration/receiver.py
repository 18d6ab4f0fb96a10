"""The endpoint of every task here. Its address is stored in the databases, so it outlasts a test."""

import threading
from collections import Counter

from tests.harness import Endpoint, Reply


class Receiver(Endpoint):
    """A task's path says how it is answered while the release runs. After `mend`, all succeed at once."""

    def __init__(self):
        super().__init__(self._answer)
        self._mended = threading.Event()

    def __exit__(self, *exc_info):
        self.mend()
        super().__exit__(*exc_info)

    def mend(self):
        self._mended.set()

    def task(self, path="ok", **fields):
        return {"url": f"{self.origin}/{path}", **fields}

    def deliveries(self):
        """How often each task has arrived, in the order of their first arrivals."""
        task_ids = [request.headers["Workly-Task-Id"] for request in self.requests]
        return Counter(filter(None, task_ids))  # Runs and alerts have none.

    def _answer(self, handler):
        request = handler.request_received
        path, attempt = request.target[1:], int(request.headers.get("Workly-Attempt", 0))
        task_id = request.headers["Workly-Task-Id"] or request.headers["Workly-Run-Id"]
        if path == "hang" and attempt == 1:
            self._mended.wait()
        statuses = {"down": 503, "gone": 410, "flaky": 500 if attempt < 3 else 200}
        status = 200 if self._mended.is_set() else statuses.get(path, 200)
        # A task's failures repeat one body, and no two tasks share a body or a header.
        Reply(status, f"{status} für {task_id}".encode(), {"X-Request-Id": f"{task_id}/{attempt}"})(handler)
