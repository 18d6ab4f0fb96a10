"""The token of one target: one request at a time, renewed before it expires, with a rest between requests."""

import asyncio
import contextlib
import math
import random
import time
from collections.abc import AsyncIterator, Callable

from workly.delivery import grants
from workly.delivery.client import Sender
from workly.delivery.grants import NoToken, Token, TokenRequest
from workly.delivery.reading import Reading
from workly.delivery.urls import Profile
from workly.domain.clock import Clock
from workly.domain.outcomes import Result
from workly.domain.targets import Auth
from workly.domain.tasks import Task
from workly.domain.text import host_of
from workly.domain.turns import LimitForEach
from workly.metrics import Meter

TIMEOUT_MS = 10_000
# For this much of a request, attempts wait in their slots. After it they make room for other targets'.
PATIENCE_SECONDS = 0.25
_REST_STEP_SECONDS, _LONGEST_REST_SECONDS = 0.5, 10.0
# Past the rest that follows it. This outlasts the next request, so a backlog is not put back meanwhile.
_FAILURE_COUNTS_SECONDS = TIMEOUT_MS / 1000 + 1
# Tasks that were put back ask again well within this. If none has, the target has changed or gone.
_WANTED_SECONDS = 3 * TIMEOUT_MS / 1000
# Putting a task back costs three statements, so each that has been makes the next wait this much longer.
_SPACING_SECONDS = 0.002
# After this many tokens in a row have got 401, a backlog would otherwise wait for ever.
_MOST_REFUSALS = 3
REFUSED = Result("network_error", error="no token: the endpoint answers HTTP 401 to each new one")
_LARGEST_ANSWER_BYTES = 64 * 1024


def rest_seconds(setbacks: int) -> float:
    """The least time between two requests, after this many in a row that gave no token that worked."""
    return min(_LONGEST_REST_SECONDS, _REST_STEP_SECONDS * max(1, setbacks))


def use_seconds(lifetime: float) -> tuple[float, float]:
    """Return the ages at which a token is renewed, and at which it is no longer sent."""
    lifetime = max(1.0, lifetime)
    return lifetime - min(60, lifetime / 2), lifetime - min(10, lifetime / 4)


