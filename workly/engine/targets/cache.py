"""The targets that this dispatcher has used lately, decrypted and ready to send through.

Nothing tells it of a change. It checks a target's version when an attempt needs a newer look than it has, so
it neither polls nor depends on a signal that could be lost.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass

from workly.delivery.envelope import TargetLines
from workly.delivery.tls import TlsFiles
from workly.delivery.urls import Profile
from workly.domain.clock import Clock
from workly.domain.targets import Auth, Target, TargetKey, Tls
from workly.domain.tasks import Task
from workly.engine.targets.tokens import TokenSource
from workly.store import targets
from workly.store.sql import Sql
from workly.vault.targets import TargetSecrets
from workly.vault.vault import CannotDecrypt

# With the wait for a token, this keeps a change within the 2 s that are promised.
FRESH_SECONDS = 1.5
MOST_BYTES = 40 << 20
_BYTES_OF_A_TARGET, _BYTES_OF_A_TOKEN = 1200, 4000  # Beside its stored texts.
_EXTERNAL = Profile(is_external=True)


@dataclass(slots=True, repr=False, eq=False)
class ReadyTarget:
    id: str
    version: int
    url: str
    is_external: bool
    lines: TargetLines
    profile: Profile | None
    tokens: TokenSource | None
    disable_after_ms: int | None
    size: int
    is_gone: bool = False  # It has answered 410, and is about to be disabled.
    read_at_ms: int = 0
    fresh_until: float = 0


@dataclass(frozen=True)
class Disabled:
    pass


Found = ReadyTarget | Disabled | CannotDecrypt


class TargetCache:
    def __init__(
        self,
        sql: Sql,
        secrets: TargetSecrets,
        clock: Clock,
        make_tokens: Callable[[Auth, Profile | None], TokenSource],
    ) -> None:
        self._sql, self._secrets, self._clock, self._make_tokens = sql, secrets, clock, make_tokens
        # The least recently read is first. A disabled one is not kept, so no task fails on old news.
        self._ready = OrderedDict[TargetKey, ReadyTarget]()
        self.size = 0

    def fresh(self, key: TargetKey, task: Task) -> ReadyTarget | None:
        """Whoever changes a target and then enqueues or replays expects the change, whatever the `run_at`."""
        known = self._ready.get(key)
        if (
            known
            and task.run_at < known.read_at_ms
            and task.created_at < known.read_at_ms
            and not task.debounce_key  # Its row does not tell when it was last replaced.
            and time.monotonic() < known.fresh_until
            and not known.is_gone
        ):
            return known
        return None

    async def read(self, keys: Collection[TargetKey]) -> dict[TargetKey, Found]:
        """Return those that exist, as they are now."""
        read_at_ms, fresh_until = self._clock.now_ms(), time.monotonic() + FRESH_SECONDS
        found: dict[TargetKey, Found] = {}
        known = {key: self._ready[key] for key in keys if key in self._ready}
        if known:
            versions = await targets.versions(self._sql, known)
            found |= {key: one for key, one in known.items() if versions.get(key) == (one.id, one.version)}
        if unknown := [key for key in keys if key not in found]:
            for key, target in (await targets.by_key(self._sql, unknown)).items():
                try:
                    found[key] = (
                        Disabled() if target.disabled_at else await self._open(target, known.get(key))
                    )
                except CannotDecrypt as error:
                    found[key] = error
        for key in keys:
            self._forget(key)
            if isinstance(ready := found.get(key), ReadyTarget):
                ready.read_at_ms, ready.fresh_until = read_at_ms, fresh_until
                self._ready[key] = ready
                self.size += ready.size
        while self.size > MOST_BYTES:
            self._forget(next(iter(self._ready)))
        return found

    def clear(self) -> None:
        self._ready.clear()
        self.size = 0

    def _forget(self, key: TargetKey) -> None:
        if known := self._ready.pop(key, None):
            self.size -= known.size

    async def _open(self, target: Target, before: ReadyTarget | None) -> ReadyTarget:
        credentials, signer = await self._secrets.credentials(target), await self._secrets.signer(target)
        profile, tokens = _profile(target, credentials.tls), None
        size = _BYTES_OF_A_TARGET + len(target.url) + 2 * len(target.credentials or "")
        if credentials.auth:
            tokens, size = self._make_tokens(credentials.auth, profile), size + _BYTES_OF_A_TOKEN
            if before and before.id == target.id and before.tokens and before.tokens.is_like(tokens):
                tokens = before.tokens
        return ReadyTarget(
            id=target.id,
            version=target.version,
            url=target.url,
            is_external=target.external,
            lines=TargetLines.of(credentials.headers, signer, has_token=tokens is not None),
            profile=profile,
            tokens=tokens,
            disable_after_ms=target.disable_after_ms,
            size=size,
        )


def _profile(target: Target, tls: Tls | None) -> Profile | None:
    if tls and (tls.ca or tls.cert):
        return Profile(target.external, TlsFiles(tls.ca, tls.cert, tls.key, workspace_id=target.workspace_id))
    return _EXTERNAL if target.external else None
