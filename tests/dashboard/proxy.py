"""A reverse proxy that serves one server under a sub-path."""

import contextlib
import http.client
import socket
import socketserver
import threading

from tests.harness.timing import POLL_INTERVAL

PREFIX = "/jobs"


class SubPathProxy(socketserver.ThreadingTCPServer):
    """Passes requests under PREFIX on to `upstream`, with or without it, and refuses the rest."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *, strips):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.strips = strips
        self.upstream = None
        self.url = f"http://127.0.0.1:{self.server_address[1]}{PREFIX}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(POLL_INTERVAL,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    """One request a connection, so that the reply can be passed back as it comes, unread."""

    def handle(self):
        with contextlib.suppress(OSError):
            if request_line := self.rfile.readline().decode():
                self.relay(*request_line.split())

    def relay(self, method, target, version):
        headers = http.client.parse_headers(self.rfile)
        if not target.startswith(f"{PREFIX}/"):
            self.wfile.write(b"HTTP/1.1 404 Outside the sub-path\r\nConnection: close\r\n\r\n")
            return
        target = target.removeprefix(PREFIX) if self.server.strips else target
        del headers["Connection"]
        lines = [f"{method} {target} {version}", "Connection: close", *map(": ".join, headers.items())]
        body = self.rfile.read(int(headers.get("content-length", 0)))
        with socket.create_connection(self.server.upstream) as upstream:
            upstream.sendall("\r\n".join(lines).encode() + b"\r\n\r\n" + body)
            while chunk := upstream.recv(65536):
                self.wfile.write(chunk)
