"""A response that has been read before gives the result that reading it would."""

from tests.delivery.peers import response
from workly.delivery.reading import PLAIN_READING, Reading
from workly.delivery.repeats import Known, KnownResponses
from workly.domain.outcomes import Result


async def test_each_caller_gets_a_result_of_its_own(client, serve):
    peer = await serve(response("401 No", "Content-Type: text/plain", body=b"who?"))
    for _ in range(3):
        result = await client.call(peer.url)
        assert result == Result("http_error", 401, "HTTP 401 No", "who?", {"Content-Type": "text/plain"})
        result.is_worth_retrying = True
        await client.until_rested()
    assert peer.accepted == 1


async def test_a_body_that_looks_like_a_known_response_is_still_a_body(client, serve):
    known = response("500 Oops")

    async def in_two_pieces(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(known))
        await client.call(other.url)  # By now the head has been read.
        writer.write(known)

    other, peer = await serve(known), await serve(in_two_pieces)
    result = await client.call(peer.url)
    assert (result.status, result.response_body) == (200, known.decode())


def test_it_is_known_only_to_readers_with_the_same_rules():
    responses, known = KnownResponses(), Known(Result("success", 200), None)
    responses.add(b"same", PLAIN_READING, known.result, 1.0)
    assert responses.find(b"same", Reading()) == known
    assert responses.find(b"same", Reading(obeys_directives=True)) is None
    assert responses.find(b"same", Reading(result_bytes=0)) is None
