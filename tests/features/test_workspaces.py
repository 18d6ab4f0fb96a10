"""Making and deleting workspaces, and their secrets, deny lists and alerts."""

import contextlib
import hmac
import sqlite3
from base64 import b64encode
from functools import partial

import pytest
from standardwebhooks import Webhook

from tests.features.support import PUBLIC_URL, assert_refused, enqueue_many, race, wait_stats
from tests.features.test_alerts import fail, texts
from tests.features.workspaces import InWorkspace, new_workspace  # noqa: F401
from tests.harness import (
    SIGNING_SECRET,
    Api,
    Reply,
    assert_signed,
    closed_port_url,
    distant_cron,
    eventually,
    now,
    unique_name,
)
from workly.store import schema, workspace_removal

# ruff: noqa: F811

CHANNELS = "/v1/alert-channels"


@pytest.fixture
def select(server, request):
    """Gives the first column of a query's rows, as text."""

    def run(query):
        if server.mode == "serve":
            return request.getfixturevalue("postgres").sql(query, server.env["WORKLY_DATABASE_URL"]).split()
        with contextlib.closing(sqlite3.connect(server.folder / ".workly/dev.sqlite3", 30)) as database:
            return [str(row[0]) for row in database.execute(query)]

    return run


class TestRoutes:
    def test_a_put_replaces_the_settings(self, api, new_workspace):
        path = new_workspace(max_queues=3, deny_networks=["private"]).path
        made = api.get(path).expect(200)

        changed = api.put(path, {"max_enqueues_per_second": 5}).expect(200)

        assert (made.pop("max_queues"), made.pop("deny_networks")) == (3, ["private"])
        assert changed == made | {"max_enqueues_per_second": 5}

    def test_a_bad_name_or_setting_is_named(self, api):
        for name in ("Upper", "_own", "a" * 65, "a%2Fb"):
            assert_refused(api.put(f"/v1/workspaces/{name}", {}), "workspace")
        bad = {
            "max_queues": [-1, 1.5, "3", None],
            "max_unfinished_tasks": [-1, 10**30],
            "max_enqueues_per_second": [0],
            "deny_networks": ["private", ["lan"], [""], ["127.0.0.1/8"], ["none", "private"], ["::1"] * 257],
            "max_queue": [1],
        }
        for field, values in bad.items():
            for value in values:
                assert_refused(api.put("/v1/workspaces/unmade", {field: value}), field)
        assert api.get("/v1/workspaces/unmade").verdict == (404, "workspace_not_found")

    def test_they_are_listed_in_pages_with_the_sums_of_their_queues(self, api, new_workspace, endpoint):
        busy, empty, gone = new_workspace(), new_workspace(), endpoint(404)
        first, second = busy.create_queue(paused=True), busy.create_queue(paused=True)
        oldest = busy.enqueue(first, gone.url)
        busy.enqueue(second, gone.url)
        busy.enqueue(second, gone.url, delay_seconds=600)
        busy.deliver("failing", gone.url, until="failed")

        listed = {one["name"]: one for (one,) in api.pages("/v1/workspaces", "workspaces", limit=1)}

        assert list(listed) == sorted(["default", busy.name, empty.name])
        none = {"due": 0, "scheduled": 0, "running": 0, "failed": 0}
        counts = {"due": 2, "scheduled": 1, "failed": 1, "oldest_due_at": oldest["run_at"]}
        assert (listed[empty.name]["stats"], listed[busy.name]["stats"]) == (none, none | counts)
        assert (listed[empty.name]["queue_count"], listed[busy.name]["queue_count"]) == (0, 3)

    def test_racing_puts_make_one(self, api, any_replica):
        path = f"/v1/workspaces/{unique_name()}"
        replies = race([partial(any_replica().put, path, {}) for _ in range(6)])
        assert sorted(reply.status for reply in replies) == [200] * 5 + [201]
        api.delete(path).expect(204)

    def test_default_has_no_secret_to_show_and_stays(self, api):
        replies = api.get("/v1/signing-secret"), api.post("/v1/signing-secret:rotate")
        for reply in (*replies, api.delete("/v1/workspaces/default")):
            assert reply.verdict == (409, "invalid_state")


