"""Payloads stay as written, and a slip is refused with its cause."""

import json

import pytest

from tests.harness import assert_fields, ids

PAYLOADS = [
    pytest.param(
        b'{ "b":1.0,\n "a" : [1e2, 12345678901234567890123, "\\u00e9\xc3\xa9"], "b":2 }', id="spelling"
    ),
    pytest.param(b'"{\\"a\\": 1}"', id="a string that holds JSON"),
    pytest.param(b'{"cut": "\\ud83d"}', id="half a surrogate pair"),
    pytest.param(b"[" * 400 + b"]" * 400, id="deep"),
]
on_dev = pytest.mark.parametrize("mode", ["dev"])


@on_dev
@pytest.mark.parametrize("payload", PAYLOADS)
def test_a_payload_is_sent_and_shown_byte_for_byte(agent, queue, hook, payload):
    arguments = b'{"queue": "%b", "url": "%b", "payload": %b}' % (queue.encode(), hook.url.encode(), payload)

    failed, text = agent.call_as_written("enqueue_task", arguments)

    assert not failed, text
    assert hook.wait()[0].body == payload
    assert payload.decode() in text


@on_dev
@pytest.mark.parametrize("payload", PAYLOADS)
def test_a_schedule_s_payload_stays_so_through_other_changes(api, agent, hook, payload):
    name = api.create_schedule(hook.url)

    agent.call_as_written("update_schedule", b'{"schedule": "%b", "payload": %b}' % (name.encode(), payload))
    agent.call("update_schedule", schedule=name, max_attempts=2)
    agent.call("trigger_schedule", schedule=name)

    assert hook.wait()[0].body == payload


@on_dev
@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("get_queue", {}, "`queue`"),
        ("get_queue", {"queue": 7}, "queue: expected text, got a whole number"),
        ("get_queue", {"name": "a"}, "'name' is unknown; this tool takes since, queue"),
        ("list_tasks", {"state": "broken"}, "state: "),
        ("list_tasks", {"limit": 0}, "limit: "),
        ("list_tasks", {"queue": "a", "limit": float("nan")}, "strict JSON"),
        ("list_tasks", {"queue": "\ud83d"}, "queue: "),
        ("wait_for_task", {"id": "a", "timeout_seconds": -1}, "timeout_seconds: "),
        ("enqueue_task", {"queue": "a", "url": "ftp://a"}, "url: "),
        ("enqueue_task", {"queue": "a", "url": "", "on_complete": {"uri": ""}}, "`url`"),
        ("update_schedule", {"schedule": "absent", "cron": "@daily"}, "`url`"),
    ],
)
def test_a_bad_argument_is_named(agent, tool, arguments, cause):
    text = agent.refusal(tool, **arguments)

    assert text.startswith("invalid arguments: ") and cause in text


@on_dev
def test_an_unknown_key_is_refused_at_any_depth(agent, queue, hook):
    callback = {"url": hook.url, "header": {}}

    assert "on_complete.header" in agent.refusal(
        "enqueue_task", queue=queue, url=hook.url, on_complete=callback
    )
    assert "'orderd'" in agent.refusal("update_queue_policy", queue=queue, lanes={"orderd": True})


@on_dev
def test_null_means_absent(agent, paused_queue, hook):
    task = agent.call("enqueue_task", queue=paused_queue, url=hook.url, method=None, lane=None)

    assert_fields(task, method="POST", created=True)
    assert ids(agent.call("list_tasks", queue=paused_queue, state=None, limit=None)["tasks"]) == [task["id"]]


@on_dev
@pytest.mark.parametrize("slip", [{"lane": None}, {"lane": ""}, {"lanes": "acme"}])
def test_a_slip_in_a_bulk_filter_does_not_widen_it(api, agent, paused_queue, hook, slip):
    task = api.enqueue(paused_queue, hook.url)

    assert "lane" in agent.refusal("cancel_pending_tasks", queue=paused_queue, **slip)
    assert api.refresh(task)["state"] == "pending"


@pytest.mark.parametrize("mode", ["serve"])
def test_no_text_argument_of_a_read_tool_can_trouble_the_database(agent, queue):
    for name, tool in agent.tools().items():
        schema = tool["inputSchema"]
        texts = [field for field, kind in schema["properties"].items() if kind.get("type") == "string"]
        for field in texts if tool["annotations"]["readOnlyHint"] else ():
            arguments = dict.fromkeys(schema["required"], queue) | {field: "a\0b"}
            failed, text = agent.call_as_written(name, json.dumps(arguments).encode())
            assert failed and text.startswith(f"invalid arguments: {field}"), (name, text)
