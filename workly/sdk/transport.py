"""Calls, written once for both clients.

A call is a generator of steps: it yields a request to send or a number of seconds to wait, and gets
back the response or the error. Only the two transports at the end do any I/O.
"""

import functools
import os
import random
import time
import warnings
from collections.abc import Generator, Mapping
from typing import Any, ClassVar, TypeVar
from weakref import WeakSet

import httpx

from workly._version import __version__
from workly.sdk import encoding
from workly.sdk.decoding import parse, reader
from workly.sdk.errors import ERROR_BY_CODE, ERROR_BY_STATUS, APIConnectionError, APIError
from workly.sdk.pools import GivenPool, Pools

T = TypeVar("T")
Outcome = httpx.Response | httpx.RequestError
Steps = Generator[httpx.Request | float, Any, T]

DEFAULT_URL = "http://localhost:7337"
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 8.0
# Workly's own 429 asks for a long wait only under a quota, where an earlier try would be refused again.
LONGEST_QUOTA_WAIT_SECONDS = 60.0
_IS_HELD = "workly_is_held"


def default_url() -> str:
    return _tidy_url(os.environ.get("WORKLY_URL") or DEFAULT_URL)


def _tidy_url(url: str) -> str:
    return url.strip().rstrip("/")


# Parsing is a sixth of the cost of an enqueue, and a queue's URL is the same each time.
_parsed_url = functools.lru_cache(maxsize=256)(httpx.URL)


def _without_credentials(url: str) -> str:
    try:
        parsed = httpx.URL(url)
        # Where the scheme was left out, the user and the password are not parsed as such.
        return str(parsed.copy_with(userinfo=b"")) if parsed.host else url.rpartition("@")[2]
    except httpx.InvalidURL as error:
        raise ValueError(f"The server's URL is not valid: {error}") from None


class Transport:
    pools: Pools[httpx.Client | httpx.AsyncClient] | GivenPool[httpx.Client | httpx.AsyncClient]

    # For the pytest plugin. An application makes its client on import, before any fixture can set WORKLY_URL.
    with_default_url: ClassVar[WeakSet["Transport"]] = WeakSet()
    diverted_urls: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self, url: str | None, api_key: str | None, max_retries: int, workspace: str | None = None
    ) -> None:
        self.own_url = _tidy_url(url) if url else default_url()
        _without_credentials(self.own_url)  # This refuses a URL that is not valid.
        if not url:
            self.with_default_url.add(self)
        self._max_retries = max_retries
        self._headers = {"user-agent": f"workly-python/{__version__}", "accept": "application/json"}
        # A key read from a file often ends in a newline.
        if key := (os.environ.get("WORKLY_API_KEY", "") if api_key is None else api_key).strip():
            if not key.isprintable():
                raise ValueError("The API key holds a line break or another control character.")
            self._headers["authorization"] = f"Bearer {key}"
        named = os.environ.get("WORKLY_WORKSPACE", "") if workspace is None else workspace
        self.own_workspace = named.strip() or None
        if not named.strip().isprintable():
            raise ValueError("The workspace's name holds a line break or another control character.")

    @property
    def http(self) -> httpx.Client | httpx.AsyncClient:
        return self.pools.current()

    @property
    def url(self) -> str:
        return self.diverted_urls.get(self.own_url, self.own_url)

    @property
    def workspace(self) -> str | None:
        """A test's server has only `default`, so a client that is diverted there names none."""
        return None if self.own_url in self.diverted_urls else self.own_workspace

    @property
    def shown_url(self) -> str:
        return _without_credentials(self.url)

    def call(
        self,
        result: type[T],
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        traceparent: str | None = None,
        repeatable: bool = True,
        under: str | None = None,
        in_workspace: bool = True,
        is_held: bool = False,
    ) -> Steps[T]:
        """One API call with its retries, giving the reply, or its member `under`, as a `result`.

        `repeatable` says that doing it twice is the same as doing it once. `is_held` says that the server
        may keep the call waiting.
        """
        extra = {"traceparent": traceparent, "content-type": body and "application/json"}
        if in_workspace:
            extra["workly-workspace"] = self.workspace
        request = self.http.build_request(
            method,
            _parsed_url(f"{self.url}/v1{path}"),
            params=encoding.query(query) if query else None,
            content=body,
            headers=httpx.Headers(self._headers | encoding.given(extra), encoding="utf-8"),
            extensions={_IS_HELD: True} if is_held else None,
        )
        outcome: Outcome = yield request
        for retries_so_far in range(self._max_retries):
            if not _may_retry(outcome, repeatable):
                break
            yield _wait_seconds(outcome, retries_so_far)
            outcome = yield request

        if isinstance(outcome, httpx.RequestError):
            cause = str(outcome) or type(outcome).__name__
            raise APIConnectionError(f"No reply from {self.shown_url}: {cause}") from outcome
        if not outcome.is_success:
            raise self._refusal(outcome)
        if ignored := outcome.headers.get("workly-ignored"):
            warnings.warn(f"{method} {path}: the server ignored unknown keys: {ignored}", stacklevel=1)
        if result is httpx.Response:
            return outcome  # type: ignore[return-value]
        try:
            reply: Any = None if outcome.status_code == httpx.codes.NO_CONTENT else parse(outcome.content)
            value: T = reader(result)(reply[under] if under else reply)  # type: ignore[arg-type]
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise self._not_ours(outcome) from error
        return value

    def _refusal(self, response: httpx.Response) -> APIError:
        if response.is_redirect:
            moved = f"{self.shown_url} redirects to {response.headers.get('location')}"
            return _api_error(response, "unknown", f"{moved}; give the server's final URL.")
        try:
            error = response.json()["error"]
            return _api_error(response, error["code"], error["message"])
        except (ValueError, TypeError, KeyError):
            return self._not_ours(response)

    def _not_ours(self, response: httpx.Response) -> APIError:
        """Most often a proxy's error page, or a URL that leads to something else."""
        start = " ".join(response.text[:120].split())
        said = f"HTTP {response.status_code} {start}".rstrip()
        return _api_error(response, "unknown", f"The reply from {self.shown_url} is not Workly's: {said}")


