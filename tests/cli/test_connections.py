"""Which cluster a command talks to, and that Ctrl-C reaches it."""

import asyncio
import json
import os
import signal
import sys
from types import SimpleNamespace

import pytest
from aiohttp import web

from testrun.adapters.kube import Kube, KubeError
from testrun.api.exchange import ApiError, Started
from testrun.cli import following, lists, main, running
from testrun.cli.display import Display
from testrun.cli.exits import CommandError
from testrun.cli.options import Format
from testrun.server.serving import serving


def kubeconfig(file, name, *, current=True, server="http://127.0.0.1:1", user=None):
    config = {
        "clusters": [{"name": name, "cluster": {"server": server}}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
    }
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(config | {"current-context": name if current else ""}))
    return str(file)


async def namespace_of(context=None):
    async with Kube.as_kubectl(context) as (_, namespace):
        return namespace


async def test_the_context_is_the_one_that_kubectl_would_use(tmp_path, monkeypatch):
    files = [kubeconfig(tmp_path / name, name, current=name != "dev") for name in ("dev", "stage", "prod")]
    monkeypatch.setenv("KUBECONFIG", ":".join(files))
    assert [await namespace_of(), await namespace_of("prod")] == ["stage", "prod"]

    monkeypatch.setenv("KUBECONFIG", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    kubeconfig(tmp_path / ".kube/config", "home", current=False)
    assert await namespace_of("home") == "home"
    with pytest.raises(KubeError, match="no current context"):
        await namespace_of()


async def test_a_plugins_expired_token_is_renewed(tmp_path, monkeypatch):
    async def version(request):
        return web.json_response({}, status=200 if request.headers["Authorization"] == "Bearer new" else 401)

    def issue(token):
        credential = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "status": {"token": token}}
        (tmp_path / "credential").write_text(json.dumps(credential))

    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [f"{tmp_path}/credential"]}
    app = web.Application()
    app.router.add_get("/version", version)
    async with serving(app, 0, "127.0.0.1") as port:
        file = kubeconfig(tmp_path / "config", "a", server=f"http://127.0.0.1:{port}", user={"exec": plugin})
        monkeypatch.setenv("KUBECONFIG", file)
        issue("old")
        async with Kube.as_kubectl(None) as (kube, _):
            with pytest.raises(KubeError):
                await kube.call("GET", "/version")
            issue("new")
            assert await kube.call("GET", "/version") == {}


@pytest.mark.parametrize("words", ["-A -n shop -o json list", "-nshop -o=json list -A", "list -n=shop -ojson -A"])
def test_kubectls_spellings_mean_the_same(words, monkeypatch):
    asked = []
    monkeypatch.setattr(running, "with_api", lambda target, command: asked.append((target, command(None))))
    monkeypatch.setattr(lists, "runs", lambda _, limit, form, **filters: form)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
    main.app(words.split(), standalone_mode=False)
    assert asked == [(running.Target("shop", None, everywhere=True), Format.JSON)]


async def follow(create=None, **parts):
    async def created():
        return Started(namespace="shop", name="a", uid="1")

    cluster = running.Cluster(None, SimpleNamespace(**parts), "shop", "shop")
    await following.start(cluster, create or created, following.Manner(Display(), Format.TABLE))


@pytest.mark.parametrize("refusal", [None, KubeError(403, "forbidden")])
async def test_ctrl_c_cancels_though_the_watch_breaks_or_says_that_it_could_not(monkeypatch, capsys, refusal):
    begun = asyncio.Event()

    async def cancel(*_):
        begun.set()
        await asyncio.sleep(0.05)
        if refusal:
            raise refusal
        return ""

    async def watch(*_):
        os.kill(os.getpid(), signal.SIGINT)
        await begun.wait()
        raise ApiError(503, "away")
        yield

    monkeypatch.setattr(following, "cancel", cancel)
    with pytest.raises(KubeError if refusal else ApiError):
        await follow(watch=watch)
    said = capsys.readouterr().out
    assert ("Cancelling" in said, "goes on" in said, "testrun cancel a -n shop" in said) == (
        (False, True, True) if refusal else (True, False, False)
    )


async def test_a_second_ctrl_c_stops_waiting_for_a_run_to_be_created():
    async def stalled():
        for _ in range(2):
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(0.01)
        await asyncio.sleep(60)

    with pytest.raises(CommandError, match="may have been created"):
        await follow(stalled)
