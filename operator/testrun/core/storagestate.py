"""A session as Playwright's storage state, in the form that the app reads."""

import base64
import json
from urllib.parse import quote

from yarl import URL

from testrun.api.base import Json
from testrun.api.session import Session
from testrun.core.session import SessionError, Tokens
from testrun.runner.session import Grant

NO_REFRESH_TOKEN = "held-by-testrun"  # Supabase's clients discard a session that has none

_CHUNK = 3180  # @supabase/ssr's
_LARGEST_COOKIE = 4096  # a browser's, for name and value together


def _origin(address: str, field: str) -> URL:
    try:
        origin = URL(address).origin()
    except ValueError:
        origin = URL()
    if origin.scheme not in ("http", "https") or not origin.raw_host:
        raise SessionError("SessionInvalid", f"{field} is not a valid http or https URL.")
    return origin


def origins(spec: Session, base_url: str | None) -> list[URL]:
    found = [_origin(base_url, "baseURL")] if base_url else []
    found += [_origin(address, "session.origins") for address in spec.origins or []]
    if not found:
        raise SessionError("SessionInvalid", "The session is for no site. Set baseURL, or session.origins.")
    return list({str(origin): origin for origin in found}.values())


def name(spec: Session) -> str:
    host = _origin(spec.url, "session.url").host_subcomponent or ""
    if spec.name is None and spec.provider != "supabase":
        raise SessionError("SessionInvalid", "Set session.name to the cookie or the key that the app reads.")
    return spec.name or f"sb-{host.partition('.')[0]}-auth-token"


def _as_session(tokens: Tokens) -> str:
    expires_at = tokens.expires_at and int(tokens.expires_at)
    session = {
        "access_token": tokens.access_token,
        "token_type": "bearer",
        "expires_in": expires_at and tokens.issued_at and expires_at - int(tokens.issued_at),
        "expires_at": expires_at,
        "refresh_token": NO_REFRESH_TOKEN,
        "user": tokens.user or None,
    }
    return json.dumps(session, separators=(",", ":"))


def _chunked(key: str, session: str) -> dict[str, str]:
    value = "base64-" + base64.urlsafe_b64encode(session.encode()).decode().rstrip("=")
    chunks = [value[start : start + _CHUNK] for start in range(0, len(value), _CHUNK)]
    return {key: value} if len(chunks) == 1 else {f"{key}.{number}": chunk for number, chunk in enumerate(chunks)}


def _whole(key: str, token: str) -> dict[str, str]:
    value = quote(token, safe="!#$&'()*+/:<=>?@[]^`{|}")
    if len(key) + len(value) > _LARGEST_COOKIE:
        advice = "Browsers drop such a cookie; set session.storage or session.content to what the app uses."
        raise SessionError("SessionInvalid", f"The access token is over {_LARGEST_COOKIE} bytes long. {advice}")
    return {key: value}


def _cookies(values: dict[str, str], sites: list[URL]) -> list[Json]:
    """Cookies know no ports, so there is one set for each host."""
    plain = {site.host_subcomponent for site in sites if site.scheme == "http"}
    attributes = {"path": "/", "expires": -1, "httpOnly": False, "sameSite": "Lax"}
    return [
        {"name": key, "value": value, "domain": host, "secure": host not in plain, **attributes}
        for host in dict.fromkeys(site.host_subcomponent for site in sites)
        for key, value in values.items()
    ]


def grant(spec: Session, base_url: str | None, tokens: Tokens, warning: str = "") -> Grant:
    key, sites = name(spec), origins(spec, base_url)
    bare = spec.content == "accessToken" or (spec.content is None and spec.provider == "oauth2")
    value = tokens.access_token if bare else _as_session(tokens)
    if spec.storage == "cookie":
        cookies = _whole(key, value) if bare else _chunked(key, value)
        state: Json = {"cookies": _cookies(cookies, sites), "origins": []}
    else:
        cookies, items = {}, [{"name": key, "value": value}]
        state = {"cookies": [], "origins": [{"origin": str(site), "localStorage": items} for site in sites]}
    secrets = list(dict.fromkeys([tokens.access_token, *cookies.values()]))
    return Grant(state, tokens.access_token, tokens.expires_at, secrets, warning)
