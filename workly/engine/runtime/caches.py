"""The caches that tell by a row's id and version whether their copy is current.

A failover that loses commits hands out the same ids and versions again, for other contents. So they are all
emptied when the database may have lost rows.
"""

from collections.abc import Callable


class VersionedCaches:
    def __init__(self) -> None:
        self._clears: list[Callable[[], None]] = []
        self._database_identity = ""

    def add(self, clear: Callable[[], None]) -> None:
        self._clears.append(clear)

    def follow(self, database_identity: str) -> None:
        if database_identity and database_identity != self._database_identity:
            self._database_identity = database_identity
            for clear in self._clears:
                clear()
