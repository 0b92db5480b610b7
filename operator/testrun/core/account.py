"""Reading and rewriting the Secret, or file, that holds a test user's session and credentials."""

import base64
import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import unquote

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from testrun.api.base import Json
from testrun.core.session import Tokens, claims, is_service_key

T = TypeVar("T")

SESSION_KEY = "session.json"

_ALIASES = {
    "sessionjson": "session",
    "anonkey": "publishablekey",
    "apikey": "publishablekey",
    "publishabledefaultkey": "publishablekey",
    "username": "email",
    "servicekey": "servicerolekey",
    "secretkey": "servicerolekey",
}
_LINES_TRIED = 20
_TIME, _SECONDS = TypeAdapter(datetime), TypeAdapter(FiniteFloat)


class MalformedError(Exception):
    """The message continues a sentence about what was read, and quotes no value."""


@dataclass(frozen=True, repr=False)
class Account:
    tokens: Tokens
    publishable_key: str = ""
    username: str = ""
    password: str = ""
    client_id: str = ""
    client_secret: str = ""


def _plain(name: str) -> str:
    """NEXT_PUBLIC_SUPABASE_ANON_KEY, anon-key and anonKey are one name."""
    return re.sub(r"[-_.]", "", name.lower()).rpartition("supabase")[2]


def _meaning(name: str) -> str:
    return _ALIASES.get(_plain(name), _plain(name))


def _name(fields: Mapping[str, object], meaning: str) -> str | None:
    """The name under which `fields` has it. The proper name wins over an alias."""
    names = [name for name in fields if _meaning(name) == meaning]
    names = [name for name in names if _plain(name) == meaning and meaning != "session"] or names
    if any(fields[name] != fields[names[0]] for name in names[1:]):
        raise MalformedError(f"has both {names[0]!r} and {names[1]!r}, which differ; keep one")
    return names[0] if names else None


def _value(fields: Mapping[str, T], meaning: str) -> T | None:
    return fields[name] if (name := _name(fields, meaning)) else None


