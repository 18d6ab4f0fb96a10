"""Targets: their settings, disabling them and deleting them."""

import base64
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from workly.domain import ids
from workly.domain.errors import Conflict, Invalid
from workly.domain.targets import Settings, Target, check_target_name
from workly.engine.transaction import Transaction
from workly.operations import audit
from workly.operations.common import MaybeCreated, Operation, cursor_id, make_cursor
from workly.operations.context import Context
from workly.store import targets
from workly.wire import targets as wire
from workly.wire.audit import Shown
from workly.wire.target_checks import SECRET_PREFIX
from workly.wire.target_patch import patched

Opened = TypeVar("Opened")
Result = TypeVar("Result")


async def list_targets(context: Context, query: wire.TargetsQuery) -> wire.Targets:
    """List the targets by name. Their secrets are hidden."""
    after, limit = cursor_id(query.cursor, "targets"), query.limit
    found = await targets.page(
        context.db.slow,
        context.scope.workspace_id,
        after,
        limit + 1,
        customer=query.customer,
        prefix=query.prefix,
        disabled=query.disabled,
        failing=query.failing,
    )
    cursor = make_cursor("targets", 0, found[limit - 1].name) if len(found) > limit else None
    return wire.Targets(targets=[wire.show_target(one) for one in found[:limit]], next_cursor=cursor)


async def get_target(context: Context, target: str) -> wire.Target:
    """Get a target. Its secrets are hidden."""
    return wire.show_target(await context.scope.target(context.db, target))


async def put_target(context: Context, target: str, body: wire.TargetSettings) -> MaybeCreated[wire.Target]:
    """Create a target, or replace its settings. Without `secret`, it keeps its signing secret."""
    try:
        check_target_name(target)
    except ValueError as error:
        raise Invalid(str(error)) from None

    async def save(transaction: Transaction) -> tuple[Target | None, wire.Target]:
        sql, workspace_id = transaction.sql, context.scope.workspace_id
        await context.scope.keep_workspace(sql)
        while not (old := await targets.named(sql, workspace_id, target, lock=True)):
            blank = Target(
                id=context.new_id(ids.TARGET),
                workspace_id=workspace_id,
                name=target,
                version=0,
                url=body.url,
                external=body.external,
                created_at=transaction.now,
            )
            if await targets.add(sql, blank):
                new = await _configured(context, transaction, blank, body)
                return None, await save_target(context, transaction, put_target, None, new)
        new = await _configured(context, transaction, old, body)
        return old, await save_target(context, transaction, put_target, old, new)

    old, shown = await context.transactions.run(save)
    if old and old.url != shown.url:
        await context.target_addresses.wait_until_forgotten()
    return MaybeCreated(shown, created=old is None)


async def patch_target(context: Context, target: str, body: dict[str, Any]) -> wire.Target:
    """Change some settings of a target with a JSON merge patch, in which null removes one.

    If `url` or `token_url` moves to another origin, the hidden values must be given again.
    """

    async def merge(old: Target) -> wire.TargetSettings:
        return patched(old, await context.target_secrets.credentials(old), body)

    async def save(transaction: Transaction, old: Target, settings: wire.TargetSettings) -> wire.Target:
        new = await _configured(context, transaction, old, settings)
        return await save_target(context, transaction, patch_target, old, new)

    shown = await change_opened(context, target, merge, save)
    if "url" in body:
        await context.target_addresses.wait_until_forgotten()
    return shown


async def disable_target(context: Context, target: str) -> wire.Target:
    """Send nothing to a target. Each of its tasks fails when its turn comes, and can be replayed later."""

    async def disable(transaction: Transaction) -> wire.Target:
        new = old = await context.scope.target(transaction.sql, target, lock=True)
        if old.disabled_at is None:
            reason = f"disabled by {context.caller.key_name}"
            new = replace(old, disabled_at=transaction.now, disabled_reason=reason)
        return await save_target(context, transaction, disable_target, old, new)

    return await context.transactions.run(disable)


async def enable_target(context: Context, target: str) -> wire.Target:
    """Send to a target again. Tasks that failed meanwhile stay failed until they are replayed."""

    async def enable(transaction: Transaction) -> wire.Target:
        old = await context.scope.target(transaction.sql, target, lock=True)
        new = replace(old, disabled_at=None, disabled_reason=None, failing_since=None)
        return await save_target(context, transaction, enable_target, old, new)

    return await context.transactions.run(enable)


async def delete_target(context: Context, target: str) -> None:
    """Delete a target and its secrets. Each of its waiting tasks fails when its turn comes."""

    async def delete(transaction: Transaction) -> None:
        old = await context.scope.target(transaction.sql, target, lock=True)
        await targets.remove(transaction.sql, old.id)
        await audit.record(context, transaction, delete_target, f"target/{target}", wire.show_target(old))

    await context.transactions.run(delete)
    await context.target_addresses.wait_until_forgotten()


async def change_opened(
    context: Context,
    name: str,
    open_secrets: Callable[[Target], Awaitable[Opened]],
    change: Callable[[Transaction, Target, Opened], Awaitable[Result]],
) -> Result:
    """Secrets cannot be opened in a transaction. So this begins again if the target has changed since."""

    async def if_unchanged(seen: Target, opened: Opened, transaction: Transaction) -> list[Result]:
        locked = await context.scope.target(transaction.sql, name, lock=True)
        is_same = (locked.id, locked.version) == (seen.id, seen.version)
        return [await change(transaction, locked, opened)] if is_same else []

    while True:
        seen = await context.scope.target(context.db, name)
        for result in await context.transactions.run(partial(if_unchanged, seen, await open_secrets(seen))):
            return result


async def save_target(
    context: Context,
    transaction: Transaction,
    operation: Operation,
    old: Target | None,
    new: Target,
    said: Shown = None,
) -> wire.Target:
    """Every change that a caller makes to a target goes through here. Its row must be locked.

    The audit entry has `said`, or else what has changed.
    """
    new = replace(new, version=new.version + 1, updated_at=transaction.now)
    await targets.save(transaction.sql, new)
    before, after = wire.show_target(old) if old else None, wire.show_target(new)
    changes = (None, said) if said else (before, after)
    await audit.record(context, transaction, operation, f"target/{new.name}", *changes)
    return after


async def _configured(
    context: Context, transaction: Transaction, old: Target, body: wire.TargetSettings
) -> Target:
    if body.external != old.external:
        raise Conflict("external: cannot be changed. Delete the target, and make it again.")
    if body.secret and not body.external:
        raise Invalid("secret: only an external target has one")
    sql, secrets, credentials = transaction.sql, context.target_secrets, body.credentials()
    settings = Settings(
        shown=credentials.hidden(),
        events=body.events or None,
        disable_after_seconds=body.disable_after_seconds,
    )
    new = replace(
        old,
        url=body.url,
        failing_since=old.failing_since if body.url == old.url and old.disable_after_ms else None,
        customer=body.customer,
        settings=msgspec.json.encode(settings).decode(),
        credentials=await secrets.encrypt_credentials(sql, old, credentials),
    )
    if body.secret or (body.external and not old.signing_secret):
        new.signing_secret = await secrets.encrypt_signing_secret(sql, old, body.secret or new_secret())
    return new


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(os.urandom(32)).decode()
