"""A wait that was cut short leaves its timer running, and no later wait may suffer from that."""

import asyncio
import time

from tests.harness import DEADLINE
from workly.engine.runtime.wakeup import Wakeup


async def after_a_wait_that_was_cut_short(seconds):
    wakeup = Wakeup()
    asyncio.get_running_loop().call_soon(wakeup.set)
    assert await wakeup.wait(seconds)
    return wakeup


async def test_a_longer_wait_is_not_ended_early():
    wakeup, began = await after_a_wait_that_was_cut_short(0.01), time.monotonic()
    assert not await asyncio.wait_for(wakeup.wait(0.05), DEADLINE)
    assert time.monotonic() - began >= 0.049


async def test_a_shorter_wait_is_not_ended_late():
    wakeup = await after_a_wait_that_was_cut_short(3600)
    for _ in range(2):
        assert not await asyncio.wait_for(wakeup.wait(0.01), DEADLINE)
