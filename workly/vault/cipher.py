"""AES-256-GCM. `cryptography` is imported at its first use, so a server with no secrets never loads it."""

import os
from base64 import b64decode, b64encode

KEY_BYTES = 32
_NONCE_BYTES = 12


def derive_key(secret: str) -> bytes:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    return HKDF(SHA256(), KEY_BYTES, salt=None, info=b"workly wrapping key").derive(secret.encode())


def encrypt(key: bytes, plain: bytes, purpose: str) -> str:
    """The result opens only for the same purpose, so it is of no use if it is copied to another row."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(_NONCE_BYTES)
    return b64encode(nonce + AESGCM(key).encrypt(nonce, plain, purpose.encode())).decode()


def decrypt(key: bytes, stored: str, purpose: str) -> bytes | None:
    """Return None for another key, another purpose or a damaged text."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        raw = b64decode(stored)
        return AESGCM(key).decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], purpose.encode())
    except (InvalidTag, ValueError):
        return None
