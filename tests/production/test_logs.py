"""What a running server writes at the level `debug`, and what it never does."""

import json
import socket

import pytest

from tests.harness import NO_BACKOFF, SIGNING_SECRET, Api, Mcp, Reply, closed_port_url, eventually
from tests.production.secrets import ADMIN_KEY, MARK, secret_request


def lines_about(server, record, count):
    def read():
        return [line for line in server.log().split("\n")[:-1] if record["id"] in line]

    return eventually(read, lambda lines: len(lines) >= count)


def test_no_secret_header_value_or_payload_is_logged(server, api, endpoint, webhook_channel):
    queue = api.create_queue(max_attempts=2, **NO_BACKOFF)
    telling = endpoint(Reply(500, f"{MARK}-response".encode(), {"Location": f"/{MARK}-location"}), 200)
    request = secret_request(telling.url) | {"payload": f"{MARK}-payload"}

    api.deliver(queue, **request, on_complete=secret_request(telling.url))
    api.deliver(queue, until="failed", **secret_request(closed_port_url()))
    api.wait(api.trigger(api.create_schedule(**request)), state="succeeded")
    channel = webhook_channel(f"{closed_port_url()}/{MARK}-path")
    api.post(f"/v1/alert-channels/{channel['id']}/test").expect(502)
    api.post(f"/v1/queues/{queue}/tasks", request | {"method": MARK}).expect(400)
    Api(server.url, f"{MARK}-wrong-key").get("/v1/tasks", idempotency_key=MARK)
    Mcp(api).rpc("tools/call", {"name": "enqueue_task", "arguments": request | {"queue": [MARK]}})
    with socket.create_connection(api.address) as malformed:
        malformed.sendall(f"GET /v1/queues HTTP/1.1\r\nAuthorization : Bearer {ADMIN_KEY}\r\n\r\n".encode())
        assert b" 400 " in malformed.recv(100)

    lines_about(server, api.deliver(queue, **request), 1)
    assert MARK not in server.log()
    assert SIGNING_SECRET not in server.log()


def test_an_endpoint_s_words_and_a_lane_s_name_stay_on_their_line(server, api, queue, endpoint):
    def rude(handler):
        handler.wfile.write(b'HTTP/1.1 400 \x9b2J\xe2\x80\xa8"level":"ERROR"\r\nContent-Length: 0\r\n\r\n')

    task = api.deliver(queue, endpoint(rude).url, until="failed", lane='a\u2028b\u202e" forged="1')

    [line] = lines_about(server, task, 1)
    assert line.isprintable()
    assert ' forged="' not in line


@pytest.mark.parametrize("mode", ["serve"])
def test_each_attempt_is_one_json_line(server, api, endpoint):
    queue = api.create_queue(**NO_BACKOFF)

    task = api.deliver(queue, endpoint(503, 200).url)

    failure, success = map(json.loads, lines_about(server, task, 2))
    assert {"level": "INFO", "queue": queue, "outcome": "http_error", "attempt": 1}.items() <= failure.items()
    assert {"level": "DEBUG", "queue": queue, "outcome": "success", "attempt": 2}.items() <= success.items()
    assert all(line.startswith("{") for line in server.log().splitlines())
