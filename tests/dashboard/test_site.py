"""How the page and its files are served, and the frame around every view."""

import gzip
import re

from playwright.sync_api import expect


def test_every_view_gets_the_same_page_under_a_strict_policy(api):
    page = api.get("/")
    assert api.get("/tasks/anything").body == page.body
    assert page.headers["Cache-Control"] == "no-cache"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "*" not in policy


def test_files_are_compressed_and_kept_only_under_their_own_version(api):
    main = re.search(r'src="(/assets/(\w+)/main.js)"', api.get("/").body.decode())
    plain, packed = api.get(main[1]), api.request("GET", main[1], headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(packed.body) == plain.body
    assert "immutable" in plain.headers["Cache-Control"]
    assert api.get("/assets/another/main.js").headers["Cache-Control"] == "no-store"
    for name in ("missing.js", "../site.py", "..%2Fpage.html"):
        assert api.get(f"/assets/{main[2]}/{name}").status == 404


def test_a_wrong_address_says_so(tab, queue):
    tab.allow(400, 404)
    tab.visit("/nowhere")
    for path in (
        "/nowhere",
        "/queues/no-such-queue",
        "/tasks/task_0",
        "/runs/x",
        "/groups/x",
        "/schedules/x",
    ):
        expect(tab.go(path).main.get_by_role("heading")).to_have_text("Not found")
    tab.go(f"/queues/{queue}?state=x&range=x&sort=x&lane=..&created_after=x")
    expect(tab.card("Tasks").get_by_role("alert")).to_contain_text("created_after")
    expect(tab.card("Outcomes")).to_contain_text("last hour")


def test_the_theme_follows_the_system_until_one_is_chosen(api, open_tab):
    dark, light = "rgb(14, 16, 21)", "rgb(245, 246, 248)"
    tab = open_tab(api.url, private=True, color_scheme="dark").visit("/alerts")
    root = tab.page.locator("html")
    expect(root).to_have_css("background-color", dark)
    tab.click("Theme: system")
    tab.page.reload()
    expect(root).to_have_css("background-color", light)


def test_a_chart_can_be_read_by_keyboard_over_each_range(api, tab, queue, hook):
    api.deliver(queue, hook.url)
    chart = tab.visit(f"/queues/{queue}").card("Outcomes")
    for name, buckets in {"24h": 24, "7d": 28, "1h": 12}.items():
        tab.click(name)
        expect(chart.get_by_role("img")).to_have_count(buckets)
        expect(chart.get_by_role("img", name="Succeeded 1")).to_have_count(1)
    tab.control("7d").press("Tab")
    tab.page.keyboard.press("ArrowLeft")
    expect(chart.get_by_role("img").nth(10).locator(".tip")).to_be_visible()
