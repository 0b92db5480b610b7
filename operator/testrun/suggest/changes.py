"""What git knows of a working copy, asked so that nothing in the repository's own configuration runs."""

import os
import subprocess
from pathlib import Path

from testrun.suggest import SuggestError

_HARMLESS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}
_ENV = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}


def _git(root: Path, *arguments: str, config: dict[str, str] = _HARMLESS) -> str | None:
    # In a hook, git's variables name the hook's repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | _ENV
    env["GIT_CONFIG_COUNT"] = str(len(config))
    for index, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    try:
        done = subprocess.run(["git", "-C", root, *arguments], env=env, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").removesuffix("\n")


def commit(root: Path) -> str | None:
    return _git(root, "rev-parse", "--verify", "--quiet", "HEAD")


def since(root: Path, base: str) -> list[str]:
    """As a pull request against `base` would show them, with what is not yet committed."""
    if not commit(root):
        raise SuggestError(f"--base needs git, and a repository with a commit. git finds none at {root}.")
    if not (start := _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")):
        raise SuggestError(f"The repository has no commit {base!r}. Fetch it, or name another --base.")
    if not (fork := _git(root, "merge-base", start, "HEAD")):
        raise SuggestError(f"{base!r} and HEAD share no history. In a shallow clone, run `git fetch --unshallow`.")
    filters = _git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.") or ""
    config = _HARMLESS | dict.fromkeys(filter(None, filters.split("\0")), "")
    plainly = ("--name-only", "--relative", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
    changed = _git(root, "diff", "-z", *plainly, fork, "--", config=config)
    new = _git(root, "ls-files", "-z", "--others", "--exclude-standard", "--exclude=node_modules")
    if changed is None or new is None:
        raise SuggestError(f"git cannot compare {root} with {base!r}. See what `git diff {fork}` says.")
    return sorted({*changed.split("\0"), *new.split("\0")} - {""})
