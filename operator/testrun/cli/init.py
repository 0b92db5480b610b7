"""`testrun init`: a TestProject, from what a repository says of itself."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import yaml
from pydantic import ValidationError

from testrun.api.base import API_VERSION, Json
from testrun.api.project import GitHubSettings, TestProjectSpec
from testrun.cli import checkout, specs
from testrun.cli.exits import CommandError
from testrun.core.text import invalid
from testrun.runner import detection

_REMOTE = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?(scheme)(?P<port>:\d+)?/|:/?)"
    r"(?P<repository>[\w-]+/[\w.-]+?)(?:\.git)?/?",
    re.ASCII | re.IGNORECASE,
)
_CONFIG = re.compile(r"playwright(?P<variant>\..+)?\.config\.[cm]?[jt]s")
_SPEC = re.compile(r"\.(spec|test)\.[cm]?[jt]sx?$")
_PYTHON_PROJECT = {"pyproject.toml", "pytest.ini", "setup.py", "requirements.txt"}
_HEADER = """\
# It needs the Secret {secret}. This makes a GitHub App and that Secret:
#   testrun github setup {repository} --name {name}{api} --url https://WHERE_GITHUB_REACHES_THE_WEBHOOK
# Then `kubectl apply -f` this file, and run `testrun doctor`. `kubectl explain testproject.spec` has the fields.
"""


def github_of(remote: str) -> tuple[str, str] | None:
    """The repository, and the URL of its GitHub's API."""
    if not (found := _REMOTE.fullmatch(remote.strip())):
        return None
    host, scheme = found["host"].lower(), (found["scheme"] or "").lower()
    # A host with no dot, or such as github.com-work, is an alias in an SSH config.
    if re.fullmatch(r"(www\.|ssh\.)?github\.com(-[^.]*)?", host) or ("." not in host and "http" not in scheme):
        return found["repository"], "https://api.github.com"
    if host.endswith(".ghe.com"):
        return found["repository"], f"https://api.{host}"
    site = f"{scheme}://{host}{found['port'] or ''}" if "http" in scheme else f"https://{host}"
    return found["repository"], f"{site}/api/v3"


def suites(files: Sequence[PurePosixPath], uses_playwright: Callable[[PurePosixPath], bool]) -> dict[str, Json]:
    """The template of each suite, by its folder."""
    found: dict[str, Json] = {}
    for file in files:
        if config := _CONFIG.fullmatch(file.name):
            if config["variant"]:
                found.setdefault(str(file.parent), {"args": [f"--config={file.name}"]})
            else:
                found[str(file.parent)] = {}
    projects = {file.parent for file in files if file.name in _PYTHON_PROJECT}
    tests: dict[PurePosixPath, set[PurePosixPath]] = {}
    for file in files:
        if detection.is_python_test(file.name) and uses_playwright(file):
            project = next((folder for folder in file.parents if folder in projects), PurePosixPath())
            tests.setdefault(project, set()).add(file.parent.relative_to(project))
    for project, folders in tests.items():
        tops = sorted(str(folder) for folder in folders if not folders & set(folder.parents))
        found.setdefault(str(project), {"framework": "pytest"} | ({} if tops == ["."] else {"args": tops}))
    if not found and any(_SPEC.search(file.name) and uses_playwright(file) for file in files):
        return {".": {}}  # Playwright needs no config
    return found


def _template(root: Path, folder: Path) -> Json:
    def uses_playwright(file: PurePosixPath) -> bool:
        return detection.uses_playwright(root / file)

    inside = PurePosixPath(folder.relative_to(root))
    found = suites([PurePosixPath(file.relative_to(root)) for file in checkout.files(root)], uses_playwright)
    below = [each for each in found if PurePosixPath(each).is_relative_to(inside)]
    above = [str(each) for each in inside.parents if str(each) in found]
    chosen = [str(inside)] if str(inside) in found else below or above[:1]
    if not chosen:
        raise CommandError(f"{folder} has no playwright.config, and no test that uses Playwright.")
    if len(chosen) > 1:
        raise CommandError(
            f"There are several suites. Name one as DIR: {', '.join(str(root / each) for each in chosen)}."
        )
    return ({} if chosen == ["."] else {"workingDir": chosen[0]}) | found[chosen[0]]


def _default_branch(root: Path, remote: str) -> str:
    if head := checkout.ask(root, "symbolic-ref", "--short", f"refs/remotes/{remote}/HEAD"):
        return head.removeprefix(f"{remote}/")
    usual = (name for name in ("main", "master") if checkout.ask(root, "rev-parse", "--verify", f"refs/heads/{name}"))
    return next(usual, None) or checkout.ask(root, "branch", "--show-current") or "main"


def project(folder: Path, name: str | None, namespace: str | None, repository: str | None) -> str:
    if not (root := checkout.root_of(folder)):
        raise CommandError(f"{folder} is not in a git repository.")
    remotes = checkout.ask(root, "remote").split()
    remote = next(iter(remotes if "origin" not in remotes else []), "origin")
    found, api_url = github_of(checkout.ask(root, "remote", "get-url", remote)) or (None, "https://api.github.com")
    if not (repository := repository or found):
        raise CommandError("No remote of this repository names one on GitHub. Add --repository OWNER/NAME.")
    name = name or specs.name_from(repository.rpartition("/")[2])
    github = {"repository": repository, "secretRef": {"name": f"{name}-github"}}
    elsewhere = {} if api_url == GitHubSettings.model_fields["api_url"].default else {"apiURL": api_url}
    branch = re.sub(r"[!*+?\[\\]", r"\\\g<0>", _default_branch(root, remote))
    spec = {
        "github": github | elsewhere,
        "triggers": {"push": {"branches": [branch]}, "pullRequest": {}, "mergeGroup": {}},
        "template": _template(root, folder),
    }
    try:
        TestProjectSpec.model_validate(spec)
    except ValidationError as error:
        raise CommandError(invalid(error)) from None
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    document = {"apiVersion": API_VERSION, "kind": "TestProject", "metadata": metadata, "spec": spec}
    more = "".join([f" --api-url {api_url}" if elsewhere else "", f" -n {namespace}" if namespace else ""])
    header = _HEADER.format(secret=f"{name}-github", repository=repository, name=name, api=more)
    return header + yaml.safe_dump(document, sort_keys=False)


def write(text: str, file: Path) -> None:
    if str(file) == "-":
        print(text, end="")
        return
    try:
        with file.open("x", encoding="utf-8") as new:
            new.write(text)
    except OSError as error:
        raise CommandError(f"{file} cannot be written: {error.strerror}. Choose another with -f.") from None
    print(f"Wrote {file}:\n\n{text}", end="")
