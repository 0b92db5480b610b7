"""Webhook payloads, built from the current state. Building one changes nothing and sends nothing."""

from . import shapes
from .calls import next_id, timestamp
from .checks import CheckRun
from .hooks import Hook
from .repository import ZERO_SHA, Commit, Pull, Repository

MAX_PUSH_COMMITS = 2048
MAX_COMMIT_FILES = 3000


def _event(repo: Repository, sender: str, **fields: object) -> dict:
    payload = {**fields, "repository": shapes.repository(repo), "sender": shapes.user(sender)}
    if repo.apps:
        payload["installation"] = {"id": repo.apps[-1].installations[repo.owner], "node_id": "MDIz"}
    return payload


def _commit(commit: Commit) -> dict:
    return {
        "id": commit.sha,
        "tree_id": commit.tree,
        "message": commit.message,
        "timestamp": commit.date,
        "author": dict(shapes.AUTHOR),
        "committer": dict(shapes.AUTHOR),
    }


def _pushed(repo: Repository, commit: Commit) -> dict:
    # A push reports a rename as one removal and one addition.
    changes = repo.diff(next(iter(commit.parents), None), commit.sha, renames=False)[:MAX_COMMIT_FILES]
    files = {kind: [c.filename for c in changes if c.status == kind] for kind in ("added", "removed", "modified")}
    return _commit(commit) | files | {"distinct": True, "url": f"{repo.html_url}/commit/{commit.sha}"}


def push(
    repo: Repository,
    ref: str = "main",
    *,
    before: str | None = None,
    after: str | None = None,
    deleted: bool = False,
    sender: str = "maintainer",
) -> dict:
    """A push of the tip of `ref`, which is a branch or `refs/tags/NAME`.

    `before=ZERO_SHA` makes a new branch; a `before` that is not an ancestor makes a force push.
    """
    ref = ref if ref.startswith("refs/") else f"refs/heads/{ref}"
    after = after or repo.git("rev-parse", "--verify", ref)  # of an annotated tag: the tag object, not the commit
    head, commits, forced = repo.find(after), [], False
    if deleted:
        before, after, head = before or after, ZERO_SHA, None
    elif ref.startswith("refs/tags/"):
        before = before or ZERO_SHA
    else:
        before = before or next(iter(head.parents), ZERO_SHA)
        if before != ZERO_SHA:
            forced = before not in head.parents and repo.merge_base(before, after) != before
            commits = repo.between(before, after)
        else:
            commits = repo.between(None if ref == f"refs/heads/{repo.default_branch}" else repo.default_branch, after)
    return _event(
        repo,
        sender,
        ref=ref,
        before=before,
        after=after,
        created=before == ZERO_SHA,
        deleted=deleted,
        forced=forced,
        base_ref=None,
        compare=f"{repo.html_url}/compare/{before[:12]}...{after[:12]}",
        commits=[_pushed(repo, commit) for commit in commits[-MAX_PUSH_COMMITS:]],
        head_commit=head and _pushed(repo, head),
        pusher={"name": sender, "email": f"{sender}@example.com"},
    )


def pull_request(
    pull: Pull, action: str = "opened", *, label: str | None = None, sender: str | None = None, **extra: object
) -> dict:
    """`label` defaults to the newest one. `extra` adds fields, such as `changes` for `edited`."""
    if action == "synchronize":
        extra = {"before": pull.previous_sha, "after": pull.head_sha} | extra
    if action in ("labeled", "unlabeled"):
        extra["label"] = shapes.label(label or pull.labels[-1])
    fields = {"action": action, "number": pull.number, "pull_request": shapes.pull(pull)}
    return _event(pull.repo, sender or pull.author, **fields, **extra)


def merge_group(
    repo: Repository, sha: str, action: str = "checks_requested", *, base: str = "main", number: int = 1
) -> dict:
    head = repo.find(sha)
    base_sha = next(iter(head.parents), ZERO_SHA)
    group = {
        "head_sha": sha,
        "head_ref": f"refs/heads/gh-readonly-queue/{base}/pr-{number}-{base_sha}",
        "base_sha": base_sha,
        "base_ref": f"refs/heads/{base}",
        "head_commit": _commit(head),
    }
    reason = {"reason": "dequeued"} if action == "destroyed" else {}
    return _event(repo, "maintainer", action=action, merge_group=group, **reason)


def deployment_status(
    repo: Repository,
    sha: str,
    url: str | None,
    *,
    state: str = "success",
    environment: str = "Preview",
    ref: str | None = None,
    sender: str = "deployer[bot]",
) -> dict:
    now = timestamp()
    both = {"environment": environment, "creator": shapes.user(sender), "created_at": now, "updated_at": now}
    status = both | {"id": next_id(), "state": state, "description": "", "target_url": url or ""}
    deployment = both | {"id": next_id(), "sha": sha, "ref": ref or sha, "task": "deploy", "payload": {}}
    if url is not None:
        status["environment_url"] = url
    return _event(repo, sender, action="created", deployment_status=status, deployment=deployment)


def issue_comment(
    pull: Pull, body: str, *, sender: str = "maintainer", action: str = "created", on_issue: bool = False
) -> dict:
    """`on_issue` makes it a comment on a plain issue of the same number."""
    summary, now = shapes.pull_summary(pull), timestamp()
    issue = {name: summary[name] for name in ("number", "title", "state", "user", "labels", "author_association")}
    if not on_issue:
        issue["pull_request"] = {"url": summary["url"], "html_url": summary["html_url"]}
    comment = {
        "id": next_id(),
        "body": body,
        "user": shapes.user(sender),
        "author_association": shapes.association(pull.repo, sender),
        "created_at": now,
        "updated_at": now,
    }
    return _event(pull.repo, sender, action=action, issue=issue, comment=comment)


def _suite(run: CheckRun) -> dict:
    branches = run.repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "--points-at", run.head_sha, "refs/heads")
    return {
        "id": run.suite_id,
        "head_sha": run.head_sha,
        "head_branch": next(iter(branches.split()), None),  # null for a fork's commit
        "status": run.status,
        "conclusion": run.conclusion,
        "app": {"id": run.app.id, "slug": run.app.slug, "name": run.app.name},
        "pull_requests": shapes.pulls_at(run.repo, run.head_sha),
    }


def check_run(run: CheckRun, button: str | None = None, *, sender: str = "maintainer") -> dict:
    """`requested_action` for the identifier of a button that the run shows; with none, `rerequested`."""
    fields = {"action": "rerequested", "check_run": shapes.check_run(run) | {"check_suite": _suite(run)}}
    if button is not None:
        if button not in [action["identifier"] for action in run.actions]:
            raise LookupError(f"the check run has no button {button!r}, only {run.actions}")
        fields |= {"action": "requested_action", "requested_action": {"identifier": button}}
    return _event(run.repo, sender, **fields)


def check_suite(run: CheckRun, *, sender: str = "maintainer") -> dict:
    """`rerequested` for the suite that holds `run`."""
    suite = _suite(run) | {"head_commit": _commit(run.repo.find(run.head_sha))}
    return _event(run.repo, sender, action="rerequested", check_suite=suite)


def ping(hook: Hook, repo: Repository | None = None) -> dict:
    """An App's ping names no repository and no sender."""
    where = {"repository": shapes.repository(repo), "sender": shapes.user("maintainer")} if repo else {}
    return {"zen": "Test what you ship.", "hook_id": hook.id, "hook": shapes.hook(hook), **where}
