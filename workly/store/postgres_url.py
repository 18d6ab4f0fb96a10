"""Reading a Postgres URL as `psql` does, and connecting to the first of its hosts that will have us."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import asyncpg

from workly.domain.addresses import Address, parse_address
from workly.domain.errors import StartupError
from workly.store.postgres_tls import tls_arguments

SETTING = "WORKLY_DATABASE_URL"
_DEFAULT_PORT = 5432
_DEFAULT_PORTS = dict.fromkeys(("postgres", "postgresql", "postgresql+asyncpg"), _DEFAULT_PORT)
# The hosts share the second of these, so that the last is reached before a statement's deadline.
_CONNECT_SECONDS, _ALL_HOSTS_SECONDS = 5, 6
# asyncpg would pass any other option, such as another driver's pool size, to a server that refuses it.
_FOR_ASYNCPG = {
    *("user", "password", "dbname", "passfile", "service", "target_session_attrs", "application_name"),
    *("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "krbsrvname", "gsslib"),
}
_READ_HERE = {"host", "hostaddr", "port", "connect_timeout", "options", "search_path"}
_ASKS_FOR_TLS = {("ssl", "true"), ("ssl", "1"), ("ssl", "require"), ("requiressl", "1")}
# The login ends at its first @, unless the password has more of them.
_PARTS = re.compile(r"([^/]*://)(?:([^/@?:]*(?::[^/@]*)?(?:@[^/?]*)?)@)?([^?]*)(?:\?(.*))?", re.DOTALL)
# One setting among the `options`: `-c name=value` or `--name=value`, in which a backslash escapes a space.
_SETTING_SWITCH = re.compile(r"(?<!\S)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)")
_TRY_THE_NEXT_HOST = (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched)


class _Host(NamedTuple):
    """asyncpg fills in what is None, from the PG* variables or with its defaults."""

    address: str | None
    port: int | None
    certified_name: str | None = None  # The name in its certificate, if that is not the address.


class PostgresUrl:
    def __init__(self, url: str) -> None:
        address = parse_address(SETTING, _escaped(url), _DEFAULT_PORTS)
        given = address.options
        self._hosts = _hosts_of(address)
        places = [f"{host.address}:{host.port or _DEFAULT_PORT}" for host in self._hosts if host.address]
        self.shown = ",".join(places) or "the local socket"
        asked_seconds = _connect_timeout(given)
        self._connect_seconds = min(asked_seconds or _CONNECT_SECONDS, _ALL_HOSTS_SECONDS / len(self._hosts))

        login = {"user": address.user, "password": address.password, "dbname": address.path}
        self._options = {"application_name": "workly"} | {name: text for name, text in login.items() if text}
        if _ASKS_FOR_TLS & given.items():
            self._options["sslmode"] = "require"
        self._options |= {name: text for name, text in given.items() if name in _FOR_ASYNCPG}
        self.ignored = sorted({name for name, _ in given.items() - _ASKS_FOR_TLS} - _FOR_ASYNCPG - _READ_HERE)
        if asked_seconds is None:  # The first release took any text.
            self.ignored.append("connect_timeout")
        # The first release went by the URL's own part instead, and so perhaps to another database.
        self.overriding = _overriding(address)

        switches = given.get("options", "")
        self._as_given = {name: given[name] for name in ("options", "search_path") if name in given}
        # Other words tell a proxy where to go, as Neon's `endpoint=` does.
        other_words = _SETTING_SWITCH.sub("", switches).strip()
        self._without_settings = {"options": other_words} if other_words else {}
        # What the URL asks to have set in each session.
        self.settings = {
            name.replace("-", "_").lower(): re.sub(r"\\(.)", r"\1", text)
            for name, text in _SETTING_SWITCH.findall(switches)
        }
        if "search_path" in given:
            self.settings["search_path"] = given["search_path"]

    async def connect(self, *, with_settings: bool = True, **arguments: Any) -> Any:
        options = self._options | (self._as_given if with_settings else self._without_settings)
        *earlier, last = self._hosts
        for host in earlier:
            try:
                return await self._connect_to(host, options, arguments)
            except _TRY_THE_NEXT_HOST:
                continue
        return await self._connect_to(last, options, arguments)

    async def _connect_to(self, host: _Host, options: dict[str, str], arguments: dict[str, Any]) -> Any:
        try:
            return await asyncpg.connect(
                f"postgresql://?{urlencode(options)}",
                host=host.address,
                port=host.port,
                timeout=self._connect_seconds,
                **tls_arguments(options, host.certified_name),
                **arguments,
            )
        except BaseException:
            # It goes to the back, so that later connections do not wait for it again.
            self._hosts = sorted(self._hosts, key=lambda other: other == host)
            raise


def _escaped(url: str) -> str:
    """Percent-encode what libpq takes literally, and other readers of URLs do not."""
    parts = _PARTS.fullmatch(url)
    if not parts:
        return url
    scheme, login, place, query = parts.groups("")
    pairs = []
    for pair in query.split("&"):
        name, equals, text = pair.partition("=")
        # Programs that build URLs write the spaces between switches as +.
        pairs.append(name + equals + quote(text, safe="%+" if name == "options" else "%"))
    return f"{scheme}{quote(login, safe='%:')}{'@' if login else ''}{place}?{'&'.join(pairs)}"


def _hosts_of(address: Address) -> list[_Host]:
    """An option beats the same part of the URL, as in libpq."""
    options = address.options
    from_options = list(_split_hosts(options.get("host", "")))
    names = [name for name, _ in from_options or address.hosts]
    addresses = options["hostaddr"].split(",") if "hostaddr" in options else names
    ports: list[int | None] = [port for _, port in address.hosts] or [None]
    if "port" in options:
        ports = [_port(text) for text in options["port"].split(",")]
    elif any(port for _, port in from_options):
        ports = [port for _, port in from_options]
    if not addresses:
        return [_Host(None, ports[0])]
    names = names or addresses
    if len(ports) == 1:
        ports *= len(addresses)
    if not len(addresses) == len(names) == len(ports):
        raise StartupError(f"{SETTING}: host, hostaddr and port must list the same number of servers")
    return [
        _Host(place or name, port, name if place and place != name else None)
        for place, name, port in zip(addresses, names, ports, strict=True)
    ]


def _split_hosts(text: str) -> Iterator[tuple[str, int | None]]:
    """asyncpg lets the `host` option hold ports. A socket's path or an IPv6 address may have colons too."""
    for host in filter(None, text.split(",")):
        with_port = re.fullmatch(r"([^:/]+|\[.*\]):(\d+)", host)
        name, port = (with_port[1], _port(with_port[2])) if with_port else (host, None)
        yield name.strip("[]"), port


def _port(text: str) -> int:
    if text and not (text.isdecimal() and 0 < int(text) < 2**16):
        raise StartupError(f"{SETTING}: port must be a number from 1 to 65535")
    return int(text or _DEFAULT_PORT)


def _connect_timeout(options: dict[str, str]) -> int | None:
    """0 if there is none, and None if it is not a number."""
    text = options.get("connect_timeout", "0")
    return max(0, int(text)) if re.fullmatch(r"-?[0-9]+", text) else None


def _overriding(address: Address) -> list[str]:
    """The options that say something other than the same part of the URL."""
    parts = {
        "host": ",".join(name for name, _ in address.hosts),
        "port": ",".join(str(port) for _, port in address.hosts if port),
        "user": address.user,
        "dbname": address.path,
    }
    return [name for name, text in parts.items() if text and address.options.get(name, text) != text]
