"""Reporting failures. An alert is only stored here, and `courier.py` sends it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from workly.alerts.digest import counted
from workly.domain.clock import MINUTE, SECOND, Clock, show_time
from workly.domain.ids import IdMaker, random_token
from workly.domain.outcomes import SHOWN_ERROR_LENGTH
from workly.domain.queues import Queue
from workly.domain.timings import POLL_SECONDS
from workly.store import alerts, counts, installation, queues, workspaces
from workly.store.alerts import PendingAlert
from workly.store.counts import Failures
from workly.store.sql import Database, Sql

CHECK_EVERY_MS, QUIET_MS = MINUTE, 30 * MINUTE
# A task's end is stamped a moment before it is committed, so the last moment is left to the next check.
_UNSETTLED_MS = 2 * SECOND
_SHOWN_ERRORS, _SHOWN_SUBJECTS = 3, 50
_REST_SECONDS = 2 * POLL_SECONDS


@dataclass(frozen=True)
class Alerter:
    db: Database
    clock: Clock
    ids: IdMaker
    public_url: str | None

    async def check_for_failures(self) -> float:
        now, is_wanted = self.clock.now_ms(), await alerts.any_channel(self.db)
        # A lock that nobody releases is a timer that all dispatchers share.
        if is_wanted and await installation.take_lock(self.db, "alerts", random_token(), now, CHECK_EVERY_MS):
            until = now - _UNSETTLED_MS
            starts = await alerts.unreported(self.db.slow, until, QUIET_MS)
            by_workspace = defaultdict(list)
            for queue in (await queues.by_id(self.db.slow, starts)).values():
                by_workspace[queue.workspace.id].append(queue)
            for affected in by_workspace.values():
                await self._report_failures(sorted(affected, key=lambda queue: queue.name), starts, until)
        return _REST_SECONDS

    async def _report_failures(self, affected: list[Queue], starts: dict[int, int], until: int) -> None:
        """Store one alert about these queues, which are of one workspace."""
        sql = self.db.slow
        shown = affected[:_SHOWN_SUBJECTS]
        found = {queue: await counts.failures(sql, queue.id, starts[queue.id], until) for queue in shown}
        if not (found := {queue: failures for queue, failures in found.items() if failures}):
            return
        parts = [self._describe(queue, failures, starts[queue.id]) for queue, failures in found.items()]
        if unshown := affected[_SHOWN_SUBJECTS:]:
            parts.append(f"And {len(unshown)} more.")
        reported = [*found, *unshown]
        subject = _headline(*next(iter(found.items()))) if len(reported) == 1 else _summary(reported)
        now = self.clock.now_ms()
        alert = PendingAlert(
            self.ids.one("", now), subject, "\n\n".join(parts), now, affected[0].workspace.id
        )
        await self.db.transact(partial(_store, alert, [queue.id for queue in reported], until))

    def _describe(self, queue: Queue, failures: list[Failures], since: int) -> str:
        path = queue.page + ("?state=failed" if queue.kind == "queue" else "")
        errors = [f"  {one.tasks} x {one.error[:SHOWN_ERROR_LENGTH]}" for one in failures[:_SHOWN_ERRORS]]
        heading = f"{_headline(queue, failures)} since {show_time(since - since % SECOND)}"
        return "\n".join([heading, *errors, *([self.public_url + path] if self.public_url else [])])


async def _store(alert: PendingAlert, queue_ids: list[int], until: int, sql: Sql) -> None:
    # The lock keeps a deletion from missing these rows.
    if await workspaces.one(sql, alert.workspace_id, "keep"):
        await alerts.add_pending(sql, [alert])
        await alerts.mark_reported(sql, queue_ids, until)


def _headline(queue: Queue, failures: list[Failures]) -> str:
    failed = counted(sum(one.tasks for one in failures), "task" if queue.kind == "queue" else "run")
    return f"{queue.kind.capitalize()} {queue.name}: {failed} failed"


def _summary(affected: list[Queue]) -> str:
    kinds = [queue.kind for queue in affected]
    return "Failures in " + " and ".join(counted(kinds.count(kind), kind) for kind in sorted(set(kinds)))
