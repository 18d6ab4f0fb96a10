"""Short ways to make a target and send through it, and the servers that one may have to satisfy."""

import itertools
import json
import ssl
from contextlib import suppress
from urllib.parse import parse_qsl

from tests.features.support import enqueue_many
from tests.harness import Endpoint, Reply, eventually, unique_name


class Target:
    def __init__(self, api, url, **settings):
        self.api, self.name = api, unique_name()
        self.path = f"/v1/targets/{self.name}"
        api.put(self.path, {"url": url, **settings}).expect(201)

    def read(self):
        return self.api.get(self.path).expect(200)

    def patch(self, **changes):
        self.api.patch(self.path, changes).expect(200)

    def act(self, action, body=None):
        return self.api.post(f"{self.path}/{action}", body).expect(200)

    def secret(self):
        return self.api.get(f"{self.path}/secret").expect(200)["secret"]

    def enqueue(self, queue, **fields):
        return self.api.post(f"/v1/queues/{queue}/tasks", {"target": self.name, **fields}).expect(201)

    def enqueue_many(self, queue, count):
        return enqueue_many(self.api, queue, count, target=self.name)

    def deliver(self, queue, until="succeeded", **fields):
        return self.api.wait(self.enqueue(queue, **fields), state=until)


def json_reply(status=200, held=False, **fields):
    return Reply(status, json.dumps(fields).encode(), {"Content-Type": "application/json"}, held)


def numbered_tokens(held=False, **fields):
    """A step of an endpoint that issues token-1, token-2 and so on."""
    numbers = itertools.count(1)
    fields = {"token_type": "Bearer", "expires_in": 3600} | fields
    return lambda handler: json_reply(held=held, access_token=f"token-{next(numbers)}", **fields)(handler)


def oauth2(token_url, **more):
    return {"oauth2": {"token_url": token_url, "client_id": "id", "client_secret": "secret"} | more}


def form_of(request):
    return dict(parse_qsl(request.body.decode(), strict_parsing=True))


def authorizations(endpoint):
    return [request.headers.get_all("Authorization") for request in endpoint.requests]


class TlsEndpoint(Endpoint):
    """With `clients_of`, it demands a certificate from that authority. `peers` has each request's sender."""

    def __init__(self, authority, *replies, clients_of=None, asks_late=False):
        super().__init__(*(self._noting_peer(reply) for reply in replies or [Reply()]))
        self.url, self.peers = self.url.replace("http:", "https:"), []
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(self._context)
        if clients_of:
            clients_of.configure_trust(self._context)
            self._context.verify_mode = ssl.CERT_REQUIRED
            self._context.post_handshake_auth = asks_late

    def _noting_peer(self, reply):
        def answer(handler):
            if self._context.post_handshake_auth:
                _ask_for_certificate(handler.connection)
            names = (handler.connection.getpeercert() or {}).get("subjectAltName", [(None, None)])
            self.peers.append((names[0][1], handler.client_address[1]))
            reply(handler)

        return answer

    def get_request(self):
        plain, address = super().get_request()
        return self._context.wrap_socket(plain, server_side=True, do_handshake_on_connect=False), address

    def handle_error(self, request, client_address):
        """A refused handshake is what some tests are for."""


def _ask_for_certificate(connection):
    """As a server does that wants one only for some paths."""

    def has_come():
        with suppress(TimeoutError):
            connection.recv(1)
        with suppress(ValueError):
            return connection.getpeercert()

    connection.verify_client_post_handshake()
    connection.do_handshake()
    connection.settimeout(0.02)
    eventually(has_come)
    connection.settimeout(None)


def tls_settings(authority, client_name=None):
    settings = {"ca": authority.cert_pem.bytes().decode()}
    if client_name:
        issued = authority.issue_cert(client_name)
        settings["cert"] = b"".join(pem.bytes() for pem in issued.cert_chain_pems).decode()
        settings["key"] = issued.private_key_pem.bytes().decode()
    return settings
