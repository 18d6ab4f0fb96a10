"""The two clients."""

from typing import Self

import httpx

from workly.sdk.binding import Async, Blocking, Resource, operation
from workly.sdk.pools import GivenPool, Pools
from workly.sdk.resources.alerts import Alerts, AsyncAlerts
from workly.sdk.resources.api_keys import APIKeys, AsyncAPIKeys
from workly.sdk.resources.attempts import AsyncAttempts, Attempts
from workly.sdk.resources.audit import AsyncAudit, Audit
from workly.sdk.resources.groups import AsyncGroups, Groups
from workly.sdk.resources.lanes import AsyncLanes, Lanes
from workly.sdk.resources.queues import AsyncQueues, Queues
from workly.sdk.resources.runs import AsyncRuns, Runs
from workly.sdk.resources.schedules import AsyncSchedules, Schedules
from workly.sdk.resources.signing_secret import AsyncSigningSecret, SigningSecret
from workly.sdk.resources.targets import AsyncTargets, Targets
from workly.sdk.resources.tasks import AsyncTasks, Tasks
from workly.sdk.resources.workflow_runs import AsyncWorkflowRuns, WorkflowRuns
from workly.sdk.resources.workflows import AsyncWorkflows, Workflows
from workly.sdk.resources.workspaces import AsyncWorkspaces, Workspaces
from workly.sdk.results import Identity
from workly.sdk.transport import AsyncTransport, BlockingTransport, Steps


class Client(Resource):
    @property
    def url(self) -> str:
        return self._transport.url

    @property
    def workspace(self) -> str | None:
        """The workspace that this client names. If it names none, its key decides: see `whoami`."""
        return self._transport.workspace

    @operation
    def whoami(self) -> Steps[Identity]:
        """The name and the role of this client's API key, and the workspace that it reaches."""
        return self._call(Identity, "GET", "/whoami")


class Workly(Client, Blocking):
    """A client for one server. Make one and share it, also between threads and forked workers.

    `url`, `api_key` and `workspace` default to WORKLY_URL, WORKLY_API_KEY and WORKLY_WORKSPACE. Only the root
    key needs a `workspace`: any other key belongs to one. An `http_client` of your own brings its own
    timeout, and is yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30.0,
        max_retries: int = 2,
        http_client: httpx.Client | None = None,
        workspace: str | None = None,
    ) -> None:
        transport = BlockingTransport(url, api_key, max_retries, workspace)
        self._pools = GivenPool(http_client) if http_client else Pools(httpx.Client, timeout)
        transport.pools = self._pools
        super().__init__(transport)
        self.queues = Queues(transport)
        self.lanes = Lanes(transport)
        self.tasks = Tasks(transport)
        self.attempts = Attempts(transport)
        self.groups = Groups(transport)
        self.schedules = Schedules(transport)
        self.runs = Runs(transport)
        self.targets = Targets(transport)
        self.workflows = Workflows(transport)
        self.workflow_runs = WorkflowRuns(transport)
        self.alerts = Alerts(transport)
        self.api_keys = APIKeys(transport)
        self.workspaces = Workspaces(transport)
        self.signing_secret = SigningSecret(transport)
        self.audit = Audit(transport)

    def close(self) -> None:
        for http in self._pools.to_close():
            http.close()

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
        workspace: str | None = None,
    ) -> None:
        transport = AsyncTransport(url, api_key, max_retries, workspace)
        self._pools = GivenPool(http_client) if http_client else Pools(httpx.AsyncClient, timeout)
        transport.pools = self._pools
        super().__init__(transport)
        self.queues = AsyncQueues(transport)
        self.lanes = AsyncLanes(transport)
        self.tasks = AsyncTasks(transport)
        self.attempts = AsyncAttempts(transport)
        self.groups = AsyncGroups(transport)
        self.schedules = AsyncSchedules(transport)
        self.runs = AsyncRuns(transport)
        self.targets = AsyncTargets(transport)
        self.workflows = AsyncWorkflows(transport)
        self.workflow_runs = AsyncWorkflowRuns(transport)
        self.alerts = AsyncAlerts(transport)
        self.api_keys = AsyncAPIKeys(transport)
        self.workspaces = AsyncWorkspaces(transport)
        self.signing_secret = AsyncSigningSecret(transport)
        self.audit = AsyncAudit(transport)

    async def aclose(self) -> None:
        for http in self._pools.to_close():
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
