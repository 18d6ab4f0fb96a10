"""`plan`, `deploy`, `export` and `dev --config`."""

from pathlib import Path

import pytest

from tests.cli.conftest import wipe
from tests.harness import ROOT, assert_fields, closed_port_url, distant_cron, eventually

URL = closed_port_url()
CRON = distant_cron()


def write(text):
    Path("workly.yaml").write_text(f"version: 1\n{text}")


def names(api, kind):
    return [each["name"] for each in api.get(f"/v1/{kind}").expect(200)[kind]]


def test_plan_changes_nothing_and_deploy_asks_first(offline, empty):
    write(
        f"queues: {{on: {{lanes: {{by_host: true}}}}}}\nschedules: {{2024: {{cron: {CRON}, url: '{URL}'}}}}"
    )
    assert offline("plan").lines[2:] == [
        "+ create queue on",
        "+ create schedule 2024",
        "",
        "2 to create, 0 to update, 0 unchanged.",
    ]
    offline("deploy", exits=1)
    assert names(empty, "queues") == []

    assert offline("deploy", stdin=b"y\n").lines[-1] == "Deployed workly.yaml: 2 created, 0 updated."
    assert empty.queue("on")["lanes"]["by_host"] and empty.schedule("2024")["cron"] == CRON
    assert offline("deploy").out.startswith("No changes")


def test_an_update_shows_settings_but_no_secrets_and_keeps_a_pause(offline, empty):
    empty.put("/v1/queues/emails", {"rate_per_second": 5, "lanes": {"max_concurrency": 1}})
    empty.pause("emails")
    old = {"cron": CRON, "url": f"{URL}?k=secret1", "headers": {"X-Key": "secret2"}, "payload": "secret3"}
    for name in ("sync", "unlisted"):
        empty.put(f"/v1/schedules/{name}", old)
    write(f"""
queues:
  emails: {{max_attempts: 9, lanes: {{max_concurrency: 2}}}}
schedules:
  sync:
    cron: {CRON}
    url: {URL}?k=secret4
    headers: {{X-Key: secret5}}
    payload: secret6
    on_complete: {{url: "{URL}?k=secret7", headers: {{X-Key: secret8}}}}
""")
    printed = offline("deploy -y")
    assert "secret" not in printed.out + printed.err
    assert {
        "~ update queue emails",
        "max_attempts: 5 -> 9",
        "rate_per_second: 5 -> not set",
        "lanes.max_concurrency: 1 -> 2",
        "headers.X-Key: changed",
        "payload: changed",
        "on_complete.headers.X-Key: added",
        "Schedules that are not in workly.yaml stay as they are: unlisted",
    } <= set(printed.lines)
    assert_fields(empty.queue("emails"), paused=True, max_attempts=9)
    assert_fields(empty.schedule("sync"), payload="secret6", url=f"{URL}?k=secret4")
    assert offline("plan").out.startswith("No changes")


def test_prune_deletes_only_from_the_sections_that_are_there(offline, empty):
    for name in ("kept", "old", "_callbacks"):
        empty.put(f"/v1/queues/{name}", {})
    empty.put("/v1/schedules/old", {"cron": CRON, "url": URL})
    write("prune: true\nqueues: {kept: }")
    assert "- delete queue old" in offline("deploy -y").lines
    assert (names(empty, "queues"), names(empty, "schedules")) == (["_callbacks", "kept"], ["old"])

    write("prune: true\nschedules:")
    offline("deploy -y")
    assert (names(empty, "queues"), names(empty, "schedules")) == (["_callbacks", "kept"], [])


def test_a_queue_with_work_left_fails_the_whole_plan(offline, empty):
    empty.enqueue("busy", URL, delay_seconds=600)
    write("prune: true\nqueues: {new: }")
    assert offline("deploy -y", exits=1).problems == ["busy has 1 unfinished task"]
    assert names(empty, "queues") == ["busy"]


def test_a_task_that_comes_while_the_question_is_open_saves_its_queue(offline, empty, monkeypatch):
    empty.put("/v1/queues/idle", {})
    write("prune: true\nqueues:")
    monkeypatch.setattr(
        "workly.cli.config.planning.confirm", lambda *_: empty.enqueue("idle", URL, delay_seconds=600)
    )
    assert offline("deploy", exits=1).problems == ["idle has 1 unfinished task"]
    assert names(empty, "queues") == ["idle"]


def test_a_refusal_midway_says_how_far_the_deploy_came(offline, empty):
    empty.enqueue("busy", URL, delay_seconds=600)
    write("queues: {first: , busy: {lanes: {ordered: true}}, last: }")
    error = offline("deploy -y", exits=1).err
    assert error.startswith("error: invalid_state: ") and "update queue busy; 1 of 3 changes made" in error
    assert names(empty, "queues") == ["busy", "first"]


