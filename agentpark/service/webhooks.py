"""Deliveries to a Webhook, from plain values: who may send one, what it holds, and what the sender is told."""

from __future__ import annotations

import base64
import email.policy
import hmac
import mimetypes
from collections.abc import Mapping
from dataclasses import dataclass, replace
from email.message import EmailMessage
from typing import Any
from urllib.parse import parse_qsl, quote

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.files import write_atomically
from agentpark.core.jsonio import loads
from agentpark.core.message import Data, Message, Part, Resource, Text
from agentpark.core.park import Park, PathLike
from agentpark.nodes._triggers import Webhook, WebhookSettings
from agentpark.notebook.graph import GraphRun
from agentpark.notebook.queueing import enqueue, firing_id, plan_for
from agentpark.notebook.uploads import place_for_upload
from agentpark.service.triggers import armed_trigger, new_token
from agentpark.service.wakeups import wake
from agentpark.store import Store
from agentpark.store.queue import Cause
from agentpark.store.triggers import ArmedTrigger

LARGEST_BODY = 32 * 1024 * 1024
MOST_FIELDS = 1000
_CHUNK = 1 << 16
ID_HEADERS = ("idempotency-key", "webhook-id", "x-github-delivery", "x-delivery-id")


class Refused(AgentParkError):
    """The same for a wrong secret and for a webhook that is not there, so that a stranger learns nothing."""

    def __init__(self) -> None:
        super().__init__("No armed webhook takes this delivery. Check its URL or signature, and start its graph.")


@dataclass(frozen=True)
class Delivery:
    run: GraphRun
    repeated: bool
    wait: float  # seconds that the sender is to be kept waiting for the result

    def to_json(self) -> dict[str, Any]:
        """What the sender may know. The result is among it only if the webhook has `wait`."""
        status = self.run.status
        result = self.run.result if self.wait and status == "done" else None
        told = self.run.to_json()["nodes"][result.record.path] if result else {}
        reply = {"id": self.run.id, "status": status, "repeated": self.repeated}
        return reply | {key: told[key] for key in ("text", "data") if told}


def webhook_path(park: Park, graph: PathLike, node: str, *, renew: bool = False) -> str:
    """`/hooks/GRAPH/NODE/TOKEN`, or without the token if deliveries are signed. `renew` ends the old token."""
    store = Store.of(park)
    if renew:
        store.write(
            lambda: store.triggers.save(replace(armed_trigger(park, graph, node), token=new_token())), sync=True
        )
    trigger = armed_trigger(park, graph, node)
    if trigger.type != Webhook.type_id:
        raise UsageError(f"`{node}` is not a Webhook, so it has no URL.")
    path = f"/hooks/{quote(trigger.graph, safe='')}/{quote(node, safe='')}"
    return path if trigger.settings.get("secret_env") else f"{path}/{trigger.token}"


def deliver_webhook(
    park: Park, graph: str, node: str, *, token: str = "", headers: Mapping[str, str], body: bytes
) -> Delivery:
    """Check a delivery and queue its run, which is on disk on return. Raises `Refused`, `UsageError` or `QueueFull`."""
    store, headers = Store.of(park), {name.lower(): value for name, value in headers.items()}
    trigger = store.triggers.of(graph).get(node)
    if not trigger or trigger.type != Webhook.type_id or trigger.paused:
        raise Refused
    settings = WebhookSettings(**trigger.settings)
    if not _is_genuine(park, trigger, settings, token, headers, body) or not (plan := plan_for(store, trigger)):
        raise Refused
    if len(body) > LARGEST_BODY:
        raise UsageError(f"A delivery may hold {LARGEST_BODY >> 20} MiB. Send a link to what is larger.")
    named = next(filter(None, map(headers.get, [settings.id_header.lower()] if settings.id_header else ID_HEADERS)), "")
    id = firing_id("hook", trigger, named) if named else None
    if id and (known := store.runs.find(id)):
        return Delivery(GraphRun.of(store, known), True, settings.wait)
    plan.input = _read(park, headers.get("content-type", ""), body) if body else None

    def record() -> Delivery:
        # Senders are strangers to each other and to the owner, so by default they share no memory.
        run, is_new = enqueue(store, plan, id=id, cause=Cause(no_history=True))
        if is_new:
            store.triggers.count_firing(trigger)
        return Delivery(run, not is_new, settings.wait)

    delivery = store.write(record, sync=True)
    wake(park)
    return delivery


