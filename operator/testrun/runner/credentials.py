"""Offers the user's Secret to the repository's own host, and to no other."""

import os
import pwd
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from testrun.runner.problems import ProblemError
from testrun.runner.remotes import Remote
from testrun.runner.text import decoded

_KEYS = ("username", "password", "token", "ssh-privatekey", "known_hosts")
_SECRET = "the Secret in spec.source.git.secretRef"


@dataclass(frozen=True)
class Access:
    """What git needs besides the URL. Only paths go into it: the values stay in private files."""

    config: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list, repr=False)  # to hide, should a server repeat them


def normalise(content: bytes) -> str:
    """Undo what `echo` and Windows editors add to a value."""
    return decoded(content).strip("\r\n")


def read_secret(folder: Path) -> dict[str, str]:
    values = {key: normalise((folder / key).read_bytes()) for key in _KEYS if (folder / key).is_file()}
    secret = {key: value for key, value in values.items() if value}
    if not secret and folder.is_dir() and any(not entry.name.startswith("..") for entry in folder.iterdir()):
        raise ProblemError(
            "CloneFailed",
            f"No credential is in {_SECRET}. "
            "Give it `token`; or `username` and `password`; or `ssh-privatekey` and `known_hosts`.",
        )
    return secret


def grant(remote: Remote, secret: Mapping[str, str], private: Path) -> Access:
    """`private` is a folder that the tests never see."""
    if remote.scheme == "ssh":
        return _ssh(remote, secret, private)
    no_prompt = {"GIT_SSH_COMMAND": "ssh -o BatchMode=yes"}  # for a submodule on another host
    if remote.scheme not in ("http", "https"):
        return Access(env=no_prompt)

    # There is no key for the host, so the only way to its submodules is the way to the repository.
    config = [f"url.{remote.origin}/.insteadOf={ssh}" for ssh in (f"git@{remote.host}:", f"ssh://git@{remote.host}/")]
    login = _login(remote, secret)
    if not login:
        return Access(config, no_prompt)
    answer = _write(private / "login", "username={}\npassword={}".format(*login))
    # Git asks a helper afresh for each origin, after a redirect too. An extra header would go everywhere.
    config.append(
        f'credential.{remote.origin}.helper=!f() {{ test "$1" != get || cat {shlex.quote(str(answer))}; }}; f'
    )
    return Access(config, no_prompt, [login[1] or login[0]])


def _login(remote: Remote, secret: Mapping[str, str]) -> tuple[str, str] | None:
    login = remote.login
    if secret:
        password = secret.get("password") or secret.get("token", "").strip()
        if not password:
            raise ProblemError(
                "CloneFailed", f"An {remote.scheme} URL needs `token`, or `username` and `password`, in {_SECRET}."
            )
        login = (secret.get("username") or (login and login[0]) or "x-access-token", password)
    if login and any(character in value for value in login for character in "\r\n\0"):
        raise ProblemError("CloneFailed", f"The user name, password or token must be one line. Check {_SECRET}.")
    return login


def _ssh(remote: Remote, secret: Mapping[str, str], private: Path) -> Access:
    if "ssh-privatekey" not in secret:
        raise ProblemError(
            "CloneFailed", f"An ssh URL needs `ssh-privatekey` and `known_hosts` in {_SECRET}. Or use an https URL."
        )
    if "known_hosts" not in secret:
        raise ProblemError(
            "CloneFailed",
            f"Add `known_hosts` to {_SECRET}, so that the server can be verified. "
            f"`ssh-keyscan -p {remote.port} {remote.host}` prints it.",
        )
    _require_ssh()
    settings = f"""\
Match host {remote.host} exec "test %p = {remote.port}"
  IdentityFile "{_write(private / "key", secret["ssh-privatekey"])}"
Match all
  IdentitiesOnly yes
  IdentityAgent none
  BatchMode yes
  StrictHostKeyChecking yes
  UserKnownHostsFile "{_write(private / "known_hosts", secret["known_hosts"])}"
  UpdateHostKeys no
  ConnectTimeout 15"""
    command = shlex.join(["ssh", "-F", str(_write(private / "ssh_config", settings))])
    return Access(env={"GIT_SSH_COMMAND": command, "SHELL": "/bin/sh"})  # `Match exec` runs in $SHELL


def _require_ssh() -> None:
    if not shutil.which("ssh"):
        raise ProblemError("ImageUnsupported", "The image has no `ssh`. Add an OpenSSH client, or use an https URL.")
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        raise ProblemError(
            "ImageUnsupported",
            f"ssh refuses to run as user {os.getuid()}, whom the image's /etc/passwd does not list. "
            "Set runAsUser in spec.podTemplate to a user that it lists, or use an https URL.",
        ) from None


def _write(file: Path, content: str) -> Path:
    file.touch(mode=0o600)
    file.write_text(content + "\n", encoding="utf-8")  # ssh refuses a key without its last newline
    return file
