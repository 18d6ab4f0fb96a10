"""The endpoint of the load test. It keeps a ledger, and reports to Locust what became of each task."""

import itertools
import json
import time
from collections.abc import Callable, Iterable

import gevent
from gevent.pywsgi import WSGIServer

SLOW_SECONDS = 1


class Receiver:
    """Answers by the task's kind: `flaky` fails a third of first attempts, and `slow` takes a second."""

    def __init__(self, address: tuple[str, int], record: Callable[..., None]) -> None:
        self.record = record
        self.server = WSGIServer(address, self.answer, log=None, backlog=1024)
        self.numbers = itertools.count()
        self.awaited: set[int] = set()
        self.done: set[int] = set()

    def payload(self, kind: str) -> dict[str, object]:
        # The sender and the receiver are one process, so latency needs no agreement between clocks.
        return {"number": next(self.numbers), "kind": kind, "sent": time.monotonic()}

    def expect(self, payloads: Iterable[dict[str, object]]) -> None:
        """Note tasks that the server accepted. One may arrive before the reply to its enqueue."""
        self.awaited |= {payload["number"] for payload in payloads if payload["number"] not in self.done}

    def answer(self, request: dict, respond: Callable[..., None]) -> list[bytes]:
        payload = json.loads(request["wsgi.input"].read())
        number, kind = payload["number"], payload["kind"]
        if kind == "flaky" and number % 3 == 0 and request["HTTP_WORKLY_ATTEMPT"] == "1":
            respond("503 Service Unavailable", [])
            return []
        waited_ms = (time.monotonic() - payload["sent"]) * 1000
        self.report(kind, waited_ms, "doubled" if number in self.done else None)
        self.done.add(number)
        if kind == "slow":
            gevent.sleep(SLOW_SECONDS)
        self.awaited.discard(number)
        respond("204 No Content", [])
        return []

    def settle(self, seconds: float) -> None:
        """Wait for the tasks still on their way, and report each that does not come as a failure."""
        deadline = time.monotonic() + seconds
        while self.awaited and time.monotonic() < deadline:
            gevent.sleep(0.1)
        for _ in self.awaited:
            self.report("never arrived", seconds * 1000, "lost")

    def report(self, name: str, waited_ms: float, failure: str | None) -> None:
        error = RuntimeError(failure) if failure else None
        self.record(
            request_type="DELIVERY", name=name, response_time=waited_ms, response_length=0, exception=error
        )
