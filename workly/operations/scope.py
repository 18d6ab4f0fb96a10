"""What one caller can reach. Every name and every id that comes from outside is resolved here.

Whatever belongs to another workspace is simply not found. Tasks, attempts and lanes hang on a queue, so they
are in scope when that is.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from workly.domain.access import Caller
from workly.domain.errors import Missing
from workly.domain.groups import Group
from workly.domain.queues import Kind, Queue, is_name
from workly.domain.tasks import Task
from workly.domain.workspaces import full_name
from workly.operations.common import cursor_id, make_cursor
from workly.store import groups, queues, tasks
from workly.store.filters import Filter
from workly.store.sql import Sql
from workly.wire.values import OptionalPaging

T = TypeVar("T")
NOUNS: dict[Kind, str] = {"queue": "task", "schedule": "run"}


@dataclass(frozen=True)
class Scope:
    caller: Caller

    @property
    def workspace_id(self) -> int:
        return self.caller.workspace_id

    def full_name(self, name: str) -> str:
        """Text that is no name gives one that no queue has, so a slash cannot lead elsewhere."""
        return full_name(self.caller.workspace_id, name) if is_name(name) else ""

    async def queue_if_any(self, sql: Sql, name: str, kind: Kind = "queue") -> Queue | None:
        return await queues.named(sql, kind, self.full_name(name))

    async def queue(self, sql: Sql, name: str, kind: Kind = "queue") -> Queue:
        if queue := await self.queue_if_any(sql, name, kind):
            return queue
        raise Missing(kind, name)

    async def lock_queue_for_change(self, sql: Sql, name: str, kind: Kind = "queue") -> Queue:
        if queue := await queues.lock_for_change(sql, kind, self.full_name(name)):
            return queue
        raise Missing(kind, name)

    def queue_pages(
        self, sql: Sql, kind: Kind, *, after: str = "", size: int = 250
    ) -> AsyncIterator[list[Queue]]:
        after = full_name(self.workspace_id, after)
        return queues.pages(sql, kind, workspace_id=self.workspace_id, after=after, size=size)

    async def list_by_name(
        self, sql: Sql, kind: Kind, paging: OptionalPaging, show: Callable[[list[Queue]], Awaitable[list[T]]]
    ) -> tuple[list[T], str | None]:
        """Return one page of queues or schedules and the next cursor, or with no limit all of them."""
        after, limit = cursor_id(paging.cursor, f"{kind}s"), paging.limit
        if limit is None:
            return [
                one async for page in self.queue_pages(sql, kind, after=after) for one in await show(page)
            ], None
        found = await queues.page(
            sql, kind, full_name(self.workspace_id, after), limit + 1, self.workspace_id
        )
        cursor = make_cursor(f"{kind}s", 0, found[limit - 1].name) if len(found) > limit else None
        return await show(found[:limit]), cursor

    async def task(self, sql: Sql, id: str, kind: Kind = "queue") -> tuple[Task, Queue]:
        for task in await tasks.by_id(sql, [id]):
            queue = (await queues.by_id(sql, [task.queue_id])).get(task.queue_id)
            if queue and queue.kind == kind and queue.workspace.id == self.workspace_id:
                return task, queue
        raise Missing(NOUNS[kind], id)

    async def group(self, sql: Sql, id: str) -> Group:
        for group in await groups.by_id(sql, [id]):
            if group.workspace_id == self.workspace_id:
                return group
        raise Missing("group", id)

    def filter(self, **conditions: Any) -> Filter:
        """A `queue_id` among the conditions must be that of a queue which this scope has found."""
        return Filter(workspace_id=self.workspace_id, **conditions)
