"""Noticing that someone holds an old snapshot of the database. `store/floors.py` says what follows."""

from dataclasses import dataclass

from workly.domain.clock import Clock
from workly.domain.timings import IDLE_POLL_SECONDS, POLL_SECONDS
from workly.store import floors
from workly.store.sql import Sql


@dataclass(frozen=True)
class SnapshotWatch:
    sql: Sql
    clock: Clock

    async def watch_snapshots(self) -> float:
        await floors.watch(self.sql, self.clock.now_ms())
        return POLL_SECONDS if self.sql.hints.is_snapshot_held else IDLE_POLL_SECONDS