def _decoded(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MalformedError(f"has a {name} that is not UTF-8; save it as UTF-8") from None


def _text(fields: Mapping[str, object], meaning: str) -> str:
    name = _name(fields, meaning)
    if name is None or (value := fields[name]) is None:
        return ""
    value = _decoded(value, name) if isinstance(value, bytes) else value
    if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
        raise MalformedError(f"has a {name} that is not a string")
    return value.strip("\r\n") if meaning == "password" else value.strip()


def _token(fields: Mapping[str, object], meaning: str) -> str:
    """It has to fit in a header."""
    if not re.fullmatch("[!-~]*", token := _text(fields, meaning)):
        raise MalformedError(f"has spaces or characters that no token has in {_name(fields, meaning)}; copy it again")
    return token


def _document(data: bytes) -> Json:
    """From JSON, or from the value of a cookie of @supabase/ssr."""
    text = _decoded(data, "session").strip()
    try:
        if text.startswith("base64-"):
            text = base64.urlsafe_b64decode("".join(text.removeprefix("base64-").split()) + "==").decode()
        document = json.loads(unquote(text) if text.startswith("%7B") else text or "{}")
    except (ValueError, RecursionError) as error:
        where = f" (line {error.lineno}, column {error.colno})" if isinstance(error, json.JSONDecodeError) else ""
        raise MalformedError(f"has a session that is neither JSON{where} nor a whole `base64-` cookie") from None
    if not isinstance(document, dict):
        raise MalformedError("has a session that is not a JSON object with access_token and refresh_token")
    return document


def _session_in(document: Json) -> Json:
    """The tokens are at the top, or under `session`."""
    nested = _value(document, "session")
    at_top = _name(document, "accesstoken") or _name(document, "refreshtoken")
    return nested if isinstance(nested, dict) and not at_top else document


def _parsed(kind: TypeAdapter[T], value: object, name: str) -> T | None:
    try:
        return None if value in (None, "") else kind.validate_python(value)
    except ValidationError:
        raise MalformedError(f"has an {name} that is not a number of seconds") from None


def _time(value: object, name: str) -> float | None:
    moment = _parsed(_TIME, value, name)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def tokens_of(session: Json, issued_at: float | None = None) -> Tokens:
    """`issued_at` is given for a session that has only just arrived."""
    access_token, refresh_token = _token(session, "accesstoken"), _token(session, "refreshtoken")
    if is_service_key(access_token.encode()):
        raise MalformedError("has a service-role key as its access token; tests must run as an ordinary user")
    said, user = claims(access_token), _value(session, "user")
    life = _parsed(_SECONDS, _value(session, "expiresin"), "expires_in")
    expires_at = _time(said.get("exp") or _value(session, "expiresat"), "expires_at")
    issued_at = issued_at or _time(_value(session, "issuedat") or said.get("iat"), "issued_at")
    if life and issued_at:
        expires_at = expires_at or issued_at + min(life, 10**9)
    elif life and expires_at:
        issued_at = expires_at - life
    return Tokens(access_token, refresh_token, issued_at, expires_at, user if isinstance(user, dict) else {})


def _fields(keys: Mapping[str, bytes]) -> list[Mapping[str, Any]]:
    """Where to look for a credential, in order. The last is the session."""
    document = _document(_value(keys, "session") or b"")
    return [keys, document, _session_in(document)]


def read(keys: Mapping[str, bytes]) -> Account:
    places = _fields(keys)
    account = Account(
        tokens_of(dict(places[-1])),
        next(filter(None, (_token(place, "publishablekey") for place in places)), ""),
        *(
            next(filter(None, (_text(place, meaning) for place in places)), "")
            for meaning in ("email", "password", "clientid", "clientsecret")
        ),
    )
    if is_service_key(account.publishable_key.encode()):
        raise MalformedError("has a service-role key as its publishable key; use the publishable (anon) key")
    return account


def produced(output: bytes, now: float) -> Tokens:
    """The session at the end of a renewCommand's output. Before it may come a log, such as npm's banner."""
    starts = [line.start() for line in re.finditer(rb"^(\{|base64-)", output, re.MULTILINE)]
    for start in starts[-_LINES_TRIED:]:
        with contextlib.suppress(MalformedError):
            document = _document(output[start:])
            break
    else:
        document = _document(output)
    tokens = tokens_of(_session_in(document), now)
    if not (tokens.access_token or tokens.refresh_token):
        raise MalformedError("has no access_token and no refresh_token")
    return tokens


def succeeding(old: Tokens, new: Tokens) -> Tokens:
    """The answer to a refresh may leave out what has not changed."""
    return replace(new, refresh_token=new.refresh_token or old.refresh_token, user=new.user or old.user)


def rewritten(keys: Mapping[str, bytes], tokens: Tokens) -> tuple[str, bytes]:
    """The key to save and its value, which keeps all else that it held, and the user's spelling of names."""
    key = _name(keys, "session") or SESSION_KEY
    document = _document(keys.get(key, b""))
    session = _session_in(document)
    issued_at, expires_at = (moment and int(moment) for moment in (tokens.issued_at, tokens.expires_at))
    changes = {
        "access_token": tokens.access_token,
        "refresh_token": tokens.refresh_token,
        "issued_at": issued_at,
        "expires_at": expires_at,
        "expires_in": issued_at and expires_at and expires_at - issued_at,
        "user": tokens.user,
    }
    for usual, value in changes.items():
        for name in [name for name in session if _meaning(name) == _meaning(usual)] or [usual]:
            if value:
                session[name] = value
            else:
                session.pop(name, None)
    return key, json.dumps(document, indent=2).encode() + b"\n"


def may_enter_pod(key: str) -> bool:
    """Whether a test pod may reference this key of a session's Secret. An unknown one could hold anything."""
    return _meaning(key) in ("publishablekey", "email", "password", "clientid", "url")


def service_key(keys: Mapping[str, bytes]) -> str | None:
    with contextlib.suppress(MalformedError):
        if found := _token(keys, "servicerolekey"):
            return found
        return next(filter(None, (_token(place, "servicerolekey") for place in _fields(keys))), None)
    return None
