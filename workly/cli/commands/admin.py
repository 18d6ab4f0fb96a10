"""`workly alerts`, `workly api-keys` and `workly whoami`."""

import click

from workly import AlertChannelType, APIKey, Identity, Role
from workly.cli import options
from workly.cli.connection import Connection, api_command
from workly.cli.output import confirm, details, note, relative, table
from workly.cli.parsing import Command, Group


@click.group(cls=Group)
def alerts() -> None:
    """Choose where news of failures goes."""


@alerts.command("ls")
@api_command
def list_channels(server: Connection) -> None:
    """List the alert channels."""
    found = server.alerts.list()
    rows = ({"ID": channel.id, "Type": channel.type, "Target": channel.target} for channel in found.channels)
    server.show(found, lambda _: table(rows, if_empty="There are no alert channels."))


@alerts.command("create")
@click.argument("type", type=options.one_of(AlertChannelType))
@click.argument("target")
@api_command
def create_channel(server: Connection, type: AlertChannelType, target: str) -> None:
    """Send alerts to an email address or a URL, and print the channel's id."""
    channel = server.alerts.create(type, target)
    server.show(channel, channel.id)


@alerts.command("test")
@click.argument("id")
@api_command
def test_channel(server: Connection, id: str) -> None:
    """Send a test alert."""
    server.show(server.alerts.test(id), "The test alert was sent.")


@alerts.command("delete")
@click.argument("id")
@options.yes_option
@api_command
def delete_channel(server: Connection, id: str, yes: bool) -> None:
    """Stop sending alerts to a channel."""
    confirm(f"Delete alert channel {id}?", yes)
    server.show(server.alerts.delete(id), f"Alert channel {id} deleted.")


@click.group("api-keys", cls=Group)
def api_keys() -> None:
    """Make and revoke API keys."""


@api_keys.command("ls")
@api_command
def list_keys(server: Connection) -> None:
    """List the keys, without their secret parts."""
    keys = server.api_keys.list()
    server.show(keys, lambda _: table(map(_key_row, keys), if_empty="No keys have been made."))


@api_keys.command("create")
@click.argument("name")
@click.option("--role", type=options.one_of(Role), required=True, help="What the key may do.")
@click.option(
    "--queue",
    "queues",
    multiple=True,
    metavar="NAME",
    help="Limit an app or enqueue key to this queue, or to a prefix such as 'mail-*'. Can be repeated.",
)
@api_command
def create_key(server: Connection, name: str, role: Role, queues: tuple[str, ...]) -> None:
    """Make a key, and print it."""
    key = server.api_keys.create(name, role=role, queues=list(queues) or None)
    note(f"Created {key.id}. Keep the key now: it is not shown again.")
    server.show(key, str(key.key))


@api_keys.command("delete")
@click.argument("id")
@options.yes_option
@api_command
def delete_key(server: Connection, id: str, yes: bool) -> None:
    """Revoke a key."""
    confirm(f"Revoke API key {id}?", yes)
    server.show(server.api_keys.delete(id), f"API key {id} revoked.")


@click.command(cls=Command)
@api_command
def whoami(server: Connection) -> None:
    """Show the server and the workspace in use, and what the API key may do there."""
    caller = server.whoami()
    facts = {"Server": server.shown_url, "Workspace": caller.workspace, "Key": caller.name, **_rights(caller)}
    server.show(facts, details)


def _key_row(key: APIKey) -> dict[str, object]:
    return {
        "ID": key.id,
        "Name": key.name,
        **_rights(key),
        "Ends in": key.hint,
        "Created": relative(key.created_at),
        # The server rounds this down to the minute, which can be before the key was made.
        "Last used": relative(key.last_used_at and max(key.last_used_at, key.created_at)),
    }


def _rights(holder: APIKey | Identity) -> dict[str, object]:
    return {"Role": holder.role, "Queues": ",".join(holder.queues or ()) or None}
