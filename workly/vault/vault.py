"""Encrypting and decrypting stored secrets, under the one data key. That is made with the first of them."""

import os

from workly.domain.errors import Unavailable
from workly.domain.timings import POLL_SECONDS
from workly.store import data_keys
from workly.store.sql import Sql
from workly.vault import cipher
from workly.vault.wrapping import Wrapper, holds

CANNOT_OPEN = (
    "The database's secrets are encrypted under a key that this server cannot open. Set "
    "WORKLY_ENCRYPTION_KEY_PREVIOUS to the WORKLY_ENCRYPTION_KEY, or else the WORKLY_SIGNING_SECRET, that "
    "the last server had."
)
_REST_SECONDS = 60.0


class CannotDecrypt(Unavailable):
    kind = "unreadable"
    for_clients = (
        "A stored secret does not open with this server's encryption key. If that key is lost, rotate the "
        "secret or PUT its target again."
    )


class Vault:
    def __init__(self, sql: Sql, wrapper: Wrapper) -> None:
        self._sql, self._wrapper = sql, wrapper
        self._key: bytes | None = None

    async def open(self) -> None:
        """Read the data key if there is one, and see that it is wrapped under this server's settings."""
        while stored := await data_keys.read(self._sql):
            if self._key and holds(stored, self._key):
                return
            key = self._unwrap(stored)
            is_wrapped_well = not self._wrapper.should_rewrap(stored)
            if is_wrapped_well or await data_keys.replace(self._sql, stored, self._wrapper.wrap(key)):
                self._key = key
                return

    async def watch_data_key(self) -> float:
        """In a rotation, a server with the old settings may make the key after this one has started."""
        if self._key is None:
            await self.open()
        is_urgent = self._key is None and len(self._wrapper.opens_with) > 1
        return POLL_SECONDS if is_urgent else _REST_SECONDS

    async def encrypt(self, sql: Sql, secret: str, purpose: str) -> str:
        """Call this in the transaction that stores the result. `purpose` names the place where it goes."""
        # The key in memory will not do by itself: a restore may have taken it out of the database.
        while not (stored := await data_keys.read(sql)):
            await data_keys.add(sql, self._wrapper.wrap(os.urandom(cipher.KEY_BYTES)))
        key = self._key if self._key and holds(stored, self._key) else self._unwrap(stored)
        return cipher.encrypt(key, secret.encode(), purpose)

    async def decrypt(self, stored: str, purpose: str) -> str:
        """Do not call this in a transaction, since it may have to read the key."""
        if (plain := self._try(stored, purpose)) is None:
            await self.open()
            if (plain := self._try(stored, purpose)) is None:
                raise CannotDecrypt(f"The stored {purpose} does not open with the data key.")
        return plain.decode()

    def _try(self, stored: str, purpose: str) -> bytes | None:
        return cipher.decrypt(self._key, stored, purpose) if self._key else None

    def _unwrap(self, stored: str) -> bytes:
        if key := self._wrapper.unwrap(stored):
            return key
        raise CannotDecrypt(CANNOT_OPEN)
