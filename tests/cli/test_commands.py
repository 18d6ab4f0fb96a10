"""The commands that call a server."""

import re
from pathlib import Path

import pytest

from tests.cli.conftest import run_program
from tests.harness import LONG_BACKOFF, Reply, assert_fields, distant_cron, eventually, unique_name


def test_every_queue_setting_has_a_flag(cli, api):
    name = api.queue_name()
    printed = cli(
        f"queues put {name} --max-attempts 7 --min-backoff 500ms --max-backoff 1h30m --backoff-multiplier 1.5"
        " --timeout 90s --retry-on-4xx --rate 2.5 --max-concurrency 40 --standard-webhooks --lanes-by-host"
        " --lanes-ordered --lane-concurrency 1 --lane-rate 3 --lane-auto-pause-after 4"
        " --keep-succeeded 1d --keep-failed 0"
    )
    assert {"Keeps succeeded: 24h", "Keeps failed: for ever"} <= set(printed.lines)
    assert {"Backoff: 500ms to 1h30m, x1.5", "Rate: 2.5/s", "Lanes ordered: true"} <= set(printed.lines)
    lanes = {"by_host": True, "ordered": True, "max_concurrency": 1, "rate_per_second": 3}
    assert_fields(
        api.queue(name),
        max_attempts=7,
        timeout_seconds=90,
        retry_on_4xx=True,
        max_concurrency=40,
        standard_webhooks=True,
        retention={"succeeded_seconds": 86_400, "failed_seconds": 0},
        lanes=lanes | {"auto_pause": {"after_failures": 4}},
    )

    cli(f"queues patch {name} --auto-pause-after 9 --reset lanes.auto_pause --reset rate_per_second")
    patched = cli(f"queues get {name} --json").json
    assert patched == api.queue(name) and "rate_per_second" not in patched
    assert_fields(patched, max_attempts=7, lanes=lanes, auto_pause={"after_failures": 9})


def resets_in(printed):
    assert printed.err.startswith("warning: these settings were left out, so they are reset")
    return printed.problems


def test_lane_alerts_are_switched_on_and_off(cli, api):
    name = api.queue_name()
    assert "Lane alerts: true" in cli(f"queues put {name} --lane-auto-pause-after 5 --lane-alerts").lines
    cli(f"queues patch {name} --no-lane-alerts")
    assert api.queue(name)["lanes"]["auto_pause"] == {"after_failures": 5, "alert": False}


def test_a_put_names_the_settings_that_it_resets(cli, api):
    name = api.queue_name()
    flags = "--standard-webhooks --max-attempts 9 --rate 2.5 --lane-auto-pause-after 5"
    assert cli(f"queues put {name} {flags}").err == cli(f"queues put {name} {flags}").err == ""

    cli(f"lanes put {name} acme --rate 2 --max-concurrency 1")
    assert resets_in(cli(f"lanes put {name} acme --rate 3")) == ["max_concurrency: 1 -> not set"]

    printed = cli(f"queues put {name} --rate 7 --json")
    assert printed.json["rate_per_second"] == 7 and "queues patch" in printed.err
    assert resets_in(printed) == [
        "max_attempts: 9 -> 5",
        "standard_webhooks: true -> false",
        "lanes.auto_pause.after_failures: 5 -> not set",
    ]


def test_a_schedule_s_put_names_what_it_drops_but_no_secret(cli, api, hook):
    secrets = {"headers": {"X-Key": "hush"}, "payload": "hush", "on_complete": {"url": f"{hook.url}?hush"}}
    name = api.create_schedule(hook.url, timezone="Europe/Lisbon", **secrets)

    printed = cli(f"schedules put {name} {hook.url} --cron @yearly")

    removed = [
        f"{each}: removed" for each in ("on_complete", "payload", "headers.X-Key", "headers.Content-Type")
    ]
    assert resets_in(printed) == ["timezone: Europe/Lisbon -> UTC", *removed]


