"""`workly dev`, `workly serve` and `workly migrate`. Each raises StartupError if it cannot start."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from workly._version import __version__
from workly.server import logs, sites
from workly.server.capacity import in_flight_limit
from workly.server.ports import Port
from workly.server.preflight import Preflight
from workly.server.process import STOP_MARGIN_SECONDS, open_process
from workly.server.settings import Mode, Settings, load
from workly.server.stop import Stop
from workly.server.supervisor import Lifeline, supervise
from workly.store import schema
from workly.store.connection import describe, is_sqlite, open_database

log = logging.getLogger(__name__)

# With the stock 700, each batch of tasks is searched for cycles several times while it is in use.
# Those that survive are searched again soon: ten collections' worth at once would stall the loop for 70 ms.
_COLLECTION_THRESHOLDS = 10_000, 1, 50

_WELCOME = """
Workly {version} is running at {url}
Tasks are kept in {database}. Try one:

  curl {url}/v1/queues/demo/tasks -d '{{"url": "{url}/_dev/echo", "payload": {{"hello": "world"}}}}'
"""


def dev(flags: Mapping[str, Any], on_ready: Callable[[str], None] | None = None) -> None:
    """`on_ready` is given the server's URL, in a thread of its own. If it raises, so does this."""
    server = _Server.plan("dev", flags)
    url = server.port.url
    if not server.settings.public_url:
        server.settings = server.settings.model_copy(update={"public_url": url})

    def welcome() -> None:
        print(
            _WELCOME.format(version=__version__, url=url, database=describe(server.settings.database_url)),
            flush=True,
        )
        if on_ready:
            on_ready(url)

    uvloop.run(server.run_process("all", on_ready=welcome))


def serve(flags: Mapping[str, Any]) -> None:
    server = _Server.plan("serve", flags)
    settings = server.settings
    if not settings.redis_url or is_sqlite(settings.database_url):  # Neither can be shared between processes.
        uvloop.run(server.run_process(settings.role))
        return
    # The start may wait for another server's migration, and a container's first process ignores SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with server.port.held():
        server.installation_id = uvloop.run(server.prepare_for_children())
    roles = ["api"] * settings.api_processes + ["dispatcher"] * settings.dispatcher_processes
    with TemporaryDirectory(prefix="workly-metrics-") as folder:
        server.metrics_folder = Path(folder)
        gc.freeze()  # Or a child's collector would write to the pages that it shares with its parent.
        supervise(
            [role for role in roles if settings.role in ("all", role)],
            lambda role, lifeline: uvloop.run(server.run_process(role, lifeline=lifeline)),
            settings.shutdown_timeout.total_seconds() + STOP_MARGIN_SECONDS,
        )


def migrate(flags: Mapping[str, Any]) -> None:
    settings = load("migrate", flags)
    preflight = Preflight(settings)

    async def run() -> bool:
        async with contextlib.aclosing(open_database(settings.database_url)) as db:
            return await preflight.migrate_by_command(db)

    has_migrated = uvloop.run(run())
    for warning in preflight.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"The schema {'is now' if has_migrated else 'was already'} at version {schema.VERSIONS[-1]}.")


@dataclass
class _Server:
    """What the processes of one server have in common."""

    settings: Settings
    port: Port
    metrics_port: Port | None
    max_in_flight: int
    # A parent sets these two for its children.
    installation_id: str | None = None
    metrics_folder: Path | None = None

    @classmethod
    def plan(cls, mode: Mode, flags: Mapping[str, Any]) -> "_Server":
        settings = load(mode, flags)
        logs.configure(settings)
        port = Port(settings.host, settings.port)
        metrics_port = None if settings.metrics_port is None else Port(settings.host, settings.metrics_port)
        return cls(settings, port, metrics_port, settings.max_in_flight)

    def announce(self, preflight: Preflight) -> None:
        """Only once it is clear that the server can start, so that a failure stands alone."""
        for warning in (*self.settings.warnings(), *preflight.warnings):
            log.warning("%s", warning)
        self.max_in_flight = in_flight_limit(self.max_in_flight)
        if not self.settings.dev:
            log.info(
                "starting",
                extra={"version": __version__, "port": self.port.number, "role": self.settings.role},
            )

    async def prepare_for_children(self) -> str:
        settings, preflight = self.settings, Preflight(self.settings)
        async with contextlib.aclosing(open_database(settings.database_url)) as db:
            installation_id = await preflight.prepare_database(db)
            async with open_process(settings, db, installation_id, sockets=1, dispatches=True) as trial:
                await preflight.check_redis(trial.engine.links)
                self.announce(preflight)
                if settings.role != "api":  # So that the first request finds an epoch.
                    await trial.engine.keep_epochs()
        return installation_id

    async def run_process(
        self, role: str, *, lifeline: Lifeline | None = None, on_ready: Callable[[], None] | None = None
    ) -> None:
        settings, is_child = self.settings, lifeline is not None
        stop, preflight = Stop(lifeline), Preflight(settings)
        async with contextlib.AsyncExitStack() as stack:
            db = await stack.enter_async_context(contextlib.aclosing(open_database(settings.database_url)))
            installation_id = self.installation_id or await stop.unless_asked(preflight.prepare_database(db))
            if installation_id is None:
                return
            if not is_child:
                async with open_process(settings, db, installation_id, sockets=1, dispatches=False) as trial:
                    await preflight.check_redis(trial.engine.links)
                self.announce(preflight)
            process = await stack.enter_async_context(
                open_process(
                    settings,
                    db,
                    installation_id,
                    sockets=self.max_in_flight,
                    dispatches=role != "api",
                    metrics_folder=self.metrics_folder,
                    may_trace=True,
                )
            )
            context, registry = process.context, process.registry
            stack.enter_context(logs.written_in_background(process.engine.meter.dropped_log_line))
            await process.start()
            stack.push_async_callback(process.stop)

            grace_seconds, listeners = settings.shutdown_timeout.total_seconds(), []
            if role != "dispatcher" or settings.role == "dispatcher":
                limits = sites.main_limits(settings, 0 if role == "api" else self.max_in_flight)
                by_port = {self.port: (sites.main_site(settings, context, registry), limits)}
                if self.metrics_port:
                    by_port[self.metrics_port] = (
                        sites.metrics_site(settings, context, registry),
                        sites.METRICS_LIMITS,
                    )
                for port, (site, limits) in by_port.items():
                    listeners.append(sites.Listener(site, limits, grace_seconds))
                    await listeners[-1].start(port.listen(shared=is_child))

            gc.freeze()  # What exists by now lasts, and need not be searched for garbage again.
            gc.set_threshold(*_COLLECTION_THRESHOLDS)
            if on_ready:
                stop.run_in_thread(on_ready)
            try:
                await stop.wait()
            finally:
                await asyncio.gather(
                    process.finish_attempts(grace_seconds), *(one.stop() for one in listeners)
                )
