"""Hearing of work from other processes, and passing on that something has changed."""

from workly.broker import signals
from workly.operations.engine.link import Link

_NEWS_EVERY_SECONDS = 0.25


class News:
    def __init__(self, link: Link, *, dispatches: bool) -> None:
        self._link = link
        self._handlers = {signals.CHANGE: link.wake_watchers} | (
            {signals.WORK: link.work.ring} if dispatches else {}
        )

    async def listen(self) -> float:
        await signals.listen(self._link.broker, self._handlers)
        return 0

    async def spread(self) -> float:
        link = self._link
        if link.has_news:
            link.has_news = False
            link.wake_watchers()
            if not link.embedded and link.broker.epoch:
                await signals.publish(link.broker, signals.CHANGE)
        return _NEWS_EVERY_SECONDS
