"""The URLs of the database and of Redis, which hold passwords that must never be shown."""

from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from workly.domain.errors import StartupError


class Address(NamedTuple):
    scheme: str
    user: str | None
    password: str | None
    hosts: list[tuple[str, int]]
    path: str
    options: dict[str, str]

    @property
    def shown(self) -> str:
        return ",".join(f"{host}:{port}" for host, port in self.hosts) or "the local socket"


def parse_address(setting: str, url: str, default_ports: dict[str, int]) -> Address:
    """Read `scheme://user:password@host:port,host:port/path?options`, for one of the schemes given."""
    scheme = url.partition("://")[0].lower()
    if scheme not in default_ports:
        raise StartupError(f"{setting}: must begin with {' or '.join(f'{s}://' for s in default_ports)}")
    try:
        parts = urlsplit(url)
        # A raw / ? or # in a password ends the host part early, and leaves the @ outside it.
        if url.count("@") != parts.netloc.count("@") or parts.fragment:
            raise ValueError
        hosts = [urlsplit(f"//{host}") for host in parts.netloc.rpartition("@")[2].split(",") if host]
        return Address(
            scheme,
            unquote(parts.username) if parts.username else None,
            unquote(parts.password) if parts.password else None,
            [(unquote(host.hostname or "localhost"), host.port or default_ports[scheme]) for host in hosts],
            unquote(parts.path.strip("/")),
            dict(parse_qsl(parts.query)),
        )
    except ValueError:
        raise StartupError(
            f"{setting}: is not a valid URL. Check the port, and percent-encode any of "
            "# @ / ? % [ ] in the password."
        ) from None
