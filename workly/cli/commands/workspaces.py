"""`workly workspaces` and `workly signing-secret`."""

from functools import partial
from typing import Any

import click

from workly import Workspace
from workly.cli import options, views
from workly.cli.connection import Connection, api_command
from workly.cli.output import confirm, details, say, table
from workly.cli.parsing import Group
from workly.cli.resets import put_and_name_resets


@click.group(cls=Group)
def workspaces() -> None:
    """Give teams, stages or customers a space of their own."""


@workspaces.command()
@options.page_options
@api_command
def ls(server: Connection, **paging: Any) -> None:
    """List the workspaces and their backlogs."""
    page = server.workspaces.list_page(**paging)
    rows = ({"Name": workspace.name, **views.backlog(workspace)} for workspace in page.workspaces)
    server.show(page, lambda _: table(rows, if_empty="There are no more.", next_cursor=page.next_cursor))


@workspaces.command()
@click.argument("name")
@api_command
def get(server: Connection, name: str) -> None:
    """Show a workspace's settings and backlog."""
    server.show(server.workspaces.get(name), _print_workspace)


@workspaces.command()
@click.argument("name")
@click.option("--max-queues", type=int, help="Queues and schedules together.")
@click.option("--max-unfinished-tasks", type=int, help="Tasks that are waiting or running.")
@options.number_option("--max-enqueues-per-second", help="Tasks added per second, over all servers.")
@click.option(
    "--deny-network",
    "deny_networks",
    multiple=True,
    callback=lambda ctx, param, networks: list(networks) or None,
    metavar="NETWORK",
    help="Send nothing there, as in WORKLY_DENY_NETWORKS. Can be repeated.",
)
@api_command
def put(server: Connection, name: str, **flags: Any) -> None:
    """Create a workspace, or replace its settings.

    A quota or a denied network that you leave out is lifted.
    """
    get, put = partial(server.workspaces.get, name), partial(server.workspaces.put, name, **flags)
    advice = "To keep them, repeat the command with their flags."
    server.show(put_and_name_resets(server, get, put, flags, advice), _print_workspace)


@workspaces.command()
@click.argument("name")
@options.yes_option
@api_command
def delete(server: Connection, name: str, yes: bool) -> None:
    """Delete a workspace with its keys and all its data."""
    confirm(f"Delete workspace {name} with all its queues, tasks, schedules and keys?", yes)
    server.show(server.workspaces.delete(name), f"Workspace {name} deleted.")


def _print_workspace(workspace: Workspace) -> None:
    rate = workspace.max_enqueues_per_second
    quotas = {
        "Max queues": workspace.max_queues,
        "Max unfinished tasks": workspace.max_unfinished_tasks,
        "Max enqueues": rate and f"{rate:.12g}/s",
    }
    details(
        {
            "Name": workspace.name,
            **{label: "no limit" if quota is None else quota for label, quota in quotas.items()},
            "Denied networks": workspace.deny_networks,
            **views.backlog(workspace),
        }
    )


@click.group("signing-secret", cls=Group)
def signing_secret() -> None:
    """Read and change a workspace's signing secret."""


@signing_secret.command("get")
@api_command
def get_secret(server: Connection) -> None:
    """Print the secret, which receivers need as their WORKLY_SIGNING_SECRET."""
    server.show(server.signing_secret.get(), say)


@signing_secret.command()
@options.duration_option("--overlap", "overlap_seconds", help="How long the old secret also signs [24h].")
@options.yes_option
@api_command
def rotate(server: Connection, overlap_seconds: float | None, yes: bool) -> None:
    """Make a new secret, and print it."""
    confirm("Replace the signing secret? Every receiver needs the new one before the overlap ends.", yes)
    server.show(server.signing_secret.rotate(overlap_seconds=overlap_seconds), say)
