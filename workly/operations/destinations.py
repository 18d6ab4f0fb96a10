"""Requests that name a target: checking that it exists, and showing the URL that they make at present."""

from collections.abc import Iterable

from workly.delivery.envelope import TargetLines
from workly.delivery.headers import line_of
from workly.domain.access import Caller
from workly.domain.errors import Missing
from workly.domain.targets import HIDDEN, Address, Credentials, join_url
from workly.engine.runtime.pacing import paced
from workly.operations.context import Context
from workly.wire.redaction import parts_of, url_without_secrets
from workly.wire.requests import ShownRequest


async def require_targets(context: Context, names: Iterable[str | None]) -> dict[str, Address]:
    """Raise `target_not_found` unless all exist. Do not call this in a transaction."""
    wanted = dict.fromkeys(filter(None, names))
    found = await _addresses(context, wanted)
    for name in wanted:
        if name not in found:
            raise Missing("target", name)
    return found


async def show_urls(context: Context, reply: object) -> None:
    """Give each task, run and schedule in a reply the URL that its target and path make."""
    shown = [part async for part in paced(parts_of(reply)) if isinstance(part, ShownRequest)]
    await show_urls_of(context, shown)


async def show_urls_of(
    context: Context, shown: Iterable[ShownRequest], known: dict[str, Address] | None = None
) -> None:
    """Pass `known` if all their targets have just been read."""
    by_target = [(one, one.target) for one in shown if one.target]
    if not by_target:
        return
    found = known or await _addresses(context, {name for _, name in by_target})
    for one, name in by_target:
        one.url = url_for(context.caller, found[name], one.path) if name in found else ""


def url_for(caller: Caller, address: Address, path: str | None) -> str:
    url = join_url(address.url, path or "")
    # The role `enqueue` is otherwise shown all, since it sees only what it has sent.
    return url_without_secrets(url) if caller.role != "admin" and "?" in address.url else url


async def as_sent(context: Context, name: str, path: str) -> tuple[str, TargetLines]:
    """Return the URL of an attempt and what its target does to its headers, with the secrets hidden."""
    target = await context.scope.target(context.db, name)
    shown, signer = target.read_settings().shown or Credentials(), await context.target_secrets.signer(target)
    lines = TargetLines.of(shown.headers, signer, has_token=shown.auth is not None)
    token_line = line_of("Authorization", HIDDEN) if shown.auth else ""
    return join_url(target.url, path), lines._replace(added=lines.added + token_line)


async def _addresses(context: Context, names: Iterable[str]) -> dict[str, Address]:
    workspace_id = context.scope.workspace_id
    found = await context.target_addresses.of([(workspace_id, name) for name in names])
    return {name: address for (_, name), address in found.items()}