def test_pausing_and_listing_queues_and_lanes(cli, api, queue, hook):
    cli(f"queues pause {queue}")
    api.enqueue(queue, hook.url, lane="a/b", delay_seconds=600)
    assert f"{queue} paused 0 1 0 0 -" in cli("queues ls").lines
    cli(f"queues resume {queue}")
    assert "Status: active" in cli(f"queues get {queue}").lines

    assert "Rate: 2/s" in cli(f"lanes put {queue} a/b --rate 2").lines
    cli(f"lanes pause {queue} a/b")
    assert cli(f"lanes ls {queue}").lines[1:] == ["a/b paused 0 1 0 0 -"]
    cli(f"lanes resume {queue} a/b")
    assert "Status: active" in cli(f"lanes get {queue} a/b").lines
    assert (
        cli(f"lanes secret {queue} a/b").word
        == api.get(f"/v1/queues/{queue}/lanes/a%2Fb/secret").json()["secret"]
    )


def test_an_auto_paused_queue_says_why(cli, api, endpoint):
    name = api.create_queue(auto_pause={"after_failures": 1}, **LONG_BACKOFF)
    api.enqueue(name, endpoint(502).url)
    eventually(lambda: "auto_paused" in api.queue(name))
    assert {"Status: auto-paused", "Because of: HTTP 502 Bad Gateway"} <= set(cli(f"queues get {name}").lines)


@pytest.mark.parametrize(("answer", "exits"), [(b"", 1), (b"\n", 1), (b"no\n", 1), (b"y\n", 0), (b"YES", 0)])
def test_only_a_yes_deletes(cli, api, queue, answer, exits):
    printed = cli(f"queues delete {queue}", stdin=answer, exits=exits)
    assert "[y/N]" in printed.err
    assert api.get(f"/v1/queues/{queue}").status == (200 if exits else 404)


def test_every_enqueue_field_has_a_flag(cli, api, paused_queue, hook):
    printed = cli(
        f"tasks enqueue {paused_queue} {hook.url} --at 2040-01-01T01:00:00+01:00 --on-complete {hook.url}"
        " --expires-at 2041-01-01T00:00Z --lane acme --priority -5 --debounce-key d --max-attempts 2",
        *("--timeout", "3s"),
        *("--body", "a,b", "--content-type", "text/csv", "-H", "X-Time:  12:30 "),
    )
    assert_fields(
        api.refresh({"id": printed.word}),
        run_at="2040-01-01T00:00:00Z",
        expires_at="2041-01-01T00:00:00Z",
        lane="acme",
        priority=-5,
        max_attempts=2,
        timeout_seconds=3,
        body="a,b",
        headers={"Content-Type": "text/csv", "X-Time": "12:30"},
    )
    assert {f"On complete: {hook.url}", "Lane: acme", "a,b"} <= set(cli(f"tasks get {printed.word}").lines)

    again = cli(f"tasks enqueue {paused_queue} {hook.url} --lane acme --debounce-key d --expires-in 2d")
    assert again.word == printed.word and "replaced a waiting task" in again.err


@pytest.mark.parametrize(
    ("flag", "content", "delivered"),
    [
        ("-d", b'\xef\xbb\xbf{"b": 1.10,\r\n "a": "\xc3\xa9"}\r\n', b'{"b": 1.10,\r\n "a": "\xc3\xa9"}'),
        ("--body", b"line\r\n", b"line\r\n"),
        ("--body", b"\x89PNG\x00", b"\x89PNG\x00"),
    ],
)
def test_a_file_or_stdin_arrives_as_it_is(cli, queue, hook, flag, content, delivered):
    Path("content").write_bytes(content)
    cli(f"tasks enqueue {queue} {hook.url} {flag} @content")
    cli(f"tasks enqueue {queue} {hook.url} {flag} -", stdin=content)
    assert [request.body for request in hook.wait(2)] == [delivered, delivered]


