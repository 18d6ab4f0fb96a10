"""From WORKLY_REDIS_URL to a client: one server, Sentinel, Cluster, or fakeredis when there is no URL."""

import asyncio
import ssl
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from redis.asyncio import Redis, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from workly.broker.cluster import Cluster
from workly.broker.direct import Pipeline, timed_out
from workly.domain.addresses import Address, parse_address
from workly.domain.errors import StartupError

Client = Redis | Cluster

TIMEOUT_SECONDS = 2
SETTING = "WORKLY_REDIS_URL"
_DEFAULT_PORTS = {
    f"{scheme}{layout}": port
    for layout, port in (("", 6379), ("+sentinel", 26379), ("+cluster", 6379))
    for scheme in ("redis", "rediss")
}
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (*_TLS_FILES, "ssl_cert_reqs", "ssl_check_hostname")
_OPTIONS = ("db", "sentinel_username", "sentinel_password", *_TLS_OPTIONS)
# A pool fails, instead of waiting, when it runs out. Callers bound how many calls are under way.
_ANY_NUMBER = 2**31


def redis_address(url: str) -> Address:
    address = parse_address(SETTING, url, _DEFAULT_PORTS)
    if not address.hosts:
        raise StartupError(f"{SETTING}: names no host")
    if len(address.hosts) > 1 and "+" not in address.scheme:
        raise StartupError(f"{SETTING}: several hosts need {address.scheme}+sentinel:// or +cluster://")
    for name, value in address.options.items():
        if name not in _OPTIONS:
            raise StartupError(f"{SETTING}: unknown option {name!r}. The options are {', '.join(_OPTIONS)}")
        if name in _TLS_OPTIONS and not address.scheme.startswith("rediss"):
            raise StartupError(f"{SETTING}: {name} needs rediss://")
        if name in _TLS_FILES and not Path(value).is_file():
            raise StartupError(f"{SETTING}: {name}: there is no file {value!r}")
        if name == "ssl_cert_reqs" and value not in ("required", "optional", "none"):
            raise StartupError(f"{SETTING}: ssl_cert_reqs must be required, optional or none")
        if name == "ssl_check_hostname" and value not in ("true", "false"):
            raise StartupError(f"{SETTING}: ssl_check_hostname must be true or false")
    return address


def embedded_client() -> Client:
    from fakeredis import FakeAsyncRedis, FakeServer

    return FakeAsyncRedis(
        server=FakeServer(), decode_responses=True, max_connections=_ANY_NUMBER, socket_timeout=None
    )


def connect(address: Address) -> Client:
    """Nothing is sent until the first command."""
    scheme, _, layout = address.scheme.partition("+")
    options: dict[str, Any] = {
        "decode_responses": True,
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "max_connections": _ANY_NUMBER,
        # A script whose reply was lost may have run, and only its caller knows if it can be repeated.
        "retry": Retry(NoBackoff(), 0),
        **(_tls_options(address) if scheme == "rediss" else {}),
    }
    login: dict[str, Any] = {"username": address.user, "password": address.password}

    if layout == "sentinel":
        master, _, database = address.path.partition("/")
        if not master:
            raise StartupError(f"{SETTING}: expected {address.scheme}://HOST:PORT,HOST:PORT/MASTER")
        own_login = {name: address.options.get(f"sentinel_{name}") for name in login}
        sentinel = Sentinel(address.hosts, sentinel_kwargs=options | own_login)
        client: Redis = sentinel.master_for(
            master, db=_database_number(address, database), **options, **login
        )
        return client
    database_number = _database_number(address, address.path)
    if layout == "cluster" and database_number:
        raise StartupError(f"{SETTING}: a cluster has only database 0")
    options["socket_timeout"] = None

    def one_server(host: str, port: int) -> Redis:
        return _OneServer(host=host, port=port, db=database_number, **options, **login)

    return Cluster(address.hosts, one_server) if layout == "cluster" else one_server(*address.hosts[0])


def _tls_options(address: Address) -> dict[str, Any]:
    return {
        **{name: address.options[name] for name in _TLS_OPTIONS if name in address.options},
        "ssl": True,
        "ssl_check_hostname": address.options.get("ssl_check_hostname") != "false",
        # Python 3.13 turned both of these on. The second refuses the authorities of some hosts.
        "ssl_include_verify_flags": [ssl.VERIFY_X509_PARTIAL_CHAIN],
        "ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT],
    }


class _OneServer(Redis):
    """Scripts share one pipeline. Other commands get our timeout, which costs less than the library's."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._scripts: Pipeline | None = None
        self._opening = asyncio.Lock()

    def execute_command(self, *args: Any, **options: Any) -> Awaitable[Any]:  # type: ignore[override]
        if args[0] != "EVALSHA":
            return _in_time(super().execute_command(*args, **options))  # type: ignore[no-untyped-call]
        if self._scripts and self._scripts.is_usable:
            return self._scripts.call(args)
        return _in_time(self._open_and_call(args))

    async def _open_and_call(self, words: tuple[Any, ...]) -> Any:
        async with self._opening:
            if not (self._scripts and self._scripts.is_usable):
                await self.close_pipeline()
                self._scripts = await Pipeline(self.connection_pool, TIMEOUT_SECONDS).open()
            answer = self._scripts.call(words)
        return await answer

    async def close_pipeline(self) -> None:
        scripts, self._scripts = self._scripts, None
        if scripts:
            await scripts.release()


async def _in_time(call: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await call
    except TimeoutError:
        raise timed_out(TIMEOUT_SECONDS) from None


async def close_idle_connections(client: Redis) -> None:
    if isinstance(client, _OneServer):
        await client.close_pipeline()  # To the pool, that one is in use.
    await client.connection_pool.disconnect(inuse_connections=False)


def _database_number(address: Address, in_path: str) -> int:
    text = in_path or address.options.get("db", "")
    if text and not text.isdecimal():
        raise StartupError(f"{SETTING}: the database must be a number")
    return int(text or 0)
