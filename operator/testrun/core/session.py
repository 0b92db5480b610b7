"""A session's tokens: what they say of themselves, and when to renew them."""

import contextlib
import hashlib
from dataclasses import dataclass, field
from typing import Literal

import jwt

from testrun.api.base import Json
from testrun.runner.session import MARGIN_SECONDS

Reason = Literal["SessionExpired", "SessionInvalid", "SecretNotFound", "IdentityUnavailable"]

_USUAL_LIFE_SECONDS = 3600


class SessionError(Exception):
    """Only `IdentityUnavailable` passes by itself."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, repr=False)
class Tokens:
    access_token: str = ""
    refresh_token: str = ""
    issued_at: float | None = None
    expires_at: float | None = None
    user: Json = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.access_token}\n{self.refresh_token}".encode()).hexdigest()[:10]


def claims(token: str) -> Json:
    """Unverified, and empty unless it is a JWT."""
    with contextlib.suppress(jwt.InvalidTokenError, UnicodeError):
        return jwt.decode(token, options={"verify_signature": False})
    return {}


def is_service_key(value: bytes) -> bool:
    text = value.decode("utf-8-sig", errors="replace").strip()
    return text.startswith("sb_secret_") or claims(text).get("role") in ("service_role", "supabase_admin")


def _just_issued(tokens: Tokens, now: float) -> bool:
    if tokens.issued_at is None:
        return False
    life = _USUAL_LIFE_SECONDS if tokens.expires_at is None else tokens.expires_at - tokens.issued_at
    return now - tokens.issued_at < life / 4


def lives(tokens: Tokens, now: float, *, starting: bool = False) -> bool:
    """No run starts on the last moments of a token, when the app's own client would give it up."""
    margin = MARGIN_SECONDS if starting and not _just_issued(tokens, now) else 0
    return bool(tokens.access_token) and (tokens.expires_at is None or tokens.expires_at > now + margin)


def renewal_due(tokens: Tokens, now: float, until: float) -> bool:
    """A token issued just now is as good as they get, so runs that start together share it."""
    outlasts = tokens.expires_at is not None and tokens.expires_at >= max(now, until) + MARGIN_SECONDS
    return not lives(tokens, now) or not (outlasts or _just_issued(tokens, now))
