"""URLs as hosting providers hand them out, against a Postgres that wants TLS and a password."""

import shutil
import socket
import subprocess
from urllib.parse import quote

import pytest
import trustme

from tests.harness import Postgres, Redis, free_port
from workly.domain.errors import StartupError, Unavailable
from workly.server import commands
from workly.store.connection import open_database
from workly.store.postgres_url import PostgresUrl

PASSWORD = "hunter#2@/%:?[x]"
LOGIN = f"app:{quote(PASSWORD, safe='')}"


@pytest.fixture(scope="module")
def hosted():
    authority = trustme.CA()
    database = Postgres(fsync="off", ssl="on")
    files = {name: database.folder / name for name in ("ssl_cert_file", "ssl_key_file", "hba_file")}
    certificate = authority.issue_cert("127.0.0.1", "db.example.test")
    certificate.cert_chain_pems[0].write_to_path(files["ssl_cert_file"])
    certificate.private_key_pem.write_to_path(files["ssl_key_file"])
    rules = (
        "host all postgres all trust",
        "hostssl all certified all cert",
        "hostssl all all all scram-sha-256",
    )
    files["hba_file"].write_text("\n".join(rules))
    files["ssl_key_file"].chmod(0o600)
    if user := database.spawn_options().get("user"):
        shutil.chown(files["ssl_key_file"], user)
    database.settings |= files
    database.authority = database.folder / "authority.pem"
    authority.cert_pem.write_to_path(database.authority)
    database.settings["ssl_ca_file"] = database.authority
    database.client = database.folder / "client.pem"
    client = authority.issue_cert("client.example.test", common_name="certified")
    client.private_key_and_cert_chain_pem.write_to_path(database.client)
    database.client.chmod(0o600)
    with database:
        database.sql("CREATE ROLE certified LOGIN")
        database.sql("""CREATE ROLE "me@server" LOGIN PASSWORD 'a+b#c?[d]'""")
        database.sql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        database.sql("CREATE DATABASE app OWNER app")
        database.host = f"127.0.0.1:{database.port}"
        yield database


async def ask(url, query):
    database = open_database(url)
    try:
        [(answer,)] = await database.fetch(query)
        return answer
    finally:
        await database.aclose()


@pytest.mark.parametrize(
    "template",
    [
        "postgres://{login}@{host}/app",
        "postgresql://{login}@{host}/app?sslmode=require&channel_binding=require",
        "postgresql://{login}@{host}/app?pgbouncer=true&connection_limit=1&schema=public",
        "postgres://{login}@{host}/app?sslmode=require&supa=base-pooler.x",
        "postgres://{login}@{host}/app?ssl=true",
        "postgres://{login}@{host}/app?pool_max_conns=20&connect_timeout=10",
        "postgres://{login}@{host}/app?sslmode=verify-full&sslrootcert={authority}",
        "postgres://{login}@{host}/app?options=-c%20lock_timeout%3D5s",
        "postgres://{login}@{host},{host}/app?target_session_attrs=read-write",
        "postgresql+asyncpg://{login}@{host}/app",
        "postgres://{host}/app?user=app&password={password}",
        "postgres://{login}@/app?host=127.0.0.1&port={port}",
    ],
)
async def test_a_provider_s_url_connects(hosted, template):
    password = LOGIN.partition(":")[2]
    url = template.format(login=LOGIN, password=password, **vars(hosted))

    assert await ask(url, "SELECT current_user || ' in ' || current_database()") == "app in app"


async def test_a_certificate_is_verified_when_the_url_asks_for_it(hosted, monkeypatch):
    url = f"postgres://{LOGIN}@{hosted.host}/app?sslmode=verify-full&sslrootcert=system"

    with pytest.raises(Unavailable, match="certificate verify failed"):
        await ask(url, "SELECT 1")
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.authority))
    assert await ask(url, "SELECT 1") == 1


