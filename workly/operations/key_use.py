"""When each API key was last used. A process writes that at most once a minute for a key."""

from workly.domain.clock import MINUTE, Clock
from workly.engine.runtime.loop import UNTIL_WOKEN
from workly.engine.runtime.wakeup import Wakeup
from workly.store import api_keys
from workly.store.sql import Sql


class KeyUse:
    def __init__(self, sql: Sql, clock: Clock) -> None:
        self._sql, self._clock = sql, clock
        self._minute = 0
        self._used_this_minute: set[str] = set()
        self._unwritten: dict[str, int] = {}
        self.has_unwritten = Wakeup()

    def note(self, key_id: str) -> None:
        minute = self._clock.now_ms() // MINUTE * MINUTE
        if minute != self._minute:
            self._minute, self._used_this_minute = minute, set()
        if key_id not in self._used_this_minute:
            self._used_this_minute.add(key_id)
            self._unwritten[key_id] = minute
            self.has_unwritten.set()

    async def write_key_use(self) -> float:
        # One row at a time, so that processes which saw the same keys cannot deadlock.
        for key_id, minute in list(self._unwritten.items()):
            await api_keys.note_use(self._sql, key_id, minute)
            if self._unwritten[key_id] == minute:
                del self._unwritten[key_id]
        return UNTIL_WOKEN
