"""A reverse proxy that serves one server under a sub-path."""

import contextlib
import http.client
import socket
import socketserver

from tests.harness.threaded import ThreadedServer

PREFIX = "/jobs"


class SubPathProxy(ThreadedServer):
    """Passes requests under PREFIX on to `upstream`, with or without it, and refuses the rest."""

    def __init__(self, *, strips):
        super().__init__(_Handler)
        self.strips = strips
        self.upstream = None
        self.url = f"http://127.0.0.1:{self.port}{PREFIX}"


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
