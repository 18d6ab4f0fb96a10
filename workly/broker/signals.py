"""Hints between processes, over pub/sub. Any of them can be lost, so nothing depends on one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from workly.broker.broker import Broker
from workly.broker.direct import Subscription
from workly.broker.errors import REDIS_FAILURES, translate
from workly.domain.errors import NoAnswer

WORK, CHANGE, PULSE = "work", "change", "pulse"
_SILENCE_SECONDS = 5
# Every process sends a pulse as it checks its epoch. While Postgres is away, a listener sends its own.
_OWN_PULSE_AFTER_SECONDS = 3.5


async def publish(broker: Broker, signal: str, text: str = "") -> None:
    await broker.call("PUBLISH", broker.name_of(signal), text)


async def listen(
    broker: Broker, handlers: Mapping[str, Callable[[], None]], on_change: Callable[[str], None] | None = None
) -> None:
    """Call the handlers until the connection fails, or falls so silent that even a pulse is not heard.

    `on_change` gets the text of each change. Its handler is then called only for the confirmation.
    """
    by_channel = {broker.name_of(signal): handler for signal, handler in handlers.items()}
    changes, loop = broker.name_of(CHANGE), asyncio.get_running_loop()

    def on_message(kind: str, channel: str, value: Any) -> None:
        # The confirmations count as signals too, and so stand for any that were missed.
        if on_change and kind == "message" and channel == changes:
            on_change(value)
        elif handler := by_channel.get(channel):
            handler()
        elif not silence.expired():
            silence.reschedule(loop.time() + _SILENCE_SECONDS)

    async with _until_silence() as silence:
        subscription = await Subscription(broker.client.connection_pool, on_message).open()
        try:
            subscription.send(("SUBSCRIBE", *by_channel, broker.name_of(PULSE)))
            while not subscription.failure.done():
                heard_at = (silence.when() or 0) - _SILENCE_SECONDS
                if (seconds := heard_at + _OWN_PULSE_AFTER_SECONDS - loop.time()) <= 0:
                    await publish(broker, PULSE)
                    seconds = _OWN_PULSE_AFTER_SECONDS
                await asyncio.wait([subscription.failure], timeout=seconds)
            raise subscription.failure.result()
        finally:
            await subscription.release()


async def try_subscribing(broker: Broker) -> None:
    async with _until_silence(), broker.client.pubsub() as subscription:
        await subscription.subscribe(*map(broker.name_of, (WORK, CHANGE, PULSE)))
        await subscription.get_message(timeout=None)  # A confirmation, or a refusal.


@contextlib.asynccontextmanager
async def _until_silence() -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(_SILENCE_SECONDS) as silence:
            yield silence
    except TimeoutError as error:
        raise NoAnswer("Redis: the subscription fell silent", "redis") from error
    except REDIS_FAILURES as error:
        raise translate(error) from error
