"""Supabase Auth behind its gateway. The rules of rotation are those of supabase/auth's internal/tokens/service.go."""

import json
import secrets
import uuid
from dataclasses import dataclass

import jwt

from .server import Answer, Server

EMAIL, PASSWORD = "tester@example.com", "correct horse+battery&é"

_BURST, _REFILL_PER_SECOND = 30, 150 / 300


@dataclass
class RefreshToken:
    value: str
    session: str
    parent: str | None
    spent_at: float | None = None


class _RefusalError(Exception):
    pass


class Supabase(Server):
    """With one user. `revoked` lists the sessions that a reused refresh token ended."""

    def __init__(self, host="127.0.0.1", *, lifetime=3600, reuse_interval=0):
        super().__init__(host)
        self.lifetime, self.reuse_interval = lifetime, reuse_interval
        self._signing_key = secrets.token_hex(32)
        self.publishable_key = f"sb_publishable_{secrets.token_urlsafe(16)}"
        self.service_key = jwt.encode({"iss": "supabase", "role": "service_role"}, self._signing_key)
        self.user = {"id": str(uuid.uuid4()), "aud": "authenticated", "email": EMAIL, "user_metadata": {}}
        self.sessions, self.revoked = set(), []
        self.access_tokens, self.refresh_tokens = [], {}
        self._allowance, self._counted_at = _BURST, self.clock()

    @property
    def grants(self):
        """The type of each request for tokens so far."""
        return [request.query.get("grant_type") for request in self.requests if request.path.endswith("/token")]

    def session(self, age=0):
        """As if the user had signed in `age` seconds ago."""
        with self.lock:
            self.sessions.add(session := str(uuid.uuid4()))
            return self._tokens(self._issue(session, None), age)

    def sign_out(self):
        self.sessions.clear()

    def _issue(self, session, parent):
        token = RefreshToken(secrets.token_hex(6), session, parent)
        self.refresh_tokens[token.value] = token
        return token

    def _tokens(self, refresh, age=0):
        issued = int(self.clock() - age)
        claims = {"sub": self.user["id"], "role": "authenticated", "session_id": refresh.session}
        claims |= {"iat": issued, "exp": issued + self.lifetime, "jti": secrets.token_hex(4)}
        self.access_tokens.append(jwt.encode(claims, self._signing_key))
        return {
            "access_token": self.access_tokens[-1],
            "token_type": "bearer",
            "expires_in": self.lifetime,
            "expires_at": claims["exp"],
            "refresh_token": refresh.value,
            "user": self.user,
        }

    def answer(self, request):
        if request.headers.get("apikey") not in (self.publishable_key, self.service_key):
            return Answer(401, {"message": "Invalid API key"})
        try:
            match request.method, request.path:
                case "POST", "/auth/v1/token":
                    return Answer(200, self._grant(request))
                case "GET", "/auth/v1/user":
                    self._authenticate(request)
                    return Answer(200, self.user)
                case "POST", "/auth/v1/logout":
                    own = {self._authenticate(request)}
                    self.sessions -= {"local": own, "others": self.sessions - own}.get(
                        request.query.get("scope"), set(self.sessions)
                    )
                    return Answer(204)
            return Answer(404, {"message": "no Route matched with those values"})
        except _RefusalError as refusal:
            status, code = refusal.args
            body = {"code": status, "error_code": code, "msg": code.replace("_", " ")}
            if request.headers.get("X-Supabase-Api-Version") == "2024-01-01":
                body = {"code": code, "message": body["msg"]}
            return Answer(status, body, {"x-sb-error-code": code})

    def _authenticate(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise _RefusalError(401, "no_authorization")
        try:
            claims = jwt.decode(token, self._signing_key, ["HS256"], {"verify_exp": False, "verify_iat": False})
        except jwt.InvalidTokenError:
            claims = {}
        if claims.get("exp", 0) <= self.clock():
            raise _RefusalError(403, "bad_jwt")
        if claims["session_id"] not in self.sessions:
            raise _RefusalError(403, "session_not_found")
        return claims["session_id"]

    def _grant(self, request):
        now = self.clock()
        self._allowance = min(_BURST, self._allowance + (now - self._counted_at) * _REFILL_PER_SECOND)
        self._counted_at = now
        if self._allowance < 1:
            raise _RefusalError(429, "over_request_rate_limit")
        self._allowance -= 1
        try:
            body = json.loads(request.body)
        except ValueError:
            raise _RefusalError(400, "bad_json") from None
        kind = request.query.get("grant_type")
        if kind == "refresh_token":
            return self._tokens(self._successor(self.refresh_tokens.get(body.get("refresh_token")), now))
        if (kind, body.get("email", "").lower(), body.get("password")) != ("password", EMAIL, PASSWORD):
            raise _RefusalError(400, "invalid_credentials")
        return self.session()

    def _successor(self, token, now):
        if token is None or token.session not in self.sessions:
            raise _RefusalError(400, "refresh_token_not_found")
        if token.spent_at is None:
            token.spent_at = now
            return self._issue(token.session, token.value)
        family = [each for each in self.refresh_tokens.values() if each.session == token.session]
        active = [each for each in family if each.spent_at is None]
        if active and active[-1].parent == token.value:
            return active[-1]
        if now <= token.spent_at + self.reuse_interval:
            return self._issue(token.session, token.value)
        for each in active:
            each.spent_at = now
        self.revoked.append(token.session)
        raise _RefusalError(400, "refresh_token_already_used")
