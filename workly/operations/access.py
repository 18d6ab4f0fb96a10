"""API keys, and telling who is calling."""

import asyncio
import hashlib
import hmac
import secrets
import time

from workly.domain import ids
from workly.domain.access import ADMIN, Caller
from workly.domain.errors import Conflict, Missing, Unauthorized
from workly.operations.common import Made
from workly.operations.engine.context import Context
from workly.store import api_keys
from workly.store.api_keys import ApiKey
from workly.wire import admin as wire
from workly.wire.values import show_time

_KEY_PREFIX = "wk_"
# How long a process trusts the keys that it has read, and how often an unknown key can make it read again.
_TRUSTED_SECONDS, _REREAD_SECONDS = 2, 0.05


def _bytes(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def _hash(key: str) -> str:
    """A made key has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(_bytes(key)).hexdigest()


class _KeyRing:
    def __init__(self, context: Context) -> None:
        self._db = context.db
        self._callers: dict[str, Caller] = {}
        self._reading: asyncio.Task[None] | None = None
        self.read_at = -float("inf")

    async def find(self, key: str) -> Caller | None:
        key_hash, asked_at = _hash(key), time.monotonic()
        # Another process may have made the key just now, so only a later read can refuse it.
        while self.read_at < asked_at - (_TRUSTED_SECONDS if key_hash in self._callers else 0):
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read())
            await asyncio.shield(self._reading)
        return self._callers.get(key_hash)

    async def _read(self) -> None:
        await asyncio.sleep(max(0, self.read_at + _REREAD_SECONDS - time.monotonic()))
        began = time.monotonic()
        self._callers = {
            key.key_hash: Caller(key.role, tuple(key.queues.split()) if key.queues else None)
            for key in await api_keys.every(self._db)
        }
        self.read_at = began


async def identify(context: Context, key: str | None) -> Caller:
    admin_key = context.policy.api_key
    if admin_key is None or (key and hmac.compare_digest(_bytes(key), _bytes(admin_key))):
        return ADMIN
    if key and key.startswith(_KEY_PREFIX) and (caller := await context.part(_KeyRing).find(key)):
        return caller
    raise Unauthorized("The API key is not valid." if key else "Send an API key: Authorization: Bearer KEY.")


async def whoami(context: Context, caller: Caller) -> wire.Identity:
    """Show what the key in use may do."""
    return wire.Identity(role=caller.role, queues=list(caller.queues) if caller.queues else None)


async def create_api_key(context: Context, body: wire.NewApiKey) -> Made[wire.ApiKey]:
    """Make an API key. The reply is the only time that the key is shown."""
    if context.policy.api_key is None:
        raise Conflict("This server asks for no key. Set WORKLY_API_KEY before making more.")
    secret, queues = _KEY_PREFIX + secrets.token_urlsafe(32), " ".join(body.queues or ()) or None
    key = ApiKey(
        context.new_id(ids.API_KEY), body.name, body.role, queues, context.clock.now_ms(), _hash(secret)
    )
    await api_keys.add(context.db, key)
    context.link.has_news = True
    return Made(_show(key, secret), created=True)


async def list_api_keys(context: Context) -> wire.ApiKeys:
    """List the API keys that were made, oldest first."""
    return wire.ApiKeys(api_keys=[_show(key) for key in await api_keys.every(context.db)])


async def delete_api_key(context: Context, id: str) -> None:
    """Revoke an API key. Every server refuses it within 5 seconds."""
    if not await api_keys.remove(context.db, id):
        raise Missing("API key", id)
    context.part(_KeyRing).read_at -= _TRUSTED_SECONDS
    context.link.has_news = True


def _show(key: ApiKey, secret: str | None = None) -> wire.ApiKey:
    queues = key.queues.split() if key.queues else None
    return wire.ApiKey(
        id=key.id,
        name=key.name,
        role=key.role,
        queues=queues,
        created_at=show_time(key.created_at),
        key=secret,
    )