@pytest.mark.parametrize(
    "template",
    [
        "{host}/app?user=me@server&password=a+b#c?[d]",
        "me%40server:a+b#c?[d]@{host}/app",
        "{login}@{host}?dbname=app&application_name=me@work",
        "postgres@127.0.0.1:{closed}/postgres?port={port}&dbname=app&user=app&password={password}",
        "{login}@%2Fno%2Fsuch%2Ffolder:{port}/app?host=127.0.0.1",
        "{login}@/app?host=127.0.0.1,127.0.0.1&port={closed},{port}",
        "{login}@db.example.test:{port}/app?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={authority}",
        "{login}@{host}/app?options=-c%20search_path%3Dpg_catalog,%5C%20public",
        "{login}@{host}/app?ssl_max_protocol_version=TLSv1.2",
        "?service=hosted",
    ],
)
async def test_a_url_leads_where_it_leads_psql(hosted, template, tmp_path, monkeypatch):
    services = tmp_path / "services"
    services.write_text(f"[hosted]\nhost=127.0.0.1\nport={hosted.port}\nuser=postgres\ndbname=app\n")
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    password = LOGIN.partition(":")[2]
    url = "postgres://" + template.format(login=LOGIN, password=password, closed=free_port(), **vars(hosted))
    where = """SELECT concat_ws(' ', current_user, current_database(), current_schemas(FALSE), version)
               FROM pg_stat_ssl WHERE pid = pg_backend_pid()"""

    assert await ask(url, where) == hosted.sql(where, url)


async def test_an_address_does_not_stand_in_for_the_name_in_the_certificate(hosted):
    options = f"hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={hosted.authority}"
    url = f"postgres://{LOGIN}@other.example.test:{hosted.port}/app?{options}"

    with pytest.raises(subprocess.CalledProcessError):
        hosted.sql("SELECT 1", url)
    with pytest.raises(Unavailable, match=r"not valid for 'other\.example\.test'"):
        await ask(url, "SELECT 1")


async def test_a_client_certificate_goes_with_the_system_s_authorities(hosted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.authority))
    options = f"sslrootcert=system&sslcert={hosted.client}&sslkey={hosted.client}"

    assert await ask(f"postgres://certified@{hosted.host}/app?{options}", "SELECT user") == "certified"


async def test_a_silent_host_has_its_own_timeout_and_is_then_tried_last(hosted):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},{hosted.host}"
        url = f"postgres://{LOGIN}@{hosts}/app?target_session_attrs=read-write&connect_timeout=1"

        assert await ask(url, "SELECT 1") == 1

        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.parametrize("password", ["hunter/2", "1/hunter", "1/a?hunter", "a@hunter/2", PASSWORD])
def test_a_raw_password_that_breaks_the_url_is_explained_and_not_shown(password):
    with pytest.raises(StartupError, match="percent-encode") as refusal:
        open_database(f"postgres://app:{password}@127.0.0.1/app")

    assert "hunter" not in str(refusal.value)


def test_another_kind_of_database_is_refused():
    with pytest.raises(
        StartupError, match=r"^WORKLY_DATABASE_URL: must begin with postgres:// or sqlite://$"
    ):
        open_database("mysql://me:hunter2@127.0.0.1/app")


def test_serve_runs_on_odd_passwords_and_logs_neither(hosted, run, start_server, hook):
    redis = run(Redis("--user", "app", "on", f">{PASSWORD}", "~*", "&*", "+@all"))
    server = start_server(
        "serve",
        WORKLY_DATABASE_URL=f"postgresql://{LOGIN}@{hosted.host}/app?sslmode=require&channel_binding=require",
        WORKLY_REDIS_URL=f"redis://{LOGIN}@127.0.0.1:{redis.port}",
        WORKLY_LOG_LEVEL="debug",
    )

    server.api.deliver("emails", hook.url)

    assert server.stop() == 0
    assert "hunter" not in server.log()


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("app:hunter3@{host}/app", "password authentication failed"),
        ("{login}@{host}/absent", "does not exist"),
        ("{login}@{host}/postgres", "permission denied"),
        ("{login}@{host}/app?sslmode=sometimes", "sslmode"),
        ("{login}@{host}/app?sslmode=verify-full&sslrootcert=absent.pem", "No such file"),
    ],
)
def test_a_database_that_refuses_is_explained_in_one_line(hosted, rest, reason):
    url = f"postgres://{rest.format(login=LOGIN, host=hosted.host)}"

    with pytest.raises(StartupError) as refusal:
        commands.migrate({"database_url": url})

    [line] = str(refusal.value).splitlines()
    assert reason in line
    assert "hunter" not in line


def test_options_that_the_first_release_ignored_are_named():
    url = PostgresUrl("postgres://app@db:5432/a?dbname=b&user=app&connect_timeout=10s")
    assert (url.overriding, url.ignored) == (["dbname"], ["connect_timeout"])
    assert PostgresUrl("postgres:///?host=db&port=6432&dbname=b&connect_timeout=0").overriding == []
