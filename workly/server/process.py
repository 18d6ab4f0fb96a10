"""One process of a server: wiring its parts together, running them, and stopping them in order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from datetime import timedelta

from workly.broker import connection
from workly.broker.broker import Broker, Demand
from workly.delivery.client import Client
from workly.delivery.guard import Guard
from workly.delivery.notices import Mailer
from workly.delivery.signing import Signer
from workly.domain.errors import StartupError, Unavailable
from workly.operations.engine.context import Context, Policy
from workly.operations.engine.link import Link
from workly.server.settings import Settings
from workly.services.alerter import Alerter
from workly.services.dispatcher import Dispatcher
from workly.services.epoch import EpochKeeper
from workly.services.housekeeping import Housekeeping
from workly.services.leases import Leases
from workly.services.loop import Loop
from workly.services.news import News
from workly.services.reaper import Reaper
from workly.services.recorder import Recorder
from workly.services.recovery import Recovery
from workly.services.scheduler import Scheduler
from workly.store import installation
from workly.store.sql import Database

# What a stop may take beyond WORKLY_SHUTDOWN_TIMEOUT: writing the last results, and handing things back.
_RECORDING_SECONDS, _HANDING_BACK_SECONDS = 3, 1
STOP_MARGIN_SECONDS = _RECORDING_SECONDS + _HANDING_BACK_SECONDS + 1


@contextlib.asynccontextmanager
async def open_context(
    settings: Settings, db: Database, installation_id: str, sockets: int
) -> AsyncIterator[Context]:
    def ms(period: timedelta) -> int:
        return period // timedelta(milliseconds=1)

    policy = Policy(
        max_payload_bytes=settings.max_payload_bytes,
        auto_create_queues=settings.auto_create_queues,
        retention_ms=ms(settings.retention),
        failed_retention_ms=ms(settings.failed_retention),
        run_retention_ms=ms(settings.run_retention),
        api_key=settings.api_key,
        public_url=settings.public_url,
    )
    signer, mailer = Signer(settings.signing_secret, settings.signing_secret_previous), _mailer(settings)
    url = settings.redis_url
    redis = connection.connect(connection.redis_address(url)) if url else connection.embedded_client()
    link = Link(Broker(redis, installation_id), embedded=not url)
    client = Client(Guard.parse(settings.deny_networks, settings.allow_networks), max_connections=sockets)
    try:
        yield Context(db, link, policy, signer, client, mailer)
    finally:
        client.close()
        await redis.aclose()


def _mailer(settings: Settings) -> Mailer | None:
    try:
        return (
            Mailer(settings.smtp_url, settings.smtp_from)
            if settings.smtp_url and settings.smtp_from
            else None
        )
    except ValueError as error:
        raise StartupError(f"WORKLY_SMTP_URL, WORKLY_SMTP_FROM: {error}") from None


class Services:
    """What a process runs in the background. With `max_in_flight` of None it does not dispatch."""

    def __init__(self, context: Context, max_in_flight: int | None) -> None:
        self._context = context
        link, relay, dispatches = context.link, context.relay, max_in_flight is not None
        self._keeper, news = EpochKeeper(context, dispatches=dispatches), News(link, dispatches=dispatches)
        self._leases = Leases(link)
        self._dispatcher: Dispatcher | None = None
        self._running: list[asyncio.Task[None]] = []
        self.loops = [
            Loop(self._keeper.keep),
            Loop(relay.send_offers, relay.has_offers),
            Loop(relay.send_notes, relay.has_notes),
            Loop(relay.clear_heard),
            Loop(news.spread),
            *([] if link.embedded else [Loop(news.listen)]),
        ]
        if max_in_flight is not None:
            leases, recorder = self._leases, Recorder(context, self._leases)
            self._dispatcher = Dispatcher(context, leases, recorder, max_in_flight)
            recovery, alerter = Recovery(context, self._keeper), Alerter(context)
            self.loops += [
                Loop(self._dispatcher.dispatch, link.work),
                Loop(recorder.record, recorder.has_results),
                Loop(leases.renew),
                Loop(Reaper(context, leases, recorder).reap),
                Loop(recovery.rebuild, self._keeper.has_new_epoch),
                Loop(recovery.replay_outbox),
                Loop(Scheduler(context).fire),
                Loop(alerter.check),
                Loop(alerter.send),
                *Housekeeping(context).loops(),
            ]

    async def start(self) -> None:
        await (
            self._keeper.keep()
        )  # So that the first task is stamped by the right clock, and offered at once.
        self._running = [asyncio.create_task(loop.run()) for loop in self.loops]

    async def finish_attempts(self, grace_seconds: float) -> None:
        if self._dispatcher:
            await self._dispatcher.stop(grace_seconds, _RECORDING_SECONDS)

    async def stop(self) -> None:
        """Nothing here is needed for safety. It only spares the next server a wait."""
        context = self._context
        for task in self._running:
            task.cancel()
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_HANDING_BACK_SECONDS):
                await asyncio.wait(self._running)
                await installation.release_locks(context.db, context.process_id)
                await self._keeper.hand_over()
                await context.relay.send_offers()
                await context.relay.clear_heard()
                await self._leases.claim(Demand(0, 0, 0))
