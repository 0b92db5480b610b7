"""Environment files hold secrets, so they are neither uploaded nor shown to a model."""

import re

_NAME = re.compile(r"\.env(rc)?([-_.~].*)?|.*\.env(~|\.local|\.bak)*|\.dev\.vars", re.IGNORECASE | re.DOTALL)


def is_one(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return bool(_NAME.fullmatch(name)) or not {".env", ".envs"}.isdisjoint(folders)


def is_example(path: str) -> bool:
    return path.lower().endswith((".example", ".sample", ".template"))
