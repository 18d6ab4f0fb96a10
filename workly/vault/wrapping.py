"""Wrapping the data key under a server's settings, so that a rotation of them cannot lose it.

It is stored as words: its fingerprint, a copy under the current secret, and during a rotation another under
the previous one. That second copy is for the servers that have not been replaced yet.
"""

import hashlib
from dataclasses import dataclass, field

from workly.vault import cipher

_PURPOSE = "data key"


@dataclass(frozen=True)
class Wrapper:
    wraps_with: tuple[str, ...] = field(repr=False)  # The current secret comes first.
    opens_with: tuple[str, ...] = field(repr=False)

    def wrap(self, key: bytes) -> str:
        copies = [cipher.encrypt(cipher.derive_key(secret), key, _PURPOSE) for secret in self.wraps_with]
        return " ".join([_fingerprint(key), *copies])

    def unwrap(self, stored: str) -> bytes | None:
        return next((key for _, key in self._open_each(stored) if key), None)

    def should_rewrap(self, stored: str) -> bool:
        openers = tuple(secret for secret, _ in self._open_each(stored))
        # A server from before a rotation must not take away the copy that its successors will need.
        is_from_before = self.wraps_with[0] in openers[1:] and openers[0] not in self.wraps_with
        return openers != self.wraps_with and not is_from_before

    def _open_each(self, stored: str) -> list[tuple[str, bytes] | tuple[None, None]]:
        return [self._open(copy) for copy in stored.split()[1:]]

    def _open(self, copy: str) -> tuple[str, bytes] | tuple[None, None]:
        for secret in self.opens_with:
            if key := cipher.decrypt(cipher.derive_key(secret), copy, _PURPOSE):
                return secret, key
        return None, None


def holds(stored: str, key: bytes) -> bool:
    """Whether it is this key that is stored, whatever it is wrapped under."""
    return stored.partition(" ")[0] == _fingerprint(key)


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:32]
