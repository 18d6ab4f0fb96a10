"""Running a server. It is imported inside each command, and reads the WORKLY_* variables itself."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from workly.cli.parsing import Command

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help="Port to listen on [WORKLY_PORT; 7337]."
)
host_option = click.option("--host", metavar="ADDRESS", help="Address to listen on [WORKLY_HOST].")
database_option = click.option(
    "--database-url", metavar="URL", help="A postgres:// or sqlite:// URL [WORKLY_DATABASE_URL]."
)


@click.command(cls=Command)
@port_option
@host_option
@database_option
def dev(**flags: Any) -> None:
    """Run a development server: one process, SQLite, no API key."""
    from workly.server import commands

    with _startup_errors():
        commands.dev(_given(flags), on_ready=None)


@click.command(cls=Command)
@port_option
@host_option
@database_option
@click.option("--redis-url", metavar="URL", help="The Redis to use [WORKLY_REDIS_URL].")
@click.option(
    "--role",
    type=click.Choice(["all", "api", "dispatcher"]),
    help="What this server does [WORKLY_ROLE; all].",
)
def serve(**flags: Any) -> None:
    """Run a production server."""
    from workly.server import commands

    with _startup_errors():
        commands.serve(_given(flags))


@click.command(cls=Command)
@click.option("--port", type=int, hidden=True)  # Means nothing here, but the reference takes it.
@database_option
def migrate(**flags: Any) -> None:
    """Bring the database's schema up to date."""
    from workly.server import commands

    with _startup_errors():
        commands.migrate(_given(flags))


@click.command(cls=Command)
@click.option("--url", metavar="URL", help="The server [this machine, at WORKLY_PORT or 7337].")
def healthcheck(url: str | None) -> None:
    """Exit with 0 if the server is ready, and with 1 if not."""
    import httpx

    port = os.environ.get("WORKLY_PORT", "").strip()
    # Kubernetes sets WORKLY_PORT to tcp://ADDRESS:PORT when there is a service named workly.
    local = f"http://localhost:{7337 if not port or port.startswith('tcp://') else port}"
    try:
        # A proxy that is set for deliveries must not come between a server and its own check.
        response = httpx.get(f"{(url or local).rstrip('/')}/readyz", timeout=5, trust_env=bool(url))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise click.ClickException(f"The server did not answer: {error}") from error
    if response.status_code != httpx.codes.OK:
        raise click.ClickException(f"The server is not ready: HTTP {response.status_code}.")


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


@contextmanager
def _startup_errors() -> Iterator[None]:
    from workly.domain.errors import StartupError

    try:
        yield
    except StartupError as error:
        raise click.ClickException(str(error)) from error
