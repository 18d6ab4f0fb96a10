"""Sending attempts through their targets. With the target and its token at hand, nothing is awaited."""

import time
from collections import defaultdict
from functools import partial

from workly.delivery.client import Sender
from workly.domain.clock import Clock
from workly.domain.outcomes import LEASE_LAPSED, Result
from workly.domain.targets import TargetKey, join_url
from workly.engine.opened import Done, Opened
from workly.engine.postponing import Postponer, Unsent
from workly.engine.replies import of_someone_elses
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.problems import Problems
from workly.engine.runtime.wakeup import Wakeup
from workly.engine.targets.cache import Found, ReadyTarget, TargetCache
from workly.engine.targets.health import TargetHealth
from workly.engine.transmit import Transmitter
from workly.vault.vault import CannotDecrypt

DISABLED = Result("network_error", error="target disabled", blocked=True)
DELETED = Result("network_error", error="target deleted", blocked=True)
NOT_SENT = Result("lost", error="not sent: its target was not ready")
_WAIT_AFTER_FAILURE_MS = 5000
_SOURCE = "targets"


class TargetSender:
    def __init__(
        self,
        client: Sender,
        cache: TargetCache,
        postponer: Postponer,
        health: TargetHealth,
        clock: Clock,
        problems: Problems,
    ) -> None:
        self._transmitter, self._cache = Transmitter(client, problems), cache
        self._postponer, self._health, self._clock, self._problems = postponer, health, clock, problems
        self._unread: dict[TargetKey, list[tuple[Opened, Done]]] = defaultdict(list)
        self.has_unread = Wakeup()

    def send(self, attempt: Opened, done: Done) -> None:
        key = attempt.volley.queue.workspace.id, attempt.task.target or ""
        if target := self._cache.fresh(key, attempt.task):
            self._authorize(target, attempt, done)
        else:
            self._unread[key].append((attempt, done))
            self.has_unread.set()

    async def read_targets(self) -> float:
        """This has a loop of its own, so that claiming does not wait for it."""
        unread, self._unread = self._unread, defaultdict(list)
        if not unread:
            return UNTIL_WOKEN
        try:
            found = await self._cache.read(unread)
        except Exception as error:
            self._problems.report(_SOURCE, "targets cannot be read", error)
            for attempts in unread.values():
                for attempt, done in attempts:
                    self._postpone(attempt, done, _WAIT_AFTER_FAILURE_MS)
        else:
            for key, attempts in unread.items():
                for attempt, done in attempts:
                    self._send_to(found.get(key), attempt, done)
        return UNTIL_WOKEN

    def _send_to(self, found: Found | None, attempt: Opened, done: Done) -> None:
        if isinstance(found, ReadyTarget) and not found.is_gone:
            self._authorize(found, attempt, done)
        elif isinstance(found, CannotDecrypt):
            self._problems.report(_SOURCE, "a target's secrets cannot be decrypted", found, at_once=True)
            self._postpone(attempt, done, _WAIT_AFTER_FAILURE_MS)
        else:
            done(DELETED if found is None else DISABLED)

    def _authorize(
        self, target: ReadyTarget, attempt: Opened, done: Done, *, has_waited: bool = False
    ) -> None:
        tokens = target.tokens
        if tokens is None:
            self._transmit(target, attempt, done, "")
            return
        if not has_waited:
            tokens.renew_if_due(attempt.volley.queue.workspace.denied_networks)
        if line := tokens.header_line:
            self._transmit(target, attempt, done, line)
        elif tokens.call_soon_with_answer(partial(self._authorize, target, attempt, done, has_waited=True)):
            return
        elif failure := tokens.failure_for(attempt.task):
            self._health.note(target, failure)
            done(failure)
        else:
            self._postpone(attempt, done, tokens.next_wait_ms())

    def _postpone(self, attempt: Opened, done: Done, wait_ms: int) -> None:
        until = self._clock.now_ms() + wait_ms
        self._postponer.add(Unsent(attempt.task, attempt.lease, done, NOT_SENT, until))

    def _transmit(self, target: ReadyTarget, attempt: Opened, done: Done, token_line: str) -> None:
        if time.monotonic() > attempt.volley.round.send_by:
            done(LEASE_LAPSED)
            return
        if target.tokens or target.is_external or target.disable_after_ms is not None:
            done = partial(self._judge, target, token_line, done)
        reading = of_someone_elses(attempt.volley.reading) if target.is_external else attempt.volley.reading
        url, now = join_url(target.url, attempt.url), self._clock.now_ms()
        self._transmitter.transmit(attempt, done, url, now, reading, target.lines, token_line, target.profile)

    def _judge(self, target: ReadyTarget, token_line: str, done: Done, result: Result) -> None:
        try:
            if result.status is not None:
                if target.tokens:
                    target.tokens.note_answer(token_line, result.status)
                    result.is_worth_retrying = result.status == 401
                if target.is_external:
                    result.is_worth_retrying = True
            self._health.note(target, result)
        finally:
            done(result)
