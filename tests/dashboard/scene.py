"""One of everything on a server, for the tests that look at every view."""

from playwright.sync_api import expect

from tests.harness import LONG_BACKOFF, Reply, eventually


def set_scene(api, endpoint):
    """Fill a server that asks for a key. Return each view's path, with a text that it shows once loaded."""
    good, bad = endpoint(Reply(200, b'{"sent": true, "to": "kim"}')), endpoint(Reply(404, b"no such order"))
    api.put("/v1/queues/orders", {"standard_webhooks": True, **LONG_BACKOFF}).expect(201)
    group = api.create_group(name="March")
    fields = {
        "lane": "acme",
        "labels": {"customer": "acme"},
        "group_id": group["id"],
        "payload": {"order": 7},
    }
    done = api.deliver("orders", good.url, **fields)
    failed = api.deliver("orders", bad.url, "failed", **fields)
    waiting = api.enqueue("orders", good.url, delay_seconds=3600, **fields)

    # `serve` sends nothing to an external target on loopback, so the first of these fails.
    for name in ("acme", "globex"):
        api.put(f"/v1/targets/{name}", {"url": good.url, "external": True, "customer": name}).expect(201)
    api.enqueue("orders", None, target="acme")
    eventually(lambda: "failing_since" in api.get("/v1/targets/acme").json())
    api.post("/v1/targets/globex/disable").expect(200)

    schedule = api.create_schedule(bad.url)
    run = api.wait(api.trigger(schedule), state="failed")
    steps = [{"name": "charge", "url": good.url}, {"name": "ship", "url": bad.url, "depends_on": ["charge"]}]
    api.put("/v1/workflows/checkout", {"steps": [step | {"queue": "orders"} for step in steps]}).expect(201)
    workflow_run = api.post("/v1/workflows/checkout/runs").expect(201)["id"]
    eventually(lambda: api.get(f"/v1/workflow-runs/{workflow_run}").json()["status"] == "failed")

    api.post("/v1/alert-channels", {"type": "webhook", "target": good.url}).expect(201)
    api.post("/v1/api-keys", {"name": "shop", "role": "app"}).expect(201)
    api.put("/v1/workspaces/staging", {"max_queues": 0, "max_unfinished_tasks": 100}).expect(201)
    return {
        "/": "HTTP 404",
        "/queues/orders": "no such order",
        "/queues/orders/settings": "Concurrency",
        "/tasks": failed["id"],
        f"/tasks/{done['id']}": "HTTP 200",
        f"/tasks/{failed['id']}": "no such order",
        f"/tasks/{waiting['id']}": "Scheduled",
        "/labels?label.customer=acme": failed["id"],
        "/schedules": schedule,
        f"/schedules/{schedule}": "HTTP 404",
        f"/schedules/{schedule}/edit": "in the next 7 days",
        "/new-schedule": "in the next 7 days",
        f"/runs/{run['id']}": "no such order",
        "/workflows": workflow_run,
        "/workflows/checkout": workflow_run,
        f"/workflow-runs/{workflow_run}": "HTTP 404",
        "/groups": "March",
        f"/groups/{group['id']}": failed["id"],
        "/targets": "Failing",
        "/targets/acme": "Every attempt has failed",
        "/targets/globex": "disabled by root",
        "/alerts": "Webhook",
        "/keys": "shop",
        "/audit": "put_workspace",
        "/workspaces": "staging",
    }


def show(tab, path, text):
    expect(tab.go(path).main).to_contain_text(text)
    tab.wait_until_loaded()
