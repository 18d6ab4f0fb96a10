"""The usual enqueue, by a shorter way: one plain task, from a caller who has just enqueued there.

`site.py` has judged that caller a moment ago, and has left a *permit*. So nothing is awaited but the commit.
This refuses nothing and words no error. Whatever it cannot take goes the ordinary way, from the beginning.

The requests that one turn of the loop reads are decoded together, and their replies are written together.
"""

import asyncio
from functools import partial
from time import monotonic
from typing import Protocol

import msgspec

from workly.api.replies import json_bytes
from workly.api.whole_requests import Head
from workly.domain import ids
from workly.domain.errors import Unavailable
from workly.domain.tasks import FullTask
from workly.domain.workspaces import DEFAULT_ID
from workly.engine.accept import Candidate
from workly.operations.context import Context
from workly.operations.destinations import url_for
from workly.operations.enqueue import candidate_of, needs_target, show_one
from workly.operations.enqueue_by_target import ByTarget, accept_left_out, addressed_at_once
from workly.wire import tasks as wire
from workly.wire.redaction import hide_secrets_in, parts_of

_PERMIT_SECONDS, _MOST_PERMITS = 1.0, 4096
# After a task that was not plain, so that a flood of such tasks is not decoded twice.
_PAUSE_SECONDS = 0.002
# A batch cannot split what is submitted together. This many of the largest requests are one batch's worth.
_SUBMITTED_TOGETHER = 32
_decode = msgspec.json.Decoder(wire.NewTask).decode


class Permit(msgspec.Struct, eq=False):
    context: Context
    queue: str  # Its full name.
    judged_at: float
    paused_until: float = 0


class LeftOut(msgspec.Struct):
    """A task that its batch has not stored, as when its idempotency key is taken."""

    context: Context
    candidate: Candidate
    new: FullTask
    error: BaseException | None  # If it must not be tried again.

    async def finish(self) -> bytes:
        if self.error:
            raise self.error
        accepted = await accept_left_out(self.context, self.new.queue, self.candidate)
        shown = await show_one(self.context, accepted)
        return _reply(shown.reply, 201 if shown.created else 200, self.context.caller.is_redacted)


class Client(Protocol):
    """Each request gets exactly one of these calls."""

    def write_reply(self, reply: bytes) -> None: ...

    def answer_the_ordinary_way(self, head: Head, body: bytes) -> None: ...

    def answer_left_out(self, task: LeftOut) -> None: ...


_Request = tuple[Client, Head, bytes]


class QuickEnqueues:
    def __init__(self) -> None:
        self._permits: dict[str, Permit] = {}  # By the `access` of a head.
        self._unread: dict[Permit, list[_Request]] = {}
        self._uncommitted = 0  # How many lists of requests wait for their commit.
        self._replies: list[tuple[Client, bytes]] = []

    def permit(self, head: Head, context: Context, queue: str, judged_at: float) -> None:
        """Call this for an enqueue of one task that has succeeded."""
        if context.caller.is_root and context.caller.workspace_id != DEFAULT_ID:
            return  # It has named a workspace, and that name may come to mean another.
        if len(self._permits) >= _MOST_PERMITS:
            self._permits.clear()
        known = self._permits.get(head.access)
        self._permits[head.access] = Permit(context, queue, judged_at, known.paused_until if known else 0)

    def permit_for(self, head: Head) -> Permit | None:
        permit = self._permits.get(head.access)
        if (
            permit
            and permit.context.key_ring.distrusted_at < permit.judged_at
            and permit.paused_until <= monotonic() < permit.judged_at + _PERMIT_SECONDS
        ):
            return permit
        return None

    def add(self, permit: Permit, request: _Request) -> None:
        if not self._unread:
            if not self._uncommitted:  # It may be the only one, and then a turn of the loop would be wasted.
                self._submit(permit, [request])
                return
            asyncio.get_running_loop().call_soon(self._submit_unread)
        self._unread.setdefault(permit, []).append(request)

    def _submit_unread(self) -> None:
        unread, self._unread = self._unread, {}
        for permit, requests in unread.items():
            for first in range(0, len(requests), _SUBMITTED_TOGETHER):
                self._submit(permit, requests[first : first + _SUBMITTED_TOGETHER])

    def _submit(self, permit: Permit, requests: list[_Request]) -> None:
        context, taken, candidates, others = permit.context, [], [], []
        now, most_bytes = context.clock.now_ms(), context.policy.max_payload_bytes
        for request, id in zip(requests, context.ids.many(ids.TASK, now, len(requests)), strict=True):
            _, head, body = request
            try:
                body.decode()  # msgspec does not check the bytes of a payload.
                task = _decode(body)
                candidate: Candidate | None = candidate_of(task, id, now, most_bytes, head.traceparent)
                if candidate and needs_target(task):
                    candidate = addressed_at_once(context, permit.queue, candidate)
                if candidate:
                    candidates.append(candidate)
                    taken.append(request)
                    continue
            except Exception:  # The ordinary way meets it again, and knows what to say.
                pass
            others.append(request)
        if candidates and (submitted := context.acceptor.submit_if_plain(permit.queue, candidates)):
            new, stored_ids = submitted
            self._uncommitted += 1
            stored_ids.add_done_callback(partial(self._answer, context, taken, candidates, new))
        else:
            others = requests
        for client, head, body in others:
            permit.paused_until = monotonic() + _PAUSE_SECONDS
            client.answer_the_ordinary_way(head, body)

    def _answer(
        self,
        context: Context,
        requests: list[_Request],
        candidates: list[Candidate],
        new: list[FullTask],
        commit: asyncio.Future[set[str]],
    ) -> None:
        self._uncommitted -= 1
        error, is_redacted, is_first = commit.exception(), context.caller.is_redacted, not self._replies
        stored_ids = () if error else commit.result()
        if len(new) > 1 and not isinstance(error, Unavailable):
            error = None  # It may be the fault of only one of them, so each is tried again.
        for (client, _, _), candidate, one in zip(requests, candidates, new, strict=True):
            if one.task.id in stored_ids:
                shown = wire.show_task(one.task, one.request, one.queue.name)
                if isinstance(candidate, ByTarget):
                    shown.url = url_for(context.caller, candidate.address, shown.path)
                self._replies.append((client, _reply(shown, 201, is_redacted)))
            else:
                client.answer_left_out(LeftOut(context, candidate, one, error))
        if not self._uncommitted:
            self._write_replies()
        elif is_first:
            asyncio.get_running_loop().call_soon(self._write_replies)

    def _write_replies(self) -> None:
        replies, self._replies = self._replies, []
        for client, reply in replies:
            client.write_reply(reply)


def _reply(shown: wire.Task, status: int, is_redacted: bool) -> bytes:
    if is_redacted:
        for part in parts_of(shown):
            hide_secrets_in(part)
    return json_bytes(shown, status)
