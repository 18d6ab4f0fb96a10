"""The `workly` command."""

import gc
import io
import sys
from typing import NoReturn

import click

from workly.cli.errors import Problems, describe
from workly.cli.root import root
from workly.cli.text import printable
from workly.sdk.errors import WorklyError


def main(args: list[str] | None = None) -> NoReturn:
    """Run one command. Every failure, of whatever kind, is an `error:` line and exit status 1."""
    # By default each 700 new objects start a collection. A start makes millions, and a batch thousands.
    gc.set_threshold(50_000, 10, 10)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())  # One that is closed reads as empty.
    try:
        sys.exit(root.main(args, prog_name="workly", standalone_mode=False))
    except (click.ClickException, click.Abort, WorklyError, OSError) as error:
        click.echo(f"error: {printable(describe(error))}", err=True)
        for problem in error.problems if isinstance(error, Problems) else ():
            click.echo(f"  {printable(problem)}", err=True)
        sys.exit(1)
