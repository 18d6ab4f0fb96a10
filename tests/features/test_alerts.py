"""Alerts by email and webhook. Slack's sender is tested in delivery/test_notices.py, with no server."""

from functools import partial

import pytest

from tests.features.support import PUBLIC_URL, SENDER, enqueue_many, race, wait_stats
from tests.harness import (
    Reply,
    assert_all_invalid,
    assert_fields,
    assert_signed,
    assert_stays,
    closed_port_url,
    eventually,
    now,
    unique_name,
)

CHANNELS = "/v1/alert-channels"
# A check and its sending each wait for a poll.
ALERT_DEADLINE = 20


@pytest.fixture
def add_channel(api, cluster):
    cluster.restart_alert_timer(int(now().timestamp() * 1000))

    def add(kind, target):
        channel = api.post(CHANNELS, {"type": kind, "target": target}).expect(201)
        cluster.backdate_channel(channel)
        return channel

    yield add
    for channel in api.get(CHANNELS).expect(200)["channels"]:
        api.delete(f"{CHANNELS}/{channel['id']}").expect(204)
    cluster.sql("DELETE FROM notices")


@pytest.fixture
def pager(add_channel, endpoint):
    """The endpoint of a webhook channel."""
    listening = endpoint(200)
    add_channel("webhook", listening.url)
    return listening


@pytest.fixture
def inbox(add_channel, mailbox):
    """Gives the messages of an email channel."""
    address = f"{unique_name()}@example.com"
    add_channel("email", address)
    return partial(mailbox.to, address)


def texts(pager, count):
    return [request.json()["text"] for request in pager.wait(count, ALERT_DEADLINE)]


def fail(api, queue, url, count=1):
    failed_before = api.queue(queue)["stats"]["failed"]
    enqueue_many(api, queue, count, url=url, max_attempts=1)
    wait_stats(api, queue, failed=failed_before + count)


class TestChannels:
    def test_they_are_listed_oldest_first_until_deleted(self, api, add_channel, hook):
        made = [add_channel("webhook", hook.url), add_channel("email", "ops@example.com")]
        listing = api.get(CHANNELS).expect(200)
        assert listing["email_enabled"] is True
        assert [channel["target"] for channel in listing["channels"]] == [hook.url, "ops@example.com"]
        api.delete(f"{CHANNELS}/{made[0]['id']}").expect(204)
        assert api.delete(f"{CHANNELS}/{made[0]['id']}").verdict == (404, "alert_channel_not_found")
        assert api.get(CHANNELS).expect(200)["channels"] == listing["channels"][1:]

    def test_invalid_targets_are_refused(self, api):
        invalid = [("webhook", "ftp://127.0.0.1/"), ("webhook", ""), ("email", "Ops <ops@example.com>")]
        invalid += [("email", to) for to in ("a..b@example.com", "ops@example.com.", ".ops@example.com")]
        assert_all_invalid(
            partial(api.post, CHANNELS), [{"type": kind, "target": to} for kind, to in invalid]
        )

    @pytest.mark.usefixtures("add_channel")
    def test_racing_clients_add_no_duplicate_and_no_eleventh(self, any_replica, hook):
        def add_all(targets):
            bodies = [{"type": "webhook", "target": target} for target in targets]
            return sorted(
                reply.verdict for reply in race([partial(any_replica().post, CHANNELS, b) for b in bodies])
            )

        assert add_all([hook.url] * 4) == [(201, None)] + [(409, "alert_channel_exists")] * 3
        assert (
            add_all(f"{hook.url}/{n}" for n in range(12))
            == [(201, None)] * 9 + [(400, "invalid_request")] * 3
        )

    def test_a_test_message_is_sent_before_the_reply(self, api, pager, inbox):
        for channel in api.get(CHANNELS).expect(200)["channels"]:
            api.post(f"{CHANNELS}/{channel['id']}/test").expect(204)
        ((request,), (message,)) = pager.requests, inbox()
        assert_signed(request.headers, request.body)
        assert request.json()["text"].startswith("Test alert")
        assert_fields(message, Subject="Test alert", From=SENDER, **{"Auto-Submitted": "auto-generated"})

    def test_a_test_that_fails_says_why(self, api, add_channel, endpoint):
        reply = api.post(f"{CHANNELS}/{add_channel('webhook', endpoint(410).url)['id']}/test")
        assert reply.verdict == (502, "alert_failed")
        assert "HTTP 410" in reply.json()["error"]["message"]


