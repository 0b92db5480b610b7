"""Links to a run's files. The other origin knows no users: a signed path prefix opens one run, for a time."""

import hmac
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal
from urllib.parse import quote, urlencode

from testrun.api.base import duration
from testrun.api.exchange import ROOT
from testrun.api.resources import TestProject, TestRun
from testrun.api.settings import Settings
from testrun.runner import protocol

FILES = "/files"
_LIFETIME = timedelta(hours=8)


def _of_run(namespace: str, run: str) -> str:
    return f"{ROOT}/namespaces/{quote(namespace, safe='')}/runs/{quote(run, safe='')}"


def artifact(namespace: str, run: str, path: str) -> str:
    return f"{_of_run(namespace, run)}/artifacts/{quote(path)}"


def report(namespace: str, run: str) -> str:
    return f"{_of_run(namespace, run)}/open"


def trace(namespace: str, run: str, path: str) -> str:
    return f"{report(namespace, run)}?{urlencode({'trace': path})}"


@dataclass(frozen=True)
class Pass:
    """Opens one run's report and attachments. A public one holds only while its project allows such links."""

    uid: str
    kind: Literal["user", "public"]
    expires: int  # seconds since the epoch

    @classmethod
    def for_user(cls, uid: str, now: datetime) -> "Pass":
        """The same all hour, so that the browser keeps the viewer's service worker."""
        return cls(uid, "user", int((now + _LIFETIME).timestamp()) // 3600 * 3600)

    def has_expired(self, now: datetime) -> bool:
        return now >= datetime.fromtimestamp(self.expires, UTC)

    def signed(self, key: bytes) -> str:
        claim = f"{self.uid}.{self.kind}.{self.expires}"
        return f"{claim}.{_signature(key, claim)}"

    @classmethod
    def verified(cls, key: bytes, text: str) -> "Pass | None":
        claim, _, signature = text.rpartition(".")
        if not hmac.compare_digest(signature.encode(errors="replace"), _signature(key, claim).encode()):
            return None
        uid, kind, expires = claim.rsplit(".", 2)
        return cls(uid, "public" if kind == "public" else "user", int(expires))


def _signature(key: bytes, claim: str) -> str:
    return hmac.new(key, f"link {claim}".encode(errors="replace"), "sha256").hexdigest()[:32]


def opens(path: str) -> bool:
    """A report needs no more than this, and a link is easily passed on."""
    return path.startswith((f"{protocol.HTML_REPORT}/", f"{protocol.ATTACHMENTS}/"))


def to_file(origin: str, key: bytes, ticket: Pass, path: str) -> str:
    """A * in the origin gives each run a host of its own."""
    return f"{origin.rstrip('/').replace('*', ticket.uid)}{FILES}/{ticket.signed(key)}/{quote(path)}"


def to_trace(origin: str, key: bytes, ticket: Pass, path: str) -> str:
    target = to_file(origin, key, ticket, path)  # older viewers take a relative one for a file on disk
    return f"{to_file(origin, key, ticket, protocol.VIEWER_INDEX)}?{urlencode({'trace': target})}"


def on_origin(origin: str, link: str) -> str:
    """For a link that was made with no origin."""
    return origin + link.replace("?trace=", f"?trace={quote(origin, safe='')}", 1)


def is_public(run: TestRun, project: TestProject) -> bool:
    is_its = (project.metadata.namespace, project.metadata.name) == (run.metadata.namespace, run.spec.project)
    return is_its and project.spec.public_links is not None


def public_report(settings: Settings, key: bytes, project: TestProject, run: TestRun) -> str | None:
    if not (settings.reports_url and project.spec.public_links):
        return None
    expires = run.metadata.creation_timestamp + duration(project.spec.public_links)
    ticket = Pass(run.metadata.uid, "public", int(expires.timestamp()))
    return to_file(settings.reports_url, key, ticket, protocol.HTML_INDEX)
