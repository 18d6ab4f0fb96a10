"""Hints that pass between processes: that there is work to claim, and that something has changed."""

import contextlib
from collections.abc import Iterable, Iterator
from copy import copy

from workly.broker import signals
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.runtime.link import BrokerLink, BrokerLinks
from workly.engine.runtime.wakeup import Wakeup

_PUBLISH_EVERY_SECONDS = 0.25


class Signals:
    def __init__(self, links: BrokerLinks) -> None:
        self._links = links
        self._workspace_id = DEFAULT_ID
        self._changed: set[int] = set()  # The ids of workspaces.
        self._watchers: dict[int, set[Wakeup]] = {}  # By workspace, one for each open stream of `/v1/events`.

    def within(self, workspace_id: int) -> "Signals":
        """The same signals, for a caller whose `note_change` and `watching` are about this workspace."""
        scoped = copy(self)
        scoped._workspace_id = workspace_id
        return scoped

    def note_change(self) -> None:
        """Say that this process has changed something that a dashboard shows."""
        self.note_changes([self._workspace_id])

    def note_changes(self, workspace_ids: Iterable[int]) -> None:
        self._changed.update(workspace_ids)
        self._links.idleness.end()

    @contextlib.contextmanager
    def watching(self) -> Iterator[Wakeup]:
        wakeup, watchers = Wakeup(), self._watchers.setdefault(self._workspace_id, set())
        watchers.add(wakeup)
        try:
            yield wakeup
        finally:
            watchers.discard(wakeup)
            if not watchers:
                del self._watchers[self._workspace_id]

    def wake_watchers(self, workspace_ids: Iterable[int] | None = None) -> None:
        """None is every workspace."""
        for workspace_id in self._watchers if workspace_ids is None else workspace_ids:
            for watcher in self._watchers.get(workspace_id, ()):
                watcher.set()

    async def publish_changes(self) -> float:
        if changed := list(self._changed):
            self._changed.clear()
            self.wake_watchers(changed)
            if not self._links.embedded and (link := self._links.first_in_use):
                await signals.publish(link.broker, signals.CHANGE, " ".join(map(str, changed)))
        return _PUBLISH_EVERY_SECONDS

    async def listen(self, link: BrokerLink, *, for_work: bool) -> float:
        """This returns only by failing."""

        def on_work() -> None:
            link.idleness.end()
            link.has_work.set()

        def on_subscribed() -> None:
            link.idleness.unheard.discard(link.shard)
            self.wake_watchers()

        def on_change(text: str) -> None:
            # A server that knows no workspaces names none.
            self.wake_watchers([int(word) for word in text.split() if word.isdecimal()] or [DEFAULT_ID])

        try:
            handlers = {signals.CHANGE: on_subscribed} | ({signals.WORK: on_work} if for_work else {})
            await signals.listen(link.broker, handlers, on_change)
        finally:
            link.idleness.end()
            link.idleness.unheard.add(link.shard)
        return 0
