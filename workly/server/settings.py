"""Every setting of a server: from a flag, else a WORKLY_* variable, else the default.

docs/reference/configuration.md describes them, and a test keeps its table in step with this file.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from workly.delivery.guard import Guard
from workly.domain.duration_text import parse_duration
from workly.domain.errors import StartupError
from workly.domain.timings import SCALE_VARIABLE
from workly.server.capacity import default_processes, usable_cpus
from workly.vault.wrapping import Wrapper

Mode = Literal["dev", "serve", "migrate"]

PREFIX = "WORKLY_"
DEV_DEFAULTS = {
    "database_url": "sqlite://.workly/dev.sqlite3",
    "signing_secret": "workly-dev-secret",
    "host": "127.0.0.1",
    "mcp": "full",
    "log_format": "text",
}

_LONGEST_DAYS = 36_500
_SHORTEST_SAFE_SECRET = 16
_OTHER_VARIABLES = ("WORKLY_URL", "WORKLY_WORKSPACE", SCALE_VARIABLE)
_PLAINER_REASONS = {
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "string_too_short": "is blank",
}
# What Kubernetes adds to every pod for a service named workly, or workly-anything.
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)", re.IGNORECASE
)


def _duration(value: object) -> object:
    if not isinstance(value, str):
        return value
    seconds = parse_duration(value.strip())
    if seconds > timedelta(days=_LONGEST_DAYS).total_seconds():
        raise ValueError(f"must be at most {_LONGEST_DAYS}d")
    return timedelta(seconds=seconds)


def _like(other: str) -> Callable[[dict[str, Any]], Any]:
    return lambda earlier: earlier[other]


def _sized_to_cpus(earlier: dict[str, Any]) -> int:
    return default_processes(usable_cpus(), both_roles=earlier["role"] == "all")


# A value read from a file or a Kubernetes secret often ends in a newline.
_trimmed = BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)
_word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Duration = Annotated[timedelta, BeforeValidator(_duration)]
Port = Annotated[int, Field(ge=0, le=65_535)]
Processes = Annotated[int, Field(ge=1, le=64)]
Switch = Annotated[bool, _word]
Text = Annotated[str, Field(min_length=1), _trimmed]


class Settings(BaseModel):
    """Get one from `load`. Each field but `dev` is set by the variable of its name."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    dev: bool = False

    database_url: Annotated[str, _trimmed] = Field("", repr=False)
    redis_url: Text | None = Field(None, repr=False)
    auto_migrate: Switch = True

    # Not trimmed: a receiver that was given the same bytes must come to the same signature.
    signing_secret: str = Field("", repr=False)
    signing_secret_previous: str | None = Field(None, repr=False)
    # Not trimmed either, since one of these may have to repeat a signing secret.
    encryption_key: str | None = Field(None, repr=False)
    encryption_key_previous: str | None = Field(None, repr=False)
    api_key: Text | None = Field(None, repr=False)
    mcp: Annotated[Literal["off", "read-only", "full"], _word] = "read-only"
    deny_networks: str = "link-local"
    allow_networks: str = ""
    external_allow_networks: str = ""

    host: Text | None = None  # None is every interface.
    port: Port = 7337
    metrics_port: Port | None = None
    metrics_max_queues: int = Field(2000, ge=0, le=100_000)
    public_url: Text | None = None

    role: Annotated[Literal["all", "api", "dispatcher"], _word] = "all"
    api_processes: Processes = Field(default_factory=_sized_to_cpus)
    dispatcher_processes: Processes = Field(default_factory=_sized_to_cpus)
    max_in_flight: int = Field(10_000, ge=1, le=1_000_000)
    shutdown_timeout: Duration = timedelta(seconds=25)

    max_payload_bytes: int = Field(1024 * 1024, ge=1, le=100 * 1024 * 1024)
    auto_create_queues: Switch = True
    # Zero is forever.
    retention: Duration = timedelta(hours=168)
    failed_retention: Duration = Field(default_factory=_like("retention"))
    run_retention: Duration = Field(default_factory=_like("retention"))
    audit_retention: Duration = timedelta(days=90)

    smtp_url: Text | None = Field(None, repr=False)
    smtp_from: Text | None = None

    log_level: Annotated[Literal["debug", "info", "warn", "warning", "error"], _word] = "info"
    log_format: Annotated[Literal["json", "text"], _word] = "json"

    @field_validator("*", mode="before")
    @classmethod
    def _check_encoding(cls, value: object) -> object:
        if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            raise ValueError("is not valid UTF-8")
        return value

    @field_validator("deny_networks", "allow_networks", "external_allow_networks")
    @classmethod
    def _check_networks(cls, text: str) -> str:
        Guard.parse(text, "")
        return text

    @field_validator("api_key")
    @classmethod
    def _check_api_key(cls, key: str | None) -> str | None:
        if key and not key.isprintable():
            raise ValueError("holds a control character, which no client could send in a header")
        return key

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url and not (re.fullmatch(r"https?://[^\s?#@]+", url) and urlsplit(url).hostname):
            raise ValueError("must look like https://workly.example.com")
        return url and url.rstrip("/")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if bool(self.smtp_url) != bool(self.smtp_from):
            raise ValueError("WORKLY_SMTP_URL and WORKLY_SMTP_FROM go together: set both or neither")
        if self.port and self.metrics_port == self.port:
            raise ValueError(f"WORKLY_METRICS_PORT must differ from the API's port, {self.port}")
        return self

    def key_wrapper(self) -> Wrapper:
        signing = self.signing_secret, self.signing_secret_previous
        encrypting = self.encryption_key, self.encryption_key_previous
        wraps_with = encrypting if self.encryption_key else (*signing, self.encryption_key_previous)
        return Wrapper(_those_set(wraps_with), _those_set((*encrypting, *signing)))

    def warnings(self) -> list[str]:
        """What an operator should hear at the start, though the server can run."""
        return [*_unknown_variables(), *(self._risks_of_dev() if self.dev else self._risks())]

    def _risks_of_dev(self) -> Iterator[str]:
        inherited = _from_environment().get("database_url", "").strip()
        if self.database_url.startswith("postgres") and self.database_url == inherited:
            yield (
                "WORKLY_DATABASE_URL is set, so this development server works on that Postgres: it asks for "
                "no API key, and may deliver its tasks. Unset the variable if that is a production database."
            )

    def _risks(self) -> Iterator[str]:
        if not self.api_key:
            yield "WORKLY_API_KEY is not set, so anyone who can reach this server has full access."
        if not self.redis_url:
            yield "WORKLY_REDIS_URL is not set, so one process runs on an embedded broker: for small loads."
        if self.signing_secret == DEV_DEFAULTS["signing_secret"]:
            yield "WORKLY_SIGNING_SECRET is the development secret, which everyone knows."
        for name in (
            "signing_secret",
            "signing_secret_previous",
            "encryption_key",
            "encryption_key_previous",
        ):
            if (secret := getattr(self, name)) and secret != secret.strip():
                yield f"{variable_of(name)} begins or ends with white space, which is part of the secret."
        for name in ("api_key", "signing_secret", "encryption_key"):
            if 0 < len(getattr(self, name) or "") < _SHORTEST_SAFE_SECRET:
                yield f"{variable_of(name)} is short enough to guess. Make one with: openssl rand -hex 32"


