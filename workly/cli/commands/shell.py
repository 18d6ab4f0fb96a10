"""Commands about the program itself."""

import click
from click.shell_completion import get_completion_class

from workly._version import __version__
from workly.cli.parsing import Command


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
@click.option("--no-descriptions", is_flag=True, hidden=True, expose_value=False)  # The reference takes it.
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands and flags.

    For bash, add this to ~/.bashrc: source <(workly completion bash)
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "workly", "_WORKLY_COMPLETE").source())


@click.command(cls=Command)
def version() -> None:
    """Print the version."""
    click.echo(__version__)


@click.command("help", cls=Command)
@click.argument("command", nargs=-1)
@click.pass_context
def help_command(ctx: click.Context, command: tuple[str, ...]) -> None:
    """Explain a command."""
    ctx.find_root().command.main([*command, "--help"], prog_name="workly", standalone_mode=False)
