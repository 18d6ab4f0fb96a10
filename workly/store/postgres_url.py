"""A Postgres URL as hosting providers hand them out, made fit for asyncpg."""

import ssl
from typing import Any
from urllib.parse import urlencode

import asyncpg

from workly.domain.addresses import parse_address

SETTING = "WORKLY_DATABASE_URL"
_CONNECT_SECONDS = 5
_DEFAULT_PORTS = dict.fromkeys(("postgres", "postgresql", "postgresql+asyncpg"), 5432)
# asyncpg would pass any other option, such as another driver's pool size, to a server that refuses it.
_UNDERSTOOD = {
    *("host", "port", "user", "password", "dbname", "passfile", "target_session_attrs"),
    *("sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl", "sslnegotiation"),
    *("options", "search_path", "application_name"),
}


class PostgresUrl:
    def __init__(self, url: str) -> None:
        address = parse_address(SETTING, url, _DEFAULT_PORTS)
        self.shown = address.shown
        options = {"application_name": "workly"}
        if address.options.get("ssl") in ("true", "1", "require"):
            options["sslmode"] = "require"
        options |= {name: value for name, value in address.options.items() if name in _UNDERSTOOD}
        self._arguments: dict[str, Any] = {
            "user": address.user,
            "password": address.password,
            "database": address.path or None,
            "timeout": _CONNECT_SECONDS,
        }
        if address.hosts:
            self._arguments["host"], self._arguments["port"] = map(list, zip(*address.hosts, strict=True))
        if options.get("sslrootcert") == "system":
            del options["sslrootcert"]
            options.pop("sslmode", None)
            self._arguments["ssl"] = ssl.create_default_context()
        self._dsn = f"postgresql://?{urlencode(options)}"

    async def connect(self, **more: Any) -> Any:
        return await asyncpg.connect(self._dsn, **self._arguments, **more)