def _is_genuine(
    park: Park, trigger: ArmedTrigger, settings: WebhookSettings, token: str, headers: dict[str, str], body: bytes
) -> bool:
    if not settings.secret_env:
        return hmac.compare_digest(token.encode(errors="replace"), trigger.token.encode())
    if not (key := park.secrets.get(settings.secret_env)):
        return False
    given = headers.get(settings.signature_header.lower(), "").strip().removeprefix("sha256=").encode(errors="replace")
    digest = hmac.digest(key.encode(), body, "sha256")
    as_hex = hmac.compare_digest(given.lower(), digest.hex().encode())
    return as_hex | hmac.compare_digest(given, base64.b64encode(digest))


def _read(park: Park, content_type: str, body: bytes) -> Message:
    try:
        head = EmailMessage(email.policy.HTTP)
        head["Content-Type"] = content_type or "text/plain"
        kind = head.get_content_type()
        if kind == "multipart/form-data":
            return _read_multipart(park, head.get_boundary(""), body)
        if kind.endswith(("/json", "+json")):
            return Message(Data.of(loads(body.decode("utf-8-sig"))))
        if kind == "application/x-www-form-urlencoded":
            if body.lstrip().startswith((b"{", b"[")) or (body and b"=" not in body):  # as `curl -d` labels any body
                raise ValueError("it has no name=value fields. Send JSON as application/json, and text as text/plain")
            _check_count(body.count(b"&") + 1)
            return Message(_fields(parse_qsl(body.decode(), keep_blank_values=True)))
        if kind.startswith("text/") or kind.endswith("xml"):
            return Message(Text(body.decode(head.get_content_charset("utf-8")).removeprefix("\ufeff")))
    except UsageError:
        raise
    except (ValueError, LookupError, RecursionError) as error:
        raise UsageError(f"The body is not {content_type or 'text'}: {error}. Check its Content-Type.") from None
    return Message(_keep(park, f"body{mimetypes.guess_extension(kind) or ''}", body))


def _check_count(fields: int) -> None:
    if fields > MOST_FIELDS:
        raise UsageError(f"A delivery may hold {MOST_FIELDS:,} fields. Send more as JSON.")


def _read_multipart(park: Park, boundary: str, body: bytes) -> Message:
    from python_multipart.multipart import Field, File, FormParser

    fields: list[Field] = []
    files: list[File] = []
    ends: list[None] = []
    parser = FormParser(
        "multipart/form-data",
        fields.append,
        files.append,
        lambda: ends.append(None),
        boundary,
        config={"MAX_MEMORY_FILE_SIZE": LARGEST_BODY},
    )
    for start in range(0, len(body), _CHUNK):
        parser.write(body[start : start + _CHUNK])
        _check_count(len(fields) + len(files))
    if not ends:
        raise ValueError("it is cut short")
    pairs = [((field.field_name or b"").decode(), (field.value or b"").decode()) for field in fields]
    parts: list[Part] = [_fields(pairs)] if pairs else []
    for file in files:
        if file.file_name or file.size:  # a browser sends a file field that was left empty
            file.file_object.seek(0)
            parts.append(_keep(park, (file.file_name or b"").decode(errors="replace"), file.file_object.read()))
    return Message(*parts)


def _fields(pairs: list[tuple[str, str]]) -> Data:
    """A name that is repeated gives a list."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return Data.of({name: found[0] if len(found) == 1 else found for name, found in values.items()})


def _keep(park: Park, name: str, content: bytes) -> Resource:
    path = place_for_upload(park, name)
    write_atomically(path, content)
    return Resource.of(path)
