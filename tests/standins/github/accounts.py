"""Apps, tokens, and who may do what."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .calls import Refusal, Violation, next_id

if TYPE_CHECKING:
    from .hooks import Hook
    from .repository import Repository
    from .server import GitHub

LEVELS = {None: 0, "read": 1, "write": 2, "admin": 3}
ROLES = {None: None, "read": "read", "triage": "read", "write": "write", "maintain": "write", "admin": "admin"}
APP_PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "deployments": "read",
    "issues": "read",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "read",
}


def new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


shared_key = cache(new_key)  # a key for each test would cost more than the rest of the start


@dataclass(eq=False)
class App:
    name: str
    permissions: dict[str, str]
    hook: Hook
    key: rsa.RSAPrivateKey = field(repr=False)
    owner: str = "maintainer"
    events: list[str] = field(default_factory=list)
    manifest: dict | None = None
    id: int = field(default_factory=next_id)
    installations: dict[str, int] = field(default_factory=dict)  # account login -> installation id

    @property
    def slug(self) -> str:
        return self.name.lower().replace(" ", "-")

    @property
    def client_id(self) -> str:
        return f"Iv23li{self.id}"

    @property
    def private_key(self) -> str:
        """PKCS#1, the form that GitHub hands out."""
        form = serialization.PrivateFormat.TraditionalOpenSSL
        return self.key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()

    def jwt(self) -> str:
        now = int(time.time())
        return jwt.encode({"iss": str(self.id), "iat": now - 60, "exp": now + 540}, self.key, "RS256")


@dataclass
class Caller:
    kind: str  # anonymous, jwt, installation or personal
    login: str = ""  # the user, or the account that holds the installation
    app: App | None = None
    permissions: dict[str, str] | None = None  # None: whatever the user's role allows
    repositories: list[Repository] | None = None  # None: not narrowed
    expires: float = float("inf")

    @property
    def budget(self) -> tuple:
        """Rate limits belong to the installation or user, so a new token does not reset them."""
        return self.kind, self.login, self.app and self.app.id

    def sees(self, repo: Repository) -> bool:
        if self.kind == "installation":
            granted = self.repositories is None or repo in self.repositories
            return granted and self.app in repo.apps and repo.owner == self.login
        return self.kind == "personal" and self.login in repo.collaborators

    def may(self, repo: Repository, needs: str) -> bool:
        name, level = needs.split(":")
        if not self.sees(repo):
            return False
        if self.kind == "personal":
            role = ROLES[repo.collaborators[self.login]]
            if LEVELS[role] < LEVELS["admin" if name == "repository_hooks" else level]:
                return False
        return name == "metadata" or self.permissions is None or LEVELS[self.permissions.get(name)] >= LEVELS[level]


def installation_token(app: App) -> str:
    """The long `ghs_APPID_JWT` form, with dots and dashes that a 40-character pattern misses."""
    return f"ghs_{app.id}_{jwt.encode({'jti': secrets.token_urlsafe(240)}, secrets.token_bytes(32), 'HS256')}"


def identify(github: GitHub, authorization: str | None) -> Caller:
    if authorization is None:
        return Caller("anonymous")
    scheme, _, credential = authorization.partition(" ")
    if credential.startswith("eyJ"):
        if scheme.lower() != "bearer":
            raise Violation(401, "A JSON web token needs the Bearer scheme")
        return Caller("jwt", app=_verify(github, credential))
    if scheme.lower() not in ("bearer", "token"):
        raise Violation(401, "Authorization must use the Bearer or token scheme")
    return holder(github, credential)


def holder(github: GitHub, token: str) -> Caller:
    caller = github.tokens.get(token)
    if caller is None or caller.expires <= time.time():
        raise Refusal(401, "Bad credentials")
    return caller


def _verify(github: GitHub, token: str) -> App:
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
        app = next((app for app in github.apps if claims.get("iss") in (app.id, str(app.id), app.client_id)), None)
        if app is None:
            raise Violation(401, "The JWT's iss names no App")
        jwt.PyJWS().decode(token, app.key.public_key(), ["RS256"])
    except jwt.PyJWTError as error:
        raise Violation(401, f"A JSON web token could not be decoded: {error}") from error
    now, issued, expires = time.time(), claims.get("iat"), claims.get("exp")
    if not isinstance(issued, int) or issued > now:
        raise Violation(401, "The JWT's iat must be an integer time in the past")
    if not isinstance(expires, int) or not now < expires <= now + 600:
        raise Violation(401, "The JWT's exp must be an integer time within the next 10 minutes")
    return app


def authorize(caller: Caller, repo: Repository | None, needs: str, public: bool) -> None:
    if (needs == "jwt") != (caller.kind == "jwt"):
        raise Violation(401, "This endpoint needs the App's JWT" if needs == "jwt" else "A JWT is not an access token")
    if needs == "jwt":
        return
    if repo is None or (repo.private and not caller.sees(repo)):
        raise Refusal(404, "Not Found")  # GitHub does not admit that a private repository exists
    if public and not repo.private:
        return
    if caller.kind == "anonymous":
        raise Violation(401, "Requires authentication")
    if caller.kind == "personal" and needs == "checks:write":
        raise Violation(403, "You must authenticate via a GitHub App.")
    if not caller.may(repo, needs):
        by = "integration" if caller.app else "personal access token"
        raise Refusal(
            403, f"Resource not accessible by {by}", {"X-Accepted-GitHub-Permissions": needs.replace(":", "=")}
        )
