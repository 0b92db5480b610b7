"""A token endpoint that allows no more than RFC 6749 promises: opaque tokens, and no reuse at all."""

import base64
import secrets
from urllib.parse import parse_qsl, unquote_plus

from .auth import EMAIL, PASSWORD
from .server import Answer, Server


class OAuth2(Server):
    """With one client, which is public if it has no secret."""

    def __init__(
        self, client_id="e2e suite", client_secret="s3:cr+et/é", *, rotates=True, lifetime=3600, refreshes_clients=False
    ):
        super().__init__()
        self.client_id, self.client_secret, self.rotates, self.lifetime = client_id, client_secret, rotates, lifetime
        self.refreshes_clients = refreshes_clients  # RFC 6749, 4.4.3, only advises against it
        self.live, self.forms = set(), []

    def session(self, refreshable=True):
        tokens = {"access_token": secrets.token_urlsafe(), "token_type": "Bearer"}
        tokens |= {"expires_in": self.lifetime} if self.lifetime else {}
        if refreshable:
            tokens["refresh_token"] = secrets.token_urlsafe()
            self.live.add(tokens["refresh_token"])
        return tokens

    def _is_client(self, request, form):
        if not self.client_secret:
            return form.get("client_id") == self.client_id
        pair = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode().split(":")
        return [*map(unquote_plus, pair)] == [self.client_id, self.client_secret] and "client_secret" not in form

    def answer(self, request):
        if (request.method, request.path) != ("POST", "/token"):
            return Answer(404)
        if request.headers.get_content_type() != "application/x-www-form-urlencoded":
            return Answer(400, {"error": "invalid_request"})
        self.forms.append(form := dict(parse_qsl(request.body.decode())))
        if not self._is_client(request, form):
            return Answer(401, {"error": "invalid_client"}, {"WWW-Authenticate": "Basic"})
        match form.get("grant_type"):
            case "refresh_token" if form.get("refresh_token") in self.live:
                self.live -= {form["refresh_token"]} if self.rotates else set()
                return Answer(200, self.session(self.rotates))
            case "password" if (form.get("username"), form.get("password")) == (EMAIL, PASSWORD):
                return Answer(200, self.session())
            case "client_credentials" if self.client_secret:
                return Answer(200, self.session(self.refreshes_clients))
            case "refresh_token" | "password":
                return Answer(400, {"error": "invalid_grant"})
        return Answer(400, {"error": "unsupported_grant_type"})