def _api_error(response: httpx.Response, code: str, message: str) -> APIError:
    status = response.status_code
    error = (ERROR_BY_CODE.get((status, code)) or ERROR_BY_STATUS.get(status, APIError))(
        status, code, message
    )
    error.retry_after_seconds = _retry_after_seconds(response)
    return error


def _retry_after_seconds(response: httpx.Response) -> float | None:
    asked = response.headers.get("retry-after", "")
    return float(asked) if asked.replace(".", "", 1).isdecimal() else None


def _is_own_overload(response: httpx.Response) -> bool:
    try:
        return bool(response.json()["error"]["code"] == "overloaded")
    except (ValueError, TypeError, KeyError):
        return False


def _may_retry(outcome: Outcome, repeatable: bool) -> bool:
    if isinstance(outcome, httpx.Response):
        return outcome.status_code == 429 or (repeatable and outcome.status_code in (502, 503, 504))
    if isinstance(outcome, httpx.UnsupportedProtocol | httpx.LocalProtocolError):
        return False
    never_sent = isinstance(outcome, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout)
    return never_sent or repeatable


def _wait_seconds(outcome: Outcome, retries_so_far: int) -> float:
    if isinstance(outcome, httpx.Response) and (asked := _retry_after_seconds(outcome)) is not None:
        return min(asked, LONGEST_QUOTA_WAIT_SECONDS if _is_own_overload(outcome) else LONGEST_WAIT_SECONDS)
    doubled = FIRST_WAIT_SECONDS * (1 << min(retries_so_far, 16))
    return min(doubled, LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1)


class BlockingTransport(Transport):
    pools: Pools[httpx.Client] | GivenPool[httpx.Client]

    def run(self, steps: Steps[T]) -> T:
        outcome: Outcome | None = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            try:
                if isinstance(step, httpx.Request):
                    outcome = self.pools.current(is_held=_IS_HELD in step.extensions).send(step)
                else:
                    time.sleep(step)
            except httpx.RequestError as error:
                outcome = error


class AsyncTransport(Transport):
    pools: Pools[httpx.AsyncClient] | GivenPool[httpx.AsyncClient]

    async def run(self, steps: Steps[T]) -> T:
        import anyio  # Comes with httpx, and works under both asyncio and Trio.

        outcome: Outcome | None = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            try:
                if isinstance(step, httpx.Request):
                    outcome = await self.pools.current(is_held=_IS_HELD in step.extensions).send(step)
                else:
                    await anyio.sleep(step)
            except httpx.RequestError as error:
                outcome = error
