"""Hints over pub/sub."""

import asyncio
import contextlib

import pytest

from tests.broker.rig import STEP_MS, make_queue
from tests.harness import DEADLINE
from workly.broker import signals
from workly.domain.clock import Clock
from workly.domain.errors import Outage

# The embedded broker is inside its only process, which does not listen to it.
on_a_server = pytest.mark.parametrize("backend", ["redis"])


@contextlib.asynccontextmanager
async def listening(broker):
    """Gives a function that says whether a wake-up has come since it was last called."""
    heard = asyncio.Queue()
    handlers = {name: lambda name=name: heard.put_nowait(name) for name in (signals.WORK, signals.CHANGE)}
    listener = asyncio.create_task(signals.listen(broker, handlers))

    async def until_change():
        names = []
        while (name := await asyncio.wait_for(heard.get(), DEADLINE)) != signals.CHANGE:
            names.append(name)
        return names

    async def woken():
        await signals.publish(broker, signals.CHANGE)  # Messages keep their order.
        return bool(await until_change())

    try:
        assert await until_change() == [signals.WORK], "subscribing stands for the signals that were missed"
        yield woken
    finally:
        listener.cancel()
        await asyncio.wait([listener])


@on_a_server
async def test_dispatchers_are_woken_when_work_may_go_sooner_than_they_think(rig, monkeypatch):
    monkeypatch.setattr(signals, "_SILENCE_SECONDS", 60)
    queue = make_queue()
    async with listening(rig.broker) as woken:
        await rig.add(queue, delay_ms=STEP_MS)
        assert await woken()
        await rig.add(queue, delay_ms=2 * STEP_MS)
        assert not await woken()
        await rig.add(queue)
        assert await woken()
        await rig.take()
        await rig.offer(queue)
        assert not await woken()
        await rig.offer(make_queue(version=2))
        assert await woken()
        await rig.gate(queue, "a")
        assert await woken()
        await rig.broker.open_epoch()
        assert await woken()


@on_a_server
async def test_a_dispatcher_that_takes_no_more_wakes_the_others_for_the_slots_it_frees(rig):
    await rig.add(make_queue(max_concurrency=2), 4)
    first, second = await rig.take()
    async with listening(rig.broker) as woken:
        await rig.take(freed=[first])
        assert not await woken()
        await rig.take(0, freed=[second])
        assert await woken()
        await rig.finish([first, second])
        assert not await woken()


@on_a_server
async def test_a_silent_subscription_is_given_up(broker, monkeypatch):
    monkeypatch.setattr(signals, "_SILENCE_SECONDS", 0.05)
    with pytest.raises(Outage, match="fell silent"):
        await signals.listen(broker, {})


@on_a_server
async def test_a_listener_that_hears_no_pulse_sends_its_own(broker, monkeypatch):
    monkeypatch.setattr(signals, "_OWN_PULSE_AFTER_SECONDS", 0.01)
    async with broker.client.pubsub() as subscription, listening(broker) as woken:
        await subscription.subscribe(broker.name_of("pulse"))
        kinds = [(await subscription.get_message(timeout=DEADLINE))["type"] for _ in range(3)]
        assert (kinds, await woken()) == (["subscribe", "message", "message"], False)


async def test_asking_for_the_status_sends_the_pulse(broker):
    async with broker.client.pubsub() as subscription:
        await subscription.subscribe(broker.name_of("pulse"))
        assert (await subscription.get_message(timeout=DEADLINE))["type"] == "subscribe"
        await broker.status(Clock(), embedded=True)
        assert (await subscription.get_message(timeout=DEADLINE))["type"] == "message"


@on_a_server
async def test_a_broken_subscription_ends_the_listener(broker, shared_redis):
    def break_it():
        shared_redis.call("CLIENT", "KILL", "TYPE", "pubsub")

    with pytest.raises(Outage, match=r"Redis: (?!the subscription fell silent)"):
        await signals.listen(broker, {signals.WORK: break_it})
