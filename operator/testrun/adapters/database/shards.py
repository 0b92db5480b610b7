"""The state of each shard."""

from pydantic import TypeAdapter
from sqlalchemy import Connection, Integer, String, bindparam, insert, select, update

from testrun.adapters.database.tables import shards
from testrun.core.progress import Shard

_SHARD = TypeAdapter(Shard)

_OF_RUN = shards.c.run == bindparam("uid", type_=String)
_THIS_ONE = _OF_RUN & (shards.c.shard == bindparam("index", type_=Integer))
_STATES = select(shards.c.shard, shards.c.state).where(_OF_RUN).order_by(shards.c.shard)
_STATE = select(shards.c.state).where(_THIS_ONE)
_SET_STATE = update(shards).where(_THIS_ONE)


def of_run(db: Connection, uid: str) -> dict[int, Shard]:
    return {row.shard: _SHARD.validate_python(row.state) for row in db.execute(_STATES, {"uid": uid})}


def load(db: Connection, uid: str, index: int) -> Shard | None:
    stored = db.scalar(_STATE, {"uid": uid, "index": index})
    return None if stored is None else _SHARD.validate_python(stored)


def save(db: Connection, uid: str, index: int, shard: Shard) -> None:
    state = _SHARD.dump_python(shard, mode="json")
    if not db.execute(_SET_STATE, {"uid": uid, "index": index, "state": state}).rowcount:
        db.execute(insert(shards), {"run": uid, "shard": index, "state": state})
