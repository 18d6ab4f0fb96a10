"""The two clients."""

from typing import Self

import httpx

from workly.sdk.binding import Async, Blocking, Resource, operation
from workly.sdk.resources.alerts import Alerts, AsyncAlerts
from workly.sdk.resources.api_keys import APIKeys, AsyncAPIKeys
from workly.sdk.resources.attempts import AsyncAttempts, Attempts
from workly.sdk.resources.groups import AsyncGroups, Groups
from workly.sdk.resources.lanes import AsyncLanes, Lanes
from workly.sdk.resources.queues import AsyncQueues, Queues
from workly.sdk.resources.runs import AsyncRuns, Runs
from workly.sdk.resources.schedules import AsyncSchedules, Schedules
from workly.sdk.resources.tasks import AsyncTasks, Tasks
from workly.sdk.results import Identity
from workly.sdk.transport import AsyncTransport, BlockingTransport, Steps


class Client(Resource):
    @property
    def url(self) -> str:
        return self._transport.url

    @operation
    def whoami(self) -> Steps[Identity]:
        """The role of this client's API key."""
        return self._call(Identity, "GET", "/whoami")


class Workly(Client, Blocking):
    """A client for one server. Make one and share it, also between threads.

    `url` and `api_key` default to WORKLY_URL and WORKLY_API_KEY. An `http_client` of your own brings its
    own timeout, and is yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30.0,
        max_retries: int = 2,
        http_client: httpx.Client | None = None,
    ) -> None:
        transport = BlockingTransport(url, api_key, max_retries)
        transport.http = http_client or httpx.Client(timeout=timeout)
        super().__init__(transport)
        self._own_http = None if http_client else transport.http
        self.queues = Queues(transport)
        self.lanes = Lanes(transport)
        self.tasks = Tasks(transport)
        self.attempts = Attempts(transport)
        self.groups = Groups(transport)
        self.schedules = Schedules(transport)
        self.runs = Runs(transport)
        self.alerts = Alerts(transport)
        self.api_keys = APIKeys(transport)

    def close(self) -> None:
        if self._own_http:
            self._own_http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncWorkly(Client, Async):
    """`Workly` for async code: await its methods, and use `async for` on its iterators."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30.0,
        max_retries: int = 2,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        transport = AsyncTransport(url, api_key, max_retries)
        transport.http = http_client or httpx.AsyncClient(timeout=timeout)
        super().__init__(transport)
        self._own_http = None if http_client else transport.http
        self.queues = AsyncQueues(transport)
        self.lanes = AsyncLanes(transport)
        self.tasks = AsyncTasks(transport)
        self.attempts = AsyncAttempts(transport)
        self.groups = AsyncGroups(transport)
        self.schedules = AsyncSchedules(transport)
        self.runs = AsyncRuns(transport)
        self.alerts = AsyncAlerts(transport)
        self.api_keys = AsyncAPIKeys(transport)

    async def aclose(self) -> None:
        if self._own_http:
            await self._own_http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
