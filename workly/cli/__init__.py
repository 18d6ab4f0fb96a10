"""The `workly` command."""

import sys
from typing import NoReturn

import click

from workly.cli.root import root
from workly.cli.text import printable
from workly.sdk.errors import APIError, WorklyError


def main(args: list[str] | None = None) -> NoReturn:
    """Run one command. Every failure, of whatever kind, is an `error:` line and exit status 1."""
    try:
        sys.exit(root.main(args, prog_name="workly", standalone_mode=False))
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        message = f"{error.format_message().rstrip('.')}.{hint}".replace("?.", "?")
    except click.ClickException as error:
        message = error.format_message()
    except click.Abort:
        message = "Stopped."
    except APIError as error:
        message = f"{error.code}: {error.message}"
    except WorklyError as error:
        message = str(error)
    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(1)
