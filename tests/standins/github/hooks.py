"""Signs and sends webhooks, and serves each hook's log of deliveries."""

import base64
import hmac
import itertools
import json
import time
import uuid
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp

from . import shapes
from .calls import Call, Violation, endpoint, found, next_id, timestamp

TIMEOUT = aiohttp.ClientTimeout(total=10)  # github.com's patience; GHES has more
# Past 2**53, so that a client which stores one as a float loses it.
next_delivery_id = itertools.count(2**61 + 1).__next__


@dataclass
class Delivery:
    url: str
    event: str
    guid: str
    payload: dict = field(repr=False)
    form: bool
    redelivery: bool = False
    id: int = 0
    at: float = field(default_factory=time.monotonic)
    delivered_at: str = field(default_factory=timestamp)
    duration: float = 0
    status: str = ""
    status_code: int = 0  # 502 when the receiver is down, 504 when it is too slow
    request_headers: dict[str, str] = field(default_factory=dict, repr=False)
    response_headers: dict[str, str] = field(default_factory=dict, repr=False)
    response_body: str = ""


@dataclass(eq=False)
class Hook:
    secret: str
    url: str | None = None
    form: bool = False
    repository_id: int | None = None  # None for an App's hook
    id: int = field(default_factory=next_id)
    deliveries: list[Delivery] = field(default_factory=list)  # oldest first


def signed(
    event: str, payload: dict, secret: str | None, *, form: bool = False, guid: str | None = None, hook_id: int = 1
) -> tuple[dict[str, str], bytes]:
    """The headers and body of one delivery. With no secret there is no signature."""
    text = json.dumps(payload, separators=(",", ":"), ensure_ascii=False)
    body = (urlencode({"payload": text}) if form else text).encode()
    headers = {
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "User-Agent": "GitHub-Hookshot/standin",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": guid or str(uuid.uuid4()),
        "X-GitHub-Hook-ID": str(hook_id),
    }
    if secret:
        headers["X-Hub-Signature"] = f"sha1={hmac.digest(secret.encode(), body, 'sha1').hex()}"
        headers["X-Hub-Signature-256"] = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    return headers, body


async def send(hook: Hook, delivery: Delivery, secret: str) -> Delivery:
    headers, body = signed(
        delivery.event, delivery.payload, secret, form=delivery.form, guid=delivery.guid, hook_id=hook.id
    )
    delivery.request_headers = headers
    try:
        async with (
            aiohttp.ClientSession(timeout=TIMEOUT) as client,
            client.post(delivery.url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            delivery.response_body = await response.text(errors="replace")
            delivery.status_code, delivery.response_headers = response.status, dict(response.headers)
            delivery.status = "OK" if response.status < 300 else f"Invalid HTTP Response: {response.status}"
    except TimeoutError:
        delivery.status_code, delivery.status = 504, "timed out"
    except aiohttp.ClientError:
        delivery.status_code, delivery.status = 502, "failed to connect"
    delivery.id, delivery.duration = next_delivery_id(), time.monotonic() - delivery.at
    hook.deliveries.append(delivery)
    return delivery


def _hook(call: Call) -> Hook:
    if "hook_id" not in call.params:
        return call.caller.app.hook
    return found(next((hook for hook in call.repo.hooks if hook.id == call.params["hook_id"]), None))


def _delivery(call: Call) -> Delivery:
    return found(next((d for d in _hook(call).deliveries if d.id == call.params["delivery_id"]), None))


def _summary(delivery: Delivery) -> dict:
    plain = "id", "guid", "delivered_at", "redelivery", "duration", "status", "status_code", "event"
    return {name: getattr(delivery, name) for name in plain} | {
        "action": delivery.payload.get("action"),
        "installation_id": delivery.payload.get("installation", {}).get("id"),
        "repository_id": delivery.payload.get("repository", {}).get("id"),
        "throttled_at": None,
    }


def _cursor(delivery: Delivery) -> str:
    """Opaque, so that a client has to take it from the Link header."""
    return base64.urlsafe_b64encode(f"v1_{delivery.id}".encode()).decode()


@endpoint("repos/list-webhooks", "repository_hooks:read")
def list_hooks(call: Call) -> list:
    return [shapes.hook(hook) for hook in call.page(call.repo.hooks)]


@endpoint("apps/list-webhook-deliveries", "jwt")
@endpoint("repos/list-webhook-deliveries", "repository_hooks:read")
def list_deliveries(call: Call) -> list:
    deliveries = _hook(call).deliveries[::-1]
    if "cursor" in call.params:
        deliveries = list(itertools.dropwhile(lambda d: _cursor(d) != call.params["cursor"], deliveries))
        if not deliveries:
            raise Violation(400, "Unknown cursor")
    if "status" in call.params:
        deliveries = [d for d in deliveries if (d.status_code < 400) == (call.params["status"] == "success")]
    if len(deliveries) > call.per_page:
        call.link(next={"cursor": _cursor(deliveries[call.per_page])})
    return [_summary(delivery) for delivery in deliveries[: call.per_page]]


@endpoint("apps/get-webhook-delivery", "jwt")
@endpoint("repos/get-webhook-delivery", "repository_hooks:read")
def get_delivery(call: Call) -> dict:
    delivery = _delivery(call)
    return _summary(delivery) | {
        "url": delivery.url,
        "request": {"headers": delivery.request_headers, "payload": delivery.payload},
        "response": {"headers": delivery.response_headers, "payload": delivery.response_body},
    }


@endpoint("apps/redeliver-webhook-delivery", "jwt")
@endpoint("repos/redeliver-webhook-delivery", "repository_hooks:write")
def redeliver(call: Call) -> dict:
    hook, old = _hook(call), _delivery(call)
    again = Delivery(hook.url or old.url, old.event, old.guid, old.payload, old.form, redelivery=True)
    call.github.schedule(send(hook, again, hook.secret))  # the 202 does not wait for it
    return {}
