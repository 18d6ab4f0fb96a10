"""Staging a wait for a lock on Postgres."""

import asyncio

from tests.harness import DEADLINE

_WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


async def kept_waiting(holder, rival):
    """Start `rival`, and return it once it waits for the transaction `holder`.

    From then on the holder fails if it has to wait in turn, where otherwise a deadlock would be retried.
    """
    await holder.fetch("SET LOCAL lock_timeout = '500ms'")
    waiting = asyncio.ensure_future(rival)
    async with asyncio.timeout(DEADLINE):
        while not await holder.fetch(_WAITING):
            assert not waiting.done(), f"it did not wait: {waiting.result()}"
    return waiting
