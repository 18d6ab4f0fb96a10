"""Groups: counts over a set of tasks, and one ending for them all."""

from typing import Literal

import msgspec

from workly.domain.workspaces import DEFAULT_ID

GroupStatus = Literal["open", "running", "succeeded", "failed"]


class Group(msgspec.Struct):
    id: str
    created_at: int
    name: str | None = None
    idempotency_key: str | None = None
    on_complete: str | None = None  # A JSON object.
    status: GroupStatus = "open"
    total: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    callback_task_id: str | None = None
    closed_at: int | None = None
    finished_at: int | None = None
    workspace_id: int = DEFAULT_ID
    is_awaited: bool | None = None  # A suspended task or the step of a workflow may wait for it to end.

    @property
    def remaining(self) -> int:
        return self.total - self.succeeded - self.failed - self.cancelled

    def move(self, old_state: str | None, new_state: str | None, count: int = 1) -> None:
        """Count tasks that change their state; None is outside the group. A finished group is frozen."""
        if self.finished_at is not None:
            return
        for state, step in ((old_state, -count), (new_state, count)):
            if state is None:
                self.total -= step
            elif state != "pending":
                setattr(self, state, getattr(self, state) + step)

    def finish_if_done(self, now_ms: int) -> bool:
        if self.status != "running" or self.remaining:
            return False
        self.status = "failed" if self.failed or self.cancelled else "succeeded"
        self.finished_at = now_ms
        return True
