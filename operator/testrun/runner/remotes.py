"""Reads the git URL and revision that a user wrote."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from testrun.runner.problems import ProblemError

_DEFAULT_PORTS = {"http": 80, "https": 443, "ssh": 22}
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(\[[^\]/]+\]|[^/:@]+):(?!:)")
_HOST = re.compile(r"\w[\w.-]*|[0-9a-f:.]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# What a refspec or a revision expression would give a meaning to. No name of a ref contains these.
_NOT_A_NAME = re.compile(r"^[-+]|[\x00-\x20\x7f:^~?*\[\\]|\.\.|@\{")


@dataclass(frozen=True)
class Remote:
    url: str  # without a password, so it is safe in logs and .git/config
    scheme: str
    host: str = ""
    port: int | None = None
    login: tuple[str, str] | None = field(default=None, repr=False)  # what was taken out of the URL

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + ("" if self.port == _DEFAULT_PORTS.get(self.scheme) else f":{self.port}")


def parse(url: str) -> Remote:
    try:
        remote = _parse(url)
    except ValueError:
        remote = None
    if not remote or (remote.scheme in _DEFAULT_PORTS and not _HOST.fullmatch(remote.host)):
        # It may hold a password in some form that we do not recognise, so it is not repeated.
        raise ProblemError("CloneFailed", "spec.source.git.url is not a URL that git can clone.")
    return remote


def _parse(url: str) -> Remote | None:
    if not url or url.startswith("-") or _CONTROL.search(url):
        return None
    if "://" not in url:
        match = _SCP_LIKE.match(url)
        return Remote(url, "ssh", match[1].strip("[]").lower(), 22) if match else Remote(url, "file")
    parts = urlsplit(url)
    scheme = "ssh" if parts.scheme in ("git+ssh", "ssh+git") else parts.scheme
    login = None
    if scheme in ("http", "https") and "@" in parts.netloc:
        login = (unquote(parts.username or ""), unquote(parts.password or ""))
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return Remote(url, scheme, parts.hostname or "", parts.port or _DEFAULT_PORTS.get(scheme), login)


def check_revision(revision: str) -> None:
    if _NOT_A_NAME.search(revision):
        raise ProblemError("CloneFailed", f"spec.source.git.revision {revision!r} is not a branch, tag, ref or commit.")


def may_be_commit(revision: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{4,40}", revision) is not None
