"""Checks of a target's settings. Each raises a ValueError that names the field, and never repeats its value.

`cryptography` is imported at its first use, so a server whose targets have no keys never loads it.
"""

import base64
from typing import TYPE_CHECKING, Any

import msgspec

from workly.delivery.urls import parse_url
from workly.domain.targets import HIDDEN
from workly.domain.text import check_text, has_control_character
from workly.wire.requests import BareRequestFields, Callback, check_headers, check_url

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
    from cryptography.x509 import Certificate

MAX_VALUE_BYTES = 4096
MAX_PEM_BYTES = 64 * 1024
MAX_EVENT_TYPE_BYTES = 128
SECRET_PREFIX = "whsec_"
_RSA_BITS = range(2048, 4097)
_SECRET_BYTES = range(24, 65)  # As Standard Webhooks asks.


def refuse_hidden(field: str, value: object) -> None:
    if value == HIDDEN:
        raise ValueError(f"{field}: {HIDDEN} only stands for a secret in replies; give the value itself")


def _refuse_hidden_in_url(field: str, url: str) -> None:
    if any(shown in url for shown in (f"?{HIDDEN}", f"#{HIDDEN}", f"//{HIDDEN}@")):
        refuse_hidden(field, HIDDEN)


def refuse_hidden_in(request: BareRequestFields | Callback, within: str = "") -> None:
    """For a request that is stored by name, where saving what a reply showed would lose its secrets."""
    _refuse_hidden_in_url(f"{within}url", request.url or "")
    _refuse_hidden_in_url(f"{within}path", request.path or "")
    for name, value in request.headers.items():
        refuse_hidden(f"{within}headers.{name}", value)


def check_plain_url(field: str, url: str) -> None:
    check_url(url, field)
    _refuse_hidden_in_url(field, url)
    if "@" in url.split("/", 3)[2].partition("?")[0].partition("#")[0]:
        raise ValueError(f"{field}: must not hold a user or a password; use headers or auth")
    try:
        parse_url(url)
    except ValueError as error:
        raise ValueError(f"{field}: {error}") from None


def check_target_headers(headers: dict[str, str]) -> None:
    try:
        check_headers(dict(headers))
    except ValueError as error:
        # A whole header line, secret and all, is the usual name that is not valid.
        if "is not a valid header name" in str(error):
            raise ValueError("headers: one of the names is not a valid header name") from None
        raise
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("headers: two of the names differ only in case")
    for name, value in headers.items():
        refuse_hidden(f"headers: {name[:80]}", value)


def check_event_patterns(patterns: list[str]) -> None:
    for index, pattern in enumerate(patterns):
        check_text(f"events[{index}]", pattern.removesuffix("*"), MAX_EVENT_TYPE_BYTES)
        if not pattern or "*" in pattern[:-1] or has_control_character(pattern):
            raise ValueError(
                f"events[{index}]: expected an event type, or the start of one and then *, "
                "with no control character"
            )


def check_signing_secret(secret: str) -> None:
    refuse_hidden("secret", secret)
    try:
        size = len(base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True))
    except ValueError:
        size = 0
    if not secret.startswith(SECRET_PREFIX) or size not in _SECRET_BYTES:
        raise ValueError(f"secret: expected {SECRET_PREFIX} and then 24 to 64 bytes in standard base64")


def check_service_account(key_file: dict[str, Any]) -> None:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

    if len(msgspec.json.encode(key_file)) > MAX_PEM_BYTES:
        raise ValueError(f"service_account: at most {MAX_PEM_BYTES} bytes")
    if key_file.get("type", "service_account") != "service_account":
        raise ValueError("service_account: type: expected the key file of a service account")
    for name in "client_email", "private_key", "token_uri":
        if not key_file.get(name) or not isinstance(key_file[name], str):
            raise ValueError(f"service_account: {name}: is required, as text")
    if not isinstance(key_file.get("private_key_id", ""), str):
        raise ValueError("service_account: private_key_id: expected text")
    check_plain_url("service_account: token_uri", key_file["token_uri"])
    if not isinstance(_private_key("service_account: private_key", key_file["private_key"]), RSAPrivateKey):
        raise ValueError("service_account: private_key: expected an RSA key")


def check_tls(ca: str | None, cert: str | None, key: str | None) -> None:
    if ca is not None:
        _certificates("ca", ca)
    if (cert is None) != (key is None):
        raise ValueError("cert, key: give both of them, or neither")
    if cert is None or key is None:
        return
    if _certificates("cert", cert)[0].public_key() != _private_key("key", key).public_key():
        raise ValueError("key: is not the key of the first certificate in cert")


def _certificates(field: str, pem: str) -> "list[Certificate]":
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm

    refuse_hidden(field, pem)
    check_text(field, pem, MAX_PEM_BYTES)
    if "PRIVATE KEY" in pem:
        raise ValueError(f"{field}: must not hold a private key, since replies show it; give that as key")
    try:
        found = x509.load_pem_x509_certificates(pem.encode())
        found[0].public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise ValueError(f"{field}: expected one or more certificates in PEM") from None
    return found


def _private_key(field: str, pem: str) -> "PrivateKeyTypes":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    refuse_hidden(field, pem)
    check_text(field, pem, MAX_PEM_BYTES)
    try:
        # Validating an RSA key holds up the process, for very long if it is huge. So its size comes first.
        key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
        if not isinstance(key, RSAPrivateKey) or key.key_size in _RSA_BITS:
            return load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError(f"{field}: expected a private key in PEM, with no password") from None
    raise ValueError(f"{field}: an RSA key must have 2,048 to 4,096 bits")
