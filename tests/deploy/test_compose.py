"""docker-compose.yml, as Compose itself reads it."""

import json
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.deploy.support import assert_no_setting_is_misspelt, documented, shutdown_seconds
from tests.harness import ROOT, Api, Redis, assert_fields, assert_signed, clean_environment, require

SECRETS = ["WORKLY_API_KEY", "WORKLY_SIGNING_SECRET", "POSTGRES_PASSWORD", "REDIS_PASSWORD"]


@pytest.fixture(scope="module")
def dotenv(tmp_path_factory):
    """The variables that the manual's command writes."""
    folder = tmp_path_factory.mktemp("secrets")
    subprocess.run(["sh", "-ec", documented("sh", "for name in")], cwd=folder, check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().splitlines())


@pytest.fixture
def compose(tmp_path):
    """Runs `docker compose config` beside a .env that holds these variables."""
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def config(variables):
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        command = [require("docker-compose"), "config", "--format", "json"]
        env = {"HOME": tmp_path, "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return config


def services_of(result):
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.fixture
def services(compose, dotenv):
    return services_of(compose(dotenv))


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(compose, dotenv, secret):
    result = compose(dotenv | {secret: ""})
    assert result.returncode != 0
    assert secret in result.stderr


def test_only_workly_is_published_and_only_on_loopback(services):
    published = [
        (name, port["host_ip"], port["published"], port["target"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ]
    assert published == [("workly", "127.0.0.1", "7337", 7337)]


def test_dotenv_adds_settings_but_cannot_move_the_port_inside(compose, dotenv):
    more = {"WORKLY_RETENTION": "24h", "WORKLY_PORT": 1, "PUBLISH_ON": 8000}
    workly = services_of(compose(dotenv | more))["workly"]
    assert_fields(workly["environment"], WORKLY_RETENTION="24h", WORKLY_PORT="7337")
    assert [(port["published"], port["target"]) for port in workly["ports"]] == [("8000", 7337)]


def test_workly_waits_for_its_stores_and_is_given_time_to_stop(services):
    workly = services["workly"]
    conditions = {name: needed["condition"] for name, needed in workly["depends_on"].items()}
    assert conditions == {"postgres": "service_healthy", "redis": "service_healthy"}
    assert int(workly["stop_grace_period"].removesuffix("s")) > shutdown_seconds(workly["environment"])


def test_the_database_is_on_a_volume_and_its_url_fits(services):
    postgres = services["postgres"]
    [volume] = postgres["volumes"]
    assert (volume["type"], volume["target"]) == ("volume", "/var/lib/postgresql/data")
    user, password = (postgres["environment"][f"POSTGRES_{name}"] for name in ("USER", "PASSWORD"))
    url = urlsplit(services["workly"]["environment"]["WORKLY_DATABASE_URL"])
    # The image names the database after the user.
    assert (url.username, url.password, url.hostname, url.path) == (user, password, "postgres", f"/{user}")


def test_the_health_check_of_postgres_passes(services, postgres):
    _, program, *arguments = services["postgres"]["healthcheck"]["test"]
    env = clean_environment(PGPORT=postgres.port)
    subprocess.run([postgres.programs / program, *arguments], env=env, check=True)


def test_the_settings_and_the_redis_command_deliver_a_task(services, dotenv, run, start_server, hook):
    redis = run(Redis(*services["redis"]["command"][1:]))

    def check_redis(env):
        _, program, *arguments = services["redis"]["healthcheck"]["test"]
        command = [redis.program.with_name(program), "-p", str(redis.port), *arguments]
        return subprocess.run(command, env=env).returncode

    assert check_redis(services["redis"]["environment"]) == 0
    assert check_redis({}) != 0

    env = services["workly"]["environment"]
    del env["WORKLY_DATABASE_URL"]
    env["WORKLY_REDIS_URL"] = env["WORKLY_REDIS_URL"].replace("@redis:6379", f"@127.0.0.1:{redis.port}")
    server = start_server("serve", **env)
    Api(server.url, dotenv["WORKLY_API_KEY"]).deliver("first", hook.url)
    [request] = hook.requests
    assert_signed(request.headers, request.body, dotenv["WORKLY_SIGNING_SECRET"])
    assert Api(server.url).get("/v1/queues").status == 401
    assert_no_setting_is_misspelt(server)