def test_the_life_of_a_task(cli, api, queue, endpoint):
    url = endpoint(Reply(404, b"no such order"), 200).url
    task = cli(f"tasks enqueue {queue} {url} -k once --delay 10m").word
    repeat = cli(f"tasks enqueue {queue} {url} -k once")
    assert repeat.word == task and "Nothing was added" in repeat.err
    assert "still pending after 0.01 s" in cli(f"tasks wait {task} --timeout 10ms", exits=1).err
    assert f"Workly-Task-Id: {task}" in cli(f"tasks delivery {task}").lines

    cli(f"tasks cancel {task}")
    cli(f"tasks retry {task}")
    assert cli(f"tasks wait {task}", exits=1).err == f"error: {task} failed: HTTP 404 Not Found\n"
    assert cli(f"tasks get {task}").lines[-2:] == ["Last response:", "no such order"]
    cli(f"tasks retry {task}")
    assert cli(f"tasks wait {task}").word == "succeeded"
    assert [line.split()[0] for line in cli(f"tasks attempts {task}").lines] == ["#", "1", "2"]
    assert re.findall("success|http_error", cli(f"attempts ls --queue {queue}").out) == [
        "success",
        "http_error",
    ]

    cli(f"tasks delete {task} -y")
    assert cli(f"tasks get {task} --json", exits=1).err.startswith("error: task_not_found: ")


def test_the_hint_for_the_next_page_stays_out_of_the_pipe(cli, api, paused_queue, hook):
    ids = [task["id"] for task in api.enqueue_batch(paused_queue, [{"url": hook.url}] * 3)]
    listing = f"tasks ls --queue {paused_queue} --state pending --order asc --limit 2"
    first = cli(listing)
    second = cli(listing, *first.err.split()[-2:])
    assert [line.split()[0] for line in first.lines + second.lines] == ["ID", *ids[:2], "ID", ids[2]]
    assert not second.err
    assert cli(f"tasks ls --queue {paused_queue} --lane none").lines == ["No tasks match."]


def test_bulk_actions(cli, api, queue, endpoint):
    url = endpoint(410).url
    for lane in ("a", "a", "b"):
        api.deliver(queue, url, until="failed", lane=lane)
    api.pause(queue)
    assert cli(f"queues failures {queue}").lines[1].startswith("3 HTTP 410 Gone")
    assert "Failed: 3" in cli(f"queues activity {queue}").lines
    assert sum(int(line.split()[4]) for line in cli(f"queues series {queue} --range 1h").lines[1:]) == 3

    assert cli(f"queues retry-failed {queue} --status 410 --dry-run").lines == ["Would retry 3 tasks."]
    assert "must not be empty" in cli(f"queues retry-failed {queue} --error", "", exits=1).err
    assert cli(f"queues retry-failed {queue} --include-expired --dry-run").lines == ["Would retry 3 tasks."]
    assert cli(f"queues retry-failed {queue} --lane a --spread 1h").lines == ["Retried 2 tasks."]
    assert cli(f"queues retry-failed {queue} --json --error", "HTTP 410 Gone").json == {"retried": 1}
    cli(f"queues cancel-pending {queue} -y --lane", "", exits=1)
    assert cli(f"queues cancel-pending {queue} --dry-run").lines == ["Would cancel 3 tasks."]
    assert cli(f"queues cancel-pending {queue} -y --lane b").lines == ["Cancelled 1 task."]
    assert cli(f"queues cancel-pending {queue} -y").lines == ["Cancelled 2 tasks."]


def test_a_group(cli, queue, endpoint):
    name, work, report = unique_name(), endpoint(200), endpoint(200)
    group = cli(
        f"groups create --name {name} --callback-url {report.url} --callback-queue {queue} -H X-A:1"
    ).word
    cli(f"tasks enqueue {queue} {work.url} --group {group}")
    cli(f"groups close {group}")
    assert report.wait()[0].headers["X-A"] == "1"
    assert "Tasks: 1 succeeded, 0 failed, 0 cancelled, 0 remaining" in cli(f"groups get {group}").lines
    assert cli(f"groups ls --name {name}").lines[1].startswith(f"{group} {name} succeeded 1/1")


