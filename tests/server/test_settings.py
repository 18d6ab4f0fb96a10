import re
import traceback
from datetime import timedelta

import pytest

from tests.harness import ROOT
from workly.domain.errors import StartupError
from workly.server.settings import DEV_DEFAULTS, VARIABLES, Settings, variable_of

SAFE = {"WORKLY_API_KEY": "k" * 32, "WORKLY_REDIS_URL": "redis://cache"}


def test_dev_needs_nothing_and_takes_no_key(settings_of):
    settings = settings_of("dev", WORKLY_API_KEY="key", WORKLY_ROLE="api")

    assert (settings.dev, settings.host, settings.mcp) == (True, "127.0.0.1", "full")
    assert (settings.api_key, settings.role, settings.warnings()) == (None, "all", [])


def test_dev_warns_of_a_postgres_that_the_environment_names(settings_of):
    [only] = settings_of("dev", WORKLY_DATABASE_URL="postgres://db/workly").warnings()

    assert "production database" in only
    flags = {"database_url": "postgres://laptop/workly"}
    assert settings_of("dev", flags, WORKLY_DATABASE_URL="postgres://db/workly").warnings() == []


def test_a_host_with_a_port_stops_only_what_would_listen_on_it(settings_of):
    with pytest.raises(StartupError, match=r"WORKLY_HOST .* no scheme and no port"):
        settings_of(WORKLY_HOST="127.0.0.1:7337")
    assert settings_of("migrate", WORKLY_HOST="127.0.0.1:7337", WORKLY_DATABASE_URL="postgres://db/a").host


def test_no_variable_turns_serve_into_dev(settings_of):
    settings = settings_of(WORKLY_DEV="true", **SAFE)

    assert (settings.dev, settings.host, settings.api_key) == (False, None, SAFE["WORKLY_API_KEY"])


def test_a_variable_may_be_written_in_lower_case(settings_of):
    assert settings_of(workly_port="8080").port == 8080


def test_migrate_needs_only_the_database(settings_of):
    assert settings_of("migrate", {"database_url": "sqlite://a.db"}).database_url == "sqlite://a.db"


@pytest.mark.parametrize("mode", ["dev", "serve"])
def test_a_flag_beats_a_variable_which_beats_the_default(settings_of, mode):
    settings = settings_of(mode, {"port": 0, "host": None}, WORKLY_PORT="no number", WORKLY_HOST="::1")

    assert (settings.port, settings.host) == (0, "::1")


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("retention", "1h30m", timedelta(minutes=90)),
        ("retention", "30d", timedelta(days=30)),
        ("retention", "0", timedelta(0)),
        ("shutdown_timeout", " 1.5s\n", timedelta(milliseconds=1500)),
        ("auto_migrate", "FALSE", False),
        ("auto_create_queues", "0\r\n", False),
        ("log_level", "WARN", "warn"),
        ("port", "8080\n", 8080),
        ("port", "", 7337),
        ("api_key", "", None),
        ("api_key", "key\n", "key"),
        ("api_key", '["not json"]', '["not json"]'),
        ("api_key", "null", "null"),
        ("signing_secret", " kept\n", " kept\n"),
        ("database_url", "postgres://db/workly\n", "postgres://db/workly"),
        ("public_url", "https://example.com/jobs/", "https://example.com/jobs"),
    ],
)
def test_values_as_people_write_them(settings_of, field, text, value):
    assert getattr(settings_of(**{variable_of(field): text}), field) == value


def test_other_retentions_follow_the_main_one_unless_set(settings_of):
    settings = settings_of(WORKLY_RETENTION="2h", WORKLY_FAILED_RETENTION="0")

    assert (settings.run_retention, settings.failed_retention) == (timedelta(hours=2), timedelta(0))


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("WORKLY_PORT", "http", "whole number"),
        ("WORKLY_PORT", "65536", "65535"),
        ("WORKLY_METRICS_PORT", "7337", "must differ"),
        ("WORKLY_RETENTION", "7", "not a duration like"),
        ("WORKLY_RETENTION", "-1h", "not a duration like"),
        ("WORKLY_RETENTION", "1h\n2 forged", "not a duration like"),
        ("WORKLY_RUN_RETENTION", "999999999999999999d", "at most 36500d"),
        ("WORKLY_MAX_PAYLOAD_BYTES", "1MB", "whole number"),
        ("WORKLY_MAX_PAYLOAD_BYTES", "104857601", "104857600"),
        ("WORKLY_MAX_IN_FLIGHT", "0", "equal to 1"),
        ("WORKLY_API_PROCESSES", "0", "equal to 1"),
        ("WORKLY_AUTO_MIGRATE", "maybe", "true or false"),
        ("WORKLY_MCP", "readonly", "'off', 'read-only' or 'full'"),
        ("WORKLY_ROLE", "worker", "'all', 'api' or 'dispatcher'"),
        ("WORKLY_DENY_NETWORKS", "privat", "link-local, private, none"),
        ("WORKLY_ALLOW_NETWORKS", "10.0.0.1/8", "no host bits"),
        ("WORKLY_EXTERNAL_ALLOW_NETWORKS", "10.0.0.1/8", "no host bits"),
        ("WORKLY_PUBLIC_URL", "workly.example.com", "https://"),
        ("WORKLY_PUBLIC_URL", "https://[", "URL"),
        ("WORKLY_SMTP_URL", "smtp://mail", "both or neither"),
        ("WORKLY_API_KEY", " ", "blank"),
        ("WORKLY_API_KEY", "two\nlines", "control character"),
        ("WORKLY_SIGNING_SECRET", "\udcff", "UTF-8"),
        ("WORKLY_SIGNING_SECRET_PREVIOUS", "\udcff", "UTF-8"),
        ("WORKLY_SIGNING_SECRET", None, "required"),
        ("WORKLY_DATABASE_URL", None, "required"),
    ],
)
def test_a_bad_value_is_named_in_one_line(settings_of, name, text, reason):
    with pytest.raises(StartupError) as refusal:
        settings_of(**{name: text})

    [line] = str(refusal.value).splitlines()
    assert name in line
    assert reason in line


