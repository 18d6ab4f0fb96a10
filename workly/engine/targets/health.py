"""Disabling a target that has answered 410, or whose attempts have all failed for `disable_after_seconds`.

Results are summed up in memory, and compared with the targets' rows a few times a second. A row is written
only when a run of failures begins or ends, so a healthy target costs no write.
"""

import logging
import time
from collections import deque
from collections.abc import Mapping
from functools import partial

from workly.domain.alert_events import TargetDisabled
from workly.domain.clock import Clock, show_time
from workly.domain.ids import IdMaker
from workly.domain.outcomes import HEALTHY_OUTCOMES, Result
from workly.domain.target_health import Tally, failing_since, reason_to_disable
from workly.domain.targets import Target
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.targets.cache import ReadyTarget
from workly.metrics import Meter
from workly.store import alerts, listeners, target_health
from workly.store.alerts import PendingAlert
from workly.store.sql import Pool, Sql

log = logging.getLogger(__name__)

_REST_SECONDS = 0.25
# Another dispatcher may not have written an earlier failure yet, so each success is applied once more.
SECOND_LOOK_SECONDS = 2.0


class TargetHealth:
    def __init__(self, pool: Pool, clock: Clock, ids: IdMaker, meter: Meter) -> None:
        self._pool, self._clock, self._ids, self._meter = pool, clock, ids, meter
        self._tallies: dict[str, Tally] = {}  # By the target's id.
        self._second_looks = deque[tuple[float, dict[str, int]]]()  # When, and the times of successes.
        self._is_resting = True
        self.has_news = Wakeup()

    def note(self, target: ReadyTarget, result: Result) -> None:
        if target.disable_after_ms is None or result.outcome == "lost":
            return
        tally = self._tallies.get(target.id)
        if tally is None:
            tally = self._tallies[target.id] = Tally()
        if result.outcome in HEALTHY_OUTCOMES:
            tally.add_success(self._clock.now_ms())
        else:
            tally.add_failure(self._clock.now_ms(), target.version, result.error or "")
        if target.is_external and result.status == 410:
            tally.add_gone(target.version)
            target.is_gone = True
        if self._is_resting or target.is_gone:
            self._is_resting = False
            self.has_news.set()

    async def judge_targets(self) -> float:
        tallies, self._tallies = self._tallies, {}
        successes = {id: tally.succeeded_at for id, tally in tallies.items() if tally.succeeded_at}
        while self._second_looks and self._second_looks[0][0] <= time.monotonic():
            for id, succeeded_at in self._second_looks.popleft()[1].items():
                tallies.setdefault(id, Tally()).add_success(succeeded_at)
        try:
            if tallies:
                await self._apply(tallies)
        except BaseException:
            for id, tally in tallies.items():
                self._tallies.setdefault(id, Tally()).add(tally)
            raise
        if successes:
            self._second_looks.append((time.monotonic() + SECOND_LOOK_SECONDS, successes))
        self._is_resting = not (tallies or self._tallies or self._second_looks)
        return UNTIL_WOKEN if self._is_resting else _REST_SECONDS

    async def _apply(self, tallies: Mapping[str, Tally]) -> None:
        failed_ids = [id for id, tally in tallies.items() if tally.last_failed_at]
        changing = [
            target.id
            for target in await target_health.failing_or_among(self._pool, list(tallies), failed_ids)
            if failing_since(target, tallies[target.id]) != target.failing_since
            or reason_to_disable(target, tallies[target.id])
        ]
        if not changing:
            return
        for target in await self._pool.transact(partial(self._write, tallies, changing)):
            self._meter.disabled_target()
            fields = {"target": target.name, "workspace_id": target.workspace_id}
            log.warning("a target was disabled", extra=fields | {"reason": target.disabled_reason})

    async def _write(self, tallies: Mapping[str, Tally], ids: list[str], sql: Sql) -> list[Target]:
        """Return the targets that this has disabled."""
        locked, disabled, now = await target_health.lock(sql, ids), [], self._clock.now_ms()
        for target in locked:
            if reason := reason_to_disable(target, tallies[target.id]):
                target.disabled_at, target.disabled_reason, target.failing_since = now, reason, None
                target.version, target.updated_at = target.version + 1, now
                disabled.append(target)
            else:
                target.failing_since = failing_since(target, tallies[target.id])
        await target_health.save(sql, locked)
        if disabled:
            await listeners.remove(sql, [target.id for target in disabled])
            await alerts.add_pending(sql, [self._alert(target, now) for target in disabled])
        return disabled

    def _alert(self, target: Target, now: int) -> PendingAlert:
        reason = target.disabled_reason or ""
        event = TargetDisabled(at=show_time(now), target=target.name, customer=target.customer, reason=reason)
        whose = f" of customer {target.customer}" if target.customer else ""
        subject = f"Target {target.name}{whose}: disabled"
        body = f"{reason}\nIts tasks fail until it is enabled, and can be replayed then."
        return PendingAlert(self._ids.one("", now), subject, body, now, target.workspace_id, event.as_json())
