"""The release writes one database of each kind for a whole run, and each test upgrades a copy."""

import contextlib
import functools

import pytest

pytest.register_assert_rewrite("tests.migration.writing")

from tests.harness import Redis, eventually  # noqa: E402
from tests.harness.released import FORMAT_1, unpack_release  # noqa: E402
from tests.migration.databases import PostgresDatabase, SqliteDatabase  # noqa: E402
from tests.migration.receiver import Receiver  # noqa: E402
from tests.migration.writing import PATIENCE, Written  # noqa: E402
from workly.domain.timings import SCALE_VARIABLE  # noqa: E402

only_postgres = pytest.mark.parametrize("kind", ["postgres"])


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return unpack_release(FORMAT_1, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def written_by_kind(request, release, tmp_path_factory):
    @functools.cache
    def write(kind):
        if kind == "postgres":
            database = PostgresDatabase(request.getfixturevalue("postgres"))
        else:
            database = SqliteDatabase(tmp_path_factory.mktemp("databases"))
        with Redis() as redis:
            return Written(release, database, redis, stack.enter_context(Receiver()))

    with contextlib.ExitStack() as stack:
        yield write


@pytest.fixture(params=["postgres", "sqlite"])
def kind(request):
    return request.param


@pytest.fixture
def written(written_by_kind, kind):
    written = written_by_kind(kind)
    written.receiver.requests.clear()
    return written


@pytest.fixture
def serve(start_server):
    """Start this version on a database. With the role `api` nothing is delivered or moved."""

    def start(database, role="all", **options):
        settings = {"WORKLY_API_PROCESSES": 1, "WORKLY_DISPATCHER_PROCESSES": 1, SCALE_VARIABLE: 0.5}
        return start_server(
            "serve", "--role", role, **{"WORKLY_DATABASE_URL": database.url} | settings | options
        )

    return start


def wait_for_the_move(database):
    eventually(database.has_moved, timeout=PATIENCE)


def complaints(server):
    return [record for record in server.log_records() if record["level"] == "ERROR" or "source" in record]
