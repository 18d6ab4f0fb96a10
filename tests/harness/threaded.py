"""A server that runs in threads of the test's own process."""

import contextlib
import socket
import socketserver
import threading


class ThreadedServer(socketserver.ThreadingTCPServer):
    """Listens on a free loopback port for the length of a `with`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        with contextlib.suppress(OSError):  # This wakes the thread, which otherwise polls twice a second.
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()
