"""Listening sockets. Each process opens its own on the same port, and the kernel shares out the clients."""

import contextlib
import socket
from collections.abc import Iterator
from typing import Any

from workly.domain.errors import StartupError

_BACKLOG = 1024


class Port:
    """Made before any process starts, to find out that the port is free."""

    def __init__(self, host: str | None, number: int) -> None:
        self._host = host.strip("[]") if host else "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
        self._is_dual_stack = self._host == "::" and socket.has_dualstack_ipv6()
        try:
            self._family = min(found[0] for found in socket.getaddrinfo(self._host, None))
            # First without sharing, or this would join another server that is on the port already.
            with socket.create_server((self._host, number), **self._options) as probe:
                self.number: int = probe.getsockname()[1]
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise StartupError(
                f"Cannot listen on {host or 'port'}{':' if host else ' '}{number}: {cause}"
            ) from None

    @property
    def _options(self) -> dict[str, Any]:
        return {"family": self._family, "dualstack_ipv6": self._is_dual_stack}

    @property
    def url(self) -> str:
        host = "127.0.0.1" if self._host in ("::", "0.0.0.0") else self._host
        return f"http://[{host}]:{self.number}" if ":" in host else f"http://{host}:{self.number}"

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep another server from finding the port free while this one starts. No client is let in."""
        with socket.socket(self._family) as holder:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)  # Old connections may linger.
            if self._family == socket.AF_INET6:
                holder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, not self._is_dual_stack)
            with self._explaining():
                holder.bind((self._host, self.number))
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
            yield

    def listen(self, *, shared: bool) -> socket.socket:
        with self._explaining():
            return socket.create_server(
                (self._host, self.number), backlog=_BACKLOG, reuse_port=shared, **self._options
            )

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StartupError(f"Cannot listen on port {self.number}: {error.strerror}") from None