def _those_set(secrets: tuple[str | None, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, secrets)))


def variable_of(field: str) -> str:
    return f"{PREFIX}{field.upper()}"


VARIABLES = tuple(variable_of(field) for field in Settings.model_fields if field != "dev")


def load(mode: Mode, flags: Mapping[str, Any]) -> Settings:
    values = _from_environment() | {name: value for name, value in flags.items() if value is not None}
    values["dev"] = mode == "dev"
    if mode == "dev":
        values = DEV_DEFAULTS | values | {"api_key": None, "role": "all"}
    try:
        settings = Settings(**values)
    except ValidationError as error:
        # Not chained: pydantic's own text repeats the input, which may be a password.
        raise StartupError("; ".join(_problems(error, flags))) from None
    if unmet := list(_unmet_needs(mode, settings)):
        raise StartupError(" ".join([*unmet, *_unknown_variables()]))
    return settings


def _from_environment() -> dict[str, Any]:
    """A variable's name may be in either case, and one that is empty counts as unset."""
    given = {name.upper(): text for name, text in os.environ.items() if text}
    found = {field: given.get(variable_of(field)) for field in Settings.model_fields}
    return {
        field: text
        for field, text in found.items()
        if text and not _is_service_link(variable_of(field), text)
    }


def _is_service_link(name: str, text: str) -> bool:
    return bool(_SERVICE_LINK.match(f"{name}={text}"))


def _problems(error: ValidationError, flags: Mapping[str, Any]) -> Iterator[str]:
    for problem in error.errors(include_input=False):
        if problem["type"] == "default_factory_not_called":  # Follows from another problem.
            continue
        pydantics = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
        reason = _PLAINER_REASONS.get(problem["type"], pydantics)
        if not problem["loc"]:
            yield reason
            continue
        field = str(problem["loc"][0])
        source = f"--{field.replace('_', '-')}" if flags.get(field) is not None else variable_of(field)
        yield f"{source}: {reason}"


def _unmet_needs(mode: Mode, settings: Settings) -> Iterator[str]:
    if not settings.database_url:
        yield "WORKLY_DATABASE_URL is required, as in postgres://user:password@host:5432/workly."
    if mode != "migrate" and settings.host and ("/" in settings.host or settings.host.count(":") == 1):
        yield "WORKLY_HOST and --host take a name or an address, with no scheme and no port."
    if mode == "serve" and not settings.signing_secret.strip():
        yield "WORKLY_SIGNING_SECRET is required. Make one with: openssl rand -hex 32."
    if mode == "serve" and settings.role != "all" and not settings.redis_url:
        yield f"WORKLY_REDIS_URL is required for the role {settings.role}, to reach the other role."


def _unknown_variables() -> Iterator[str]:
    known = [name.removeprefix(PREFIX) for name in (*VARIABLES, *_OTHER_VARIABLES)]
    for name, text in sorted(os.environ.items()):
        short = name.removeprefix(PREFIX).upper()
        if name.startswith(PREFIX) and short not in known and not _is_service_link(name, text):
            nearest = get_close_matches(short, known, n=1)
            hint = f" Did you mean {PREFIX}{nearest[0]}?" if nearest else ""
            yield f"{name} is not a setting, and is ignored.{hint}"
