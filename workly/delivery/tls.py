"""TLS contexts: the server's own, and those of targets with a private authority or a client certificate."""

import asyncio
import os
import secrets
import ssl
import tempfile
from functools import lru_cache
from typing import NamedTuple

from workly.delivery.failures import Unreachable
from workly.domain.errors import StartupError
from workly.domain.turns import LimitForEach

# Go and curl offer these and Python does not, and some older TLS 1.2 endpoints have no others.
_OLDER_CIPHERS = [f"ECDHE-{key}-AES{bits}-SHA" for key in ("ECDSA", "RSA") for bits in (128, 256)]
# How many contexts are kept. One that holds the system's authorities takes nearly a megabyte.
_KEPT_LARGE, _KEPT_SMALL = 32, 512
# A workspace with more targets than that has theirs made again and again, and must not take every thread.
_MADE_AT_ONCE = 2


class TlsFiles(NamedTuple):
    """Texts in PEM. Any may be missing, but `cert` and `key` go together."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    trusts_system_too: bool = False  # Otherwise `ca` takes the place of the system's authorities.
    workspace_id: int | None = None  # Whose they are.

    @property
    def trusts_system(self) -> bool:
        return self.trusts_system_too or not self.ca

    def __repr__(self) -> str:
        return "TlsFiles([hidden])"


def contexts_kept(files: TlsFiles) -> int:
    """How many contexts of this kind a process holds."""
    return _KEPT_LARGE if files.trusts_system else _KEPT_SMALL


def tls_context() -> ssl.SSLContext:
    """Trust the system's authorities; OpenSSL itself reads SSL_CERT_FILE and SSL_CERT_DIR."""
    context = _trusting_nobody()
    context.load_default_certs()
    if path := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(path)  # The default loader passes over a bad file in silence.
        except OSError:
            raise StartupError(f"SSL_CERT_FILE: {path} is not a readable file of PEM certificates") from None
    return context


def own_context() -> ssl.SSLContext:
    """For deliveries with no `tls` of their own. A parent makes it, and its children share that memory."""
    return _own_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(1)
def _own_context(*_where_authorities_are: str | None) -> ssl.SSLContext:
    context = tls_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


class TlsContexts:
    """Makes each in a thread, since that can take as long as hundreds of deliveries."""

    def __init__(self) -> None:
        self._large, self._small = lru_cache(_KEPT_LARGE)(self._make), lru_cache(_KEPT_SMALL)(self._make)
        self._turns = LimitForEach(_MADE_AT_ONCE)

    async def of(self, files: TlsFiles) -> ssl.SSLContext:
        making = self._large if files.trusts_system else self._small
        context = await asyncio.shield(making(files))
        if context is None:
            making.cache_clear()  # The cause may pass, as a full disk does.
            raise Unreachable("TLS failed: the target's certificates could not be loaded")
        return context

    def _make(self, files: TlsFiles) -> asyncio.Future[ssl.SSLContext | None]:
        return asyncio.create_task(self._make_in_turn(files))

    async def _make_in_turn(self, files: TlsFiles) -> ssl.SSLContext | None:
        async with self._turns.of(files.workspace_id):
            return await asyncio.to_thread(_context_with, files)


def _trusting_nobody() -> ssl.SSLContext:
    # Not create_default_context(), whose checks differ between versions of Python.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_ciphers(":".join([*(cipher["name"] for cipher in context.get_ciphers()), *_OLDER_CIPHERS]))
    return context


def _context_with(files: TlsFiles) -> ssl.SSLContext | None:
    try:
        context = tls_context() if files.trusts_system else _trusting_nobody()
        context.set_alpn_protocols(["http/1.1"])
        if files.ca:
            # Bundles have comments, in which OpenSSL allows any text and Python only ASCII.
            context.load_verify_locations(cadata=files.ca.encode("ascii", "ignore").decode())
        if files.cert and files.key:
            _load_client_certificate(context, files.cert, files.key)
            context.post_handshake_auth = True  # A TLS 1.3 endpoint may ask once it has seen the path.
    except (OSError, ValueError, TypeError, StartupError):
        return None
    return context


def _load_client_certificate(context: ssl.SSLContext, cert: str, key: str) -> None:
    """Python reads a key only from a file. So it is written encrypted, under a password that is not."""
    from cryptography.hazmat.primitives import serialization as pem

    password = secrets.token_hex(32).encode()
    # It was validated when it was stored, and doing so again would hold up the process.
    parsed = pem.load_pem_private_key(key.encode(), None, unsafe_skip_rsa_key_validation=True)
    locked = parsed.private_bytes(
        pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(password)
    )
    with tempfile.NamedTemporaryFile(prefix="workly-") as file:
        file.write(locked + cert.encode())
        file.flush()
        context.load_cert_chain(file.name, password=password)
