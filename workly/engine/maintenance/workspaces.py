"""Erasing what is left of deleted workspaces. Their queues are purged like any other deleted queue."""

from dataclasses import dataclass, field

from workly.domain.timings import POLL_SECONDS
from workly.engine.maintenance.batch_size import BatchSize
from workly.store import rollups, workflow_runs, workspace_removal
from workly.store.sql import Database

_BATCH = 1000
_REST_SECONDS = 3 * POLL_SECONDS


@dataclass(frozen=True)
class WorkspacePurge:
    """Nothing can be added meanwhile: whoever makes something in a workspace holds a lock on its row."""

    db: Database
    _size: BatchSize = field(default_factory=BatchSize)

    async def purge_deleted_workspaces(self) -> float:
        deleted = await workspace_removal.deleted(self.db)
        if not deleted:
            return _REST_SECONDS
        with self._size.up_to(_BATCH) as most:
            if await workflow_runs.remove_of_workspaces(self.db, list(deleted), most):
                return 0
            if await workspace_removal.remove_belongings(self.db, list(deleted), most):
                return 0
        # Purging a task still moves the counts of its group and its queue, so those go last.
        if emptied := [id for id, has_queues in deleted.items() if not has_queues]:
            if await workspace_removal.remove_groups(self.db, emptied, _BATCH):
                return 0
            await rollups.forget_removed_queues(self.db.slow)
            await workspace_removal.remove(self.db, emptied)
        return POLL_SECONDS