AWKWARD_TEXT = [
    "on",
    "007",
    "1e3",
    "1_0",
    "~",
    "",
    " a ",
    "2026-01-31",
    "${HOME}",
    "a\nb\n",
    "a\r\n\t\x1b\x85é😀",
]
AWKWARD_REQUESTS = [
    b'"payload": [1.10, 1e400, -0, 123456789012345678901234567890, null, false, {}, [], {"<<": {"a": 1}}]',
    b'"payload": "cut \\ud83d"',
    b'"payload": false',
    b'"payload": ' + b"[" * 200 + b"]" * 200,
    b'"payload": {"a": 1}, "headers": {"content-type": "application/vnd.api+json"}',
    b'"payload": {"a": 1}, "headers": {"Content-Type": "text/plain"}',
    b'"body": "null", "content_type": "application/json"',
    b'"body": "not json", "content_type": "application/json"',
    b'"body": ""',
    b'"body_base64": "AP8="',
    b'"body_base64": "dGV4dA=="',
    b'"method": "GET", "timezone": "Etc/UTC", "missed": "catch_up", "min_backoff_seconds": 0.25',
]


def test_an_export_rebuilds_the_same_server(offline, empty):
    lanes = {"by_host": True, "rate_per_second": 0.00001, "auto_pause": {"after_failures": 3}}
    empty.put("/v1/queues/007", {"lanes": lanes, "standard_webhooks": True}).expect(201)
    empty.put("/v1/queues/kept", {"retention": {"succeeded_seconds": 60, "failed_seconds": 0}}).expect(201)
    empty.put("/v1/queues/no", {}).expect(201)
    for number, request in enumerate(AWKWARD_REQUESTS):
        body = b'{"cron": "%b", "url": "%b", %b}' % (CRON.encode(), URL.encode(), request)
        empty.put(f"/v1/schedules/{number}", body).expect(201)
    headers = {f"X-{number}": text for number, text in enumerate(AWKWARD_TEXT) if text.isprintable()}
    texts = {
        "payload": {text: text for text in AWKWARD_TEXT},
        "on_complete": {"url": URL, "headers": headers},
    }
    empty.put("/v1/schedules/texts", {"cron": CRON, "url": URL, "headers": headers, **texts}).expect(201)

    def state():
        everything = [
            *empty.get("/v1/queues").json()["queues"],
            *empty.get("/v1/schedules").json()["schedules"],
        ]
        return [each | {"created_at": None, "updated_at": None} for each in everything]

    before = state()
    assert "Replace secrets" in offline("export -o workly.yaml").err
    assert offline("plan").out.startswith("No changes")
    wipe(empty)
    offline("deploy -y")
    assert state() == before
    assert b"1.10,1e400,-0,123456789012345678901234567890" in empty.get("/v1/schedules/0").body


def test_an_export_quotes_a_space_that_would_be_warned_of(offline, empty):
    request = {"headers": {"X-Name": "Ann\xa0Lee"}, "payload": ["\xa0first"]}
    empty.put("/v1/schedules/spaced", {"cron": CRON, "url": URL, **request}).expect(201)
    offline("export -o workly.yaml")
    assert "no-break" not in offline("plan").err


def test_an_export_is_short_and_replaces_no_file_unasked(offline, empty):
    empty.put("/v1/queues/emails", {"max_attempts": 9})
    empty.pause("emails")
    printed = offline("export")
    assert printed.out == "version: 1\nqueues:\n  emails:\n    max_attempts: 9\nschedules: {}\n"
    assert "Paused on this server: emails" in printed.err

    write("# mine")
    offline("export -o workly.yaml", exits=1)
    assert "# mine" in Path("workly.yaml").read_text()
    assert "Cannot write" in offline("export -o missing/workly.yaml", exits=1).err


def test_an_export_keeps_a_low_limit_on_callbacks(offline, empty):
    empty.put("/v1/queues/_callbacks", {"max_concurrency": 100})
    assert "_callbacks" not in offline("export").out
    empty.put("/v1/queues/_callbacks", {"max_concurrency": 3})
    offline("export -o workly.yaml")
    empty.put("/v1/queues/_callbacks", {"max_concurrency": 100})
    offline("deploy --yes")
    assert empty.queue("_callbacks")["max_concurrency"] == 3


def test_dev_deploys_a_file_at_its_start(start_server):
    server = start_server("dev", "--config", ROOT / "examples" / "workly.yaml", APP_URL=URL)
    eventually(lambda: "Deployed" in server.log(), timeout=30)
    assert names(server.api, "queues") == ["emails", "reports", "webhooks"]
    assert server.api.schedule("nightly-report")["url"] == f"{URL}/reports/nightly"


@pytest.mark.usefixtures("offline")
def test_dev_stops_if_its_deploy_fails(start_server):
    write("queues: {busy: }")
    server = start_server("dev", "--config", Path("workly.yaml").absolute())
    eventually(lambda: "Deployed" in server.log(), timeout=30)
    server.api.enqueue("busy", URL, delay_seconds=600)
    server.stop()
    write("prune: true\nqueues:")
    assert server.spawn().wait_exit() == 1
    assert "busy has 1 unfinished task" in server.log() and "Traceback" not in server.log()


@pytest.mark.usefixtures("offline")
def test_dev_does_not_start_with_a_bad_file(start_server):
    write("queues: {Emails: }")
    server = start_server("dev", "--config", Path("workly.yaml").absolute(), wait=False)
    assert server.wait_exit() == 1
    assert "workly.yaml:2: queues.Emails" in server.log()
