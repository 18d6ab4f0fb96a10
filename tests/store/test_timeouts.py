"""Timeouts that share a timer behave as `asyncio.timeout` does."""

import asyncio

import pytest

from workly.store.timeouts import Timeout, timeouts_of


async def hang(timeouts):
    with Timeout(timeouts):
        await asyncio.Event().wait()


async def test_each_call_gets_the_whole_time_and_one_that_ended_is_left_alone():
    timeouts, loop = timeouts_of(0.05), asyncio.get_running_loop()
    with Timeout(timeouts):
        await asyncio.sleep(0)
    first = asyncio.create_task(hang(timeouts))
    await asyncio.sleep(0.02)
    began = loop.time()
    with pytest.raises(TimeoutError):
        await hang(timeouts)
    assert loop.time() - began >= 0.049
    assert isinstance(first.exception(), TimeoutError)
    assert asyncio.current_task().cancelling() == 0
    with pytest.raises(TimeoutError):  # The timer has stopped, and is set again.
        await hang(timeouts)


@pytest.mark.parametrize("has_also_expired", [False, True])
async def test_a_cancel_stays_a_cancel(has_also_expired):
    timeouts = timeouts_of(60)
    waiting = asyncio.create_task(hang(timeouts))
    await asyncio.sleep(0)
    if has_also_expired:
        timeouts.began_at.update(dict.fromkeys(timeouts.began_at, -60))
        timeouts.watch()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled()
    assert not timeouts.began_at
