"""`workly audit`."""

import json
from typing import Any

import click

from workly import AuditEntry
from workly.cli import options
from workly.cli.connection import Connection, api_command
from workly.cli.output import local_time, table
from workly.cli.parsing import Command


@click.command(cls=Command)
@click.option("--action", help="Only this action, such as pause_queue.")
@click.option("--subject", help="Only what was done to this, such as queue/emails.")
@click.option("--key-id", metavar="ID", help="Only what the API key with this id did.")
@options.page_options
@api_command
def audit(server: Connection, **query: Any) -> None:
    """Show who changed what, newest first."""
    page = server.audit.list_page(**query)
    rows = map(_row, page.entries)
    server.show(page, lambda _: table(rows, if_empty="No entries match.", next_cursor=page.next_cursor))


def _row(entry: AuditEntry) -> dict[str, object]:
    changes = (
        f"{name}: {_shown(old)} -> {_shown(new)}" for name, (old, new) in (entry.changes or {}).items()
    )
    is_named_like_root = entry.key_name == "root" and entry.key_id is not None
    return {
        "At": local_time(entry.at),
        "Key": f"root ({entry.key_id})" if is_named_like_root else entry.key_name,
        "Action": entry.action,
        "Subject": entry.subject,
        "Changes": "; ".join(changes) or None,
    }


def _shown(value: Any) -> str:
    """Text keeps its quotes, so that it cannot pass for another change."""
    return "not set" if value is None else json.dumps(value, ensure_ascii=False, default=str)
