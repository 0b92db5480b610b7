"""Single values that must survive a restart."""

import secrets

from sqlalchemy import Connection, delete, insert, select

from testrun.adapters.database.tables import keys


def get(db: Connection, name: str) -> str | None:
    value: str | None = db.scalar(select(keys.c.value).where(keys.c.name == name))
    return value


def put(db: Connection, name: str, value: str) -> None:
    db.execute(delete(keys).where(keys.c.name == name))
    db.execute(insert(keys).values(name=name, value=value))


def token_key(db: Connection) -> bytes:
    """Signs runners' tokens."""
    key = get(db, "runner")
    if key is None:
        put(db, "runner", key := secrets.token_hex(32))
    return bytes.fromhex(key)
