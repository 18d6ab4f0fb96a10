"""The header lines that prove a request came from this server."""

import hashlib
import hmac
from base64 import b64encode


class _Key:
    """HMAC-SHA256 (RFC 2104) with both padded keys hashed ahead, which `hmac` redoes or wraps in Python."""

    def __init__(self, secret: str) -> None:
        key = secret.encode()
        block_size = hashlib.sha256().block_size
        if len(key) > block_size:
            key = hashlib.sha256(key).digest()
        block = key.ljust(block_size, b"\0")
        self._inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in block))
        self._outer = hashlib.sha256(bytes(byte ^ 0x5C for byte in block))

    def sign(self, message: bytes) -> bytes:
        inner, outer = self._inner.copy(), self._outer.copy()
        inner.update(message)
        outer.update(inner.digest())
        return outer.digest()

    def of_lane(self, queue: str, lane: str) -> bytes:
        return self.sign(f"lane/{queue}/{lane}".encode())


class Signer:
    """Signs with the current secret and, during a rotation, with the previous one as well."""

    def __init__(self, secret: str, previous: str | None = None) -> None:
        self._current = _Key(secret)
        self._previous = _Key(previous) if previous else None

    def lines(self, timestamp: int, body: bytes) -> str:
        message = b"%d.%b" % (timestamp, body)
        signature = self._current.sign(message).hex()
        if self._previous is not None:
            signature += f",v1={self._previous.sign(message).hex()}"
        return f"Workly-Timestamp: {timestamp}\r\nWorkly-Signature: v1={signature}\r\n"

    def standard_lines(self, message_id: str, queue: str, lane: str, timestamp: int, body: bytes) -> str:
        """Every signing line for a queue with Standard Webhooks. An empty `lane` means none."""
        message = b"%b.%d.%b" % (message_id.encode(), timestamp, body)
        keys = filter(None, (self._current, self._previous))
        if lane:
            # No Workly-Signature: the lane's customer could replay it to any other receiver.
            own_lines = f"Workly-Timestamp: {timestamp}\r\n"
            digests = [hmac.digest(key.of_lane(queue, lane), message, "sha256") for key in keys]
        else:
            own_lines = self.lines(timestamp, body)
            digests = [key.sign(message) for key in keys]
        signatures = " ".join(f"v1,{b64encode(digest).decode()}" for digest in digests)
        return (
            f"{own_lines}webhook-id: {message_id}\r\nwebhook-timestamp: {timestamp}\r\n"
            f"webhook-signature: {signatures}\r\n"
        )

    def lane_secret(self, queue: str, lane: str) -> str:
        """What the lane's receiver gives its Standard Webhooks library."""
        return f"whsec_{b64encode(self._current.of_lane(queue, lane)).decode()}"
