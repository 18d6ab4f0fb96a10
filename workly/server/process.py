"""One process of a server: wiring its parts together, running their loops, and stopping them in order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workly.alerts.alerter import Alerter
from workly.alerts.courier import Courier
from workly.alerts.sender import AlertSender
from workly.broker import connection
from workly.broker.checks import check_redis
from workly.delivery.client import Client, Sender
from workly.delivery.guard import Guard
from workly.delivery.signing import Signer
from workly.domain.access import ROOT
from workly.domain.errors import StartupError, Unavailable
from workly.engine.maintenance.audit import AuditRetention
from workly.engine.maintenance.periods import RetentionPeriods
from workly.engine.runtime.link import BrokerLinks
from workly.engine.runtime.loop import Loop, Watchdog
from workly.engine.targets.tokens import TokenSockets
from workly.engine.targets.wiring import TargetTools
from workly.engine.wiring import Engine, EngineSettings, loop_of
from workly.metrics import Registry
from workly.operations.context import Context, Policy
from workly.operations.endings import Endings
from workly.operations.heartbeats import Heartbeats
from workly.operations.key_ring import KeyRing
from workly.operations.key_use import KeyUse
from workly.operations.large_counts import LargeCounts
from workly.operations.monitoring import SeriesLimit
from workly.operations.scope import Scope
from workly.operations.target_addresses import TargetAddresses
from workly.server.capacity import sockets_for_tokens
from workly.server.settings import Settings
from workly.server.store_watch import StoreWatch
from workly.store.postgres import Postgres
from workly.store.postgres_checks import check_postgres
from workly.store.sql import Database
from workly.tracing.switch import traced
from workly.vault.signers import Signers
from workly.vault.targets import TargetSecrets
from workly.vault.vault import Vault

if TYPE_CHECKING:
    from workly.delivery.mail import Mailer

# What a stop may take beyond WORKLY_SHUTDOWN_TIMEOUT: writing the last results, and handing things back.
_RECORDING_SECONDS, _HANDING_BACK_SECONDS = 3, 1
STOP_MARGIN_SECONDS = _RECORDING_SECONDS + _HANDING_BACK_SECONDS + 1


class Process:
    """With a `max_in_flight` of None it does not dispatch. `metrics_folder` is shared with its siblings.

    `client` sends alerts and token requests. `task_client` sends attempts, and differs only by tracing them.
    """

    def __init__(
        self,
        settings: Settings,
        db: Database,
        links: BrokerLinks,
        client: Client,
        task_client: Sender,
        max_in_flight: int | None,
        metrics_folder: Path | None = None,
    ) -> None:
        self._vault = Vault(db, settings.key_wrapper())
        signers = Signers(Signer(settings.signing_secret, settings.signing_secret_previous), self._vault)
        target_secrets = TargetSecrets(self._vault)
        sender = AlertSender(client, signers, _mailer(settings))
        self.engine = engine = Engine(
            db,
            links,
            task_client,
            signers,
            TargetTools(target_secrets, client, TokenSockets(sockets_for_tokens(max_in_flight or 0))),
            _engine_settings(settings, max_in_flight),
        )
        watches = _store_watches(settings, db, engine)
        # A server that only accepts tasks does that well enough without Redis.
        needed = [watch for watch in watches if watch.store == "database" or settings.role != "api"]
        self.context = Context(
            scope=Scope(ROOT),
            policy=_policy(settings),
            db=db,
            clock=engine.clock,
            ids=engine.ids,
            acceptor=engine.acceptor,
            workflow_starter=engine.workflow_starter,
            publisher=engine.publisher,
            transactions=engine.transactions,
            purge=engine.purge,
            queue_cache=engine.queue_cache,
            signals=engine.signals,
            problems=engine.problems,
            signers=signers,
            target_secrets=target_secrets,
            target_addresses=TargetAddresses(db),
            alert_sender=sender,
            key_ring=KeyRing(db),
            key_use=(key_use := KeyUse(db, engine.clock)),
            large_counts=LargeCounts(),
            attempt_log=engine.attempt_log,
            heartbeats=Heartbeats(db, engine.queue_cache, engine.clock),
            endings=(endings := Endings(db, engine.meter)),
            has_unusable_store=lambda: any(watch.is_fatal for watch in needed),
        )
        self.registry = Registry(engine.meter, metrics_folder, leads=lambda: engine.leadership.is_leader)
        self.loops = [
            *engine.loops,
            loop_of(self.publish_metrics),
            loop_of(self._vault.watch_data_key),
            loop_of(endings.look_for_endings, endings.has_waiters),
            loop_of(key_use.write_key_use, key_use.has_unwritten),
            *(Loop(f"watch_{watch.store}", watch.watch, is_long=True) for watch in watches),
            loop_of(SeriesLimit(db, engine.meter, settings.metrics_max_queues).limit_series),
        ]
        if max_in_flight is not None:
            alerter = Alerter(db, engine.clock, engine.ids, settings.public_url)
            courier = Courier(db, sender, engine.clock)
            self.loops += [
                loop_of(step, is_long=True) for step in (alerter.check_for_failures, courier.send_alerts)
            ]
        if max_in_flight is not None and settings.audit_retention:
            trim = AuditRetention(db, engine.clock, _ms(settings.audit_retention)).trim_audit_log
            self.loops.append(Loop(trim.__name__, engine.leadership.only_when_leading(trim)))
        self.loops.append(loop_of(Watchdog(self.loops, engine.problems).watch))
        self._running: list[asyncio.Task[None]] = []

    async def publish_metrics(self) -> float:
        self.registry.publish()
        return 0.5

    async def start(self) -> None:
        # This comes first, so that the first task is stamped by the right clock and offered at once.
        await self.engine.keep_epochs()
        self.engine.meter.stalled_seconds |= {loop.name: 0 for loop in self.loops}
        self._running = [asyncio.create_task(loop.run(self.engine.problems)) for loop in self.loops]

    async def finish_attempts(self, grace_seconds: float) -> None:
        if self.engine.dispatcher:
            await self.engine.dispatcher.stop(grace_seconds, _RECORDING_SECONDS)

    async def stop(self) -> None:
        for loop in self.loops:
            loop.is_stopping = True
        for task in self._running:
            task.cancel()
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_HANDING_BACK_SECONDS):
                await asyncio.wait(self._running)
                await self.engine.hand_over()
                await self._vault.watch_data_key()  # The next server may no longer have the previous secret.


@contextlib.asynccontextmanager
async def open_process(
    settings: Settings,
    db: Database,
    installation_id: str,
    *,
    sockets: int,
    dispatches: bool,
    metrics_folder: Path | None = None,
    may_trace: bool = False,
) -> AsyncIterator[Process]:
    """Its loops do not run until it is started."""
    url = settings.redis_url
    redis = connection.connect(connection.redis_address(url)) if url else connection.embedded_client()
    links = BrokerLinks(redis, installation_id, embedded=not url)
    client = _http_client(settings, sockets + sockets_for_tokens(sockets))
    try:
        with traced(client) if may_trace and dispatches else contextlib.nullcontext(client) as task_client:
            max_in_flight = sockets if dispatches else None
            yield Process(settings, db, links, client, task_client, max_in_flight, metrics_folder)
    finally:
        client.close()
        await redis.aclose()


def check_senders(settings: Settings) -> None:
    """Raises StartupError for the settings that only the senders of requests and of email can judge."""
    _http_client(settings, sockets=1).close()
    _mailer(settings)


def _http_client(settings: Settings, sockets: int) -> Client:
    external = settings.external_allow_networks
    if settings.dev and external.strip(" ,").lower() != "none":
        external += ",127.0.0.0/8,::1"
    guard = Guard.parse(settings.deny_networks, settings.allow_networks, external)
    return Client(guard, max_connections=sockets, proxy_loopback=not settings.dev)


def _store_watches(settings: Settings, db: Database, engine: Engine) -> list[StoreWatch]:
    watches = []
    if isinstance(db, Postgres):
        watches.append(StoreWatch("database", lambda: check_postgres(db), engine))
    if settings.redis_url:
        address = connection.redis_address(settings.redis_url)
        check = partial(check_redis, engine.links.client, engine.links.installation, address)
        watches.append(StoreWatch("redis", check, engine))
    return watches


def _engine_settings(settings: Settings, max_in_flight: int | None) -> EngineSettings:
    periods = settings.retention, settings.failed_retention, settings.run_retention
    return EngineSettings(
        max_in_flight=max_in_flight,
        max_payload_bytes=settings.max_payload_bytes,
        auto_create_queues=settings.auto_create_queues,
        retention=RetentionPeriods(*map(_ms, periods)),
        public_url=settings.public_url,
    )


def _policy(settings: Settings) -> Policy:
    return Policy(
        max_payload_bytes=settings.max_payload_bytes,
        auto_create_queues=settings.auto_create_queues,
        retention_ms=_ms(settings.retention),
        api_key=settings.api_key,
        public_url=settings.public_url,
    )


def _ms(period: timedelta) -> int:
    return period // timedelta(milliseconds=1)


def _mailer(settings: Settings) -> "Mailer | None":
    if not (settings.smtp_url and settings.smtp_from):
        return None
    from workly.delivery.mail import Mailer  # Its libraries take memory, and most servers send no mail.

    try:
        return Mailer(settings.smtp_url, settings.smtp_from)
    except ValueError as error:
        raise StartupError(f"WORKLY_SMTP_URL, WORKLY_SMTP_FROM: {error}") from None
