"""The token with which a run's pods report."""

import hmac


def for_run(key: bytes, uid: str) -> str:
    return hmac.new(key, uid.encode(errors="replace"), "sha256").hexdigest()


def authorizes(key: bytes, uid: str, header: str) -> bool:
    return hmac.compare_digest(header.encode(errors="replace"), f"Bearer {for_run(key, uid)}".encode())
