"""Behind a reverse proxy that serves Workly under /jobs/."""

import json
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.proxy import SubPathProxy
from tests.harness import WORKLY, clean_environment
from workly import Workly


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "strips"), [("serve", True), ("dev", False)], ids=["stripped", "kept"])
def test_deep_links_assets_live_updates_the_sdk_and_the_cli(mode, strips, run, start_server, hook, open_tab):
    proxy = run(SubPathProxy(strips=strips))
    server = start_server(mode, WORKLY_PUBLIC_URL=f"{proxy.url}/")
    proxy.upstream = server.api.address
    queue = server.api.create_queue(paused=True)
    sdk = Workly(proxy.url, http_client=run(httpx.Client(trust_env=False)))
    task = sdk.tasks.enqueue(queue, url=hook.url)

    tab = open_tab(proxy.url).visit(f"/tasks/{task.id}")
    expect(tab.page.get_by_role("banner")).to_contain_text("Live")
    tab.click(queue, tab.card("Details"))
    tab.expect_at(f"/queues/{queue}")
    expect(tab.tile("Due")).to_have_text("1")

    sdk.tasks.enqueue(queue, url=hook.url)
    expect(tab.tile("Due")).to_have_text("2")
    tab.click("Resume")
    hook.wait(2)

    command = [WORKLY, "tasks", "get", task.id, "--json"]
    printed = subprocess.check_output(command, env=clean_environment(WORKLY_URL=proxy.url))
    assert json.loads(printed)["queue"] == queue