class TestDeleting:
    def rows_of(self, select, workspace):
        """Gives a function that counts the rows that hang on the workspace, by table."""
        [id] = select(f"SELECT id FROM workspaces WHERE name = '{workspace.name}'")
        queue_ids = ", ".join(select(f"SELECT id FROM queues WHERE workspace_id = {id}") or ["-1"])
        group_ids = "', '".join(select(f"SELECT id FROM task_groups WHERE workspace_id = {id}"))
        by_queue = (
            *("live_tasks", "live_attempts", "live_labels", "history", "history_attempts", "history_labels"),
            *("idempotency_keys", "gates", "lane_floors", "schedules", "alert_marks", "outbox"),
            *("transitions", "rollups"),
        )
        where = dict.fromkeys(by_queue, f"queue_id IN ({queue_ids})")
        where |= dict.fromkeys(
            ("queues", "task_groups", "workflow_runs", *workspace_removal.BELONGINGS), f"workspace_id = {id}"
        )
        where |= {"workspaces": f"id = {id}", "group_counts": f"group_id IN ('{group_ids}')"}
        query = " UNION ".join(f"SELECT '{table}' FROM {table} WHERE {test}" for table, test in where.items())
        return lambda: set(select(query))

    def test_nothing_of_it_remains_and_its_name_starts_empty(
        self, api, server, select, new_workspace, endpoint
    ):
        doomed, other, hung, gone = (
            new_workspace(),
            new_workspace(),
            endpoint(Reply(held=True)),
            endpoint(404),
        )
        secret, callback = doomed.secret(), {"url": gone.url}
        kept = other.enqueue("work", gone.url, delay_seconds=600)
        doomed.add_webhook(closed_port_url())
        doomed.put("/v1/targets/shop", {"url": gone.url, "external": True}).expect(201)
        doomed.put("/v1/schedules/nightly", {"cron": distant_cron(), "url": gone.url}).expect(201)
        doomed.put("/v1/queues/work", {"max_concurrency": 1}).expect(201)
        doomed.post("/v1/queues/work/pause").expect(200)
        doomed.put("/v1/workflows/flow", {"steps": [{"name": "a", "url": hung.url, "queue": "work"}]}).expect(
            201
        )
        run = doomed.post("/v1/workflows/flow/runs", {"input": 1}).expect(201)
        doomed.post(f"/v1/workflow-runs/{run['id']}/cancel").expect(200)
        doomed.post("/v1/queues/work/resume").expect(200)
        doomed.deliver("work", gone.url, until="failed", idempotency_key="k", labels={"a": "b"})
        doomed.post("/v1/queues/work/lanes/slow/pause").expect(200)
        group = doomed.create_group(on_complete=callback)
        enqueue_many(doomed, "work", 300, url=hung.url, group_id=group["id"], on_complete=callback)
        doomed.act(group, "close").expect(200)
        enqueue_many(doomed, "work", 200, url=hung.url, group_id=doomed.create_group()["id"])
        hung.wait()
        doomed.post(f"/v1/workflow-runs/{run['id']}/retry").expect(200)
        tables_with_rows = self.rows_of(select, doomed)
        [queue_id] = select("SELECT max(id) FROM queues")
        [id] = select(f"SELECT workspace_id FROM queues WHERE id = {queue_id}")

        def redis_keys():
            return [key for part in (queue_id, f"w{id}") for key in server.redis.call("KEYS", f"*:{part}:*")]

        assert not server.redis or redis_keys()
        assert "targets" in tables_with_rows()
        assert tables_with_rows() >= {"workflows", "workflow_runs"}
        assert tables_with_rows() >= {"group_counts", "audit_log", "schedules", "gates", "history_labels"}

        api.delete(doomed.path).expect(204)
        assert doomed.get("/v1/queues").verdict == (404, "workspace_not_found")
        again = new_workspace(doomed.name)
        hung.release()

        for name, path in {"queues": "queues", "groups": "groups", "channels": "alert-channels"}.items():
            assert again.get(f"/v1/{path}").expect(200)[name] == []
        assert again.secret() != secret
        eventually(tables_with_rows, lambda tables: not tables, 30)
        assert not select(f"SELECT run_id FROM workflow_inputs WHERE run_id = '{run['id']}'")
        if server.redis:
            eventually(redis_keys, lambda keys: not keys)
        assert (hung.count(), gone.count()) == (1, 1)
        assert other.refresh(kept) == kept

    def test_what_is_being_made_meanwhile_goes_too(self, api, select, any_replica, new_workspace, hook):
        doomed = new_workspace()
        tables_with_rows = self.rows_of(select, doomed)

        def until_refused(method, path, body):
            client = InWorkspace(any_replica().url, doomed.name)
            while (reply := client.request(method, path.format(unique_name()), body)).status < 400:
                pass
            return reply.verdict

        def delete():
            eventually(tables_with_rows, lambda tables: tables >= {"queues", "task_groups"})
            return api.delete(doomed.path).verdict

        makers = [
            ("POST", "/v1/groups", {}),
            ("PUT", "/v1/targets/{}", {"url": hook.url}),
            ("POST", "/v1/queues/{}/tasks", {"url": hook.url}),
            ("POST", "/v1/queues/busy/tasks", {"url": hook.url, "on_complete": {"url": hook.url}}),
            ("PUT", "/v1/schedules/{}", {"cron": distant_cron(), "url": hook.url}),
        ]
        deleted, *refused = race([delete, *(partial(until_refused, *maker) for maker in makers)])

        assert (deleted, set(refused)) == ((204, None), {(404, "workspace_not_found")})
        eventually(tables_with_rows, lambda tables: not tables, 30)

    @pytest.mark.parametrize("mode", ["dev"])
    def test_every_table_with_a_workspace_is_emptied(self, select):
        query = """SELECT m.name FROM sqlite_master AS m, pragma_table_info(m.name) AS c
                   WHERE m.type = 'table' AND c.name = 'workspace_id'"""
        assert (
            set(select(query))
            == {"queues", "task_groups", "workflow_runs", *workspace_removal.BELONGINGS}
            <= {*schema.TABLES}
        )

    def test_only_root_may_and_the_keys_stop_on_every_server(self, start_server):
        first = start_server("serve", "--role", "api", WORKLY_API_KEY="root", WORKLY_API_PROCESSES=1)
        second = start_server("serve", "--role", "api", **first.env)
        first.api.put("/v1/workspaces/team", {}).expect(201)
        key = InWorkspace(first.url, "team", "root").post("/v1/api-keys", {"name": "a", "role": "admin"})
        admins = [Api(server.url, key.expect(201)["key"]) for server in (first, second)]
        assert [admin.delete("/v1/workspaces/team").status for admin in admins] == [403, 403]

        first.api.delete("/v1/workspaces/team").expect(204)
        first.api.put("/v1/workspaces/team", {}).expect(201)

        eventually(lambda: [admin.get("/v1/whoami").status for admin in admins] == [401, 401])


