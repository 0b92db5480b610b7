"""Endpoints that read a repository, its commits and its pull requests."""

from . import shapes
from .accounts import ROLES
from .calls import Call, Refusal, Violation, endpoint, found

MAX_PULL_FILES = 3000
MAX_COMPARE_FILES = 300
MAX_COMPARE_COMMITS = 250


@endpoint("repos/get", "metadata:read", public=True)
def get_repository(call: Call) -> dict:
    answer = shapes.repository(call.repo)
    if call.caller.kind == "personal":
        role = ROLES[call.repo.collaborators.get(call.caller.login)]
        answer["permissions"] = {"admin": role == "admin", "push": role in ("admin", "write"), "pull": True}
    return answer


@endpoint("repos/get-collaborator-permission-level", "metadata:read")
def get_permission(call: Call) -> dict:
    login = call.params["username"]
    # Everyone can read a public repository, so "read" does not mean that someone was invited.
    role = call.repo.collaborators.get(login, None if call.repo.private else "read")
    return {"permission": ROLES[role] or "none", "role_name": role or "", "user": shapes.user(login)}


@endpoint("repos/get-commit", "contents:read", public=True)
def get_commit(call: Call) -> dict:
    commit = call.repo.find(call.params["ref"])
    if commit is None:
        raise Refusal(422, f"No commit found for SHA: {call.params['ref']}")
    files = call.repo.diff(next(iter(commit.parents), None), commit.sha)[:MAX_COMPARE_FILES]
    return shapes.commit(call.repo, commit) | {"files": [shapes.change(file) for file in files]}


@endpoint("repos/list-branches-for-head-commit", "contents:read", public=True)
def branches_at(call: Call) -> list:
    repo, sha = call.repo, call.params["commit_sha"]
    if not repo.has_commit(sha):
        raise Refusal(422, f"No commit found for SHA: {sha}")
    names = repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "--points-at", sha, "refs/heads").split()
    return [{"name": name, "commit": {"sha": sha, "url": repo.api_url}, "protected": False} for name in names]


@endpoint("repos/compare-commits-with-basehead", "contents:read", public=True)
def compare(call: Call) -> dict:
    repo, ends = call.repo, call.params["basehead"].split("...")
    if len(ends) != 2:
        raise Violation(404, "A comparison is written BASE...HEAD")
    base, head = (found(repo.find(end)) for end in ends)
    common = found(repo.merge_base(base.sha, head.sha))
    ahead, behind = repo.between(base.sha, head.sha), repo.between(head.sha, base.sha)
    paged = "page" in call.url.query or "per_page" in call.url.query
    answer = {
        "status": ("diverged" if behind else "ahead") if ahead else ("behind" if behind else "identical"),
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "base_commit": shapes.commit(repo, base),
        "merge_base_commit": shapes.commit(repo, repo.find(common)),
        "commits": [shapes.commit(repo, c) for c in (call.page(ahead) if paged else ahead[-MAX_COMPARE_COMMITS:])],
    }
    if call.params["page"] == 1:
        answer["files"] = [shapes.change(file) for file in repo.diff(common, head.sha)[:MAX_COMPARE_FILES]]
    return answer


@endpoint("pulls/get", "pull_requests:read", public=True)
def get_pull(call: Call) -> dict:
    return shapes.pull(found(call.repo.pulls.get(call.params["pull_number"])))


@endpoint("pulls/list-files", "pull_requests:read", public=True)
def list_files(call: Call) -> list:
    files = found(call.repo.pulls.get(call.params["pull_number"])).files
    return [shapes.change(file) for file in call.page(files[:MAX_PULL_FILES])]


@endpoint("pulls/list", "pull_requests:read", public=True)
def list_pulls(call: Call) -> list:
    query = call.params
    if ":" not in query.get("head", ":"):
        raise Violation(422, "head is written OWNER:BRANCH")
    pulls = [
        pull
        for pull in list(call.repo.pulls.values())
        if query["state"] in ("all", pull.state)
        and query.get("head") in (None, f"{pull.head_owner}:{pull.branch}")
        and query.get("base") in (None, pull.base)
    ]
    return [shapes.pull_summary(pull) for pull in call.page(pulls if query.get("direction") == "asc" else pulls[::-1])]
