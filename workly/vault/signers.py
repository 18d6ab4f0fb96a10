"""The signer of each workspace. Only `default` ever signs with the server's own secret."""

import contextlib
import secrets
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from workly.delivery.signing import Signer
from workly.domain.queues import Queue
from workly.domain.workspaces import DEFAULT_ID, Workspace
from workly.store.sql import Sql
from workly.vault.vault import CannotDecrypt, Vault


class _Loaded(NamedTuple):
    alone: Signer
    with_previous: Signer


class Signers:
    def __init__(self, of_server: Signer, vault: Vault) -> None:
        self._of_server, self._vault = of_server, vault
        # A `Workspace` never changes, so none is ever out of date. Each stays while a queue has that copy.
        self._loaded = WeakKeyDictionary[Workspace, _Loaded]()

    def loaded(self, workspace: Workspace, now: int) -> Signer:
        """Return the signer of a workspace that `load` or `load_for` has been given."""
        if workspace.id == DEFAULT_ID:
            return self._of_server
        found = self._loaded[workspace]
        return found.with_previous if now < workspace.previous_signs_until else found.alone

    async def load(self, workspace: Workspace, now: int) -> Signer:
        if not self._has(workspace):
            await self._load(workspace)
        return self.loaded(workspace, now)

    async def load_for(self, queues: Iterable[Queue]) -> dict[int, CannotDecrypt]:
        """Return, by their ids, the queues that cannot sign."""
        failed = {}
        for queue in queues:
            if not self._has(queue.workspace):
                try:
                    await self._load(queue.workspace)
                except CannotDecrypt as error:
                    failed[queue.id] = error
        return failed

    async def secret_of(self, workspace: Workspace) -> str:
        return await self._vault.decrypt(workspace.signing_secret or "", _purpose(workspace.id))

    async def make_secret(self, sql: Sql, workspace_id: int) -> tuple[str, str]:
        """Return a new secret, and the same encrypted. Call this in the transaction that stores it."""
        secret = secrets.token_hex(32)
        return secret, await self._vault.encrypt(sql, secret, _purpose(workspace_id))

    def _has(self, workspace: Workspace) -> bool:
        return workspace.id == DEFAULT_ID or workspace in self._loaded

    async def _load(self, workspace: Workspace) -> None:
        secret, previous = await self.secret_of(workspace), None
        if workspace.previous_signing_secret:
            # A rotation is how a secret that was lost is replaced.
            with contextlib.suppress(CannotDecrypt):
                previous = await self._vault.decrypt(
                    workspace.previous_signing_secret, _purpose(workspace.id)
                )
        self._loaded[workspace] = _Loaded(Signer(secret), Signer(secret, previous))


def _purpose(workspace_id: int) -> str:
    return f"signing secret of workspace {workspace_id}"
