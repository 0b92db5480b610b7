"""What triggers have to ask GitHub."""

from urllib.parse import quote

from testrun.adapters.github.client import GitHubError, Repository
from testrun.api.events import Pull
from testrun.api.payloads import MAX_FILES, PullRequest
from testrun.core.triggers import REQUESTED


async def pull_request(repository: Repository, number: int) -> Pull:
    return PullRequest.model_validate(await repository.call("GET", f"/pulls/{number}")).subject(REQUESTED)


async def changed_files(repository: Repository, pull: Pull) -> list[str] | None:
    """None if the list is cut short, or is of another commit. A renamed file counts under both names."""
    if (pull.changed_files or 0) >= MAX_FILES:
        return None
    files = [file async for file in repository.pages(f"/pulls/{pull.number}/files")]
    if len(files) >= MAX_FILES or pull.changed_files not in (None, len(files)):
        return None
    return [name for file in files for name in (file["filename"], file.get("previous_filename")) if name]


async def can_write(repository: Repository, login: str) -> bool:
    try:
        found = await repository.call("GET", f"/collaborators/{quote(login, safe='')}/permission")
    except GitHubError as error:
        if error.status == 404:
            return False
        raise
    return found["permission"] in ("admin", "write")


async def commit_of(repository: Repository, ref: str | None) -> str:
    ref = ref or (await repository.call("GET", ""))["default_branch"]
    return str((await repository.call("GET", f"/commits/{quote(ref)}", per_page=1))["sha"])


async def has_on_a_branch(repository: Repository, commit: str, default_branch: str) -> bool:
    """GitHub serves the commits of forks under the repository's name too, so finding one proves nothing."""
    if await repository.call("GET", f"/commits/{commit}/branches-where-head"):
        return True
    compared = await repository.call("GET", f"/compare/{quote(default_branch)}...{commit}", per_page=1)
    return compared["status"] in ("behind", "identical")