def signatures(request):
    return len(request.headers["Workly-Signature"].split(","))


class TestSigning:
    def test_its_own_secret_signs_everything_and_is_stored_encrypted(self, select, new_workspace, hook):
        team = new_workspace()
        secret = team.secret()
        task = team.deliver("work", hook.url, payload=1, on_complete={"url": hook.url})
        team.trigger(team.create_schedule(hook.url))
        team.post(f"{team.add_webhook(hook.url)['path']}/test").expect(204)

        for request in hook.wait(4):
            assert_signed(request.headers, request.body, secret)
            assert signatures(request) == 1
        shown = team.delivery(task)
        assert_signed(shown["headers"], shown["body"].encode(), secret)
        assert secret not in (SIGNING_SECRET, new_workspace().secret())
        stored = "SELECT record FROM workspaces UNION SELECT workspace FROM queues UNION "
        assert secret not in "".join(select(stored + "SELECT changes FROM audit_log"))

    def test_standard_webhooks_and_lanes_derive_from_it(self, new_workspace, hook):
        team, other = new_workspace(), new_workspace()
        for one in (team, other):
            one.put("/v1/queues/out", {"standard_webhooks": True}).expect(201)
        of_lane, of_other = (
            one.get("/v1/queues/out/lanes/a/secret").json()["secret"] for one in (team, other)
        )
        for lane in ("a", None):
            team.deliver("out", hook.url, lane=lane, payload={})

        secrets = of_lane, b64encode(team.secret().encode()).decode()
        for request, secret in zip(hook.requests, secrets, strict=True):
            Webhook(secret).verify(request.body, dict(request.headers))
        assert of_lane != of_other

    def test_after_a_rotation_both_sign_until_the_overlap_ends(self, new_workspace, hook):
        team = new_workspace()

        def deliver():
            team.deliver("work", hook.url)
            return hook.requests[-1]

        deliver()
        old, new = team.secret(), team.rotate()
        request = deliver()
        for secret in (old, new):
            assert_signed(request.headers, request.body, secret)

        for overlap in (0, 0.2):
            newest = team.rotate(overlap_seconds=overlap)
            request = eventually(deliver, lambda request: signatures(request) == 1)
            assert_signed(request.headers, request.body, newest)
        assert team.secret() == newest
        assert_refused(team.post("/v1/signing-secret:rotate", {"overlap_seconds": -1}), "overlap_seconds")

    def test_rotating_while_tasks_flow_loses_none(self, any_replica, new_workspace, hook):
        team = new_workspace()
        secrets = [team.secret()]

        def enqueue(queue):
            client = InWorkspace(any_replica().url, team.name)
            for _ in range(20):
                enqueue_many(client, queue, 2, url=hook.url, on_complete={"url": hook.url})
            client.pause(client.create_queue())

        def rotate():
            secrets.extend(team.rotate(overlap_seconds=0) for _ in range(10))

        race([rotate, *(partial(enqueue, queue) for queue in "aabc")])

        for request in hook.wait(320, 30):
            message = f"{request.headers['Workly-Timestamp']}.".encode() + request.body
            known = [f"v1={hmac.digest(secret.encode(), message, 'sha256').hex()}" for secret in secrets]
            assert request.headers["Workly-Signature"] in known


