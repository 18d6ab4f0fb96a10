"""An app's client. It is a blocking one, which serves every thread and every event loop."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from workly.sdk.client import AsyncWorkly, Workly
from workly.sdk.functions.connections import make_http_client, tls_context
from workly.sdk.functions.threads import in_thread
from workly.sdk.pools import Pools
from workly.sdk.transport import Transport


class Clients:
    def __init__(self, given: Workly | AsyncWorkly | None) -> None:
        self._given = given
        self._made: dict[int, Workly] = {}  # By process, since its connections serve no other.

    def get(self) -> Workly:
        if isinstance(self._given, Workly):
            return self._given
        pid = os.getpid()
        return self._made.get(pid) or self._made.setdefault(pid, self._make())

    def given_or(self, other: Workly) -> Workly:
        return other if self._given is None else self.get()

    @property
    def can_lend(self) -> bool:
        """Not with an `http_client` of the application's, which alone knows its proxy or its CA."""
        return not isinstance(self._given, Workly) or isinstance(self._given._pools, Pools)

    @asynccontextmanager
    async def for_one_wait(self) -> AsyncIterator[AsyncWorkly]:
        """A call that the server holds takes a connection anyway, and this one cannot outlive its loop."""
        model = (await in_thread(self.get))._transport
        async with httpx.AsyncClient(timeout=model.http.timeout, verify=await in_thread(tls_context)) as http:
            client = AsyncWorkly(http_client=http)
            _lend(model, client._transport)
            yield client

    def _make(self) -> Workly:
        client = Workly(http_client=make_http_client(timeout_seconds=30))
        if self._given is not None:
            _lend(self._given._transport, client._transport)
        return client


def _lend(model: Transport, borrower: Transport) -> None:
    """Its URL, key, workspace and retries."""
    vars(borrower).update(vars(model), pools=borrower.pools)
