"""Every read route answers after the upgrade as the release did before it."""

from tests.migration.conftest import complaints, only_postgres, wait_for_the_move
from tests.migration.replies import Replies


def test_after_a_crash_and_before_any_dispatcher_has_run(written, serve):
    server = serve(written.crashed.database.copy(), "api")

    assert not Replies(server.api).differences(written.crashed.replies)


@only_postgres
def test_before_the_history_has_moved(written, serve):
    database = written.quiet.database.copy()
    server = serve(database, "api")

    assert not Replies(server.api).differences(written.quiet.replies)
    assert not database.has_moved()


def test_after_the_history_has_moved(written, serve):
    database = written.quiet.database.copy()
    server = serve(database)
    wait_for_the_move(database)

    assert not Replies(server.api).differences(written.quiet.replies)
    assert not written.receiver.deliveries()
    assert not complaints(server)
