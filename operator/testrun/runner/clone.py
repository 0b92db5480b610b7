"""The `clone` command. It has a container of its own, so that the tests never share one with the credential."""

import re
import shutil
import tempfile
import time
from pathlib import Path

from testrun.runner import credentials, remotes
from testrun.runner.git import Git, GitError
from testrun.runner.pod import Pod, empty_folder
from testrun.runner.problems import ProblemError, exit_code
from testrun.runner.stopping import Stop
from testrun.runner.text import log

_RETRY_PAUSES = (0.5, 2.0)
_NETWORK = re.compile(
    r"could not resolve|unable to look up|(failed|unable|couldn't) (to )?connect|timed out|network is unreachable"
    r"|connection (refused|reset|closed)|early EOF|unexpected disconnect|RPC failed; curl|empty reply|recv failure"
    r"|transfer closed|non-properly terminated|(returned error:|HTTP) (429|5\d\d)",
    re.IGNORECASE,
)
_NEEDS_HISTORY = re.compile(r"does not support shallow|unadvertised object|not our ref|did not contain")
_NO_REVISION = re.compile(r"couldn't find remote ref|Needed a single revision|not our ref")
_DENIED = re.compile(
    r"authentication failed|could not read (username|password)|permission denied|returned error: 40[13]|not found",
    re.IGNORECASE,
)


def main(pod: Pod) -> int:
    return exit_code(lambda: _clone(pod), pod.termination_log)


def advice(output: str) -> str:
    if "Host key verification failed" in output:
        return "Put the server's current key in the Secret's `known_hosts`."
    if _NETWORK.search(output):
        return "Check the URL, and that the pod may reach that host."
    if _NO_REVISION.search(output):
        return "Check that spec.source.git.revision exists there."
    if _DENIED.search(output):
        return "Check the URL, and that spec.source.git.secretRef names a credential that may read it."
    return "Check spec.source.git."


def _clone(pod: Pod) -> None:
    if not shutil.which("git"):
        raise ProblemError(
            "ImageUnsupported",
            f"The image {pod.assignment.image} has no `git`. Add it, or set spec.image to Playwright's official image.",
        )
    remote, revision = remotes.parse(pod.assignment.git_url), pod.assignment.git_revision
    remotes.check_revision(revision)
    what = f"{remote.url} at {revision or 'its default branch'}"
    log(f"Cloning {what}")
    stop = Stop()
    stop.watch_signals()
    with tempfile.TemporaryDirectory() as private:
        git = Git(pod, credentials.grant(remote, credentials.read_secret(pod.credential_dir), Path(private)), stop)
        # A fork could name any repository that the credential reads as a submodule.
        beyond = Git(pod, credentials.grant(remote, {}, Path(private)), stop) if pod.assignment.fork else git
        pauses, shallow = list(_RETRY_PAUSES), True
        while True:
            try:
                return _check_out(git, beyond, remote.url, revision, shallow)
            except GitError as error:
                output = str(error)
            if pauses and _NETWORK.search(output):
                log(f"Trying again after: {output}")
                time.sleep(pauses.pop(0))
            elif shallow and (
                _NEEDS_HISTORY.search(output) or (remotes.may_be_commit(revision) and _NO_REVISION.search(output))
            ):
                log("The server cannot send just that commit, so fetching the history.")
                shallow = False
            else:
                raise ProblemError("CloneFailed", f"Could not clone {what}. {advice(output)}\n{output}")


def _check_out(git: Git, beyond: Git, url: str, revision: str, shallow: bool) -> None:
    depth = ["--depth=1"] if shallow else []
    fetch = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules", *depth, "--", "origin"]
    empty_folder(git.folder)
    git.run("init", "--quiet")
    git.run("remote", "add", "--", "origin", url)
    if not shallow and remotes.may_be_commit(revision):
        # Only the client can expand an abbreviation. A branch may look like one too, so it is fetched under its name.
        git.run(*fetch, "+refs/heads/*:refs/remotes/*", "+refs/tags/*:refs/tags/*")
    else:
        git.run(*fetch, revision or "HEAD")
        revision = "FETCH_HEAD"
    commit = git.run("rev-parse", "--verify", f"{revision}^{{commit}}").strip()
    git.run("checkout", "--quiet", "--detach", commit)
    if (git.folder / ".gitmodules").exists():
        beyond.run("submodule", "update", "--init", "--recursive", "--progress", "--no-recommend-shallow", *depth)
    _pull_large_files(beyond)
    log(f"Checked out {commit}")


def _pull_large_files(git: Git) -> None:
    attributes = git.run("ls-files", "-z", "--recurse-submodules", "--", ":(glob)**/.gitattributes").split("\0")
    files = [git.folder / name for name in attributes]
    if not any(file.is_file() and not file.is_symlink() and b"filter=lfs" in file.read_bytes() for file in files):
        return
    if not shutil.which("git-lfs"):
        log("The repository uses Git LFS, but the image has no git-lfs, so those files stay as pointers.")
        return
    for command in ("lfs install --local --skip-repo", "lfs pull"):
        git.run(*command.split())
        git.run("submodule", "foreach", "--recursive", f"git {command}")