def test_a_schedule_and_its_runs(cli, api, hook):
    name = api.schedule_name()
    cli(
        f"schedules put {name} {hook.url} --timezone Etc/UTC --overlap allow --missed catch_up -d [1]"
        f" --max-attempts 9 --on-complete {hook.url} --cron",
        distant_cron(),
    )
    assert_fields(api.schedule(name), timezone="Etc/UTC", overlap="allow", missed="catch_up", max_attempts=9)
    cli(f"schedules pause {name}")
    assert re.search(rf"^{name} .* paused ", cli("schedules ls").out, re.MULTILINE)
    cli(f"schedules resume {name}")

    run = cli(f"schedules run {name}").word
    cli(f"runs wait {run}")
    assert hook.wait(2)[1].json()["run_id"] == run
    assert {"Trigger: manual", f"Schedule: {name}"} <= set(cli(f"runs get {run}").lines)
    assert cli(f"schedules runs {name}").lines[1].startswith(f"{run} succeeded manual")
    assert cli(f"runs ls --schedule {name} --state succeeded").lines[1].startswith(f"{run} {name} succeeded")
    assert f"{run} succeeded" in cli(f"schedules get {name}").out
    cli(f"schedules rm {name} -y")
    cli(f"runs get {run}", exits=1)


def test_a_cron_preview(cli):
    printed = cli("schedules preview @hourly --from 2040-01-01T00:00Z --until 2040-01-02T00:00Z")
    assert len(printed.lines) == 6 and re.search(r"24 runs from .*, every 1h$", printed.lines[-1])


def test_text_from_tasks_and_endpoints_cannot_drive_the_terminal(cli, api, queue, endpoint):
    text = "\x1b]0;title\x07\x9b2J\u202e[red]{0}%s\r"
    url = endpoint(Reply(404, text.encode())).url
    task = api.deliver(queue, f"{url}#\u202e\x9b", until="failed", payload={text: text}, idempotency_key=text)
    for words in ("tasks get", "tasks get --json", "tasks delivery", "tasks attempts --json"):
        out = cli(words, task["id"]).out
        assert "[red]{0}%s" in out and out.replace("\n", "").isprintable()
    assert cli(f"tasks ls --queue {queue}").out.replace("\n", "").isprintable()
    assert cli("queues get", text, exits=1).err.removesuffix("\n").isprintable()
    assert cli("tasks get --json", task["id"]).json["payload"] == {text: text}


def test_json_keeps_every_digit_and_escape(cli, paused_queue, hook):
    payload = r'[0.10000000000000000000001,123456789012345678901234567890,"\ud83d","\\ud83d"]'
    out = cli(f"tasks enqueue {paused_queue} {hook.url} --json -d", payload).out
    assert payload in "".join(out.split())


@pytest.mark.parametrize("payload", ["9" * 5000, "[" * 512 + "]" * 512], ids=["long", "deep"])
def test_any_payload_that_the_server_takes_can_be_shown(cli, paused_queue, hook, payload):
    task = cli(f"tasks enqueue {paused_queue} {hook.url} -d", payload).word
    assert task in cli(f"tasks ls --queue {paused_queue}").out
    for words in ("tasks get", "tasks get --json"):
        assert payload in "".join(cli(words, task).out.split())


def test_accents_survive_an_ascii_locale(api, paused_queue, hook):
    locale = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    arguments = ("tasks", "enqueue", paused_queue, hook.url, "--json", "-d", '"Zoë"')
    assert_fields(run_program(*arguments, WORKLY_URL=api.url, **locale).json, payload="Zoë")
