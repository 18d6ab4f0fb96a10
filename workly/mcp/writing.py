"""Write tools that are more than one operation. Their docstrings are what the model reads."""

from typing import Any

import msgspec

from workly.domain.errors import Forbidden, Missing
from workly.mcp.arguments import Changes, checked
from workly.operations import queues, schedules, targets
from workly.operations.common import MaybeCreated
from workly.operations.context import Context
from workly.wire.decoding import decode, object_of
from workly.wire.queues import Queue, QueueSettings
from workly.wire.redaction import url_without_secrets
from workly.wire.schedules import Schedule, ScheduleSettings
from workly.wire.targets import Target, TargetSettings

_BODY_FIELDS = ("payload", "body", "body_base64")
_REQUEST_FIELDS = {"url", "target", "path", "method", "headers", "content_type", *_BODY_FIELDS}
_ANY_PATCH: Any = dict[str, Any]


async def update_queue_policy(
    context: Context, queue: str, body: Changes[QueueSettings]
) -> MaybeCreated[Queue]:
    """Change some settings of a queue, or create it. Settings that are left out stay as they are, inside
    `lanes` too. Null resets one, so `rate_per_second: null` lifts the limit. If a workly.yaml defines this
    queue, change it there too, or the next deploy undoes this."""
    return await queues.patch_or_create_queue(context, queue, decode(object_of(body), _ANY_PATCH))


async def update_target(context: Context, target: str, body: Changes[TargetSettings]) -> MaybeCreated[Target]:
    """Change some settings of a target, or create one, which needs `url`. Settings that are left out stay as
    they are, hidden ones too, and null removes one. To move `url` to another host, the hidden values must be
    given again: leave that to the user, and do not ask for a secret. If a workly.yaml defines this target,
    change it there too, or the next deploy undoes this."""
    try:
        patch = decode(object_of(body), _ANY_PATCH)
        return MaybeCreated(await targets.patch_target(context, target, patch), created=False)
    except Missing:
        return await targets.put_target(context, target, checked(body, TargetSettings))


async def update_schedule(
    context: Context, schedule: str, body: Changes[ScheduleSettings]
) -> MaybeCreated[Schedule]:
    """Change some fields of a schedule, or create one, which needs `cron`, and `url`, `target` or `workflow`.
    Fields that are left out stay as they are, and null resets one. `headers` and `on_complete` are replaced
    whole. If a workly.yaml defines this schedule, change it there too, or the next deploy undoes this."""

    def settings_from(old: Schedule | None) -> ScheduleSettings:
        if old is None:
            return checked(body, ScheduleSettings)
        # Or a key could send a request of its own, with the credentials that are hidden from it.
        if (
            context.caller.is_redacted
            and body.keys() & _REQUEST_FIELDS
            and not ("headers" in body and (_is_given(body, "url") or _is_given(body, "target")))
        ):
            raise Forbidden(
                "This key cannot see the schedule's credentials, so to change its request it must give both "
                "`url` and `headers`, or `target` and `headers`."
            )
        new = _merge(old, body)
        keeps_query = "path" not in body and url_without_secrets(new.path or "") != (new.path or "")
        if context.caller.is_redacted and body.keys() & _REQUEST_FIELDS and keeps_query:
            raise Forbidden(
                "This key cannot see the query of the schedule's path, so it must give `path` too."
            )
        return new

    return await schedules.change_schedule(context, schedule, settings_from)


def _merge(old: Schedule, changes: Changes[ScheduleSettings]) -> ScheduleSettings:
    old_type = _content_type(old.headers)
    kept = {name: getattr(old, name, None) for name in ScheduleSettings.__struct_fields__}
    kept["headers"] = {name: value for name, value in old.headers.items() if name not in old_type}
    # As text, since the stored bytes may have white space around them, which a payload would lose.
    kept["payload"], kept["body"] = None, bytes(old.payload).decode() or old.body
    if old.workflow or _is_given(changes, "workflow"):  # A workflow's input is never a body.
        kept["payload"], kept["body"], kept["url"] = old.payload or None, old.body, old.url or None

    if old.target or _is_given(changes, "target"):
        kept["url"] = None
    if _is_given(changes, "workflow"):
        kept["url"] = kept["target"] = kept["path"] = None
    elif _is_given(changes, "url") or _is_given(changes, "target"):
        kept["workflow"] = None
    if _is_given(changes, "url"):
        kept["target"] = kept["path"] = None
    if "target" in changes and changes["target"] != msgspec.json.encode(old.target):  # A path belongs to one.
        kept["path"] = None

    old_kind = {name for name in _BODY_FIELDS if getattr(old, name)}
    new_kind = {name for name in _BODY_FIELDS if _is_given(changes, name)}
    replaces_body = bool(new_kind or old_kind & changes.keys())
    if replaces_body:
        kept["payload"] = kept["body"] = kept["body_base64"] = None
    else:
        changes = Changes({name: value for name, value in changes.items() if name not in _BODY_FIELDS})

    new = checked({name: msgspec.json.encode(kept[name]) for name in kept} | changes, ScheduleSettings)
    # The type belongs to the body: it outlives a change of headers, but not one to another kind of body.
    is_kept = not replaces_body or new_kind == old_kind
    if changes.get("content_type") == b"null":  # A payload that is kept as text would pass for text.
        is_kept, old_type = bool(old.payload) and not replaces_body, {"Content-Type": "application/json"}
    if is_kept and not _content_type(new.headers):
        new.headers |= old_type
    return new


def _is_given(changes: Changes[ScheduleSettings], name: str) -> bool:
    return changes.get(name, b"null") != b"null"


def _content_type(headers: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in headers.items() if name.lower() == "content-type"}
