"""The JSON that answers and payloads share. Each holds a useful subset of GitHub's fields."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .accounts import App
    from .checks import CheckRun
    from .hooks import Hook
    from .repository import Change, Commit, Pull, Repository
    from .server import GitHub

AUTHOR = {"name": "maintainer", "email": "maintainer@example.com"}


def user(login: str) -> dict:
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


def association(repo: Repository, login: str) -> str:
    return "OWNER" if login == repo.owner else "COLLABORATOR" if login in repo.collaborators else "NONE"


def app(github: GitHub, app: App) -> dict:
    return {
        "id": app.id,
        "slug": app.slug,
        "name": app.name,
        "client_id": app.client_id,
        "owner": user(app.owner),
        "html_url": f"{github.url}/github-apps/{app.slug}",
        "permissions": dict(app.permissions),
        "events": list(app.events),
    }


def repository(repo: Repository) -> dict:
    return {
        "id": repo.id,
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": user(repo.owner),
        "private": repo.private,
        "visibility": "private" if repo.private else "public",
        "fork": repo.parent is not None,
        "archived": False,
        "default_branch": repo.default_branch,
        "url": repo.api_url,
        "html_url": repo.html_url,
        "clone_url": repo.clone_url,
    }


def label(name: str) -> dict:
    return {"id": zlib.crc32(name.encode()), "name": name, "color": "ededed", "default": False}


def pull_summary(pull: Pull) -> dict:
    def end(owner: str, ref: str, sha: str, repo: Repository | None) -> dict:
        return {
            "label": f"{owner}:{ref}",
            "ref": ref,
            "sha": sha,
            "user": user(owner),
            "repo": repo and repository(repo),
        }

    return {
        "id": pull.id,
        "number": pull.number,
        "url": f"{pull.repo.api_url}/pulls/{pull.number}",
        "html_url": f"{pull.repo.html_url}/pull/{pull.number}",
        "title": f"Merge {pull.branch}",
        "body": None,
        "state": pull.state,
        "draft": pull.draft,
        "user": user(pull.author),
        "author_association": association(pull.repo, pull.author),
        "labels": [label(name) for name in pull.labels],
        "created_at": pull.created_at,
        "updated_at": pull.updated_at,
        "closed_at": pull.updated_at if pull.state == "closed" else None,
        "merged_at": pull.updated_at if pull.merged else None,
        "head": end(pull.head_owner, pull.branch, pull.head_sha, pull.head_repo),
        "base": end(pull.repo.owner, pull.base, pull.base_sha, pull.repo),
    }


def pull(pull: Pull) -> dict:
    return pull_summary(pull) | {"merged": pull.merged, "changed_files": len(pull.files)}


def pulls_at(repo: Repository, sha: str) -> list[dict]:
    """The pull requests that a check names. Those from forks are never among them."""
    where = {"id": repo.id, "name": repo.name, "url": repo.api_url}
    return [
        {
            "id": pull.id,
            "number": pull.number,
            "url": f"{repo.api_url}/pulls/{pull.number}",
            "head": {"ref": pull.branch, "sha": sha, "repo": where},
            "base": {"ref": pull.base, "sha": pull.base_sha, "repo": where},
        }
        for pull in list(repo.pulls.values())
        if pull.head_sha == sha and pull.head_repo is repo and pull.state == "open"
    ]


def change(change: Change) -> dict:
    renamed = {"previous_filename": change.previous_filename} if change.previous_filename else {}
    return {"filename": change.filename, "status": change.status, **renamed}


def commit(repo: Repository, commit: Commit) -> dict:
    author = AUTHOR | {"date": commit.date}
    return {
        "sha": commit.sha,
        "url": f"{repo.api_url}/commits/{commit.sha}",
        "html_url": f"{repo.html_url}/commit/{commit.sha}",
        "commit": {"message": commit.message, "author": author, "committer": author, "tree": {"sha": commit.tree}},
        "parents": [{"sha": sha} for sha in commit.parents],
    }


def check_run(run: CheckRun) -> dict:
    url = f"{run.repo.api_url}/check-runs/{run.id}"
    plain = "id", "name", "head_sha", "external_id", "status", "conclusion", "started_at", "completed_at"
    return {name: getattr(run, name) for name in plain} | {
        "url": url,
        "html_url": f"{run.repo.html_url}/runs/{run.id}",
        "details_url": run.details_url or run.repo.github.url,
        "output": {
            "title": run.title,
            "summary": run.summary,
            "text": run.text,
            "annotations_count": len(run.annotations),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": {"id": run.suite_id},
        "app": app(run.repo.github, run.app),
        "pull_requests": pulls_at(run.repo, run.head_sha),
    }


def hook(hook: Hook) -> dict:
    config = {"content_type": "form" if hook.form else "json", "insecure_ssl": "0", "secret": "********"}
    return {
        "id": hook.id,
        "type": "Repository" if hook.repository_id else "App",
        "name": "web",
        "active": True,
        "events": ["*"],
        "config": config | ({"url": hook.url} if hook.url else {}),
    }
