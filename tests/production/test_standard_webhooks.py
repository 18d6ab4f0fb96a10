"""Deliveries of a running server, judged by the Standard Webhooks library."""

import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.harness import NO_BACKOFF, SIGNING_SECRET
from tests.production.secrets import PREVIOUS_SECRET


def whsec(secret):
    return f"whsec_{base64.b64encode(secret.encode()).decode()}"


def verify(secret, request):
    return Webhook(secret).verify(request.body, dict(request.headers))


def test_every_attempt_verifies_with_either_secret_and_keeps_its_id(api, endpoint):
    flaky = endpoint(500, 200)

    task = api.deliver(api.create_queue(standard_webhooks=True, **NO_BACKOFF), flaky.url, payload={"é": 1})

    assert [request.headers["webhook-id"] for request in flaky.requests] == [task["id"]] * 2
    for request in flaky.requests:
        assert verify(whsec(SIGNING_SECRET), request) == verify(whsec(PREVIOUS_SECRET), request) == {"é": 1}
        assert "Workly-Signature" in request.headers
        with pytest.raises(WebhookVerificationError):
            verify(whsec("another secret"), request)


def test_a_lane_s_delivery_verifies_with_its_own_secret_alone(api, hook):
    queue, other_queue = api.create_queue(standard_webhooks=True), api.create_queue(standard_webhooks=True)

    def secret_of(queue, lane):
        return api.get(f"/v1/queues/{queue}/lanes/{lane}/secret").expect(200)["secret"]

    api.deliver(queue, hook.url, lane="acme/eu", payload=[1])

    [request] = hook.requests
    assert verify(secret_of(queue, "acme%2Feu"), request) == [1]
    assert "Workly-Signature" not in request.headers
    for other in (secret_of(queue, "acme"), secret_of(other_queue, "acme%2Feu"), whsec(SIGNING_SECRET)):
        with pytest.raises(WebhookVerificationError):
            verify(other, request)


def test_a_task_s_own_headers_cannot_stand_in_for_the_signed_ones(api, hook):
    forged = {"Webhook-Id": "forged", "webhook-timestamp": "1", "WEBHOOK-SIGNATURE": "v1,AAAA"}

    task = api.deliver(api.create_queue(standard_webhooks=True), hook.url, payload=1, headers=forged)

    [request] = hook.requests
    assert request.headers.get_all("webhook-id") == [task["id"]]
    assert verify(whsec(SIGNING_SECRET), request) == 1


def test_other_queues_send_none_of_its_headers(api, queue, hook):
    api.deliver(queue, hook.url, lane="acme")

    assert [name for name in hook.requests[0].headers if name.lower().startswith("webhook-")] == []
