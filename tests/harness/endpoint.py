"""A receiving endpoint that tests can script."""

import contextlib
import http.server
import json
import socket
import threading
import time
from dataclasses import dataclass, field
from email.message import Message

from tests.harness.ports import free_port
from tests.harness.threaded import ThreadedServer
from tests.harness.timing import DEADLINE, eventually


@dataclass
class Request:
    """A request as it arrived. `at` is on the `time.monotonic` clock."""

    method: str
    target: str
    headers: Message
    body: bytes
    at: float

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """How to answer a request. A held reply is not sent until `Endpoint.release` is called."""

    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    held: bool = False

    def __call__(self, handler):
        if self.held:
            handler.server.await_release()
        handler.send_response(self.status)
        for name, value in {"Content-Length": len(self.body), **self.headers}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(self.body)


class Endpoint(ThreadedServer):
    """A loopback HTTP server that records requests and answers them from a script.

    Each step is a status code, a `Reply`, or a function that writes to the request handler, whose
    `request_received` it may read. The last step repeats.
    """

    def __init__(self, *replies):
        super().__init__(_Handler)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/hook"
        self.requests = []
        self._script = [Reply(step) if isinstance(step, int) else step for step in replies]
        self._releases = 0
        self._connections = []
        self._changed = threading.Condition()

    def __exit__(self, *exc_info):
        self.release()
        super().__exit__(*exc_info)
        self.drop_connections()

    def count(self):
        return len(self.requests)

    def wait(self, count=1, timeout=DEADLINE):
        """Wait until at least `count` requests have arrived, and return them all."""
        eventually(self.count, lambda arrived: arrived >= count, timeout)
        return list(self.requests)

    def release(self, count=float("inf")):
        """Let `count` held replies go, or by default all of them from now on."""
        with self._changed:
            self._releases += count
            self._changed.notify_all()

    def await_release(self):
        with self._changed:
            self._changed.wait_for(lambda: self._releases > 0)
            self._releases -= 1

    def drop_connections(self):
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def record(self, request):
        """Note a request and return the step of the script that answers it."""
        with self._changed:
            self.requests.append(request)
            return self._script[min(len(self.requests), len(self._script)) - 1]

    def process_request(self, request, client_address):
        self._connections.append(request)
        super().process_request(request, client_address)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # The sender is free to hang up on a reply.
            super().handle()

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        target = self.requestline.split(" ")[1]  # Unlike self.path, never normalised.
        self.request_received = Request(self.command, target, self.headers, body, time.monotonic())
        self.server.record(self.request_received)(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


def closed_port_url():
    """A loopback URL where connections are refused."""
    return f"http://127.0.0.1:{free_port()}/hook"