class TokenSockets:
    """One token server that hangs can take half of them. A wait for one is no failure of the target's."""

    def __init__(self, count: int) -> None:
        self._free, self._by_host = asyncio.Semaphore(count), LimitForEach(count // 2)

    @contextlib.asynccontextmanager
    async def one_for(self, url: str) -> AsyncIterator[None]:
        async with self._by_host.of(host_of(url)), self._free:
            yield


class TokenSource:
    def __init__(
        self,
        client: Sender,
        sockets: TokenSockets,
        clock: Clock,
        meter: Meter,
        auth: Auth,
        profile: Profile | None,
    ) -> None:
        self._sockets = sockets
        self._client, self._clock, self._meter, self._auth = client, clock, meter, auth
        if profile and profile.tls:  # The token server may be a public one, though the endpoint is not.
            profile = profile._replace(tls=profile.tls._replace(trusts_system_too=True))
        self._profile = profile
        self._line, self._renew_at, self._usable_until = "", 0.0, 0.0
        self._request: asyncio.Task[None] | None = None
        self._waiters: list[Callable[[], None]] | None = None  # None once the request has taken too long.
        self._sent_at: float | None = None  # None while the request waits for a socket.
        self._answered_at = self._wanted_at = -math.inf
        self._denied_networks = ""
        self._failed_requests = self._refused_tokens = 0  # Each in a row.
        self._put_back = 0  # Tasks, since the last request began.
        self._failure: Result | None = None
        self._failed_at_ms = 0

    def is_like(self, other: "TokenSource") -> bool:
        return (self._auth, self._profile) == (other._auth, other._profile)

    @property
    def header_line(self) -> str:
        """Empty if there is no token to send."""
        return self._line if time.monotonic() < self._usable_until else ""

    def renew_if_due(self, denied_networks: str) -> None:
        now = time.monotonic()
        self._wanted_at, self._denied_networks = now, denied_networks
        if now >= self._renew_at and self._request is None and now >= self._next_request_at:
            self._waiters, self._sent_at, self._put_back = [], None, 0
            self._request = asyncio.create_task(self._renew())

    def call_soon_with_answer(self, waiter: Callable[[], None]) -> bool:
        """Return whether an answer is worth waiting for. If so `waiter` is called, even if none comes."""
        if self._waiters is not None:
            self._waiters.append(waiter)
        return self._waiters is not None

    def failure_for(self, task: Task) -> Result | None:
        """A failed request costs one attempt of each task that was due by then. The others await the next."""
        is_recent = time.monotonic() < self._next_request_at + _FAILURE_COUNTS_SECONDS
        return self._failure if is_recent and task.run_at < self._failed_at_ms else None

    def next_wait_ms(self) -> int:
        """Call this for each task that is put back. Return when it is worth trying again."""
        self._put_back += 1
        if self._request:
            until_timeout = TIMEOUT_MS / 1000 - (time.monotonic() - self._sent_at if self._sent_at else 0)
            seconds = min(until_timeout, self._put_back * _SPACING_SECONDS)
        else:
            seconds = self._next_request_at - time.monotonic()
        return round(1000 * max(seconds, random.uniform(0.25, 1)))

    def note_answer(self, line: str, status: int) -> None:
        """`line` is what the attempt carried. A late 401 must not drop the token that has replaced it."""
        if status != 401:  # Even for a dropped token, since a 401 for one path tends to come back first.
            self._refused_tokens = 0
            if self._failure is REFUSED:
                self._failure = None
        elif line is self._line:
            self._line, self._renew_at = "", 0.0
            self._refused_tokens += 1
            if self._refused_tokens >= _MOST_REFUSALS:
                self._failure, self._failed_at_ms = REFUSED, self._clock.now_ms()

    @property
    def _next_request_at(self) -> float:
        return self._answered_at + rest_seconds(self._failed_requests + self._refused_tokens)

    async def _renew(self) -> None:
        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._call_waiters)
        try:
            token = await self._fetch()
        except Exception as error:
            # The text of an error that we do not expect could hold anything.
            cause = str(error) if isinstance(error, NoToken) else type(error).__name__
            self._failure = Result("network_error", error=f"no token: {cause}")
            self._failed_at_ms = self._clock.now_ms()
            self._failed_requests += 1
            self._meter.asked_for_token("failure")
        else:
            if token:
                self._line, self._failure, self._failed_requests = token.header_line, None, 0
                self._renew_at, self._usable_until = (
                    time.monotonic() + age for age in use_seconds(token.lifetime_seconds)
                )
                self._meter.asked_for_token("success")
        timer.cancel()
        self._request, self._answered_at = None, time.monotonic()
        self._call_waiters()

    def _call_waiters(self) -> None:
        waiters, self._waiters = self._waiters, None
        for waiter in waiters or ():
            waiter()

    async def _fetch(self) -> Token | None:
        """Return None if this process is stopping, or the token is no longer wanted."""
        request = await self._build_request()
        async with self._sockets.one_for(request.url):
            self._sent_at = time.monotonic()
            if self._sent_at - self._wanted_at > _WANTED_SECONDS:
                return None
            result = await self._send(request)
        if result.outcome == "lost":
            return None
        if result.status is None:
            raise NoToken(result.error)
        return grants.read_token(
            request, result.status, result.exact_body or (result.response_body or "").encode()
        )

    async def _send(self, request: TokenRequest) -> Result:
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        url, headers, body, _ = request
        exchange = self._client.send(
            "POST", url, headers, body, TIMEOUT_MS, answer.set_result, self._denied_networks, self._profile
        )
        exchange.reading = Reading(_LARGEST_ANSWER_BYTES)
        try:
            return await asyncio.shield(answer)
        finally:
            exchange.abort()

    async def _build_request(self) -> TokenRequest:
        if oauth2 := self._auth.oauth2:
            return grants.client_credentials(
                oauth2.token_url, oauth2.client_id, oauth2.client_secret, oauth2.scope, oauth2.audience
            )
        google = self._auth.google
        assert google and isinstance(google.service_account, dict)
        return await asyncio.to_thread(grants.google_id_token, google.service_account, google.audience)
