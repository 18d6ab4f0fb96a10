"""Reading and rotating the signing secret of the caller's workspace."""

from msgspec.structs import replace

from workly.domain.clock import SECOND
from workly.domain.errors import Conflict
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.transaction import Transaction
from workly.operations import audit
from workly.operations.context import Context
from workly.operations.workspaces import save_workspace
from workly.wire import workspaces as wire


async def get_signing_secret(context: Context) -> wire.SigningSecret:
    """Get the secret that signs this workspace's deliveries."""
    _require_own_secret(context)
    workspace = await context.scope.workspace(context.db)
    secret = await context.signers.secret_of(workspace)
    await audit.record(context, context.db, get_signing_secret, f"workspace/{workspace.name}")
    return wire.SigningSecret(secret=secret)


async def rotate_signing_secret(context: Context, body: wire.Rotation) -> wire.SigningSecret:
    """Give this workspace a new signing secret. The one before it signs too, until the overlap ends."""
    _require_own_secret(context)

    async def rotate(transaction: Transaction) -> str:
        old = await context.scope.workspace(transaction.sql, lock="change")
        secret, encrypted = await context.signers.make_secret(transaction.sql, old.id)
        rotated = replace(
            old,
            signing_secret=encrypted,
            previous_signing_secret=old.signing_secret if body.overlap_seconds else None,
            previous_signs_until=transaction.now + round(body.overlap_seconds * SECOND),
        )
        await save_workspace(transaction, rotated)
        await audit.record(context, transaction, rotate_signing_secret, f"workspace/{old.name}", None, body)
        return secret

    return wire.SigningSecret(secret=await context.transactions.run(rotate))


def _require_own_secret(context: Context) -> None:
    if context.scope.workspace_id == DEFAULT_ID:
        raise Conflict("The workspace 'default' signs with the server's WORKLY_SIGNING_SECRET.")
