"""The top-level command, and where each of the others lives."""

from pkgutil import resolve_name
from typing import ClassVar

import click

from workly._version import __version__
from workly.cli.parsing import Group

# Imported when asked for, so that a server or a health check does not load the client's libraries.
COMMANDS = {
    "dev": "server:dev",
    "serve": "server:serve",
    "migrate": "server:migrate",
    "healthcheck": "server:healthcheck",
}


class Root(Group):
    aliases: ClassVar[dict[str, str]] = {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        place = COMMANDS.get(self.aliases.get(cmd_name, cmd_name))
        command: click.Command | None = (
            resolve_name(f"workly.cli.commands.{place}") if place else self.commands.get(cmd_name)
        )
        return command


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="%(version)s")
def root() -> None:
    """Workly: an HTTP task queue and cron scheduler."""


@root.command()
def version() -> None:
    """Print the version."""
    click.echo(__version__)
