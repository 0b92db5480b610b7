"""The GitHub credentials in a project's Secret."""

import base64
from dataclasses import dataclass, field

from testrun.api.workloads import Secret


class CredentialsError(Exception):
    pass


@dataclass(frozen=True)
class App:
    id: str
    private_key: str = field(repr=False)


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)


Credential = App | Token


def _text(secret: Secret, key: str) -> str:
    """Files and `echo` add a newline, and some editors a byte order mark, that are no part of the value."""
    try:
        return base64.b64decode(secret.data.get(key, "")).decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise CredentialsError(f"Key {key} of Secret {secret.metadata.name} is not UTF-8; save it as UTF-8.") from None


def webhook_secrets(secret: Secret) -> list[str]:
    """Two are valid at once, so that one can replace the other with no delivery lost."""
    try:
        return [value for key in ("webhookSecret", "previousWebhookSecret") if (value := _text(secret, key))]
    except CredentialsError:
        return []


def identity(secret: Secret) -> Credential:
    app_id, private_key, token = (_text(secret, key) for key in ("appId", "privateKey", "token"))
    if app_id and private_key:
        return App(app_id, private_key)
    if token.isascii() and token.isprintable() and token:
        return Token(token)
    raise CredentialsError(f"Secret {secret.metadata.name} needs appId with privateKey, or a one-line token.")
