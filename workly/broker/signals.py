"""Hints between processes, over pub/sub. Any of them can be lost, so nothing depends on one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from workly.broker.broker import Broker
from workly.broker.errors import REDIS_FAILURES, translate
from workly.domain.errors import NoAnswer

WORK, CHANGE, PULSE = "work", "change", "pulse"
_SILENCE_SECONDS = 5


async def publish(broker: Broker, signal: str, text: str = "") -> None:
    await broker.call("PUBLISH", broker.name_of(signal), text)


async def listen(
    broker: Broker, handlers: Mapping[str, Callable[[], None]], on_change: Callable[[str], None] | None = None
) -> None:
    """Call the handlers until the connection fails, or falls silent though every process sends a pulse.

    `on_change` gets the text of each change. Its handler is then called only for the confirmation.
    """
    by_channel = {broker.name_of(signal): handler for signal, handler in handlers.items()}
    loop = asyncio.get_running_loop()
    async with _subscribed(broker, *handlers, PULSE) as (subscription, silence):
        # The confirmations count as signals too, and so stand for any that were missed.
        async for message in subscription.listen():
            if on_change and message["type"] == "message" and message["channel"] == broker.name_of(CHANGE):
                on_change(message["data"])
            elif handler := by_channel.get(message["channel"]):
                handler()
            else:
                silence.reschedule(loop.time() + _SILENCE_SECONDS)


async def try_subscribing(broker: Broker) -> None:
    async with _subscribed(broker, WORK, CHANGE, PULSE) as (subscription, _):
        await subscription.get_message(timeout=None)  # A confirmation, or a refusal.


@contextlib.asynccontextmanager
async def _subscribed(broker: Broker, *signals: str) -> AsyncIterator[tuple[Any, asyncio.Timeout]]:
    subscription = broker.client.pubsub()
    try:
        async with asyncio.timeout(_SILENCE_SECONDS) as silence:
            await subscription.subscribe(*map(broker.name_of, signals))
            yield subscription, silence
    except TimeoutError as error:
        raise NoAnswer("Redis: the subscription fell silent", "redis") from error
    except REDIS_FAILURES as error:
        raise translate(error) from error
    finally:
        with contextlib.suppress(*REDIS_FAILURES):
            await subscription.aclose()
