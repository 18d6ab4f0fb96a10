"""Reaching a server: its address, its keys, and a proxy in front of it. The SDK is underneath all of it."""

from pathlib import Path

import pytest

import workly
from tests.harness import Reply, closed_port_url, distant_cron, free_port


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (f"queues ls --url {closed_port_url()}", "No reply from http://127.0.0.1:"),
        (f"healthcheck --url {closed_port_url()}", "The server did not answer"),
        (f"queues ls --url 127.0.0.1:{free_port()}", "'http://' or 'https://'"),
        ("queues ls --url http://127.0.0.1:port", "The server's URL is not valid"),
    ],
    ids=["down", "down for a health check", "no scheme", "no URL"],
)
def test_a_server_that_cannot_be_reached_is_one_line(offline, words, said):
    (line,) = offline(words, exits=1).err.splitlines()
    assert said in line


def test_healthcheck_finds_the_server_as_the_server_would(offline, endpoint, monkeypatch):
    server = endpoint(200, 503)
    monkeypatch.setenv("WORKLY_HOST", "0.0.0.0")
    monkeypatch.setenv("WORKLY_PORT", str(server.port))
    monkeypatch.setenv("HTTP_PROXY", closed_port_url())
    assert offline("healthcheck").out == ""
    assert "not ready: HTTP 503" in offline("healthcheck", exits=1).err
    assert server.requests[0].target == "/readyz"


def test_under_a_sub_path(offline, api, endpoint, hook, monkeypatch):
    def forward(handler):
        request = handler.server.requests[-1]
        if not request.target.startswith("/jobs/"):
            return Reply(404)(handler)
        response = api.request(request.method, request.target.removeprefix("/jobs"), request.body or None)
        return Reply(response.status, response.body)(handler)

    url, name = f"{endpoint(forward).origin}/jobs/", api.queue_name()
    monkeypatch.setenv("WORKLY_URL", url)
    Path("workly.yaml").write_text(f"version: 1\nqueues: {{{name}: {{max_attempts: 2}}}}")
    offline(f"healthcheck --url {url}")
    offline("deploy -y")
    task = offline(f"tasks enqueue {name} {hook.url}").word
    with workly.Workly(url.rstrip("/")) as client:
        assert client.tasks.wait(task).state == "succeeded"
        client.tasks.enqueue_many(name, [{"url": hook.url}] * 2)
        assert len(list(client.tasks.list(queue=name, page_size=1))) == 3
    assert api.queue(name)["max_attempts"] == 2


def test_api_keys(offline, start_server, hook, monkeypatch):
    server = start_server("serve", WORKLY_API_KEY="admin-key")
    monkeypatch.setenv("WORKLY_URL", server.url)
    (line,) = offline("queues ls --api-key wrong", exits=1).err.splitlines()
    assert line.startswith("error: unauthorized: ")
    monkeypatch.setenv("WORKLY_API_KEY", "admin-key")

    producer = offline("api-keys create shop --role enqueue --queue emails --queue sms").word
    facts = ["Workspace: default", "Key: shop", "Role: enqueue", "Queues: emails,sms"]
    assert offline("whoami --api-key", producer).lines[1:] == facts
    offline(f"tasks enqueue emails {hook.url} --api-key", producer)
    assert "forbidden" in offline(f"tasks enqueue other {hook.url} --api-key", producer, exits=1).err
    listed = offline("api-keys ls")
    assert "shop enqueue emails,sms" in listed.lines[1] and producer not in listed.out
    offline("api-keys delete -y", listed.lines[1].split()[0])

    with workly.Workly() as admin:
        reader = admin.api_keys.create("ci", role="read")
        assert reader.key not in repr(reader)
        assert [(key.name, key.key) for key in admin.api_keys.list()] == [("ci", None)]
        admin.schedules.put("sync", cron=distant_cron(), url=hook.url, headers={"X-Token": "secret"})
    offline("export -o workly.yaml")
    monkeypatch.setenv("WORKLY_API_KEY", reader.key)
    assert "headers.X-Token: cannot be compared" in offline("plan").out
    assert "Export with an admin key" in offline("export", exits=1).err


def test_alert_channels(offline, empty, endpoint):
    target = endpoint(200, 500)
    channel = offline(f"alerts create webhook {target.url}").word
    assert offline("alerts ls").lines[1:] == [f"{channel} webhook {target.url}"]
    offline(f"alerts test {channel}")
    assert offline(f"alerts test {channel}", exits=1).err.startswith("error: alert_failed: ")
    assert target.count() == 2
    offline(f"alerts delete {channel} -y")
    assert offline("alerts ls").lines == ["There are no alert channels."]
