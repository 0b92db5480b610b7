"""GitHub's own record of what it delivered."""

from datetime import datetime

import httpx

from testrun.adapters.github.client import Repository
from testrun.core.credentials import App
from testrun.core.redelivery import Attempt

_MAX_PAGES = 500


async def hook_paths(repository: Repository, route: str) -> list[str]:
    """An App has one hook. A repository may have many, of which ours end in `route`."""
    if isinstance(repository.identity, App):
        return ["/app/hook"]
    ours = [hook async for hook in repository.pages("/hooks") if hook["config"].get("url", "").endswith(route)]
    return [f"/repos/{repository.name}/hooks/{hook['id']}" for hook in ours]


async def attempts_since(repository: Repository, hook: str, since: datetime) -> list[Attempt]:
    found: list[Attempt] = []
    query: dict[str, str] = {}
    for _ in range(_MAX_PAGES):
        response = await repository.as_owner("GET", f"{hook}/deliveries", None, per_page=100, **query)
        page = [Attempt.model_validate(each) for each in response.json()]
        found += [attempt for attempt in page if attempt.delivered_at >= since]
        if "next" not in response.links or (page and page[-1].delivered_at < since):
            break
        query = {"cursor": httpx.URL(response.links["next"]["url"]).params["cursor"]}
    return found


async def redeliver(repository: Repository, hook: str, attempt: int) -> None:
    async with repository.turn_to_write():
        await repository.as_owner("POST", f"{hook}/deliveries/{attempt}/attempts")