def test_every_problem_is_named_at_once_and_a_flag_as_a_flag(settings_of):
    with pytest.raises(StartupError, match=r"^WORKLY_MCP: [^;]*; --host: is blank; WORKLY_RETENTION: [^;]*$"):
        settings_of(flags={"host": " "}, WORKLY_MCP="on", WORKLY_RETENTION="soon")


def test_a_missing_variable_points_to_its_misspelling(settings_of):
    with pytest.raises(StartupError, match=r"WORKLY_DATABSE_URL .* Did you mean WORKLY_DATABASE_URL"):
        settings_of(WORKLY_DATABASE_URL=None, WORKLY_DATABSE_URL="postgres://db")


def test_split_roles_need_redis(settings_of):
    with pytest.raises(StartupError, match="WORKLY_REDIS_URL is required for the role api"):
        settings_of(flags={"role": "api"})


def test_secrets_show_neither_in_the_settings_nor_in_a_refusal(settings_of):
    fields = ("database_url", "redis_url", "signing_secret", "signing_secret_previous", "api_key", "smtp_url")
    secrets = {variable_of(field): "hunter2" for field in fields}

    settings = settings_of(WORKLY_SMTP_FROM="a@example.com", **secrets)
    with pytest.raises(StartupError) as refusal:
        settings_of(**secrets)

    assert "hunter2" not in f"{settings!r} {settings} {settings.warnings()}"
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({"WORKLY_RETENSION": "1h"}, "WORKLY_RETENSION is not a .* Did you mean WORKLY_RETENTION"),
        ({"WORKLY_APIKEY": "key"}, "Did you mean WORKLY_API_KEY"),
        ({"WORKLY_ZZZ": "1"}, "is ignored.$"),
        ({"WORKLY_API_KEY": None}, "anyone who can reach"),
        ({"WORKLY_API_KEY": "key"}, "WORKLY_API_KEY is short"),
        ({"WORKLY_REDIS_URL": None}, "small loads"),
        ({"WORKLY_SIGNING_SECRET": "workly-dev-secret"}, "development secret"),
        ({"WORKLY_SIGNING_SECRET": "s" * 32 + "\n"}, "white space"),
        ({"WORKLY_SIGNING_SECRET_PREVIOUS": "\r"}, "PREVIOUS begins or ends with white space"),
    ],
)
def test_warnings(settings_of, variables, warning):
    [only] = settings_of(**SAFE | variables).warnings()

    assert re.search(warning, only)


def test_what_kubernetes_and_clients_set_is_passed_over(settings_of):
    links = {
        f"{service}_{name}": text
        for service in ("WORKLY", "WORKLY_API", "WORKLY_METRICS", "WORKLY_REDIS")
        for name, text in {
            "SERVICE_HOST": "10.96.0.9",
            "SERVICE_PORT": "80",
            "SERVICE_PORT_HTTP": "80",
            "PORT": "tcp://10.96.0.9:80",
            "PORT_80_TCP": "tcp://10.96.0.9:80",
            "PORT_80_TCP_ADDR": "10.96.0.9",
            "PORT_80_TCP_PORT": "80",
            "PORT_80_TCP_PROTO": "tcp",
        }.items()
    }

    settings = settings_of(WORKLY_URL="http://workly", **SAFE, **links)

    assert (settings.port, settings.metrics_port, settings.warnings()) == (7337, None, [])


class TestTheManual:
    ROWS = re.findall(
        r"^\| `(WORKLY_\w+)` \| ([^|]*) \| ([^|]*)\|",
        (ROOT / "docs/reference/configuration.md").read_text(),
        re.MULTILINE,
    )

    def test_it_lists_every_variable_once(self):
        assert sorted(name for name, _, _ in self.ROWS) == sorted(VARIABLES)

    @pytest.mark.parametrize(("name", "default", "dev_default"), ROWS, ids=[row[0] for row in ROWS])
    def test_its_defaults_are_the_real_ones(self, settings_of, name, default, dev_default):
        field = name.removeprefix("WORKLY_").lower()
        actual = getattr(settings_of(), field)

        if default.startswith("`"):
            assert getattr(settings_of(**{name: default.strip("`")}), field) == actual
        elif default == "required":
            with pytest.raises(StartupError, match=f"{name} is required"):
                settings_of(**{name: None})
        elif default in ("by CPUs", "as `WORKLY_RETENTION`"):
            assert Settings.model_fields[field].default_factory
        else:
            assert not actual
        assert re.findall("`(.*)`", dev_default) == ([DEV_DEFAULTS[field]] if field in DEV_DEFAULTS else [])
