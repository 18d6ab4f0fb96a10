"""A reply that is built and sent in pieces is the same reply."""

import http.client
import json

from tests.harness import distant_cron


def test_a_long_list_is_whole_and_leaves_its_connection_usable(start_server, hook):
    server, names = start_server("dev"), [f"nightly-{number}" for number in range(9)]
    assert server.api.get("/v1/schedules").body == b'{"schedules":[]}\n'
    for name in names:
        schedule = {"url": hook.url, "cron": distant_cron(), "body": "\u00e9" * 20_000}
        server.api.put(f"/v1/schedules/{name}", schedule).expect(201)
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)

    def ask(method, path):
        connection.request(method, path)
        return connection.getresponse().read()

    assert ask("HEAD", "/metrics") == b""
    listed = json.loads(ask("GET", "/v1/schedules"))["schedules"]
    assert listed == [json.loads(ask("GET", f"/v1/schedules/{name}")) for name in names]
    page = json.loads(ask("GET", "/v1/schedules?limit=8"))
    assert page["schedules"] == listed[:8] and page["next_cursor"]
    assert json.loads(ask("GET", "/v1/schedules?limit=1000")) == {"schedules": listed}
    connection.close()
