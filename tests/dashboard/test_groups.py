from playwright.sync_api import expect

from tests.harness import Reply, unique_name


def test_a_group_shows_its_progress_until_it_completes(api, tab, queue, endpoint, hook):
    slow = endpoint(Reply(held=True))
    group = api.create_group(name=unique_name())
    api.enqueue(queue, hook.url)
    api.enqueue_batch(
        queue, [{"url": url, "group_id": group["id"]} for url in (hook.url, hook.url, slow.url)]
    )

    tab.visit(f"/groups?status=open&name={group['name']}")
    expect(tab.rows("All groups")).to_contain_text(["2 of 3"])
    tab.click(group["name"])
    expect(tab.rows("Tasks")).to_have_count(3)

    tab.click("Close")
    tab.confirm("Close the group")
    expect(tab.state).to_have_text("Running")
    slow.release()
    expect(tab.state).to_have_text("Succeeded")
    expect(tab.main.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "3")
