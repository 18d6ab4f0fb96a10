"""Workspaces, their keys, secrets and quotas, and the audit log."""

import pickle
from datetime import datetime

import pytest

import workly
from tests.harness import distant_cron, eventually
from tests.harness.api import unique_name
from tests.sdk.conftest import ROOT_KEY, answer, refusal


@pytest.fixture
def root(connect, keyed_server):
    return connect(keyed_server.url, ROOT_KEY)


@pytest.fixture
def admin(connect, keyed_server, workspace):
    """The root key, acting in a new workspace."""
    return connect(keyed_server.url, ROOT_KEY, workspace=workspace)


def test_a_workspace_from_start_to_end(connect, keyed_server, hook):
    name = unique_name()
    client = connect(keyed_server.url, ROOT_KEY, workspace=name)
    with pytest.raises(workly.WorkspaceNotFoundError):
        client.queues.get("emails")

    made = client.workspaces.put(
        name, max_queues=5, max_enqueues_per_second=2.5, deny_networks=["10.0.0.0/8"]
    )
    assert (made.max_queues, made.max_enqueues_per_second, made.deny_networks) == (5, 2.5, ["10.0.0.0/8"])
    assert made.max_unfinished_tasks is None and isinstance(made.created_at, datetime)
    client.tasks.enqueue("emails", url=hook.url, delay_seconds=600)
    eventually(lambda: client.workspaces.get(name).stats.scheduled == 1)
    assert {"default", name} <= {each.name for each in client.workspaces.list(page_size=1)}
    assert client.workspaces.list_page(limit=1).next_cursor
    assert client.workspaces.put(name).max_queues is None

    client.workspaces.delete(name)
    with pytest.raises(workly.WorkspaceNotFoundError):
        client.workspaces.get(name)


@pytest.mark.parametrize(
    ("variable", "argument", "sent"),
    [
        pytest.param("", None, None, id="none by default"),
        pytest.param("staging\n", None, "staging", id="from the environment"),
        pytest.param("staging", "production", "production", id="the argument wins"),
        pytest.param("staging", "", None, id="an empty argument names none"),
    ],
)
def test_the_header(connect, endpoint, monkeypatch, variable, argument, sent):
    monkeypatch.setenv("WORKLY_WORKSPACE", variable)
    server = endpoint(answer({"role": "admin"}))
    client = connect(server.origin, workspace=argument)
    assert client.whoami() == workly.Identity("admin", None)
    assert client.workspace == server.requests[0].headers["Workly-Workspace"] == sent


def test_a_name_that_no_header_can_hold(connect):
    with pytest.raises(ValueError, match="workspace's name"):
        connect(workspace="staging\nproduction")


def test_keys_stay_in_their_workspace_and_leave_their_names(connect, admin, workspace, hook):
    shop = admin.api_keys.create("shop", role="app", queues=["mail-*"])
    ana = admin.api_keys.create("ana", role="operator")
    application, on_call = connect(admin.url, shop.key), connect(admin.url, ana.key)
    assert application.whoami() == workly.Identity("app", ["mail-*"], workspace, "shop")
    with pytest.raises(workly.PermissionDeniedError):
        connect(admin.url, shop.key, workspace="default").whoami()

    assert application.tasks.wait(application.tasks.enqueue("mail-eu", url=hook.url).id).state == "succeeded"
    admin.schedules.put("nightly", cron=distant_cron(), url=hook.url)
    assert on_call.queues.pause("mail-eu").paused_by == on_call.schedules.pause("nightly").paused_by == "ana"
    assert [key.hint for key in admin.api_keys.list()] == [shop.key[-4:], ana.key[-4:]]
    assert isinstance(eventually(lambda: admin.api_keys.list()[0].last_used_at), datetime)

    by_ana = [(entry.subject, entry.key_name) for entry in admin.audit.list(key_id=ana.id, page_size=1)]
    assert by_ana == [("schedule/nightly", "ana"), ("queue/mail-eu", "ana")]


def test_the_audit_log_shows_changes(admin):
    admin.queues.put("emails")
    admin.queues.patch("emails", max_attempts=9)
    page = admin.audit.list_page(subject="queue/emails", limit=1)
    (entry,) = page.entries
    assert (entry.key_name, entry.key_id, entry.changes) == ("root", None, {"max_attempts": [5, 9]})
    assert isinstance(entry.at, datetime) and page.next_cursor
    assert list(admin.audit.list(action=entry.action)) == [entry]


def test_both_secrets_sign_after_a_rotation(root, admin, hook):
    old = admin.signing_secret.get()
    new = admin.signing_secret.rotate(overlap_seconds=600)
    assert old != new == admin.signing_secret.get()
    admin.tasks.enqueue("emails", url=hook.url)
    (delivery,) = hook.wait(1)
    for secret in (old, new):
        workly.verify_signature(delivery.body, delivery.headers, secret)
    with pytest.raises(workly.ConflictError):
        root.signing_secret.get()


def test_a_rotation_is_never_repeated(connect, endpoint):
    server = endpoint(refusal(503))
    with pytest.raises(workly.APIError):
        connect(server.origin).signing_secret.rotate()
    assert server.count() == 1


def test_a_full_quota_has_an_error_of_its_own(admin, workspace):
    admin.workspaces.put(workspace, max_queues=0)
    with pytest.raises(workly.QuotaExceededError, match="max_queues") as raised:
        admin.queues.put("emails")
    assert isinstance(raised.value, workly.PermissionDeniedError)


def test_enqueuing_too_fast_is_retried_when_the_server_says(admin, workspace, hook, waits):
    admin.workspaces.put(workspace, max_enqueues_per_second=2)
    admin.tasks.enqueue_many("emails", [{"url": hook.url, "delay_seconds": 600}] * 100)
    with pytest.raises(workly.RateLimitError, match="max_enqueues_per_second") as raised:
        admin.tasks.enqueue("emails", url=hook.url)
    assert len(waits) == 2 and waits[-1] >= pickle.loads(pickle.dumps(raised.value)).retry_after_seconds > 8


def test_a_quota_is_waited_for_a_minute_at_most(connect, endpoint, waits):
    server = endpoint(refusal(429, "overloaded", **{"Retry-After": "3600"}), answer({"role": "admin"}))
    connect(server.origin).whoami()
    assert waits == [60]
