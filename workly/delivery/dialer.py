"""Opens a connection: DNS, the destination guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import re
import time
from functools import partial

from workly.delivery.connector import Connector
from workly.delivery.failures import NOT_HTTP, Blocked, Unreachable, cause_of
from workly.delivery.guard import Guard, is_listed, is_private_name
from workly.delivery.keep_alive import probe_when_silent
from workly.delivery.opening import Opening
from workly.delivery.proxy import Proxies, Proxy
from workly.delivery.resolver import Resolver
from workly.delivery.resumption import TlsSessions, offering
from workly.delivery.tls import TlsContexts, own_context
from workly.delivery.urls import Origin

_TUNNEL_REPLY = re.compile(rb"HTTP/1\.[01] ([0-9]{3})")


class _NotResumed(Unreachable):
    """A handshake that offered a session has failed."""


class Dialer:
    def __init__(self, guard: Guard, proxies: Proxies) -> None:
        self._loop = asyncio.get_running_loop()
        self._guard = guard
        self._proxies = proxies
        self._tls = own_context()
        self._tls_of_targets = TlsContexts()
        self._sessions = TlsSessions()
        self._resolver = Resolver()
        self._connector = Connector()

    async def dial(self, origin: Origin, deadline: float) -> Opening:
        """A failure leaves no socket open. The caller cancels at the deadline."""
        try:
            return await self._dial_once(origin, deadline)
        except _NotResumed:  # No request was sent, so the session need not cost an attempt.
            return await self._dial_once(origin, deadline)

    def close(self) -> None:
        self._resolver.close()

    async def _dial_once(self, origin: Origin, deadline: float) -> Opening:
        proxy = self._proxies.choose(origin)
        if proxy is None:
            return await self._reach(origin, deadline, self._guard)
        await self._check_before_proxy(origin)
        try:
            # The operator chose the proxy, and the proxy decides which destinations it serves.
            opening = await self._reach(proxy.origin, deadline, guard=None)
            if origin.tls:
                await _open_tunnel(opening, proxy, origin)
        except Unreachable as error:
            raise type(error)(f"proxy {proxy.origin.endpoint}: {error}") from None
        return await self._secure(opening, origin, deadline)

    async def _check_before_proxy(self, origin: Origin) -> None:
        """The proxy may pick any of the host's addresses, so all of them must be allowed."""
        if not origin.denied and not origin.is_external:
            return
        try:
            known = await self._resolver.addresses(origin.host)
        except Unreachable:
            if origin.denied:  # A list of networks cannot judge a host that has no address here.
                raise
            # Where all traffic goes through a proxy, often only the proxy can look up outside names.
            if is_private_name(origin.host):
                raise Blocked from None
            return
        for address in known:
            if is_listed(address, origin.denied):
                raise Blocked
            if origin.is_external and not self._guard.allows(address, is_external=True):
                raise Blocked

    async def _reach(self, origin: Origin, deadline: float, guard: Guard | None) -> Opening:
        known = await self._resolver.addresses(origin.host)
        allowed = [one for one in known if guard is None or guard.allows(one, is_external=origin.is_external)]
        allowed = [address for address in allowed if not is_listed(address, origin.denied)]
        if not allowed:
            raise Blocked
        address, opening = await self._connector.connect(allowed, origin.port)
        known.sort(key=address.__ne__)  # The next connection starts with the one that works.
        return await self._secure(opening, origin, deadline)

    async def _secure(self, opening: Opening, origin: Origin, deadline: float) -> Opening:
        """Turn on TCP keepalive, and start TLS if the origin asks for it."""
        plain = opening.transport
        try:
            opening.check_open()
            probe_when_silent(opening.tcp)
            if origin.tls:
                await self._start_tls(opening, origin, deadline)
        except BaseException as error:
            plain.abort()
            if isinstance(error, OSError):
                raise Unreachable(cause_of(error)) from None
            raise
        return opening

    async def _start_tls(self, opening: Opening, origin: Origin, deadline: float) -> None:
        files = origin.profile and origin.profile.tls
        context = await self._tls_of_targets.of(files) if files else self._tls
        opening.check_open()
        session = self._sessions.find(origin, context)
        try:
            secured = await self._loop.start_tls(
                opening.transport,
                opening,
                context if session is None else offering(session, context),
                server_hostname=origin.host.rstrip("."),
                # Past the deadline, so that a silent peer is a timeout like any other.
                ssl_handshake_timeout=max(0, deadline - time.monotonic()) + 1,
            )
            if secured is None:
                raise ConnectionResetError
        except BaseException as error:
            if session is not None:
                self._sessions.pause(origin)
                if isinstance(error, OSError):
                    raise _NotResumed(cause_of(error)) from None
            raise
        opening.transport = secured
        opening.check_open()
        opening.keep_session = partial(self._sessions.keep, origin, secured.get_extra_info("ssl_object"))


async def _open_tunnel(opening: Opening, proxy: Proxy, origin: Origin) -> None:
    head = f"CONNECT {origin.endpoint} HTTP/1.1\r\nHost: {origin.endpoint}\r\n{proxy.authorization_line}\r\n"
    try:
        opening.transport.write(head.encode())
        reply = _TUNNEL_REPLY.match(await opening.take_head())
        if reply is None:
            raise Unreachable(NOT_HTTP)
        if not reply[1].startswith(b"2"):
            raise Unreachable(f"tunnel refused with HTTP {reply[1].decode()}")
    except BaseException:
        opening.transport.abort()
        raise
