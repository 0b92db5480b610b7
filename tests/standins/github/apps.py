"""Endpoints for Apps: identity, installation tokens and the manifest flow."""

import json
import secrets
import time

from aiohttp import web
from yarl import URL

from . import shapes, spec
from .accounts import LEVELS, Caller, installation_token
from .calls import Call, Refusal, Violation, endpoint, found, timestamp

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
FLAG = {"type": "boolean"}
# The manifest is a web form, so the OpenAPI description leaves it out.
MANIFEST = {
    "type": "object",
    "required": ["url"],
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(("url", "description", "redirect_url", "setup_url"), TEXT),
        **dict.fromkeys(("public", "request_oauth_on_install", "setup_on_update"), FLAG),
        **dict.fromkeys(("callback_urls", "default_events"), TEXTS),
        "name": TEXT | {"maxLength": 34},
        "default_permissions": {"type": "object"},
        "hook_attributes": {
            "type": "object",
            "required": ["url"],
            "additionalProperties": False,
            "properties": {"url": TEXT, "active": FLAG},
        },
    },
}
EVENT_PERMISSIONS = {
    "check_run": "checks",
    "check_suite": "checks",
    "deployment_status": "deployments",
    "issue_comment": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "push": "contents",
}


@endpoint("apps/get-authenticated", "jwt")
def get_app(call: Call) -> dict:
    return shapes.app(call.github, call.caller.app)


@endpoint("apps/get-repo-installation", "jwt")
def get_installation(call: Call) -> dict:
    app, repo = call.caller.app, found(call.repo)
    if app not in repo.apps:
        raise Refusal(404, "Not Found")
    number = app.installations[repo.owner]
    return {
        "id": number,
        "app_id": app.id,
        "app_slug": app.slug,
        "account": shapes.user(repo.owner),
        "repository_selection": "selected",
        "access_tokens_url": f"{call.github.api_url}/app/installations/{number}/access_tokens",
        "permissions": app.permissions,
        "events": app.events,
        "suspended_at": None,
    }


@endpoint("apps/create-installation-access-token", "jwt")
def create_token(call: Call) -> dict:
    github, app, body = call.github, call.caller.app, call.body
    owner = found({number: login for login, number in app.installations.items()}.get(call.params["installation_id"]))
    permissions = body.get("permissions") or app.permissions
    if any(LEVELS[level] > LEVELS[app.permissions.get(name)] for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")

    wanted = [name.lower() for name in body.get("repositories", [])] + body.get("repository_ids", [])
    if len(wanted) > 500 or any("/" in str(name) for name in wanted):
        raise Violation(422, "List at most 500 repositories, each without its owner")
    installed = [repo for repo in list(github.repositories.values()) if repo.owner == owner and app in repo.apps]
    known = {key: repo for repo in installed for key in (repo.id, repo.name.lower())}
    if any(key not in known for key in wanted):
        raise Refusal(422, "A listed repository does not exist or is not part of this installation.")

    token, repositories = installation_token(app), [known[key] for key in wanted]
    permissions, expires = {"metadata": "read"} | permissions, time.time() + github.token_lifetime
    github.tokens[token] = Caller("installation", owner, app, permissions, repositories or None, expires)
    answer = {"token": token, "expires_at": timestamp(expires), "permissions": permissions}
    answer["repository_selection"] = "selected"
    return answer | ({"repositories": [shapes.repository(repo) for repo in repositories]} if repositories else {})


async def submit_manifest(call: Call, request: web.Request) -> web.Response:
    """The form that a browser posts. The stand-in's user agrees at once."""
    form = await request.post()
    try:
        manifest = call.body = json.loads(form["manifest"])
    except (KeyError, ValueError) as error:
        raise Violation(422, "The form needs a manifest field that holds JSON") from error
    if problems := spec.errors(MANIFEST, manifest) or _permission_problems(manifest):
        raise Violation(422, f"Invalid manifest: {'; '.join(problems)}")

    app = call.github.create_app(manifest.get("name", "unnamed"), manifest.get("default_permissions", {}))
    app.owner, app.manifest = request.match_info.get("org", app.owner), manifest
    app.events, app.hook.url = manifest.get("default_events", []), manifest.get("hook_attributes", {}).get("url")
    code = secrets.token_hex(20)
    call.github.manifest_codes[code] = app
    state = request.query.get("state") or form.get("state")
    target = URL(manifest.get("redirect_url", f"{call.github.url}/settings/apps/{app.slug}"))
    location = target.update_query({"code": code} | ({"state": state} if state else {}))
    return web.Response(status=302, headers={"Location": str(location)})


def _permission_problems(manifest: dict) -> list[str]:
    permissions = manifest.get("default_permissions", {})
    schema = spec.operation("apps/create-installation-access-token")["body"]["properties"]["permissions"]
    return spec.errors(schema, permissions) + [
        f"the event {event} needs the {EVENT_PERMISSIONS[event]} permission"
        for event in manifest.get("default_events", [])
        if event in EVENT_PERMISSIONS and EVENT_PERMISSIONS[event] not in permissions
    ]


@endpoint("apps/create-from-manifest", None)
def convert_manifest(call: Call) -> dict:
    app = found(call.github.manifest_codes.pop(call.params["code"], None))
    return shapes.app(call.github, app) | {
        "pem": app.private_key,
        "webhook_secret": app.hook.secret if app.hook.url else None,
        "client_secret": secrets.token_hex(20),
    }
