"""What click needs in order to read command lines as the reference's CLI does."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, ClassVar

import click

from workly.cli.text import printable
from workly.sdk.encoding import EXCLUSIVE

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_CONNECTION_FLAGS = ("--url", "--api-key", "--workspace")
# A wrapper often says where a server or its stores are, and its caller may then name another place.
_REPLACEABLE_FLAGS = (*_CONNECTION_FLAGS, "--host", "--port", "--database-url", "--redis-url")


def warn_of_repeats(named_values: Iterable[tuple[str, str]]) -> None:
    """The last one counts, as scripts may rely on. No value is shown, since it may be a secret."""
    if click.get_current_context().resilient_parsing:  # The shell is completing a word.
        return
    first: dict[str, str] = {}
    for name in dict.fromkeys(name for name, value in named_values if first.setdefault(name, value) != value):
        click.echo(printable(f"warning: {name} is given more than once, and only the last counts"), err=True)


class Command(click.Command):
    """Also takes `--flag=true`, `--flag=false` and `-k=value`, and refuses flags that exclude each other."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: p for p in self.params if isinstance(p, click.Option) for name in p.opts}
        plain: list[str] = []
        single_values: list[tuple[str, str]] = []
        remaining = iter(args)
        for arg in remaining:
            name, equals, value = arg.partition("=")
            option = options.get(name)
            if arg == "--":
                plain += [arg, *remaining]
            elif option is None:
                plain.append(arg)
            elif option.is_flag and value.lower() in _BOOLEANS:
                plain += [name] if _BOOLEANS[value.lower()] else option.secondary_opts
            elif option.is_flag:
                plain.append(arg)
            else:
                plain += [name, value] if equals else [name, *islice(remaining, 1)]
                if not option.multiple and name not in _REPLACEABLE_FLAGS:
                    single_values.append((option.opts[-1], plain[-1]))
        warn_of_repeats(single_values)
        return super().parse_args(ctx, plain)

    def invoke(self, ctx: click.Context) -> Any:
        # The SDK refuses these too, but under its own names for them.
        flags = {param.name: param.opts[-1] for param in self.params}
        for names in EXCLUSIVE:
            if len(clashing := [flags[name] for name in names if ctx.params.get(name) is not None]) > 1:
                raise click.UsageError(f"Give {' or '.join(clashing)}, not both", ctx)
        return super().invoke(ctx)


class Group(click.Group):
    """Knows commands by their aliases, and takes the connection flags before a command's name too."""

    command_class = Command
    group_class = type
    aliases: ClassVar[dict[str, str]] = {
        "list": "ls",
        "create": "put",
        "update": "put",
        "rm": "delete",
        "run": "trigger",
    }

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands.get(cmd_name) or self.commands.get(self.aliases.get(cmd_name, ""))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:
            # click looks for near misses only among commands that are already imported.
            raise click.NoSuchCommand(args[0], possibilities=self.list_commands(ctx), ctx=ctx) from None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        early = 0
        while early < len(args) and args[early].partition("=")[0] in (*_CONNECTION_FLAGS, "--json"):
            early += 2 if args[early] in _CONNECTION_FLAGS else 1
        if early >= len(args) and not ctx.resilient_parsing:
            return super().parse_args(ctx, ["--help"])
        return super().parse_args(ctx, [*args[early : early + 1], *args[:early], *args[early + 1 :]])