def test_a_deny_list_holds_at_once_and_for_its_workspace_alone(api, new_workspace, queue, hook):
    team = new_workspace()
    test_alert = partial(team.post, f"{team.add_webhook(hook.url)['path']}/test")
    team.deliver("work", hook.url)  # This leaves a connection open.

    api.put(team.path, {"deny_networks": ["127.0.0.0/8"]}).expect(200)

    api.deliver(queue, hook.url)
    blocked = team.deliver("work", hook.url, until="failed")
    assert blocked["last_error"].startswith("destination blocked") and blocked["attempt_count"] == 1
    assert "destination blocked" in test_alert().expect(502)["error"]["message"]
    assert hook.count() == 2
    api.put(team.path, {"deny_networks": ["none"]}).expect(200)
    team.deliver("work", hook.url)


class TestAlerts:
    def test_channels_and_their_limit_are_its_own(self, api, new_workspace, hook):
        full, other = new_workspace(), new_workspace()
        channel, *_ = [full.add_webhook(f"{hook.url}/{number}") for number in range(10)]

        assert full.post(CHANNELS, {"type": "webhook", "target": hook.url}).status == 400
        other.add_webhook(channel["target"])
        assert [len(one.get(CHANNELS).json()["channels"]) for one in (api, full, other)] == [0, 10, 1]
        for reply in (other.delete(channel["path"]), other.post(f"{channel['path']}/test")):
            assert reply.verdict == (404, "alert_channel_not_found")

    def test_each_hears_only_of_its_own_failures(self, cluster, new_workspace, endpoint):
        cluster.restart_alert_timer(int(now().timestamp() * 1000))
        pagers, gone = {new_workspace(): endpoint(200) for _ in range(2)}, endpoint(404)
        for workspace, pager in pagers.items():
            cluster.backdate_channel(workspace.add_webhook(pager.url))
        for count, workspace in enumerate([new_workspace(), *pagers], start=1):
            workspace.put("/v1/queues/work", {}).expect(201)
            fail(workspace, "work", gone.url, count)

        cluster.age_alerts(minutes=1)

        for count, (workspace, pager) in enumerate(pagers.items(), start=2):
            [text] = texts(pager, 1)
            assert text.startswith(f"Queue work: {count} tasks failed (workspace {workspace.name})\n")
            assert text.endswith(f"{PUBLIC_URL}/w/{workspace.name}/queues/work?state=failed")

    def test_an_auto_pause_links_to_the_queue_in_its_workspace(self, new_workspace, endpoint):
        workspace, pager = new_workspace(), endpoint(200)
        workspace.add_webhook(pager.url)
        workspace.put("/v1/queues/work", {"auto_pause": {"after_failures": 1}, "max_attempts": 1}).expect(201)
        fail(workspace, "work", endpoint(500).url, 1)
        assert texts(pager, 1)[0].endswith(f"{PUBLIC_URL}/w/{workspace.name}/queues/work")

    def test_a_hung_channel_holds_up_no_other_workspace(self, select, new_workspace, endpoint):
        stuck, other, hung, pager = (
            new_workspace(),
            new_workspace(),
            endpoint(Reply(held=True)),
            endpoint(200),
        )

        def auto_pause(workspace):
            queue = workspace.create_queue(auto_pause={"after_failures": 1})
            workspace.enqueue(queue, closed_port_url(), max_attempts=1)
            wait_stats(workspace, queue, failed=1)
            return queue

        stuck.add_webhook(hung.url)
        other.add_webhook(pager.url)
        for _ in range(4):
            auto_pause(stuck)
        hung.wait()
        queue = auto_pause(other)

        assert texts(pager, 1)[0].startswith(f"Queue {queue}: auto-paused")
        assert hung.count() <= 2  # One for each server. In a single line, all four would have come first.
        assert all(queue not in request.json()["text"] for request in hung.requests)