def test_final_failures_since_the_first_channel_are_reported_once(api, cluster, request, endpoint):
    queue, calm = api.create_queue(min_backoff_seconds=600), api.create_queue(min_backoff_seconds=600)
    fail(api, queue, endpoint(418).url)
    pager, inbox = request.getfixturevalue("pager"), request.getfixturevalue("inbox")
    for count, status in ((4, 500), (3, 404), (2, 502), (1, 503)):
        fail(api, queue, endpoint(status).url, count)
    api.wait(api.enqueue(calm, endpoint(500).url), last_status=500)
    api.act(api.enqueue(calm, closed_port_url(), delay_seconds=600), "cancel").expect(200)

    cluster.age_alerts(minutes=1)
    (message,) = eventually(inbox, timeout=ALERT_DEADLINE)
    assert message["Subject"] == f"Queue {queue}: 10 tasks failed"
    heading, *lines = message.get_content().splitlines()
    assert heading.startswith(f"Queue {queue}: 10 tasks failed since 20")
    assert lines == [
        "  4 x HTTP 500 Internal Server Error",
        "  3 x HTTP 404 Not Found",
        "  2 x HTTP 502 Bad Gateway",
        f"{PUBLIC_URL}/queues/{queue}?state=failed",
    ]
    assert texts(pager, 1)[0].splitlines()[-4:] == lines
    assert_stays(lambda: (pager.count(), len(inbox())), (1, 1), seconds=2.2)


def test_each_subject_stays_quiet_for_half_an_hour_and_then_covers_the_gap(api, cluster, pager, endpoint):
    noisy, other, gone = api.create_queue(), api.create_queue(), endpoint(404)
    schedule = api.create_schedule(gone.url)
    fail(api, noisy, gone.url)
    api.wait(api.trigger(schedule), state="failed")
    cluster.age_alerts(minutes=1)
    first = texts(pager, 1)[0]
    assert first.startswith("Failures in 1 queue and 1 schedule\n")
    assert f"Queue {noisy}: 1 task failed" in first and f"Schedule {schedule}: 1 run failed" in first
    assert f"{PUBLIC_URL}/schedules/{schedule}" in first

    fail(api, noisy, gone.url, 2)
    api.pause(other)
    api.deliver(other, gone.url, until="failed", expires_in_seconds=0)
    cluster.age_alerts(minutes=28)
    second = texts(pager, 2)[1]
    assert second.startswith(f"Queue {other}: 1 task failed\n") and "1 x expired" in second

    fail(api, noisy, gone.url, 3)
    cluster.age_alerts(minutes=3)
    assert texts(pager, 3)[2].startswith(f"Queue {noisy}: 5 tasks failed\n")


def test_a_message_that_no_channel_took_is_tried_again(api, cluster, add_channel, queue, endpoint):
    pager = endpoint(500, 200)
    add_channel("webhook", pager.url)
    add_channel("webhook", closed_port_url())
    fail(api, queue, endpoint(404).url)
    cluster.age_alerts(minutes=1)
    pager.wait(1, ALERT_DEADLINE)
    cluster.age_alerts(minutes=2)
    first, second = texts(pager, 2)
    assert first == second


def test_an_auto_pause_and_its_end_are_reported_at_once_but_a_lane_s_are_not(
    api, cluster, pager, inbox, hook
):
    rule = {"auto_pause": {"after_failures": 1}}
    queue, by_lane = api.create_queue(**rule), api.create_queue(lanes=rule)
    api.deliver(by_lane, closed_port_url(), until="failed", max_attempts=1, lane="a")
    error = api.deliver(queue, closed_port_url(), until="failed", max_attempts=1)["last_error"]
    (paused,) = texts(pager, 1)
    assert paused.startswith(f"Queue {queue}: auto-paused\n")
    assert error in paused and paused.endswith(f"{PUBLIC_URL}/queues/{queue}")

    cluster.skip_to_probe(queue)
    api.deliver(queue, hook.url)
    assert texts(pager, 2)[1].startswith(f"Queue {queue}: resumed\n")
    eventually(inbox, lambda messages: len(messages) >= 2)
    assert [message["Subject"] for message in inbox()] == [
        f"Queue {queue}: {s}" for s in ("auto-paused", "resumed")
    ]


def test_a_hung_channel_delays_neither_delivery_nor_the_other_channels(
    api, add_channel, queue, endpoint, hook
):
    hung, pager = endpoint(Reply(held=True)), endpoint(200)
    for listening in (hung, pager):
        add_channel("webhook", listening.url)
    fail(api, api.create_queue(auto_pause={"after_failures": 1}), closed_port_url())
    hung.wait(1, ALERT_DEADLINE)
    pager.wait()
    api.deliver(queue, hook.url)


@pytest.mark.parametrize("mode", ["dev"])  # A second dispatcher would take the second message.
def test_a_hung_channel_does_not_hold_up_the_next_message(api, server, add_channel, pager, endpoint):
    hung, logged_before = endpoint(Reply(held=True)), len(server.log())
    add_channel("webhook", hung.url)
    for count in 1, 2:
        fail(api, api.create_queue(auto_pause={"after_failures": 1}), closed_port_url())
        pager.wait(count, ALERT_DEADLINE)

    assert "could not be sent" not in server.log()[logged_before:]  # The first has not timed out yet.
    hung.release()
    assert texts(hung, 2) == texts(pager, 2)
