"""`workspaces`, `signing-secret` and `audit`, and the workspace that a workly.yaml applies to."""

from pathlib import Path

import pytest

from tests.harness import distant_cron
from tests.harness.api import unique_name
from tests.sdk.conftest import ROOT_KEY, answer, keyed_server, workspace  # noqa: F401


@pytest.fixture
def root(offline, keyed_server, monkeypatch):  # noqa: F811
    """Runs commands with the root key."""
    monkeypatch.setenv("WORKLY_URL", keyed_server.url)
    monkeypatch.setenv("WORKLY_API_KEY", ROOT_KEY)
    return offline


@pytest.fixture
def name(workspace):  # noqa: F811
    return workspace


def write(first_line=""):
    Path("workly.yaml").write_text(f"version: 1\n{first_line}\nqueues: {{emails: {{max_attempts: 2}}}}")


def queues_in(root, name):
    return [queue["name"] for queue in root(f"queues ls --json --workspace {name}").json["queues"]]


def test_put_names_what_it_lifts_and_deleting_asks_first(root, monkeypatch):
    name = unique_name()
    monkeypatch.setenv("WORKLY_WORKSPACE", name)
    assert root("queues ls", exits=1).err.startswith("error: workspace_not_found: ")

    flags = "--max-queues 0 --max-enqueues-per-second 2.5 --deny-network private --deny-network 10.0.0.0/8"
    assert root(f"workspaces put {name} {flags}").lines[1:6] == [
        "Max queues: 0",
        "Max unfinished tasks: no limit",
        "Max enqueues: 2.5/s",
        "Denied networks: private",
        "10.0.0.0/8",
    ]
    assert root("queues put emails", exits=1).err.startswith("error: quota_exceeded: ")
    assert root(f"workspaces put {name} --max-enqueues-per-second 2.5").problems == [
        "max_queues: 0 -> not set",
        'deny_networks: ["private", "10.0.0.0/8"] -> not set',
    ]
    assert f"{name} 0 0 0 0 -" in root("workspaces ls").lines

    assert f"Delete workspace {name}" in root(f"workspaces rm {name}", exits=1).err
    root(f"workspaces get {name}")
    root(f"workspaces rm {name}", stdin=b"y\n")
    root(f"workspaces get {name}", exits=1)


def test_the_flag_goes_anywhere_and_wins_over_the_variable(root, name, monkeypatch):
    monkeypatch.setenv("WORKLY_WORKSPACE", name)
    assert f"Workspace: {name}" in root("whoami").lines
    assert "Workspace: default" in root("--workspace default whoami").lines
    assert "the name is empty" in root("queues ls --workspace", "", exits=1).err


def test_the_signing_secret(root, name, monkeypatch):
    monkeypatch.setenv("WORKLY_WORKSPACE", name)
    old = root("signing-secret get").word
    root("signing-secret rotate", exits=1)
    assert root("signing-secret get --json").json == {"secret": old}
    assert old != root("signing-secret rotate --overlap 1h -y").word == root("signing-secret get").word


def test_who_did_what_is_shown_as_text(root, name, hook, monkeypatch):
    monkeypatch.setenv("WORKLY_WORKSPACE", name)
    key = root("api-keys create --role operator", "[red]ana\u202e").word
    shown = "[red]ana\\u202e"
    root("queues put emails")
    root("queues patch emails --max-attempts 9")
    root(f"schedules put nightly {hook.url} --cron", distant_cron())
    for kind, paused in (("schedules", "nightly"), ("queues", "emails")):
        root(f"{kind} pause {paused} --api-key", key)
        assert f"Paused by: {shown}" in root(f"{kind} get {paused}").lines

    assert f"{shown} operator - {key[-4:]} " in root("api-keys ls").lines[1]
    log = root("audit --subject queue/emails --limit 2")
    assert f"{shown} pause_queue queue/emails" in log.lines[1]
    assert log.lines[2].endswith("root patch_queue queue/emails max_attempts: 5 -> 9")
    assert len(root("audit --subject queue/emails --cursor", log.err.split()[-1]).lines) == 2
    assert "\u202e" not in root("audit").out


def test_a_key_named_root_does_not_pass_for_the_root_key(root, name):
    key = root(f"api-keys create root --role admin --workspace {name}").word
    root("queues put emails --api-key", key)
    _, by_key, by_root = root(f"audit --workspace {name}").lines
    assert " root (key_" in by_key and " root create_api_key " in by_root


def test_an_app_key_gets_its_task_without_the_attempts(root, name, hook, monkeypatch):
    monkeypatch.setenv("WORKLY_API_KEY", root(f"api-keys create shop --role app --workspace {name}").word)
    task = root(f"tasks enqueue emails {hook.url}").word
    root(f"tasks wait {task}")
    assert "State: succeeded" in root(f"tasks get {task}").lines


def test_a_file_selects_its_workspace_and_an_export_names_it(root, name, keyed_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("STAGE", name)
    write("workspace: ${STAGE}")
    assert root("validate").out.endswith(f"for workspace {name}.\n")
    deployed = root("deploy", stdin=b"y\n")
    place = f"{keyed_server.url} (workspace {name})"
    assert deployed.lines[0] == f"Plan for workly.yaml on {place}:" and place in deployed.err
    assert (queues_in(root, name), queues_in(root, "default")) == (["emails"], [])

    key = root(f"api-keys create ci --role admin --workspace {name}").word
    root("export -y -o workly.yaml --api-key", key)
    assert Path("workly.yaml").read_text().startswith(f"version: 1\nworkspace: {name}\n")
    assert root("plan --api-key", key).out.startswith(f"No changes: {place}")
    assert "workspace" not in root("export").out


def test_a_file_that_names_none_goes_where_the_key_belongs(root, name):
    write()
    assert "workspace" not in root("plan").out
    key = root(f"api-keys create ci --role admin --workspace {name}").word
    assert f"(workspace {name})" in root("deploy -y --api-key", key).lines[0]
    assert (queues_in(root, name), queues_in(root, "default")) == (["emails"], [])


def test_a_file_for_another_workspace_changes_nothing(root, name, monkeypatch):
    key = root(f"api-keys create ci --role admin --workspace {name}").word
    write("workspace: missing")
    assert "`workly workspaces put missing` makes it" in root("deploy -y", exits=1).err
    write("workspace: default")
    assert f"but the API key belongs to {name}." in root("deploy -y --api-key", key, exits=1).err
    monkeypatch.setenv("WORKLY_WORKSPACE", name)
    assert f"WORKLY_WORKSPACE says {name}." in root("deploy -y", exits=1).err
    assert queues_in(root, name) == queues_in(root, "default") == []

    root("deploy -y --ignore-workspace")
    assert (queues_in(root, name), queues_in(root, "default")) == (["emails"], [])


def test_a_server_from_before_workspaces_is_not_deployed_to(offline, endpoint):
    server = endpoint(answer({"role": "admin"}))
    write("workspace: staging")
    assert "this server has no workspaces" in offline(f"deploy -y --url {server.origin}", exits=1).err
    assert server.count() == 1


@pytest.mark.parametrize("value", ["", "null", "''", "${STAGE}", "Staging", "[staging]", "{name: staging}"])
def test_a_workspace_that_is_no_name_is_refused(offline, monkeypatch, value):
    monkeypatch.setenv("STAGE", "")
    write(f"workspace: {value}")
    (problem,) = offline("validate", exits=1).problems
    assert problem.startswith("workly.yaml:2: workspace: expected a name")
