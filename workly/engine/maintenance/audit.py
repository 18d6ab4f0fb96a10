"""Dropping the audit log's old entries."""

from dataclasses import dataclass

from workly.domain.clock import Clock, to_seconds
from workly.store import audit
from workly.store.sql import Sql

_AT_ONCE = 5000
_REST_SECONDS = 60.0


@dataclass(frozen=True)
class AuditRetention:
    sql: Sql
    clock: Clock
    keep_ms: int

    async def trim_audit_log(self) -> float:
        removed = await audit.remove_older(self.sql, self.clock.now_ms() - self.keep_ms, _AT_ONCE)
        return 0 if removed == _AT_ONCE else min(_REST_SECONDS, to_seconds(self.keep_ms))
