"""`testrun github setup`: GitHub's manifest flow, through a page that is served on this computer."""

import asyncio
import html
import json
import secrets
import tempfile
import webbrowser

import yaml
from aiohttp import web

from testrun.adapters.github.client import GitHub
from testrun.adapters.kube import Kube, KubeError
from testrun.api.project import GitHubSettings
from testrun.api.resources import TestProject
from testrun.api.workloads import Secret
from testrun.cli.exits import CommandError
from testrun.core import appmanifest
from testrun.server.serving import serving

_PATIENCE = 3600  # as long as GitHub's code is valid


async def set_up(
    kube: Kube, namespace: str, name: str, github: GitHubSettings, public_url: str, *, personal: bool, browser: bool
) -> None:
    # GitHub shows the App's key once, so whatever could keep it from being saved is tried first.
    project = appmanifest.project(github, namespace, name)
    if not await kube.create(TestProject, project, dry_run=True):
        raise CommandError(f"TestProject {name} exists already in {namespace}. Choose another with --name.")
    if not await kube.create(Secret, appmanifest.secret(github, namespace, None), dry_run=True):
        raise CommandError(f"Secret {github.secret_ref.name} exists already in {namespace}. Choose another --name.")

    code = await _code_from_browser(github, public_url, personal=personal, browser=browser)
    async with GitHub.connect(guard=None) as client:
        app = appmanifest.CreatedApp.model_validate(await client.convert_manifest(github, code))
    secret = appmanifest.secret(github, namespace, app)
    try:
        if not (await kube.create(Secret, secret) and await kube.create(TestProject, project)):
            raise KubeError(409, "the name was taken meanwhile")
    except KubeError as error:
        with tempfile.NamedTemporaryFile("w", prefix="testrun-app-", suffix=".yaml", delete=False) as file:
            yaml.safe_dump_all([secret, project], file)
        advice = f"Its key is in {file.name}: `kubectl apply -f` that file, then delete it."
        raise CommandError(f"The App was created but not saved: {error}. {advice}") from None
    print(f"Created Secret {github.secret_ref.name} and TestProject {name} in namespace {namespace}.")
    print(f"One step is left. Install the App on {github.repository}:\n  {app.html_url}/installations/new")


async def _code_from_browser(github: GitHubSettings, public_url: str, *, personal: bool, browser: bool) -> str:
    state = secrets.token_urlsafe()
    codes: asyncio.Queue[str] = asyncio.Queue()

    async def start(_: web.Request) -> web.Response:
        action = html.escape(f"{appmanifest.form_url(github, personal=personal)}?state={state}")
        manifest = html.escape(json.dumps(appmanifest.manifest(github, public_url, f"{here}/created")))
        page = (
            f'<!doctype html><title>testrun</title><form method="post" action="{action}">'
            f'<input type="hidden" name="manifest" value="{manifest}"><button>Continue on GitHub</button></form>'
            "<script>document.forms[0].submit()</script>"
        )
        return web.Response(text=page, content_type="text/html")

    async def created(request: web.Request) -> web.Response:
        if not secrets.compare_digest(request.query.get("state", "").encode(), state.encode()):
            raise web.HTTPForbidden(text="This is not the answer to the request that testrun made.")
        codes.put_nowait(request.query.get("code", ""))
        return web.Response(text="The App was created. Go back to the terminal for the last step.")

    app = web.Application()
    app.add_routes([web.get(f"/{state}", start), web.get("/created", created)])
    async with serving(app, 0, "127.0.0.1") as port:
        here = f"http://127.0.0.1:{port}"
        print(f"Open this page, and confirm the new App on GitHub:\n  {here}/{state}", flush=True)
        if browser:
            await asyncio.to_thread(webbrowser.open, f"{here}/{state}")
        try:
            return await asyncio.wait_for(codes.get(), _PATIENCE)
        except TimeoutError:
            raise CommandError("No App was created within an hour. Run the command again.") from None
